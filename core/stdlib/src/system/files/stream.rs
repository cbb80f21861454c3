//! An open stream, whatever is behind it.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, OwnedFd};

use jitlab_runtime::heap;
use jitlab_vm::{Array, Str, Vm};

use super::{as_path, write_to_stderr};
use crate::text::escapes::{base64_decode, urldecode};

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

impl Backing {
    fn read_only(bytes: Vec<u8>) -> Self {
        Self::Memory { bytes: Cursor::new(bytes), writable: false, appends: false }
    }
}

pub(super) fn is_remote(name: &[u8]) -> bool {
    let scheme = memchr::memmem::find(name, b"://").map(|end| name[..end].to_ascii_lowercase());
    scheme.is_some_and(|scheme| scheme != b"file")
}

/// What a `data:` URL holds.
fn data_of(url: &[u8]) -> Option<Str> {
    let (kind, data) = url.split_at(memchr::memchr(b',', url)? + 1);
    if kind.ends_with(b";base64,") { base64_decode(&data.into(), true).0 } else { Some(urldecode(&data.into())) }
}

pub(super) struct Stream {
    backing: Backing,
    name: Str,
    mode: Str,
    /// Deletes the file when the stream is closed.
    _temporary: Option<tempfile::TempPath>,
    /// Whether a read has met the end, which is what `feof` means.
    pub at_end: bool,
    pub chunk_size: i64,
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
            b"php://input" => Backing::read_only(Vec::new()),
            lower if lower.starts_with(b"data:") => {
                Backing::read_only(data_of(name).ok_or(io::Error::other("rfc2397: illegal URL"))?.to_vec())
            }
            _ if is_remote(name) => {
                return Err(io::Error::other("jitlab opens only local files"));
            }
            _ => Backing::File(BufReader::new(open_options(mode)?.open(as_path(name))?)),
        };
        Ok(Self { backing, name: name.into(), mode: mode.into(), _temporary: None, at_end: false, chunk_size: 8192 })
    }

    pub fn temporary() -> io::Result<Self> {
        let path = tempfile::Builder::new().prefix("php").tempfile()?.into_temp_path();
        let stream = Self::open(&super::path_text(&path), b"r+b")?;
        Ok(Self { _temporary: Some(path), ..stream })
    }

    pub fn memory_size(&self) -> Option<usize> {
        if let Backing::Memory { bytes, .. } = &self.backing { Some(bytes.get_ref().len()) } else { None }
    }

    pub fn descriptor(&self) -> Option<OwnedFd> {
        match &self.backing {
            Backing::File(file) => file.get_ref().as_fd().try_clone_to_owned().ok(),
            Backing::Stdin => io::stdin().as_fd().try_clone_to_owned().ok(),
            Backing::Stdout => io::stdout().as_fd().try_clone_to_owned().ok(),
            Backing::Stderr => io::stderr().as_fd().try_clone_to_owned().ok(),
            Backing::Memory { .. } | Backing::Output => None,
        }
    }

    /// As `stream_get_meta_data` gives it.
    pub fn describe(&mut self) -> Array {
        let (wrapper, kind, mode) = match &self.backing {
            Backing::File(_) => ("plainfile", "STDIO", &self.mode[..]),
            Backing::Memory { writable, appends, .. } => {
                let kind = if self.name.eq_ignore_ascii_case(b"php://memory") { "MEMORY" } else { "TEMP" };
                (
                    "PHP",
                    kind,
                    if *appends {
                        "a+b"
                    } else if *writable {
                        "w+b"
                    } else {
                        "rb"
                    }
                    .as_bytes(),
                )
            }
            Backing::Output => ("PHP", "Output", &b"wb"[..]),
            _ => ("PHP", "STDIO", &self.mode[..]),
        };
        let state = [("timed_out", false.into()), ("blocked", true.into()), ("eof", self.at_end.into())];
        let description = [
            ("wrapper_type", wrapper.into()),
            ("stream_type", kind.into()),
            ("mode", mode.into()),
            ("unread_bytes", 0_i64.into()),
            ("seekable", self.seekable().is_some().into()),
            ("uri", (&self.name).into()),
        ];
        crate::record(state.into_iter().filter(|_| kind != "TEMP").chain(description))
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
        // A temporary stream reads ahead for a line, and so meets the end early.
        if let Backing::Memory { bytes, .. } = &self.backing
            && delimiter.is_some()
            && self.name.starts_with(b"php://temp")
        {
            self.at_end |= bytes.position() >= bytes.get_ref().len() as u64;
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
