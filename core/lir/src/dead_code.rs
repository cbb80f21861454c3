//! Removes the instructions and block parameters that nothing with an effect depends on.
//!
//! Not every back end drops an unused load, and none should spend its time on one.

use jitlab_graph::Lists;

use crate::{Function, Op, Terminator, Value};

impl Function {
    pub fn remove_dead_code(&mut self) {
        let is_live = self.live_values();
        let params: Vec<Vec<Value>> = self.blocks.iter_mut().map(|block| std::mem::take(&mut block.params)).collect();
        for (index, block) in self.blocks.iter_mut().enumerate() {
            block
                .insts
                .retain(|inst| has_effect(&inst.op) || inst.result.is_some_and(|result| is_live[result.index()]));
            let edges = match &mut block.terminator {
                Terminator::Jump(edge) => std::slice::from_mut(edge),
                Terminator::Branch(_, edges) => edges,
                Terminator::Switch(_, edges) => &mut edges[..],
                Terminator::Return(_) | Terminator::Exit(_) | Terminator::Unreachable => &mut [],
            };
            for edge in edges {
                let mut params = params[edge.block.index()].iter();
                edge.args.retain(|_| params.next().is_some_and(|param| is_live[param.index()]));
            }
            let is_entry = index == Self::ENTRY.index();
            block.params = params[index].iter().copied().filter(|param| is_entry || is_live[param.index()]).collect();
        }
    }

    fn live_values(&self) -> Vec<bool> {
        let mut work: Vec<Value> = self.exits.iter().flat_map(|exit| exit.values.iter().copied()).collect();
        let mut sources = Vec::new();
        for block in &self.blocks {
            for inst in &block.insts {
                match inst.result.filter(|_| !has_effect(&inst.op)) {
                    Some(result) => sources.extend(inst.op.operands().map(|operand| (result, operand))),
                    None => work.extend(inst.op.operands()),
                }
            }
            work.extend(block.terminator.operand());
            for edge in block.terminator.edges() {
                sources.extend(self.block(edge.block).params.iter().copied().zip(edge.args.iter().copied()));
            }
        }
        let sources = Lists::group(self.value_types.len(), sources.iter().copied());
        let mut is_live = vec![false; self.value_types.len()];
        while let Some(value) = work.pop() {
            if !std::mem::replace(&mut is_live[value.index()], true) {
                work.extend(&sources[value]);
            }
        }
        is_live
    }
}

fn has_effect(op: &Op) -> bool {
    match op {
        Op::Call(call) => !call.pure,
        _ => matches!(op, Op::Store(..) | Op::Guard { .. } | Op::Checked(..)),
    }
}
