//! The running process: its settings, clocks and output, and in this file its version, environment and memory.

pub(crate) mod children;
pub(crate) mod clocks;
mod commands;
mod error_log;
mod info;
pub(crate) mod inherited;
mod options;
mod output;
pub(crate) mod settings;
mod system;

use jitlab_runtime::memory::heap;
use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Engine, Result, Str, Value, Vm, builtin, builtins};

use crate::define_all;
use crate::running::value_error;
use crate::web::cgi;

pub(crate) const VERSION: &str = "8.5.0";
const SERVER_API: &str = "cli";

#[builtin]
fn php_sapi_name(vm: &mut Vm) -> Str {
    Str::from(if cgi::is_cgi(vm) { cgi::SERVER_API } else { SERVER_API })
}

#[builtin]
fn zend_version() -> Str {
    "4.5.0".into()
}

#[builtin]
fn php_uname(vm: &mut Vm, #[default("a")] mode: &Str) -> Result<Str> {
    let system = rustix::system::uname();
    let parts = [system.sysname(), system.nodename(), system.release(), system.version(), system.machine()]
        .map(|part| part.to_bytes());
    match mode[..] {
        [b'a'] => Ok(parts.join(&b' ').into()),
        [letter] if let Some(at) = memchr::memchr(letter, b"snrvm") => Ok(parts[at].into()),
        [_] => Err(value_error(vm, 1, r#"must be one of "a", "m", "n", "r", "s", or "v""#)),
        _ => Err(value_error(vm, 1, "must be a single character")),
    }
}

#[builtin]
fn gethostname() -> Str {
    rustix::system::uname().nodename().to_bytes().into()
}

/// The command line has no connection to lose.
#[builtin]
fn connection_status() -> i64 {
    0
}

#[builtin]
fn connection_aborted() -> i64 {
    0
}

#[builtin]
fn ignore_user_abort(vm: &mut Vm, enable: Option<bool>) -> i64 {
    let previous = vm.ini_is_on("ignore_user_abort");
    if let Some(enable) = enable {
        vm.set_ini("ignore_user_abort", Some(if enable { b"1" } else { b"0" }));
    }
    previous.into()
}

#[builtin]
fn getmypid() -> i64 {
    std::process::id().into()
}

#[builtin]
fn get_included_files(vm: &mut Vm) -> Array {
    vm.included_files().collect()
}

#[builtin]
fn get_required_files(vm: &mut Vm) -> Array {
    get_included_files(vm)
}

/// A copy of the environment: its changes last for the request, and go to the processes that it starts.
struct Environment(Array);

impl Default for Environment {
    fn default() -> Self {
        Self(jitlab_vm::environment())
    }
}

/// On the command line every variable is local.
#[builtin]
pub(crate) fn getenv(vm: &mut Vm, name: Option<&Str>, #[default(false)] _local_only: bool) -> Value {
    let variables = &vm.state::<Environment>().0;
    name.map_or_else(|| variables.into(), |name| variables.get(name).cloned().unwrap_or(Value::FALSE))
}

#[builtin]
fn putenv(vm: &mut Vm, assignment: &Str) -> Result<bool> {
    let mut parts = assignment.splitn(2, |&byte| byte == b'=');
    let name = Str::from(parts.next().unwrap_or_default());
    if name.is_empty() {
        return Err(value_error(vm, 1, "must have a valid syntax"));
    }
    let variables = &mut vm.state::<Environment>().0;
    match parts.next() {
        Some(value) => variables.insert(&name, value),
        None => drop(variables.remove(&name)),
    }
    Ok(true)
}

#[builtin]
fn set_time_limit(vm: &mut Vm, seconds: i64) -> bool {
    vm.set_ini("max_execution_time", Some(seconds.to_string().as_bytes()));
    true
}

/// The heap keeps one figure, which stands for both of PHP's.
#[builtin]
fn memory_get_usage(#[default(false)] _real_usage: bool) -> usize {
    heap::used_bytes()
}

#[builtin]
fn memory_get_peak_usage(#[default(false)] _real_usage: bool) -> usize {
    heap::recent_peak_bytes()
}

#[builtin]
fn memory_reset_peak_usage() {
    heap::reset_recent_peak();
}

#[builtin]
fn gc_mem_caches() -> usize {
    heap::reclaim_empty_pages()
}

#[builtin]
fn gc_collect_cycles(vm: &mut Vm) -> Result<usize> {
    vm.collect_cycles()
}

#[builtin]
fn gc_enable(vm: &mut Vm) {
    vm.set_ini("zend.enable_gc", Some(b"1"));
}

#[builtin]
fn gc_disable(vm: &mut Vm) {
    vm.set_ini("zend.enable_gc", Some(b"0"));
}

#[builtin]
fn gc_enabled(vm: &mut Vm) -> bool {
    vm.request.collector_enabled
}

/// This collector has no buffer of roots, and does not time destructors and freeing apart from the rest.
#[builtin]
fn gc_status(vm: &mut Vm) -> Array {
    let request = &vm.request;
    crate::record([
        ("running", request.is_collecting.into()),
        ("protected", false.into()),
        ("full", false.into()),
        ("runs", request.collector_runs.into()),
        ("collected", request.collected.into()),
        ("threshold", 0_i64.into()),
        ("buffer_size", 0_i64.into()),
        ("roots", 0_i64.into()),
        ("application_time", request.started.elapsed().as_secs_f64().into()),
        ("collector_time", request.collector_time.as_secs_f64().into()),
        ("destructor_time", 0.0.into()),
        ("free_time", 0.0.into()),
    ])
}

fn start(engine: &mut Engine) {
    let texts = [
        ("PHP_VERSION", VERSION),
        ("PHP_EXTRA_VERSION", ""),
        ("PHP_SAPI", SERVER_API),
        ("PHP_OS", "Linux"),
        ("PHP_OS_FAMILY", "Linux"),
        ("PHP_EOL", "\n"),
        ("PHP_SHLIB_SUFFIX", "so"),
        ("DEFAULT_INCLUDE_PATH", "."),
        ("DIRECTORY_SEPARATOR", "/"),
        ("PATH_SEPARATOR", ":"),
    ];
    for (name, text) in texts {
        engine.define(name, text);
    }
    // Nothing is installed beside the binary, and no folder is searched for settings or extensions.
    let folders = "PHP_PREFIX PHP_SBINDIR PHP_MANDIR PHP_LIBDIR PHP_DATADIR PHP_SYSCONFDIR PHP_LOCALSTATEDIR \
        PHP_EXTENSION_DIR PHP_CONFIG_FILE_PATH PHP_CONFIG_FILE_SCAN_DIR PEAR_INSTALL_DIR PEAR_EXTENSION_DIR";
    for name in folders.split(' ') {
        engine.define(name, "");
    }
    for name in ["PHP_DEBUG", "PHP_ZTS", "ZEND_THREAD_SAFE", "ZEND_DEBUG_BUILD"] {
        engine.define(name, false);
    }
    define_all(
        engine,
        &[
            ("PHP_MAJOR_VERSION", 8),
            ("PHP_MINOR_VERSION", 5),
            ("PHP_RELEASE_VERSION", 0),
            ("PHP_VERSION_ID", 80500),
            ("PHP_MAXPATHLEN", 4096),
            ("PHP_FD_SETSIZE", 1024),
            ("CONNECTION_NORMAL", 0),
            ("CONNECTION_ABORTED", 1),
            ("CONNECTION_TIMEOUT", 2),
        ],
    );
}

pub(crate) static LIBRARIES: &[&Library] = &[
    &LIBRARY,
    &children::LIBRARY,
    &clocks::LIBRARY,
    &commands::LIBRARY,
    &error_log::LIBRARY,
    &info::LIBRARY,
    &options::LIBRARY,
    &output::LIBRARY,
    &settings::LIBRARY,
    &system::LIBRARY,
];

static LIBRARY: Library = Library {
    functions: builtins![
        php_sapi_name,
        getmypid,
        get_included_files,
        get_required_files,
        getenv,
        putenv,
        zend_version,
        php_uname,
        gethostname,
        connection_status,
        connection_aborted,
        ignore_user_abort,
        set_time_limit,
        memory_get_usage,
        memory_get_peak_usage,
        memory_reset_peak_usage,
        gc_mem_caches,
        gc_collect_cycles,
        gc_enable,
        gc_disable,
        gc_enabled,
        gc_status,
    ],
    start,
    ..Library::EMPTY
};

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn settings_and_the_environment_can_change() {
        let code = r#"
            echo ini_set("precision", 3), " ", 1 / 3, " ", json_encode(ini_set("no.such", "1"));
            putenv("JITLAB_TEST=a=b");
            echo getenv("JITLAB_TEST");
            putenv("JITLAB_TEST");
            echo json_encode(getenv("JITLAB_TEST"));
        "#;
        assert_eq!(php(code), "14 0.333 falsea=bfalse");
    }

    #[test]
    fn switching_the_collector_changes_its_setting() {
        let code = r#"gc_disable(); echo ini_get("zend.enable_gc"); gc_enable(); echo ini_get("zend.enable_gc");"#;
        assert_eq!(php(code), "01");
    }

    #[test]
    fn exit_skips_finally_but_not_shutdown_functions() {
        let code = r#"
            register_shutdown_function(fn ($word) => print $word, " shutdown");
            try { exit("bye"); } finally { echo "never"; }
        "#;
        assert_eq!(php(code), "bye shutdown");
    }
}
