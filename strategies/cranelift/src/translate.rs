//! Translates a LIR function to Cranelift's IR. Both are SSA with block parameters, so only guards need new blocks.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self, AbiParam, AliasRegionData, BlockArg, InstBuilder, MemFlagsData, types};
use cranelift_codegen::isa::CallConv;
use jitlab_lir::{AliasClass, Call, Callee, Edge, Exit, Function, Memory, Op, Terminator, Type, Value, Width};

use crate::arithmetic;
use crate::module::Module;

/// The exit buffer overlaps none of LIR's classes, so it gets the next number.
const EXIT_BUFFER: AliasClass = AliasClass(AliasClass::COUNT);

pub fn translate(lir: &Function, func: &mut ir::Function, module: &mut Module) {
    let params = lir.block(Function::ENTRY).params.iter().map(|_| Type::I64);
    func.signature = signature(params, Some(Type::I64));
    let mut translator = Translator {
        lir,
        cursor: FuncCursor::new(func),
        module,
        values: vec![None; lir.value_types.len()],
        blocks: vec![None; lir.blocks.len()],
        exits: vec![None; lir.exits.len()],
        cold: false,
    };
    for block in lir.reverse_postorder() {
        translator.body(block);
    }
    translator.exit_blocks();
}

fn value_type(ty: Type) -> ir::Type {
    match ty {
        Type::Bool => types::I8,
        Type::I64 => types::I64,
        Type::F64 => types::F64,
    }
}

fn memory_type(width: Width) -> ir::Type {
    match width {
        Width::U8 => types::I8,
        Width::U16 => types::I16,
        Width::U32 => types::I32,
        Width::I64 | Width::F64 => value_type(width.value_type()),
    }
}

fn signature(params: impl Iterator<Item = Type>, returns: Option<Type>) -> ir::Signature {
    let param = |ty| AbiParam::new(value_type(ty));
    let (params, returns) = (params.map(param).collect(), returns.into_iter().map(param).collect());
    ir::Signature { params, returns, call_conv: CallConv::SystemV }
}

struct Translator<'a, 'memory> {
    lir: &'a Function,
    cursor: FuncCursor<'a>,
    module: &'a mut Module<'memory>,
    values: Vec<Option<ir::Value>>,
    blocks: Vec<Option<ir::Block>>,
    exits: Vec<Option<ir::Block>>,
    /// Whether the LIR block being translated is cold.
    cold: bool,
}

impl Translator<'_, '_> {
    fn value(&self, value: Value) -> ir::Value {
        self.values[value.index()].expect("a definition dominates its uses")
    }

    fn block(&mut self, block: jitlab_lir::Block) -> ir::Block {
        *self.blocks[block.index()].get_or_insert_with(|| {
            let dfg = &mut self.cursor.func.dfg;
            let made = dfg.make_block();
            for &param in &self.lir.block(block).params {
                self.values[param.index()] = Some(dfg.append_block_param(made, value_type(self.lir.type_of(param))));
            }
            made
        })
    }

    fn start(&mut self, block: ir::Block, cold: bool) {
        self.cursor.func.layout.append_block(block);
        if cold {
            self.cursor.func.layout.set_cold(block);
        }
        self.cursor.goto_bottom(block);
    }

    fn body(&mut self, block: jitlab_lir::Block) {
        let data = self.lir.block(block);
        self.cold = data.cold && block != Function::ENTRY;
        let start = self.block(block);
        self.start(start, self.cold);
        for inst in &data.insts {
            let value = self.instruction(&inst.op);
            if let Some(result) = inst.result {
                self.values[result.index()] = value;
            }
        }
        self.terminator(&data.terminator);
    }

    fn instruction(&mut self, op: &Op) -> Option<ir::Value> {
        let value = |value: Value| self.values[value.index()].expect("a definition dominates its uses");
        let cursor = &mut self.cursor;
        Some(match *op {
            Op::Int(int) => cursor.ins().iconst(types::I64, int),
            Op::Float(bits) => cursor.ins().f64const(ir::immediates::Ieee64::with_bits(bits)),
            Op::Bool(bool) => cursor.ins().iconst(types::I8, i64::from(bool)),
            Op::IntBinary(op, a, b) => arithmetic::int_binary(cursor, op, value(a), value(b)),
            Op::FloatBinary(op, a, b) => arithmetic::float_binary(cursor, op, value(a), value(b)),
            Op::Unary(op, a) => arithmetic::unary(cursor, op, value(a)),
            Op::IntCompare(test, a, b) => cursor.ins().icmp(arithmetic::int_condition(test), value(a), value(b)),
            Op::FloatCompare(test, a, b) => cursor.ins().fcmp(arithmetic::float_condition(test), value(a), value(b)),
            Op::Overflows(op, a, b) => arithmetic::overflowing(cursor, op, value(a), value(b)).1,
            Op::Checked(op, a, b, exit) => {
                let (result, overflowed) = arithmetic::overflowing(cursor, op, value(a), value(b));
                self.guard(overflowed, false, exit);
                result
            }
            Op::Select { condition, if_true, if_false } => {
                cursor.ins().select(value(condition), value(if_true), value(if_false))
            }
            Op::Load(memory) => self.load(memory),
            Op::Call(ref call) => self.call(call)?,
            Op::Store(memory, stored) => {
                self.store(memory, stored);
                return None;
            }
            Op::Guard { condition, expected, exit } => {
                self.guard(self.value(condition), expected, exit);
                return None;
            }
        })
    }

    /// Without `can_move`, so a load stays below the guards before it.
    fn flags(&mut self, class: AliasClass) -> MemFlagsData {
        let region = AliasRegionData { user_id: class.0.into(), description: "alias class".into() };
        MemFlagsData::trusted().with_alias_region(Some(self.cursor.func.dfg.alias_regions.insert(region)))
    }

    /// Extends in a step of its own, since Cranelift forwards a store only to a load of the same type.
    fn load(&mut self, memory: Memory) -> ir::Value {
        let (flags, base) = (self.flags(memory.class), self.value(memory.base));
        let loaded = self.cursor.ins().load(memory_type(memory.width), flags, base, memory.offset);
        if memory.width.bytes() < 8 { self.cursor.ins().uextend(types::I64, loaded) } else { loaded }
    }

    fn store(&mut self, memory: Memory, value: Value) {
        let (flags, base, mut value) = (self.flags(memory.class), self.value(memory.base), self.value(value));
        if memory.width.bytes() < 8 {
            value = self.cursor.ins().ireduce(memory_type(memory.width), value);
        }
        self.cursor.ins().store(flags, value, base, memory.offset);
    }

    /// Cranelift takes every call to read and write everything: it has no way to hear of a call's effects.
    fn call(&mut self, call: &Call) -> Option<ir::Value> {
        let args: Vec<_> = call.args.iter().map(|&arg| self.value(arg)).collect();
        let signature = signature(call.args.iter().map(|&arg| self.lir.type_of(arg)), call.returns);
        let signature = self.cursor.func.import_signature(signature);
        let inst = match call.callee {
            Callee::Address(address) if let Some(near) = self.module.import(self.cursor.func, address, signature) => {
                self.cursor.ins().call(near, &args)
            }
            Callee::Address(address) => {
                let target = self.cursor.ins().iconst(types::I64, address as i64);
                self.cursor.ins().call_indirect(signature, target, &args)
            }
            Callee::Indirect(target) => {
                let target = self.value(target);
                self.cursor.ins().call_indirect(signature, target, &args)
            }
        };
        self.cursor.func.dfg.inst_results(inst).first().copied()
    }

    fn guard(&mut self, condition: ir::Value, expected: bool, exit: Exit) {
        let dfg = &mut self.cursor.func.dfg;
        let (next, exit) = (dfg.make_block(), *self.exits[exit.index()].get_or_insert_with(|| dfg.make_block()));
        let (if_true, if_false) = if expected { (next, exit) } else { (exit, next) };
        self.cursor.ins().brif(condition, if_true, &[], if_false, &[]);
        self.start(next, self.cold);
    }

    fn exit_blocks(&mut self) {
        for (index, block) in std::mem::take(&mut self.exits).into_iter().enumerate() {
            if let Some(block) = block {
                self.start(block, true);
                self.leave(Exit(index as u32));
            }
        }
    }

    fn leave(&mut self, exit: Exit) {
        let (exit, flags) = (self.lir.exit(exit), self.flags(EXIT_BUFFER));
        let buffer = self.cursor.ins().iconst(types::I64, self.lir.exit_buffer as i64);
        for (slot, &value) in exit.values.iter().enumerate() {
            let mut word = self.value(value);
            if self.lir.type_of(value) == Type::Bool {
                word = self.cursor.ins().uextend(types::I64, word);
            }
            self.cursor.ins().store(flags, word, buffer, 8 * slot as i32);
        }
        let status = self.cursor.ins().iconst(types::I64, i64::from(exit.status));
        self.cursor.ins().return_(&[status]);
    }

    fn edge(&mut self, edge: &Edge) -> (ir::Block, Vec<BlockArg>) {
        (self.block(edge.block), edge.args.iter().map(|&arg| self.value(arg).into()).collect())
    }

    fn terminator(&mut self, terminator: &Terminator) {
        match *terminator {
            Terminator::Jump(ref edge) => {
                let (block, args) = self.edge(edge);
                self.cursor.ins().jump(block, &args);
            }
            Terminator::Branch(condition, [ref if_true, ref if_false]) => {
                let (condition, if_true, if_false) = (self.value(condition), self.edge(if_true), self.edge(if_false));
                self.cursor.ins().brif(condition, if_true.0, &if_true.1, if_false.0, &if_false.1);
            }
            Terminator::Switch(index, ref edges) => self.switch(self.value(index), edges),
            Terminator::Return(value) => {
                let value = self.value(value);
                self.cursor.ins().return_(&[value]);
            }
            Terminator::Exit(exit) => self.leave(exit),
            Terminator::Unreachable => _ = self.cursor.ins().trap(ir::TrapCode::unwrap_user(1)),
        }
    }

    fn switch(&mut self, index: ir::Value, edges: &[Edge]) {
        let target = |edge| {
            let (block, args) = self.edge(edge);
            self.cursor.func.dfg.block_call(block, &args)
        };
        let targets: Vec<_> = edges.iter().map(target).collect();
        let (default, cases) = targets.split_last().expect("a switch has an edge");
        let table = self.cursor.func.create_jump_table(ir::JumpTableData::new(*default, cases));
        // A table takes a 32-bit index.
        let limit = self.cursor.ins().iconst(types::I64, cases.len() as i64);
        let index = self.cursor.ins().umin(index, limit);
        let index = self.cursor.ins().ireduce(types::I32, index);
        self.cursor.ins().br_table(index, table);
    }
}
