//! Where values live, and how they are freed: by their counts, or by the cycle collector.

pub mod collector;
pub mod heap;
pub mod release;
