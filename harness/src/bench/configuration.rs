//! The configurations that a run compares: the sweep of engine flags, and PHP as a peer.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::cli::{BenchArgs, flag_value};
use crate::engine::{Backend, EngineOptions};
use crate::results::ConfigurationEntry;
use crate::text::printable;

const MAX_CONFIGURATIONS: usize = 64;

/// No php.ini, the optimizer on even for files just written, and no JIT.
const PHP_FLAGS: [&str; 4] =
    ["-n", "-dopcache.enable_cli=1", "-dopcache.file_update_protection=0", "-dopcache.jit=disable"];

#[derive(Debug)]
pub(super) struct Configuration {
    pub(super) name: String,
    pub(super) runner: Runner,
}

#[derive(Debug)]
pub(super) enum Runner {
    Jitlab(EngineOptions),
    Php(PathBuf),
}

impl Runner {
    /// What a user's file is checked against: the interpreter without the optimizer.
    pub(super) fn reference() -> Self {
        Self::Jitlab(EngineOptions { backend: Backend::Interp, passes: "none".to_owned(), ..EngineOptions::default() })
    }

    pub(super) fn backend(&self) -> Option<Backend> {
        match self {
            Self::Jitlab(options) => Some(options.backend),
            Self::Php(_) => None,
        }
    }

    /// The words between the program and the script.
    pub(super) fn arguments(&self) -> Vec<String> {
        let Self::Jitlab(options) = self else { return PHP_FLAGS.map(str::to_owned).into() };
        let mut words = vec![
            "run".to_owned(),
            format!("--backend={}", flag_value(options.backend)),
            format!("--passes={}", options.passes),
        ];
        words.extend(options.eager.then(|| "--eager".to_owned()));
        words.extend(options.settings.iter().map(|(key, value)| format!("--set={key}={value}")));
        words
    }
}

impl Configuration {
    pub(super) fn entry(&self) -> ConfigurationEntry {
        let program = match &self.runner {
            Runner::Jitlab(_) => "jitlab".to_owned(),
            Runner::Php(path) => path.display().to_string(),
        };
        ConfigurationEntry {
            name: self.name.clone(),
            backend: self.runner.backend().map(flag_value),
            command: [vec![program], self.runner.arguments()].concat(),
        }
    }
}

/// Every back end crossed with every value of every `--set`, then the peer.
pub(super) fn sweep(args: &BenchArgs) -> Result<Vec<Configuration>> {
    let backends = match distinct(args.backends.iter().copied()) {
        named if named.is_empty() => Backend::value_variants().iter().copied().filter(|each| each.is_built()).collect(),
        named => named,
    };
    let variants = variants(&args.settings, backends.len())?;
    let mut configurations = Vec::new();
    for backend in backends {
        for variant in &variants {
            configurations.push(Configuration {
                name: printable(&(flag_value(backend) + &variant.suffix)),
                runner: Runner::Jitlab(args.engine.options(backend, variant.settings.clone())?),
            });
        }
    }
    configurations.extend(args.php.clone().map(|php| Configuration { name: "php".into(), runner: Runner::Php(php) }));
    Ok(configurations)
}

/// The interpreter if it is measured, or else PHP, or else the first configuration.
pub(super) fn baseline(configurations: &[Configuration]) -> &Configuration {
    let with = |backend| configurations.iter().find(|configuration| configuration.runner.backend() == backend);
    with(Some(Backend::Interp)).or_else(|| with(None)).unwrap_or(&configurations[0])
}

/// One value for each key of `--set`.
#[derive(Clone, Debug, Default)]
struct Variant {
    settings: Vec<(String, String)>,
    /// The swept keys and their values, for the configuration's name.
    suffix: String,
}

fn variants(lists: &[(String, String)], backends: usize) -> Result<Vec<Variant>> {
    let mut variants = vec![Variant::default()];
    for (index, (key, list)) in lists.iter().enumerate() {
        let repeated = lists[..index].iter().any(|(earlier, _)| earlier == key);
        ensure!(!repeated, "--set names `{key}` twice; to compare values, write --set {key}=A,B");
        ensure!(
            backends * variants.len() * list.split(',').count() <= MAX_CONFIGURATIONS,
            "this sweep has more than {MAX_CONFIGURATIONS} configurations; split it into several runs"
        );
        let values = distinct(list.split(',').map(str::trim));
        ensure!(!values.contains(&""), "--set {key}={list} has an empty value");
        let extend = |mut variant: Variant, value: &str| {
            variant.settings.push((key.clone(), value.to_owned()));
            if values.len() > 1 {
                variant.suffix += &format!(" {key}={value}");
            }
            variant
        };
        variants = variants.iter().flat_map(|base| values.iter().map(|value| extend(base.clone(), value))).collect();
    }
    Ok(variants)
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::bench_args;

    fn variants_of(flags: &[&str]) -> Result<Vec<Variant>> {
        variants(&bench_args(flags).settings, 5)
    }

    #[test]
    fn lists_are_crossed_and_only_swept_keys_are_named() {
        let variants = variants_of(&["--set=a=1,2,1", "--set=fixed=0", "--set=b=x, y"]).unwrap();
        let suffixes: Vec<_> = variants.iter().map(|variant| variant.suffix.as_str()).collect();
        assert_eq!(suffixes, [" a=1 b=x", " a=1 b=y", " a=2 b=x", " a=2 b=y"]);

        let options = EngineOptions { settings: variants[1].settings.clone(), eager: true, ..EngineOptions::default() };
        let arguments = Runner::Jitlab(options).arguments().join(" ");
        assert_eq!(arguments, "run --backend=ir --passes=default --eager --set=a=1 --set=fixed=0 --set=b=y");
    }

    #[test]
    fn a_mistaken_sweep_is_refused() {
        let error = |flags| variants_of(flags).unwrap_err().to_string();
        assert!(error(&["--set=a=1,2,3,4", "--set=b=1,2,3,4"]).contains("more than 64 configurations"));
        assert!(error(&["--set=a=1", "--set=a=2"]).contains("names `a` twice"));
        assert!(error(&["--set=a=1,"]).contains("has an empty value"));
    }

    #[test]
    fn the_baseline_is_the_interpreter_then_php_then_the_first() {
        let baseline_of = |flags| baseline(&sweep(&bench_args(flags)).unwrap()).name.clone();
        assert_eq!(baseline_of(&["--backend=ir,interp", "--php=php"]), "interp");
        assert_eq!(baseline_of(&["--backend=ir", "--php=php"]), "php");
        assert_eq!(baseline_of(&["--backend=template,ir"]), "template");
    }
}
