//! An open stream, whatever is behind it.

use std::fs::{File, OpenOptions};
use std::io::{self, Cursor, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, OwnedFd};

use jitlab_runtime::memory::heap;
use jitlab_runtime::number::{self, Number};
use jitlab_vm::{Array, Level, Str, Vm};

use super::as_path;
use super::tree::sys_get_temp_dir;
use crate::running::running_name;
use crate::string::escapes::{base64_decode, urldecode};

mod reading;

pub(crate) use reading::{Amount, LineEnding};

const BAD_DESCRIPTOR: i32 = 9;
const DEFAULT_CHUNK_SIZE: usize = 8192;
const DEFAULT_TEMP_LIMIT: i64 = 2 * 1024 * 1024;

/// Bytes of a fixed size that another family of built-ins provides, such as a blob in a database.
pub(crate) trait Device: Read + Write + Seek {
    /// The `stream_type` of `stream_get_meta_data`.
    fn kind(&self) -> &'static str;
    fn size(&self) -> usize;
}

enum Backing {
    File(File),
    #[cfg_attr(not(feature = "sqlite"), expect(dead_code))]
    Device(Box<dyn Device>),
    Memory {
        bytes: Cursor<Vec<u8>>,
        kind: MemoryKind,
        writable: bool,
        appends: bool,
    },
    /// A `php://temp` that has outgrown its memory. `mode` is what it goes on reporting.
    Spilled {
        file: File,
        mode: &'static str,
    },
    Stdin,
    Stdout,
    Stderr,
    /// Where `echo` writes, so through output buffers.
    Output,
}

/// These hold the same, but differ in when they notice their end.
#[derive(Clone, Copy, PartialEq, Eq)]
enum MemoryKind {
    Memory,
    /// It moves to a file when a write reaches `limit`.
    Temp {
        limit: u64,
    },
    Data,
}

impl Backing {
    fn read_only(bytes: Vec<u8>, kind: MemoryKind) -> Self {
        Self::Memory { bytes: Cursor::new(bytes), kind, writable: false, appends: false }
    }

    fn seekable(&mut self) -> Option<&mut dyn Seek> {
        match self {
            Self::File(file) | Self::Spilled { file, .. } => Some(file),
            Self::Device(device) => Some(device),
            Self::Memory { bytes, .. } => Some(bytes),
            _ => None,
        }
    }
}

/// How much a `php://temp` stream of this name keeps in memory. It gives nothing for any other name.
pub(super) fn temp_limit(name: &[u8]) -> Option<i64> {
    let name = name.to_ascii_lowercase();
    let Some(text) = name.strip_prefix(b"php://temp")?.strip_prefix(b"/maxmemory:") else {
        return Some(DEFAULT_TEMP_LIMIT);
    };
    // As C's `strtol` reads it.
    let text = text.trim_ascii_start();
    let sign = usize::from(matches!(text.first(), Some(b'+' | b'-')));
    let end = sign + text[sign..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    Some(match number::parse(&text[..end]) {
        Some(Number::Int(limit)) => limit,
        Some(Number::Float(overflowed)) => overflowed as i64,
        None => 0,
    })
}

fn memory_mode(writable: bool, appends: bool) -> &'static str {
    match (writable, appends) {
        (_, true) => "a+b",
        (true, false) => "w+b",
        (false, false) => "rb",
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
    /// Bytes that have been read ahead. The program has had those before `consumed`.
    buffer: Vec<u8>,
    consumed: usize,
    /// As `ftell` gives it. It counts what is read and written, even if a write is appended elsewhere.
    position: u64,
    /// Whether reading, ahead or not, has met the end.
    has_met_end: bool,
    line_ending: LineEnding,
    pub chunk_size: usize,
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
                kind: temp_limit(name)
                    .map_or(MemoryKind::Memory, |limit| MemoryKind::Temp { limit: limit.max(0) as u64 }),
                writable: mode.iter().any(|letter| b"wa+".contains(letter)),
                appends: mode.contains(&b'a'),
            },
            lower if lower.starts_with(b"data:") => Backing::read_only(
                data_of(name).ok_or(io::Error::other("rfc2397: illegal URL"))?.to_vec(),
                MemoryKind::Data,
            ),
            _ if is_remote(name) => {
                return Err(io::Error::other("jitlab opens only local files"));
            }
            _ => Backing::File(open_options(mode)?.open(as_path(name))?),
        };
        Ok(Self::new(backing, name, mode))
    }

    pub fn of_bytes(name: &[u8], bytes: Vec<u8>) -> Self {
        Self::new(Backing::read_only(bytes, MemoryKind::Memory), name, b"rb")
    }

    #[cfg(feature = "sqlite")]
    pub fn of_device(device: Box<dyn Device>, mode: &[u8]) -> Self {
        Self::new(Backing::Device(device), b"", mode)
    }

    fn new(backing: Backing, name: &[u8], mode: &[u8]) -> Self {
        Self {
            backing,
            name: name.into(),
            mode: mode.into(),
            _temporary: None,
            buffer: Vec::new(),
            consumed: 0,
            position: 0,
            has_met_end: false,
            line_ending: LineEnding::Lf,
            chunk_size: DEFAULT_CHUNK_SIZE,
        }
    }

    pub fn temporary() -> io::Result<Self> {
        let path = tempfile::Builder::new().prefix("php").tempfile()?.into_temp_path();
        let stream = Self::open(&super::path_text(&path), b"r+b")?;
        Ok(Self { _temporary: Some(path), ..stream })
    }

    pub fn memory_size(&self) -> Option<usize> {
        match &self.backing {
            Backing::Memory { bytes, .. } => Some(bytes.get_ref().len()),
            Backing::Device(device) => Some(device.size()),
            _ => None,
        }
    }

    pub fn descriptor(&self) -> Option<OwnedFd> {
        match &self.backing {
            Backing::File(file) | Backing::Spilled { file, .. } => file.as_fd().try_clone_to_owned().ok(),
            Backing::Stdin => io::stdin().as_fd().try_clone_to_owned().ok(),
            Backing::Stdout => io::stdout().as_fd().try_clone_to_owned().ok(),
            Backing::Stderr => io::stderr().as_fd().try_clone_to_owned().ok(),
            Backing::Device(_) | Backing::Memory { .. } | Backing::Output => None,
        }
    }

    /// As `stream_get_meta_data` gives it.
    pub fn describe(&mut self) -> Array {
        let (wrapper, kind, mode) = match &self.backing {
            Backing::File(_) => ("plainfile", "STDIO", &self.mode[..]),
            Backing::Memory { kind, writable, appends, .. } => {
                let kind = if *kind == MemoryKind::Memory { "MEMORY" } else { "TEMP" };
                ("PHP", kind, memory_mode(*writable, *appends).as_bytes())
            }
            Backing::Spilled { mode, .. } => ("PHP", "TEMP", mode.as_bytes()),
            Backing::Device(device) => ("PHP", device.kind(), &self.mode[..]),
            Backing::Output => ("PHP", "Output", &b"wb"[..]),
            _ => ("PHP", "STDIO", &self.mode[..]),
        };
        let state = [("timed_out", false.into()), ("blocked", true.into()), ("eof", self.is_at_end().into())];
        let description = [
            ("wrapper_type", wrapper.into()),
            ("stream_type", kind.into()),
            ("mode", mode.into()),
            ("unread_bytes", self.unread().len().into()),
            ("seekable", self.backing.seekable().is_some().into()),
            ("uri", (&self.name).into()),
        ];
        // A stream that was not opened by name has no wrapper.
        let is_shown = |field: &str| !self.name.is_empty() || !matches!(field, "wrapper_type" | "uri");
        let description = description.into_iter().filter(|(field, _)| is_shown(field));
        crate::record(state.into_iter().filter(|_| kind != "TEMP").chain(description))
    }

    pub fn file(&self) -> Option<&File> {
        if let Backing::File(file) | Backing::Spilled { file, .. } = &self.backing { Some(file) } else { None }
    }

    /// Gives the number of bytes written: all of them, or none if they needed a temporary file that could not be made.
    pub fn write(&mut self, vm: &mut Vm, data: &[u8]) -> io::Result<usize> {
        if !data.is_empty() {
            self.forget_read_ahead();
            if self.spill_if_full(vm, data.len()).is_err() {
                let complaint = "Unable to create temporary file, Check permissions in temporary files directory.";
                let message = format!("{}(): {complaint}", running_name(vm));
                // An error handler must not find the stream in use.
                vm.raise_later(Level::Warning, message);
                return Ok(0);
            }
        }
        self.write_to_backing(vm, data)?;
        self.position += data.len() as u64;
        Ok(data.len())
    }

    /// Moves a `php://temp` stream to a file, if writing `length` more bytes would reach its limit.
    fn spill_if_full(&mut self, vm: &mut Vm, length: usize) -> io::Result<()> {
        let Backing::Memory { bytes, kind: MemoryKind::Temp { limit }, writable, appends } = &self.backing else {
            return Ok(());
        };
        if self.position.saturating_add(length as u64) < *limit {
            return Ok(());
        }
        let mut file = tempfile::tempfile_in(as_path(&sys_get_temp_dir(vm)))?;
        file.write_all(bytes.get_ref())?;
        file.seek(SeekFrom::Start(self.position))?;
        // As in PHP, the file is written at the stream's position, whatever the mode.
        self.backing = Backing::Spilled { file, mode: memory_mode(*writable, *appends) };
        Ok(())
    }

    fn write_to_backing(&mut self, vm: &mut Vm, data: &[u8]) -> io::Result<()> {
        match &mut self.backing {
            Backing::File(file) => {
                // The file may be our own standard output under another name.
                vm.request.output.flush();
                file.write_all(data)
            }
            Backing::Memory { bytes, writable: true, appends, .. } => {
                if *appends {
                    bytes.seek(SeekFrom::End(0))?;
                }
                heap::require((bytes.position() as usize).saturating_add(data.len()));
                bytes.write_all(data)
            }
            Backing::Spilled { file, .. } => file.write_all(data),
            Backing::Device(device) => device.write_all(data),
            Backing::Stdout => {
                vm.request.output.write_past_buffers(data);
                Ok(())
            }
            Backing::Output => {
                vm.request.output.write(data);
                Ok(())
            }
            Backing::Stderr => vm.request.output.write_to_stderr(data),
            Backing::Stdin | Backing::Memory { .. } => Err(io::Error::from_raw_os_error(BAD_DESCRIPTOR)),
        }
    }

    pub fn position(&mut self) -> Option<u64> {
        self.backing.seekable().is_some().then_some(self.position)
    }

    /// Tells whether it moved.
    pub fn seek(&mut self, target: SeekFrom) -> bool {
        let target = match target {
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset).map(SeekFrom::Start),
            absolute => Some(absolute),
        };
        let Some(position) = target.and_then(|target| self.backing.seekable()?.seek(target).ok()) else { return false };
        self.position = position;
        self.consumed = self.buffer.len();
        self.has_met_end = false;
        true
    }

    /// Moves the backing's own position back to where the program believes it is.
    fn forget_read_ahead(&mut self) {
        if !self.unread().is_empty() {
            self.seek(SeekFrom::Current(0));
        }
    }

    pub fn truncate(&mut self, size: usize) -> io::Result<()> {
        match &mut self.backing {
            Backing::File(file) | Backing::Spilled { file, .. } => file.set_len(size as u64),
            Backing::Memory { bytes, writable: true, .. } => {
                heap::require(size);
                if size <= bytes.get_ref().len() {
                    bytes.set_position(bytes.position().min(size as u64));
                }
                bytes.get_mut().resize(size, 0);
                Ok(())
            }
            _ => Err(ErrorKind::Unsupported.into()),
        }
    }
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
