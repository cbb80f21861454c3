//! The stream that `Pdo\Sqlite::openBlob` gives.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};

use jitlab_vm::{Object, Resource, Result, Str, Vm};
use rusqlite::ffi;

use super::binding::Blob;
use super::connection::Connection;
use crate::file::adapters::{Device, device_stream};

struct BlobStream {
    blob: Blob,
    position: usize,
    is_writable: bool,
    /// The collector takes the connection's callbacks to be this object's, so it must last as long as the connection.
    _pdo: Object,
}

/// `names` are those of the schema, the table and the column.
pub(super) fn open(
    vm: &mut Vm,
    connection: &Connection,
    pdo: &Object,
    names: [&[u8]; 3],
    row: i64,
    flags: i64,
) -> Result<Option<Resource>> {
    let is_writable = flags & i64::from(ffi::SQLITE_OPEN_READWRITE) != 0;
    let Some(blob) = connection.database.open_blob(vm, names, row, is_writable)? else {
        let reason = connection.database.last_failure().map(|failure| failure.message).unwrap_or_default();
        return vm.warn(Str::concat(&[b"Unable to open blob: ", &reason])).map(|()| None);
    };
    let stream = BlobStream { blob, position: 0, is_writable, _pdo: pdo.clone() };
    Ok(Some(device_stream(vm, Box::new(stream), if is_writable { "r+b" } else { "rb" })))
}

fn unavailable() -> io::Error {
    io::Error::other("The BLOB's row has changed, or its connection is running a callback")
}

impl Device for BlobStream {
    fn kind(&self) -> &'static str {
        "PDOSQLite"
    }

    fn size(&self) -> usize {
        self.blob.size()
    }
}

impl Read for BlobStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = buffer.len().min(self.size().saturating_sub(self.position));
        if !self.blob.read_at(&mut buffer[..count], self.position) {
            return Err(unavailable());
        }
        self.position += count;
        Ok(count)
    }
}

impl Write for BlobStream {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if !self.is_writable {
            return Err(io::Error::other("Can't write to blob stream: is open as read only"));
        }
        if self.position + data.len() > self.size() {
            return Err(io::Error::other("It is not possible to increase the size of a BLOB"));
        }
        if !self.blob.write_at(data, self.position) {
            return Err(unavailable());
        }
        self.position += data.len();
        Ok(data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for BlobStream {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let size = self.size() as u64;
        let position = match target {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(offset) => (self.position as u64).checked_add_signed(offset),
            SeekFrom::End(offset) => size.checked_add_signed(offset),
        };
        let position = position.filter(|&position| position <= size).ok_or(ErrorKind::InvalidInput)?;
        self.position = position as usize;
        Ok(position)
    }
}
