//! The error log, which is standard error unless the setting `error_log` names a file.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Engine, Result, Str, Vm, builtin, builtins};

use crate::file::streams::{APPEND, file_put_contents};
use crate::running::unsupported;

pub(super) static LIBRARY: Library = Library { functions: builtins![error_log], start, ..Library::EMPTY };

/// There is no `syslog`, but programs name the levels of their own logs by its constants.
fn start(engine: &mut Engine) {
    engine.error_logger = log;
    let levels = ["EMERG", "ALERT", "CRIT", "ERR", "WARNING", "NOTICE", "INFO", "DEBUG"];
    for (number, level) in (0_i64..).zip(levels) {
        engine.define(format!("LOG_{level}"), number);
    }
}

// The values of `error_log`'s `$message_type`. Any other means the log.
const TO_MAIL: i64 = 1;
const TO_SOCKET: i64 = 2;
const TO_FILE: i64 = 3;
const TO_STDERR: i64 = 4;

/// As in PHP, a line that the file cannot take goes to standard error.
fn log(vm: &mut Vm, message: &[u8]) {
    if vm.ini("error_log").is_empty() || log_to_file(vm, message).is_err() {
        vm.log_to_stderr(message);
    }
}

fn log_to_file(vm: &mut Vm, message: &[u8]) -> io::Result<()> {
    let mode = vm.ini_number("error_log_mode") as u32;
    let mut file = File::options().append(true).create(true).mode(mode).open(OsStr::from_bytes(vm.ini("error_log")))?;
    let time = crate::date::date(vm, &"[d-M-Y H:i:s e] ".into(), None);
    // The file may be our own standard output under another name.
    vm.request.output.flush();
    file.write_all(&[&time[..], message, b"\n"].concat())
}

#[builtin]
fn error_log(
    vm: &mut Vm,
    message: &Str,
    #[default(0_i64)] message_type: i64,
    destination: Option<&Str>,
    _additional_headers: Option<&Str>,
) -> Result<bool> {
    match message_type {
        TO_MAIL => return Err(unsupported(vm, 2)),
        TO_SOCKET => return Err(vm.throw_new("ValueError", "TCP/IP option is not available for error logging")),
        TO_FILE => {
            let path = destination.cloned().unwrap_or_default();
            return Ok(file_put_contents(vm, &path, &message.into(), APPEND, None)?.0.is_some());
        }
        TO_STDERR => vm.log_to_stderr(message),
        _ => log(vm, message),
    }
    Ok(true)
}
