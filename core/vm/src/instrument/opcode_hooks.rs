//! Opcode hooks: Rust code that runs before each instruction with some opcode, in compiled code too.
//!
//! Only a hooked instruction loses its fast path. Every back end calls [`crate::generic::watched`] for it, with the
//! frame written back.

use jitlab_bytecode::{Flow, Instr, Opcode, Operand, Output};
use jitlab_runtime::{Str, Value};

use crate::call::frame::Frame;
use crate::generic::Site;
use crate::tier::Status;
use crate::{Function, Result, Vm};

pub trait OpcodeHook {
    fn before(&mut self, instruction: &Intercepted) -> Verdict;

    /// The request has ended.
    fn finish(&mut self) {}
}

pub enum Verdict {
    Continue,
    /// Skip the instruction, and give this as its result. A branch is taken if it is truthy.
    Replace(Value),
    Throw {
        class: String,
        message: String,
    },
}

/// Each with the opcodes that it wants.
pub type OpcodeHooks = Vec<(Vec<Opcode>, Box<dyn OpcodeHook>)>;

/// An instruction that is about to run.
pub struct Intercepted(Site);

impl Intercepted {
    pub fn function(&self) -> &'static Function {
        self.0.function()
    }

    pub fn instr(&self) -> &'static Instr {
        let linked = self.function().linked();
        &linked.bytecode.code[linked.pc_of(self.0.op) as usize]
    }

    /// Operand `a`, `b` or `c`, through any place or reference. Nothing if it is absent, undefined or not a PHP value.
    pub fn operand(&self, index: usize) -> Option<Value> {
        let (linked, operand) = (self.function().linked(), *self.instr().inputs().get(index)?);
        if let Operand::Temp(temp) | Operand::Peek(temp) = operand {
            let alive = linked.ownership().before(linked.pc_of(self.0.op));
            let kind = alive.iter().find(|owned| owned.temp == temp)?.kind;
            match kind {
                jitlab_bytecode::OwnedKind::Window => return None,
                jitlab_bytecode::OwnedKind::Place => {
                    // SAFETY: a place is valid until the instruction that consumes it has run.
                    return defined(unsafe { &*(self.0.peek(index).payload() as *const _) });
                }
                _ => {}
            }
        }
        self.0.has(index).then(|| defined(self.0.peek(index)))?
    }

    /// The function's defined variables, without the `$`.
    pub fn variables(&self) -> impl Iterator<Item = (&'static Str, Value)> {
        (0..).zip(&self.function().linked().variable_names).filter_map(|(index, name)| {
            // SAFETY: every variable is in the frame at a hooked instruction.
            Some((&**name, defined(unsafe { &*Frame::variable(self.0.frame, index) })?))
        })
    }
}

fn defined(value: &Value) -> Option<Value> {
    Some(value.copied()).filter(|value| !value.is_undef())
}

impl Vm {
    /// Call it before any code is loaded.
    pub fn set_opcode_hooks(&mut self, hooks: OpcodeHooks) {
        let opcodes: Vec<Opcode> = hooks.iter().flat_map(|(opcodes, _)| opcodes).copied().collect();
        self.engine.pipeline = self.engine.pipeline.clone().with_hooked(&opcodes);
        self.engine.opcode_hooks = hooks;
    }

    pub(crate) fn is_hooked(&self, opcode: Opcode) -> bool {
        self.engine.opcode_hooks.iter().any(|(opcodes, _)| opcodes.contains(&opcode))
    }

    /// Gives the instruction's status if a hook has taken it over. The first that does so is the last to be called.
    pub(crate) fn run_opcode_hooks(&mut self, site: Site) -> Option<Result<Status>> {
        let linked = site.function().linked();
        if linked.pc_of(site.op).checked_sub(1).is_some_and(|call| linked.bytecode.discards_result(call)) {
            // Some callees have released a discarded result already, and a hook must see the same on every engine.
            *site.slot(0) = Value::NULL;
        }
        let wanted = self.engine.opcode_hooks.iter_mut().filter(|(opcodes, _)| opcodes.contains(&site.op.opcode));
        let mut verdicts = wanted.map(|(_, hook)| hook.before(&Intercepted(site)));
        let verdict = verdicts.find(|verdict| !matches!(verdict, Verdict::Continue))?;
        self.release_operands(site);
        Some(match verdict {
            Verdict::Replace(value) => self.replace_instruction(site, value),
            Verdict::Throw { class, message } => self.throw_for_hook(&class, &message),
            Verdict::Continue => unreachable!("the search passed over it"),
        })
    }

    fn release_operands(&mut self, site: Site) {
        let linked = site.function().linked();
        let pc = linked.pc_of(site.op);
        let is_consumed = |temp| linked.bytecode.code[pc as usize].consumed().any(|consumed| consumed == temp);
        for owned in linked.ownership().before(pc).iter().filter(|owned| is_consumed(owned.temp)) {
            let slot = Frame::slot(site.frame, linked.bytecode.first_temp_slot() + owned.temp);
            // SAFETY: the instruction will not run, so nothing else consumes the temporary.
            unsafe { crate::errors::unwind::release_slot(slot, owned.kind) };
        }
    }

    fn replace_instruction(&mut self, site: Site, value: Value) -> Result<Status> {
        let info = site.op.opcode.info();
        match (info.flow, info.output) {
            _ if !site.op.opcode.is_replaceable() => {
                Err(self.error(format!("A hook cannot replace the opcode {}", info.name)))
            }
            (Flow::Branch, _) => Ok(if value.is_truthy() { Status::JUMP } else { Status::DONE }),
            (_, Output::Nothing) => Ok(Status::DONE),
            _ => site.store(self, value),
        }
    }

    fn throw_for_hook(&mut self, class: &str, message: &str) -> Result<Status> {
        let class = self.class(&class.into())?;
        if !class.is_throwable {
            return Err(self.error(format!("A hook cannot throw {}, which is not Throwable", class.display_name())));
        }
        let exception = self.construct(class, [message.into()])?;
        Err(self.throw(exception))
    }
}
