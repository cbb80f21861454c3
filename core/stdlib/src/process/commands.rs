//! Runs a command in the shell, and quotes text for it.

use std::io;
use std::os::fd::OwnedFd;
use std::process::{Child, Command, Stdio};

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Ref, Resource, Result, Str, Value, Vm, builtin, builtins};

use super::children::{shell, spawn, status_code};
use crate::file::backends::descriptor::Descriptor;
use crate::file::status::forget_status;
use crate::file::stream::{Amount, Stream};
use crate::file::streams::pass_through;
use crate::file::{checked_path, reason};
use crate::running::{value_error, warn};
use crate::string::bytes::is_space;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![exec, system, passthru, shell_exec, popen, pclose, escapeshellarg, escapeshellcmd],
    ..Library::EMPTY
};

/// A stream for the command's output if the mode is for reading, and otherwise for its input.
fn open_pipe(vm: &mut Vm, command: &[u8], mode: &[u8]) -> io::Result<Resource> {
    let mut command: Command = shell(command);
    if mode.starts_with(b"r") {
        command.stdout(Stdio::piped());
    } else {
        command.stdin(Stdio::piped());
    }
    let mut child: Child = spawn(vm, command, None)?;
    let pipe = child.stdout.take().map(OwnedFd::from).or(child.stdin.take().map(OwnedFd::from));
    Ok(Stream::create(vm, Descriptor::of_command(pipe.expect("one end is a pipe"), child), mode))
}

#[builtin]
#[returns("")]
fn popen(vm: &mut Vm, command: &Str, mode: &Str) -> Result<OrFalse<Resource>> {
    checked_path(vm, command, 1)?;
    if !matches!(mode[..], [b'r' | b'w'] | [b'r' | b'w', b'b' | b'e']) {
        return Err(value_error(vm, 2, r#"must be one of "r", "rb", "w", or "wb""#));
    }
    match open_pipe(vm, command, mode) {
        Ok(pipe) => Ok(OrFalse(Some(pipe))),
        Err(error) => vm.warn(format!("popen({command},{mode}): {}", reason(&error))).map(|()| OrFalse(None)),
    }
}

#[builtin]
fn pclose(vm: &mut Vm, handle: &Resource) -> Result<i64> {
    let stream = Stream::of(vm, handle)?;
    let child = stream.backend_as::<Descriptor>().and_then(|pipe| pipe.take_command());
    let outcome = stream.close(vm);
    let code = child.map_or(0, |mut child| child.wait().map_or(-1, status_code));
    forget_status(vm);
    outcome.map(|()| code)
}

/// Runs a command while `read` takes its output. Gives nothing if it could not be started.
fn run<T>(
    vm: &mut Vm,
    command: &Str,
    result_code: Option<&Ref>,
    read: impl FnOnce(&mut Vm, Stream) -> Result<T>,
) -> Result<Option<T>> {
    if command.is_empty() {
        return Err(value_error(vm, 1, "must not be empty"));
    }
    checked_path(vm, command, 1)?;
    let (result, code) = match open_pipe(vm, command, b"rb") {
        Ok(pipe) => (Some(read(vm, Stream::opened(&pipe))?), pclose(vm, &pipe)?),
        Err(_) => warn(vm, format_args!("Unable to fork [{command}]")).map(|()| (None, -1))?,
    };
    result_code.map(|variable| vm.assign_reference(variable, code.into())).transpose()?;
    Ok(result)
}

fn trimmed(line: &[u8]) -> Str {
    line[..line.iter().rposition(|&byte| !is_space(byte)).map_or(0, |last| last + 1)].into()
}

/// Gives the last line, without the white space at its end.
fn each_line(vm: &mut Vm, pipe: Stream, mut take: impl FnMut(&mut Vm, &Str) -> Result<()>) -> Result<Str> {
    let mut last = Str::empty();
    while let Some(line) = pipe.read(vm, Amount::Line(usize::MAX))? {
        take(vm, &line)?;
        last = line;
    }
    Ok(trimmed(&last))
}

#[builtin]
fn exec(vm: &mut Vm, command: &Str, output: Option<&Ref>, result_code: Option<&Ref>) -> Result<OrFalse<Str>> {
    let last = run(vm, command, result_code, |vm, pipe| {
        let Some(output) = output else { return each_line(vm, pipe, |_, _| Ok(())) };
        let mut lines: Array = output.get().into_array().unwrap_or_default();
        let last = each_line(vm, pipe, |_, line| {
            lines.push(trimmed(line));
            Ok(())
        })?;
        vm.assign_reference(output, lines.into()).map(|_| last)
    });
    last.map(OrFalse)
}

#[builtin]
fn system(vm: &mut Vm, command: &Str, result_code: Option<&Ref>) -> Result<OrFalse<Str>> {
    let print = |vm: &mut Vm, line: &Str| {
        vm.request.output.write(line);
        vm.pass_on_full_buffers()
    };
    run(vm, command, result_code, |vm, pipe| each_line(vm, pipe, print)).map(OrFalse)
}

#[builtin]
#[returns("?false")]
fn passthru(vm: &mut Vm, command: &Str, result_code: Option<&Ref>) -> Result<Value> {
    Ok(run(vm, command, result_code, pass_through)?.map_or(Value::FALSE, |_| Value::NULL))
}

#[builtin]
#[returns("string|false|null")]
fn shell_exec(vm: &mut Vm, command: &Str) -> Result<Value> {
    let output = run(vm, command, None, |vm, pipe| pipe.read(vm, Amount::All(usize::MAX)))?;
    Ok(output.map_or(Value::FALSE, |text| text.filter(|text| !text.is_empty()).map_or(Value::NULL, Value::from)))
}

/// The text in the first argument, without the bytes that are not UTF-8.
fn shell_text(vm: &mut Vm, text: &Str, what: &str) -> Result<String> {
    checked_path(vm, text, 1)?;
    // SAFETY: the call takes any number.
    let longest = unsafe { libc::sysconf(libc::_SC_ARG_MAX) } as usize;
    // Two quotes and a null byte must fit too.
    if text.len() + 3 > longest {
        return Err(vm.throw_new("ValueError", format!("{what} exceeds the allowed length of {longest} bytes")));
    }
    Ok(text.utf8_chunks().map(|chunk| chunk.valid()).collect())
}

#[builtin]
fn escapeshellarg(vm: &mut Vm, arg: &Str) -> Result<Str> {
    Ok(format!("'{}'", shell_text(vm, arg, "Argument")?.replace('\'', r"'\''")).into())
}

/// Quotes are left as they are where they come in pairs.
#[builtin]
fn escapeshellcmd(vm: &mut Vm, command: &Str) -> Result<Str> {
    let text = shell_text(vm, command, "Command")?.into_bytes();
    let mut escaped = Str::empty();
    let mut open_quote = None;
    for (at, &byte) in text.iter().enumerate() {
        let needs_escape = match byte {
            b'"' | b'\'' if open_quote.is_none() => {
                open_quote = Some(byte).filter(|quote| text[at + 1..].contains(quote));
                open_quote.is_none()
            }
            b'"' | b'\'' => open_quote.take_if(|quote| *quote == byte).is_none(),
            _ => b"#&;`|*?~<>^()[]{}$\\\n".contains(&byte),
        };
        if needs_escape {
            escaped.push(b'\\');
        }
        escaped.push(byte);
    }
    Ok(escaped)
}
