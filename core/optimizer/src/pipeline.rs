//! The list of passes that `--passes` names, and the loop that runs it.

use std::fmt;

use jitlab_bytecode::{Program, verify};

use crate::Builtins;
use crate::analysis::Callees;
use crate::passes::{self, PASSES, Pass};
use crate::unit::Unit;

#[derive(Clone, Debug)]
pub struct Pipeline {
    passes: Vec<&'static Pass>,
}

impl Default for Pipeline {
    fn default() -> Self {
        Self::parse(passes::DEFAULT).expect("the default list names only passes")
    }
}

impl Pipeline {
    /// Reads a comma-separated list of passes. `none` adds nothing, and `default` expands in place.
    pub fn parse(list: &str) -> Result<Self, UnknownPass> {
        let mut passes = Vec::new();
        for name in list.split(',').map(str::trim) {
            match name {
                "none" => {}
                "default" => passes.extend(Self::default().passes),
                _ => passes.push(
                    PASSES
                        .iter()
                        .find(|pass| pass.name == name)
                        .ok_or_else(|| UnknownPass { name: name.to_owned() })?,
                ),
            }
        }
        Ok(Self { passes })
    }

    /// Every pass's name, with a line on what it does.
    pub fn available() -> impl Iterator<Item = (&'static str, &'static str)> {
        PASSES.iter().map(|pass| (pass.name, pass.summary))
    }

    pub fn run(&self, program: &mut Program, builtins: &dyn Builtins) {
        if self.passes.is_empty() {
            return;
        }
        let callees = Callees::new(program, builtins);
        for function in &mut program.functions {
            let mut unit = Unit::new(function, &callees);
            for pass in &self.passes {
                let edits = unit.edits();
                (pass.run)(&mut unit);
                if cfg!(debug_assertions)
                    && unit.edits() > edits
                    && let Err(error) = verify(unit.function())
                {
                    panic!("`{}` left invalid code: {error}\n{}", pass.name, unit.function());
                }
            }
            if unit.facts_are_stale() {
                passes::facts::run(&mut unit);
            }
        }
    }
}

/// The list with `default` expanded, as [`Pipeline::parse`] reads it.
impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.passes.iter().map(|pass| pass.name).collect();
        if names.is_empty() { f.write_str("none") } else { f.write_str(&names.join(",")) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownPass {
    name: String,
}

impl std::error::Error for UnknownPass {}

impl fmt::Display for UnknownPass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let valid: Vec<_> = PASSES.iter().map(|pass| pass.name).chain(["default", "none"]).collect();
        let typed = self.name.to_ascii_lowercase();
        let nearest = valid.iter().map(|name| (strsim::damerau_levenshtein(&typed, name), name)).min();
        if self.name.is_empty() {
            write!(f, "the list of passes has an empty name")?;
        } else {
            write!(f, "no pass is named `{}`", self.name)?;
        }
        if let Some((0..=2, name)) = nearest {
            write!(f, "; did you mean `{name}`?")?;
        }
        write!(f, " (choose from {})", valid.join(", "))
    }
}
