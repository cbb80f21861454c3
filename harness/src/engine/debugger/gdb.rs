//! GDB's interface for JITs: a list, at a well-known symbol, of small ELF files that name code and describe its frames.

use std::ptr::null_mut;

use jitlab_jit::Watcher;
use object::write::elf::{FileHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf};

use super::unwinding;

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

const REGISTER: u32 = 1;

// LLVM brings both symbols, and there may be only one of each.
#[cfg(feature = "llvm")]
unsafe extern "C" {
    static mut __jit_debug_descriptor: Descriptor;
    safe fn __jit_debug_register_code();
}

#[cfg(not(feature = "llvm"))]
#[unsafe(no_mangle)]
static mut __jit_debug_descriptor: Descriptor =
    Descriptor { version: 1, action: 0, relevant: null_mut(), first: null_mut() };

/// GDB keeps a breakpoint here.
#[cfg(not(feature = "llvm"))]
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    std::hint::black_box(&raw const __jit_debug_descriptor);
}

pub(crate) fn watcher() -> Watcher {
    Box::new(|compiled| register(describe(&super::name_of(&compiled), compiled.code).leak()))
}

fn register(file: &'static [u8]) {
    let descriptor = &raw mut __jit_debug_descriptor;
    // SAFETY: only the thread that compiles touches the list, whose entries are alive while they are in it.
    unsafe {
        let next = (*descriptor).first;
        let entry = Entry { next, previous: null_mut(), file: file.as_ptr(), size: file.len() as u64 };
        let entry = Box::into_raw(Box::new(entry));
        if let Some(next) = next.as_mut() {
            next.previous = entry;
        }
        descriptor.write(Descriptor { version: 1, action: REGISTER, relevant: entry, first: entry });
    }
    __jit_debug_register_code();
}

/// A file with one function, whose section takes no room since the code is in memory already.
fn describe(name: &str, code: &[u8]) -> Vec<u8> {
    let (address, size, frames) = (code.as_ptr() as u64, code.len() as u64, unwinding::debug_frame(code));
    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);
    writer.reserve_file_header();
    let [text_name, frames_name] = [&b".text"[..], b".debug_frame"].map(|name| writer.add_section_name(name));
    let [text, _] = [(); 2].map(|()| writer.reserve_section_index());
    let name = writer.add_string(name.as_bytes());
    writer.reserve_symbol_index(Some(text));
    writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    writer.reserve_shstrtab_section_index();
    let frames_offset = writer.reserve(frames.len(), 1) as u64;
    writer.reserve_symtab();
    writer.reserve_strtab();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    let (e_type, e_machine) = (elf::ET_EXEC, elf::EM_X86_64);
    let header = FileHeader { os_abi: 0, abi_version: 0, e_type, e_machine, e_entry: 0, e_flags: 0 };
    writer.write_file_header(&header).expect("the file has been laid out");
    writer.write(&frames);
    writer.write_null_symbol();
    writer.write_symbol(&Sym {
        name: Some(name),
        section: Some(text),
        st_info: elf::STB_GLOBAL << 4 | elf::STT_FUNC,
        st_other: 0,
        st_shndx: 0,
        st_value: address,
        st_size: size,
    });
    writer.write_strtab();
    writer.write_shstrtab();
    writer.write_null_section_header();
    let sections = [
        (text_name, elf::SHT_NOBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR, address, 0, size),
        (frames_name, elf::SHT_PROGBITS, 0, 0, frames_offset, frames.len() as u64),
    ];
    for (name, sh_type, flags, sh_addr, sh_offset, sh_size) in sections {
        writer.write_section_header(&SectionHeader {
            name: Some(name),
            sh_type,
            sh_flags: flags.into(),
            sh_addr,
            sh_offset,
            sh_size,
            sh_link: 0,
            sh_info: 0,
            sh_addralign: 1,
            sh_entsize: 0,
        });
    }
    writer.write_symtab_section_header(1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    file
}
