//! Lowers HIR to LIR, each instruction by itself. All that knows how values, arrays, objects and frames are laid out
//! for the three LIR back ends is here.

mod arithmetic;
mod arrays;
mod builder;
mod calls;
mod cells;
mod comparisons;
mod counts;
mod evidence;
mod exits;
mod objects;
mod strings;
mod words;

use jitlab_graph::reverse_postorder;
use jitlab_hir::{self as hir, Op};
use jitlab_lir::{Block, Edge, Exit, IntOp, Terminator, UnaryOp, Value, Width};
use rustc_hash::FxHashMap;

use self::builder::LirBuilder;
use self::words::Words;
use crate::deopt::exit::ExitTable;
use crate::helpers::memory;
use crate::{CounterAddresses, Settings};

struct Lowerer<'a> {
    hir: &'a hir::Function,
    b: LirBuilder,
    settings: &'a Settings,
    exit_table: &'a mut ExitTable,
    vm: Value,
    frame: Value,
    /// For each value that has been lowered.
    words: Vec<Option<Words>>,
    blocks: Vec<Block>,
    /// By frame state.
    exits: FxHashMap<hir::Value, Exit>,
    marked: Option<evidence::Marked>,
}

pub(crate) fn lower(
    hir: &hir::Function,
    settings: &Settings,
    checks: Option<CounterAddresses>,
    exit_table: &mut ExitTable,
) -> jitlab_lir::Function {
    let (b, [vm, frame]) = LirBuilder::new(hir.name.clone(), exit_table.buffer_address(), checks);
    let words = vec![None; hir.value_count()];
    let blocks = vec![b.block; hir.blocks.len()];
    let mut lowerer =
        Lowerer { hir, b, settings, exit_table, vm, frame, words, blocks, exits: FxHashMap::default(), marked: None };
    let order = reverse_postorder(hir);
    let is_cold = cold_blocks(hir, &order);
    for &block in &order[1..] {
        lowerer.add_block(block, is_cold[block.index()]);
    }
    for &block in &order {
        lowerer.b.block = lowerer.blocks[block.index()];
        lowerer.marked = None;
        for &value in &hir[block].insts {
            lowerer.mark_place(value);
            lowerer.words[value.index()] = lowerer.instruction(value);
        }
        let terminator = lowerer.terminator(&hir[block].terminator);
        lowerer.b.end(terminator);
    }
    let mut function = lowerer.b.function;
    // An instruction makes both words of its result, and often only one is wanted.
    function.remove_dead_code();
    debug_assert_eq!(jitlab_lir::verify(&function).map_err(|error| format!("{error}\n{hir}\n{function}")), Ok(()));
    function
}

/// A block is cold if it is rare, or if only cold blocks lead to it. The cold ends at a loop, which may run for long.
fn cold_blocks(hir: &hir::Function, order: &[hir::Block]) -> Vec<bool> {
    let mut position = vec![0; hir.blocks.len()];
    for (index, block) in order.iter().enumerate() {
        position[block.index()] = index;
    }
    let mut is_cold = vec![true; hir.blocks.len()];
    is_cold[hir::Function::ENTRY.index()] = false;
    for (index, &block) in order.iter().enumerate() {
        for next in hir[block].terminator.successors().iter().filter(|next| position[next.index()] <= index) {
            is_cold[next.index()] = false;
        }
    }
    for &block in order {
        for &next in hir[block].terminator.successors() {
            is_cold[next.index()] &= is_cold[block.index()] || hir[next].is_rare;
        }
    }
    is_cold
}

impl Lowerer<'_> {
    fn add_block(&mut self, block: hir::Block, is_cold: bool) {
        let lowered = self.b.function.add_block(is_cold);
        self.blocks[block.index()] = lowered;
        for &param in &self.hir[block].params {
            self.words[param.index()] = Some(Words::of_params(&mut self.b, lowered, self.hir[param].ty));
        }
    }

    fn terminator(&mut self, terminator: &hir::Terminator) -> Terminator {
        let edge = |this: &Self, block: hir::Block| Edge::from(this.blocks[block.index()]);
        match terminator {
            hir::Terminator::Jump(target, values) => {
                let mut args = Vec::new();
                for (&param, &value) in self.hir[*target].params.iter().zip(values) {
                    self.words(value).pass_as(&mut self.b, self.hir[param].ty, &mut args);
                }
                Terminator::Jump(Edge { args, ..edge(self, *target) })
            }
            hir::Terminator::Branch(condition, targets) => {
                Terminator::Branch(self.word(*condition), targets.map(|target| edge(self, target)))
            }
            hir::Terminator::Switch(index, targets) => {
                Terminator::Switch(self.word(*index), targets.iter().map(|&target| edge(self, target)).collect())
            }
            hir::Terminator::Return(status) => {
                self.mark_return();
                Terminator::Return(self.word(*status))
            }
            hir::Terminator::Exit(state) => Terminator::Exit(self.exit_to(*state)),
            hir::Terminator::Unreachable => Terminator::Unreachable,
        }
    }

    fn words(&mut self, value: hir::Value) -> Words {
        if let Some(words) = self.words[value.index()] {
            return words;
        }
        let constant = self.hir.as_constant(value).expect("any other value has been lowered");
        *self.words[value.index()].insert(Words::of_constant(&mut self.b, constant))
    }

    /// A condition, a word, or the bits of a payload.
    fn word(&mut self, value: hir::Value) -> Value {
        self.words(value).bits(&mut self.b)
    }

    fn arg(&mut self, inst: hir::Value, index: usize) -> Words {
        self.words(self.hir[inst].args[index])
    }

    fn word_arg(&mut self, inst: hir::Value, index: usize) -> Value {
        self.word(self.hir[inst].args[index])
    }

    fn instruction(&mut self, inst: hir::Value) -> Option<Words> {
        match self.hir[inst].ty {
            hir::Type::Nothing => {
                self.effect(inst);
                None
            }
            hir::Type::Bool => Some(Words::raw(self.condition(inst))),
            hir::Type::Word => Some(Words::raw(self.address_or_status(inst))),
            hir::Type::Php(types) => Some(self.value(inst).narrowed(&mut self.b, types)),
        }
    }

    fn effect(&mut self, inst: hir::Value) {
        match self.hir[inst].op {
            // It is lowered with its first exit.
            Op::FrameState(_) => {}
            Op::Guard { expected, .. } => {
                let condition = self.word_arg(inst, 0);
                self.guard(inst, condition, expected);
            }
            Op::GuardAdmitted(test) => self.guard_admitted(inst, &self.hir.type_tests[test.index()]),
            Op::Settle => self.settle(inst),
            Op::CountDown(counter) => self.count_down(inst, counter),
            Op::Stress => self.stress(inst),
            Op::Store { cell, keeps_tag } => self.store(inst, cell, keeps_tag),
            Op::IncRef => self.arg(inst, 0).increment(&mut self.b),
            Op::DecRef { in_order } => self.arg(inst, 0).decrement(&mut self.b, in_order),
            Op::ReleaseId { class, in_order } => self.release_id(inst, class.0, in_order),
            Op::SetLength(length) => self.set_length(inst, length),
            Op::Runtime(routine) => _ = self.routine(inst, routine),
            Op::MarkFallenBack(offset) => self.mark_fallen_back(offset),
            Op::SetPc { frame, op } => self.set_pc(frame, op.address()),
            Op::SetCaller { frame, caller } => self.set_caller(frame, caller),
            Op::CallPhp { frame } => self.call_php(inst, frame),
            Op::FinishCall { frame } => {
                let status = self.word_arg(inst, 0);
                self.finish_call(inst, frame, status);
            }
            Op::ReleaseExtras => self.release_extras(inst),
            Op::Tally(counter) => {
                let counter = self.b.address(counter);
                self.b.step(IntOp::Add, Width::I64, counter, 0, memory::ENGINE);
            }
            Op::Verify { claims, of_results } => self.verify(inst, claims.address(), of_results),
            op => unreachable!("{op:?} has a result"),
        }
    }

    fn condition(&mut self, inst: hir::Value) -> Value {
        match self.hir[inst].op {
            Op::Not => {
                let condition = self.word_arg(inst, 0);
                self.b.not(condition)
            }
            Op::IsType(types) => self.arg(inst, 0).has_type(&mut self.b, types),
            Op::Truth { asks_objects } => self.truth(inst, asks_objects),
            Op::HasOwnTruth => self.arg(inst, 0).has_own_truth(&mut self.b),
            Op::Compare(condition) => {
                let [a, b] = [0, 1].map(|index| self.word_arg(inst, index));
                self.b.compare(condition, a, b)
            }
            Op::CompareFloats(condition) => {
                let [a, b] = [0, 1].map(|index| self.arg(inst, index).payload);
                self.b.compare_floats(condition, a, b)
            }
            Op::CompareNumbers(condition) => self.compare_numbers(inst, condition),
            Op::CompareStrings(condition) => self.compare_strings(inst, condition),
            Op::CompareScalars(condition) => self.compare_scalars(inst, condition),
            Op::Identical => self.identical(inst),
            Op::IsConstrained => self.is_constrained(inst),
            Op::HasHooks => self.has_hooks(inst),
            Op::IsInstance => self.is_instance(inst),
            Op::WasUnset => self.was_unset(inst),
            Op::IsShared => self.arg(inst, 0).is_shared(&mut self.b),
            Op::IsFilled(offset) => self.is_filled(offset, memory::ENGINE),
            Op::HasFallenBack(offset) => self.is_filled(offset, memory::FALLBACKS),
            Op::TakesReference(position) => self.takes_reference(inst, position),
            Op::HasStackRoom { frame } => self.has_stack_room(frame),
            op => unreachable!("{op:?} is no condition"),
        }
    }

    fn address_or_status(&mut self, inst: hir::Value) -> Value {
        match self.hir[inst].op {
            Op::Choose(table, _) => self.choose(inst, self.hir.cases(table)),
            Op::Int(op) => self.on_ints(inst, op),
            Op::Dereference(cell) => self.dereference(inst, cell),
            Op::ClassOf => self.class_of(inst),
            Op::PropertyAt => self.on_ints(inst, IntOp::Add),
            Op::TakeId => self.take_id(),
            Op::Row => self.arg(inst, 0).row(&mut self.b),
            Op::ElementAt => self.element_at(inst),
            Op::Find { expects_row } => self.find(inst, expects_row),
            Op::FindLiteral { position } => self.find_literal(inst, position),
            Op::FindOrAdd { tries_row } => self.find_or_add(inst, tries_row),
            Op::Append => self.append(inst),
            Op::EntryAt => self.entry_at(inst),
            Op::Runtime(routine) => self.routine(inst, routine),
            Op::Declared(offset) => self.b.load(Width::I64, self.vm, offset, memory::ENGINE),
            Op::Payload => self.word_arg(inst, 0),
            Op::TagWord => self.arg(inst, 0).tag,
            Op::Generic { runs_php } => self.generic(inst, runs_php),
            Op::LinkedCode(cell) => {
                let cell = self.b.address(cell);
                self.b.load(Width::I64, cell, 0, memory::ENGINE)
            }
            Op::RunLinked { frame } => self.run_linked(inst, frame),
            Op::CallAny { frame } => self.call_any(frame),
            Op::CallBuiltin { frame, builtin, how } => self.call_builtin(inst, frame, builtin.0, how),
            Op::FrameFlags => self.frame_flags(),
            Op::Leave { is_closure, may_be_pending } => self.leave(inst, is_closure, may_be_pending),
            op => unreachable!("{op:?} gives no word"),
        }
    }

    /// Any whose type is not plain from its operation. Its caller narrows the result to the instruction's type.
    fn value(&mut self, inst: hir::Value) -> Words {
        match self.hir[inst].op {
            Op::GuardType => self.guard_type(inst),
            Op::Refine => self.arg(inst, 0),
            Op::FromBool => {
                let condition = self.word_arg(inst, 0);
                Words::of_condition(&mut self.b, condition)
            }
            Op::Select => self.select(inst),
            Op::Number(op) => self.on_numbers(inst, op),
            Op::Load { cell, possible } => self.load(inst, cell, possible),
            Op::Unreference => self.unreference(inst),
            Op::ReleaseIf => self.release_if(inst),
            Op::KeyAt => self.key_at(inst),
            Op::Pack => {
                Words { types: self.hir.types(inst), payload: self.word_arg(inst, 0), tag: self.word_arg(inst, 1) }
            }
            _ => {
                let payload = self.payload(inst);
                Words::of_type(&mut self.b, self.hir.types(inst), payload)
            }
        }
    }

    /// For an operation whose result has one type.
    fn payload(&mut self, inst: hir::Value) -> Value {
        match self.hir[inst].op {
            Op::Bit => {
                let condition = self.word_arg(inst, 0);
                self.b.unary(UnaryOp::BoolToInt, condition)
            }
            Op::Int(op) => self.on_ints(inst, op),
            Op::Checked(op) => self.checked(inst, op),
            Op::Float(op) => self.on_floats(inst, op),
            Op::ToFloat => self.arg(inst, 0).to_float(&mut self.b),
            Op::Truncate => self.truncate(inst),
            Op::Math(op) => {
                let float = self.arg(inst, 0).payload;
                self.b.unary(op, float)
            }
            Op::PlaceOf(cell) => self.location(inst, cell).address(&mut self.b),
            Op::MakeReference(cell) => self.make_reference(inst, cell),
            Op::NewObject(class) => self.new_object(class.0),
            Op::NewList(capacity) => self.new_list(capacity),
            Op::Length => self.arg(inst, 0).length(&mut self.b),
            Op::RowLength => self.arg(inst, 0).row_length(&mut self.b),
            Op::Separate => self.separate(inst),
            Op::NextPosition => self.next_position(inst),
            Op::ByteAt => self.byte_at(inst),
            Op::SoleByte => self.sole_byte(inst),
            Op::StringOfByte => self.string_of_byte(inst),
            Op::Runtime(routine) => self.routine(inst, routine),
            Op::OwnClosure => self.own_closure(),
            op => unreachable!("{op:?} gives no value"),
        }
    }
}
