//! The options of `unserialize`.

use std::rc::Rc;

use jitlab_vm::{Array, Kind, Result, Str, Thrown, Value, Vm, type_name};
use rustc_hash::FxHashSet;

/// What data may ask for. An inner call keeps those of the outer one, unless it has options of its own.
#[derive(Clone, Default)]
pub(super) struct Limits {
    /// In lower case. Without a list, every class is allowed.
    allowed_classes: Option<Rc<FxHashSet<Vec<u8>>>>,
    /// There is none unless it is positive.
    pub max_depth: i64,
    /// How many arrays and objects the reader is inside, since `max_depth` was set.
    pub depth: i64,
}

impl Limits {
    pub fn from_settings(vm: &Vm) -> Self {
        Self { max_depth: vm.ini_number("unserialize_max_depth"), ..Self::default() }
    }

    pub fn apply(&mut self, vm: &mut Vm, options: &Array) -> Result<()> {
        self.allowed_classes = match options.get_named(b"allowed_classes") {
            Some(option) => allowed_classes(vm, &option.copied())?.map(Rc::new),
            None => None,
        };
        if let Some(option) = options.get_named(b"max_depth") {
            self.max_depth = max_depth(vm, option)?;
            self.depth = 0;
        }
        Ok(())
    }

    pub fn allows(&self, class: &[u8]) -> bool {
        self.allowed_classes.as_ref().is_none_or(|allowed| allowed.contains(&class.to_ascii_lowercase()))
    }
}

pub(super) fn is_class_name(name: &[u8]) -> bool {
    name.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'\\' | 0x80..))
}

fn wrong_type(vm: &mut Vm, option: &str, wanted: &str, given: &Value) -> Thrown {
    vm.type_error(format!("unserialize(): Option \"{option}\" must be {wanted}, {} given", type_name(given)))
}

fn allowed_classes(vm: &mut Vm, option: &Value) -> Result<Option<FxHashSet<Vec<u8>>>> {
    match option.kind() {
        Kind::Bool(allows_all) => Ok((!allows_all).then(FxHashSet::default)),
        Kind::Array(names) => names.values().map(|name| allowed_class(vm, name)).collect::<Result<_>>().map(Some),
        _ => Err(wrong_type(vm, "allowed_classes", "of type array|bool", option)),
    }
}

fn allowed_class(vm: &mut Vm, name: &Value) -> Result<Vec<u8>> {
    const WANTED: &str = "an array of class names";
    if !matches!(name.kind(), Kind::Str(_) | Kind::Object(_)) {
        return Err(wrong_type(vm, "allowed_classes", WANTED, name));
    }
    let name = vm.to_str(&name.copied())?;
    if !is_class_name(&name) {
        let shown = Str::from(name.split(|&byte| byte == 0).next().unwrap_or_default());
        let message = format!("unserialize(): Option \"allowed_classes\" must be {WANTED}, \"{shown}\" given");
        return Err(vm.throw_new("ValueError", message));
    }
    Ok(name.to_ascii_lowercase())
}

fn max_depth(vm: &mut Vm, option: &Value) -> Result<i64> {
    match option.kind() {
        Kind::Int(depth @ 0..) => Ok(depth),
        Kind::Int(_) => {
            Err(vm.throw_new("ValueError", "unserialize(): Option \"max_depth\" must be greater than or equal to 0"))
        }
        _ => Err(wrong_type(vm, "max_depth", "of type int", option)),
    }
}
