//! Code memory keeps old code runnable, and is never writable and executable at once.

use jitlab_machine::{Code, CodeMemory, CompileError};
use rustix::param::page_size;

/// `mov eax, number; ret`
fn returning(number: u32) -> Vec<u8> {
    [&[0xb8][..], &number.to_le_bytes(), &[0xc3]].concat()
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
    let functions: Vec<_> = (0..300).map(|number| memory.install(&returning(number)).unwrap()).collect();
    assert!(functions.into_iter().map(run).eq(0..300));
    assert_eq!(memory.used(), 299 * 32 + 6);
}

#[test]
fn code_goes_where_next_address_said() {
    let mut memory = CodeMemory::new(page_size()).unwrap();
    memory.allocate(5, 1).unwrap();
    let promised = memory.next_address();
    assert_eq!(memory.install(&returning(1)).unwrap().entry.addr(), promised);
}

#[test]
fn a_page_is_writable_or_executable_but_never_both() {
    let mut memory = CodeMemory::new(1 << 20).unwrap();
    let full_page = memory.install(&vec![0xc3; page_size()]).unwrap().entry;
    let shared_page = memory.install(&returning(1)).unwrap().entry;
    assert_eq!(permissions(shared_page), "r-x");

    memory.allocate(16, 16).unwrap();
    assert_eq!([permissions(full_page), permissions(shared_page)], ["r-x", "rw-"]);
    memory.seal();
    assert_eq!(permissions(shared_page), "r-x");
}

#[test]
fn a_function_that_does_not_fit_is_refused_and_harms_nothing() {
    let mut memory = CodeMemory::new(page_size()).unwrap();
    let first = memory.install(&returning(7)).unwrap();
    assert!(matches!(memory.install(&vec![0xc3; page_size()]), Err(CompileError::MemoryFull)));
    assert!(matches!(memory.allocate(usize::MAX, 1), Err(CompileError::MemoryFull)));
    assert_eq!(run(first), 7);
    assert_eq!(run(memory.install(&returning(8)).unwrap()), 8);
}

#[test]
fn an_address_is_in_reach_if_all_of_the_next_function_reaches_it_however_large_the_memory() {
    let memory = CodeMemory::new(4 << 30).unwrap();
    let start = memory.next_address() as u64;
    let reach = i32::MAX as u64 - CodeMemory::FUNCTION_SIZE_LIMIT as u64;
    assert!(memory.reaches(start + reach) && memory.reaches(start - reach));
    assert!(!memory.reaches(start + reach + 1) && !memory.reaches(start - reach - 1));
}

#[test]
fn a_function_too_large_for_its_calls_to_reach_is_refused() {
    let mut memory = CodeMemory::new(1 << 30).unwrap();
    assert!(matches!(memory.allocate(CodeMemory::FUNCTION_SIZE_LIMIT, 1), Err(CompileError::Backend(_))));
}

#[test]
fn memory_with_no_room_is_simply_full() {
    let installed = CodeMemory::new(0).unwrap().install(&[0xc3]);
    assert!(matches!(installed, Err(jitlab_machine::CompileError::MemoryFull)));
}
