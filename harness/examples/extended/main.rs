//! The whole `jitlab` command, with one more back end and two more passes. It uses only what the library exports.
//!
//! `cargo run --release --example extended -- bench kernels --quick --backend slots,ir --passes default,double`

mod double;
mod reciprocal;
pub mod slots;

pub fn main() -> std::process::ExitCode {
    jitlab::Jitlab::new()
        .backend("slots", || slots::Slots)
        .pass("double", "add a number to itself to double it", double::run)
        .jit_pass("reciprocal", "multiply in place of dividing by a power of two", reciprocal::run)
        .main()
}
