//! Building and writing strings: concatenation, appending in place, and `echo`.

use jitlab_bytecode::TypeSet;
use jitlab_lir::IntCondition;
use jitlab_vm::Tag;

use crate::helpers;
use crate::lower::Lowerer;
use crate::lower::state::operands::{A, B, Place};
use crate::lower::state::{Holder, Val};

impl Lowerer<'_> {
    pub fn text_of_int(&mut self, int: Val) -> Val {
        let text = self.b.call(helpers::INT_TO_STRING, &[int.payload]);
        Val::new(&mut self.b, Tag::String, text)
    }

    /// Appends a string or an integer to a string whose count it takes over.
    fn push(&mut self, head: Val, tail: Val) -> Val {
        let helper = if tail.is(TypeSet::INT) { helpers::PUSH_INT } else { helpers::PUSH_STRING };
        let text = self.b.call(helper, &[head.payload, tail.payload]);
        Val::new(&mut self.b, Tag::String, text)
    }

    pub fn read_text(&mut self, index: usize) -> Option<Val> {
        self.read_as(index, TypeSet::STRING).or_else(|| self.read_as(index, TypeSet::INT))
    }

    pub fn concat(&mut self) -> Option<()> {
        let (dst, tail) = (self.destination()?, self.read_text(B)?);
        if self.instr().dst == self.instr().a && !self.is_temp(A) {
            (self.expected(A) == TypeSet::STRING).then_some(())?;
            self.append_to(dst, tail)?;
            self.consume_operands();
            return Some(());
        }
        let head = self.read_text(A)?;
        let head = if head.is(TypeSet::INT) { self.text_of_int(head) } else { self.moved(A, head) };
        let text = if head.holder == Holder::Itself || tail.is(TypeSet::INT) {
            let head = self.owned(head);
            self.push(head, tail)
        } else {
            let spare = self.b.int(self.op().x.into());
            let text = self.b.call(helpers::CONCAT, &[head.payload, tail.payload, spare]);
            Val::new(&mut self.b, Tag::String, text)
        };
        self.finish(dst, text)
    }

    pub fn echo(&mut self) -> Option<()> {
        let text = self.read_as(A, TypeSet::STRING)?;
        let has_written = self.b.call(helpers::ECHO, &[self.vm_pointer, text.payload]);
        let has_written = self.b.test(IntCondition::NotEqual, has_written, 0);
        self.guard_unstressed(has_written);
        // A write that fails ends the script.
        self.may_be_pending = true;
        self.consume_operands();
        Some(())
    }

    /// Gives the new string, which the place holds.
    pub fn append_to(&mut self, place: Place, tail: Val) -> Option<Val> {
        let head = self.contents(place, TypeSet::STRING)?;
        self.prepare_to_change(place);
        let text = self.push(head, tail);
        self.replace_in_place(place, text);
        Some(text.held_by(Holder::Heap))
    }
}
