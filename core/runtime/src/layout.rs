//! Where generated code finds the fields of values and heap blocks.

use std::mem::offset_of;

use jitlab_bytecode::TypeSet;

use crate::array::{ArrayHeader, Entry};
use crate::memory::heap::heap;
use crate::object::ObjectHeader;
use crate::value::reference::RefData;
use crate::value::string::{SmallStr, StrHeader};
use crate::{Tag, Value};

pub const VALUE_SIZE: i32 = size_of::<Value>() as i32;
pub const PAYLOAD: i32 = offset_of!(Value, payload) as i32;
pub const TAG: i32 = offset_of!(Value, tag) as i32;

/// 32 bits, in every counted block.
pub const COUNT: i32 = 0;

/// 32 bits.
pub const STRING_LEN: i32 = offset_of!(StrHeader, len) as i32;
/// The first byte can be read even if the string is empty, as long as it is [`Str::empty`](crate::Str::empty).
pub const STRING_BYTES: i32 = crate::value::string::HEADER as i32;

/// 32 bits: how many values, holes included, are at [`ARRAY_DATA`]. Zero in a hash table.
pub const ARRAY_PACKED_LEN: i32 = offset_of!(ArrayHeader, packed_len) as i32;
/// 32 bits. Zero in a hash table.
pub const ARRAY_PACKED_CAPACITY: i32 = offset_of!(ArrayHeader, packed_capacity) as i32;
/// 32 bits: `count()`.
pub const ARRAY_LEN: i32 = offset_of!(ArrayHeader, len) as i32;
/// 32 bits: how many entries of a hash table, removed ones included, are at [`ARRAY_DATA`]. Zero if it is packed.
pub const ARRAY_ENTRIES: i32 = offset_of!(ArrayHeader, entries_used) as i32;
pub const ARRAY_DATA: i32 = offset_of!(ArrayHeader, data) as i32;
pub const ARRAY_ENTRY_SIZE: i32 = size_of::<Entry>() as i32;

pub const OBJECT_CLASS: i32 = offset_of!(ObjectHeader, shape) as i32;
pub const OBJECT_FLAGS: i32 = offset_of!(ObjectHeader, flags) as i32;
pub const OBJECT_SLOTS: i32 = crate::object::HEADER as i32;

pub const REF_VALUE: i32 = offset_of!(RefData, value) as i32;
/// Null unless a typed property holds the reference.
pub const REF_CONSTRAINT: i32 = offset_of!(RefData, constraint) as i32;

pub const BYTE_STRING_SIZE: i32 = size_of::<SmallStr>() as i32;

/// This thread's strings of one byte, in order, each [`BYTE_STRING_SIZE`] after the last.
pub fn byte_strings() -> usize {
    &raw const heap().small_strings as usize
}

/// The address of the first free object id: 32 bits, and zero if there is none.
pub fn first_free_id() -> usize {
    &raw const heap().objects.first_free as usize
}

/// The address of a pointer to a word for each object id, from 1. That of a free id is the next, doubled, plus one.
pub fn id_table() -> usize {
    &raw const heap().objects.start as usize
}

// Generated code and the VM test a tag against a set of types by its bit.
const _: () = {
    let pairs = [
        (Tag::Undef, TypeSet::UNDEF),
        (Tag::Null, TypeSet::NULL),
        (Tag::False, TypeSet::FALSE),
        (Tag::True, TypeSet::TRUE),
        (Tag::Int, TypeSet::INT),
        (Tag::Float, TypeSet::FLOAT),
        (Tag::Place, TypeSet::PLACE),
        (Tag::Opaque, TypeSet::OPAQUE),
        (Tag::String, TypeSet::STRING),
        (Tag::Array, TypeSet::ARRAY),
        (Tag::Object, TypeSet::OBJECT),
        (Tag::Resource, TypeSet::RESOURCE),
        (Tag::Ref, TypeSet::REF),
    ];
    assert!(pairs.len() == Tag::ALL.len() && pairs.len() == TypeSet::all().bits().count_ones() as usize);
    let mut index = 0;
    while index < pairs.len() {
        let (tag, types) = pairs[index];
        assert!(tag as usize == index && Tag::ALL[index] as usize == index, "the tags are listed in order");
        assert!(types.bits() == 1 << index, "bit `n` of a `TypeSet` stands for tag `n`");
        assert!(TypeSet::COUNTED.contains(types) == (tag as u64 & Tag::COUNTED_BIT != 0));
        index += 1;
    }
};
