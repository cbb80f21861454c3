//! Goes between the bytecode's sets of types and the runtime's tags.

use jitlab_bytecode::TypeSet;
use jitlab_vm::Tag;

/// The tag, if the set allows just one.
pub fn sole_tag(types: TypeSet) -> Option<Tag> {
    types.bits().is_power_of_two().then(|| Tag::ALL[types.bits().trailing_zeros() as usize])
}

pub fn set_of(tag: Tag) -> TypeSet {
    TypeSet::from_bits_retain(tag.bit())
}
