//! Appends LIR to a current block, folding constants as it goes, so that a fast path for any types shrinks to fit some.

use jitlab_lir::{
    AliasClass, Block, Call, Callee, Edge, Exit, FloatCondition, Function, IntCondition, IntOp, Memory, Op, Terminator,
    Type, UnaryOp, Value, Width,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::helpers::{Helper, memory};
use crate::{Checked, CounterAddresses};

pub struct LirBuilder {
    pub function: Function,
    pub block: Block,
    /// The bits of each value that is a constant. They are all defined in the entry block.
    constants: Vec<Option<u64>>,
    interned: FxHashMap<(Type, u64), Value>,
    /// For the tag of a boolean, the condition that it was made from.
    truths: FxHashMap<Value, Value>,
    checks: Option<CounterAddresses>,
    /// While checks are counted, the conditions that test a tag.
    type_tests: FxHashSet<Value>,
}

impl LirBuilder {
    pub fn new(name: String, exit_buffer: u64, checks: Option<CounterAddresses>) -> (Self, [Value; 2]) {
        let mut function = Function { name, exit_buffer, ..Function::default() };
        let (entry, block) = (function.add_block(false), function.add_block(false));
        function.block_mut(entry).terminator = Terminator::Jump(block.into());
        let params = [(); 2].map(|()| function.add_param(entry, Type::I64));
        (
            Self {
                function,
                block,
                constants: Vec::new(),
                interned: FxHashMap::default(),
                truths: FxHashMap::default(),
                checks,
                type_tests: FxHashSet::default(),
            },
            params,
        )
    }

    pub fn emit(&mut self, op: Op) -> Value {
        self.function.append(self.block, op).expect("the instruction has a result")
    }

    fn intern(&mut self, ty: Type, bits: u64, op: Op) -> Value {
        *self.interned.entry((ty, bits)).or_insert_with(|| {
            let value = self.function.append(Function::ENTRY, op).expect("a constant is a result");
            self.constants.resize(value.index(), None);
            self.constants.push(Some(bits));
            value
        })
    }

    pub fn int(&mut self, value: i64) -> Value {
        self.intern(Type::I64, value as u64, Op::Int(value))
    }

    pub fn address(&mut self, address: usize) -> Value {
        self.int(address as i64)
    }

    pub fn float(&mut self, value: f64) -> Value {
        self.intern(Type::F64, value.to_bits(), Op::Float(value.to_bits()))
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.intern(Type::Bool, value.into(), Op::Bool(value))
    }

    /// The bits of a constant.
    pub fn constant(&self, value: Value) -> Option<i64> {
        self.constants.get(value.index()).copied().flatten().map(|bits| bits as i64)
    }

    pub fn binary(&mut self, op: IntOp, a: Value, b: Value) -> Value {
        match (op, self.constant(a), self.constant(b)) {
            (IntOp::Add | IntOp::Sub | IntOp::Or, _, Some(0)) => a,
            (_, Some(x), Some(y)) if let Some(folded) = op.apply(x, y) => self.int(folded),
            _ => self.emit(Op::IntBinary(op, a, b)),
        }
    }

    pub fn with(&mut self, op: IntOp, a: Value, constant: impl Into<i64>) -> Value {
        let b = self.int(constant.into());
        self.binary(op, a, b)
    }

    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        match (op, self.constant(a)) {
            (UnaryOp::Not, Some(truth)) => self.bool(truth == 0),
            (UnaryOp::BoolToInt | UnaryOp::FloatToBits, Some(bits)) => self.int(bits),
            (UnaryOp::FloatFromBits, Some(bits)) => self.float(f64::from_bits(bits as u64)),
            (UnaryOp::IntToFloat, Some(int)) => self.float(int as f64),
            _ => self.emit(Op::Unary(op, a)),
        }
    }

    /// The same bits as another type.
    pub fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        match ty {
            _ if self.function.type_of(value) == ty => value,
            Type::F64 => self.unary(UnaryOp::FloatFromBits, value),
            _ => self.unary(UnaryOp::FloatToBits, value),
        }
    }

    pub fn not(&mut self, condition: Value) -> Value {
        self.unary(UnaryOp::Not, condition)
    }

    /// Both conditions are computed.
    pub fn and(&mut self, a: Value, b: Value) -> Value {
        match (self.constant(a), self.constant(b)) {
            (Some(0), _) | (_, Some(1)) => a,
            (_, Some(0)) | (Some(1), _) => b,
            _ => {
                let (a, b) = (self.unary(UnaryOp::BoolToInt, a), self.unary(UnaryOp::BoolToInt, b));
                let both = self.binary(IntOp::And, a, b);
                self.test(IntCondition::NotEqual, both, 0)
            }
        }
    }

    pub fn compare(&mut self, condition: IntCondition, a: Value, b: Value) -> Value {
        match self.constant(a).zip(self.constant(b)) {
            Some((a, b)) => self.bool(condition.holds(a, b)),
            None => self.emit(Op::IntCompare(condition, a, b)),
        }
    }

    pub fn test(&mut self, condition: IntCondition, a: Value, constant: impl Into<i64>) -> Value {
        let b = self.int(constant.into());
        self.compare(condition, a, b)
    }

    pub fn compare_floats(&mut self, condition: FloatCondition, a: Value, b: Value) -> Value {
        self.emit(Op::FloatCompare(condition, a, b))
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        match self.constant(condition) {
            Some(0) => if_false,
            None if if_true != if_false => self.emit(Op::Select { condition, if_true, if_false }),
            _ => if_true,
        }
    }

    pub fn tag_of_truth(&mut self, condition: Value) -> Value {
        let bit = self.unary(UnaryOp::BoolToInt, condition);
        let tag = self.with(IntOp::Add, bit, jitlab_vm::Tag::False as i64);
        self.truths.insert(tag, condition);
        tag
    }

    pub fn truth_of_tag(&self, tag: Value) -> Option<Value> {
        self.truths.get(&tag).copied()
    }

    pub fn load(&mut self, width: Width, base: Value, offset: i32, class: AliasClass) -> Value {
        self.emit(Op::Load(Memory { width, base, offset, class }))
    }

    pub fn store(&mut self, width: Width, base: Value, offset: i32, class: AliasClass, value: Value) {
        let width = if self.function.type_of(value) == Type::F64 { Width::F64 } else { width };
        self.function.append(self.block, Op::Store(Memory { width, base, offset, class }, value));
    }

    /// Adds one to a number in memory, or subtracts one, and gives the new number.
    pub fn step(&mut self, op: IntOp, width: Width, base: Value, offset: i32, class: AliasClass) -> Value {
        let old = self.load(width, base, offset, class);
        let new = self.with(op, old, 1);
        self.store(width, base, offset, class, new);
        new
    }

    /// Counts a check that runs here, if checks are being counted.
    pub fn tally(&mut self, checked: Checked) {
        if let Some(counters) = self.checks {
            let counter = self.address(counters.of(checked));
            self.step(IntOp::Add, Width::I64, counter, 0, memory::TALLIES);
        }
    }

    /// Gives the condition, which tests a tag.
    pub fn type_test(&mut self, condition: Value) -> Value {
        if self.checks.is_some() && self.constant(condition).is_none() {
            self.type_tests.insert(condition);
            self.tally(Checked::Type);
        }
        condition
    }

    pub fn test_tag(&mut self, condition: IntCondition, tag: Value, against: jitlab_vm::Tag) -> Value {
        let holds = self.test(condition, tag, against as i64);
        self.type_test(holds)
    }

    /// One if the VM has work to do, and otherwise zero.
    pub fn pending_flag(&mut self) -> Value {
        let flag = self.address(jitlab_runtime::memory::heap::pending_flag() as usize);
        self.load(Width::U8, flag, 0, memory::PENDING)
    }

    /// The result is zero if the helper gives none.
    pub fn call(&mut self, helper: Helper, args: &[Value]) -> Value {
        self.call_any(Callee::Address(helper.address() as u64), helper, args)
    }

    /// Calls something that has the signature and the effects of `like`.
    pub fn call_any(&mut self, callee: Callee, like: Helper, args: &[Value]) -> Value {
        debug_assert_eq!(args.len(), like.argument_words, "the arguments fit the helper's signature");
        debug_assert!(args.iter().all(|&arg| self.function.type_of(arg) == Type::I64), "helpers take integer words");
        debug_assert!(like.result_words <= 1, "a call in LIR has one result");
        let returns = (like.result_words > 0).then_some(Type::I64);
        let call = Call { callee, args: args.to_vec(), returns, writes: like.writes, pure: false };
        let result = self.function.append(self.block, Op::Call(Box::new(call)));
        result.unwrap_or_else(|| self.int(0))
    }

    pub fn guard(&mut self, condition: Value, expected: bool, exit: Exit) {
        if self.constant(condition) != Some(expected.into()) {
            if !self.type_tests.contains(&condition) {
                self.tally(Checked::Guard);
            }
            self.function.append(self.block, Op::Guard { condition, expected, exit });
        }
    }

    pub fn new_block(&mut self, cold: bool) -> Block {
        let cold = cold || self.function.block(self.block).cold;
        self.function.add_block(cold)
    }

    pub fn end(&mut self, terminator: Terminator) {
        self.function.block_mut(self.block).terminator = terminator;
    }

    /// Leaves through `exit` unless the word is other than zero.
    pub fn guard_not_zero(&mut self, word: Value, exit: Exit) {
        let is_zero = self.test(IntCondition::Equal, word, 0);
        self.guard(is_zero, false, exit);
    }

    pub fn is_not_zero(&mut self, word: Value) -> Value {
        self.test(IntCondition::NotEqual, word, 0)
    }

    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.either(condition, false, [], |b| {
            then(b);
            []
        });
    }

    pub fn rarely(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.either(condition, true, [], |b| {
            then(b);
            []
        });
    }

    /// What `then` gives if the condition holds, and `otherwise` if not.
    pub fn either<const N: usize>(
        &mut self,
        condition: Value,
        cold: bool,
        otherwise: [Value; N],
        then: impl FnOnce(&mut Self) -> [Value; N],
    ) -> [Value; N] {
        if let Some(truth) = self.constant(condition) {
            return if truth == 0 { otherwise } else { then(self) };
        }
        let (taken, after) = (self.new_block(cold), self.new_block(false));
        self.end(Terminator::Branch(condition, [taken.into(), Edge { block: after, args: otherwise.to_vec() }]));
        let args = self.in_branch(taken, then).to_vec();
        self.end(Terminator::Jump(Edge { block: after, args }));
        self.block = after;
        otherwise.map(|value| self.function.add_param(after, self.function.type_of(value)))
    }

    fn in_branch<R>(&mut self, block: Block, work: impl FnOnce(&mut Self) -> R) -> R {
        self.block = block;
        work(self)
    }

    /// As [`Self::either`], with work on both sides.
    pub fn choose(
        &mut self,
        condition: Value,
        cold: bool,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        if let Some(truth) = self.constant(condition) {
            return if truth == 0 { otherwise(self) } else { then(self) };
        }
        let (taken, not_taken, after) = (self.new_block(cold), self.new_block(false), self.new_block(false));
        self.end(Terminator::Branch(condition, [taken.into(), not_taken.into()]));
        let args = vec![self.in_branch(taken, then)];
        self.end(Terminator::Jump(Edge { block: after, args }));
        let result = self.in_branch(not_taken, otherwise);
        self.end(Terminator::Jump(Edge { block: after, args: vec![result] }));
        self.block = after;
        self.function.add_param(after, self.function.type_of(result))
    }
}
