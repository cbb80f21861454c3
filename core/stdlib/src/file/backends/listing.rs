//! The streams of `opendir`, which give names instead of bytes.

use std::cell::{Cell, RefCell};
use std::io::SeekFrom;

use jitlab_vm::{Result, Str, Vm};
use rustix::fs::{Dir, Mode, OFlags};

use super::{Backend, Sought};

pub(crate) enum Listing {
    /// In the system's own order, with `.` and `..`.
    Folder(RefCell<Dir>),
    /// What a `glob://` pattern has matched.
    Matches { names: Vec<Str>, next: Cell<usize> },
}

impl Listing {
    pub fn of_folder(path: &[u8]) -> rustix::io::Result<Self> {
        let folder = rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self::Folder(Dir::new(folder)?.into()))
    }
}

impl Backend for Listing {
    fn kind(&self) -> &'static str {
        match self {
            Self::Folder(_) => "dir",
            Self::Matches { .. } => "glob",
        }
    }

    fn is_seekable(&self) -> bool {
        true
    }

    /// Any seek rewinds.
    fn seek(&self, _: &mut Vm, _: SeekFrom) -> Result<Sought> {
        match self {
            Self::Folder(folder) => folder.borrow_mut().rewind(),
            Self::Matches { next, .. } => next.set(0),
        }
        Ok(Sought::At(0))
    }

    fn is_listing(&self) -> bool {
        true
    }

    fn next_entry(&self, _: &mut Vm) -> Result<Option<Str>> {
        Ok(match self {
            Self::Folder(folder) => {
                let entry = folder.borrow_mut().read();
                entry.and_then(|entry| Some(entry.ok()?.file_name().to_bytes().into()))
            }
            Self::Matches { names, next } => names.get(next.replace(next.get() + 1)).cloned(),
        })
    }
}
