//! Stock PHP as a peer or a side: the flags that switch its JIT, and the check that they do.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::{Configuration, Runner, host};
use crate::results::peer;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Jit {
    Off,
    Function,
    Tracing,
}

impl Jit {
    /// `command` with the optimizer on, even for files just written, and the JIT in this mode.
    pub(crate) fn added_to(self, command: &[String]) -> Vec<String> {
        let mode = match self {
            Self::Off => "disable",
            Self::Function => "function",
            Self::Tracing => "tracing",
        };
        let settings = ["enable_cli=1", "file_update_protection=0", "jit_buffer_size=128M", &format!("jit={mode}")];
        command.iter().cloned().chain(settings.map(|setting| format!("-dopcache.{setting}"))).collect()
    }

    /// PHP says nothing when it has no JIT, or an extension has turned it off, so we ask it.
    pub(crate) fn works_in(self, command: &[String]) -> bool {
        const QUESTION: &str = "$jit = opcache_get_status(false)['jit']; echo $jit['on'] ? $jit['kind'] : 'off';";
        let trigger = match self {
            Self::Off => return true,
            Self::Function => "0",
            Self::Tracing => "5",
        };
        let words = self.added_to(command);
        let answer = host::answer(Command::new(&words[0]).args(&words[1..]).args(["-r", QUESTION]));
        let works = answer.is_ok_and(|answer| answer == trigger);
        if !works {
            tell!("warning: `{}` does not turn PHP's JIT on, so it is not measured", words.join(" "));
        }
        works
    }
}

/// Whether this is a PHP binary whose JIT is ours to switch.
pub(crate) fn is_switchable(command: &[String]) -> bool {
    let program = Path::new(&command[0]);
    program.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"php"))
        && !command.iter().any(|word| word.contains("opcache."))
        && version(program).is_ok()
}

/// Also says whether opcache is there: before 8.5 it may be a module, which `php -n` does not load.
pub(crate) fn version(php: &Path) -> Result<String> {
    let advice = || format!("--php {} is not a working PHP binary", php.display());
    let banner = host::answer(Command::new(php).args(["-n", "-v"])).with_context(advice)?;
    let version = banner.strip_prefix("PHP ").and_then(|rest| rest.split(' ').next()).with_context(advice)?;
    let opcache = if banner.contains("Zend OPcache") { "with" } else { "without" };
    Ok(format!("{version} {opcache} opcache"))
}

/// Without a php.ini, in each mode that works.
pub(crate) fn peers(php: &Path) -> Vec<Configuration> {
    let command = [php.display().to_string(), "-n".to_owned()];
    let modes = [(peer::PHP, Jit::Off), (peer::PHP_FUNCTION, Jit::Function), (peer::PHP_TRACING, Jit::Tracing)];
    let working = modes.into_iter().filter(|(_, jit)| jit.works_in(&command));
    working.map(|(name, jit)| Configuration::peer(name, Runner::Command(jit.added_to(&command)))).collect()
}
