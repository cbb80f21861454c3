//! The request's body. It is read from stdin once, when it is first wanted, so that a repeated request has it too.

use std::io::{self, Read};
use std::rc::Rc;

use jitlab_runtime::memory::heap;
use jitlab_vm::Vm;
use jitlab_vm::request::settings::ValueType;

use super::cgi::is_cgi;
use super::input::variable;

#[derive(Default)]
struct Body(Option<Rc<[u8]>>);

/// As in PHP, a body that has been taken apart into uploads cannot be read again.
#[derive(Default)]
pub(super) struct IsConsumed(pub bool);

pub(super) fn declared_length() -> u64 {
    ValueType::Integer.number(&variable("CONTENT_LENGTH")).try_into().unwrap_or(0)
}

pub(super) fn read(vm: &mut Vm) -> io::Result<Rc<[u8]>> {
    if let Some(body) = &vm.engine.state::<Body>().0 {
        return Ok(Rc::clone(body));
    }
    let length = declared_length();
    heap::require(length as usize);
    let mut bytes = Vec::new();
    io::stdin().take(length).read_to_end(&mut bytes)?;
    Ok(Rc::clone(vm.engine.state::<Body>().0.insert(bytes.into())))
}

/// What `php://input` holds.
pub(crate) fn raw_body(vm: &mut Vm) -> io::Result<Vec<u8>> {
    if !is_cgi(vm) || vm.state::<IsConsumed>().0 {
        return Ok(Vec::new());
    }
    Ok(read(vm)?.to_vec())
}
