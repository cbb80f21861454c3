//! Runs LLVM's static constructors when it is first used.
//!
//! They touch pages all over the library, so the `jitlab` binary's linker script moves them into a section that the
//! loader ignores. In any other binary they have run before `main`, and that section holds only the entry below.

use std::sync::Once;

type Constructor = extern "C" fn();

#[used]
#[unsafe(link_section = "llvm_constructors")]
static mut PLACEHOLDER: Constructor = {
    extern "C" fn nothing() {}
    nothing
};

unsafe extern "C" {
    static __start_llvm_constructors: Constructor;
    static __stop_llvm_constructors: Constructor;
}

pub fn run_once() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // The linker defines the bounds only of a section that it keeps.
        std::hint::black_box(&raw const PLACEHOLDER);
        let (start, stop) = (&raw const __start_llvm_constructors, &raw const __stop_llvm_constructors);
        for address in (start.expose_provenance()..stop.addr()).step_by(size_of::<Constructor>()) {
            // SAFETY: the section holds nothing but constructors, which have not run.
            unsafe { std::ptr::with_exposed_provenance::<Constructor>(address).read()() };
        }
    });
}
