//! Where values live, and how they are freed: by their counts, by the cycle collector, or with their request.

pub(crate) mod arena;
pub mod collector;
pub mod heap;
mod large;
pub(crate) mod pages;
pub mod release;
