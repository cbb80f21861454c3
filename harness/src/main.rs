//! The `jitlab` command.

fn main() -> std::process::ExitCode {
    jitlab::main()
}
