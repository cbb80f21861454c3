//! Passes over bytecode, and the analyses behind them.
//!
//! Start at `passes`, which lists them. A pass reads and changes one function through a [`Unit`], which computes
//! analyses on demand and drops them at the first change. So any list of passes is valid, in any order and with any
//! repeats.
//!
//! This crate is internal to jitlab.

#![forbid(unsafe_code)]

mod analysis;
pub mod claims;
mod context;
mod evaluate;
pub mod listing;
mod passes;
mod patterns;
mod pipeline;
mod report;
mod table;
mod unit;

pub use analysis::{Inference, Knowledge, Range};
pub use claims::{Claim, Claims};
pub use context::{Builtins, NoBuiltins};
pub use passes::Pass;
pub use pipeline::{Pipeline, Progress, UnknownPass};
pub use report::{PassReport, Report, Step};
pub use unit::Unit;

/// The manual's worked example runs as a test.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/optimizer.md")]
struct Manual;
