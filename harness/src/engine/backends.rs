//! The back ends: their names, their tunables, and how each is made.

use std::str::FromStr;

use jitlab_jit::{CodeGen, FromLir};
use jitlab_machine::Options;

use super::Additions;

/// What runs hot code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Backend {
    Interp,
    Template,
    Cranelift,
    Llvm,
    Ir,
    /// By its place among the [`Additions`].
    Added(usize),
}

impl Backend {
    pub(super) const OWN: [Self; 5] = [Self::Interp, Self::Template, Self::Cranelift, Self::Llvm, Self::Ir];

    fn all() -> impl Iterator<Item = Self> {
        Self::OWN.into_iter().chain((0..Additions::installed().backends.len()).map(Self::Added))
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Interp => "interp",
            Self::Template => "template",
            Self::Cranelift => "cranelift",
            Self::Llvm => "llvm",
            Self::Ir => "ir",
            Self::Added(place) => Additions::installed().backends[place].0,
        }
    }

    /// The names of all that are built, the interpreter first.
    pub(crate) fn names() -> Vec<String> {
        Self::all().filter(|it| it.is_built()).map(|it| it.name().to_owned()).collect()
    }

    /// False for a back end whose cargo feature is off.
    fn is_built(self) -> bool {
        self != Backend::Llvm || cfg!(feature = "llvm")
    }
}

/// The value of `--backend`: one back end, or one followed by another for what stays hot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Tiers(Vec<Backend>);

impl Default for Tiers {
    fn default() -> Self {
        Self(vec![Backend::Template, Backend::Ir])
    }
}

impl Tiers {
    pub(crate) fn interpreter() -> Self {
        Self(vec![Backend::Interp])
    }

    /// What `bench` and `check` run unless told otherwise: each back end alone, and what `run` uses.
    pub(crate) fn usual_names() -> Vec<String> {
        let mut names = Backend::names();
        names.push(Self::default().to_string());
        names
    }

    pub(crate) fn last_of_default() -> Self {
        Self(Vec::from_iter(Self::default().0.pop()))
    }
}

impl std::fmt::Display for Tiers {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&Vec::from_iter(self.0.iter().copied().map(Backend::name)).join("+"))
    }
}

impl FromStr for Tiers {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unknown = |name| super::unknown("back end", name, Backend::all().map(|it| it.name().to_owned()));
        let parse = |name| Backend::all().find(|it| it.name() == name).ok_or_else(|| unknown(name));
        let tiers: Vec<Backend> = text.split('+').map(parse).collect::<Result<_, _>>()?;
        match tiers[..] {
            _ if tiers.iter().any(|tier| !tier.is_built()) => {
                Err("this jitlab was built without LLVM; install LLVM 19 (on Debian: llvm-19-dev libpolly-19-dev \
                     libzstd-dev), and build it again with the cargo feature `llvm`, which is on by default"
                    .to_owned())
            }
            [_, _, _, ..] => Err("there can be two tiers at most".to_owned()),
            [_, _] if tiers.contains(&Backend::Interp) => {
                Err("the interpreter always runs first, so `interp` cannot be one of two tiers".to_owned())
            }
            _ => Ok(Self(tiers)),
        }
    }
}

/// The tunables of each back end that has any.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct BackendOptions {
    cranelift: jitlab_cranelift::Options,
    #[cfg(feature = "llvm")]
    llvm: jitlab_llvm::Options,
    ir: jitlab_ir::Options,
}

impl BackendOptions {
    pub(super) fn each(&mut self) -> Vec<&mut dyn Options> {
        vec![
            &mut self.cranelift,
            #[cfg(feature = "llvm")]
            &mut self.llvm,
            &mut self.ir,
        ]
    }

    /// None for the interpreter.
    pub(super) fn code_generators(&self, tiers: &Tiers) -> Vec<Box<dyn CodeGen>> {
        tiers.0.iter().filter_map(|&backend| self.code_generator(backend)).collect()
    }

    fn code_generator(self, backend: Backend) -> Option<Box<dyn CodeGen>> {
        match backend {
            Backend::Interp => None,
            Backend::Template => Some(Box::new(jitlab_template::Template)),
            Backend::Cranelift => {
                Some(Box::new(FromLir::new(move || jitlab_cranelift::Cranelift::new(self.cranelift))))
            }
            #[cfg(feature = "llvm")]
            Backend::Llvm => Some(Box::new(FromLir::new(move || jitlab_llvm::Llvm::new(self.llvm)))),
            #[cfg(not(feature = "llvm"))]
            Backend::Llvm => unreachable!("`Tiers` holds no back end that is not built"),
            Backend::Ir => Some(Box::new(FromLir::new(move || jitlab_ir::Ir::new(self.ir)))),
            Backend::Added(place) => Some(Additions::installed().backends[place].1()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiers_are_one_back_end_or_two_compilers() {
        assert_eq!("template+ir".parse(), Ok(Tiers(vec![Backend::Template, Backend::Ir])));
        let complaint = |text: &str| text.parse::<Tiers>().unwrap_err();
        assert!(complaint("template+cranelfit").contains("did you mean `cranelift`"));
        assert!(complaint("interp+ir").contains("always runs first"));
        assert!(complaint("template+ir+ir").contains("two tiers at most"));
    }
}
