//! The list of passes that `--passes` names, and the loop that runs it.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;
use std::time::Instant;

use jitlab_bytecode::{Function, FunctionId, Opcode, Program, verify};

use crate::analysis::{Callees, Inference};
use crate::context::{Context, OpcodeSet, PlantedRule};
use crate::passes::{self, PASSES, Pass};
use crate::{Builtins, Claim, Step, Unit};

#[derive(Clone, Debug)]
pub struct Pipeline {
    passes: Vec<&'static Pass>,
    hooked: OpcodeSet,
    planted: Option<PlantedRule>,
    limit: Option<Rc<Limit>>,
}

/// For bisection: how many more times a pass may be applied to a function, and who is shown the last time.
#[derive(Debug)]
struct Limit {
    left: Cell<u32>,
    show_last: ShowChange,
}

/// Takes the name of a pass, and a function before and after it.
type ShowChange = fn(&str, &Function, &Function);

type Watcher<'a> = &'a mut dyn FnMut(&Step);

/// What has been learnt of a program whose functions are optimized [as they are wanted](Pipeline::run_on_demand).
#[derive(Default)]
pub struct Progress(Option<Callees>);

impl Default for Pipeline {
    fn default() -> Self {
        Self::parse(passes::DEFAULT).expect("the default list names only passes")
    }
}

impl Pipeline {
    /// Reads a comma-separated list of passes. `none` adds nothing, and `default` expands in place.
    pub fn parse(list: &str) -> Result<Self, UnknownPass> {
        Self::parse_with(list, &[])
    }

    /// As [`Self::parse`], with more passes to choose from.
    pub fn parse_with(list: &str, extra: &'static [Pass]) -> Result<Self, UnknownPass> {
        let known = PASSES.iter().chain(extra);
        let mut passes = Vec::new();
        for name in list.split(',').map(str::trim) {
            match name {
                "none" => {}
                "default" => passes.extend(Self::default().passes),
                _ => passes.push(known.clone().find(|pass| pass.name == name).ok_or_else(|| UnknownPass {
                    name: name.to_owned(),
                    valid: known.clone().map(|pass| pass.name).chain(["default", "none"]).collect(),
                })?),
            }
        }
        Ok(Self { passes, hooked: OpcodeSet::default(), planted: None, limit: None })
    }

    /// Every pass's name, with a line on what it does.
    pub fn available() -> impl Iterator<Item = (&'static str, &'static str)> {
        PASSES.iter().map(|pass| (pass.name, pass.summary))
    }

    /// The names of this pipeline's passes, in order.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.passes.iter().map(|pass| pass.name)
    }

    /// Keeps what hooks on these opcodes can see and do.
    ///
    /// No pass then rewrites or creates such an instruction, or removes one that can run. Its result and the way that
    /// it branches are unknown, and it may or may not make its change in place. Every store to a variable of its
    /// function stays, since a hook may read the variable. A hook must not write one.
    pub fn with_hooked(self, opcodes: &[Opcode]) -> Self {
        Self { hooked: OpcodeSet::of(opcodes), ..self }
    }

    /// For tests of whatever checks [`crate::claims`]: makes inference believe `claim` of every result of `opcode`.
    pub fn with_planted_rule(self, opcode: Opcode, claim: fn() -> Claim) -> Self {
        Self { planted: Some((opcode, claim)), ..self }
    }

    /// Stops optimizing after this many applications of a pass to a function, over all programs.
    pub fn with_limit(self, applications: u32, show_last: ShowChange) -> Self {
        Self { limit: Some(Limit { left: applications.into(), show_last }.into()), ..self }
    }

    pub fn run(&self, program: &mut Program, builtins: &dyn Builtins) {
        self.run_all(program, builtins, None);
    }

    /// As [`Self::run`], and tells `watch` of each step.
    pub fn run_watched(&self, program: &mut Program, builtins: &dyn Builtins, mut watch: impl FnMut(&Step)) {
        self.run_all(program, builtins, Some(&mut watch));
    }

    /// Gives optimized copies of a function, and of those that it is certain to call, unless it has given them before.
    pub fn run_on_demand(
        &self,
        program: &Program,
        wanted: FunctionId,
        builtins: &dyn Builtins,
        progress: &mut Progress,
    ) -> Vec<(FunctionId, Function)> {
        let callees = progress.0.take().unwrap_or_else(|| Callees::new(program, self.hooked));
        let mut context = self.context_with(callees, builtins);
        let mut optimized = Vec::new();
        for id in context.callees.callees_first(program, std::iter::once(wanted)) {
            let mut function = program.function(id).clone();
            self.run_on(id, &mut function, &mut context, &mut None);
            optimized.push((id, function));
        }
        progress.0 = Some(context.callees);
        optimized
    }

    fn run_all(&self, program: &mut Program, builtins: &dyn Builtins, mut watch: Option<Watcher>) {
        let mut context = self.context(program, builtins);
        for id in context.callees.callees_first(program, program.function_ids()) {
            self.run_on(id, &mut program.functions[id.0 as usize], &mut context, &mut watch);
        }
    }

    fn run_on(&self, id: FunctionId, function: &mut Function, context: &mut Context, watch: &mut Option<Watcher>) {
        if self.passes.is_empty() {
            return;
        }
        let mut unit = Unit::new(id, function, context);
        for (position, pass) in self.passes.iter().enumerate() {
            match self.limit.as_ref().map(|it| (it.left.replace(it.left.get().saturating_sub(1)), it.show_last)) {
                Some((0, _)) => break,
                Some((1, show)) => {
                    let before = unit.function().clone();
                    run_pass(&mut unit, position, pass, watch);
                    show(pass.name, &before, unit.function());
                }
                _ => run_pass(&mut unit, position, pass, watch),
            }
        }
        if self.hooked.contains(Opcode::Nop) {
            unit.remove_nops();
        }
        if unit.facts_are_stale() {
            run_pass(&mut unit, self.passes.len(), &passes::FACTS, watch);
        }
        if let Some(returned) = unit.into_returned() {
            context.callees.learn(id, returned);
        }
    }

    /// Infers again what the passes would of `program` as it now stands, and gives what `describe` makes of each
    /// function.
    pub(crate) fn analyse<T: Default>(
        &self,
        program: &Program,
        builtins: &dyn Builtins,
        describe: impl Fn(&Function, Option<&Inference>) -> T,
    ) -> Vec<T> {
        let mut context = self.context(program, builtins);
        let mut descriptions: Vec<_> = program.functions.iter().map(|_| T::default()).collect();
        for id in context.callees.callees_first(program, program.function_ids()) {
            let inference = Inference::from_scratch(id, program.function(id), &context);
            descriptions[id.0 as usize] = describe(program.function(id), inference.as_ref());
            if let Some(inference) = inference {
                context.callees.learn(id, inference.returned);
            }
        }
        descriptions
    }

    fn context<'a>(&self, program: &Program, builtins: &'a dyn Builtins) -> Context<'a> {
        self.context_with(Callees::new(program, self.hooked), builtins)
    }

    fn context_with<'a>(&self, callees: Callees, builtins: &'a dyn Builtins) -> Context<'a> {
        Context { builtins, callees, hooked: self.hooked, planted: self.planted }
    }
}

fn run_pass(unit: &mut Unit, position: usize, pass: &Pass, watch: &mut Option<Watcher>) {
    let earlier_edits = unit.edits();
    if let Some(watch) = watch {
        let before = &unit.function().code.clone();
        let started = Instant::now();
        (pass.run)(unit);
        let time = started.elapsed();
        let edits = unit.edits() - earlier_edits;
        watch(&Step { position, pass: pass.name, id: unit.id(), before, function: unit.function(), edits, time });
    } else {
        (pass.run)(unit);
    }
    if cfg!(debug_assertions)
        && unit.edits() > earlier_edits
        && let Err(error) = verify(unit.function())
    {
        panic!("`{}` left invalid code: {error}\n{}", pass.name, unit.function());
    }
}

/// The list with `default` expanded, as [`Pipeline::parse`] reads it.
impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.names().collect();
        if names.is_empty() { f.write_str("none") } else { f.write_str(&names.join(",")) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownPass {
    name: String,
    valid: Vec<&'static str>,
}

impl std::error::Error for UnknownPass {}

impl fmt::Display for UnknownPass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name.is_empty() {
            write!(f, "the list of passes has an empty name")?;
        } else {
            let typed = self.name.to_ascii_lowercase();
            let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&typed, name);
            let nearest = self.valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            write!(f, "no pass is named `{}`; did you mean `{}`?", self.name, nearest.unwrap_or(&"none"))?;
        }
        write!(f, " (choose from {})", self.valid.join(", "))
    }
}
