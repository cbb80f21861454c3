//! One side of `opt-diff`, which is a child process because it may be another revision.
//!
//! The child reads the names of files, each ended by a NUL. It writes a line of JSON for each, and last one for its
//! passes. Revisions read each other's lines, so fields may be added here but never changed.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{self, ChildStdout, Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use clap::Args;
use jitlab_bytecode::Program;
use jitlab_optimizer::Report;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::cli::EngineFlags;
use crate::cli::sides::Side;
use crate::commands::dump::listing::{self, PassRow};
use crate::engine::inspect;

#[derive(Debug, Args)]
pub(crate) struct SideCommandArgs {
    /// Taken because the engine flags of a side may have it. No setting changes bytecode.
    #[arg(short = 'd')]
    _ini: Vec<String>,
    #[command(flatten)]
    engine: EngineFlags,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CompiledFile {
    pub(super) functions: Vec<CompiledFunction>,
    /// How many instructions there are of each opcode.
    pub(super) opcodes: BTreeMap<String, i64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CompiledFunction {
    pub(super) name: String,
    pub(super) line: u32,
    pub(super) instructions: i64,
    pub(super) listing: String,
}

/// The child's work.
pub(crate) fn serve(args: SideCommandArgs) -> Result<ExitCode> {
    inspect::with_optimizer(&args.engine.options()?, |pipeline, builtins| {
        let (mut out, mut report) = (BufWriter::new(io::stdout()), Report::default());
        for name in io::stdin().lock().split(0) {
            let compiled = inspect::unoptimized(Path::new(OsStr::from_bytes(&name?))).map(|mut program| {
                pipeline.run_watched(&mut program, builtins, |step| report.add(step));
                describe(&program)
            });
            writeln!(out, "{}", serde_json::to_string(&compiled.map_err(|error| format!("{error:#}")))?)?;
        }
        writeln!(out, "{}", serde_json::to_string(&listing::pass_rows(&report))?)?;
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    })
}

fn describe(program: &Program) -> CompiledFile {
    let mut opcodes = BTreeMap::new();
    for instr in program.functions.iter().flat_map(|function| &function.code) {
        *opcodes.entry(instr.op.info().name).or_default() += 1;
    }
    let functions = program.functions.iter().zip(listing::function_names(program)).map(|(function, name)| {
        let (line, instructions) = (function.line.max(1), function.code.len() as i64);
        CompiledFunction { name, line, instructions, listing: listing::comparable(function) }
    });
    let opcodes = opcodes.into_iter().map(|(name, count)| (name.to_owned(), count)).collect();
    CompiledFile { functions: functions.collect(), opcodes }
}

pub(super) struct Child {
    side: String,
    process: process::Child,
    lines: io::Lines<BufReader<ChildStdout>>,
}

impl Child {
    pub(super) fn start(side: &Side, jitlab: &Path, files: &[PathBuf]) -> Result<Self> {
        let mut list = tempfile::tempfile()?;
        list.write_all(
            &files.iter().flat_map(|file| [file.as_os_str().as_bytes(), b"\0"]).collect::<Vec<_>>().concat(),
        )?;
        list.rewind()?;
        let mut command = Command::new(jitlab);
        command.arg("opt-diff-side").args(side.flags.words()).stdin(list).stdout(Stdio::piped());
        let mut process = command.spawn().with_context(|| format!("could not start {side}"))?;
        let lines = BufReader::new(process.stdout.take().expect("it is piped")).lines();
        Ok(Self { side: side.to_string(), process, lines })
    }

    /// The inner error is why the file does not compile.
    pub(super) fn next_file(&mut self) -> Result<Result<CompiledFile, String>> {
        self.next_line()
    }

    /// After the last file.
    pub(super) fn passes(&mut self) -> Result<Vec<PassRow>> {
        self.next_line()
    }

    fn next_line<T: DeserializeOwned>(&mut self) -> Result<T> {
        let line =
            self.lines.next().with_context(|| format!("{} stopped before it had compiled every file", self.side))?;
        serde_json::from_str(&line?).with_context(|| format!("could not read what {} wrote", self.side))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
