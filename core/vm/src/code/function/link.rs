//! Linking: turns a function's bytecode and literals into the instructions and values that run.

use std::cell::OnceCell;

use jitlab_bytecode as bytecode;
use jitlab_bytecode::{Literal, LiteralKey, Operand, Pc};
use jitlab_runtime::{Array, Key, Str, Value};

use super::{Function, Linked};
use crate::call::frame::Frame;
use crate::code::op::Op;
use crate::interpreter::Handler;
use crate::{Type, Vm};

impl Vm {
    /// Makes a PHP function's code ready to run. Most functions of a large program never need it.
    pub fn link(&mut self, function: &'static Function) -> &'static Linked {
        function.linked.get_or_init(|| {
            let bytecode = function.bytecode().expect("only PHP functions are linked");
            let claims = self.claims_to_verify(function);
            let ops = self.encode(bytecode, function, !claims.is_empty());
            function.code.set(ops.as_ptr());
            self.linked.push(function);
            if !function.is_variadic() && function.by_ref_mask == 0 && !function.announces_calls {
                function.plain_arity.set((function.required_count, function.param_count));
            }
            let variable_names = bytecode.variables.iter().map(|name| self.intern(name)).collect();
            Linked { bytecode, ops, variable_names, claims, ownership: OnceCell::new() }
        })
    }

    /// Lays out the instructions and then the literals in one block.
    fn encode(&mut self, code: &bytecode::Function, function: &Function, is_verified: bool) -> &'static [Op] {
        let literal_blocks = (code.literals.len() * size_of::<Value>()).div_ceil(size_of::<Op>());
        let ops = Box::leak(Box::<[Op]>::new_uninit_slice(code.code.len() + literal_blocks)).as_mut_ptr().cast::<Op>();
        let literals = ops.wrapping_add(code.code.len()).cast::<Value>();
        for (index, literal) in code.literals.iter().enumerate() {
            // SAFETY: the block has room for each literal.
            unsafe { literals.add(index).write(self.literal_value(literal)) };
        }
        let has_fast_paths = self.has_fast_paths;
        let choose = |pc: usize| match code.code.get(pc) {
            _ if !has_fast_paths => Handler::Complete,
            Some(instr) if !is_verified && !self.is_hooked(instr.op) => Handler::choose(code, pc as Pc),
            _ => Handler::Watched,
        };
        let handlers: Vec<_> = (0..=code.code.len()).map(choose).collect();
        for (pc, instr) in code.code.iter().enumerate() {
            let offset = |operand: Operand| match operand {
                Operand::Const(index) => {
                    ((code.code.len() - pc) * size_of::<Op>() + index as usize * size_of::<Value>()) as i32
                }
                _ => code.slot(operand).unwrap_or(0) as i32 * size_of::<Value>() as i32,
            };
            let op = Op {
                handler: handlers[pc].index_before(handlers[pc + 1]),
                is_hooked: self.is_hooked(instr.op),
                callee_flags: callee_flags(code, pc as Pc),
                opcode: instr.op,
                dst_kind: instr.dst.into(),
                kinds: instr.inputs().map(Into::into),
                dst: offset(instr.dst),
                inputs: instr.inputs().map(offset),
                x: function.accepted_tags(instr).unwrap_or(instr.x),
                target: if instr.op.jumps() { (instr.target as i32 - pc as i32) * size_of::<Op>() as i32 } else { 0 },
                cache: Default::default(),
                profile: Default::default(),
            };
            if let Some(ty) = function.checked_type(instr) {
                op.cache.data.set(self.prepare_class_check(function, ty));
            }
            // SAFETY: the block has room for each instruction.
            unsafe { ops.add(pc).write(op) };
        }
        // SAFETY: these are all written now, and the block is never freed.
        let ops = unsafe { std::slice::from_raw_parts_mut(ops, code.code.len()) };
        for (pc, instr) in code.code.iter().enumerate().filter(|_| has_fast_paths) {
            match instr.op {
                // Keys that wait for their values would break what is claimed of the array.
                bytecode::Opcode::NewArray if !is_verified => self.plan_array(code, ops, pc),
                bytecode::Opcode::Concat if instr.a != instr.dst => self.plan_string(code, ops, pc),
                _ => {}
            }
        }
        ops
    }

    pub(crate) fn literal_value(&mut self, literal: &Literal) -> Value {
        value_of(literal, &mut |bytes| self.intern(bytes))
    }
}

fn callee_flags(code: &bytecode::Function, pc: Pc) -> u8 {
    let instr = &code.code[pc as usize];
    let flags = match instr.op {
        _ if code.discards_result(pc) => Frame::DISCARDS_RESULT,
        _ if instr.may_give_reference() => Frame::WANTS_REF,
        _ => 0,
    };
    flags as u8
}

/// As [`Vm::literal_value`], without interning its strings.
pub(crate) fn plain_value(literal: &Literal) -> Value {
    value_of(literal, &mut |bytes| bytes.into())
}

fn value_of(literal: &Literal, string: &mut dyn FnMut(&[u8]) -> Str) -> Value {
    match literal {
        Literal::Null => Value::NULL,
        Literal::Bool(value) => (*value).into(),
        Literal::Int(value) => (*value).into(),
        Literal::Float(value) => (*value).into(),
        Literal::Str(bytes) => string(bytes).into(),
        Literal::Array(elements) => {
            let mut array = Array::with_capacity(elements.len());
            for (key, element) in elements.iter() {
                let value = value_of(element, string);
                match key {
                    LiteralKey::Int(index) => array.insert(*index, value),
                    LiteralKey::Str(name) => array.insert(Key::Str(&string(name)), value),
                }
            }
            array.into()
        }
    }
}

impl Function {
    /// The declared type that a `CheckParam` or `CheckReturn` checks against.
    pub fn checked_type(&self, instr: &bytecode::Instr) -> Option<&Type> {
        match (instr.op, instr.a) {
            (bytecode::Opcode::CheckParam, Operand::Var(index)) => self.param_types[index as usize].as_ref(),
            (bytecode::Opcode::CheckReturn, _) => self.return_type.as_ref(),
            _ => None,
        }
    }

    /// A type check's `x` when it runs: the tags that pass as they are.
    fn accepted_tags(&self, instr: &bytecode::Instr) -> Option<u32> {
        let checks_elements = instr.op == bytecode::Opcode::CheckParam && instr.a == Operand::Var(self.param_count);
        self.checked_type(instr).map(|ty| if checks_elements { 0 } else { ty.tags.bits().into() })
    }
}
