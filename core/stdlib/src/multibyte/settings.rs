//! The settings that choose mbstring's defaults, until its own functions choose others.

use jitlab_vm::Vm;
use jitlab_vm::request::settings::Quantity;

use super::Codec;
use super::conversion::{DetectionOrder, charsets_named};
use crate::multibyte::charset::{Charset, UTF8};

/// Whether `mb_internal_encoding` has chosen one, which PHP's general settings then leave alone.
#[derive(Default)]
pub(super) struct HasOwnEncoding(pub bool);

/// The encoding that PHP's general settings give to a program's text.
pub(crate) fn internal_encoding(vm: &Vm) -> Option<&[u8]> {
    ["internal_encoding", "default_charset"].into_iter().map(|name| vm.ini(name)).find(|name| !name.is_empty())
}

/// Reads a value of `mbstring.substitute_character`. Gives nothing for one that is not implemented.
pub(crate) fn substitute_named(value: &[u8]) -> Option<Option<char>> {
    if value.is_empty() {
        return Some(Codec::default().substitute);
    }
    if value.eq_ignore_ascii_case(b"none") {
        return Some(None);
    }
    let code = Some(Quantity::parse(value)).filter(|code| code.complaint.is_none())?;
    char::from_u32(code.value.try_into().ok()?).map(Some)
}

/// Is told of every setting that has changed.
pub(crate) fn follow_setting(vm: &mut Vm, name: &str) {
    match name {
        "mbstring.detect_order" => *vm.state() = charsets_named(vm.ini(name)).map(DetectionOrder).unwrap_or_default(),
        "mbstring.substitute_character" => vm.state::<Codec>().substitute = substitute_named(vm.ini(name)).flatten(),
        "mbstring.internal_encoding" => {
            let own = Some(vm.ini(name)).filter(|encoding| !encoding.is_empty());
            let has_own = own.is_some();
            let charset = own.or(internal_encoding(vm)).and_then(Charset::named);
            vm.state::<Codec>().charset = charset.unwrap_or(UTF8);
            vm.state::<HasOwnEncoding>().0 = has_own;
        }
        "default_charset" | "internal_encoding" if !vm.state::<HasOwnEncoding>().0 => {
            vm.state::<Codec>().charset = internal_encoding(vm).and_then(Charset::named).unwrap_or(UTF8);
        }
        _ => {}
    }
}
