//! Guards, exits and terminators, with branch weights that keep cold code out of the way.

use inkwell::basic_block::BasicBlock;
use inkwell::values::{InstructionValue, IntValue};
use jitlab_lir::{Edge, Exit, Terminator, Type};

use super::{Built, Translator};
use crate::effects::{attach, named_node};

/// How many times a hot edge is taken for each time that a cold one is.
const HOT_WEIGHT: u64 = 1 << 20;

impl<'ctx> Translator<'_, 'ctx> {
    fn current_block(&self) -> BasicBlock<'ctx> {
        self.builder.get_insert_block().expect("the builder is in a block")
    }

    fn next_block(&self) -> BasicBlock<'ctx> {
        self.context.insert_basic_block_after(self.current_block(), "")
    }

    /// `cold` has an entry for each successor. If they are all alike, LLVM's own guesses are better than none.
    fn weigh(&self, branch: InstructionValue<'ctx>, cold: &[bool]) {
        if cold.contains(&true) && cold.contains(&false) {
            let weight = |&cold| self.context.i32_type().const_int(if cold { 1 } else { HOT_WEIGHT }, false).into();
            let weights: Vec<_> = cold.iter().map(weight).collect();
            attach(self.context, branch, "prof", named_node(self.context, "branch_weights", &weights));
        }
    }

    pub(super) fn guard(&mut self, condition: IntValue<'ctx>, expected: bool, exit: Exit) -> Built {
        let exit = *self.exits[exit.index()].get_or_insert_with(|| self.context.append_basic_block(self.function, ""));
        let next = self.next_block();
        let (if_true, if_false) = if expected { (next, exit) } else { (exit, next) };
        self.weigh(self.builder.build_conditional_branch(condition, if_true, if_false)?, &[!expected, expected]);
        self.builder.position_at_end(next);
        Ok(())
    }

    pub(super) fn exit_blocks(&mut self) -> Built {
        for (index, block) in std::mem::take(&mut self.exits).into_iter().enumerate() {
            if let Some(block) = block {
                self.builder.position_at_end(block);
                self.leave(Exit(index as u32))?;
            }
        }
        Ok(())
    }

    fn leave(&mut self, exit: Exit) -> Built {
        let exit = self.lir.exit(exit);
        for (slot, &value) in exit.values.iter().enumerate() {
            let word = match self.lir.type_of(value) {
                Type::Bool => self.builder.build_int_z_extend(self.int(value), self.context.i64_type(), "")?.into(),
                Type::I64 | Type::F64 => self.value(value),
            };
            let store = self.builder.build_store(self.address(self.exit_buffer, 8 * slot as i32)?, word)?;
            self.effects.describe_store(store, None);
        }
        self.builder.build_return(Some(&self.constant(exit.status.into()))).map(drop)
    }

    /// Feeds the phis of the edge's block, as coming from the current block.
    fn pass_arguments(&self, edge: &Edge) -> BasicBlock<'ctx> {
        let (target, phis) = self.block(edge.block);
        for (phi, &arg) in phis.iter().zip(&edge.args) {
            phi.add_incoming(&[(&self.value(arg), self.current_block())]);
        }
        *target
    }

    /// A phi takes one value from each predecessor, so an edge that may share both its ends gets a block of its own.
    fn own_block(&self, edge: &Edge) -> Built<BasicBlock<'ctx>> {
        if edge.args.is_empty() {
            return Ok(self.block(edge.block).0);
        }
        let (from, between) = (self.current_block(), self.next_block());
        self.builder.position_at_end(between);
        self.builder.build_unconditional_branch(self.pass_arguments(edge))?;
        self.builder.position_at_end(from);
        Ok(between)
    }

    pub(super) fn terminator(&mut self, terminator: &Terminator) -> Built {
        let mut cold: Vec<_> = terminator.edges().map(|edge| self.lir.block(edge.block).cold).collect();
        let instruction = match *terminator {
            Terminator::Jump(ref edge) => self.builder.build_unconditional_branch(self.pass_arguments(edge))?,
            Terminator::Branch(condition, [ref a, ref b]) => {
                let if_true = if a.block == b.block { self.own_block(a)? } else { self.pass_arguments(a) };
                self.builder.build_conditional_branch(self.int(condition), if_true, self.pass_arguments(b))?
            }
            Terminator::Switch(index, ref edges) => {
                let case = |(number, edge)| Ok((self.constant(number), self.own_block(edge)?));
                let mut cases = (0..).zip(edges).map(case).collect::<Built<Vec<_>>>()?;
                let (_, default) = cases.pop().expect("a switch has an edge");
                // LLVM lists the default first.
                cold.rotate_right(1);
                self.builder.build_switch(self.int(index), default, &cases)?
            }
            Terminator::Return(value) => self.builder.build_return(Some(&self.value(value)))?,
            Terminator::Exit(exit) => return self.leave(exit),
            Terminator::Unreachable => self.builder.build_unreachable()?,
        };
        self.weigh(instruction, &cold);
        Ok(())
    }
}
