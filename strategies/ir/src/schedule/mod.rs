//! Puts the code in order: nodes into blocks (`gcm`), nodes within a block (`local`), and blocks in memory (`layout`).

pub mod gcm;
pub mod layout;
pub mod local;

pub use local::Schedule;
