//! PHP's values, the heap that they live in, and the cycle collector.
//!
//! Each thread has a heap of its own, which is emptied between requests. Names and literals are in an [`Arena`], which
//! is not. No value may leave its thread. Releasing a value never runs PHP: an object with a destructor is queued, and
//! [`memory::heap::is_pending`] tells the VM to come and get it.
//!
//! This crate is internal to jitlab.

pub mod array;
pub mod hashing;
pub mod layout;
pub mod memory;
pub mod number;
mod object;
mod value;

pub use array::{Array, Key};
pub use memory::arena::{Arena, Interned};
pub use memory::release::destroy;
pub use object::weak::{WeakMap, WeakObject};
pub use object::{Native, Object, ObjectFlags, Shape};
pub use value::reference::Ref;
pub use value::resource::{Resource, WeakResource};
pub use value::string::Str;
pub use value::{Kind, Tag, Value};
