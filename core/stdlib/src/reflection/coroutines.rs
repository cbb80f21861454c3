//! `ReflectionGenerator` and `ReflectionFiber`: where suspended code has got to.

use jitlab_vm::builtin::{Library, methods};
use jitlab_vm::call::frame::Frame;
use jitlab_vm::{Array, Fiber, Generator, Native, Object, Result, Str, Value, Vm};

use super::function::ReflectedFunction;
use super::{exception, receiver, reflector};
use crate::language::errors::{PROVIDE_OBJECT, trace_options};

/// The generator or the fiber.
#[derive(Clone)]
struct Coroutine(Value);

receiver!(Coroutine);

impl Native for Coroutine {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        visit(&self.0);
    }
}

impl Coroutine {
    fn object(&self) -> &Object {
        self.0.as_object().expect("the constructor took an object")
    }

    fn generator(&self) -> &Generator {
        Generator::of(self.object()).expect("the constructor took a generator")
    }

    fn read_generator_frame<R>(&self, vm: &mut Vm, read: impl FnOnce(&Frame) -> R) -> Result<R> {
        let generator = self.generator();
        let running = || vm.frames().find(|frame| std::ptr::eq(frame.function, generator.function()));
        let frame = generator.suspended_frame().or_else(running).filter(|_| !generator.is_finished());
        frame.map(read).ok_or_else(|| exception(vm, "Cannot fetch information from a closed Generator"))
    }

    /// This generator, and then each that the one before is drawing on.
    fn delegates(&self, vm: &mut Vm) -> Result<Vec<Object>> {
        self.read_generator_frame(vm, |_| ())?;
        let delegate = |outer: &Object| Generator::of(outer)?.delegate();
        Ok(std::iter::successors(Some(self.object().clone()), delegate).collect())
    }

    /// Nothing if the fiber is running, for then its frames are the VM's.
    fn suspended_fiber_frame(&self, vm: &mut Vm) -> Result<Option<&Frame>> {
        let fiber = Fiber::of(self.object()).filter(|fiber| fiber.has_started() && fiber.callable().is_some());
        let idle = || vm.error("Cannot fetch information from a fiber that has not been started or is terminated");
        fiber.map(Fiber::suspended_frame).ok_or_else(idle)
    }

    fn fiber_location(&self, vm: &mut Vm) -> Result<Option<(Str, u32)>> {
        let innermost = match self.suspended_fiber_frame(vm)? {
            None => vm.running_frame_of(self.object()),
            suspended => suspended,
        };
        Ok(innermost.and_then(Frame::nearest_location))
    }
}

#[methods(GENERATOR_METHODS)]
impl Coroutine {
    #[php("__construct")]
    fn of_generator(this: &Object, #[php("Generator")] generator: &Object) {
        this.set_native(Box::new(Self(generator.into())));
    }

    fn get_executing_line(&self, vm: &mut Vm) -> Result<i64> {
        self.read_generator_frame(vm, |frame| frame.nearest_location().map_or(0, |(_, line)| line.into()))
    }

    fn get_executing_file(&self, vm: &mut Vm) -> Result<Str> {
        self.read_generator_frame(vm, |frame| frame.function.file().cloned().unwrap_or_default())
    }

    fn get_trace(
        &self,
        vm: &mut Vm,
        #[default(PROVIDE_OBJECT)]
        #[spelled("DEBUG_BACKTRACE_PROVIDE_OBJECT")]
        options: i64,
    ) -> Result<Array> {
        let (generators, mut trace) = (self.delegates(vm)?, Array::new());
        let frames: Vec<_> = generators.iter().map(|each| Generator::of(each)?.suspended_frame()).collect();
        for (depth, &frame) in frames.iter().enumerate().rev() {
            let mut entry = Array::new();
            if let Some((file, line)) =
                depth.checked_sub(1).and_then(|outer| frames[outer]).and_then(Frame::nearest_location)
            {
                entry.insert_named("file", file);
                entry.insert_named("line", i64::from(line));
            }
            let call = vm.backtrace_from(frame, trace_options(options));
            for (key, value) in call.values().filter_map(Value::as_array).flat_map(Array::iter) {
                entry.insert(key, value.clone());
            }
            trace.push(entry);
        }
        Ok(trace)
    }

    #[returns("ReflectionFunctionAbstract")]
    fn get_function(&self, vm: &mut Vm) -> Result<Object> {
        let closure = self.generator().suspended_frame().and_then(Frame::closure);
        super::Reflected::into_object(ReflectedFunction::of(self.generator().function(), closure), vm)
    }

    fn get_this(&self, vm: &mut Vm) -> Result<Option<Object>> {
        self.read_generator_frame(vm, |frame| frame.this.as_object().cloned())
    }

    #[returns("Generator")]
    fn get_executing_generator(&self, vm: &mut Vm) -> Result<Option<Object>> {
        Ok(self.delegates(vm)?.pop())
    }

    fn is_closed(&self) -> bool {
        self.generator().is_finished()
    }
}

#[methods(FIBER_METHODS)]
impl Coroutine {
    #[php("__construct")]
    fn of_fiber(this: &Object, #[php("Fiber")] fiber: &Object) {
        this.set_native(Box::new(Self(fiber.into())));
    }

    #[returns("Fiber")]
    fn get_fiber(&self) -> Object {
        self.object().clone()
    }

    #[php("getExecutingFile")]
    fn fiber_file(&self, vm: &mut Vm) -> Result<Option<Str>> {
        Ok(self.fiber_location(vm)?.map(|(file, _)| file))
    }

    #[php("getExecutingLine")]
    fn fiber_line(&self, vm: &mut Vm) -> Result<Option<i64>> {
        Ok(self.fiber_location(vm)?.map(|(_, line)| line.into()))
    }

    #[returns("callable")]
    fn get_callable(&self, vm: &mut Vm) -> Result<Value> {
        let callable = Fiber::of(self.object()).and_then(Fiber::callable).map(|callable| callable.to_value());
        callable.ok_or_else(|| vm.error("Cannot fetch the callable from a fiber that has terminated"))
    }

    #[php("getTrace")]
    fn fiber_trace(
        &self,
        vm: &mut Vm,
        #[default(PROVIDE_OBJECT)]
        #[spelled("DEBUG_BACKTRACE_PROVIDE_OBJECT")]
        options: i64,
    ) -> Result<Array> {
        Ok(match self.suspended_fiber_frame(vm)? {
            None => vm.running_trace_of(self.object(), trace_options(options)),
            suspended => vm.backtrace_from(suspended, trace_options(options)),
        })
    }
}

pub(super) static GENERATOR_LIBRARY: Library = Library {
    classes: &[reflector("ReflectionGenerator", "final class ReflectionGenerator {}", Coroutine::GENERATOR_METHODS)],
    ..Library::EMPTY
};

pub(super) static FIBER_LIBRARY: Library = Library {
    classes: &[reflector("ReflectionFiber", "final class ReflectionFiber {}", Coroutine::FIBER_METHODS)],
    ..Library::EMPTY
};
