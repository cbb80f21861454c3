//! Starts processes, and `proc_open` with its kin.

use std::cell::Cell;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Key, Kind, Ref, Resource, Result, Str, Value, Vm, builtin, builtins, type_name};
use rustix::process::{Pid, WaitOptions, waitpid};
use rustix::pty::{self, OpenptFlags};

use super::Environment;
use crate::file::backends::Cast;
use crate::file::backends::descriptor::{Descriptor, Source, duplicate};
use crate::file::status::forget_status;
use crate::file::stream::Stream;
use crate::file::{as_path, new_resource, reason, state_of, streams};
use crate::running::{value_error, warn};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![proc_open, proc_close, proc_terminate, proc_get_status, proc_nice],
    ..Library::EMPTY
};

pub(super) fn shell(line: &[u8]) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg0("sh").arg("-c").arg(as_path(line));
    command
}

/// `variables` take the place of the request's environment. Their values are strings.
pub(super) fn spawn(vm: &mut Vm, mut command: Command, variables: Option<&Array>) -> io::Result<Child> {
    // The child may write where we do.
    vm.request.output.flush();
    forget_status(vm);
    command.env_clear();
    for (name, value) in variables.unwrap_or(&vm.state::<Environment>().0).iter() {
        let Some(value) = value.as_str() else { continue };
        match name {
            Key::Str(name) => command.env(as_path(name), as_path(value)),
            Key::Int(number) => command.env(number.to_string(), as_path(value)),
        };
    }
    command.spawn()
}

/// The exit code, or the whole status of a process that a signal has ended.
pub(super) fn status_code(status: ExitStatus) -> i64 {
    status.code().unwrap_or(status.into_raw()).into()
}

struct Process {
    pid: Pid,
    command: Str,
    pipes: Vec<Resource>,
    /// Set once it has been waited for. Its number may then be another's.
    ending: Cell<Option<ExitStatus>>,
}

impl Process {
    /// Gives nothing if its state has not changed.
    fn wait(&self, options: WaitOptions) -> rustix::io::Result<Option<ExitStatus>> {
        if self.ending.get().is_some() {
            return Ok(self.ending.get());
        }
        let change = rustix::io::retry_on_intr(|| waitpid(Some(self.pid), options))?;
        let status = change.map(|(_, status)| ExitStatus::from_raw(status.as_raw()));
        self.ending.set(status.filter(|status| status.stopped_signal().is_none()));
        Ok(status)
    }
}

impl Drop for Process {
    /// As in PHP, a process that is still running is left to run.
    fn drop(&mut self) {
        self.wait(WaitOptions::NOHANG).ok();
    }
}

/// A process's pipes do not outlast its resource.
pub(crate) fn close_pipes(vm: &mut Vm, process: &Resource) -> Result<()> {
    let pipes = process.state::<Process>().map_or(&[][..], |process| &process.pipes);
    pipes.iter().filter_map(Stream::if_open).try_for_each(|pipe| pipe.close(vm))
}

/// One of the child's descriptors.
struct Channel {
    number: RawFd,
    childs_end: OwnedFd,
    /// With the mode of its stream.
    own_end: Option<(OwnedFd, &'static [u8])>,
}

#[derive(Default)]
struct Channels {
    all: Vec<Channel>,
    /// Both ends of the one terminal that all `pty` channels share.
    terminal: Option<(OwnedFd, OwnedFd)>,
}

fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let controller = pty::openpt(flags)?;
    pty::unlockpt(&controller)?;
    Ok((pty::ioctl_tiocgptpeer(&controller, flags)?, controller))
}

impl Channels {
    fn add(&mut self, number: RawFd, childs_end: OwnedFd, own_end: Option<(OwnedFd, &'static [u8])>) {
        self.all.push(Channel { number, childs_end, own_end });
    }

    /// Gives nothing after a warning.
    fn add_stream(&mut self, vm: &mut Vm, number: RawFd, resource: &Resource) -> Result<Option<io::Result<()>>> {
        let stream = Stream::if_open(resource).ok_or_else(|| crate::file::invalid_resource(vm, "stream"))?;
        stream.forget_read_ahead(vm)?;
        let descriptor = stream.descriptor_or_warn(vm, Cast::Plain)?;
        Ok(descriptor.map(|descriptor| duplicate(descriptor, 0).map(|copy| self.add(number, copy, None))))
    }

    fn add_pair(&mut self, number: RawFd, kind: &[u8], child_writes: bool) -> io::Result<()> {
        let (childs_end, own_end, mode): (OwnedFd, OwnedFd, &[u8]) = match kind {
            b"pipe" if child_writes => io::pipe().map(|(reader, writer)| (writer.into(), reader.into(), &b"r"[..]))?,
            b"pipe" => io::pipe().map(|(reader, writer)| (reader.into(), writer.into(), &b"w"[..]))?,
            b"socket" => UnixStream::pair().map(|(first, second)| (first.into(), second.into(), &b"r+"[..]))?,
            _ => {
                let terminal = self.terminal.take().map_or_else(open_terminal, Ok)?;
                let (childs_end, own_end) = self.terminal.insert(terminal);
                (childs_end.try_clone()?, own_end.try_clone()?, b"r+")
            }
        };
        self.add(number, childs_end, Some((own_end, mode)));
        Ok(())
    }

    /// Gives nothing after a warning.
    fn add_described(&mut self, vm: &mut Vm, number: RawFd, description: &Array) -> Result<Option<io::Result<()>>> {
        let part = |vm: &mut Vm, index: i64, what: &str| {
            description
                .get(index)
                .map(Value::copied)
                .ok_or_else(|| vm.throw_new("ValueError", format!("Missing {what}")))
        };
        let text = |vm: &mut Vm, index, what| part(vm, index, what).and_then(|part| vm.to_str(&part));
        let kind = text(vm, 0, "handle qualifier")?;
        Ok(Some(match &kind[..] {
            b"pipe" => self.add_pair(number, &kind, text(vm, 1, "mode parameter for 'pipe'")?.starts_with(b"w")),
            b"socket" | b"pty" => self.add_pair(number, &kind, true),
            b"null" => std::fs::File::options()
                .read(true)
                .write(true)
                .open("/dev/null")
                .map(|file| self.add(number, file.into(), None)),
            b"file" => {
                let name = text(vm, 1, "file name parameter for 'file'")?;
                let mode = text(vm, 2, "mode parameter for 'file'")?;
                let Some(file) = streams::open(vm, &name, &mode, false, None)? else { return Ok(None) };
                return self.add_stream(vm, number, &file);
            }
            b"redirect" => {
                let target = part(vm, 1, "redirection target")?;
                let Some(target) = target.as_int() else {
                    let complaint = format!("Redirection target must be of type int, {} given", type_name(&target));
                    return Err(vm.throw_new("ValueError", complaint));
                };
                let earlier = self.all.iter().find(|channel| i64::from(channel.number) == target);
                let standard = matches!(target, 1 | 2).then_some(target as RawFd);
                let Some(source) = earlier.map(|channel| channel.childs_end.as_raw_fd()).or(standard) else {
                    return warn(vm, format_args!("Redirection target {target} not found")).map(|()| None);
                };
                duplicate(source, 0).map(|copy| self.add(number, copy, None))
            }
            _ => return warn(vm, format_args!("{kind} is not a valid descriptor spec/mode")).map(|()| None),
        }))
    }

    /// Gives nothing after a warning.
    fn open(vm: &mut Vm, descriptions: &Array) -> Result<Option<Self>> {
        let mut channels = Self::default();
        for (key, description) in descriptions.iter() {
            let Key::Int(number) = key else { return Err(value_error(vm, 2, "must be an integer indexed array")) };
            let outcome = match description.kind() {
                Kind::Resource(stream) => channels.add_stream(vm, number as RawFd, stream)?,
                Kind::Array(description) => channels.add_described(vm, number as RawFd, description)?,
                _ => return Err(value_error(vm, 2, "must only contain arrays and streams")),
            };
            match outcome {
                Some(Ok(())) => {}
                Some(Err(error)) => {
                    return warn(vm, format_args!("Unable to create pipe {}", reason(&error))).map(|()| None);
                }
                None => return Ok(None),
            }
        }
        Ok(Some(channels))
    }

    fn connect(&self, command: &mut Command) -> io::Result<()> {
        // Copies from here up are not overwritten while the others are put in place.
        let unused = self.all.iter().map(|channel| channel.number.saturating_add(1)).fold(3, RawFd::max);
        for &Channel { number, ref childs_end, .. } in &self.all {
            let end = duplicate(childs_end.as_raw_fd(), unused)?;
            match number {
                0 => command.stdin(end),
                1 => command.stdout(end),
                2 => command.stderr(end),
                // SAFETY: `dup2` may be called between `fork` and `exec`.
                _ => unsafe {
                    command.pre_exec(move || {
                        if libc::dup2(end.as_raw_fd(), number) < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
                    })
                },
            };
        }
        Ok(())
    }
}

/// Also gives the name that `proc_get_status` shows.
fn command_of(vm: &mut Vm, given: &Value) -> Result<(Command, Str)> {
    let Some(parts) = given.as_array() else {
        let line = vm.to_str(given)?;
        return Ok((shell(&line), line));
    };
    let words = parts.values().map(|part| vm.to_str(part)).collect::<Result<Vec<Str>>>()?;
    let Some((program, arguments)) = words.split_first() else { return Err(value_error(vm, 1, "must not be empty")) };
    if program.is_empty() {
        return Err(vm.throw_new("ValueError", "First element must contain a non-empty program name"));
    }
    if let Some(index) = words.iter().position(|word| word.contains(&0)) {
        return Err(vm.throw_new("ValueError", format!("Command array element {} contains a null byte", index + 1)));
    }
    let mut command = Command::new(as_path(program));
    command.args(arguments.iter().map(|argument| as_path(argument)));
    Ok((command, program.clone()))
}

/// Empty values are left out, and an element without a name is a whole assignment.
fn environment_of(vm: &mut Vm, given: &Array) -> Result<Array> {
    let mut variables = Array::new();
    for (name, value) in given.iter() {
        let value = vm.to_str(value)?;
        match (name, memchr::memchr(b'=', &value)) {
            (Key::Str(name), _) if !value.is_empty() => variables.insert(name, value),
            (Key::Int(_), Some(at)) => variables.insert(&Str::from(&value[..at]), &value[at + 1..]),
            _ => {}
        }
    }
    Ok(variables)
}

/// Every option is for Windows.
#[builtin]
#[returns("")]
fn proc_open(
    vm: &mut Vm,
    #[php("array|string")] command: &Value,
    descriptor_spec: &Array,
    pipes: &Ref,
    cwd: Option<&Str>,
    env_vars: Option<&Array>,
    _options: Option<&Array>,
) -> Result<OrFalse<Resource>> {
    let (mut command, name) = command_of(vm, command)?;
    let variables = env_vars.map(|given| environment_of(vm, given)).transpose()?;
    let Some(channels) = Channels::open(vm, descriptor_spec)? else { return Ok(OrFalse(None)) };
    if let Some(folder) = cwd.filter(|folder| !folder.is_empty()) {
        command.current_dir(as_path(folder));
    }
    let child = match channels.connect(&mut command).and_then(|()| spawn(vm, command, variables.as_ref())) {
        Ok(child) => child,
        Err(error) => return warn(vm, format_args!("Exec failed: {}", reason(&error))).map(|()| OrFalse(None)),
    };
    let mut by_number = Array::new();
    for channel in channels.all {
        if let Some((end, mode)) = channel.own_end {
            by_number.insert(i64::from(channel.number), Descriptor::new(Source::Pipe(end)).into_stream(vm, mode));
        }
    }
    let own_pipes = by_number.values().filter_map(Value::as_resource).cloned().collect();
    let process = Process { pid: Pid::from_child(&child), command: name, pipes: own_pipes, ending: Cell::new(None) };
    let resource = new_resource(vm, "process", process);
    resource.set_needs_closing(true);
    vm.assign_reference(pipes, by_number.into())?;
    Ok(OrFalse(Some(resource)))
}

#[builtin]
fn proc_close(vm: &mut Vm, process: &Resource) -> Result<i64> {
    let state: &Process = state_of(vm, process, "process")?;
    process.mark_closed();
    close_pipes(vm, process)?;
    vm.request.output.flush();
    forget_status(vm);
    Ok(state.wait(WaitOptions::empty()).ok().flatten().map_or(-1, status_code))
}

#[builtin]
fn proc_terminate(vm: &mut Vm, process: &Resource, #[default(15_i64)] signal: i64) -> Result<bool> {
    let process: &Process = state_of(vm, process, "process")?;
    // SAFETY: the call takes any numbers.
    Ok(process.ending.get().is_none() && unsafe { libc::kill(process.pid.as_raw_pid(), signal as i32) } == 0)
}

#[builtin]
fn proc_get_status(vm: &mut Vm, process: &Resource) -> Result<Array> {
    let process: &Process = state_of(vm, process, "process")?;
    let outcome = process.wait(WaitOptions::NOHANG | WaitOptions::UNTRACED);
    let status = outcome.ok().flatten();
    let part = |read: fn(&ExitStatus) -> Option<i32>| status.as_ref().and_then(read).map(i64::from);
    let (code, ending_signal, stopping_signal) =
        (part(ExitStatus::code), part(ExitStatus::signal), part(ExitStatus::stopped_signal));
    Ok(crate::record([
        ("command", (&process.command).into()),
        ("pid", i64::from(process.pid.as_raw_pid()).into()),
        ("cached", code.is_some().into()),
        ("running", (outcome.is_ok() && process.ending.get().is_none()).into()),
        ("signaled", ending_signal.is_some().into()),
        ("stopped", stopping_signal.is_some().into()),
        ("exitcode", code.unwrap_or(-1).into()),
        ("termsig", ending_signal.unwrap_or(0).into()),
        ("stopsig", stopping_signal.unwrap_or(0).into()),
    ]))
}

#[builtin]
fn proc_nice(vm: &mut Vm, priority: i64) -> Result<bool> {
    if rustix::process::nice(priority as i32).is_ok() {
        return Ok(true);
    }
    warn(vm, "Only a super user may attempt to increase the priority of a process").map(|()| false)
}
