//! The template back end: a piece of machine code for each instruction of the bytecode, with all values in the frame.

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler, dynasm};
use jitlab_bytecode::{FunctionFlags, HEADER_SLOTS};
use jitlab_jit::{Code, CodeGen, CodeMemory, CompileError, Unit};
use jitlab_runtime::layout::{TAG, VALUE_SIZE};
use jitlab_vm::generic::implementation;
use jitlab_vm::tier::{Start, Status};

#[derive(Default)]
pub struct Template;

impl CodeGen for Template {
    fn compile(&mut self, unit: &Unit, memory: &mut CodeMemory) -> Result<Code, CompileError> {
        let (region, mut asm) = (unit.region(), VecAssembler::<X64Relocation>::new(0));
        let (function, code) = (region.function, &region.linked().bytecode.code);
        let labels: Vec<_> = code.iter().map(|_| asm.new_dynamic_label()).collect();
        dynasm!(asm; push rbx; push rbp; push rax; mov rbp, rdi; mov rbx, rsi);
        if region.start == Start::Entry && !function.flags.contains(FunctionFlags::TOP_LEVEL) {
            for index in function.signature.params.len() as u32..function.variable_count {
                dynasm!(asm; mov QWORD [rbx + (HEADER_SLOTS + index) as i32 * VALUE_SIZE + TAG], 0);
            }
        }
        dynasm!(asm; jmp =>labels[region.first() as usize]);
        let mut is_reached = vec![false; code.len()];
        for pc in region.instructions() {
            region.linked().bytecode.successors(pc).for_each(|next| is_reached[next as usize] = true);
        }
        for (pc, instr) in (0..).zip(code) {
            dynasm!(asm; =>labels[pc as usize]);
            if region.includes(pc) {
                dynasm!(asm
                    ; mov rdi, rbp
                    ; mov rsi, rbx
                    ; mov rdx, QWORD std::ptr::from_ref(region.op(pc)) as i64
                    ; mov rax, QWORD implementation(instr.op) as usize as i64
                    ; call rax
                    ; cmp eax, Status::JUMP.0 as i32
                    ; ja ->leave
                );
                if instr.op.jumps() {
                    dynasm!(asm; je =>labels[instr.target as usize]);
                }
            } else if is_reached[pc as usize] {
                dynasm!(asm; mov eax, unit.exit_at(pc).0 as i32; jmp ->leave);
            }
        }
        dynasm!(asm; ->leave: ; pop rcx; pop rbp; pop rbx; ret);
        memory.install(&asm.finalize().map_err(|error| CompileError::Backend(error.to_string()))?)
    }
}
