//! Frames without code, which let a built-in act as if PHP code at some place had acted.
//!
//! The VM asks the innermost frame of PHP for the scope, the strictness and the line. So Reflection needs no second
//! way to reach a property or a constructor: it stands a frame there, and takes the usual way.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use jitlab_bytecode::{FunctionFlags, HEADER_SLOTS, Program};
use jitlab_runtime::{Interned, Str, Value};
use rustc_hash::FxHashMap;

use super::Context;
use crate::call::frame::{Frame, FrameFlags};
use crate::code::function::Body;
use crate::{Callable, Class, Function, Result, Vm};

#[derive(Default)]
struct StandIns {
    by_scope: FxHashMap<usize, &'static Function>,
    /// By the file, the line, and whether types are weak there.
    by_line: FxHashMap<(Interned, u32, bool), &'static Function>,
    includer: Option<&'static Function>,
}

impl Vm {
    /// Does `work` for the running built-in, with the rights of code in `scope`.
    pub fn within_class<R>(&mut self, scope: &'static Class, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let function = self.empty_method(scope);
        self.within_frame_of(function, work)
    }

    /// A method without a name, parameters or code, for the running built-in. It must not be called.
    pub fn empty_method(&mut self, scope: &'static Class) -> &'static Function {
        if let Some(&known) = self.engine.cached::<StandIns>().by_scope.get(&scope.address()) {
            return known;
        }
        let running = self.frames().next().expect("a built-in is running").function;
        // This is the one kind of body that is neither a built-in nor has a place in a file.
        let function = self.stand_in_function(Body::Magic(running), Some(scope), FunctionFlags::empty());
        self.engine.cached::<StandIns>().by_scope.insert(scope.address(), function);
        function
    }

    /// Does `work` as code outside any class would, on that line of the context's file.
    pub fn at_line<R>(&mut self, context: Context, line: u32, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let Some(file) = context.file() else { return work(self) };
        let strictness = context.unit.program.function(Program::MAIN).flags & FunctionFlags::STRICT_TYPES;
        let place = (context.unit.file, line, strictness.is_empty());
        let function = match self.engine.cached::<StandIns>().by_line.get(&place) {
            Some(&known) => known,
            None => {
                // A frame that has not started is at the line that declares its function.
                let source = format!("<?php {}function f() {{}}", "\n".repeat(line.saturating_sub(1) as usize));
                let body = self.body_of(file, &source);
                let function = self.stand_in_function(body, None, strictness);
                *self.engine.cached::<StandIns>().by_line.entry(place).or_insert(function)
            }
        };
        self.within_frame_of(function, work)
    }

    /// `include_once`, for a built-in: the file gets variables of its own.
    pub fn include_apart(&mut self, path: &Str) -> Result<()> {
        let includer = self.engine.cached::<StandIns>().includer.unwrap_or_else(|| {
            let body = self.body_of(&"spl_autoload".into(), "<?php function f($path) { include_once $path; }");
            let function = self.engine.cache.keep(Function::new(Interned::default(), body, None));
            function.flags |= FunctionFlags::CONSTANT_EXPRESSION;
            function
        });
        self.engine.cached::<StandIns>().includer = Some(includer);
        self.call(&Callable::of_function(includer), [path.into()]).map(drop)
    }

    /// Compiles the one function of `source` as if it were in `file`.
    fn body_of(&mut self, file: &Str, source: &str) -> Body {
        let functions = self.load_functions(Path::new(OsStr::from_bytes(file)), source.as_bytes());
        functions.ok().and_then(|mut functions| functions.pop()).expect("our own source compiles").body
    }

    fn within_frame_of<R>(
        &mut self,
        function: &'static Function,
        work: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        self.settle()?;
        let Some(frame) = self.room_for_frame(0) else {
            return self.with_more_room(0, |vm| vm.within_frame_of(function, work));
        };
        let caller = self.frame;
        // SAFETY: nothing lives at the top of the stack, and a header that holds nothing is the whole frame.
        unsafe {
            Frame::open(frame, function, Value::UNDEF, FrameFlags::empty());
            ((*frame).caller, (*frame).argument_count, (*frame).pc) = (caller, 0, std::ptr::null());
        }
        self.frame = frame;
        let outcome = work(self);
        self.frame = caller;
        outcome
    }

    fn stand_in_function(
        &mut self,
        body: Body,
        scope: Option<&'static Class>,
        flags: FunctionFlags,
    ) -> &'static Function {
        let function = self.engine.cache.keep(Function::new(Interned::default(), body, scope));
        // Backtraces leave out top-level code that nothing included, and take its place for that of the next call.
        function.flags = flags | FunctionFlags::TOP_LEVEL;
        function.slot_count = HEADER_SLOTS;
        function
    }
}
