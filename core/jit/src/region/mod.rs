//! A region: the part of a function that is compiled as one piece of code.

pub(crate) mod callees;
pub(crate) mod flow;
mod observation;
pub(crate) mod trace;

use std::rc::Rc;

use jitlab_bytecode::{FunctionFlags, Modifiers, Operand, Pc, TypeSet, Visibility};
use jitlab_vm::code::op::Op;
use jitlab_vm::code::profile::Event;
use jitlab_vm::tier::Start;
use jitlab_vm::{Class, Function, Linked};

use rustc_hash::FxHashMap;

pub(crate) use self::observation::Observation;
use self::trace::Trace;

/// All that can be reached from the start without an exception, less what has not run or has not been recorded.
pub struct Region {
    pub function: &'static Function,
    pub start: Start,
    /// What each variable has held on entering the region midway. Empty if nothing is to be guessed.
    pub(crate) entry_types: Vec<TypeSet>,
    pub(crate) origin: Origin,
    /// How many calls lead to it from the region that it is part of.
    pub(crate) depth: usize,
    included: Vec<bool>,
    predecessors: Vec<u32>,
    /// The calls that a trace goes through.
    callees: Vec<(Pc, Rc<Region>)>,
    /// What a trace has seen here, which is narrower than the function's profile.
    observations: FxHashMap<Pc, Observation>,
}

/// How a region's instructions were chosen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Everything,
    Profile,
    Trace,
}

impl Region {
    pub(crate) fn of_function(function: &'static Function, start: Start, has_profile: bool) -> Self {
        let origin = if has_profile { Origin::Profile } else { Origin::Everything };
        let ops = function.linked().ops;
        Self::reachable(function, start, origin, |pc| !has_profile || ops[pc as usize].profile.has(Event::RAN))
    }

    /// Without its observations, the code is specialised to the profiles of its functions.
    pub(crate) fn of_trace(trace: &Trace, start: Start, keeps_observations: bool) -> Self {
        Self::of_context(trace, start, 0, keeps_observations)
    }

    fn of_context(trace: &Trace, start: Start, depth: usize, keeps_observations: bool) -> Self {
        let region = Self::reachable(trace.function, start, Origin::Trace, |pc| trace.includes(pc));
        let calls = trace.calls.iter().filter(|(pc, callee)| region.includes(*pc) && callee.includes(0));
        let inline = |callee| Rc::new(Self::of_context(callee, Start::Entry, depth + 1, keeps_observations));
        let callees = calls.map(|(pc, callee)| (*pc, inline(callee))).collect();
        // Code at a function's entry serves every caller, and the profile has seen more of those than the recordings.
        let has_context = depth > 0 || start != Start::Entry;
        let observations =
            if keeps_observations && has_context { trace.observations.clone() } else { FxHashMap::default() };
        Self { depth, callees, observations, ..region }
    }

    fn reachable(function: &'static Function, start: Start, origin: Origin, is_wanted: impl Fn(Pc) -> bool) -> Self {
        let linked = function.linked();
        let length = linked.ops.len();
        let mut region = Self {
            function,
            start,
            entry_types: Vec::new(),
            origin,
            depth: 0,
            included: vec![false; length],
            predecessors: vec![0; length],
            callees: Vec::new(),
            observations: FxHashMap::default(),
        };
        let mut work = vec![region.first()];
        while let Some(pc) = work.pop() {
            region.predecessors[pc as usize] += 1;
            if (pc == region.first() || is_wanted(pc)) && !std::mem::replace(&mut region.included[pc as usize], true) {
                work.extend(linked.bytecode.successors(pc));
            }
        }
        region
    }

    /// What a trace has recorded of the functions called at `pc`.
    pub fn callees_at(&self, pc: Pc) -> impl Iterator<Item = &Rc<Region>> {
        self.callees.iter().filter(move |(at, _)| *at == pc).map(|(_, callee)| callee)
    }

    /// What a trace has seen at an instruction, for as long as no guess there has been wrong.
    pub(crate) fn observation(&self, pc: Pc) -> Option<&Observation> {
        self.observations.get(&pc).filter(|_| self.op(pc).profile.failures.get() == 0)
    }

    pub(crate) fn starts_in_loop(&self) -> bool {
        matches!(self.start, Start::Midway { via, .. } if self.op(via).opcode.jumps())
    }

    pub fn linked(&self) -> &'static Linked {
        self.function.linked()
    }

    pub fn op(&self, pc: Pc) -> &'static Op {
        &self.linked().ops[pc as usize]
    }

    /// The instruction at which the code starts.
    pub fn first(&self) -> Pc {
        match self.start {
            Start::Entry => 0,
            Start::Midway { pc, .. } | Start::Side { pc } => pc,
        }
    }

    pub fn includes(&self, pc: Pc) -> bool {
        self.included[pc as usize]
    }

    /// The included instructions, in order.
    pub fn instructions(&self) -> impl Iterator<Item = Pc> {
        (0..self.included.len() as Pc).filter(|&pc| self.includes(pc))
    }

    /// Whether passing here runs a counter down: it is a jump back, or the way in where that is not a loop's.
    pub(crate) fn is_counted_at(&self, pc: Pc) -> bool {
        let op = self.op(pc);
        (self.depth == 0 && pc == self.first() && !self.starts_in_loop()) || (op.opcode.jumps() && op.target <= 0)
    }

    /// Whether more than one edge leads here, counting the way into the region.
    pub fn is_join(&self, pc: Pc) -> bool {
        self.predecessors[pc as usize] > 1
    }

    /// The class of the running method, if operand `a` is its `$this`. A closure's may be bound to any object.
    pub fn class_of_own_this(&self, pc: Pc) -> Option<&'static Class> {
        let is_method = !self.function.flags.intersects(FunctionFlags::CLOSURE | FunctionFlags::TOP_LEVEL);
        self.function.scope.filter(|_| is_method && self.linked().bytecode.code[pc as usize].a == Operand::This)
    }

    /// The method of `$this` that is called, if it is private or final and so the same for every subclass.
    pub fn own_fixed_method(&self, pc: Pc) -> Option<&'static Function> {
        let class = self.class_of_own_this(pc)?;
        let (_, method) = self.op(pc).methods()?.first().filter(|(_, method)| method.scope == Some(class))?;
        let is_final = (method.modifiers | class.modifiers).contains(Modifiers::FINAL);
        (method.visibility == Visibility::Private || is_final).then_some(method)
    }

    /// For profilers and listings.
    pub fn name(&self) -> String {
        let line = self.linked().bytecode.code[self.first() as usize].line;
        let name = if self.function.name.is_empty() { "{main}".to_owned() } else { self.function.full_name() };
        format!("{name}:{line}")
    }
}
