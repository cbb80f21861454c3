//! A request from start to end: the main script, uncaught exceptions, shutdown functions and the last destructors.

use std::path::Path;

use jitlab_compiler::SourceKind;
use jitlab_runtime::{Object, Resource, Str, Value};

use super::FAILURE;
use crate::errors::pending::cancel_destructors;
use crate::errors::throwable::{Unwinding, location_of, message_of};
use crate::{Class, Diagnostic, Level, OutputBuffer, Result, Vm};

impl Vm {
    /// Runs a script as `php` does, and gives the exit status. `arguments` becomes `$argv`.
    pub fn run_script(&mut self, path: &Path, source: &[u8], arguments: &[&[u8]]) -> i32 {
        self.run_request(path, source, |vm| {
            vm.define_superglobals(arguments, true);
            Ok(())
        })
    }

    /// As [`Self::run_script`]. If the script returns a closure, `drive` gets it before the request ends.
    pub fn run_workload(
        &mut self,
        path: &Path,
        source: &[u8],
        arguments: &[&[u8]],
        drive: impl Fn(&mut Self, &crate::Callable) -> Result<()>,
    ) -> i32 {
        let file = self.note_included(path);
        self.run_stages(|vm| {
            vm.define_superglobals(arguments, true);
            vm.between_automatic_files(|vm| {
                let result = vm.run_main(&file, source)?;
                if !result.as_object().is_some_and(|object| vm.is_closure(object)) {
                    return Ok(());
                }
                vm.resolve_callable(&result)?.map_or(Ok(()), |closure| drive(vm, &closure))
            })
        })
    }

    /// As [`Self::run_script`]. `read_input` defines the superglobals.
    pub fn run_request(&mut self, path: &Path, source: &[u8], read_input: impl Fn(&mut Self) -> Result<()>) -> i32 {
        let file = self.note_included(path);
        self.run_stages(|vm| {
            read_input(vm)?;
            vm.between_automatic_files(|vm| vm.run_main(&file, source).map(drop))
        })
    }

    /// As [`Self::run_script`], for a script that has come on stdin.
    pub fn run_piped_script(&mut self, source: &[u8], arguments: &[&[u8]]) -> i32 {
        self.run_stages(|vm| {
            vm.define_superglobals(arguments, false);
            vm.between_automatic_files(|vm| vm.run_source(&"Standard input code".into(), source, SourceKind::File))
        })
    }

    /// As `php -r`.
    pub fn run_code(&mut self, code: &[u8], arguments: &[&[u8]]) -> i32 {
        self.run_stages(|vm| {
            vm.define_superglobals(arguments, false);
            vm.run_source(&"Command line code".into(), code, SourceKind::Eval)
        })
    }

    /// As `php -l`.
    pub fn check_syntax(&mut self, name: &[u8], source: &[u8]) -> i32 {
        let status = self.run_stages(|vm| vm.compile_and_hoist(&name.into(), source));
        let verdict: &[u8] = if status == 0 { b"No syntax errors detected in " } else { b"Errors parsing " };
        self.request.output.write(&[verdict, name, b"\n"].concat());
        self.request.output.flush();
        status
    }

    fn between_automatic_files(&mut self, main: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.start_configured_buffer()?;
        self.run_automatic_file("auto_prepend_file")?;
        main(self)?;
        self.run_automatic_file("auto_append_file")
    }

    fn run_stages(&mut self, first: impl Fn(&mut Self) -> Result<()>) -> i32 {
        let mut status = 0;
        self.run_stage(&mut status, first);
        self.run_stage(&mut status, Self::run_shutdown_functions);
        self.run_stage(&mut status, Self::destruct_everything);
        // A handler whose fiber is suspended never returns.
        self.request.output.is_handling = false;
        while !self.request.output.buffers.is_empty() {
            self.run_stage(&mut status, |vm| vm.drain_output_buffer(OutputBuffer::FINAL));
        }
        self.run_stage(&mut status, Self::send_head);
        for resource in Resource::all().into_iter().rev().filter(Resource::needs_closing) {
            self.run_stage(&mut status, |vm| vm.close_resource(&resource));
        }
        self.request.output.flush();
        self.engine.opcode_hooks.iter_mut().for_each(|(_, hook)| hook.finish());
        self.set_time_limit(0);
        if self.request.output.take_failure() { FAILURE } else { status }
    }

    /// However a stage ends, the next one still runs.
    fn run_stage(&mut self, status: &mut i32, stage: impl Fn(&mut Self) -> Result<()>) {
        let has_ended = self.run_unless_exhausted(&mut |vm| {
            let outcome = stage(vm).and(vm.settle());
            vm.end_stage(outcome, status);
        });
        if !has_ended {
            *status = FAILURE;
        }
    }

    fn end_stage(&mut self, mut outcome: Result<()>, status: &mut i32) {
        while outcome.is_err() {
            outcome = match self.unwinding.take() {
                Some(Unwinding::Exception(exception)) => {
                    *status = FAILURE;
                    self.report_uncaught(exception).and(self.settle())
                }
                Some(Unwinding::Exit(code)) => return *status = code,
                _ => {
                    cancel_destructors();
                    return *status = FAILURE;
                }
            };
        }
    }

    /// The request goes on to its shutdown functions and destructors.
    fn report_uncaught(&mut self, exception: Object) -> Result<()> {
        if let Some(handler) = self.request.exception_handler.take() {
            self.call(&handler, [exception.into()])?;
            self.request.exception_handler.get_or_insert(handler);
            return Ok(());
        }
        let diagnostic = self.describe_uncaught(&exception)?;
        self.display(diagnostic);
        Ok(())
    }

    pub fn describe_uncaught(&mut self, exception: &Object) -> Result<Diagnostic> {
        let (file, line) = location_of(exception);
        let (level, message) = match &Class::of(exception).name[..] {
            b"ParseError" => (Level::Parse, self.to_str(&message_of(exception))?),
            b"CompileError" => (Level::CompileError, self.to_str(&message_of(exception))?),
            _ => (Level::Error, Str::concat(&[b"Uncaught ", &self.to_str(&exception.into())?, b"\n  thrown"])),
        };
        Ok(Diagnostic { level, message, file, line })
    }

    fn run_shutdown_functions(&mut self) -> Result<()> {
        let mut next = 0;
        while let Some((function, arguments)) = self.request.shutdown_functions.get(next).cloned() {
            self.call(&function, arguments)?;
            next += 1;
        }
        Ok(())
    }

    /// First the objects that only a global holds, latest variable first; then all others, in order of their ids.
    fn destruct_everything(&mut self) -> Result<()> {
        let globals = self.request.globals.clone();
        // A variable that is a reference, as `global` makes it, stays until the end.
        let is_last_holder = |name: &Str| {
            // SAFETY: the variable has just been found, and no PHP runs while it is looked at.
            let variable = globals.find_defined(name).map(|place| unsafe { &*place });
            variable.and_then(Value::as_object).is_some_and(|object| object.ref_count() == 1)
        };
        let mut progress = true;
        while std::mem::take(&mut progress) {
            for name in globals.names().iter().rev().filter(|name| is_last_holder(name)) {
                globals.unset(name);
                self.settle()?;
                progress = true;
            }
        }
        Object::all().iter().try_for_each(|object| self.destruct(object))
    }
}
