//! Shows values as text: `var_dump`, `print_r` and `var_export`.

mod members;
mod print_r;
mod var_dump;
mod var_export;
mod zval_dump;

use jitlab_runtime::number;
use jitlab_vm::builtin::Library;
use jitlab_vm::{Result, Str, Value, Vm, builtin, builtins};

use crate::ancestors::Ancestors;
use crate::string::bytes::push_cycled;
pub(crate) use members::case_name;

/// The setting `serialize_precision`.
pub(crate) fn float_precision(vm: &Vm) -> i32 {
    vm.ini_number("serialize_precision") as i32
}

struct Printer<'a> {
    vm: &'a mut Vm,
    text: Str,
    /// The addresses of the arrays and objects that the printer is inside.
    open: Ancestors,
    /// Whether the text is output as it is made, and so comes before what `__debugInfo` prints.
    echoes: bool,
}

impl<'a> Printer<'a> {
    fn new(vm: &'a mut Vm, echoes: bool) -> Self {
        Self { vm, text: Str::empty(), open: Ancestors::default(), echoes }
    }

    fn put(&mut self, parts: &[&[u8]]) {
        parts.iter().for_each(|part| self.text.push_bytes(part));
    }

    fn put_int(&mut self, int: i64) {
        number::with_int_digits(int, |digits| self.text.push_bytes(digits));
    }

    fn indent(&mut self, width: usize) {
        push_cycled(&mut self.text, b" ", width);
    }

    fn echo_so_far(&mut self) {
        if self.echoes {
            self.vm.echo(&std::mem::take(&mut self.text));
        }
    }
}

#[builtin("var_dump")]
fn dump_values(vm: &mut Vm, value: &Value, values: &[Value]) -> Result<()> {
    let mut printer = Printer::new(vm, true);
    for value in [value].into_iter().chain(values) {
        printer.dump(value, 0)?;
        printer.echo_so_far();
    }
    Ok(())
}

#[builtin]
fn debug_zval_dump(vm: &mut Vm, value: &Value, values: &[Value]) -> Result<()> {
    let mut printer = Printer::new(vm, true);
    for value in [value].into_iter().chain(values) {
        printer.dump_with_counts(value, 0, 0)?;
        printer.echo_so_far();
    }
    Ok(())
}

#[builtin("print_r")]
#[returns("string|true")]
fn print_readably(vm: &mut Vm, value: &Value, #[default(false)] r#return: bool) -> Result<Value> {
    let mut printer = Printer::new(vm, false);
    printer.print(value, 0)?;
    let text = printer.text;
    if r#return {
        return Ok(text.into());
    }
    vm.echo(&text);
    Ok(Value::TRUE)
}

#[builtin("var_export")]
fn export_value(vm: &mut Vm, value: &Value, #[default(false)] r#return: bool) -> Result<Option<Str>> {
    let mut printer = Printer::new(vm, !r#return);
    printer.export(value, 0)?;
    printer.echo_so_far();
    Ok(r#return.then_some(printer.text))
}

pub(super) static LIBRARY: Library =
    Library { functions: builtins![dump_values, debug_zval_dump, print_readably, export_value], ..Library::EMPTY };
