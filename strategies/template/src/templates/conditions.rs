//! Templates that ask a question: for a jump, or for a boolean result.

use jitlab_bytecode::{Comparison, Operand, TypeSet};
use jitlab_jit::helpers;
use jitlab_runtime::layout::{ARRAY_LEN, OBJECT_FLAGS, STRING_BYTES, STRING_LEN};
use jitlab_runtime::{ObjectFlags, Tag, number};

use super::arithmetic::{tend_to_be, tend_to_need_floats};
use crate::emitter::Emitter;
use crate::masm::*;
use crate::operands::{A, B, Input};
use crate::ownership::{Destination, count_of};

/// The state of the flags, after a comparison of integers, in which it holds.
fn flag_of(comparison: Comparison) -> Flag {
    match comparison {
        Comparison::Equal | Comparison::Identical => Flag::EQUAL,
        Comparison::NotEqual | Comparison::NotIdentical => Flag::NOT_EQUAL,
        Comparison::Less => Flag::LESS,
        Comparison::LessOrEqual => Flag::LESS_OR_EQUAL,
    }
}

/// Where a test goes: to `taken` if its answer is `when`, and otherwise on to the code after it, at `after`.
#[derive(Clone, Copy)]
pub struct Branch {
    pub when: bool,
    pub taken: Label,
    pub after: Label,
}

impl Branch {
    pub fn on(self, answer: bool) -> Label {
        if answer == self.when { self.taken } else { self.after }
    }
}

type Test<'a> = fn(&mut Emitter<'a>, Branch) -> Option<()>;

impl<'a> Emitter<'a> {
    pub(super) fn jump(&mut self) -> Option<()> {
        self.asm.jump(self.target());
        Some(())
    }

    pub(super) fn jump_if_passed(&mut self) -> Option<()> {
        self.unless(self.stored(A), TypeSet::UNDEF, self.target());
        Some(())
    }

    pub(super) fn jump_when(&mut self, when: bool, test: Test<'a>) -> Option<()> {
        test(self, Branch { when, taken: self.target(), after: self.next() })
    }

    pub(super) fn true_when(&mut self, when: bool, test: Test<'a>) -> Option<()> {
        if let Some(branch) = self.branch_of_next() {
            test(self, Branch { when: branch.when == when, ..branch })?;
            self.note_fused(branch);
            return Some(());
        }
        let at = Address::in_frame(self.op().dst);
        match self.instr().dst {
            Operand::None => return None,
            Operand::Var(_) => {
                let old = Input::borrowed(at, self.facts().overwritten & TypeSet::VARIABLE, Default::default());
                self.require(old, !TypeSet::COUNTED);
            }
            _ => {}
        }
        let (branch, done) = (Branch { when, taken: self.asm.label(), after: self.asm.label() }, self.asm.label());
        if test(self, branch).is_none() {
            // The checks that it has emitted may name these.
            [branch.taken, branch.after].into_iter().for_each(|label| self.asm.bind(label));
            return None;
        }
        self.asm.bind(branch.after);
        self.asm.load_integer(RDX, Tag::False as u64);
        self.asm.jump(done);
        self.asm.bind(branch.taken);
        self.asm.load_integer(RDX, Tag::True as u64);
        self.asm.bind(done);
        self.asm.clear(RAX);
        self.put(Destination::vacant(at), TypeSet::BOOL);
        Some(())
    }

    /// Ends a test whose answer is true if the flags are so.
    pub fn answer(&mut self, flag: Flag, Branch { when, taken, .. }: Branch) {
        self.asm.jump_if(if when { flag } else { flag.negated() }, taken);
    }

    /// Ends a test whose answer is true if the value has one of these types.
    pub(super) fn answer_by_type(&mut self, value: Input, types: TypeSet, branch: Branch) {
        self.unless(value, if branch.when { !types } else { types }, branch.taken);
    }

    /// Releases a temporary that something else holds too, and so can still be read.
    pub(super) fn let_go(&mut self, value: Input) {
        self.require_shared(value);
        self.release_shared(value);
    }

    pub(super) fn test_type(&mut self, branch: Branch) -> Option<()> {
        let value = self.operand(A);
        let value = self.require(value, TypeSet::MIXED);
        self.let_go(value);
        self.answer_by_type(value, TypeSet::from_bits_truncate(self.instr().x as u16), branch);
        Some(())
    }

    pub(super) fn test_isset(&mut self, branch: Branch) -> Option<()> {
        let value = self.operand(A);
        let value = self.require(value, !TypeSet::REF);
        self.let_go(value);
        self.answer_by_type(value, TypeSet::MIXED - TypeSet::NULL, branch);
        Some(())
    }

    pub(super) fn test_truth(&mut self, branch: Branch) -> Option<()> {
        let value = self.operand(A);
        let by_tag = TypeSet::BOOL | TypeSet::NULL;
        let load = |emitter: &mut Self, types, otherwise| {
            let value = emitter.unless(value, types, otherwise);
            emitter.let_go(value);
            emitter.load_payload(RAX, value);
        };
        self.cases(&[
            (value.tends_to_be(by_tag), &|emitter, otherwise| {
                let value = emitter.unless(value, by_tag, otherwise);
                emitter.let_go(value);
                emitter.answer_by_type(value, TypeSet::TRUE, branch);
            }),
            (value.tends_to_be(TypeSet::OBJECT), &|emitter, otherwise| {
                let value = emitter.unless(value, TypeSet::OBJECT, otherwise);
                emitter.load_payload(RAX, value);
                emitter.asm.test(U16, Address::field(RAX, OBJECT_FLAGS), ObjectFlags::OWN_TRUTH.bits().into());
                emitter.asm.jump_if(Flag::NOT_EQUAL, emitter.slow());
                emitter.let_go(value);
                emitter.asm.jump(branch.on(true));
            }),
            (value.tends_to_be(TypeSet::INT), &|emitter, otherwise| {
                load(emitter, TypeSet::INT, otherwise);
                emitter.asm.compare(I64, RAX, 0);
                emitter.answer(Flag::NOT_EQUAL, branch);
            }),
            (value.tends_to_be(TypeSet::ARRAY), &|emitter, otherwise| {
                load(emitter, TypeSet::ARRAY, otherwise);
                emitter.asm.compare(U32, Address::field(RAX, ARRAY_LEN), 0);
                emitter.answer(Flag::NOT_EQUAL, branch);
            }),
            (value.tends_to_be(TypeSet::STRING), &|emitter, otherwise| {
                load(emitter, TypeSet::STRING, otherwise);
                emitter.asm.branch(U32, Address::field(RAX, STRING_LEN), Flag::ABOVE, 1, branch.on(true));
                emitter.asm.jump_if(Flag::BELOW, branch.on(false));
                emitter.asm.compare(U8, Address::field(RAX, STRING_BYTES), i32::from(b'0'));
                emitter.answer(Flag::NOT_EQUAL, branch);
            }),
        ])
    }

    pub(super) fn test_comparison(&mut self, branch: Branch) -> Option<()> {
        let (a, b, comparison) = (self.operand(A), self.operand(B), Comparison::decode(self.instr().x));
        let is_strict = matches!(comparison, Comparison::Identical | Comparison::NotIdentical);
        // Loosely, two strings compare as numbers unless one of them is not numeric.
        let is_text = |input: Input| {
            input.constant.and_then(|value| value.as_str()).is_some_and(|text| number::parse(text).is_none())
        };
        let by_bytes = is_strict || is_text(a) || is_text(b);
        let is_told_by_tag = |input: Input| input.constant.is_some_and(|value| value.tag() <= Tag::True);
        let floats = if is_strict { tend_to_be(a, b, TypeSet::FLOAT) } else { tend_to_need_floats(a, b) };
        let likely = a.likely() | b.likely();
        let is_uniform = [TypeSet::INT, TypeSet::FLOAT, TypeSet::STRING].contains(&likely);
        self.cases(&[
            (tend_to_be(a, b, TypeSet::INT), &|emitter, otherwise| {
                emitter.unless(a, TypeSet::INT, otherwise);
                emitter.unless(b, TypeSet::INT, otherwise);
                emitter.compare_ints(a, b);
                emitter.answer(flag_of(comparison), branch);
            }),
            (floats, &|emitter, otherwise| {
                let load = if is_strict { Self::load_float } else { Self::load_number };
                load(emitter, XMM0, a, otherwise);
                load(emitter, XMM1, b, otherwise);
                emitter.compare_floats(flag_of(comparison), branch);
            }),
            (by_bytes && tend_to_be(a, b, TypeSet::STRING), &|emitter, otherwise| {
                let (a, b) =
                    (emitter.unless(a, TypeSet::STRING, otherwise), emitter.unless(b, TypeSet::STRING, otherwise));
                emitter.compare_strings(a, b, flag_of(comparison));
                emitter.release_string(a);
                emitter.release_string(b);
                emitter.asm.compare(U32, RAX, 0);
                emitter.answer(flag_of(comparison), branch);
            }),
            (is_strict && is_told_by_tag(b), &|emitter, otherwise| {
                let a = emitter.unless(a, TypeSet::MIXED, otherwise);
                emitter.let_go(a);
                emitter.answer_by_type(a, if comparison == Comparison::Identical { b.types } else { !b.types }, branch);
            }),
            (is_strict && !is_uniform && !is_told_by_tag(b), &|emitter, otherwise| {
                let (a, b) =
                    (emitter.unless(a, TypeSet::MIXED, otherwise), emitter.unless(b, TypeSet::MIXED, otherwise));
                emitter.compare_identities(a, b);
                emitter.answer(flag_of(comparison), branch);
            }),
        ])
    }

    pub(super) fn compare_ints(&mut self, a: Input, b: Input) {
        if let Some(immediate) = b.immediate().filter(|_| a.constant.is_none()) {
            return self.asm.compare(I64, a.at, immediate);
        }
        self.load_payload(RAX, a);
        self.load_payload(RDX, b);
        self.asm.compare(I64, RAX, RDX);
    }

    /// The operands are swapped because NaN sets the flags to "below".
    fn compare_floats(&mut self, flag: Flag, branch: Branch) {
        self.asm.compare_floats(XMM1, XMM0);
        match flag {
            Flag::LESS => self.answer(Flag::ABOVE, branch),
            Flag::LESS_OR_EQUAL => self.answer(Flag::ABOVE_OR_EQUAL, branch),
            _ => {
                self.asm.jump_if(Flag::UNORDERED, branch.on(flag == Flag::NOT_EQUAL));
                self.answer(flag, branch);
            }
        }
    }

    /// Leaves in `eax` a number that compares with zero as `a` does with `b`, as far as `flag` can tell.
    fn compare_strings(&mut self, a: Input, b: Input, flag: Flag) {
        let done = self.asm.label();
        self.load_payload(RDI, a);
        if matches!(flag, Flag::EQUAL | Flag::NOT_EQUAL) {
            self.asm.load_narrow(U32, RAX, Address::field(RDI, STRING_LEN));
            let literal = b.constant.and_then(|value| value.as_str()).map(|text| &text[..]);
            match literal {
                Some([]) => return,
                Some(text) => self.asm.operate(Alu::Sub, U32, RAX, text.len() as i32),
                None => {
                    self.load_payload(RSI, b);
                    self.asm.operate(Alu::Sub, U32, RAX, Address::field(RSI, STRING_LEN));
                }
            }
            self.asm.jump_if(Flag::NOT_EQUAL, done);
            if let Some(&[byte]) = literal {
                self.asm.load_narrow(U8, RAX, Address::field(RDI, STRING_BYTES));
                self.asm.operate(Alu::Sub, U32, RAX, i32::from(byte));
                return self.asm.bind(done);
            }
        }
        self.load_payload(RSI, b);
        self.asm.call(helpers::ORDER_STRINGS);
        self.asm.bind(done);
    }

    /// Releases both, and sets the flags to "equal" if they are identical.
    fn compare_identities(&mut self, a: Input, b: Input) {
        self.require_shared(a);
        self.require_shared(b);
        self.load_payload(RDI, a);
        self.load_payload(RSI, b);
        if a.is_owned && b.is_owned {
            // The two temporaries may be all that holds one value.
            self.if_counted(a, |emitter, done| {
                emitter.asm.branch(I64, RDI, Flag::NOT_EQUAL, RSI, done);
                emitter.asm.branch(U32, count_of(R10), Flag::EQUAL, 2, emitter.slow());
            });
        }
        let done = self.asm.label();
        let by_content = self.cold(move |emitter| {
            emitter.load_location(RDI, a);
            emitter.load_location(RSI, b);
            emitter.asm.call(helpers::DIFFER);
            emitter.asm.jump(done);
        });
        self.load_tag(RAX, a);
        self.load_tag(RDX, b);
        self.asm.operate(Alu::Sub, U32, RAX, RDX);
        self.asm.jump_if(Flag::NOT_EQUAL, done);
        self.unless(a, TypeSet::OBJECT, by_content);
        self.asm.compare(I64, RDI, RSI);
        self.asm.set_if(Flag::NOT_EQUAL, RAX);
        self.asm.bind(done);
        self.release_shared(a);
        self.release_shared(b);
        self.asm.compare(U32, RAX, 0);
    }
}
