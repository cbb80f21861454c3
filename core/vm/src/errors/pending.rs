//! Work that waits for the end of an instruction: destructors, diagnostics, the cycle collector and limits.

use std::collections::VecDeque;

use jitlab_runtime::memory::collector::{self, Outcome};
use jitlab_runtime::memory::{heap, release};
use jitlab_runtime::{Object, ObjectFlags, Resource, Value};

use crate::builtin::Builtin;
use crate::call::callable::keyword;
use crate::errors::throwable::{Unwinding, chain_previous};
use crate::{Callable, Class, Fiber, Function, Result, Thrown, Vm, builtin};

impl Vm {
    #[inline(always)]
    pub fn settle(&mut self) -> Result<()> {
        if heap::is_pending() { self.run_pending() } else { Ok(()) }
    }

    /// Does all of the work even if some of it throws, and even while the VM is already unwinding.
    #[cold]
    pub(crate) fn run_pending(&mut self) -> Result<()> {
        while heap::is_pending() {
            heap::set_pending(false);
            self.request.parked.clear();
            let queue = release::take_queue();
            self.report_deferred_while_unwinding();
            if !self.request.output.buffers.is_empty() {
                self.aside(Self::pass_on_full_buffers);
            }
            if self.request.output.is_head_due() {
                self.aside(Self::send_head);
            }
            self.release_all(queue);
            if crate::request::time_limit::is_due() {
                self.aside(|vm| Err(vm.time_out()));
            }
            if self.request.output.take_failure() {
                self.aside(|vm| Err(vm.exit(crate::request::FAILURE)));
            }
            if collector::is_due() {
                collector::postpone();
                if self.request.collector_enabled {
                    self.aside(|vm| vm.collect_cycles().map(drop));
                }
            }
        }
        if self.unwinding.is_some() { Err(Thrown::already()) } else { Ok(()) }
    }

    /// Reports the diagnostics that have been put off. The first whose handler throws silences the rest, as in PHP.
    ///
    /// The values that a chain of places points into stay alive. The caller looks after its own place.
    #[inline]
    pub fn report_deferred(&mut self) -> Result<()> {
        if self.request.deferred.is_empty() {
            return Ok(());
        }
        let parked = std::mem::take(&mut self.request.parked);
        let diagnostics = std::mem::take(&mut self.request.deferred);
        let outcome = diagnostics.into_iter().try_for_each(|(level, message)| self.raise(level, message));
        if !parked.is_empty() {
            self.request.parked.extend(parked);
            heap::set_pending(true);
        }
        outcome
    }

    /// They were raised before anything that the instruction has thrown, so an exception from a handler is its previous.
    /// It takes the place of a `TypeError`, which PHP does not throw on top of another exception.
    fn report_deferred_while_unwinding(&mut self) {
        if self.request.deferred.is_empty() {
            return;
        }
        let Some(Unwinding::Exception(later)) = self.unwinding.take_if(|it| matches!(it, Unwinding::Exception(_)))
        else {
            self.aside(Self::report_deferred);
            return self.request.deferred.clear();
        };
        self.report_deferred().ok();
        match self.unwinding.take() {
            None => {}
            Some(Unwinding::Exception(earlier)) if !Class::of(&later).is_named(b"TypeError") => {
                chain_previous(&later, earlier);
            }
            ending => return self.unwinding = ending,
        }
        self.unwinding = Some(Unwinding::Exception(later));
    }

    /// Depth first, as PHP frees: what an object held is destructed before that object's siblings.
    fn release_all(&mut self, mut stack: Vec<Value>) {
        stack.reverse();
        while let Some(value) = stack.pop() {
            if let Some(object) = value.as_object().filter(|_| value.awaits_destructor()) {
                self.aside(|vm| vm.destruct(object));
            }
            if let Some(resource) = value.as_resource().filter(|_| value.awaits_destructor()) {
                if self.is_ending_fatally() {
                    // It stays open until the request ends.
                    std::mem::forget(value);
                    continue;
                }
                self.aside(|vm| vm.close_resource(resource));
            }
            drop(value);
            stack.extend(release::take_queue().into_iter().rev());
        }
    }

    /// No PHP may run on the way out from a fatal error.
    pub fn is_ending_fatally(&self) -> bool {
        matches!(self.unwinding, Some(Unwinding::Fatal))
    }

    /// Runs `work` with any unwinding put aside. An exception from it takes over, with the earlier one as its previous.
    pub fn aside(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) {
        let earlier = self.unwinding.take();
        if matches!(earlier, Some(Unwinding::Fatal)) {
            cancel_destructors();
            self.unwinding = earlier;
            return;
        }
        match (work(self), &self.unwinding, earlier) {
            (Ok(()), _, earlier) => self.unwinding = earlier,
            (Err(_), Some(Unwinding::Exception(later)), Some(Unwinding::Exception(earlier))) => {
                chain_previous(later, earlier)
            }
            (Err(_), ..) => {}
        }
    }

    pub(crate) fn destruct(&mut self, object: &Object) -> Result<()> {
        if !object.has_flag(ObjectFlags::NEEDS_DESTRUCTOR) {
            return Ok(());
        }
        object.set_flag(ObjectFlags::NEEDS_DESTRUCTOR, false);
        if let Some(fiber) = Fiber::of(object) {
            return self.close_fiber(object, fiber);
        }
        match Class::of(object).magic.destruct {
            Some(_) if object.has_flag(ObjectFlags::LAZY | ObjectFlags::PROXY) => Ok(()),
            Some(destructor) if destructor.is_visible_from(self.scope()) => {
                self.call_on(object, destructor, []).map(drop)
            }
            Some(destructor) => self.refuse_destructor(object, destructor),
            None => self.close_generator(object),
        }
    }

    pub(crate) fn close_resource(&mut self, resource: &Resource) -> Result<()> {
        if !resource.needs_closing() {
            return Ok(());
        }
        resource.set_needs_closing(false);
        (self.engine.close_resource)(self, resource)
    }

    fn refuse_destructor(&mut self, object: &Object, destructor: &Function) -> Result<()> {
        let (visibility, class) = (keyword(destructor.visibility), Class::of(object).display_name());
        let call = format!("Call to {visibility} {class}::__destruct() from {}", self.describe_scope());
        if self.frame.is_null() { self.warn(call + " during shutdown ignored") } else { Err(self.error(call)) }
    }

    /// Gives the number of arrays and objects freed.
    pub fn collect_cycles(&mut self) -> Result<usize> {
        if std::mem::replace(&mut self.request.is_collecting, true) {
            return Ok(0);
        }
        self.request.collector_runs += 1;
        let started = std::time::Instant::now();
        let mut freed = 0;
        // Destructors can make new garbage for ever, so what the last round finds waits for the next run.
        for _ in 0..3 {
            match collector::collect() {
                Outcome::Freed(count) => {
                    freed = count;
                    break;
                }
                Outcome::NeedDestructors(objects) => self.destruct_garbage(objects),
            }
        }
        self.request.is_collecting = false;
        self.request.collector_time += started.elapsed();
        self.request.collected += freed as i64;
        if self.unwinding.is_some() { Err(Thrown::already()) } else { Ok(freed) }
    }

    /// Inside a fiber a destructor may suspend. So it gets a fiber of its own, and the collection goes on without it.
    fn destruct_garbage(&mut self, objects: Vec<Object>) {
        static RUNNER: Builtin = run_destructors::BUILTIN;
        if !self.is_in_fiber() {
            return objects.iter().for_each(|object| self.aside(|vm| vm.destruct(object)));
        }
        let runner = self.engine.cache.function_of(&RUNNER);
        self.state::<Garbage>().waiting.extend(objects);
        while !self.state::<Garbage>().waiting.is_empty() && !matches!(self.unwinding, Some(Unwinding::Fatal)) {
            self.aside(|vm| vm.try_in_new_fiber(Callable::new(runner, Value::UNDEF)).map(drop));
        }
    }
}

/// No object that exists now will be destructed.
pub(crate) fn cancel_destructors() {
    Object::all().iter().for_each(|object| object.set_flag(ObjectFlags::NEEDS_DESTRUCTOR, false));
}

#[derive(Default)]
struct Garbage {
    waiting: VecDeque<Object>,
}

#[builtin("gc_destructor_fiber")]
fn run_destructors(vm: &mut Vm) -> Result<()> {
    while let Some(object) = vm.state::<Garbage>().waiting.pop_front() {
        vm.aside(|vm| vm.destruct(&object));
    }
    if vm.unwinding.is_some() { Err(Thrown::already()) } else { Ok(()) }
}
