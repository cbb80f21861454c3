//! Only the first code memory of a process gets the place beside the executable, so this test has its own process.

use jitlab_machine::CodeMemory;

#[test]
fn code_reaches_the_functions_of_the_executable() {
    fn helper() {}
    assert!(CodeMemory::new(256 << 20).unwrap().reach().covers(helper as *const () as u64));
}
