//! The `jitlab` command.

mod block_cache;

#[global_allocator]
static ALLOCATOR: block_cache::BlockCache = block_cache::BlockCache;

fn main() -> std::process::ExitCode {
    block_cache::keep_freed_pages();
    jitlab::main()
}
