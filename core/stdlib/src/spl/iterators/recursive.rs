//! `RecursiveIteratorIterator`: a depth-first walk, as a stack of iterators that each have a next step.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use jitlab_vm::builtin::{BuiltinClass, OrFalse, Receiver, methods};
use jitlab_vm::class::handlers::{Handlers, Iteration};
use jitlab_vm::{Class, Native, Object, ObjectIterator, Result, Value, Vm};

use super::outer::iterator_of_aggregate;
use crate::running::value_error;
use crate::spl::state::{as_method, overrides};

const LEAVES_ONLY: i64 = 0;
pub(super) const SELF_FIRST: i64 = 1;
const CHILD_FIRST: i64 = 2;
pub(super) const CATCH_GET_CHILD: i64 = 16;

const UNLIMITED: i64 = -1;

pub(super) const CLASS: BuiltinClass = BuiltinClass {
    methods: Recursive::METHODS,
    hidden_slots: 1,
    handlers: Some(&Handlers { iteration: Some(&ITERATION), ..HANDLERS }),
    ..BuiltinClass::new(
        "RecursiveIteratorIterator",
        "class RecursiveIteratorIterator implements OuterIterator {
            const int LEAVES_ONLY = 0, SELF_FIRST = 1, CHILD_FIRST = 2, CATCH_GET_CHILD = 16;
        }",
    )
};

pub(super) const HANDLERS: Handlers = Handlers {
    delegate: Some(|this| Some(this.native::<Walk>()?.innermost()?.object().clone())),
    is_cloneable: false,
    ..Handlers::NONE
};

static ITERATION: Iteration = Iteration {
    rewind: |vm, iterator| {
        let walk = iterator.object().native::<Walk>().ok_or_else(|| vm.error("Object is not initialized"))?;
        iterator.state::<ReturnToRoot>().0.set(Rc::downgrade(&walk.levels));
        as_method(vm, iterator.object(), Recursive::rewind)
    },
    valid: |vm, walk| as_method(vm, walk.object(), Recursive::valid),
    current: |vm, walk| as_method(vm, walk.object(), Recursive::current),
    key: |vm, walk| as_method(vm, walk.object(), Recursive::key),
    next: |vm, walk| as_method(vm, walk.object(), Recursive::next),
    reference: None,
};

/// What one level does when the walk next moves.
#[derive(Clone, Copy)]
enum Step {
    Advance,
    /// See whether there is an element, and whether it has children.
    Examine,
    /// Stop at an element that has children.
    VisitParent,
    Descend,
}

struct Level {
    /// An [`ObjectIterator`].
    iterator: Value,
    step: Step,
}

/// A `foreach` that ends early leaves the walk at its root, without calling `endChildren`.
#[derive(Default)]
struct ReturnToRoot(Cell<Weak<RefCell<Vec<Level>>>>);

impl Native for ReturnToRoot {}

impl Drop for ReturnToRoot {
    fn drop(&mut self) {
        if let Some(levels) = self.0.take().upgrade() {
            while pop_level(&levels).is_some() {}
        }
    }
}

/// Never takes the root. The level is dropped after the borrow has ended, as that may end a loop over this walk.
fn pop_level(levels: &RefCell<Vec<Level>>) -> Option<Level> {
    let mut levels = levels.borrow_mut();
    if levels.len() > 1 { levels.pop() } else { None }
}

#[derive(Default)]
struct Walk {
    /// The root first. It is always there.
    levels: Rc<RefCell<Vec<Level>>>,
    mode: Cell<i64>,
    flags: Cell<i64>,
    max_depth: Cell<i64>,
    is_under_way: Cell<bool>,
}

impl Native for Walk {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        self.levels.borrow().iter().for_each(|level| visit(&level.iterator));
    }
}

impl Walk {
    fn innermost(&self) -> Option<ObjectIterator> {
        ObjectIterator::from_value(&self.levels.borrow().last()?.iterator)
    }

    fn step(&self) -> Step {
        self.levels.borrow().last().expect("the root is always there").step
    }

    fn set_step(&self, step: Step) {
        self.levels.borrow_mut().last_mut().expect("the root is always there").step = step;
    }

    fn push(&self, iterator: &ObjectIterator) {
        self.levels.borrow_mut().push(Level { iterator: iterator.to_value(), step: Step::Examine });
    }

    /// Tells whether there was a level above the root.
    fn pop(&self) -> bool {
        pop_level(&self.levels).is_some()
    }
}

/// Gives nothing if `work` threw an exception, and that was to be caught.
pub(super) fn catching_if<T>(vm: &mut Vm, catches: bool, work: impl FnOnce(&mut Vm) -> Result<T>) -> Result<Option<T>> {
    match work(vm) {
        Err(thrown) if catches => vm.catch(thrown).map(|_| None),
        outcome => outcome.map(Some),
    }
}

/// The iterator itself, or the one that an `IteratorAggregate` gives.
pub(super) fn unwrap_aggregate(vm: &mut Vm, object: &Object) -> Result<Object> {
    let class = Class::of(object);
    if class.is_named(b"IteratorAggregate") { iterator_of_aggregate(vm, object, class) } else { Ok(object.clone()) }
}

fn is_recursive(object: &Object) -> bool {
    Class::of(object).is_named(b"RecursiveIterator")
}

pub(super) struct Recursive(pub Object);

impl Receiver for Recursive {
    #[inline]
    fn of_object(vm: &mut Vm, object: &Object) -> Result<Self> {
        if object.native_state().is_none() {
            let class = Class::of(object).display_name();
            return Err(vm.error(format!("The {class} instance wasn't initialized properly")));
        }
        Ok(Self(object.clone()))
    }
}

impl Recursive {
    /// It lives as long as the object, even if the constructor runs again.
    #[inline]
    fn walk(&self) -> &Walk {
        self.0.native_or_default()
    }

    pub fn flags(&self) -> i64 {
        self.walk().flags.get()
    }

    fn innermost(&self) -> ObjectIterator {
        self.walk().innermost().expect("the root is always there")
    }

    fn iterator_at(&self, depth: i64) -> Option<ObjectIterator> {
        ObjectIterator::from_value(&self.walk().levels.borrow().get(usize::try_from(depth).ok()?)?.iterator)
    }

    /// Calls a method that does nothing unless a subclass overrides it.
    fn notify(&self, vm: &mut Vm, method: &'static str) -> Result<()> {
        if overrides(vm, &self.0, method) { vm.call_method(&self.0, method, []).map(drop) } else { Ok(()) }
    }

    /// Calls the innermost iterator's `method`, or the `hook` that a subclass has put in front of it.
    fn ask(&self, vm: &mut Vm, hook: &'static str, method: &'static str) -> Result<Value> {
        if overrides(vm, &self.0, hook) {
            return vm.call_method(&self.0, hook, []);
        }
        vm.call_method(self.innermost().object(), method, [])
    }

    fn guarded<T>(&self, vm: &mut Vm, work: impl FnOnce(&mut Vm) -> Result<T>) -> Result<Option<T>> {
        catching_if(vm, self.flags() & CATCH_GET_CHILD != 0, work)
    }

    /// Decides what to do with the current element, and tells whether the walk stops at it as a leaf.
    fn examine(&self, vm: &mut Vm) -> Result<bool> {
        let walk = self.walk();
        walk.set_step(Step::Advance);
        let answer = self.guarded(vm, |vm| self.ask(vm, "callhaschildren", "haschildren"))?;
        if answer.is_some_and(|answer| answer.is_truthy()) {
            let may_descend = walk.max_depth.get() == UNLIMITED || walk.max_depth.get() > self.get_depth();
            match walk.mode.get() {
                SELF_FIRST if may_descend => walk.set_step(Step::VisitParent),
                LEAVES_ONLY | CHILD_FIRST if may_descend => walk.set_step(Step::Descend),
                LEAVES_ONLY => {}
                _ => return Ok(true),
            }
            return Ok(false);
        }
        Ok(true)
    }

    fn descend(&self, vm: &mut Vm) -> Result<()> {
        let walk = self.walk();
        let Some(children) = self.guarded(vm, |vm| self.ask(vm, "callgetchildren", "getchildren"))? else {
            walk.set_step(Step::Advance);
            return Ok(());
        };
        let Some(children) = children.as_object().filter(|children| is_recursive(children)) else {
            let message = "Objects returned by RecursiveIterator::getChildren() must implement RecursiveIterator";
            return Err(vm.throw_new("UnexpectedValueException", message));
        };
        walk.set_step(if walk.mode.get() == CHILD_FIRST { Step::VisitParent } else { Step::Advance });
        let iterator = ObjectIterator::new(vm, children)?;
        walk.push(&iterator);
        iterator.rewind(vm)?;
        self.guarded(vm, |vm| self.notify(vm, "beginchildren")).map(drop)
    }
}

#[methods(METHODS)]
impl Recursive {
    #[php("__construct")]
    pub fn construct(
        vm: &mut Vm,
        this: &Object,
        #[php("Traversable")] iterator: &Object,
        #[default(LEAVES_ONLY)] mode: i64,
        #[default(0_i64)] flags: i64,
    ) -> Result<()> {
        let root = unwrap_aggregate(vm, iterator)?;
        if !is_recursive(&root) {
            let message = "An instance of RecursiveIterator or IteratorAggregate creating it is required";
            return Err(vm.throw_new("InvalidArgumentException", message));
        }
        let root = ObjectIterator::new(vm, &root)?;
        let walk = this.native_or_default::<Walk>();
        walk.levels.take();
        walk.push(&root);
        walk.mode.set(mode);
        walk.flags.set(flags);
        walk.max_depth.set(UNLIMITED);
        walk.is_under_way.set(false);
        Ok(())
    }

    fn rewind(&self, vm: &mut Vm) -> Result<()> {
        let walk = self.walk();
        while walk.pop() {
            self.notify(vm, "endchildren")?;
        }
        walk.set_step(Step::Examine);
        self.innermost().rewind(vm)?;
        if !walk.is_under_way.replace(true) {
            self.notify(vm, "beginiteration")?;
        }
        self.next(vm)
    }

    fn valid(&self, vm: &mut Vm) -> Result<bool> {
        for iterator in (0..=self.get_depth()).rev().filter_map(|depth| self.iterator_at(depth)) {
            if iterator.valid(vm)? {
                return Ok(true);
            }
        }
        if self.walk().is_under_way.replace(false) {
            self.notify(vm, "enditeration")?;
        }
        Ok(false)
    }

    pub fn key(&self, vm: &mut Vm) -> Result<Value> {
        self.innermost().key(vm)
    }

    pub fn current(&self, vm: &mut Vm) -> Result<Value> {
        self.innermost().current_once(vm)
    }

    fn next(&self, vm: &mut Vm) -> Result<()> {
        let walk = self.walk();
        loop {
            match walk.step() {
                Step::Descend => {
                    self.descend(vm)?;
                    continue;
                }
                Step::VisitParent => {
                    walk.set_step(if walk.mode.get() == SELF_FIRST { Step::Descend } else { Step::Advance });
                    return self.notify(vm, "nextelement");
                }
                Step::Advance => drop(self.guarded(vm, |vm| self.innermost().next(vm))?),
                Step::Examine => {}
            }
            if self.innermost().valid(vm)? {
                if self.examine(vm)? {
                    return self.guarded(vm, |vm| self.notify(vm, "nextelement")).map(drop);
                }
            } else if self.get_depth() > 0 {
                self.guarded(vm, |vm| self.notify(vm, "endchildren"))?;
                walk.pop();
            } else {
                return Ok(());
            }
        }
    }

    pub fn get_depth(&self) -> i64 {
        self.walk().levels.borrow().len() as i64 - 1
    }

    #[returns("?RecursiveIterator")]
    pub fn get_sub_iterator(&self, level: Option<i64>) -> Option<Object> {
        Some(self.iterator_at(level.unwrap_or(self.get_depth()))?.object().clone())
    }

    #[returns("RecursiveIterator")]
    fn get_inner_iterator(&self) -> Object {
        self.innermost().object().clone()
    }

    fn begin_iteration(_this: &Object) {}

    fn end_iteration(_this: &Object) {}

    #[returns("bool")]
    fn call_has_children(&self, vm: &mut Vm) -> Result<Value> {
        vm.call_method(self.innermost().object(), "haschildren", [])
    }

    #[returns("?RecursiveIterator")]
    fn call_get_children(&self, vm: &mut Vm) -> Result<Value> {
        vm.call_method(self.innermost().object(), "getchildren", [])
    }

    fn begin_children(_this: &Object) {}

    fn end_children(_this: &Object) {}

    fn next_element(_this: &Object) {}

    fn set_max_depth(&self, vm: &mut Vm, #[default(UNLIMITED)] max_depth: i64) -> Result<()> {
        if max_depth < UNLIMITED {
            return Err(value_error(vm, 1, "must be greater than or equal to -1"));
        }
        self.walk().max_depth.set(max_depth.min(i32::MAX.into()));
        Ok(())
    }

    fn get_max_depth(&self) -> OrFalse<i64> {
        OrFalse(Some(self.walk().max_depth.get()).filter(|&depth| depth != UNLIMITED))
    }
}
