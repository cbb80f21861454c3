//! Translates a LIR function to LLVM's IR. Block parameters become phis, and each guard splits its block.

mod arithmetic;
mod control;
mod memory;

use inkwell::attributes::AttributeLoc;
use inkwell::basic_block::BasicBlock;
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::types::{BasicType, BasicTypeEnum};
use inkwell::values::{BasicValueEnum, FloatValue, FunctionValue, IntValue, PhiValue, PointerValue};
use jitlab_lir::{Block, Function, IntOp, Op, Type, Value};

use crate::effects::{Effects, attribute};
use crate::link::symbol_at;
use crate::{CPU, ENTRY};

type Built<T = ()> = Result<T, BuilderError>;

pub fn translate<'ctx>(lir: &Function, context: &'ctx Context, module: &Module<'ctx>) -> Built {
    let params = &lir.block(Function::ENTRY).params;
    let word = context.i64_type();
    let mut types = vec![word.into(); params.len()];
    types[..lir.readable_bytes.len()].fill(context.ptr_type(Default::default()).into());
    let function = module.add_function(ENTRY, word.fn_type(&types, false), None);
    for (index, &bytes) in (0..).zip(&lir.readable_bytes) {
        function.add_attribute(AttributeLoc::Param(index), attribute(context, "dereferenceable", bytes.into()));
        function.add_attribute(AttributeLoc::Param(index), attribute(context, "align", 8));
    }
    function.add_attribute(AttributeLoc::Function, attribute(context, "nounwind", 0));
    function.add_attribute(AttributeLoc::Function, context.create_string_attribute("target-cpu", CPU));

    let mut translator = Translator {
        lir,
        context,
        module,
        function,
        // As a plain number, its address would be built again for each store.
        exit_buffer: module.add_global(word.array_type(0), None, &symbol_at(lir.exit_buffer)).as_pointer_value(),
        pointers: vec![None; lir.value_types.len()],
        is_cold: false,
        builder: context.create_builder(),
        effects: Effects::new(context),
        values: vec![None; lir.value_types.len()],
        blocks: vec![None; lir.blocks.len()],
        exits: vec![None; lir.exits.len()],
    };
    let order = lir.reverse_postorder();
    order.iter().try_for_each(|&block| translator.declare(block))?;
    order.iter().try_for_each(|&block| translator.body(block))?;
    translator.exit_blocks()
}

struct Translator<'a, 'ctx> {
    lir: &'a Function,
    context: &'ctx Context,
    module: &'a Module<'ctx>,
    function: FunctionValue<'ctx>,
    exit_buffer: PointerValue<'ctx>,
    builder: Builder<'ctx>,
    effects: Effects<'ctx>,
    values: Vec<Option<BasicValueEnum<'ctx>>>,
    /// The integers that are known to be addresses, as the pointers that they come from.
    pointers: Vec<Option<PointerValue<'ctx>>>,
    /// Whether the block that is being translated is.
    is_cold: bool,
    blocks: Vec<Option<(BasicBlock<'ctx>, Vec<PhiValue<'ctx>>)>>,
    exits: Vec<Option<BasicBlock<'ctx>>>,
}

impl<'ctx> Translator<'_, 'ctx> {
    fn value_type(&self, ty: Type) -> BasicTypeEnum<'ctx> {
        match ty {
            Type::Bool => self.context.bool_type().as_basic_type_enum(),
            Type::I64 => self.context.i64_type().as_basic_type_enum(),
            Type::F64 => self.context.f64_type().as_basic_type_enum(),
        }
    }

    fn value(&self, value: Value) -> BasicValueEnum<'ctx> {
        self.values[value.index()].expect("a definition dominates its uses")
    }

    /// An `I64` or a `Bool`.
    fn int(&self, value: Value) -> IntValue<'ctx> {
        self.value(value).into_int_value()
    }

    fn float(&self, value: Value) -> FloatValue<'ctx> {
        self.value(value).into_float_value()
    }

    fn constant(&self, bits: u64) -> IntValue<'ctx> {
        self.context.i64_type().const_int(bits, false)
    }

    fn block(&self, block: Block) -> &(BasicBlock<'ctx>, Vec<PhiValue<'ctx>>) {
        self.blocks[block.index()].as_ref().expect("reachable blocks are declared first")
    }

    fn declare(&mut self, block: Block) -> Built {
        let start = self.context.append_basic_block(self.function, "");
        self.builder.position_at_end(start);
        let mut phis = Vec::new();
        for (index, &param) in self.lir.block(block).params.iter().enumerate() {
            self.values[param.index()] = if block == Function::ENTRY {
                let argument = self.function.get_nth_param(index as u32).expect("the function has this parameter");
                Some(self.word_of(param, argument)?)
            } else {
                let phi = self.builder.build_phi(self.value_type(self.lir.type_of(param)), "")?;
                Some(phis.push_mut(phi).as_basic_value())
            };
        }
        self.blocks[block.index()] = Some((start, phis));
        Ok(())
    }

    /// Gives a value as an integer, and remembers it if it is a pointer.
    fn word_of(&mut self, value: Value, given: BasicValueEnum<'ctx>) -> Built<BasicValueEnum<'ctx>> {
        let BasicValueEnum::PointerValue(pointer) = given else { return Ok(given) };
        self.pointers[value.index()] = Some(pointer);
        Ok(self.builder.build_ptr_to_int(pointer, self.context.i64_type(), "")?.into())
    }

    fn body(&mut self, block: Block) -> Built {
        let data = self.lir.block(block);
        self.is_cold = data.cold;
        self.builder.position_at_end(self.block(block).0);
        for inst in &data.insts {
            let value = self.instruction(&inst.op)?;
            if let Some((result, value)) = inst.result.zip(value) {
                self.values[result.index()] = Some(self.word_of(result, value)?);
            }
        }
        self.terminator(&data.terminator)
    }

    fn instruction(&mut self, op: &Op) -> Built<Option<BasicValueEnum<'ctx>>> {
        Ok(Some(match *op {
            Op::Int(int) => self.constant(int as u64).into(),
            Op::Float(bits) => self.builder.build_bit_cast(self.constant(bits), self.context.f64_type(), "")?,
            Op::Bool(bool) => self.context.bool_type().const_int(bool.into(), false).into(),
            Op::IntBinary(IntOp::Add, a, b) if let Some(base) = self.pointers[a.index()] => {
                self.displaced(base, self.int(b))?.into()
            }
            Op::IntBinary(op, a, b) => self.int_binary(op, self.int(a), self.int(b))?.into(),
            Op::FloatBinary(op, a, b) => self.float_binary(op, self.float(a), self.float(b))?.into(),
            Op::Unary(op, a) => self.unary(op, a)?,
            Op::IntCompare(condition, a, b) => self.int_compare(condition, self.int(a), self.int(b))?.into(),
            Op::FloatCompare(condition, a, b) => self.float_compare(condition, self.float(a), self.float(b))?.into(),
            Op::Overflows(op, a, b) => self.overflowing(op, a, b)?.1.into(),
            Op::Checked(op, a, b, exit) => {
                let (result, overflowed) = self.overflowing(op, a, b)?;
                self.guard(overflowed, false, exit)?;
                result
            }
            Op::Select { condition, if_true, if_false } => {
                self.builder.build_select(self.int(condition), self.value(if_true), self.value(if_false), "")?
            }
            Op::Load(memory) => self.load(memory)?,
            Op::Store(memory, value) => return self.store(memory, value).map(|()| None),
            Op::Call(ref call) => return self.call(call),
            Op::Guard { condition, expected, exit } => {
                return self.guard(self.int(condition), expected, exit).map(|()| None);
            }
        }))
    }
}
