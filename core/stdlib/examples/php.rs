//! Runs a PHP file on the interpreter. It builds much faster than `jitlab`, for work on the built-ins.

use jitlab_vm::{Context, Options, Stdout};

fn main() -> std::io::Result<()> {
    let all: Vec<String> = std::env::args().skip(1).collect();
    let (mut arguments, mut ini) = (all.as_slice(), Vec::new());
    while let [flag, setting, rest @ ..] = arguments
        && flag == "-d"
    {
        let (key, value) = setting.split_once('=').unwrap_or((setting, "1"));
        ini.push((key.to_owned(), value.to_owned()));
        arguments = rest;
    }
    let usage = || std::io::Error::other("usage: php [-d KEY=VALUE]... FILE [ARGUMENT]...");
    let path = arguments.first().ok_or_else(usage)?;
    let source = std::fs::read(path)?;
    let mut vm = Context::new(Options {
        pipeline: jitlab_optimizer::Pipeline::default(),
        libraries: jitlab_stdlib::libraries(),
        stdout: Box::new(Stdout::open()?),
        around_compile: None,
    });
    jitlab_stdlib::configure(&mut vm, &ini).map_err(std::io::Error::other)?;
    let arguments: Vec<&[u8]> = arguments.iter().map(String::as_bytes).collect();
    std::process::exit(vm.run_script(path.as_ref(), &source, &arguments))
}
