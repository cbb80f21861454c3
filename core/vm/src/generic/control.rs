//! Instructions that jump, throw, print, include and declare.

use jitlab_bytecode::{ClassId, Comparison, FunctionId, IncludeKind, Opcode};
use jitlab_runtime::{Kind, Value};

use super::Site;
use super::site::{A, B, jump_if};
use crate::engine::units::Unit;
use crate::errors::throwable::{Unwinding, chain_previous};
use crate::operators::convert::type_keyword;
use crate::tier::Status;
use crate::{Class, Level, Result, Vm};

pub fn nothing(_: &mut Vm, _: Site) -> Result<Status> {
    Ok(Status::DONE)
}

pub fn jump(_: &mut Vm, _: Site) -> Result<Status> {
    Ok(Status::JUMP)
}

pub fn jump_on_truth(vm: &mut Vm, site: Site) -> Result<Status> {
    let value = site.read(vm)?;
    Ok(jump_if(vm.to_bool(&value)? == (site.op.opcode == Opcode::JumpIfTrue)))
}

pub fn jump_on_comparison(vm: &mut Vm, site: Site) -> Result<Status> {
    let (a, b) = site.read_two(vm)?;
    let holds = vm.test(Comparison::decode(site.op.x), &a, &b)?;
    drop((a, b));
    Ok(jump_if(holds == (site.op.opcode == Opcode::JumpIfCompare)))
}

pub fn jump_if_type(vm: &mut Vm, site: Site) -> Result<Status> {
    Ok(jump_if(site.op.x & u32::from(site.read(vm)?.tag().bit()) != 0))
}

pub fn match_error(vm: &mut Vm, site: Site) -> Result<Status> {
    let subject = site.take_quietly(A);
    let shown = match subject.kind() {
        _ if vm.ini_is_on("zend.exception_ignore_args") => format!("of type {}", type_keyword(&subject)),
        Kind::Str(_) if vm.shown_bytes() == 0 => "of type string".to_owned(),
        Kind::Array(_) | Kind::Resource(_) => format!("of type {}", crate::type_name(&subject)),
        Kind::Object(object) if Class::of(object).kind != crate::ClassKind::Enum => {
            format!("of type {}", crate::type_name(&subject))
        }
        _ => crate::errors::backtrace::abbreviate(&subject, vm.shown_bytes()),
    };
    Err(vm.throw_new("UnhandledMatchError", format!("Unhandled match case {shown}")))
}

pub fn throw(vm: &mut Vm, site: Site) -> Result<Status> {
    Err(match site.read(vm)?.into_object() {
        Ok(exception) if Class::of(&exception).is_throwable => vm.throw(exception),
        Ok(_) => vm.error("Cannot throw objects that do not implement Throwable"),
        Err(_) => vm.error("Can only throw objects"),
    })
}

pub fn rethrow(vm: &mut Vm, site: Site) -> Result<Status> {
    Err(vm.start_unwinding(site.take(A).into_object().map_or(Unwinding::Closing, Unwinding::Exception)))
}

pub fn chain_exception(_: &mut Vm, site: Site) -> Result<Status> {
    if let Some((later, earlier)) = site.take(A).as_object().zip(site.take(B).into_object().ok()) {
        chain_previous(later, earlier);
    }
    Ok(Status::DONE)
}

pub fn begin_silence(vm: &mut Vm, site: Site) -> Result<Status> {
    let level = vm.request.error_reporting;
    vm.request.error_reporting &= Level::FATAL;
    Ok(site.define(level))
}

pub fn end_silence(vm: &mut Vm, site: Site) -> Result<Status> {
    vm.end_silence(&site.take(A));
    Ok(Status::DONE)
}

pub fn exit(vm: &mut Vm, site: Site) -> Result<Status> {
    let status = site.read(vm)?;
    Err(vm.exit_with(status))
}

pub fn echo(vm: &mut Vm, site: Site) -> Result<Status> {
    let value = site.read(vm)?;
    let text = vm.to_str(&value)?;
    vm.echo(&text);
    Ok(Status::DONE)
}

pub fn tick(vm: &mut Vm, site: Site) -> Result<Status> {
    vm.count_statement(site.op.x)?;
    Ok(Status::DONE)
}

pub fn include(vm: &mut Vm, site: Site) -> Result<Status> {
    let operand = site.read(vm)?;
    let text = vm.to_str(&operand)?;
    let result = vm.include(IncludeKind::decode(site.op.x), &text)?;
    drop(operand);
    site.store(vm, result)
}

pub(super) fn unit_of(site: Site) -> &'static Unit {
    site.function().unit().expect("only PHP code has instructions")
}

pub fn declare_function(vm: &mut Vm, site: Site) -> Result<Status> {
    vm.declare_function(unit_of(site), FunctionId(site.op.x)).map(|()| Status::DONE)
}

pub fn declare_class(vm: &mut Vm, site: Site) -> Result<Status> {
    let class = vm.declare_class(unit_of(site), ClassId(site.op.x))?;
    site.store(vm, Value::from(&class.name))
}

pub fn declare_constant(vm: &mut Vm, site: Site) -> Result<Status> {
    let (name, value) = site.read_two(vm)?;
    let name = vm.to_str(&name)?;
    // Reflection reads the statement.
    site.function().pin();
    if !vm.define(&name, value) {
        vm.warn(format!("Constant {name} already defined, this will be an error in PHP 9"))?;
    } else if let Some(annotations) = site.op.x.checked_sub(1) {
        let unit = unit_of(site);
        let attribute = unit.program.constant_annotations[annotations as usize].attribute("Deprecated");
        attribute.inspect(|&attribute| vm.deprecate_constant(&name, unit, attribute));
    }
    Ok(Status::DONE)
}
