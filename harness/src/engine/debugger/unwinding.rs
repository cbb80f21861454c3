//! Says how to find a region's caller from any of its instructions.
//!
//! It follows the stack pointer through the machine code, so it serves every back end and asks nothing of them.

use std::collections::BTreeMap;

use gimli::write::{Address, CallFrameInstruction, CommonInformationEntry, DebugFrame, EhFrame, EndianVec};
use gimli::write::{FrameDescriptionEntry, FrameTable};
use gimli::{Encoding, Format, LittleEndian, X86_64};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, Register};

const WORD: i32 = 8;
const PRESERVED: [(Register, gimli::Register); 6] = [
    (Register::RBP, X86_64::RBP),
    (Register::RBX, X86_64::RBX),
    (Register::R12, X86_64::R12),
    (Register::R13, X86_64::R13),
    (Register::R14, X86_64::R14),
    (Register::R15, X86_64::R15),
];

/// Each number is a distance below the stack pointer as the caller had it.
#[derive(Clone, Copy, PartialEq)]
struct Stack {
    top: i32,
    frame_pointer: i32,
    /// Where each of [`PRESERVED`] has been pushed.
    saved: [Option<i32>; PRESERVED.len()],
}

impl Stack {
    const ON_ENTRY: Self = Self { top: WORD, frame_pointer: 0, saved: [None; _] };

    fn after(mut self, instruction: &Instruction) -> Self {
        let (first, second) = (instruction.op0_register(), instruction.op1_register());
        let amount = instruction.try_immediate(1).unwrap_or(0) as i32;
        let preserved = PRESERVED.iter().position(|&(register, _)| register == first);
        match (instruction.mnemonic(), first, second) {
            (Mnemonic::Push, ..) => {
                self.top += WORD;
                preserved.inspect(|&index| _ = self.saved[index].get_or_insert(self.top));
            }
            (Mnemonic::Pop, ..) => {
                preserved.inspect(|&index| _ = self.saved[index].take_if(|place| *place == self.top));
                self.top -= WORD;
            }
            (Mnemonic::Sub, Register::RSP, _) => self.top += amount,
            (Mnemonic::Add, Register::RSP, _) => self.top -= amount,
            (Mnemonic::Mov, Register::RBP, Register::RSP) => self.frame_pointer = self.top,
            (Mnemonic::Mov, Register::RSP, Register::RBP) => self.top = self.frame_pointer,
            _ => {}
        }
        self
    }
}

/// The stack before each instruction, by its offset.
fn follow(code: &[u8]) -> BTreeMap<usize, Stack> {
    let (mut stacks, mut work) = (BTreeMap::new(), vec![(0, Stack::ON_ENTRY)]);
    let mut after_stops = Vec::new();
    while let Some((offset, stack)) = work.pop() {
        if offset >= code.len() || stacks.contains_key(&offset) {
            continue;
        }
        stacks.insert(offset, stack);
        let instruction = Decoder::with_ip(64, &code[offset..], offset as u64, DecoderOptions::NONE).decode();
        let (after, [next, target]) =
            (stack.after(&instruction), [instruction.next_ip(), instruction.near_branch_target()]);
        let (next, target) = ((next as usize, after), target as usize);
        match instruction.flow_control() {
            FlowControl::Next | FlowControl::IndirectCall => work.push(next),
            FlowControl::Call => work.extend([(target, Stack::ON_ENTRY), next]),
            FlowControl::ConditionalBranch => work.extend([(target, after), next]),
            FlowControl::UnconditionalBranch => work.push((target, after)),
            _ => {}
        }
        after_stops.push(next.0);
    }
    // What only a jump table leads to is in the body, where the frame is whole.
    let body = stacks.values().copied().max_by_key(|stack| stack.top).unwrap_or(Stack::ON_ENTRY);
    after_stops
        .into_iter()
        .filter(|&offset| offset < code.len())
        .for_each(|offset| _ = stacks.entry(offset).or_insert(body));
    stacks
}

/// A `.debug_frame` section for code that is entered at its first byte.
pub(super) fn debug_frame(code: &[u8]) -> Vec<u8> {
    let mut section = DebugFrame(EndianVec::new(LittleEndian));
    let table = frame_table(code, code.as_ptr() as u64, gimli::DW_EH_PE_absptr);
    table.write_debug_frame(&mut section).expect("every offset is a multiple of a word");
    section.0.into_vec()
}

/// The size of the `.eh_frame_hdr` of one function.
pub(super) const HEADER_BYTES: usize = 20;

/// An `.eh_frame` section and then its header, for a file in which they follow the code at the next whole word.
pub(super) fn eh_frame_and_header(code: &[u8]) -> Vec<u8> {
    let distance = code.len().next_multiple_of(WORD as usize) as i32;
    let relative = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    let mut section = EhFrame(EndianVec::new(LittleEndian));
    let table = frame_table(code, i64::from(-distance).cast_unsigned(), relative);
    table.write_eh_frame(&mut section).expect("every offset is a multiple of a word");
    let mut bytes = section.0.into_vec();
    // Each entry starts with its length, and a length of zero ends the section.
    let description = 4 + i32::from_le_bytes(*bytes.first_chunk().expect("there is a common entry"));
    bytes.extend([0; 4]);
    let header = bytes.len() as i32;
    let from_header = gimli::DW_EH_PE_datarel | gimli::DW_EH_PE_sdata4;
    bytes.extend([1, relative.0, gimli::DW_EH_PE_udata4.0, from_header.0]);
    // Where the section is, how many functions it has, and where the one function and its description are.
    bytes.extend([-header - 4, 1, -header - distance, description - header].map(i32::to_le_bytes).as_flattened());
    bytes
}

fn frame_table(code: &[u8], address: u64, address_form: gimli::DwEhPe) -> FrameTable {
    let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: WORD as u8 };
    let mut common = CommonInformationEntry::new(encoding, 1, -WORD as i8, X86_64::RA);
    common.fde_address_encoding = address_form;
    common.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, WORD));
    common.add_instruction(CallFrameInstruction::Offset(X86_64::RA, -WORD));
    let mut function = FrameDescriptionEntry::new(Address::Constant(address), code.len() as u32);
    let mut before = Stack::ON_ENTRY;
    for (offset, stack) in follow(code) {
        let moved = (stack.top != before.top).then_some(CallFrameInstruction::CfaOffset(stack.top));
        let changed = (0..PRESERVED.len()).filter(|&index| stack.saved[index] != before.saved[index]);
        let saved = changed.map(|index| match (PRESERVED[index].1, stack.saved[index]) {
            (register, Some(place)) => CallFrameInstruction::Offset(register, -place),
            (register, None) => CallFrameInstruction::SameValue(register),
        });
        moved.into_iter().chain(saved).for_each(|rule| function.add_instruction(offset as u32, rule));
        before = stack;
    }
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    table.add_fde(common, function);
    table
}
