//! PHP's values, the heap that they live in, and the cycle collector.
//!
//! Each thread has a heap of its own, and no value may leave its thread. Releasing a value never runs PHP: an object
//! with a destructor is queued, and [`heap::is_pending`] tells the VM to come and get it.
//!
//! This crate is internal to jitlab.

pub mod array;
pub mod collector;
pub mod heap;
pub mod layout;
pub mod number;
mod object;
mod reference;
mod release;
mod resource;
mod string;
mod value;
mod weak;

pub use array::{Array, Key};
pub use object::{Native, Object, ObjectFlags, Shape};
pub use reference::Ref;
pub use release::destroy;
pub use resource::Resource;
pub use string::Str;
pub use value::{Kind, Tag, Value};
pub use weak::{WeakMap, WeakObject};
