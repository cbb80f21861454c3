//! Linking: turns a function's bytecode and literals into the instructions and values that run.

use std::cell::OnceCell;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use jitlab_bytecode as bytecode;
use jitlab_bytecode::{FunctionFlags, Literal, LiteralKey, Opcode, Operand, Ownership, Pc, Role};
use jitlab_runtime::memory::heap;
use jitlab_runtime::{Array, Key, Str, Value};

use super::{Function, Linked};
use crate::call::frame::FrameFlags;
use crate::code::cache::{Cache, Fallback, GlobalName};
use crate::code::op::{ClassOperand, Op};
use crate::coroutine::generator;
use crate::engine::cache::CodeCache;
use crate::engine::units::Unit;
use crate::interpreter::Handler;
use crate::{RequestSlot, Type, Vm};

/// Owns a function's instructions, and the literals that follow them.
pub(super) struct CodeBlock {
    memory: NonNull<[MaybeUninit<Op>]>,
    op_count: usize,
    literal_count: usize,
}

impl CodeBlock {
    /// The caller writes each instruction and each literal.
    fn new(code: &bytecode::Function) -> Self {
        let (op_count, literal_count) = (code.code.len(), code.literals.len());
        let length = op_count + (literal_count * size_of::<Value>()).div_ceil(size_of::<Op>());
        Self { memory: Box::leak(Box::new_uninit_slice(length)).into(), op_count, literal_count }
    }

    fn ops(&self) -> *mut [Op] {
        std::ptr::slice_from_raw_parts_mut(self.memory.as_ptr().cast(), self.op_count)
    }

    fn literals(&self) -> *mut [Value] {
        let first = self.memory.as_ptr().cast::<Op>().wrapping_add(self.op_count);
        std::ptr::slice_from_raw_parts_mut(first.cast(), self.literal_count)
    }
}

impl Drop for CodeBlock {
    fn drop(&mut self) {
        // SAFETY: linking has written all of them, and the memory is a leaked box.
        unsafe {
            self.ops().drop_in_place();
            self.literals().drop_in_place();
            drop(Box::from_raw(self.memory.as_ptr()));
        }
    }
}

impl Vm {
    /// Makes a PHP function's code ready to run. Most functions of a large program never need it.
    ///
    /// The optimizer may make calls, so nothing may lie above the top of the stack.
    #[inline]
    pub fn link(&mut self, function: &'static Function) -> &'static Linked {
        function.linked.get().unwrap_or_else(|| {
            let linked = function.linked.get_or_init(|| heap::without_limit(|| self.link_anew(function)));
            self.with_tier(|tier, vm| tier.note_linked(vm, function));
            linked
        })
    }

    #[cold]
    fn link_anew(&mut self, function: &'static Function) -> Linked {
        let (unit, id) = function.unit().zip(function.id()).expect("only PHP functions are linked");
        let bytecode = self.optimized(unit, id);
        let claims = self.claims_to_verify(function);
        let block = self.encode(unit, bytecode, function, !claims.is_empty());
        // SAFETY: the instructions are written, and the block lasts as long as the function.
        let ops = unsafe { &*block.ops() };
        function.code.set(ops.as_ptr());
        self.engine.cache.linked.push(function);
        if function.has_plain_frame() && function.by_ref_mask == 0 {
            function.plain_arity.set([function.required_count, function.param_count]);
        }
        let variable_names = bytecode.variables.iter().map(|name| self.engine.intern(name)).collect();
        let shared_statics = bytecode.statics.iter().filter(|_| !function.flags.contains(FunctionFlags::CLOSURE));
        let statics = shared_statics.map(|_| self.allocate_slot_for(unit)).collect();
        let changes_rest = function.is_variadic() && may_change_variable(bytecode, function.param_count);
        let ownership = OnceCell::new();
        Linked { bytecode, ops, variable_names, statics, claims, changes_rest, ownership, _block: block }
    }

    fn encode(&mut self, unit: &Unit, code: &bytecode::Function, function: &Function, is_verified: bool) -> CodeBlock {
        let block = CodeBlock::new(code);
        for (index, literal) in code.literals.iter().enumerate() {
            // SAFETY: the block has room for each literal.
            unsafe { block.literals().cast::<Value>().add(index).write(self.engine.cache.lasting_value(literal)) };
        }
        let has_fast_paths = self.engine.has_fast_paths;
        let choose = |pc: usize| match code.code.get(pc) {
            _ if !has_fast_paths => Handler::Complete,
            Some(instr) if !is_verified && !self.is_hooked(instr.op) => Handler::choose(code, pc as Pc),
            _ => Handler::Watched,
        };
        let ownership = code.flags.contains(FunctionFlags::GENERATOR).then(|| Ownership::of(code));
        let handlers: Vec<_> = (0..=code.code.len()).map(choose).collect();
        for (pc, instr) in code.code.iter().enumerate() {
            let offset = |operand: Operand| match operand {
                Operand::Const(index) => {
                    ((code.code.len() - pc) * size_of::<Op>() + index as usize * size_of::<Value>()) as i32
                }
                _ => code.slot(operand).unwrap_or(0) as i32 * size_of::<Value>() as i32,
            };
            let target = match instr.op.jumps() {
                true => (instr.target as i32 - pc as i32) * size_of::<Op>() as i32,
                false => self.class_operand(code, instr).encode(),
            };
            let mut op = Op {
                handler: handlers[pc].index_before(handlers[pc + 1]),
                is_hooked: self.is_hooked(instr.op),
                callee_flags: callee_flags(code, pc as Pc).bits() as u8,
                opcode: instr.op,
                dst_kind: instr.dst.into(),
                kinds: instr.inputs().map(Into::into),
                dst: offset(instr.dst),
                inputs: instr.inputs().map(offset),
                x: function.accepted_tags(instr).unwrap_or(instr.x),
                target,
                cache: Cache::empty_for(instr.op),
                profile: Default::default(),
            };
            if let (Opcode::StartGenerator | Opcode::Yield | Opcode::YieldFrom, Some(ownership)) =
                (instr.op, &ownership)
            {
                op.x = generator::slots_in_use(code, ownership.before(pc as Pc));
            }
            if let Some((check, ty)) = op.type_check_mut().zip(function.checked_type(instr)) {
                check.classes = self.prepare_class_check(unit, function, ty);
            }
            if let Some(named) = op.named_function_mut() {
                named.name = self.global_name(unit, code, instr, Self::function_slot);
            }
            if let Some(name) = op.named_constant_mut() {
                *name = self.global_name(unit, code, instr, Self::constant_slot);
            }
            // SAFETY: the block has room for each instruction.
            unsafe { block.ops().cast::<Op>().add(pc).write(op) };
        }
        // SAFETY: these are all written now.
        let ops = unsafe { &mut *block.ops() };
        for (pc, instr) in code.code.iter().enumerate().filter(|_| has_fast_paths) {
            match instr.op {
                // Keys that wait for their values would break what is claimed of the array.
                Opcode::NewArray if !is_verified => self.plan_array(code, ops, pc),
                Opcode::Concat if instr.a != instr.dst => self.plan_string(code, ops, pc),
                _ => {}
            }
        }
        block
    }

    fn class_operand(&mut self, code: &bytecode::Function, instr: &bytecode::Instr) -> ClassOperand {
        let operand = match instr.op {
            Opcode::InstanceOf => instr.b,
            Opcode::New | Opcode::InitStaticMethod | Opcode::GetClassConstant => instr.a,
            Opcode::GetStaticProp | Opcode::GetStaticPropQuiet | Opcode::StaticPropPlace => instr.a,
            _ => Operand::None,
        };
        match literal_name(code, operand) {
            Some(b"self") => ClassOperand::Scope,
            Some(b"parent") => ClassOperand::Parent,
            Some(b"static") => ClassOperand::Called,
            Some(name) => ClassOperand::Named(self.class_slot(name)),
            None => ClassOperand::Computed,
        }
    }

    /// Operand `a` is the name, and `b` any fallback.
    fn global_name<T>(
        &mut self,
        unit: &Unit,
        code: &bytecode::Function,
        instr: &bytecode::Instr,
        slot_of: fn(&mut Self, &[u8]) -> RequestSlot<T>,
    ) -> GlobalName<T> {
        let slot = slot_of(self, literal_name(code, instr.a).expect("the name is a literal"));
        let fallback = literal_name(code, instr.b)
            .map(|name| Fallback { slot: slot_of(self, name), is_taken: self.allocate_slot_for(unit) });
        GlobalName { slot, fallback }
    }
}

fn literal_name(code: &bytecode::Function, operand: Operand) -> Option<&[u8]> {
    match code.literal(operand) {
        Some(Literal::Str(name)) => Some(name),
        _ => None,
    }
}

fn callee_flags(code: &bytecode::Function, pc: Pc) -> FrameFlags {
    let instr = &code.code[pc as usize];
    let mut flags = match instr.op {
        _ if code.discards_result(pc) => FrameFlags::DISCARDS_RESULT,
        _ if instr.calls_for_reference() => FrameFlags::WANTS_REF,
        _ => FrameFlags::empty(),
    };
    flags.set(FrameFlags::HIDDEN, instr.op.is_call() && instr.hides_callee);
    flags
}

/// Apart from coercing it to its declared type.
fn may_change_variable(code: &bytecode::Function, index: u32) -> bool {
    let variable = Operand::Var(index);
    let changes = |instr: &bytecode::Instr| {
        let mut uses = instr.inputs().into_iter().zip(instr.op.info().roles);
        instr.dst == variable || uses.any(|used| matches!(used, (it, Role::Place | Role::Variable) if it == variable))
    };
    code.flags.contains(FunctionFlags::DYNAMIC_VARIABLES)
        || code.code.iter().any(|instr| instr.op != Opcode::CheckParam && changes(instr))
}

impl CodeCache {
    /// The literal's value in the arena, where it outlives requests.
    pub(crate) fn lasting_value(&mut self, literal: &Literal) -> Value {
        match literal {
            Literal::Str(bytes) => self.arena.intern(bytes).into(),
            Literal::Array(elements) => {
                let array = array_of(elements, |literal| self.lasting_value(literal));
                self.arena.keep_array(&array).into()
            }
            _ => plain_value(literal),
        }
    }
}

/// The literal's value on the request's heap.
pub(crate) fn plain_value(literal: &Literal) -> Value {
    match literal {
        Literal::Null => Value::NULL,
        Literal::Bool(value) => (*value).into(),
        Literal::Int(value) => (*value).into(),
        Literal::Float(value) => (*value).into(),
        Literal::Str(bytes) => Str::from(&bytes[..]).into(),
        Literal::Array(elements) => array_of(elements, plain_value).into(),
    }
}

fn array_of(elements: &[(LiteralKey, Literal)], mut value_of: impl FnMut(&Literal) -> Value) -> Array {
    let mut array = Array::with_capacity(elements.len());
    for (key, element) in elements {
        let value = value_of(element);
        match key {
            LiteralKey::Int(index) => array.insert(*index, value),
            LiteralKey::Str(name) => {
                let name = value_of(&Literal::Str(name.clone()));
                array.insert(Key::Str(name.as_str().expect("it is a string's value")), value);
            }
        }
    }
    array
}

impl Function {
    /// The declared type that a `CheckParam` or `CheckReturn` checks against.
    pub fn checked_type(&self, instr: &bytecode::Instr) -> Option<&Type> {
        match (instr.op, instr.a) {
            (Opcode::CheckParam, Operand::Var(index)) => self.param_types[index as usize].as_ref(),
            (Opcode::CheckReturn, _) => self.return_type.as_ref(),
            _ => None,
        }
    }

    /// A type check's `x` when it runs: the tags that pass as they are.
    fn accepted_tags(&self, instr: &bytecode::Instr) -> Option<u32> {
        let checks_elements = instr.op == Opcode::CheckParam && instr.a == Operand::Var(self.param_count);
        self.checked_type(instr).map(|ty| if checks_elements { 0 } else { ty.tags.bits().into() })
    }
}
