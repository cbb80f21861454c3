//! Finds a stock PHP to compare with: the one that `$PHP` names, or else `php` on the path if it is 8.5.

use std::ffi::OsString;
use std::process::Command;
use std::sync::LazyLock;

const VERSION: &str = "8.5";

static BINARY: LazyLock<Option<OsString>> = LazyLock::new(|| match std::env::var_os("PHP") {
    Some(named) => {
        assert!(is_the_reference(&named), "$PHP names {}, which is not PHP {VERSION}", named.display());
        Some(named)
    }
    None => Some("php".into()).filter(is_the_reference),
});

fn is_the_reference(binary: &OsString) -> bool {
    let asked = Command::new(binary).args(["-n", "-r", "echo PHP_MAJOR_VERSION, '.', PHP_MINOR_VERSION;"]).output();
    asked.is_ok_and(|output| output.stdout == VERSION.as_bytes())
}

/// `php -n`, if it is at hand.
pub fn command() -> Option<Command> {
    let mut command = Command::new(BINARY.as_ref()?);
    command.arg("-n");
    Some(command)
}
