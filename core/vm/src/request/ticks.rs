//! The functions that run after every few statements of code under `declare(ticks=N)`.

use std::cell::Cell;
use std::rc::Rc;

use jitlab_runtime::Value;

use crate::{Callable, Result, Vm};

struct TickFunction {
    callback: Callable,
    arguments: Vec<Value>,
    /// Its own statements do not call it again.
    is_running: Cell<bool>,
}

#[derive(Default)]
struct Ticks {
    functions: Vec<Rc<TickFunction>>,
    statements_since_last: u32,
}

impl Vm {
    pub fn add_tick_function(&mut self, callback: Callable, arguments: Vec<Value>) {
        self.state::<Ticks>().functions.push(Rc::new(TickFunction { callback, arguments, is_running: false.into() }));
    }

    pub fn remove_tick_function(&mut self, callback: &Callable) -> Result<()> {
        let functions = &mut self.state::<Ticks>().functions;
        match functions.iter().position(|function| function.callback.is_same(callback)) {
            Some(index) if functions[index].is_running.get() => {
                return Err(self.error("Registered tick function cannot be unregistered while it is being executed"));
            }
            Some(index) => drop(functions.remove(index)),
            None => {}
        }
        Ok(())
    }

    /// A statement has ended, in code that ticks after every `period` of them.
    pub(crate) fn count_statement(&mut self, period: u32) -> Result<()> {
        let ticks = self.state::<Ticks>();
        ticks.statements_since_last += 1;
        if ticks.statements_since_last < period {
            return Ok(());
        }
        ticks.statements_since_last = 0;
        // A function may add or remove others, so each is followed by the one that is next by then.
        let mut next = ticks.functions.first().cloned();
        while let Some(function) = next {
            if !function.is_running.replace(true) {
                let outcome = self.call(&function.callback, function.arguments.iter().cloned());
                function.is_running.set(false);
                outcome?;
            }
            let functions = self.state::<Ticks>().functions.iter();
            next = functions.skip_while(|other| !Rc::ptr_eq(other, &function)).nth(1).cloned();
        }
        Ok(())
    }
}
