//! Snapshots of the machine code for the shapes that lowering makes most: selection, registers and layout together.

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter, Mnemonic, OpKind};
use insta::assert_snapshot;
use jitlab_machine::{CodeMemory, LirCodeGen};
use std::fmt::Write;

/// The instructions up to the constants, without padding, and with a label on each that is jumped to.
fn disassemble(body: &str) -> String {
    let function = jitlab_lir::parse(&format!("function \"test\"\n{body}")).unwrap();
    jitlab_lir::verify(&function).unwrap();
    let reach = CodeMemory::new(1 << 16).unwrap().reach();
    let bytes = &jitlab_ir::Ir::default().compile(&function, reach).unwrap().bytes;

    let mut instructions = Vec::new();
    let mut data_start = u64::MAX;
    for instruction in Decoder::new(64, bytes, DecoderOptions::NONE) {
        if instruction.ip() < data_start && instruction.mnemonic() != Mnemonic::Nop {
            if instruction.is_ip_rel_memory_operand() {
                data_start = data_start.min(instruction.ip_rel_memory_address());
            }
            instructions.push(instruction);
        }
    }
    let mut targets: Vec<u64> =
        instructions.iter().map(|jump| jump.near_branch_target()).filter(|&to| to > 0).collect();
    targets.sort_unstable();
    targets.dedup();

    let mut formatter = IntelFormatter::new();
    formatter.options_mut().set_space_after_operand_separator(true);
    formatter.options_mut().set_number_base(iced_x86::NumberBase::Decimal);
    formatter.options_mut().set_signed_immediate_operands(true);
    let mut listing = String::new();
    for instruction in instructions {
        if let Ok(label) = targets.binary_search(&instruction.ip()) {
            writeln!(listing, "L{label}:").unwrap();
        }
        let mut text = String::new();
        match targets.binary_search(&instruction.near_branch_target()) {
            Ok(label) if instruction.op0_kind() == OpKind::NearBranch64 => {
                formatter.format_mnemonic(&instruction, &mut text);
                write!(text, " L{label}").unwrap();
            }
            _ => formatter.format(&instruction, &mut text),
        }
        writeln!(listing, "    {text}").unwrap();
    }
    listing
}

#[test]
fn counted_loop_over_tagged_values_tests_at_the_bottom() {
    let code = disassemble(
        "b0(v0: i64, v1: i64):
            v2 = load.i64 c0[v1]
            v3 = load.i64 c0[v1 + 16]
            v4 = int 0
            jump b1(v4, v4, v2)
        b1(v5: i64, v6: i64, v7: i64):
            v8 = lt v5, v3
            branch v8, b2, b3
        b2:
            v9 = int 4
            v10 = shl v5, v9
            v11 = add v7, v10
            v12 = load.u8 c1[v11 + 8]
            v13 = eq v12, v9
            guard.true v13, exit0
            v14 = load.i64 c1[v11]
            v15 = checked.add v6, v14, exit0
            v16 = int 1
            v17 = checked.add v5, v16, exit1
            jump b1(v17, v15, v7)
        b3:
            return v6
        exit0: status 1 [v5, v6]
        exit1: status 2 [v5, v15]",
    );
    assert_snapshot!(code, @"
        mov rax, [rsi]
        mov rcx, [rsi+16]
        xor esi, esi
        xor edx, edx
        jmp L1
    L0:
        mov rdi, rdx
        shl rdi, 4
        cmp byte ptr [rax+rdi+8], 4
        jne L2
        add rsi, [rax+rdi]
        jo L3
        add rdx, 1
    L1:
        cmp rdx, rcx
        jl L0
        mov rax, rsi
        ret
    L2:
        push 1
        jmp L4
    L3:
        sub rsi, [rax+rdi]
        push 1
    L4:
        mov r11d, 0
        mov [r11+8], rsi
        mov [r11], rdx
        pop rax
        mov eax, eax
        ret
    ");
}

#[test]
fn call_in_a_cold_block_costs_the_hot_loop_no_register() {
    let code = disassemble(
        "b0(v0: i64, v1: i64):
            v2 = float 0.5
            jump b1(v1, v2)
        b1(v3: i64, v4: f64):
            v5 = load.i64 c0[v3]
            v6 = load.u32 c1[v5]
            v7 = int 1
            v8 = sub v6, v7
            store.u32 c1[v5], v8
            v9 = int 0
            v10 = eq v8, v9
            branch v10, b2, b3
        b2 cold:
            v20 = load.i64 c2[v0]
            call v20(v0, v5) writes all
            jump b3
        b3:
            v11 = fmul v4, v2
            v12 = load.i64 c0[v3 + 8]
            v13 = ne v12, v9
            branch v13, b1(v12, v11), b4
        b4:
            store.f64 c0[v0], v11
            return v9",
    );
    assert_snapshot!(code, @"
        vmovsd xmm0, [88]
        vmovsd xmm1, [88]
    L0:
        mov rax, [rsi]
        vmulsd xmm0, xmm0, xmm1
        sub dword ptr [rax], 1
        je L2
    L1:
        mov rsi, [rsi+8]
        test rsi, rsi
        jne L0
        vmovsd [rdi], xmm0
        xor eax, eax
        ret
    L2:
        push rsi
        push rdi
        sub rsp, 24
        vmovsd [rsp], xmm0
        vmovsd [rsp+8], xmm1
        mov rsi, rax
        call qword ptr [rdi]
        vmovsd xmm0, [rsp]
        vmovsd xmm1, [rsp+8]
        add rsp, 24
        pop rdi
        pop rsi
        jmp L1
    ");
}

#[test]
fn values_that_outlive_a_hot_call_get_callee_saved_registers() {
    let code = disassemble(
        "b0(v0: i64, v1: i64):
            v2 = int 2
            v3 = lt v1, v2
            branch v3, b1, b2
        b1:
            return v1
        b2:
            v4 = int 1
            v5 = checked.sub v1, v4, exit0
            v6 = load.i64 c0[v0]
            v7 = call.i64 v6(v0, v5) writes all
            v8 = checked.sub v1, v2, exit0
            v9 = load.i64 c0[v0]
            v10 = call.i64 v9(v0, v8) writes all
            v11 = checked.add v7, v10, exit1
            return v11
        exit0: status 1 [v1]
        exit1: status 2 [v7, v10]",
    );
    assert_snapshot!(code, @"
        push rbx
        push rbp
        push r12
        mov rbx, rsi
        mov rbp, rdi
        cmp rbx, 2
        jge L0
        mov rax, rbx
        pop r12
        pop rbp
        pop rbx
        ret
    L0:
        mov rsi, rbx
        sub rsi, 1
        jo L1
        mov rdi, rbp
        call qword ptr [rbp]
        mov r12, rax
        mov rsi, rbx
        sub rsi, 2
        jo L1
        mov rdi, rbp
        call qword ptr [rbp]
        add rax, r12
        jo L3
        pop r12
        pop rbp
        pop rbx
        ret
    L1:
        push 1
        mov r11d, 0
        mov [r11], rbx
    L2:
        pop rax
        mov eax, eax
        pop r12
        pop rbp
        pop rbx
        ret
    L3:
        sub rax, r12
        push 2
        mov r11d, 0
        mov [r11+8], rax
        mov [r11], r12
        jmp L2
    ");
}

#[test]
fn float_loop_keeps_its_constants_in_registers() {
    let code = disassemble(
        "b0(v0: i64, v1: i64):
            v2 = int 0
            v3 = float 0.0
            jump b1(v2, v3)
        b1(v4: i64, v5: f64):
            v6 = int 8
            v7 = mul v4, v6
            v8 = add v0, v7
            v9 = load.f64 c0[v8]
            v10 = int_to_float v4
            v11 = fmul v9, v10
            v12 = fadd v5, v11
            v13 = float 4.5
            v14 = flt v13, v12
            branch v14, b3, b2
        b2:
            v15 = int 1
            v16 = add v4, v15
            v17 = lt v16, v1
            branch v17, b1(v16, v12), b3
        b3:
            v18 = float_to_int v12
            return v18",
    );
    assert_snapshot!(code, @"
        vxorpd xmm0, xmm0, xmm0
        xor eax, eax
        vmovsd xmm1, [56]
    L0:
        vxorpd xmm2, xmm2, xmm2
        vcvtsi2sd xmm2, xmm2, rax
        vmulsd xmm2, xmm2, [rdi+rax*8]
        vaddsd xmm0, xmm0, xmm2
        vucomisd xmm0, xmm1
        ja L1
        add rax, 1
        cmp rax, rsi
        jl L0
    L1:
        vcvttsd2si rax, xmm0
        ret
    ");
}

#[test]
fn memory_is_updated_in_place_unless_the_value_is_needed() {
    let code = disassemble(
        "b0(v0: i64, v1: i64):
            v2 = int 1
            v3 = load.u32 c0[v0]
            v4 = add v3, v2
            store.u32 c0[v0], v4
            v5 = load.u32 c0[v1]
            v6 = add v5, v2
            store.u32 c0[v1], v6
            return v6",
    );
    assert_snapshot!(code, @"
    add dword ptr [rdi], 1
    mov eax, [rsi]
    add rax, 1
    mov [rsi], eax
    ret
    ");
}

#[test]
fn load_is_fused_unless_a_store_may_overwrite_it_first() {
    let code = disassemble(
        "b0(v0: i64, v1: i64, v2: i64):
            v3 = load.i64 c0[v0]
            v4 = load.i64 c1[v0 + 8]
            store.i64 c0[v1], v2
            v5 = xor v2, v4
            v6 = sub v5, v3
            return v6",
    );
    assert_snapshot!(code, @"
    mov rax, [rdi]
    mov [rsi], rdx
    xor rdx, [rdi+8]
    sub rdx, rax
    mov rax, rdx
    ret
    ");
}

#[test]
fn flag_bit_is_tested_in_memory_and_selects_without_a_branch() {
    let code = disassemble(
        "b0(v0: i64, v1: i64, v2: i64):
            v3 = load.i64 c0[v0 + 8]
            v4 = int 256
            v5 = and v3, v4
            v6 = int 0
            v7 = ne v5, v6
            v8 = sar v1, v2
            v9 = select.i64 v7, v8, v2
            return v9",
    );
    assert_snapshot!(code, @"
    sarx rsi, rsi, rdx
    test byte ptr [rdi+9], 1
    mov rax, rsi
    cmove rax, rdx
    ret
    ");
}

#[test]
fn only_division_by_a_variable_divides() {
    let code = disassemble(
        "b0(v0: i64, v1: i64):
            v2 = int 10
            v3 = rem v0, v2
            v4 = div v3, v1
            return v4",
    );
    assert_snapshot!(code, @"
        mov rax, 7378697629483820647
        imul rdi
        sar rdx, 2
        mov rax, rdi
        shr rax, 63
        add rdx, rax
        imul rdx, 10
        mov rax, rdi
        sub rax, rdx
        mov rdx, rsi
        or rdx, rax
        shr rdx, 32
        je L0
        cqo
        idiv rsi
        jmp L1
    L0:
        div esi
    L1:
        ret
    ");
}

#[test]
fn loop_with_a_hot_call_stores_only_what_changes() {
    let code = disassemble(
        "b0(v0: i64, v1: i64, v2: i64):
            v3 = int 0
            v4 = float 0.0
            v20 = int_to_float v2
            jump b1(v3, v4)
        b1(v5: i64, v6: f64):
            v7 = lt v5, v1
            branch v7, b2, b3
        b2:
            v8 = call.f64 v0(v5) writes all
            v21 = fmul v8, v20
            v9 = fadd v6, v21
            v10 = int 1
            v11 = add v5, v10
            jump b1(v11, v9)
        b3:
            v12 = float_to_int v6
            v13 = add v12, v2
            return v13",
    );
    assert_snapshot!(code, @"
        push rbx
        push rbp
        push r12
        push r13
        sub rsp, 24
        mov rbx, rdx
        mov rbp, rsi
        mov r12, rdi
        vxorpd xmm0, xmm0, xmm0
        vcvtsi2sd xmm0, xmm0, rbx
        mov qword ptr [rsp+8], 0
        xor r13d, r13d
        vmovsd [rsp], xmm0
        jmp L1
    L0:
        mov rdi, r13
        call r12
        vmovsd xmm1, [rsp]
        vmulsd xmm0, xmm1, xmm0
        vaddsd xmm0, xmm0, [rsp+8]
        add r13, 1
        vmovsd [rsp+8], xmm0
    L1:
        cmp r13, rbp
        jl L0
        vcvttsd2si rax, [rsp+8]
        add rax, rbx
        add rsp, 24
        pop r13
        pop r12
        pop rbp
        pop rbx
        ret
    ");
}

#[test]
fn frame_address_is_made_anew_for_each_call() {
    let code = disassemble(
        "b0(v0: i64, v1: i64):
            v2 = int 64
            v3 = add v1, v2
            store.i64 c0[v1], v2
            call v0(v3) writes all
            call v0(v3) writes all
            v4 = load.i64 c0[v1]
            return v4",
    );
    assert_snapshot!(code, @"
    push rbx
    push rbp
    push rax
    mov rbx, rsi
    mov rbp, rdi
    mov qword ptr [rbx], 64
    lea rdi, [rbx+64]
    call rbp
    lea rdi, [rbx+64]
    call rbp
    mov rax, [rbx]
    pop r11
    pop rbp
    pop rbx
    ret
    ");
}
