//! What PHP says while it compiles: warnings about code that still runs, and errors about code that does not.

pub(crate) mod advice;
pub(crate) mod rejection;
