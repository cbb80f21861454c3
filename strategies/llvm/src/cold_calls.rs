//! Makes a call in a cold block cost the hot code no integer register, as `ir` and Cranelift do by saving them there.
//!
//! The call goes through a shim that has LLVM's `preserve_most` convention, with the real target as one more argument.

/// LLVM's number for the convention.
pub const PRESERVE_MOST: u32 = 14;
/// The integer arguments that the shim hands on. The target follows them.
pub const ARGUMENTS: usize = 5;

pub fn shim_address() -> u64 {
    shim as *const () as u64
}

/// Seven pushes leave the stack aligned for the call.
// SAFETY: the body keeps to the convention, and only generated code calls it.
#[unsafe(naked)]
unsafe extern "C" fn shim() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        ".irp register, rdi, rsi, rdx, rcx, r8, r9, r10",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "call r9",
        ".irp register, r10, r9, r8, rcx, rdx, rsi, rdi",
        "pop \\register",
        ".cfi_adjust_cfa_offset -8",
        ".endr",
        "ret",
        ".cfi_endproc",
    );
}
