//! `$_SERVER`, `$argv` and their kin, as PHP's command line fills them.

use std::time::SystemTime;

use jitlab_runtime::{Array, Str};

use crate::Vm;
use crate::engine::units::Unit;

/// Which of the two superglobals that are made on demand have been.
#[derive(Default)]
struct Defined {
    env: bool,
    request: bool,
}

/// What `$_REQUEST` starts as.
#[derive(Default)]
struct RequestVariables(Array);

impl Vm {
    pub(crate) fn define_superglobals(&mut self, arguments: &[&[u8]], is_in_file: bool) {
        let argv: Array = arguments.iter().copied().collect();
        let server =
            if self.variables_order_has(b'S') { server_variables(arguments, &argv, is_in_file) } else { Array::new() };
        self.request.globals.replace(&"argv".into(), (&argv).into());
        self.request.globals.replace(&"argc".into(), argv.len().into());
        for name in ["_GET", "_POST", "_COOKIE", "_FILES"] {
            self.request.globals.replace(&name.into(), Array::new().into());
        }
        self.request.globals.replace(&"_SERVER".into(), server.into());
    }

    /// As in PHP, `$GLOBALS` has `$_ENV` and `$_REQUEST` only once code that names them has been loaded.
    pub(crate) fn define_superglobals_named_in(&mut self, unit: &Unit) {
        let is_eager = !self.ini_is_on("auto_globals_jit");
        if !self.state::<Defined>().env && (is_eager || unit.names_env) {
            self.state::<Defined>().env = true;
            let variables = if self.variables_order_has(b'E') { environment() } else { Array::new() };
            self.request.globals.replace(&"_ENV".into(), variables.into());
        }
        if !self.state::<Defined>().request && (is_eager || unit.names_request) {
            self.state::<Defined>().request = true;
            let variables = std::mem::take(&mut self.state::<RequestVariables>().0);
            self.request.globals.replace(&"_REQUEST".into(), variables.into());
        }
    }

    pub fn set_request_variables(&mut self, variables: Array) {
        self.state::<RequestVariables>().0 = variables;
    }

    pub fn variables_order_has(&self, letter: u8) -> bool {
        self.ini("variables_order").iter().any(|byte| byte.eq_ignore_ascii_case(&letter))
    }
}

/// The process's environment variables, by name.
pub fn environment() -> Array {
    let mut variables = Array::new();
    for (name, value) in std::env::vars_os() {
        variables.insert(&Str::from(name.as_encoded_bytes()), value.as_encoded_bytes());
    }
    variables
}

fn server_variables(arguments: &[&[u8]], argv: &Array, is_in_file: bool) -> Array {
    let mut server = environment();
    let script = arguments.first().copied();
    server.insert_named("PHP_SELF", script);
    server.insert_named("SCRIPT_NAME", script);
    let file = if is_in_file { script } else { Some(&b""[..]) };
    server.insert_named("SCRIPT_FILENAME", file);
    server.insert_named("PATH_TRANSLATED", file);
    server.insert_named("DOCUMENT_ROOT", "");
    add_request_time(&mut server);
    server.insert_named("argv", argv);
    server.insert_named("argc", argv.len());
    server
}

pub fn add_request_time(server: &mut Array) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    server.insert_named("REQUEST_TIME", now.as_secs() as i64);
    server.insert_named("REQUEST_TIME_FLOAT", now.as_micros() as f64 / 1e6);
}
