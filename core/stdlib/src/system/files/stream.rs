//! An open stream, whatever is behind it.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read, Seek, SeekFrom, Write};

use jitlab_runtime::heap;
use jitlab_vm::{Str, Vm};

use super::{as_path, write_to_stderr};

const BAD_DESCRIPTOR: i32 = 9;

enum Backing {
    File(BufReader<File>),
    Memory {
        bytes: Cursor<Vec<u8>>,
        writable: bool,
        appends: bool,
    },
    Stdin,
    Stdout,
    Stderr,
    /// Where `echo` writes, so through output buffers.
    Output,
}

pub(super) struct Stream {
    backing: Backing,
    /// Whether a read has met the end, which is what `feof` means.
    pub at_end: bool,
}

impl Stream {
    pub fn open(name: &[u8], mode: &[u8]) -> io::Result<Self> {
        let backing = match &name.to_ascii_lowercase()[..] {
            b"php://stdin" => Backing::Stdin,
            b"php://stdout" => Backing::Stdout,
            b"php://stderr" => Backing::Stderr,
            b"php://output" => Backing::Output,
            lower if lower == b"php://memory" || lower.starts_with(b"php://temp") => Backing::Memory {
                bytes: Cursor::default(),
                writable: mode.iter().any(|letter| b"wa+".contains(letter)),
                appends: mode.contains(&b'a'),
            },
            lower if !lower.starts_with(b"file://") && memchr::memmem::find(name, b"://").is_some() => {
                return Err(io::Error::other("jitlab opens only local files"));
            }
            _ => Backing::File(BufReader::new(open_options(mode)?.open(as_path(name))?)),
        };
        Ok(Self { backing, at_end: false })
    }

    pub fn file(&self) -> Option<&File> {
        if let Backing::File(file) = &self.backing { Some(file.get_ref()) } else { None }
    }

    /// Reads up to `limit` bytes, stopping after `delimiter`.
    pub fn read(&mut self, vm: &mut Vm, limit: usize, delimiter: Option<u8>) -> io::Result<Str> {
        let mut stdin;
        let source: &mut dyn BufRead = match &mut self.backing {
            Backing::File(file) => file,
            Backing::Memory { bytes, .. } => bytes,
            Backing::Stdin => {
                vm.output.flush();
                stdin = io::stdin().lock();
                &mut stdin
            }
            _ => return Err(io::Error::from_raw_os_error(BAD_DESCRIPTOR)),
        };
        let (mut source, mut text) = (source.take(limit as u64), Str::empty());
        while source.limit() > 0 {
            let available = source.fill_buf()?;
            let line_end = delimiter.and_then(|delimiter| memchr::memchr(delimiter, available));
            let length = line_end.map_or(available.len(), |at| at + 1);
            text.push_bytes(&available[..length]);
            source.consume(length);
            self.at_end = length == 0;
            if self.at_end || line_end.is_some() {
                break;
            }
        }
        Ok(text)
    }

    pub fn write(&mut self, vm: &mut Vm, data: &[u8]) -> io::Result<()> {
        match &mut self.backing {
            Backing::File(file) => {
                // The file may be our own standard output under another name.
                vm.output.flush();
                forget_read_ahead(file)?;
                file.get_mut().write_all(data)
            }
            Backing::Memory { bytes, writable: true, appends } => {
                if *appends {
                    bytes.seek(SeekFrom::End(0))?;
                }
                heap::require((bytes.position() as usize).saturating_add(data.len()));
                bytes.write_all(data)
            }
            Backing::Stdout => {
                vm.output.write_past_buffers(data);
                Ok(())
            }
            Backing::Output => {
                vm.output.write(data);
                Ok(())
            }
            Backing::Stderr => write_to_stderr(vm, data),
            Backing::Stdin | Backing::Memory { .. } => Err(io::Error::from_raw_os_error(BAD_DESCRIPTOR)),
        }
    }

    pub fn seekable(&mut self) -> Option<&mut dyn Seek> {
        match &mut self.backing {
            Backing::File(file) => Some(file),
            Backing::Memory { bytes, .. } => Some(bytes),
            _ => None,
        }
    }

    pub fn truncate(&mut self, size: usize) -> io::Result<()> {
        match &mut self.backing {
            Backing::File(file) => forget_read_ahead(file).and_then(|()| file.get_ref().set_len(size as u64)),
            Backing::Memory { bytes, writable: true, .. } => {
                heap::require(size);
                bytes.get_mut().resize(size, 0);
                bytes.set_position(bytes.position().min(size as u64));
                Ok(())
            }
            _ => Err(ErrorKind::Unsupported.into()),
        }
    }
}

/// Moves the file's own position back to where the program believes it is.
fn forget_read_ahead(file: &mut BufReader<File>) -> io::Result<()> {
    if !file.buffer().is_empty() {
        let position = file.stream_position()?;
        file.seek(SeekFrom::Start(position))?;
    }
    Ok(())
}

fn open_options(mode: &[u8]) -> io::Result<OpenOptions> {
    let mut options = OpenOptions::new();
    let both_ways = mode.contains(&b'+');
    options.read(both_ways).write(true);
    match mode.first() {
        Some(b'r') => options.read(true).write(both_ways),
        Some(b'w') => options.create(true).truncate(true),
        Some(b'a') => options.create(true).append(true),
        Some(b'x') => options.create_new(true),
        Some(b'c') => options.create(true),
        _ => {
            return Err(io::Error::other(format!("`{}' is not a valid mode for fopen", String::from_utf8_lossy(mode))));
        }
    };
    Ok(options)
}
