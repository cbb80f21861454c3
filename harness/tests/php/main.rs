//! Runs PHP through the `jitlab` binary, on the interpreter and on every back end that is built.

mod cgi;
mod checking;
mod commands;
mod damaged_input;
mod engines;
mod explaining;
mod generated;
mod habits;
mod heap;
mod hooks;
mod inspection;
mod limits;
mod memory;
mod output;
mod outside_tools;
mod pipelines;
mod programs;
mod scripts;
mod settings;
mod strategies;
