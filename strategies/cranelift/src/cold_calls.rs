//! Chooses the values to save by hand around each call in a cold block.
//!
//! Cranelift's register allocator does not know which blocks are cold. A value that lives across a cold call, and gets
//! no callee-saved register, is stored after its last hot use and loaded before its next: on every trip of a loop. If
//! the cold block stores the value and loads it under a new name, the hot path keeps it in a register.

use std::collections::{BTreeMap, BTreeSet};

use jitlab_lir::{Block, BlockData, Function, Op, Terminator, Type, Value};

/// The oldest integers are left to the callee-saved registers. No float register is callee-saved.
const UNSAVED_INTS: usize = 2;

/// For each cold call, by its block and its position there.
pub type Saves = BTreeMap<(Block, usize), Vec<Value>>;

pub fn plan(lir: &Function, order: &[Block]) -> Saves {
    let has_cold_call = |data: &BlockData| data.cold && data.insts.iter().any(|inst| matches!(inst.op, Op::Call(_)));
    let mut live_out: Vec<_> = lir.blocks.iter().map(|data| has_cold_call(data).then(BTreeSet::new)).collect();
    let mut saves = Saves::new();
    if live_out.iter().all(Option::is_none) {
        return saves;
    }
    let homes = homes(lir, order);
    find_live_out(lir, order, &homes, &mut live_out);

    let is_candidate = |value: &Value| homes[value.index()].is_some();
    for &block in order {
        let Some(mut live) = live_out[block.index()].take() else { continue };
        let data = lir.block(block);
        live.extend(terminator_uses(lir, data).filter(is_candidate));
        for (position, inst) in data.insts.iter().enumerate().rev() {
            if let Some(result) = inst.result {
                live.remove(&result);
            }
            if let Op::Call(_) = inst.op {
                let of_type = |ty| live.iter().copied().filter(move |&value| lir.type_of(value) == ty);
                saves.insert(
                    (block, position),
                    of_type(Type::I64).skip(UNSAVED_INTS).chain(of_type(Type::F64)).collect(),
                );
            }
            live.extend(op_uses(lir, &inst.op).filter(is_candidate));
        }
    }
    saves
}

/// The block that defines each value worth saving. Constants and comparisons are not: Cranelift makes them anew.
fn homes(lir: &Function, order: &[Block]) -> Vec<Option<Block>> {
    let mut homes = vec![None; lir.value_types.len()];
    for &block in order {
        let data = lir.block(block);
        let computed = data.insts.iter().filter(|inst| !matches!(inst.op, Op::Int(_) | Op::Float(_)));
        for value in data.params.iter().copied().chain(computed.filter_map(|inst| inst.result)) {
            homes[value.index()] = (lir.type_of(value) != Type::Bool).then_some(block);
        }
    }
    homes
}

/// Fills the sets that are present, by walking back from each use to the value's home.
fn find_live_out(lir: &Function, order: &[Block], homes: &[Option<Block>], live_out: &mut [Option<BTreeSet<Value>>]) {
    let predecessors = lir.predecessors(order);
    let mut pending = Vec::new();
    for &block in order {
        let data = lir.block(block);
        let uses = data.insts.iter().flat_map(|inst| op_uses(lir, &inst.op)).chain(terminator_uses(lir, data));
        let from_elsewhere = uses.filter(|value| homes[value.index()].is_some_and(|home| home != block));
        pending.extend(from_elsewhere.map(|value| (value, block)));
    }

    // One value is finished before the next is begun, so a block need only remember the last one to visit it.
    pending.sort_unstable();
    let mut last_visitor = vec![None; lir.blocks.len()];
    while let Some((value, block)) = pending.pop() {
        if homes[value.index()] == Some(block) || last_visitor[block.index()].replace(value) == Some(value) {
            continue;
        }
        for &predecessor in &predecessors[block.index()] {
            if let Some(live) = &mut live_out[predecessor.index()] {
                live.insert(value);
            }
            pending.push((value, predecessor));
        }
    }
}

fn op_uses<'a>(lir: &'a Function, op: &'a Op) -> impl Iterator<Item = Value> + 'a {
    op.operands().chain(op.exit().into_iter().flat_map(|exit| &lir.exit(exit).values).copied())
}

fn terminator_uses<'a>(lir: &'a Function, data: &'a BlockData) -> impl Iterator<Item = Value> + 'a {
    let exit_values = if let Terminator::Exit(exit) = data.terminator { &lir.exit(exit).values[..] } else { &[] };
    let args = data.terminator.edges().flat_map(|edge| &edge.args);
    args.chain(exit_values).copied().chain(data.terminator.operand())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saves(temperature: &str) -> Vec<Vec<Value>> {
        let text = format!(
            "function \"loop\"
            b0(v0: i64, v1: i64, v2: i64, v3: i64):
                v4 = int 1
                v5 = int_to_float v0
                jump b1(v3)
            b1(v6: i64):
                v7 = add v1, v2
                v8 = lt v6, v7
                branch v8, b2, b3(v7)
            b2 {temperature}:
                v9 = call.i64 0x10(v7)
                jump b3(v9)
            b3(v10: i64):
                v11 = checked.add v10, v4, exit0
                jump b1(v11)
            exit0: status 1 [v0, v5, v8]"
        );
        let lir = jitlab_lir::parse(&text).unwrap();
        plan(&lir, &lir.reverse_postorder()).into_values().collect()
    }

    #[test]
    fn a_cold_call_saves_what_the_next_trip_and_the_exits_need() {
        assert_eq!(saves("cold"), [[Value(2), Value(5)]]);
    }

    #[test]
    fn a_hot_call_is_left_to_the_register_allocator() {
        assert!(saves("").is_empty());
    }
}
