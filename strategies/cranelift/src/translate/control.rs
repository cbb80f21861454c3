//! Guards, exits and terminators.

use cranelift_codegen::ir::{self, BlockArg, InstBuilder, types};
use jitlab_lir::{AliasClass, Edge, Exit, Terminator, Type, Value};

use super::{Translator, arithmetic};

/// The exit buffer overlaps none of LIR's classes, so it gets the next number.
const EXIT_BUFFER: AliasClass = AliasClass(AliasClass::COUNT);

impl Translator<'_, '_> {
    pub(super) fn guard(&mut self, condition: ir::Value, expected: bool, exit: Exit) {
        let next = self.builder.create_block();
        let exit = *self.exits[exit.index()].get_or_insert_with(|| self.builder.create_block());
        let (if_true, if_false) = if expected { (next, exit) } else { (exit, next) };
        self.builder.ins().brif(condition, if_true, &[], if_false, &[]);
        self.builder.seal_block(next);
        self.start(next);
    }

    /// The exits share one `return`, since Cranelift copies the whole epilogue to each.
    pub(super) fn exit_blocks(&mut self) {
        self.cold = true;
        let used =
            (0..).map(Exit).zip(std::mem::take(&mut self.exits)).filter_map(|(exit, block)| Some((exit, block?)));
        let (exits, mut blocks): (Vec<Exit>, Vec<ir::Block>) = used.unzip();
        if exits.is_empty() {
            return;
        }
        let groups = self.lir.exit_stores(&exits);
        // The shared groups take the status as a parameter, and so does the epilogue after them.
        for _ in exits.len()..=groups.len() {
            let block = *blocks.push_mut(self.builder.create_block());
            self.builder.append_block_param(block, types::I64);
        }
        for (index, &block) in blocks.iter().enumerate() {
            self.builder.seal_block(block);
            self.start(block);
            let status = match exits.get(index) {
                Some(&exit) => self.status(exit),
                None => self.builder.block_params(block)[0],
            };
            if let Some(group) = groups.get(index) {
                self.store_exit_values(group.stores.iter().copied());
                self.builder.ins().jump(blocks[group.next.unwrap_or(groups.len())], &[status.into()]);
            } else {
                self.builder.ins().return_(&[status]);
            }
        }
    }

    fn status(&mut self, exit: Exit) -> ir::Value {
        self.builder.ins().iconst(types::I64, i64::from(self.lir.exit(exit).status))
    }

    fn store_exit_values(&mut self, stores: impl Iterator<Item = (usize, Value)>) {
        let flags = self.flags(EXIT_BUFFER);
        let buffer = self.builder.ins().iconst(types::I64, self.lir.exit_buffer as i64);
        for (slot, value) in stores {
            let mut word = self.value(value);
            if self.lir.type_of(value) == Type::Bool {
                word = self.builder.ins().uextend(types::I64, word);
            }
            self.builder.ins().store(flags, word, buffer, 8 * slot as i32);
        }
    }

    fn edge(&mut self, edge: &Edge) -> (ir::Block, Vec<BlockArg>) {
        (self.block(edge.block), edge.args.iter().map(|&arg| self.value(arg).into()).collect())
    }

    pub(super) fn terminator(&mut self, terminator: &Terminator) {
        match *terminator {
            Terminator::Jump(ref edge) => {
                let (block, args) = self.edge(edge);
                self.builder.ins().jump(block, &args);
            }
            Terminator::Branch(condition, ref edges) => self.branch(condition, edges),
            Terminator::Switch(index, ref edges) => {
                let index = self.value(index);
                self.switch(index, edges);
            }
            Terminator::Return(value) => {
                let value = self.value(value);
                self.builder.ins().return_(&[value]);
            }
            Terminator::Exit(exit) => {
                self.store_exit_values(self.lir.exit(exit).values.iter().copied().enumerate());
                let status = self.status(exit);
                self.builder.ins().return_(&[status]);
            }
            Terminator::Unreachable => _ = self.builder.ins().trap(ir::TrapCode::unwrap_user(1)),
        }
    }

    /// Cranelift lays out the false side first. If that side leaves a loop, it lands in the middle of the loop.
    fn branch(&mut self, condition: Value, edges: &[Edge; 2]) {
        let (mut condition, mut edges) = self.choice(condition, edges.each_ref());
        let [true_depth, false_depth] = edges.map(|edge| self.loop_depths[edge.block.index()]);
        if true_depth > false_depth
            && let Some(opposite) = arithmetic::opposite(self.builder, condition)
        {
            condition = opposite;
            edges.reverse();
        }
        let [if_true, if_false] = edges.map(|edge| self.edge(edge));
        self.builder.ins().brif(condition, if_true.0, &if_true.1, if_false.0, &if_false.1);
    }

    fn switch(&mut self, index: ir::Value, edges: &[Edge]) {
        let target = |edge| {
            let (block, args) = self.edge(edge);
            self.builder.func.dfg.block_call(block, &args)
        };
        let targets: Vec<_> = edges.iter().map(target).collect();
        let (default, cases) = targets.split_last().expect("a switch has an edge");
        let table = self.builder.create_jump_table(ir::JumpTableData::new(*default, cases));
        // A table takes a 32-bit index.
        let limit = self.builder.ins().iconst(types::I64, cases.len() as i64);
        let index = self.builder.ins().umin(index, limit);
        let index = self.builder.ins().ireduce(types::I32, index);
        self.builder.ins().br_table(index, table);
    }
}
