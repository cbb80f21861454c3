//! Code memory keeps old code runnable, and is never writable and executable at once.

use jitlab_machine::{Code, CodeMemory, CompileError, Relocatable, Relocation};
use rustix::param::page_size;

/// `mov eax, number; ret`
fn returning(number: u32) -> Relocatable {
    [&[0xb8][..], &number.to_le_bytes(), &[0xc3]].concat().into()
}

fn run(code: Code) -> u32 {
    // SAFETY: every function here comes from `returning`, and its memory is still alive.
    unsafe { std::mem::transmute::<*const u8, extern "C" fn() -> u32>(code.entry)() }
}

/// As the kernel reports them, such as `r-x`.
fn permissions(address: *const u8) -> String {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let permissions = maps.lines().find_map(|line| {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        range.contains(&address.addr()).then(|| rest[..3].to_owned())
    });
    permissions.unwrap()
}

#[test]
fn functions_are_packed_and_all_stay_runnable() {
    let mut memory = CodeMemory::new(1 << 20).unwrap();
    let functions: Vec<_> = (0..300).map(|number| memory.install(returning(number)).unwrap()).collect();
    assert!(functions.into_iter().map(run).eq(0..300));
    assert_eq!(memory.used(), 299 * 32 + 6);
}

#[test]
fn code_goes_where_next_address_said() {
    let mut memory = CodeMemory::new(page_size()).unwrap();
    memory.allocate(5, 1).unwrap();
    let promised = memory.next_address();
    assert_eq!(memory.install(returning(1)).unwrap().entry.addr(), promised);
}

#[test]
fn a_page_is_writable_or_executable_but_never_both() {
    let mut memory = CodeMemory::new(1 << 20).unwrap();
    let full_page = memory.install(vec![0xc3; page_size()].into()).unwrap().entry;
    let shared_page = memory.install(returning(1)).unwrap().entry;
    assert_eq!(permissions(shared_page), "r-x");

    memory.allocate(16, 16).unwrap();
    assert_eq!([permissions(full_page), permissions(shared_page)], ["r-x", "rw-"]);
    memory.seal();
    assert_eq!(permissions(shared_page), "r-x");
}

#[test]
fn a_function_that_does_not_fit_is_refused_and_harms_nothing() {
    let mut memory = CodeMemory::new(page_size()).unwrap();
    let first = memory.install(returning(7)).unwrap();
    assert!(matches!(memory.install(vec![0xc3; page_size()].into()), Err(CompileError::MemoryFull)));
    assert!(matches!(memory.allocate(usize::MAX, 1), Err(CompileError::MemoryFull)));
    assert_eq!(run(first), 7);
    assert_eq!(run(memory.install(returning(8)).unwrap()), 8);
}

#[test]
fn an_address_is_in_reach_only_if_all_of_the_memory_reaches_it() {
    const GIB: u64 = 1 << 30;
    let memory = CodeMemory::new(GIB as usize).unwrap();
    let (start, reach) = (memory.next_address() as u64, memory.reach());
    assert!(reach.covers(start + 2 * GIB - 64) && reach.covers(start - GIB + 64));
    assert!(!reach.covers(start + 2 * GIB) && !reach.covers(start - GIB));
}

#[test]
fn relocations_are_applied_where_the_code_lands() {
    let mut memory = CodeMemory::new(1 << 20).unwrap();
    let callee = memory.install(returning(9)).unwrap().entry as u64;
    // `jmp callee`, and then the address of its own second byte.
    let bytes = [&[0xe9][..], &[0; 4], &[0; 8]].concat();
    let relocations =
        vec![Relocation::Distance { field: 1, target: callee - 4 }, Relocation::Address { field: 5, offset: 1 }];
    let code = memory.install(Relocatable { bytes, relocations }).unwrap();
    assert_eq!(memory.bytes_from(code.entry)[5..13], (code.entry.addr() + 1).to_le_bytes());
    assert_eq!(run(code), 9);
}

#[test]
fn a_function_too_large_for_its_jumps_is_refused() {
    let mut memory = CodeMemory::new(1 << 30).unwrap();
    assert!(matches!(memory.allocate(CodeMemory::FUNCTION_SIZE_LIMIT, 1), Err(CompileError::Backend(_))));
}

#[test]
fn memory_with_no_room_is_simply_full() {
    let installed = CodeMemory::new(0).unwrap().install(vec![0xc3].into());
    assert!(matches!(installed, Err(jitlab_machine::CompileError::MemoryFull)));
}
