//! The graph as text, which can be printed after any pass and loaded again. `docs/ir-backend.md` describes it.

mod mnemonic;
mod parser;
mod printer;

pub use mnemonic::Mnemonic;
pub use parser::parse;
pub use printer::Listing;
