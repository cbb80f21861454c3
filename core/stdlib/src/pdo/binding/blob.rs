//! Blobs that are read and written in place.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::rc::Rc;

use jitlab_vm::{Result, Vm};
use rusqlite::ffi;

use super::{Access, Database, c_string};

impl Database {
    /// `names` are those of the schema, the table and the column.
    pub fn open_blob(
        self: &Rc<Self>,
        vm: &mut Vm,
        names: [&[u8]; 3],
        row: i64,
        writable: bool,
    ) -> Result<Option<Blob>> {
        let [schema, table, column] = names.map(c_string);
        self.enter(vm, Access::Change, || {
            let mut raw = null_mut();
            // SAFETY: the connection is open, and the names end in zeros.
            unsafe {
                ffi::sqlite3_blob_open(
                    self.handle(),
                    schema.as_ptr(),
                    table.as_ptr(),
                    column.as_ptr(),
                    row,
                    writable.into(),
                    &mut raw,
                )
            };
            (!raw.is_null()).then(|| Blob { handle: Rc::new(BlobHandle(raw)), database: self.clone() })
        })
    }
}

struct BlobHandle(*mut ffi::sqlite3_blob);

impl Drop for BlobHandle {
    fn drop(&mut self) {
        // SAFETY: nothing else refers to the blob, and its connection is still open.
        unsafe { ffi::sqlite3_blob_close(self.0) };
    }
}

pub(in crate::pdo) struct Blob {
    handle: Rc<BlobHandle>,
    database: Rc<Database>,
}

impl Drop for Blob {
    fn drop(&mut self) {
        self.database.retire_if_restricted(&self.handle);
    }
}

impl Blob {
    pub fn size(&self) -> usize {
        // SAFETY: the blob is open.
        unsafe { ffi::sqlite3_blob_bytes(self.handle.0) as usize }
    }

    /// Fills all of `buffer`, or fails.
    pub fn read_at(&self, buffer: &mut [u8], offset: usize) -> bool {
        let Some((length, offset)) = self.range(buffer.len(), offset) else { return false };
        // SAFETY: the blob is open, and the buffer has this length.
        unsafe { ffi::sqlite3_blob_read(self.handle.0, buffer.as_mut_ptr().cast(), length, offset) == ffi::SQLITE_OK }
    }

    pub fn write_at(&self, data: &[u8], offset: usize) -> bool {
        let Some((length, offset)) = self.range(data.len(), offset) else { return false };
        // SAFETY: the blob is open, and the data has this length.
        unsafe { ffi::sqlite3_blob_write(self.handle.0, data.as_ptr().cast(), length, offset) == ffi::SQLITE_OK }
    }

    /// The range as SQLite takes it, if the blob may be used now.
    fn range(&self, length: usize, offset: usize) -> Option<(c_int, c_int)> {
        if self.database.host.is_restricted() {
            return None;
        }
        Some((length.try_into().ok()?, offset.try_into().ok()?))
    }
}
