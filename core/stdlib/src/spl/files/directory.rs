//! `DirectoryIterator` and its subclasses, each of which is also the `SplFileInfo` of the entry that it is at.

use jitlab_vm::builtin::{BuiltinClass, methods};
use jitlab_vm::class::handlers::Handlers;
use jitlab_vm::{Array, Class, Object, Result, Str, Value, Vm};

use super::info::{self, ENTRY, Info, PATH, PATHNAME, split_at_last_slash};
use crate::file::checked_path;
use crate::running::{delegate_to, value_error};
use crate::spl::state::{HiddenSlots, receiver, seek_out_of_range, with_private_fields};

/// What was opened: a directory, or a pattern after [`GLOB_SCHEME`].
const SOURCE: usize = info::SLOT_COUNT;
/// The directory's resource, or the list of the paths that match the pattern.
const HANDLE: usize = SOURCE + 1;
/// How many of those paths have been read.
const MATCHES_READ: usize = SOURCE + 2;
const INDEX: usize = SOURCE + 3;
const FLAGS: usize = SOURCE + 4;
/// The way here from the root of a recursive walk.
const SUB_PATH: usize = SOURCE + 5;

const CURRENT_AS_SELF: i64 = 0x10;
const CURRENT_AS_PATHNAME: i64 = 0x20;
const CURRENT_MODE: i64 = 0xf0;
const KEY_AS_FILENAME: i64 = 0x100;
const KEY_MODE: i64 = 0xf00;
const SKIP_DOTS: i64 = 0x1000;
const FOLLOW_SYMLINKS: i64 = 0x4000;
const ALL_FLAGS: i64 = 0x7ff0;

const GLOB_SCHEME: &[u8] = b"glob://";

pub(super) const DIRECTORY: BuiltinClass = BuiltinClass {
    methods: Directory::METHODS,
    hidden_slots: SUB_PATH + 1,
    handlers: Some(&Handlers { finish_clone: Some(reopen), ..info::HANDLERS }),
    ..BuiltinClass::new(
        "DirectoryIterator",
        "class DirectoryIterator extends SplFileInfo implements SeekableIterator {}",
    )
};

pub(super) const FILESYSTEM: BuiltinClass = BuiltinClass {
    methods: Directory::FILESYSTEM_METHODS,
    ..BuiltinClass::new(
        "FilesystemIterator",
        "class FilesystemIterator extends DirectoryIterator {
            const int CURRENT_MODE_MASK = 240, CURRENT_AS_PATHNAME = 32, CURRENT_AS_FILEINFO = 0, CURRENT_AS_SELF = 16;
            const int KEY_MODE_MASK = 3840, KEY_AS_PATHNAME = 0, FOLLOW_SYMLINKS = 16384, KEY_AS_FILENAME = 256;
            const int NEW_CURRENT_AND_KEY = 256, OTHER_MODE_MASK = 28672, SKIP_DOTS = 4096, UNIX_PATHS = 8192;
        }",
    )
};

pub(super) const RECURSIVE_DIRECTORY: BuiltinClass = BuiltinClass {
    methods: Directory::RECURSIVE_METHODS,
    ..BuiltinClass::new(
        "RecursiveDirectoryIterator",
        "class RecursiveDirectoryIterator extends FilesystemIterator implements RecursiveIterator {}",
    )
};

pub(super) const GLOB: BuiltinClass = BuiltinClass {
    methods: Directory::GLOB_METHODS,
    handlers: Some(&Handlers { is_cloneable: false, ..info::HANDLERS }),
    ..BuiltinClass::new("GlobIterator", "class GlobIterator extends FilesystemIterator implements Countable {}")
};

fn require_open(vm: &mut Vm, this: &Object) -> Result<()> {
    info::require_usable(vm, this)?;
    if this.slots()[HANDLE].is_undef() { Err(info::not_initialized(vm)) } else { Ok(()) }
}

/// A clone reads the directory for itself, as far as the original has.
fn reopen(vm: &mut Vm, original: &Object, copy: &Object) -> Result<()> {
    if original.slots()[HANDLE].is_undef() {
        return Ok(());
    }
    let directory = Directory(copy.clone());
    directory.open(vm, &original.str_in(SOURCE))?;
    (0..original.int_in(INDEX)).try_for_each(|_| directory.next(vm))
}

pub(super) fn dump(this: &Object, shown: Array) -> Array {
    let pattern = if this.slots()[HANDLE].as_array().is_some() { this.value_in(SOURCE) } else { Value::FALSE };
    let shown = with_private_fields(shown, "DirectoryIterator", [("glob", pattern)]);
    with_private_fields(shown, "RecursiveDirectoryIterator", [("subPathName", this.str_in(SUB_PATH).into())])
}

fn join(path: &[u8], name: &Str) -> Str {
    if path.is_empty() { name.clone() } else { Str::concat(&[path, b"/", name]) }
}

receiver!(Directory, require_open);

impl Directory {
    fn initialize(vm: &mut Vm, this: &Object, source: &Str, flags: i64) -> Result<()> {
        checked_path(vm, source, 1)?;
        if source.is_empty() {
            return Err(value_error(vm, 1, "must not be empty"));
        }
        if !this.slots()[HANDLE].is_undef() {
            return Err(vm.error("Directory object is already initialized"));
        }
        this.put(FLAGS, flags);
        Self(this.clone()).open(vm, source)
    }

    fn open(&self, vm: &mut Vm, source: &Str) -> Result<()> {
        let handle =
            vm.throwing_on_warning("UnexpectedValueException", |vm| match source.strip_prefix(GLOB_SCHEME) {
                Some(pattern) => Ok(delegate_to(vm, "glob", [pattern.into()])?.into_array().unwrap_or_default().into()),
                None => delegate_to(vm, "opendir", [source.into()]),
            })?;
        if handle.is_identical(&Value::FALSE) {
            return Err(vm.throw_new("UnexpectedValueException", format!("Failed to open directory \"{source}\"")));
        }
        let path = source.strip_suffix(b"/").filter(|rest| !rest.is_empty()).unwrap_or(source);
        self.0.put(PATH, if handle.as_array().is_some() { &[] } else { path });
        self.0.put(SOURCE, source);
        self.0.put(HANDLE, handle);
        self.start(vm)
    }

    fn start(&self, vm: &mut Vm) -> Result<()> {
        self.0.put(INDEX, 0_i64);
        self.0.put(MATCHES_READ, 0_i64);
        self.read(vm)
    }

    /// Moves to the next entry that is not to be skipped.
    fn read(&self, vm: &mut Vm) -> Result<()> {
        loop {
            let handle = self.0.value_in(HANDLE);
            let entry = match handle.as_array() {
                Some(matches) => self.read_match(matches),
                None => delegate_to(vm, "readdir", [handle])?.into_str().unwrap_or_default(),
            };
            self.0.put(PATHNAME, join(&self.0.str_in(PATH), &entry));
            self.0.put(ENTRY, entry);
            if self.get_flags() & SKIP_DOTS == 0 || !self.is_dot() {
                return Ok(());
            }
        }
    }

    /// Each match has a directory of its own.
    fn read_match(&self, matches: &Array) -> Str {
        let number = self.0.int_in(MATCHES_READ);
        let pathname = matches.get(number).and_then(Value::as_str).cloned().unwrap_or_default();
        let (path, entry) = split_at_last_slash(&pathname);
        self.0.put(MATCHES_READ, number + 1);
        self.0.put(PATH, if path.is_empty() && pathname.starts_with(b"/") { b"/" } else { path });
        entry.into()
    }
}

#[methods(METHODS)]
impl Directory {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, directory: &Str) -> Result<()> {
        Self::initialize(vm, this, directory, CURRENT_AS_SELF)
    }

    fn get_filename(&self) -> Str {
        self.0.str_in(ENTRY)
    }

    fn get_extension(&self, vm: &mut Vm) -> Result<Str> {
        info::extension(vm, self.get_filename())
    }

    fn get_basename(&self, vm: &mut Vm, #[default("")] suffix: &Str) -> Result<Str> {
        info::base_name(vm, self.get_filename(), suffix)
    }

    fn is_dot(&self) -> bool {
        matches!(&self.get_filename()[..], b"." | b"..")
    }

    fn rewind(&self, vm: &mut Vm) -> Result<()> {
        let handle = self.0.value_in(HANDLE);
        if handle.as_resource().is_some() {
            delegate_to(vm, "rewinddir", [handle])?;
        }
        self.start(vm)
    }

    fn valid(&self) -> bool {
        !self.get_filename().is_empty()
    }

    fn key(&self) -> Value {
        self.0.value_in(INDEX)
    }

    fn current(&self) -> Value {
        (&self.0).into()
    }

    fn next(&self, vm: &mut Vm) -> Result<()> {
        self.0.put(INDEX, self.0.int_in(INDEX) + 1);
        self.read(vm)
    }

    /// Moves by the methods, which a subclass may override.
    fn seek(&self, vm: &mut Vm, offset: i64) -> Result<()> {
        if self.0.int_in(INDEX) > offset {
            vm.call_method(&self.0, "rewind", [])?;
        }
        while self.0.int_in(INDEX) < offset {
            if !vm.call_method(&self.0, "valid", [])?.is_truthy() {
                return Err(seek_out_of_range(vm, offset));
            }
            vm.call_method(&self.0, "next", [])?;
        }
        Ok(())
    }

    #[php("__toString")]
    #[firm]
    fn to_text(&self) -> Str {
        self.get_filename()
    }
}

#[methods(FILESYSTEM_METHODS)]
impl Directory {
    #[php("__construct")]
    fn construct_with_flags(
        vm: &mut Vm,
        this: &Object,
        directory: &Str,
        #[default(SKIP_DOTS)] flags: i64,
    ) -> Result<()> {
        Self::initialize(vm, this, directory, flags)
    }

    #[php("rewind")]
    fn rewind_filesystem(&self, vm: &mut Vm) -> Result<()> {
        self.rewind(vm)
    }

    #[php("key")]
    fn chosen_key(&self) -> Str {
        self.0.str_in(if self.get_flags() & KEY_MODE == KEY_AS_FILENAME { ENTRY } else { PATHNAME })
    }

    #[php("current")]
    #[returns("SplFileInfo|FilesystemIterator|string")]
    fn chosen_current(&self, vm: &mut Vm) -> Result<Value> {
        match self.get_flags() & CURRENT_MODE {
            0 => Info::of(&self.0).get_file_info(vm, None).map(Value::from),
            mode if mode & CURRENT_AS_PATHNAME != 0 => Ok(self.0.value_in(PATHNAME)),
            _ => Ok(self.current()),
        }
    }

    fn get_flags(&self) -> i64 {
        self.0.int_in(FLAGS) & ALL_FLAGS
    }

    fn set_flags(&self, flags: i64) {
        self.0.put(FLAGS, flags);
    }
}

#[methods(RECURSIVE_METHODS)]
impl Directory {
    #[php("__construct")]
    fn construct_recursive(vm: &mut Vm, this: &Object, directory: &Str, #[default(0_i64)] flags: i64) -> Result<()> {
        Self::initialize(vm, this, directory, flags)
    }

    fn has_children(&self, vm: &mut Vm, #[default(false)] allow_links: bool) -> Result<bool> {
        let (info, follows_links) = (Info::of(&self.0), allow_links || self.get_flags() & FOLLOW_SYMLINKS != 0);
        Ok(self.valid() && !self.is_dot() && info.is_dir(vm)? && (follows_links || !info.is_link(vm)?))
    }

    #[returns("RecursiveDirectoryIterator")]
    fn get_children(&self, vm: &mut Vm) -> Result<Object> {
        let children = vm.construct(Class::of(&self.0), [self.0.value_in(PATHNAME), self.0.value_in(FLAGS)])?;
        children.put(SUB_PATH, self.get_sub_pathname());
        info::inherit_classes(&children, &self.0);
        Ok(children)
    }

    fn get_sub_path(&self) -> Str {
        self.0.str_in(SUB_PATH)
    }

    fn get_sub_pathname(&self) -> Str {
        join(&self.get_sub_path(), &self.get_filename())
    }
}

#[methods(GLOB_METHODS)]
impl Directory {
    #[php("__construct")]
    fn construct_glob(vm: &mut Vm, this: &Object, pattern: &Str, #[default(0_i64)] flags: i64) -> Result<()> {
        let needs_scheme = !pattern.is_empty() && !pattern.starts_with(GLOB_SCHEME);
        let source = if needs_scheme { Str::concat(&[GLOB_SCHEME, pattern]) } else { pattern.clone() };
        Self::initialize(vm, this, &source, flags)
    }

    fn count(vm: &mut Vm, this: &Object) -> Result<usize> {
        this.slots()[HANDLE].as_array().map(Array::len).ok_or_else(|| vm.error("GlobIterator is not initialized"))
    }
}
