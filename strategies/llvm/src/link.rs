//! Links the object file that LLVM has written: its sections go one after another, and what is outside is named by its
//! address.

use std::collections::HashMap;

use jitlab_machine::{CompileError, Reach, Relocatable, Relocation};
use object::elf::{R_X86_64_64, R_X86_64_GOTPCREL, R_X86_64_GOTPCRELX, R_X86_64_PC32, R_X86_64_PLT32};
use object::elf::{R_X86_64_REX_GOTPCRELX, SHF_ALLOC};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionFlags, SectionIndex};

use crate::llvm_error;

const ADDRESS_PREFIX: &str = "at.0x";
/// `jmp [rip + …]`
const INDIRECT_JUMP: [u8; 2] = [0xff, 0x25];

/// The name under which a module declares what is at this address.
pub fn symbol_at(address: u64) -> String {
    format!("{ADDRESS_PREFIX}{address:x}")
}

fn address_of(symbol: &str) -> Result<u64, CompileError> {
    // LLVM turns some runs of loads and stores into these.
    let function = match symbol {
        "memset" => libc::memset as *const (),
        "memcpy" | "memmove" => libc::memmove as *const (),
        _ => {
            let address = symbol.strip_prefix(ADDRESS_PREFIX).and_then(|digits| u64::from_str_radix(digits, 16).ok());
            return address.ok_or_else(|| llvm_error(format!("the code names `{symbol}`, which is unknown")));
        }
    };
    Ok(function as u64)
}

#[derive(Clone, Copy)]
enum Target {
    /// So many bytes into the code.
    Inside(usize),
    Outside(u64),
}

struct Linker {
    code: Relocatable,
    reach: Reach,
    /// Where the code has a word that holds each address.
    words: HashMap<u64, usize>,
}

/// The object has one function, at the start of its first section.
pub fn link(object: &[u8], reach: Reach) -> Result<Relocatable, CompileError> {
    let file = ElfFile64::<object::Endianness>::parse(object).map_err(llvm_error)?;
    let is_loaded = |flags| matches!(flags, SectionFlags::Elf { sh_flags } if sh_flags & u64::from(SHF_ALLOC) != 0);
    let sections = Vec::from_iter(file.sections().filter(|section| is_loaded(section.flags())));
    let mut linker = Linker { code: Relocatable::default(), reach, words: HashMap::new() };
    let mut starts: HashMap<SectionIndex, usize> = HashMap::new();
    for section in &sections {
        starts.insert(section.index(), linker.append(section.data().map_err(llvm_error)?, section.align() as usize));
    }
    for section in &sections {
        for (offset, relocation) in section.relocations() {
            let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                return Err(llvm_error("a relocation names no symbol"));
            };
            let symbol = file.symbol_by_index(symbol).map_err(llvm_error)?;
            let target = match symbol.section_index() {
                Some(home) => Target::Inside(starts[&home] + symbol.address() as usize),
                None => Target::Outside(address_of(symbol.name().map_err(llvm_error)?)?),
            };
            linker.relocate(starts[&section.index()] + offset as usize, r_type, target, relocation.addend())?;
        }
    }
    Ok(linker.code)
}

impl Linker {
    /// Gives the offset at which the bytes start.
    fn append(&mut self, bytes: &[u8], alignment: usize) -> usize {
        let start = self.code.bytes.len().next_multiple_of(alignment.max(1));
        self.code.bytes.resize(start, 0);
        self.code.bytes.extend(bytes);
        start
    }

    fn word_holding(&mut self, address: u64) -> usize {
        let known = self.words.get(&address).copied();
        let word = known.unwrap_or_else(|| self.append(&address.to_le_bytes(), size_of::<u64>()));
        self.words.insert(address, word);
        word
    }

    fn set_distance(&mut self, field: usize, to: usize, addend: i64) {
        let distance = (to as i64 + addend - field as i64) as i32;
        self.code.bytes[field..][..4].copy_from_slice(&distance.to_le_bytes());
    }

    /// Code that jumps to an address which no call reaches.
    fn veneer(&mut self, address: u64) -> usize {
        let word = self.word_holding(address);
        let start = self.append(&INDIRECT_JUMP, 1);
        let field = self.append(&[0; 4], 1);
        self.set_distance(field, word, -4);
        start
    }

    fn relocate(&mut self, field: usize, kind: u32, target: Target, addend: i64) -> Result<(), CompileError> {
        match (kind, target) {
            (R_X86_64_PC32 | R_X86_64_PLT32, Target::Inside(offset)) => self.set_distance(field, offset, addend),
            (R_X86_64_PLT32, Target::Outside(address)) if self.reach.covers(address) => {
                let target = address.wrapping_add_signed(addend);
                self.code.relocations.push(Relocation::Distance { field, target });
            }
            (R_X86_64_PLT32, Target::Outside(address)) => {
                let veneer = self.veneer(address);
                self.set_distance(field, veneer, addend);
            }
            (R_X86_64_GOTPCREL | R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX, Target::Outside(address)) => {
                let word = self.word_holding(address);
                self.set_distance(field, word, addend);
            }
            (R_X86_64_64, Target::Inside(offset)) => {
                let offset = offset.wrapping_add_signed(addend as isize);
                self.code.relocations.push(Relocation::Address { field, offset });
            }
            _ => return Err(llvm_error(format!("the code has a relocation of kind {kind}, which is unknown"))),
        }
        Ok(())
    }
}
