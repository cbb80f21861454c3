//! Links the binary so that a run which does not use LLVM does not pay for it, in start-up time or in memory.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=llvm-constructors.ld");
    if env::var_os("CARGO_FEATURE_LLVM").is_some() {
        println!("cargo::rustc-link-arg-bins=-T{}/llvm-constructors.ld", env!("CARGO_MANIFEST_DIR"));
    }
    if glibc_version().is_some_and(|version| version >= (2, 36)) {
        // Otherwise the loader reads megabytes of LLVM's relocations.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_version() -> Option<(u32, u32)> {
    let answer = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = answer.trim().strip_prefix("glibc ")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
