//! Templates that move, convert and check plain values.

use jitlab_bytecode::{CastKind, Operand, TypeSet, VariableScope};
use jitlab_jit::helpers;
use jitlab_runtime::layout::OBJECT_CLASS;
use jitlab_vm::Class;
use jitlab_vm::code::profile::Seen;

use crate::emitter::Emitter;
use crate::masm::*;
use crate::operands::{A, B, Input};
use crate::ownership::Destination;

impl Emitter<'_> {
    pub(super) fn copy_to_result(&mut self, input: Input) -> Option<()> {
        let destination = self.destination()?;
        self.copy(input, destination)
    }

    pub(super) fn copy(&mut self, input: Input, destination: Destination) -> Option<()> {
        let types = self.take(input);
        self.put(destination, types);
        Some(())
    }

    pub(super) fn free(&mut self) -> Option<()> {
        let value = Some(self.stored(A)).filter(|value| value.is_owned)?;
        let value = Input { types: self.facts().inputs[A], ..value };
        if value.may_be(TypeSet::COUNTED) {
            self.load_payload(R10, value);
            self.load_tag(R11, value);
            self.release_last(value.types);
        }
        Some(())
    }

    pub(super) fn load_this(&mut self) -> Option<()> {
        let this = self.require(Input::this(), TypeSet::OBJECT);
        self.copy_to_result(this)
    }

    pub(super) fn assign(&mut self) -> Option<()> {
        let place = self.place()?;
        let result = self.dst_unless_variable()?;
        let destination = self.assignable(place, !TypeSet::REF);
        self.assign_with_result(self.stored(B), destination, result, None)
    }

    /// The optional result of an assignment. A variable there would be a second value to release.
    pub(super) fn dst_unless_variable(&self) -> Option<Option<Destination>> {
        match self.instr().dst {
            Operand::None => Some(None),
            Operand::Temp(_) => Some(Some(self.temporary())),
            _ => None,
        }
    }

    /// The key is released before the result is written, since the two may share a slot.
    pub(super) fn assign_with_result(
        &mut self,
        value: Input,
        destination: Destination,
        result: Option<Destination>,
        key: Option<Input>,
    ) -> Option<()> {
        let types = self.take(value);
        if let Some(key) = key {
            self.release_string(key);
        }
        if let Some(result) = result {
            self.retain(types);
            self.put(result, types);
        }
        self.put(destination, types);
        Some(())
    }

    pub(super) fn unset(&mut self) -> Option<()> {
        self.put(Destination::replacing(self.stored(A)), TypeSet::UNDEF);
        Some(())
    }

    /// `MakeRef` or `SendVar` of what is a reference already.
    pub(super) fn share_reference(&mut self) -> Option<()> {
        let place = self.place().filter(|place| place.tends_to_be_reference())?;
        let reference = self.require(place, TypeSet::REF);
        let types = self.take_as_stored(reference);
        self.put(self.temporary(), types);
        Some(())
    }

    pub(super) fn bind_reference(&mut self) -> Option<()> {
        let source =
            Some(self.stored(B)).filter(|source| source.is_owned && matches!(self.instr().a, Operand::Var(_)))?;
        let reference = self.require(source, TypeSet::REF);
        let types = self.take_as_stored(reference);
        self.put(Destination { holds: TypeSet::VARIABLE, ..Destination::replacing(self.stored(A)) }, types);
        Some(())
    }

    pub(super) fn bind_static(&mut self) -> Option<()> {
        let slot = self.region.function.static_slot(self.instr().x)?;
        // To release what the variable holds would have to be the last step, and the jump comes after it.
        let variable = self.require(Input { types: TypeSet::VARIABLE, ..self.stored(A) }, !TypeSet::COUNTED);
        let cell = Input::borrowed(Address::in_vm(slot.offset()), TypeSet::VARIABLE, Seen::default());
        let reference = self.require(cell, TypeSet::REF);
        let types = self.take_as_stored(reference);
        self.put(Destination::replacing(variable), types);
        self.asm.jump(self.target());
        Some(())
    }

    /// A global that has a literal name, and is defined.
    pub(super) fn global_place(&mut self) -> Option<()> {
        let is_global = VariableScope::decode(self.instr().x) == VariableScope::Global;
        let name = self.op().literal(A).filter(|name| is_global && name.as_str().is_some())?;
        self.load_vm();
        self.load_payload(RSI, Input::constant(name));
        self.asm.call(helpers::FIND_GLOBAL);
        let global = Input::borrowed(Address::at(RAX), TypeSet::VARIABLE, Seen::default());
        self.require(global, !TypeSet::UNDEF);
        self.give_place(global)
    }

    pub(super) fn echo(&mut self) -> Option<()> {
        let text = self.operand(A);
        let text = self.expect(text, TypeSet::STRING)?;
        self.load_payload(RSI, text);
        self.load_vm();
        self.asm.call(helpers::ECHO);
        self.asm.branch(U32, RAX, Flag::EQUAL, 0, self.slow());
        self.release_string(text);
        // A write that fails ends the script.
        self.settle();
        Some(())
    }

    pub(super) fn cast(&mut self) -> Option<()> {
        let unchanged = match CastKind::decode(self.instr().x) {
            CastKind::Bool => return self.true_when(true, Self::test_truth),
            CastKind::Int => return self.cast_to_int(),
            CastKind::Float => return self.cast_to_float(),
            CastKind::String => TypeSet::STRING,
            CastKind::Array => TypeSet::ARRAY,
            CastKind::Object => TypeSet::OBJECT,
        };
        let value = self.operand(A);
        let value = self.expect(value, unchanged)?;
        self.copy_to_result(value)
    }

    pub(super) fn check_param(&mut self) -> Option<()> {
        let value = self.operand(A);
        self.require_declared_type(value).map(drop)
    }

    pub(super) fn check_return(&mut self) -> Option<()> {
        let value = self.has(A).then(|| self.stored(A))?;
        let value = self.require_declared_type(value)?;
        self.copy_to_result(value)
    }

    /// A linked type check's `x` is the tags that pass.
    fn require_declared_type(&mut self, value: Input) -> Option<Input> {
        let tags = TypeSet::from_bits_truncate(self.op().x as u16) & TypeSet::MIXED;
        let classes = self.region.function.checked_type(self.instr())?.accepted_classes().collect();
        self.require_type(value, tags, classes)
    }

    /// Checks that the value has one of the tags, or is an object of one of the classes.
    pub(super) fn require_type(&mut self, value: Input, tags: TypeSet, classes: Vec<&Class>) -> Option<Input> {
        let by_class = !classes.is_empty() && value.tends_to_be(TypeSet::OBJECT - tags);
        self.cases(&[
            (value.tends_to_be(tags), &|emitter, otherwise| {
                emitter.unless(value, tags, otherwise);
            }),
            (by_class, &|emitter, otherwise| {
                let object = emitter.unless(value, TypeSet::OBJECT, otherwise);
                emitter.load_payload(RAX, object);
                emitter.asm.load(RAX, Address::field(RAX, OBJECT_CLASS));
                emitter.require_one_of(classes.iter().map(|class| (class.address(), None)));
            }),
        ])?;
        Some(value.narrowed(if by_class { tags | TypeSet::OBJECT } else { tags }))
    }
}
