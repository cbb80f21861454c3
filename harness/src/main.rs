//! The `jitlab` command.

use jitlab::allocator;

#[global_allocator]
static ALLOCATOR: allocator::BlockCache = allocator::BlockCache;

fn main() -> std::process::ExitCode {
    allocator::keep_freed_pages();
    jitlab::main()
}
