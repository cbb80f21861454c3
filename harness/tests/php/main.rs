//! Runs PHP through the `jitlab` binary, on the interpreter and on every back end that is built.

mod commands;
mod engines;
mod generated;
mod hooks;
mod inspection;
mod pipelines;
mod programs;
mod scripts;
