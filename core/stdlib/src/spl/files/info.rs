//! `SplFileInfo`: a path, and questions about the file that it names.

use jitlab_vm::builtin::{BuiltinClass, methods};
use jitlab_vm::class::handlers::Handlers;
use jitlab_vm::{Array, Class, Object, Result, Str, Thrown, Value, Vm};

use super::{directory, file_object};
use crate::file::{checked_path, path_text, reason};
use crate::running::{delegate_to, warn};
use crate::spl::arguments::class_argument;
use crate::spl::state::{HiddenSlots, overrides, properties, receiver, with_private_fields};

/// The whole path. It is undefined until a constructor has run.
pub(super) const PATHNAME: usize = 0;
/// The part of it before the file's own name.
pub(super) const PATH: usize = 1;
/// Only in a directory iterator: the name that it is at, which is empty after the last.
pub(super) const ENTRY: usize = 2;
/// The names of the classes that this object makes others of, unless they are the usual ones.
const INFO_CLASS: usize = 3;
const FILE_CLASS: usize = 4;
pub(super) const SLOT_COUNT: usize = 5;

pub(super) const HANDLERS: Handlers = Handlers { is_serializable: false, ..Handlers::NONE };

pub(super) const CLASS: BuiltinClass = BuiltinClass {
    methods: Info::METHODS,
    hidden_slots: SLOT_COUNT,
    handlers: Some(&HANDLERS),
    ..BuiltinClass::new("SplFileInfo", "class SplFileInfo implements Stringable {}")
};

#[cold]
pub(super) fn not_initialized(vm: &mut Vm) -> Thrown {
    vm.error("Object not initialized")
}

#[cold]
pub(super) fn bad_state(vm: &mut Vm) -> Thrown {
    vm.error("The parent constructor was not called: the object is in an invalid state")
}

/// Some classes refuse every method until their constructor has run.
#[inline]
pub(super) fn require_usable(vm: &mut Vm, this: &Object) -> Result<()> {
    let is_strict = |class: &Class| class.is_named(b"SplFileObject") || class.is_named(b"GlobIterator");
    if this.slots()[PATHNAME].is_undef() && is_strict(Class::of(this)) { Err(bad_state(vm)) } else { Ok(()) }
}

/// What comes before the last slash, and what comes after it.
pub(super) fn split_at_last_slash(path: &[u8]) -> (&[u8], &[u8]) {
    memchr::memrchr(b'/', path).map_or((&[], path), |slash| (&path[..slash], &path[slash + 1..]))
}

fn set_pathname(this: &Object, mut pathname: &[u8]) {
    while let [rest @ .., b'/'] = pathname
        && !rest.is_empty()
    {
        pathname = rest;
    }
    this.put(PATHNAME, pathname);
    this.put(PATH, split_at_last_slash(pathname).0);
}

pub(super) fn inherit_classes(object: &Object, source: &Object) {
    for slot in [INFO_CLASS, FILE_CLASS] {
        object.put(slot, source.value_in(slot));
    }
}

pub(super) fn base_name(vm: &mut Vm, name: Str, suffix: &Str) -> Result<Str> {
    Ok(delegate_to(vm, "basename", [name.into(), suffix.into()])?.into_str().unwrap_or_default())
}

pub(super) fn extension(vm: &mut Vm, name: Str) -> Result<Str> {
    let name = base_name(vm, name, &Str::empty())?;
    Ok(memchr::memrchr(b'.', &name).map_or_else(Str::empty, |dot| name[dot + 1..].into()))
}

receiver!(Info, require_usable);

impl Info {
    pub(super) fn of(object: &Object) -> Self {
        Self(object.clone())
    }

    pub(super) fn pathname(&self, vm: &mut Vm) -> Result<Str> {
        self.0.slots()[PATHNAME].as_str().cloned().ok_or_else(|| not_initialized(vm))
    }

    fn is_past_last_entry(&self) -> bool {
        self.0.slots()[ENTRY].as_str().is_some_and(|entry| entry.is_empty())
    }

    /// The path from which another object is to be made.
    fn source_pathname(&self, vm: &mut Vm) -> Result<Str> {
        if self.is_past_last_entry() {
            Err(vm.throw_new("RuntimeException", "Could not open file"))
        } else {
            self.pathname(vm)
        }
    }

    /// Calls a function that takes the path alone.
    pub(super) fn ask(&self, vm: &mut Vm, function: &str) -> Result<Value> {
        let pathname = self.pathname(vm)?;
        vm.throwing_on_warning("RuntimeException", |vm| delegate_to(vm, function, [pathname.into()]))
    }

    /// A new object of the class that is `named`, or else of the one in `slot`. No constructor has run.
    fn instantiate(&self, vm: &mut Vm, named: Option<&Str>, slot: usize) -> Result<Object> {
        let base = if slot == INFO_CLASS { "SplFileInfo" } else { "SplFileObject" };
        let class = match (named, self.0.value_in(slot).as_str()) {
            (Some(name), _) => class_argument(vm, 1, name, base)?,
            (None, Some(name)) => vm.class(name)?,
            (None, None) => vm.builtin_class(base),
        };
        let object = vm.instantiate(class)?;
        inherit_classes(&object, &self.0);
        Ok(object)
    }

    /// Runs the constructor of a subclass, and tells whether there was one.
    fn run_own_constructor(vm: &mut Vm, info: &Object, pathname: &Str) -> Result<bool> {
        let constructor = Class::of(info).magic.construct;
        let own = constructor.filter(|constructor| constructor.scope != Some(Class::of(info).root()));
        own.map_or(Ok(false), |constructor| vm.call_on(info, constructor, [pathname.into()]).map(|_| true))
    }
}

#[methods(METHODS)]
impl Info {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, filename: &Str) -> Result<()> {
        checked_path(vm, filename, 1)?;
        set_pathname(this, filename);
        Ok(())
    }

    fn get_path(&self) -> Str {
        self.0.str_in(PATH)
    }

    fn get_filename(&self, vm: &mut Vm) -> Result<Str> {
        let (pathname, path) = (self.pathname(vm)?, self.get_path());
        Ok(if (1..pathname.len()).contains(&path.len()) { pathname[path.len() + 1..].into() } else { pathname })
    }

    fn get_extension(&self, vm: &mut Vm) -> Result<Str> {
        let name = self.get_filename(vm)?;
        extension(vm, name)
    }

    fn get_basename(&self, vm: &mut Vm, #[default("")] suffix: &Str) -> Result<Str> {
        let name = self.get_filename(vm)?;
        base_name(vm, name, suffix)
    }

    fn get_pathname(&self) -> Str {
        if self.is_past_last_entry() { Str::empty() } else { self.0.str_in(PATHNAME) }
    }

    #[returns("int|false")]
    fn get_perms(&self, vm: &mut Vm) -> Result<Value> {
        self.ask(vm, "fileperms")
    }

    #[returns("int|false")]
    fn get_inode(&self, vm: &mut Vm) -> Result<Value> {
        self.ask(vm, "fileinode")
    }

    #[returns("int|false")]
    fn get_size(&self, vm: &mut Vm) -> Result<Value> {
        self.ask(vm, "filesize")
    }

    #[returns("int|false")]
    fn get_owner(&self, vm: &mut Vm) -> Result<Value> {
        self.ask(vm, "fileowner")
    }

    #[returns("int|false")]
    fn get_group(&self, vm: &mut Vm) -> Result<Value> {
        self.ask(vm, "filegroup")
    }

    #[returns("int|false")]
    fn get_a_time(&self, vm: &mut Vm) -> Result<Value> {
        self.ask(vm, "fileatime")
    }

    #[returns("int|false")]
    fn get_m_time(&self, vm: &mut Vm) -> Result<Value> {
        self.ask(vm, "filemtime")
    }

    #[returns("int|false")]
    fn get_c_time(&self, vm: &mut Vm) -> Result<Value> {
        self.ask(vm, "filectime")
    }

    #[returns("string|false")]
    fn get_type(&self, vm: &mut Vm) -> Result<Value> {
        self.ask(vm, "filetype")
    }

    fn is_writable(&self, vm: &mut Vm) -> Result<bool> {
        Ok(self.ask(vm, "is_writable")?.is_truthy())
    }

    fn is_readable(&self, vm: &mut Vm) -> Result<bool> {
        Ok(self.ask(vm, "is_readable")?.is_truthy())
    }

    fn is_executable(&self, vm: &mut Vm) -> Result<bool> {
        Ok(self.ask(vm, "is_executable")?.is_truthy())
    }

    fn is_file(&self, vm: &mut Vm) -> Result<bool> {
        Ok(self.ask(vm, "is_file")?.is_truthy())
    }

    pub(super) fn is_dir(&self, vm: &mut Vm) -> Result<bool> {
        Ok(self.ask(vm, "is_dir")?.is_truthy())
    }

    pub(super) fn is_link(&self, vm: &mut Vm) -> Result<bool> {
        Ok(self.ask(vm, "is_link")?.is_truthy())
    }

    #[returns("string|false")]
    fn get_link_target(&self, vm: &mut Vm) -> Result<Value> {
        let pathname = self.pathname(vm)?;
        match std::fs::read_link(crate::file::as_path(&pathname)) {
            Ok(target) => Ok(path_text(target).into()),
            Err(error) if pathname.is_empty() => warn(vm, reason(&error)).map(|()| Value::FALSE),
            Err(error) => Err(
                vm.throw_new("RuntimeException", format!("Unable to read link {pathname}, error: {}", reason(&error)))
            ),
        }
    }

    #[returns("string|false")]
    fn get_real_path(&self, vm: &mut Vm) -> Result<Value> {
        if self.0.slots()[PATHNAME].is_undef() { Ok(Value::FALSE) } else { self.ask(vm, "realpath") }
    }

    #[returns("SplFileInfo")]
    pub(super) fn get_file_info(&self, vm: &mut Vm, class: Option<&Str>) -> Result<Object> {
        let info = self.instantiate(vm, class, INFO_CLASS)?;
        let pathname = self.source_pathname(vm)?;
        if !Self::run_own_constructor(vm, &info, &pathname)? {
            info.put(PATHNAME, pathname);
            info.put(PATH, self.get_path());
        }
        Ok(info)
    }

    #[returns("?SplFileInfo")]
    fn get_path_info(&self, vm: &mut Vm, class: Option<&Str>) -> Result<Option<Object>> {
        let info = self.instantiate(vm, class, INFO_CLASS)?;
        if self.get_pathname().is_empty() {
            return Ok(None);
        }
        let parent = self.ask(vm, "dirname")?.into_str().unwrap_or_default();
        if !Self::run_own_constructor(vm, &info, &parent)? {
            set_pathname(&info, &parent);
        }
        Ok(Some(info))
    }

    #[returns("SplFileObject")]
    fn open_file(
        &self,
        vm: &mut Vm,
        #[default("r")] mode: &Str,
        #[default(false)] use_include_path: bool,
        #[default(Value::NULL)]
        #[shown("")]
        context: &Value,
    ) -> Result<Object> {
        file_object::require_context(vm, 3, context)?;
        let pathname = self.source_pathname(vm)?;
        let file = self.instantiate(vm, None, FILE_CLASS)?;
        if overrides(vm, &file, "__construct") {
            vm.call_method(&file, "__construct", [pathname.into(), mode.into()])?;
        } else {
            file_object::open(vm, &file, &pathname, mode, use_include_path, context)?;
            file.put(PATH, self.get_path());
        }
        Ok(file)
    }

    fn set_file_class(
        &self,
        vm: &mut Vm,
        #[default("SplFileObject")]
        #[spelled("SplFileObject::class")]
        class: &Str,
    ) -> Result<()> {
        class_argument(vm, 1, class, "SplFileObject").map(|class| self.0.put(FILE_CLASS, class.name))
    }

    fn set_info_class(
        &self,
        vm: &mut Vm,
        #[default("SplFileInfo")]
        #[spelled("SplFileInfo::class")]
        class: &Str,
    ) -> Result<()> {
        class_argument(vm, 1, class, "SplFileInfo").map(|class| self.0.put(INFO_CLASS, class.name))
    }

    #[php("__toString")]
    #[firm]
    fn to_text(&self) -> Str {
        self.get_pathname()
    }

    #[php("__debugInfo")]
    fn debug_info(vm: &mut Vm, this: &Object) -> Result<Array> {
        let (info, shown) = (Self::of(this), properties(vm, this));
        let shown = if this.slots()[PATHNAME].is_undef() || info.is_past_last_entry() {
            with_private_fields(shown, "SplFileInfo", [("pathName", Value::FALSE)])
        } else {
            let fields = [("pathName", info.get_pathname().into()), ("fileName", info.get_filename(vm)?.into())];
            with_private_fields(shown, "SplFileInfo", fields)
        };
        Ok(match Class::of(this) {
            _ if !this.slots()[ENTRY].is_undef() => directory::dump(this, shown),
            class if class.is_named(b"SplFileObject") => file_object::dump(this, shown),
            _ => shown,
        })
    }

    #[php("final _bad_state_ex")]
    #[firm]
    #[deprecation("8.2", "")]
    fn bad_state_ex(vm: &mut Vm, _this: &Object) -> Result<()> {
        Err(bad_state(vm))
    }
}
