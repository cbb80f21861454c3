//! The processors that code is made for. Each selects instructions, describes its registers and emits the bytes.

pub mod x64;
