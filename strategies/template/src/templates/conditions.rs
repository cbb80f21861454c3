//! Templates that ask a question: for a jump, or for a boolean result.

use dynasmrt::x64::{Rq, Rx};
use jitlab_bytecode::{Comparison, Operand, TypeSet};
use jitlab_jit::helpers;
use jitlab_runtime::layout::{ARRAY_LEN, COUNT, OBJECT_FLAGS, STRING_BYTES, STRING_LEN};
use jitlab_runtime::{ObjectFlags, Tag, number};

use super::arithmetic::{tend_to_be, tend_to_need_floats};
use crate::emitter::{Emitter, Label};
use crate::operands::{A, Address, B, Input};

/// A state of the processor's flags.
#[derive(Clone, Copy)]
pub(super) enum Flags {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Above,
    AboveOrEqual,
}

impl From<Comparison> for Flags {
    fn from(comparison: Comparison) -> Self {
        match comparison {
            Comparison::Equal | Comparison::Identical => Self::Equal,
            Comparison::NotEqual | Comparison::NotIdentical => Self::NotEqual,
            Comparison::Less => Self::Less,
            Comparison::LessOrEqual => Self::LessOrEqual,
        }
    }
}

/// Where a test goes: to `taken` if its answer is `when`, and otherwise on to the code after it, at `after`.
#[derive(Clone, Copy)]
pub(super) struct Branch {
    when: bool,
    taken: Label,
    after: Label,
}

impl Branch {
    pub fn on(self, answer: bool) -> Label {
        if answer == self.when { self.taken } else { self.after }
    }
}

type Test<'a> = fn(&mut Emitter<'a>, Branch) -> Option<()>;

impl<'a> Emitter<'a> {
    pub(super) fn jump(&mut self) -> Option<()> {
        emit!(self; jmp =>self.target());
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
        let at = Address::in_frame(self.op().dst);
        match self.instr().dst {
            Operand::None => return None,
            Operand::Var(_) => {
                let old = Input::borrowed(at, self.facts().overwritten & TypeSet::VARIABLE, Default::default());
                self.require(old, !TypeSet::COUNTED);
            }
            _ => {}
        }
        let (branch, done) = (Branch { when, taken: self.label(), after: self.label() }, self.label());
        test(self, branch)?;
        self.bind(branch.after);
        self.store_tag(at, Tag::False);
        emit!(self; jmp =>done; =>branch.taken);
        self.store_tag(at, Tag::True);
        emit!(self; =>done; mov QWORD [rbx + at.offset], 0);
        Some(())
    }

    /// Ends a test whose answer is true if the flags are so.
    pub(super) fn answer(&mut self, flags: Flags, Branch { when, taken, .. }: Branch) {
        match (flags, when) {
            (Flags::Equal, true) | (Flags::NotEqual, false) => emit!(self; je =>taken),
            (Flags::Equal, false) | (Flags::NotEqual, true) => emit!(self; jne =>taken),
            (Flags::Less, true) => emit!(self; jl =>taken),
            (Flags::Less, false) => emit!(self; jge =>taken),
            (Flags::LessOrEqual, true) => emit!(self; jle =>taken),
            (Flags::LessOrEqual, false) => emit!(self; jg =>taken),
            (Flags::Above, true) => emit!(self; ja =>taken),
            (Flags::Above, false) => emit!(self; jbe =>taken),
            (Flags::AboveOrEqual, true) => emit!(self; jae =>taken),
            (Flags::AboveOrEqual, false) => emit!(self; jb =>taken),
        }
    }

    /// Ends a test whose answer is true if the value has one of these types.
    pub(super) fn answer_by_type(&mut self, value: Input, types: TypeSet, branch: Branch) {
        self.unless(value, if branch.when { !types } else { types }, branch.taken);
    }

    /// Releases a temporary that something else holds too, and so can still be read.
    fn let_go(&mut self, value: Input) {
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
            emitter.load_payload(Rq::RAX, value);
        };
        self.cases(&[
            (value.tends_to_be(by_tag), &|emitter, otherwise| {
                let value = emitter.unless(value, by_tag, otherwise);
                emitter.let_go(value);
                emitter.answer_by_type(value, TypeSet::TRUE, branch);
            }),
            (value.tends_to_be(TypeSet::OBJECT), &|emitter, otherwise| {
                let value = emitter.unless(value, TypeSet::OBJECT, otherwise);
                emitter.load_payload(Rq::RAX, value);
                emit!(emitter
                    ; test WORD [rax + OBJECT_FLAGS], ObjectFlags::OWN_TRUTH.bits() as i16
                    ; jnz =>emitter.slow()
                );
                emitter.let_go(value);
                emit!(emitter; jmp =>branch.on(true));
            }),
            (value.tends_to_be(TypeSet::INT), &|emitter, otherwise| {
                load(emitter, TypeSet::INT, otherwise);
                emit!(emitter; test rax, rax);
                emitter.answer(Flags::NotEqual, branch);
            }),
            (value.tends_to_be(TypeSet::ARRAY), &|emitter, otherwise| {
                load(emitter, TypeSet::ARRAY, otherwise);
                emit!(emitter; cmp DWORD [rax + ARRAY_LEN], 0);
                emitter.answer(Flags::NotEqual, branch);
            }),
            (value.tends_to_be(TypeSet::STRING), &|emitter, otherwise| {
                load(emitter, TypeSet::STRING, otherwise);
                emit!(emitter
                    ; cmp DWORD [rax + STRING_LEN], 1
                    ; ja =>branch.on(true)
                    ; jb =>branch.on(false)
                    ; cmp BYTE [rax + STRING_BYTES], b'0' as i8
                );
                emitter.answer(Flags::NotEqual, branch);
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
        let floats = if is_strict { tend_to_be(a, b, TypeSet::FLOAT) } else { tend_to_need_floats(a, b) };
        let likely = a.likely() | b.likely();
        let is_uniform = [TypeSet::INT, TypeSet::FLOAT, TypeSet::STRING].contains(&likely);
        self.cases(&[
            (tend_to_be(a, b, TypeSet::INT), &|emitter, otherwise| {
                emitter.unless(a, TypeSet::INT, otherwise);
                emitter.unless(b, TypeSet::INT, otherwise);
                emitter.compare_ints(a, b);
                emitter.answer(comparison.into(), branch);
            }),
            (floats, &|emitter, otherwise| {
                let load = if is_strict { Self::load_float } else { Self::load_number };
                load(emitter, Rx::XMM0, a, otherwise);
                load(emitter, Rx::XMM1, b, otherwise);
                emitter.compare_floats(comparison.into(), branch);
            }),
            (by_bytes && tend_to_be(a, b, TypeSet::STRING), &|emitter, otherwise| {
                let (a, b) =
                    (emitter.unless(a, TypeSet::STRING, otherwise), emitter.unless(b, TypeSet::STRING, otherwise));
                emitter.compare_strings(a, b, comparison.into());
                emitter.release_string(a);
                emitter.release_string(b);
                emit!(emitter; test eax, eax);
                emitter.answer(comparison.into(), branch);
            }),
            (is_strict && !is_uniform, &|emitter, otherwise| {
                let (a, b) =
                    (emitter.unless(a, TypeSet::MIXED, otherwise), emitter.unless(b, TypeSet::MIXED, otherwise));
                emitter.compare_identities(a, b);
                emitter.answer(comparison.into(), branch);
            }),
        ])
    }

    pub(super) fn compare_ints(&mut self, a: Input, b: Input) {
        self.load_payload(Rq::RAX, a);
        match b.immediate() {
            Some(immediate) => emit!(self; cmp rax, immediate),
            None => {
                self.load_payload(Rq::RDX, b);
                emit!(self; cmp rax, rdx);
            }
        }
    }

    /// The operands are swapped because NaN sets the flags to "below", and to "equal" with parity.
    fn compare_floats(&mut self, flags: Flags, branch: Branch) {
        emit!(self; vucomisd xmm1, xmm0);
        match flags {
            Flags::Less => self.answer(Flags::Above, branch),
            Flags::LessOrEqual => self.answer(Flags::AboveOrEqual, branch),
            _ => {
                emit!(self; jp =>branch.on(matches!(flags, Flags::NotEqual)));
                self.answer(flags, branch);
            }
        }
    }

    /// Leaves in `eax` a number that compares with zero as `a` does with `b`, as far as `flags` can tell.
    fn compare_strings(&mut self, a: Input, b: Input, flags: Flags) {
        let done = self.label();
        self.load_payload(Rq::RDI, a);
        self.load_payload(Rq::RSI, b);
        if matches!(flags, Flags::Equal | Flags::NotEqual) {
            emit!(self; mov eax, [rdi + STRING_LEN]; sub eax, [rsi + STRING_LEN]; jnz =>done);
            match b.constant.and_then(|value| value.as_str()).map(|text| &text[..]) {
                Some([]) => return self.bind(done),
                Some(&[byte]) => return emit!(self; movzx eax, BYTE [rdi + STRING_BYTES]; sub eax, byte.into(); =>done),
                _ => emit!(self; cmp rdi, rsi; je =>done),
            }
        }
        self.call(helpers::ORDER_STRINGS);
        self.bind(done);
    }

    /// Releases both, and sets the flags to "equal" if they are identical.
    fn compare_identities(&mut self, a: Input, b: Input) {
        self.require_shared(a);
        self.require_shared(b);
        self.load_payload(Rq::RDI, a);
        self.load_payload(Rq::RSI, b);
        if a.is_owned && b.is_owned {
            // The two temporaries may be all that holds one value.
            self.if_counted(a, |emitter, done| {
                emit!(emitter; cmp rdi, rsi; jne =>done; cmp DWORD [r10 + COUNT], 2; je =>emitter.slow());
            });
        }
        let done = self.label();
        let by_content = self.cold(move |emitter| {
            emitter.load_location(Rq::RDI, a);
            emitter.load_location(Rq::RSI, b);
            emitter.call(helpers::DIFFER);
            emit!(emitter; jmp =>done);
        });
        self.load_tag(Rq::RAX, a);
        self.load_tag(Rq::RDX, b);
        emit!(self; sub eax, edx; jnz =>done);
        self.unless(a, TypeSet::OBJECT, by_content);
        emit!(self; cmp rdi, rsi; setne al; =>done);
        self.release_shared(a);
        self.release_shared(b);
        emit!(self; test eax, eax);
    }
}
