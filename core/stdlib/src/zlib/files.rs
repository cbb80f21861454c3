//! Files in gzip's format: the `compress.zlib://` wrapper and `gzopen`.
//!
//! Each is a stream over another stream. As in gzip, a file may have several members, and one that is not compressed is
//! read as it is.

use std::cell::{Cell, RefCell};
use std::io::SeekFrom;

use jitlab_vm::builtin::{Builtin, Library, OrFalse};
use jitlab_vm::{Array, Resource, Result, Str, Vm, builtin};
use libz_sys as z;

use super::codec::{Codec, Tuning, encoding};
use crate::file::backends::{Backend, Progress, Sought};
use crate::file::stream::{Amount, DEFAULT_CHUNK_SIZE, Stream};
use crate::file::wrappers::{self, Opened, Opening, operation_failed, options};
use crate::file::{checked_path, contexts, records, streams};
use crate::running::warn;

pub(super) static LIBRARY: Library = Library {
    functions: &[
        gzfile::BUILTIN,
        gzopen::BUILTIN,
        readgzfile::BUILTIN,
        Builtin { name: "gzwrite", ..streams::fwrite::BUILTIN },
        Builtin { name: "gzputs", ..streams::fwrite::BUILTIN },
        Builtin { name: "gzrewind", ..streams::rewind::BUILTIN },
        Builtin { name: "gzclose", ..streams::fclose::BUILTIN },
        Builtin { name: "gzeof", ..streams::feof::BUILTIN },
        Builtin { name: "gzgetc", ..streams::fgetc::BUILTIN },
        Builtin { name: "gzpassthru", ..records::fpassthru::BUILTIN },
        Builtin { name: "gzseek", ..streams::fseek::BUILTIN },
        Builtin { name: "gztell", ..streams::ftell::BUILTIN },
        Builtin { name: "gzread", ..streams::fread::BUILTIN },
        Builtin { name: "gzgets", ..streams::fgets::BUILTIN },
    ],
    ..Library::EMPTY
};

const SCHEME: &[u8] = b"compress.zlib://";
const MAGIC: [u8; 2] = [0x1f, 0x8b];

pub(crate) fn open_url(vm: &mut Vm, opening: Opening) -> Result<Opened> {
    let name = Str::from(&opening.name[SCHEME.len()..]);
    Ok(open(vm, Opening { name: &name, ..opening })?.map_or_else(operation_failed, Ok))
}

fn open(vm: &mut Vm, opening: Opening) -> Result<Option<Resource>> {
    let mode = opening.mode;
    if mode.contains(&b'+') {
        if opening.options & options::REPORT_ERRORS != 0 {
            warn(vm, "Cannot open a zlib stream for reading and writing at the same time!")?;
        }
        return Ok(None);
    }
    let Some(file) = wrappers::open(vm, opening)? else { return Ok(None) };
    let resource = if mode.starts_with(b"r") {
        Stream::create(vm, Reader { file, state: RefCell::default() }, mode)
    } else {
        let level = opening.context.and_then(|context| contexts::option(context, "zlib", "level"));
        let level = level.map(|level| vm.to_int(&level)).transpose()?;
        let Some(codec) = Codec::deflating(tuning_of(mode, level)) else { return Ok(None) };
        Stream::create(vm, Writer { file, codec: codec.into(), position: Cell::new(0) }, mode)
    };
    // The end of the data is only written then.
    resource.set_needs_closing(true);
    Ok(Some(resource))
}

/// A mode may have a digit for the level and a letter for the strategy.
fn tuning_of(mode: &[u8], level: Option<i64>) -> Tuning {
    let mut tuning = Tuning { memory: Tuning::USUAL_MEMORY, ..Tuning::new(-1, encoding::GZIP) };
    for letter in mode {
        match letter {
            b'0'..=b'9' => tuning.level = (letter - b'0').into(),
            b'f' => tuning.strategy = z::Z_FILTERED.into(),
            b'h' => tuning.strategy = z::Z_HUFFMAN_ONLY.into(),
            b'R' => tuning.strategy = z::Z_RLE.into(),
            b'F' => tuning.strategy = z::Z_FIXED.into(),
            _ => {}
        }
    }
    Tuning { level: level.unwrap_or(tuning.level), ..tuning }
}

fn close_file(vm: &mut Vm, file: &Resource) -> Result<()> {
    Stream::if_open(file).map_or(Ok(()), |file| file.close(vm))
}

/// The position that a seek asks for.
fn target_position(vm: &mut Vm, target: SeekFrom) -> Result<Option<i64>> {
    match target {
        SeekFrom::Start(position) => Ok(i64::try_from(position).ok()),
        _ => warn(vm, "SEEK_END is not supported").map(|()| None),
    }
}

struct Reader {
    file: Resource,
    state: RefCell<Reading>,
}

#[derive(Default)]
struct Reading {
    phase: Phase,
    /// Read from the file, and not yet inflated.
    input: Vec<u8>,
    /// Inflated, and not yet asked for.
    output: Vec<u8>,
    position: i64,
}

#[derive(Default)]
enum Phase {
    #[default]
    Start,
    Plain,
    InMember(Codec),
    AfterMember,
    Ended,
    Failed,
}

impl Reading {
    /// Turns some input into output. Tells whether it must have more input to go on.
    fn advance(&mut self, is_last_input: bool) -> bool {
        match &mut self.phase {
            Phase::Start | Phase::AfterMember if self.input.len() < MAGIC.len() && !is_last_input => return true,
            Phase::Start | Phase::AfterMember if self.input.starts_with(&MAGIC) => {
                self.phase = Codec::inflating(encoding::GZIP).map_or(Phase::Failed, Phase::InMember);
            }
            Phase::Start => self.phase = Phase::Plain,
            Phase::Plain if !self.input.is_empty() => self.output.append(&mut self.input),
            Phase::Plain if !is_last_input => return true,
            Phase::Plain | Phase::AfterMember => self.phase = Phase::Ended,
            Phase::InMember(codec) => {
                let mut piece = Str::empty();
                let step = codec.run(&self.input, z::Z_NO_FLUSH, &mut piece, DEFAULT_CHUNK_SIZE);
                self.input.drain(..step.consumed);
                self.output.extend_from_slice(&piece);
                match step.status {
                    z::Z_STREAM_END => self.phase = Phase::AfterMember,
                    z::Z_OK | z::Z_BUF_ERROR if !piece.is_empty() => {}
                    z::Z_OK | z::Z_BUF_ERROR if !is_last_input => return true,
                    z::Z_OK | z::Z_BUF_ERROR => self.phase = Phase::Ended,
                    _ => self.phase = Phase::Failed,
                }
            }
            Phase::Ended | Phase::Failed => {}
        }
        false
    }

    fn fill(&mut self, vm: &mut Vm, file: &Resource, wanted: usize) -> Result<()> {
        let mut is_last_input = false;
        while self.output.len() < wanted && !matches!(self.phase, Phase::Ended | Phase::Failed) {
            if self.advance(is_last_input) {
                let piece = streams::read(vm, file, Amount::Available(DEFAULT_CHUNK_SIZE))?.unwrap_or_default();
                is_last_input = piece.is_empty();
                self.input.extend_from_slice(&piece);
            }
        }
        Ok(())
    }
}

impl Backend for Reader {
    fn kind(&self) -> &'static str {
        "ZLIB"
    }

    fn read(&self, vm: &mut Vm, buffer: &mut Vec<u8>, wanted: usize) -> Result<Progress> {
        // Reading the file may run PHP.
        let mut state = self.state.take();
        let outcome = state.fill(vm, &self.file, wanted);
        let count = wanted.min(state.output.len());
        buffer.extend(state.output.drain(..count));
        state.position += count as i64;
        let progress = match state.phase {
            Phase::Failed if count == 0 => Progress::FailedForGood,
            Phase::Ended => Progress::ended_if(count < wanted),
            _ => Progress::Open,
        };
        self.state.replace(state);
        outcome.map(|()| progress)
    }

    fn is_read_greedily(&self) -> bool {
        true
    }

    fn write(&self, _: &mut Vm, _: &[u8]) -> Result<Option<usize>> {
        Ok(Some(0))
    }

    fn close(&self, vm: &mut Vm) -> Result<()> {
        close_file(vm, &self.file)
    }

    fn is_seekable(&self) -> bool {
        true
    }

    /// The only way back is to start again.
    fn seek(&self, vm: &mut Vm, target: SeekFrom) -> Result<Sought> {
        let Some(target) = target_position(vm, target)? else { return Ok(Sought::Refused) };
        if target < self.state.borrow().position {
            if !streams::rewind(vm, &self.file)? {
                return Ok(Sought::Refused);
            }
            self.state.take();
        }
        loop {
            let distance = (target - self.state.borrow().position) as usize;
            if distance == 0 || self.read(vm, &mut Vec::new(), distance.min(DEFAULT_CHUNK_SIZE))? != Progress::Open {
                return Ok(Sought::At(target));
            }
        }
    }
}

struct Writer {
    file: Resource,
    codec: RefCell<Codec>,
    position: Cell<i64>,
}

impl Writer {
    fn compress(&self, vm: &mut Vm, data: &[u8], flush: i32) -> Result<bool> {
        // It stays borrowed for good if memory has run out in the middle of a write.
        let output = self.codec.try_borrow_mut().map(|mut codec| codec.compress(data, flush));
        let (Ok(output), Some(file)) = (output, Stream::if_open(&self.file)) else { return Ok(false) };
        self.position.update(|position| position + data.len() as i64);
        Ok(output.is_empty() || file.write(vm, &output)? == Some(output.len()))
    }
}

impl Backend for Writer {
    fn kind(&self) -> &'static str {
        "ZLIB"
    }

    fn write(&self, vm: &mut Vm, data: &[u8]) -> Result<Option<usize>> {
        Ok(self.compress(vm, data, z::Z_NO_FLUSH)?.then_some(data.len()))
    }

    fn flush(&self, vm: &mut Vm) -> Result<bool> {
        self.compress(vm, &[], z::Z_SYNC_FLUSH)
    }

    fn close(&self, vm: &mut Vm) -> Result<()> {
        self.compress(vm, &[], z::Z_FINISH)?;
        close_file(vm, &self.file)
    }

    fn is_seekable(&self) -> bool {
        true
    }

    /// It can only go forwards, by writing zeros.
    fn seek(&self, vm: &mut Vm, target: SeekFrom) -> Result<Sought> {
        let target = target_position(vm, target)?.filter(|&target| target >= self.position.get());
        let Some(target) = target else { return Ok(Sought::Refused) };
        while self.position.get() < target {
            let length = DEFAULT_CHUNK_SIZE.min((target - self.position.get()) as usize);
            if !self.compress(vm, &[0; DEFAULT_CHUNK_SIZE][..length], z::Z_NO_FLUSH)? {
                return Ok(Sought::Refused);
            }
        }
        Ok(Sought::At(target))
    }
}

#[builtin]
#[returns("")]
fn gzopen(
    vm: &mut Vm,
    filename: &Str,
    mode: &Str,
    #[default(false)] use_include_path: bool,
) -> Result<OrFalse<Resource>> {
    checked_path(vm, filename, 1)?;
    let name = Str::from(filename.strip_prefix(SCHEME).unwrap_or(filename));
    let options = options::REPORT_ERRORS | if use_include_path { options::USE_PATH } else { 0 };
    open(vm, Opening { name: &name, mode, options, context: None }).map(OrFalse)
}

#[builtin]
fn gzfile(vm: &mut Vm, filename: &Str, #[default(false)] use_include_path: bool) -> Result<OrFalse<Array>> {
    let Some(resource) = gzopen(vm, filename, &"rb".into(), use_include_path)?.0 else { return Ok(OrFalse(None)) };
    let text = Stream::opened(&resource).close_after(vm, |vm, stream| stream.read(vm, Amount::All(usize::MAX)))?;
    Ok(OrFalse(Some(text.unwrap_or_default().split_inclusive(|&byte| byte == b'\n').collect())))
}

#[builtin]
fn readgzfile(vm: &mut Vm, filename: &Str, #[default(false)] use_include_path: bool) -> Result<OrFalse<i64>> {
    let Some(resource) = gzopen(vm, filename, &"rb".into(), use_include_path)?.0 else { return Ok(OrFalse(None)) };
    Stream::opened(&resource).close_after(vm, streams::pass_through).map(|length| OrFalse(Some(length)))
}
