//! Guards, exits and terminators, with branch weights that keep cold code out of the way.

use inkwell::basic_block::BasicBlock;
use inkwell::values::{InstructionValue, IntValue};
use jitlab_lir::{Edge, Exit, Terminator, Type, Value};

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
        let (exit, next) = (self.exit_block(exit), self.next_block());
        let (if_true, if_false) = if expected { (next, exit) } else { (exit, next) };
        self.weigh(self.builder.build_conditional_branch(condition, if_true, if_false)?, &[!expected, expected]);
        self.builder.position_at_end(next);
        Ok(())
    }

    fn exit_block(&mut self, exit: Exit) -> BasicBlock<'ctx> {
        *self.exits[exit.index()].get_or_insert_with(|| self.context.append_basic_block(self.function, ""))
    }

    /// A block that exits share gets their status by a phi.
    pub(super) fn exit_blocks(&mut self) -> Built {
        let used =
            (0..).map(Exit).zip(std::mem::take(&mut self.exits)).filter_map(|(exit, block)| Some((exit, block?)));
        let (exits, mut blocks): (Vec<Exit>, Vec<BasicBlock>) = used.unzip();
        let groups = self.lir.exit_stores(&exits);
        let mut phis = Vec::new();
        for _ in exits.len()..groups.len() {
            self.builder.position_at_end(*blocks.push_mut(self.context.append_basic_block(self.function, "")));
            phis.push(self.builder.build_phi(self.context.i64_type(), "")?);
        }
        for (index, group) in groups.iter().enumerate() {
            self.builder.position_at_end(blocks[index]);
            group.stores.iter().try_for_each(|&(slot, value)| self.store_exit_value(slot, value))?;
            let status = match exits.get(index) {
                Some(&exit) => self.constant(self.lir.exit(exit).status.into()).into(),
                None => phis[index - exits.len()].as_basic_value(),
            };
            match group.next {
                Some(next) => {
                    phis[next - exits.len()].add_incoming(&[(&status, blocks[index])]);
                    self.builder.build_unconditional_branch(blocks[next])?
                }
                None => self.builder.build_return(Some(&status))?,
            };
        }
        Ok(())
    }

    fn store_exit_value(&mut self, slot: usize, value: Value) -> Built {
        let word = match self.lir.type_of(value) {
            Type::Bool => self.builder.build_int_z_extend(self.int(value), self.context.i64_type(), "")?.into(),
            Type::I64 | Type::F64 => self.value(value),
        };
        let store = self.builder.build_store(self.address(self.exit_buffer, 8 * slot as i32)?, word)?;
        self.effects.describe_store(store, None);
        Ok(())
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
            Terminator::Exit(exit) => {
                let exit = self.exit_block(exit);
                self.builder.build_unconditional_branch(exit)?
            }
            Terminator::Unreachable => self.builder.build_unreachable()?,
        };
        self.weigh(instruction, &cold);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::pipeline::Pipeline;

    #[test]
    fn exits_and_cold_blocks_are_weighed_and_other_branches_are_not() {
        let is_weighed = |test: &str, temperature: &str| {
            let text = format!(
                "function \"f\"\nb0(v0: i64, v1: i64):\nv2 = lt v0, v1\n{test}
                b1 {temperature}:\ncall v0()\njump b2\nb2:\ncall v1()\nreturn v0\nexit0: status 1 [v0]"
            );
            let (lir, context) = (jitlab_lir::parse(&text).unwrap(), inkwell::context::Context::create());
            let module = Pipeline::new(Default::default()).optimized_module(&lir, &context).unwrap();
            module.to_string().contains("branch_weights")
        };
        assert!(is_weighed("guard.true v2, exit0\njump b1", ""));
        assert!(is_weighed("branch v2, b1, b2", "cold"));
        assert!(!is_weighed("branch v2, b1, b2", ""));
    }
}
