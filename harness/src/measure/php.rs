//! Stock PHP as a peer, a side or an oracle: the modules that it needs, and the flags that switch its JIT.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::{Configuration, Runner, host};
use crate::results::{WITHOUT_OPCACHE, peer};

/// What jitlab has built in and the applications use. A distribution ships them as modules, which `-n` leaves out.
const EXTENSIONS: [&str; 7] = ["ctype", "filter", "iconv", "mbstring", "pdo", "pdo_sqlite", "tokenizer"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Jit {
    Off,
    Function,
    Tracing,
}

/// A command that starts PHP, with the usual extensions loaded.
pub(crate) struct Php {
    pub(crate) words: Vec<String>,
    version: String,
}

impl Php {
    /// The binary that `--php` names, without a php.ini.
    pub(crate) fn at(binary: &Path) -> Result<Self> {
        let php = Self::started_by(vec![binary.display().to_string(), "-n".to_owned()]);
        php.with_context(|| format!("--php {} is not a working PHP binary", binary.display()))
    }

    /// An outside command, if it is a PHP binary whose JIT is ours to switch.
    pub(crate) fn switchable(command: &[String]) -> Option<Self> {
        if cgi_name(Path::new(&command[0])).is_none() || command.iter().any(|word| word.contains("opcache.")) {
            return None;
        }
        Self::started_by(command.to_vec()).ok()
    }

    fn started_by(mut words: Vec<String>) -> Result<Self> {
        let banner = host::answer(Command::new(&words[0]).args(["-n", "-v"]))?;
        let version = banner.strip_prefix("PHP ").and_then(|rest| rest.split(' ').next());
        let version = version.context("it does not give PHP's version")?.to_owned();
        let unloaded = EXTENSIONS.into_iter().filter(|name| has_unloaded_module(&words, name, name));
        let loading = Vec::from_iter(unloaded.map(|name| format!("-dextension={name}")));
        words.extend(loading);
        Ok(Self { words, version })
    }

    /// The command with the optimizer on, even for files just written, and the JIT in this mode. PHP ignores the
    /// settings of what it lacks, so it is asked whether they hold.
    pub(crate) fn with_opcache(&self, jit: Jit) -> Option<Vec<String>> {
        const QUESTION: &str = "$status = opcache_get_status(false); $jit = $status['jit'] ?? ['on' => false]; \
                                echo $status['opcache_enabled'] ? ($jit['on'] ? $jit['kind'] : 'off') : 'disabled';";
        let (mode, right_answer) = match jit {
            Jit::Off => ("disable", "off"),
            Jit::Function => ("function", "0"),
            Jit::Tracing => ("tracing", "5"),
        };
        let mut words = self.words.clone();
        // Before 8.5 it is a module.
        if has_unloaded_module(&words, "Zend OPcache", "opcache") {
            words.push("-dzend_extension=opcache".to_owned());
        }
        let settings = ["enable_cli=1", "file_update_protection=0", "jit_buffer_size=128M", &format!("jit={mode}")];
        words.extend(settings.map(|setting| format!("-dopcache.{setting}")));
        if prints(&words, QUESTION, right_answer) {
            return Some(words);
        }
        let line = words.join(" ");
        if jit == Jit::Off {
            tell!("warning: `{line}` has no opcache; install it (on Debian: php-opcache), or use PHP 8.5 or later");
        } else {
            tell!("warning: `{line}` does not turn PHP's JIT on, so it is not measured; use a build that has one");
        }
        None
    }

    /// Its version in words, and a configuration for each mode that works.
    pub(crate) fn peers(&self) -> (String, Vec<Configuration>) {
        let peer = |name, words| Configuration::peer(name, Runner::Command(words));
        let Some(optimized) = self.with_opcache(Jit::Off) else {
            return (format!("{} {WITHOUT_OPCACHE}", self.version), vec![peer(peer::PHP, self.words.clone())]);
        };
        let mut peers = vec![peer(peer::PHP, optimized)];
        for (name, jit) in [(peer::PHP_FUNCTION, Jit::Function), (peer::PHP_TRACING, Jit::Tracing)] {
            peers.extend(self.with_opcache(jit).map(|words| peer(name, words)));
        }
        (format!("{} with opcache", self.version), peers)
    }
}

/// An outside command as it serves a site: a PHP binary gives way to its `php-cgi`, and any other stays.
pub(super) fn for_requests(command: &[String]) -> Result<Vec<String>> {
    let program = Path::new(&command[0]);
    if cgi_name(program).is_none() {
        return Ok(command.to_vec());
    }
    let found = host::find_program(program).with_context(|| format!("there is no program {}", program.display()))?;
    // It may be a link into an installation, or lie where php-src builds it.
    let places = [found.canonicalize()?, found].into_iter().flat_map(|php| {
        let name = cgi_name(&php)?;
        Some([php.with_file_name(&name), php.with_file_name("../cgi").join(name)])
    });
    let cgi = places.flatten().find(|file| file.is_file()).with_context(|| {
        let php = program.display();
        format!("a site needs php-cgi, and there is none beside {php}; install it (on Debian: php-cgi), or build it")
    })?;
    Ok([&[cgi.display().to_string()], &command[1..]].concat())
}

/// `php8.5` has `php-cgi8.5`. What is not PHP's command line has none.
fn cgi_name(program: &Path) -> Option<String> {
    let suffix = program.file_name()?.to_str()?.strip_prefix("php")?;
    (!suffix.contains("cgi")).then(|| format!("php-cgi{suffix}"))
}

/// Whether `extension` is not loaded, though its `file` is among PHP's modules.
fn has_unloaded_module(php: &[String], extension: &str, file: &str) -> bool {
    let question =
        format!("echo !extension_loaded('{extension}') && is_file(ini_get('extension_dir') . '/{file}.so');");
    prints(php, &question, "1")
}

fn prints(php: &[String], code: &str, expected: &str) -> bool {
    host::answer(Command::new(&php[0]).args(&php[1..]).args(["-r", code])).is_ok_and(|answer| answer == expected)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_site_is_served_by_the_php_cgi_that_belongs_to_a_php() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for file in ["bin/php8.5", "bin/php-cgi8.5", "sapi/cli/php", "sapi/cgi/php-cgi", "lone/php"] {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), "").unwrap();
        }
        std::os::unix::fs::symlink("bin/php8.5", root.join("php")).unwrap();
        let served_by = |program: &str| {
            let command = for_requests(&[root.join(program).display().to_string(), "-n".to_owned()]);
            command.map_or_else(|error| error.to_string(), |words| words.join(" ").replace(root.to_str().unwrap(), ""))
        };
        assert_eq!(served_by("php"), "/bin/php-cgi8.5 -n");
        assert_eq!(served_by("sapi/cli/php"), "/sapi/cli/../cgi/php-cgi -n");
        assert_eq!(served_by("engine"), "/engine -n");
        assert!(served_by("lone/php").starts_with("a site needs php-cgi"));
    }
}
