//! The list of passes that `--jit-passes` names, and the loop that runs it.

use std::fmt;

use crate::passes::{DEFAULT, PASSES};
use crate::{Function, Pass, verify};

/// Any list is valid.
#[derive(Clone)]
pub struct Pipeline(Vec<&'static Pass>);

/// Has the name that was given.
#[derive(Debug)]
pub struct UnknownPass(pub String);

impl Default for Pipeline {
    fn default() -> Self {
        Self::parse(DEFAULT, &[]).expect("the default list names only passes")
    }
}

impl Pipeline {
    /// Reads a comma-separated list of our passes and of `extra` ones. `none` adds nothing, and `default` expands in place.
    pub fn parse(list: &str, extra: &'static [Pass]) -> Result<Self, UnknownPass> {
        let mut passes = Vec::new();
        for name in list.split(',').map(str::trim) {
            match PASSES.iter().chain(extra).find(|pass| pass.name == name) {
                Some(pass) => passes.push(pass),
                None if name == "default" => passes.extend(Self::default().0),
                None if name == "none" => {}
                None => return Err(UnknownPass(name.to_owned())),
            }
        }
        Ok(Self(passes))
    }

    pub fn available() -> &'static [Pass] {
        PASSES
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|pass| pass.name)
    }

    pub fn empty() -> Self {
        Self(Vec::new())
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.retain(|pass| pass.name != name);
        self
    }

    /// Shows `watch` the function after each pass, with that pass's name.
    pub fn run(&self, function: &mut Function, watch: &mut dyn FnMut(&'static str, &Function)) {
        check(function, "build");
        // A pass has nothing to find in what it has itself left.
        let mut up_to_date: Vec<&str> = Vec::new();
        for pass in &self.0 {
            if !up_to_date.contains(&pass.name) {
                if (pass.run)(function) {
                    up_to_date.clear();
                }
                up_to_date.push(pass.name);
                function.apply_replacements();
                check(function, pass.name);
            }
            watch(pass.name, function);
        }
    }
}

fn check(function: &Function, step: &str) {
    if cfg!(debug_assertions)
        && let Err(problem) = verify(function)
    {
        panic!("`{step}` left invalid HIR: {problem}\n{function}");
    }
}

/// The list with `default` expanded, as [`Pipeline::parse`] reads it.
impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.names().collect();
        if names.is_empty() { f.write_str("none") } else { f.write_str(&names.join(",")) }
    }
}
