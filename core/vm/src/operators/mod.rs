//! PHP's operators and conversions, with the diagnostics and the calls of PHP code that they can bring.

pub(crate) mod arithmetic;
pub(crate) mod compare;
pub(crate) mod convert;
