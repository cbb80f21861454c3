//! Machine code as blocks of text.
//!
//! It follows the jumps from the entry, so padding and constants are not taken for instructions. No back end keeps a
//! table of lines. But code names the bytecode instruction that it hands to the VM, and each exit stands for one, so
//! slow paths and guards can be traced back in the code of any back end.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Formatter, Instruction, IntelFormatter, Mnemonic, OpKind, Register,
};

use super::graph::Block;
use super::names::Names;

/// Bounds the search from a jump to the end of its exit or slow path.
const LONGEST_PATH: usize = 20_000;

struct Code {
    instructions: BTreeMap<u64, Instruction>,
    targets: BTreeSet<u64>,
}

/// `bytes` starts at the entry, and lies where it runs. `name_exit` names a status that the code returns.
pub(super) fn blocks(bytes: &[u8], names: &Names, name_exit: impl Fn(u64) -> Option<String>) -> Vec<Block> {
    let entry = bytes.as_ptr() as u64;
    let code = Code::decode(bytes, entry);
    let label = |address: u64| format!("L{:x}", address - entry);
    let destination = |target| {
        let slow_path = || code.straight_from(target).flat_map(constants).find_map(|it| names.instruction(it));
        code.status_from(target).and_then(&name_exit).or_else(|| Some(format!("to {}", slow_path()?)))
    };
    let destinations: HashMap<_, _> = code.targets.iter().filter_map(|&it| Some((it, destination(it)?))).collect();
    let mut formatter = IntelFormatter::new();
    let style = formatter.options_mut();
    style.set_hex_prefix("0x");
    style.set_hex_suffix("");
    style.set_uppercase_hex(false);
    style.set_space_after_operand_separator(true);
    style.set_rip_relative_addresses(true);
    style.set_branch_leading_zeros(false);

    let mut blocks: Vec<Block> = Vec::new();
    let mut falls_in = false;
    for (&address, instruction) in &code.instructions {
        if !falls_in || code.targets.contains(&address) {
            if let Some(previous) = blocks.last_mut().filter(|_| falls_in) {
                previous.successors.push((label(address), "next"));
            }
            blocks.push(Block { label: label(address), lines: Vec::new(), successors: Vec::new() });
        }
        let block = blocks.last_mut().expect("the entry starts a block");
        let mut text = String::new();
        let comment = if let Some(target) = jump_target(instruction).filter(|it| code.instructions.contains_key(it)) {
            formatter.format_mnemonic(instruction, &mut text);
            text = format!("{text} {}", label(target));
            block.successors.push((label(target), "jump"));
            destinations.get(&target).cloned()
        } else {
            formatter.format(instruction, &mut text);
            constants(instruction).find_map(|address| names.address(address))
        };
        let comment = comment.map(|comment| format!("  ; {comment}")).unwrap_or_default();
        block.lines.push(format!("{:6x}  {text:<36}{comment}", address - entry).trim_end().to_owned());
        falls_in = falls_through(instruction);
    }
    blocks
}

impl Code {
    fn decode(bytes: &[u8], entry: u64) -> Self {
        let mut code = Self { instructions: BTreeMap::new(), targets: BTreeSet::new() };
        let mut work = vec![entry];
        while let Some(address) = work.pop() {
            let rest = address.checked_sub(entry).and_then(|offset| bytes.get(offset as usize..));
            let Some(rest) = rest.filter(|_| !code.instructions.contains_key(&address)) else { continue };
            let instruction = Decoder::with_ip(64, rest, address, DecoderOptions::NONE).decode();
            code.targets.extend(jump_target(&instruction));
            work.extend(jump_target(&instruction));
            work.extend(falls_through(&instruction).then(|| instruction.next_ip()));
            code.instructions.insert(address, instruction);
        }
        code
    }

    /// The instructions from `address` up to the first choice, call or return.
    fn straight_from(&self, address: u64) -> impl Iterator<Item = &Instruction> {
        let next = |instruction: &&Instruction| match instruction.flow_control() {
            FlowControl::Next => self.instructions.get(&instruction.next_ip()),
            FlowControl::UnconditionalBranch => self.instructions.get(&instruction.near_branch_target()),
            _ => None,
        };
        std::iter::successors(self.instructions.get(&address), next).take(LONGEST_PATH)
    }

    /// The constant that the code returns, if it goes straight from `address` to a `ret`.
    fn status_from(&self, address: u64) -> Option<u64> {
        let (mut registers, mut stack) = (HashMap::new(), Vec::new());
        for instruction in self.straight_from(address) {
            let operand = |index| match instruction.op_kind(index) {
                OpKind::Register => *registers.get(&instruction.op_register(index).full_register())?,
                _ => instruction.try_immediate(index).ok(),
            };
            let written = match instruction.mnemonic() {
                Mnemonic::Ret => return *registers.get(&Register::RAX)?,
                Mnemonic::Push => {
                    stack.push(operand(0));
                    continue;
                }
                Mnemonic::Pop => stack.pop().flatten(),
                Mnemonic::Mov => operand(1),
                _ => None,
            };
            if instruction.op0_kind() == OpKind::Register {
                registers.insert(instruction.op0_register().full_register(), written);
            }
        }
        None
    }
}

fn jump_target(instruction: &Instruction) -> Option<u64> {
    matches!(instruction.flow_control(), FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch)
        .then(|| instruction.near_branch_target())
}

fn falls_through(instruction: &Instruction) -> bool {
    use FlowControl::{Call, ConditionalBranch, IndirectCall, Next};
    matches!(instruction.flow_control(), Next | ConditionalBranch | Call | IndirectCall)
}

/// The numbers in an instruction that may be addresses.
fn constants(instruction: &Instruction) -> impl Iterator<Item = u64> {
    let immediates = (0..instruction.op_count()).filter_map(|operand| instruction.try_immediate(operand).ok());
    immediates.chain(instruction.is_call_near().then(|| instruction.near_branch_target()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guard_is_named_for_the_exit_that_it_takes_and_data_is_left_out() {
        // jo +1; ret; mov ecx, 17; jmp +1; a byte of data; mov rax, rcx; ret
        let bytes = [0x70, 1, 0xc3, 0xb9, 17, 0, 0, 0, 0xeb, 1, 0xff, 0x48, 0x89, 0xc8, 0xc3];
        let blocks = blocks(&bytes, &Names::default(), |status| Some(format!("exit {status}")));
        let lines: Vec<_> = blocks.iter().flat_map(|block| &block.lines).collect();
        assert_eq!(lines[0].split_whitespace().collect::<Vec<_>>(), ["0", "jo", "L3", ";", "exit", "17"]);
        assert_eq!(lines.len(), 6);
        assert_eq!(blocks.iter().map(|block| block.label.as_str()).collect::<Vec<_>>(), ["L0", "L3", "Lb"]);
    }
}
