//! Tells outside tools what generated code is, so that they show PHP's names and not bare addresses.

pub(crate) mod gdb;
mod unwinding;

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jitlab_jit::{Compiled, Watcher};

use crate::render::text::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Perf {
    Off,
    /// Names only, which `perf report` finds by itself.
    Map,
    /// The code too, for `perf annotate` after `perf inject --jit`.
    Jitdump,
}

fn name_of(compiled: &Compiled) -> String {
    printable(&compiled.unit.region().name())
}

impl Perf {
    pub(crate) const ALL: [(&str, Self); 3] = [("off", Self::Off), ("map", Self::Map), ("jitdump", Self::Jitdump)];

    /// perf takes a region's unwinding tables to lie just after it, and forgets them if other code is put there.
    pub(crate) fn gap_after(self) -> fn(&[u8]) -> usize {
        match self {
            Self::Jitdump => |code| size_of::<u64>() + unwinding::eh_frame_and_header(code).len(),
            Self::Off | Self::Map => |_| 0,
        }
    }

    /// A write that fails loses a name, which is no reason to stop the script.
    pub(crate) fn watcher(self) -> Result<Option<Watcher>> {
        let pid = std::process::id();
        Ok(match self {
            Self::Off => None,
            Self::Map => {
                // perf looks nowhere else.
                let mut map = create(format!("/tmp/perf-{pid}.map").as_ref())?;
                Some(Box::new(move |compiled| {
                    let (address, size) = (compiled.code.as_ptr() as usize, compiled.code.len());
                    map.write_all(format!("{address:x} {size:x} {}\n", name_of(&compiled)).as_bytes()).ok();
                }))
            }
            Self::Jitdump => {
                let (mut dump, mut index) = (start_jitdump(pid)?, 0);
                Some(Box::new(move |compiled| {
                    index += 1;
                    dump.write_all(&unwinding_record(compiled.code)).ok();
                    dump.write_all(&code_load_record(pid, index, &compiled)).ok();
                }))
            }
        })
    }
}

/// Replaces what an earlier process of this number has left, without following a link.
fn create(path: &Path) -> Result<File> {
    std::fs::remove_file(path).ok();
    File::create_new(path).with_context(|| format!("could not write {}", path.display()))
}

/// The clock of `perf record -k mono`.
fn timestamp() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for writes.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

fn start_jitdump(pid: u32) -> Result<File> {
    const MAGIC: u32 = u32::from_be_bytes(*b"JiTD");
    const HEADER_BYTES: u32 = 40;
    let path = std::env::temp_dir().join(format!("jit-{pid}.dump"));
    let mut dump = create(&path)?;
    let fields = [MAGIC, 1, HEADER_BYTES, object::elf::EM_X86_64.into(), 0, pid].map(u32::to_le_bytes);
    dump.write_all(&[fields.as_flattened(), [timestamp(), 0].map(u64::to_le_bytes).as_flattened()].concat())?;
    // perf learns of the file by seeing it mapped as code.
    let access = libc::PROT_READ | libc::PROT_EXEC;
    // SAFETY: a fresh mapping aliases nothing, and this one is never used.
    let marker = unsafe { libc::mmap(std::ptr::null_mut(), 1, access, libc::MAP_PRIVATE, dump.as_raw_fd(), 0) };
    ensure!(marker != libc::MAP_FAILED, "could not map {} as code; set TMPDIR to a folder that can be", path.display());
    Ok(dump)
}

fn record(kind: u32, body: &[u8]) -> Vec<u8> {
    const PREFIX_BYTES: usize = 16;
    let prefix = [kind, (PREFIX_BYTES + body.len()) as u32].map(u32::to_le_bytes);
    [prefix.as_flattened(), &timestamp().to_le_bytes(), body].concat()
}

/// It describes the frames of the code in the next record, for `perf record --call-graph dwarf`.
fn unwinding_record(code: &[u8]) -> Vec<u8> {
    const UNWINDING_INFO: u32 = 4;
    let mut tables = unwinding::eh_frame_and_header(code);
    // The size of both, that of the header, and how much perf is to take as mapped after the code.
    let sizes = [tables.len(), unwinding::HEADER_BYTES, tables.len()].map(|size| (size as u64).to_le_bytes());
    tables.resize(tables.len().next_multiple_of(size_of::<u64>()), 0);
    record(UNWINDING_INFO, &[sizes.as_flattened(), &tables].concat())
}

fn code_load_record(pid: u32, index: u64, compiled: &Compiled) -> Vec<u8> {
    const CODE_LOAD: u32 = 0;
    let (address, code, name) = (compiled.code.as_ptr() as u64, compiled.code, name_of(compiled) + "\0");
    // PHP runs on the main thread, whose number is the process's.
    let (process, place) = ([pid; 2].map(u32::to_le_bytes), [address, address, code.len() as u64, index]);
    let place = place.map(u64::to_le_bytes);
    record(CODE_LOAD, &[process.as_flattened(), place.as_flattened(), name.as_bytes(), code].concat())
}
