//! Work that waits for the end of an instruction: destructors, diagnostics and the cycle collector.

use jitlab_runtime::collector::{self, Outcome};
use jitlab_runtime::{Object, ObjectFlags, heap};

use crate::throwable::{Unwinding, chain_previous};
use crate::{Class, Result, Thrown, Vm};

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
            self.parked.clear();
            let doomed = heap::take_doomed();
            for (level, message) in std::mem::take(&mut self.deferred) {
                self.aside(|vm| vm.raise(level, message));
            }
            self.destruct_all(doomed);
            if collector::is_due() {
                collector::postpone();
                if self.collector_enabled {
                    self.aside(|vm| vm.collect_cycles().map(drop));
                }
            }
        }
        if self.unwinding.is_some() { Err(Thrown::already()) } else { Ok(()) }
    }

    /// Depth first, as PHP frees: what an object held is destructed before that object's siblings.
    pub(crate) fn destruct_all(&mut self, mut doomed: Vec<Object>) {
        doomed.reverse();
        while let Some(object) = doomed.pop() {
            self.aside(|vm| vm.destruct(&object));
            drop(object);
            doomed.extend(heap::take_doomed().into_iter().rev());
        }
    }

    /// Runs `work` with any unwinding put aside. An exception from it takes over, with the earlier one as its previous.
    fn aside(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) {
        let earlier = self.unwinding.take();
        if matches!(earlier, Some(Unwinding::Fatal)) {
            Object::all().iter().for_each(|object| object.set_flag(ObjectFlags::NEEDS_DESTRUCTOR, false));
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
        match Class::of(object).magic.destruct {
            Some(destructor) => self.call_on(object, destructor, []).map(drop),
            None => self.close_generator(object),
        }
    }

    /// Gives the number of arrays and objects freed.
    pub fn collect_cycles(&mut self) -> Result<usize> {
        self.collector_runs += 1;
        // Destructors can make new garbage for ever, so what the second round finds waits for the next run.
        for _ in 0..3 {
            match collector::collect() {
                Outcome::Freed(count) => {
                    self.collected += count as i64;
                    return Ok(count);
                }
                Outcome::NeedDestructors(objects) => objects.iter().try_for_each(|object| self.destruct(object))?,
            }
        }
        Ok(0)
    }
}
