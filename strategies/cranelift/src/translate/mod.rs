//! Translates a LIR function to Cranelift's IR. Both are SSA with block parameters, so only guards need new blocks.

mod arithmetic;
mod control;
mod memory;

use cranelift_codegen::ir::{self, AbiParam, InstBuilder, types};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, Variable};
use jitlab_lir::{Block, Function, Op, Type, UnaryOp, Value};
use jitlab_machine::Reach;

use crate::cold_calls::{self, Saves};
use crate::loops;

pub fn translate(lir: &Function, builder: &mut FunctionBuilder, reach: Reach) {
    let params = lir.block(Function::ENTRY).params.iter().map(|_| Type::I64);
    builder.func.signature = signature(params, Some(Type::I64));
    let order = lir.reverse_postorder();
    let saves = cold_calls::plan(lir, &order);
    let mut bindings = vec![Binding::Pending; lir.value_types.len()];
    for &value in saves.values().flatten() {
        if let Binding::Pending = bindings[value.index()] {
            bindings[value.index()] = Binding::Renamed(builder.declare_var(value_type(lir.type_of(value))));
        }
    }

    let mut translator = Translator {
        lir,
        builder,
        reach,
        saves: &saves,
        loop_depths: loops::depths(lir, &order),
        bindings,
        negations: vec![None; lir.value_types.len()],
        blocks: vec![None; lir.blocks.len()],
        exits: vec![None; lir.exits.len()],
        save_slots: Vec::new(),
        cold: false,
    };
    for block in order {
        translator.body(block);
    }
    translator.exit_blocks();
    builder.seal_all_blocks();
}

fn value_type(ty: Type) -> ir::Type {
    match ty {
        Type::Bool => types::I8,
        Type::I64 => types::I64,
        Type::F64 => types::F64,
    }
}

fn signature(params: impl Iterator<Item = Type>, returns: Option<Type>) -> ir::Signature {
    let param = |ty| AbiParam::new(value_type(ty));
    let params = params.map(param).collect();
    let returns = returns.into_iter().map(param).collect();
    ir::Signature { params, returns, call_conv: CallConv::SystemV }
}

#[derive(Clone, Copy)]
enum Binding {
    Pending,
    Single(ir::Value),
    /// Saved around a cold call. Each reload defines the variable again, and the builder adds the block parameters.
    Renamed(Variable),
}

struct Translator<'a, 'func> {
    lir: &'a Function,
    builder: &'a mut FunctionBuilder<'func>,
    reach: Reach,
    saves: &'a Saves,
    loop_depths: Vec<u32>,
    bindings: Vec<Binding>,
    /// The operand of each `Not`.
    negations: Vec<Option<Value>>,
    blocks: Vec<Option<ir::Block>>,
    exits: Vec<Option<ir::Block>>,
    /// Shared by all cold calls.
    save_slots: Vec<ir::StackSlot>,
    /// Whether the LIR block being translated is cold.
    cold: bool,
}

impl Translator<'_, '_> {
    fn value(&mut self, value: Value) -> ir::Value {
        match self.bindings[value.index()] {
            Binding::Single(made) => made,
            Binding::Renamed(variable) => self.builder.use_var(variable),
            Binding::Pending => unreachable!("a definition dominates its uses"),
        }
    }

    fn bind(&mut self, value: Value, made: ir::Value) {
        match &mut self.bindings[value.index()] {
            Binding::Renamed(variable) => self.builder.def_var(*variable, made),
            binding => *binding = Binding::Single(made),
        }
    }

    /// Strips the negations off a condition by swapping the choices. Cranelift would compute a negated float test.
    fn choice<T>(&mut self, mut condition: Value, mut choices: [T; 2]) -> (ir::Value, [T; 2]) {
        while let Some(operand) = self.negations[condition.index()] {
            condition = operand;
            choices.reverse();
        }
        (self.value(condition), choices)
    }

    fn block(&mut self, block: Block) -> ir::Block {
        *self.blocks[block.index()].get_or_insert_with(|| {
            let made = self.builder.create_block();
            for &param in &self.lir.block(block).params {
                self.builder.append_block_param(made, value_type(self.lir.type_of(param)));
            }
            made
        })
    }

    fn start(&mut self, block: ir::Block) {
        self.builder.switch_to_block(block);
        if self.cold {
            self.builder.set_cold_block(block);
        }
    }

    fn body(&mut self, block: Block) {
        let data = self.lir.block(block);
        let start = self.block(block);
        let is_exit = matches!(data.terminator, jitlab_lir::Terminator::Exit(_));
        self.cold = (data.cold || is_exit) && block != Function::ENTRY;
        self.start(start);
        for (index, &param) in data.params.iter().enumerate() {
            self.bind(param, self.builder.block_params(start)[index]);
        }
        for (position, inst) in data.insts.iter().enumerate() {
            let made = self.instruction(&inst.op, self.saves.get(&(block, position)).map_or(&[], Vec::as_slice));
            if let Some((result, made)) = inst.result.zip(made) {
                self.bind(result, made);
                if let Op::Unary(UnaryOp::Not, operand) = inst.op {
                    self.negations[result.index()] = Some(operand);
                }
            }
        }
        self.terminator(&data.terminator);
    }

    /// `saved` is for a call: see [`cold_calls`].
    fn instruction(&mut self, op: &Op, saved: &[Value]) -> Option<ir::Value> {
        Some(match *op {
            Op::Int(int) => self.builder.ins().iconst(types::I64, int),
            Op::Float(bits) => self.builder.ins().f64const(ir::immediates::Ieee64::with_bits(bits)),
            Op::Bool(bool) => self.builder.ins().iconst(types::I8, i64::from(bool)),
            Op::IntBinary(op, a, b) => self.binary(arithmetic::int_binary, op, a, b),
            Op::FloatBinary(op, a, b) => self.binary(arithmetic::float_binary, op, a, b),
            Op::IntCompare(condition, a, b) => self.binary(arithmetic::int_compare, condition, a, b),
            Op::FloatCompare(condition, a, b) => self.binary(arithmetic::float_compare, condition, a, b),
            Op::Overflows(op, a, b) => self.binary(arithmetic::overflowing, op, a, b).1,
            Op::Checked(op, a, b, exit) => {
                let (result, overflowed) = self.binary(arithmetic::overflowing, op, a, b);
                self.guard(overflowed, false, exit);
                result
            }
            Op::Unary(op, a) => {
                let a = self.value(a);
                arithmetic::unary(self.builder, op, a)
            }
            Op::Select { condition, if_true, if_false } => {
                let (condition, choices) = self.choice(condition, [if_true, if_false]);
                let [if_true, if_false] = choices.map(|choice| self.value(choice));
                self.builder.ins().select(condition, if_true, if_false)
            }
            Op::Load(memory) => self.load(memory),
            Op::Call(ref call) => self.call(call, saved)?,
            Op::Store(memory, value) => {
                self.store(memory, value);
                return None;
            }
            Op::Guard { condition, expected, exit } => {
                let (condition, [expected, _]) = self.choice(condition, [expected, !expected]);
                self.guard(condition, expected, exit);
                return None;
            }
        })
    }

    fn binary<O, R>(
        &mut self,
        build: fn(&mut FunctionBuilder, O, ir::Value, ir::Value) -> R,
        op: O,
        a: Value,
        b: Value,
    ) -> R {
        let a = self.value(a);
        let b = self.value(b);
        build(self.builder, op, a, b)
    }
}
