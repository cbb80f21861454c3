//! Which wrapper each scheme has in this request.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Engine, Result, Str, Vm, builtin, builtins};

use super::user::{self, UserWrapper};
use super::{Wrapper, include, options, status_flags};
use crate::define_all;
use crate::file::backends::Cast;
use crate::file::backends::user::option;
use crate::running::{notice, warn};

pub(in crate::file) static LIBRARY: Library = Library {
    functions: builtins![
        stream_wrapper_register,
        stream_wrapper_unregister,
        stream_wrapper_restore,
        stream_get_wrappers
    ],
    start,
    ..Library::EMPTY
};

const IS_URL: i64 = 1;

const BUILT_IN: [(&str, Wrapper); 5] = [
    ("compress.zlib", Wrapper::Zlib),
    ("php", Wrapper::Php),
    ("file", Wrapper::Local),
    ("glob", Wrapper::Glob),
    ("data", Wrapper::Data),
];

struct Registry {
    wrappers: Vec<(Str, Wrapper)>,
    registrations: u32,
}

impl Default for Registry {
    fn default() -> Self {
        Self { wrappers: BUILT_IN.map(|(scheme, wrapper)| (scheme.into(), wrapper)).into(), registrations: 0 }
    }
}

impl Registry {
    fn get(&self, scheme: &[u8]) -> Option<Wrapper> {
        self.wrappers.iter().find(|(known, _)| **known == *scheme).map(|&(_, wrapper)| wrapper)
    }

    fn remove(&mut self, scheme: &[u8]) {
        self.wrappers.retain(|(known, _)| **known != *scheme);
    }
}

pub(super) fn is_scheme_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.')
}

pub(super) fn find(vm: &mut Vm, scheme: &[u8]) -> Option<Wrapper> {
    let registry = vm.state::<Registry>();
    registry.get(scheme).or_else(|| registry.get(&scheme.to_ascii_lowercase()))
}

fn to_change(vm: &mut Vm) -> &mut Registry {
    vm.request.has_own_wrappers = true;
    vm.state()
}

#[builtin]
pub(in crate::file) fn stream_wrapper_register(
    vm: &mut Vm,
    protocol: &Str,
    class: &Str,
    #[default(0_i64)] flags: i64,
) -> Result<bool> {
    let Some(class) = vm.find_class(class, true)? else {
        return Err(vm.argument_error("TypeError", 2, format_args!("must be a valid class name, {class} given")));
    };
    if vm.state::<Registry>().get(protocol).is_some() {
        return warn(vm, format_args!("Protocol {protocol}:// is already defined.")).map(|()| false);
    }
    if !protocol.iter().copied().all(is_scheme_byte) {
        let complaint = format!("Unable to register wrapper class {} to {protocol}://", class.display_name());
        return warn(vm, format_args!("Invalid protocol scheme specified. {complaint}")).map(|()| false);
    }
    let registry = to_change(vm);
    registry.registrations = registry.registrations.wrapping_add(1);
    let wrapper = UserWrapper { class, is_remote: flags & IS_URL != 0, registration: registry.registrations };
    registry.wrappers.push((protocol.clone(), Wrapper::User(wrapper)));
    Ok(true)
}

#[builtin]
fn stream_wrapper_unregister(vm: &mut Vm, protocol: &Str) -> Result<bool> {
    if vm.state::<Registry>().get(protocol).is_none() {
        return warn(vm, format_args!("Unable to unregister protocol {protocol}://")).map(|()| false);
    }
    to_change(vm).remove(protocol);
    Ok(true)
}

#[builtin]
fn stream_wrapper_restore(vm: &mut Vm, protocol: &Str) -> Result<bool> {
    let Some(&(_, original)) = BUILT_IN.iter().find(|(scheme, _)| *scheme.as_bytes() == **protocol) else {
        return warn(vm, format_args!("{protocol}:// never existed, nothing to restore")).map(|()| false);
    };
    if vm.state::<Registry>().get(protocol) == Some(original) {
        return notice(vm, format_args!("{protocol}:// was never changed, nothing to restore")).map(|()| true);
    }
    let registry = to_change(vm);
    registry.remove(protocol);
    registry.wrappers.push((protocol.clone(), original));
    Ok(true)
}

#[builtin]
fn stream_get_wrappers(vm: &mut Vm) -> Array {
    vm.state::<Registry>().wrappers.iter().map(|(scheme, _)| scheme).collect()
}

fn start(engine: &mut Engine) {
    engine.open_included = include::open;
    define_all(
        engine,
        &[
            ("STREAM_USE_PATH", options::USE_PATH),
            ("STREAM_IGNORE_URL", options::IGNORE_URL),
            ("STREAM_REPORT_ERRORS", options::REPORT_ERRORS),
            ("STREAM_MUST_SEEK", options::MUST_SEEK),
            ("STREAM_URL_STAT_LINK", status_flags::LINK),
            ("STREAM_URL_STAT_QUIET", status_flags::QUIET),
            ("STREAM_MKDIR_RECURSIVE", user::MKDIR_RECURSIVE),
            ("STREAM_IS_URL", IS_URL),
            ("STREAM_OPTION_BLOCKING", option::BLOCKING),
            ("STREAM_OPTION_READ_TIMEOUT", option::READ_TIMEOUT),
            ("STREAM_OPTION_READ_BUFFER", option::READ_BUFFER),
            ("STREAM_OPTION_WRITE_BUFFER", option::WRITE_BUFFER),
            ("STREAM_BUFFER_NONE", option::NO_BUFFER),
            ("STREAM_BUFFER_LINE", option::LINE_BUFFER),
            ("STREAM_BUFFER_FULL", option::FULL_BUFFER),
            ("STREAM_CAST_AS_STREAM", Cast::Plain as i64),
            ("STREAM_CAST_FOR_SELECT", Cast::Select as i64),
            ("STREAM_META_TOUCH", user::META_TOUCH),
            ("STREAM_META_OWNER_NAME", user::META_OWNER_NAME),
            ("STREAM_META_OWNER", user::META_OWNER),
            ("STREAM_META_GROUP_NAME", user::META_GROUP_NAME),
            ("STREAM_META_GROUP", user::META_GROUP),
            ("STREAM_META_ACCESS", user::META_ACCESS),
        ],
    );
}
