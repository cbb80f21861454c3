//! Output buffering.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Callable, Level, OutputBuffer, Result, Str, Vm, builtin, builtins};

use crate::define_all;
use crate::running::running_name;
use crate::running::unsupported;

/// Cleanable, flushable and removable.
const STANDARD_FLAGS: i64 = 112;

#[builtin]
fn ob_start(
    vm: &mut Vm,
    callback: Option<Callable>,
    #[default(0_i64)] chunk_size: i64,
    #[default(STANDARD_FLAGS)] flags: i64,
) -> Result<bool> {
    if chunk_size > 0 || flags != STANDARD_FLAGS {
        return Err(unsupported(vm, if chunk_size > 0 { 2 } else { 3 }));
    }
    vm.request.output.buffers.push(OutputBuffer { bytes: Vec::new(), handler: callback, started: false });
    Ok(true)
}

/// Drains the innermost buffer, or complains that there is none.
fn drain(vm: &mut Vm, mode: i64, attempted: &str, wanted: &str) -> Result<bool> {
    if vm.request.output.buffers.is_empty() {
        let message = format!("{}(): Failed to {attempted} buffer. No buffer to {wanted}", running_name(vm));
        return vm.raise(Level::Notice, message).map(|()| false);
    }
    vm.drain_output_buffer(mode).map(|()| true)
}

#[builtin]
fn ob_flush(vm: &mut Vm) -> Result<bool> {
    drain(vm, OutputBuffer::FLUSH, "flush", "flush")
}

#[builtin]
fn ob_clean(vm: &mut Vm) -> Result<bool> {
    drain(vm, OutputBuffer::CLEAN, "delete", "delete")
}

#[builtin]
fn ob_end_flush(vm: &mut Vm) -> Result<bool> {
    drain(vm, OutputBuffer::FINAL, "delete and flush", "delete or flush")
}

#[builtin]
fn ob_end_clean(vm: &mut Vm) -> Result<bool> {
    drain(vm, OutputBuffer::CLEAN | OutputBuffer::FINAL, "delete", "delete")
}

#[builtin]
fn ob_get_contents(vm: &mut Vm) -> OrFalse<Str> {
    OrFalse(vm.request.output.buffers.last().map(|buffer| buffer.bytes[..].into()))
}

#[builtin]
fn ob_get_clean(vm: &mut Vm) -> Result<OrFalse<Str>> {
    let contents = ob_get_contents(vm);
    vm.drain_output_buffer(OutputBuffer::CLEAN | OutputBuffer::FINAL).map(|()| contents)
}

#[builtin]
fn ob_get_flush(vm: &mut Vm) -> Result<OrFalse<Str>> {
    let contents = ob_get_contents(vm);
    ob_end_flush(vm).map(|_| contents)
}

#[builtin]
fn ob_get_length(vm: &mut Vm) -> OrFalse<usize> {
    OrFalse(vm.request.output.buffers.last().map(|buffer| buffer.bytes.len()))
}

#[builtin]
fn ob_get_level(vm: &mut Vm) -> usize {
    vm.request.output.buffers.len()
}

fn handler_name(buffer: &OutputBuffer) -> Str {
    match &buffer.handler {
        None => "default output handler".into(),
        Some(handler) if handler.closure.is_some() => handler.function.name.to_str(),
        Some(handler) => Str::from_formatted(&handler.function.full_name()),
    }
}

#[builtin]
fn ob_list_handlers(vm: &mut Vm) -> Array {
    vm.request.output.buffers.iter().map(handler_name).collect()
}

#[builtin]
fn ob_get_status(vm: &mut Vm, #[default(false)] full_status: bool) -> Array {
    let mut all = vm.request.output.buffers.iter().enumerate().map(|(level, buffer)| {
        let (is_users, used) = (i64::from(buffer.handler.is_some()), buffer.bytes.len());
        crate::record([
            ("name", handler_name(buffer).into()),
            ("type", is_users.into()),
            ("flags", (STANDARD_FLAGS | is_users).into()),
            ("level", level.into()),
            ("chunk_size", 0_i64.into()),
            ("buffer_size", used.max(1).next_multiple_of(1 << 14).into()),
            ("buffer_used", used.into()),
        ])
    });
    if full_status { all.collect() } else { all.next_back().unwrap_or_default() }
}

#[builtin]
fn flush(vm: &mut Vm) {
    vm.request.output.flush();
}

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        ob_start,
        ob_flush,
        ob_clean,
        ob_end_flush,
        ob_end_clean,
        ob_get_contents,
        ob_get_clean,
        ob_get_flush,
        ob_get_length,
        ob_get_level,
        ob_list_handlers,
        ob_get_status,
        flush,
    ],
    start: |engine| {
        define_all(
            engine,
            &[
                ("PHP_OUTPUT_HANDLER_WRITE", 0),
                ("PHP_OUTPUT_HANDLER_CONT", 0),
                ("PHP_OUTPUT_HANDLER_START", OutputBuffer::START),
                ("PHP_OUTPUT_HANDLER_CLEAN", OutputBuffer::CLEAN),
                ("PHP_OUTPUT_HANDLER_FLUSH", OutputBuffer::FLUSH),
                ("PHP_OUTPUT_HANDLER_FINAL", OutputBuffer::FINAL),
                ("PHP_OUTPUT_HANDLER_END", OutputBuffer::FINAL),
                ("PHP_OUTPUT_HANDLER_CLEANABLE", 16),
                ("PHP_OUTPUT_HANDLER_FLUSHABLE", 32),
                ("PHP_OUTPUT_HANDLER_REMOVABLE", 64),
                ("PHP_OUTPUT_HANDLER_STDFLAGS", STANDARD_FLAGS),
            ],
        );
    },
    ..Library::EMPTY
};

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn buffers_nest_and_pass_through_handlers() {
        let code = r#"
            ob_start(fn ($text, $mode) => "[$mode:$text]");
            echo "a";
            ob_start();
            echo "b", ob_get_level();
            $inner = ob_get_clean();
            ob_flush();
            echo $inner;
            ob_end_flush();
            echo json_encode(ob_get_clean());
        "#;
        assert_eq!(php(code), "[5:a][8:b2]false");
    }
}
