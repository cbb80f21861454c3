//! Output buffering.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, OutputBuffer, Result, Str, Value, Vm, builtin, builtins};

use crate::define_all;
use crate::running::{notice, warn};

/// The handler that would compress what it has compressed.
const GZIP_HANDLER: &[u8] = b"ob_gzhandler";

#[builtin]
fn ob_start(
    vm: &mut Vm,
    #[default(Value::NULL)]
    #[shown("")]
    callback: &Value,
    #[default(0_i64)] chunk_size: i64,
    #[default(OutputBuffer::STANDARD)]
    #[spelled("PHP_OUTPUT_HANDLER_STDFLAGS")]
    flags: i64,
) -> Result<bool> {
    let is_gzip = callback.as_str().is_some_and(|name| **name == *GZIP_HANDLER);
    if is_gzip && vm.request.output.buffers.iter().any(|buffer| *buffer.name == *GZIP_HANDLER) {
        warn(vm, "Output handler 'ob_gzhandler' cannot be used twice")?;
    } else if vm.start_output_buffer(callback, chunk_size.max(0) as usize, flags)? {
        return Ok(true);
    }
    notice(vm, "Failed to create buffer").map(|()| false)
}

/// Tells whether there is a buffer, and complains if not.
fn has_buffer(vm: &mut Vm, attempted: &str, wanted: &str) -> Result<bool> {
    if vm.request.output.buffers.is_empty() {
        return notice(vm, format_args!("Failed to {attempted} buffer. No buffer to {wanted}")).map(|()| false);
    }
    Ok(true)
}

fn refuse(vm: &mut Vm, attempted: &str) -> Result<()> {
    let Some((level, buffer)) = vm.request.output.buffers.iter().enumerate().next_back() else { return Ok(()) };
    let complaint = format!("Failed to {attempted} buffer of {} ({level})", buffer.name);
    notice(vm, complaint)
}

/// Drains the innermost buffer, if it has the flag that allows this.
fn drain(vm: &mut Vm, mode: i64, flag: i64, attempted: &str) -> Result<bool> {
    if vm.request.output.buffers.last().is_some_and(|buffer| buffer.flags & flag == 0) {
        return refuse(vm, attempted).map(|()| false);
    }
    vm.drain_output_buffer(mode).map(|()| true)
}

#[builtin]
fn ob_flush(vm: &mut Vm) -> Result<bool> {
    Ok(has_buffer(vm, "flush", "flush")? && drain(vm, OutputBuffer::FLUSH, OutputBuffer::FLUSHABLE, "flush")?)
}

#[builtin]
fn ob_clean(vm: &mut Vm) -> Result<bool> {
    Ok(has_buffer(vm, "delete", "delete")? && drain(vm, OutputBuffer::CLEAN, OutputBuffer::CLEANABLE, "delete")?)
}

#[builtin]
fn ob_end_flush(vm: &mut Vm) -> Result<bool> {
    Ok(has_buffer(vm, "delete and flush", "delete or flush")?
        && drain(vm, OutputBuffer::FINAL, OutputBuffer::REMOVABLE, "send")?)
}

#[builtin]
fn ob_end_clean(vm: &mut Vm) -> Result<bool> {
    Ok(has_buffer(vm, "delete", "delete")?
        && drain(vm, OutputBuffer::CLEAN | OutputBuffer::FINAL, OutputBuffer::REMOVABLE, "discard")?)
}

#[builtin]
fn ob_get_contents(vm: &mut Vm) -> OrFalse<Str> {
    OrFalse(vm.request.output.buffers.last().map(|buffer| buffer.bytes[..].into()))
}

#[builtin]
fn ob_get_clean(vm: &mut Vm) -> Result<OrFalse<Str>> {
    let contents = ob_get_contents(vm);
    if contents.0.is_some() && !ob_end_clean(vm)? {
        refuse(vm, "delete")?;
    }
    Ok(contents)
}

#[builtin]
fn ob_get_flush(vm: &mut Vm) -> Result<OrFalse<Str>> {
    let contents = ob_get_contents(vm);
    if !ob_end_flush(vm)? {
        refuse(vm, "delete")?;
    }
    Ok(contents)
}

#[builtin]
fn ob_get_length(vm: &mut Vm) -> OrFalse<usize> {
    OrFalse(vm.request.output.buffers.last().map(|buffer| buffer.bytes.len()))
}

#[builtin]
fn ob_get_level(vm: &mut Vm) -> usize {
    vm.request.output.buffers.len()
}

#[builtin]
fn ob_list_handlers(vm: &mut Vm) -> Array {
    vm.request.output.buffers.iter().map(|buffer| &buffer.name).collect()
}

#[builtin]
fn ob_get_status(vm: &mut Vm, #[default(false)] full_status: bool) -> Array {
    let mut all = vm.request.output.buffers.iter().enumerate().map(|(level, buffer)| {
        crate::record([
            ("name", (&buffer.name).into()),
            ("type", (buffer.flags & OutputBuffer::USER).into()),
            ("flags", buffer.flags.into()),
            ("level", level.into()),
            ("chunk_size", buffer.chunk_size.into()),
            ("buffer_size", buffer.allocated.into()),
            ("buffer_used", buffer.bytes.len().into()),
        ])
    });
    if full_status { all.collect() } else { all.next_back().unwrap_or_default() }
}

#[builtin]
fn flush(vm: &mut Vm) {
    vm.request.output.flush();
}

/// Output that has passed the buffers is always written out within moments, which is all that this could ask for.
#[builtin]
fn ob_implicit_flush(vm: &mut Vm, #[default(true)] enable: bool) {
    if enable {
        flush(vm);
    }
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
        ob_implicit_flush,
        flush,
    ],
    start: |engine| {
        define_all(
            engine,
            &[
                ("PHP_OUTPUT_HANDLER_WRITE", OutputBuffer::WRITE),
                ("PHP_OUTPUT_HANDLER_CONT", OutputBuffer::WRITE),
                ("PHP_OUTPUT_HANDLER_START", OutputBuffer::START),
                ("PHP_OUTPUT_HANDLER_CLEAN", OutputBuffer::CLEAN),
                ("PHP_OUTPUT_HANDLER_FLUSH", OutputBuffer::FLUSH),
                ("PHP_OUTPUT_HANDLER_FINAL", OutputBuffer::FINAL),
                ("PHP_OUTPUT_HANDLER_END", OutputBuffer::FINAL),
                ("PHP_OUTPUT_HANDLER_CLEANABLE", OutputBuffer::CLEANABLE),
                ("PHP_OUTPUT_HANDLER_FLUSHABLE", OutputBuffer::FLUSHABLE),
                ("PHP_OUTPUT_HANDLER_REMOVABLE", OutputBuffer::REMOVABLE),
                ("PHP_OUTPUT_HANDLER_STDFLAGS", OutputBuffer::STANDARD),
                ("PHP_OUTPUT_HANDLER_STARTED", OutputBuffer::STARTED),
                ("PHP_OUTPUT_HANDLER_DISABLED", OutputBuffer::DISABLED),
                ("PHP_OUTPUT_HANDLER_PROCESSED", OutputBuffer::PROCESSED),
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
