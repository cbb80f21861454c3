//! Ways for a tool to watch the VM: to time it, to hook its opcodes, and to check what the optimizer inferred.

pub mod around;
mod inspection;
pub mod opcode_hooks;
pub mod position;
pub mod verification;
