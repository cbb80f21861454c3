//! Settings from `-d` and `ini_set` work as in PHP, or are refused by name.

use crate::engines::{Outcome, folder_with, jitlab};

/// Runs `code` as `a.php`, beside a few other files. Paths lose their folder.
fn run(settings: &[&str], code: &str) -> Outcome {
    let folder = folder_with(&[
        ("a.php", &format!("<?php {code}")),
        ("before.php", "<?php $word = 'before '; echo $word;"),
        ("after.php", "<?php echo ' after ', implode(',', array_map('basename', get_included_files()));"),
    ]);
    let flags = settings.iter().flat_map(|setting| ["-d", setting]);
    let outcome = Outcome::of(jitlab("run").args(flags).arg("a.php").current_dir(&folder));
    let prefix = format!("{}/", folder.path().canonicalize().unwrap().display());
    Outcome { stdout: outcome.stdout.replace(&prefix, ""), stderr: outcome.stderr.replace(&prefix, ""), ..outcome }
}

#[track_caller]
fn assert_prints(settings: &[&str], code: &str, stdout: &str, stderr: &str) {
    let outcome = run(settings, code);
    assert_eq!((&*outcome.stdout, &*outcome.stderr), (stdout, stderr), "with {settings:?}");
}

#[test]
fn values_are_read_as_in_an_ini_file() {
    let cases = [
        ("E_ALL & ~E_DEPRECATED", "22527"),
        ("E_ERROR|E_PARSE", "5"),
        ("Off", ""),
        ("yes", "1"),
        ("\"Off\"", "Off"),
        ("'a b'", "a b"),
        ("a;comment", "a"),
        ("/a (b);c", "/a (b);c"),
        ("-1", "-1"),
        ("", ""),
    ];
    for (text, value) in cases {
        assert_prints(&[&format!("user_agent={text}")], "echo ini_get('user_agent');", value, "");
    }
}

#[test]
fn error_reporting_takes_an_expression() {
    assert_prints(&["error_reporting=E_ALL & ~E_WARNING"], "echo $undefined, error_reporting();", "30717", "");
}

#[test]
fn errors_go_where_the_settings_say() {
    let text = "Undefined variable $x in a.php on line 1\n";
    assert_prints(&["display_errors=stderr"], "echo $x;", "", &format!("Warning: {text}"));
    assert_prints(&["display_errors=Off", "log_errors=On"], "echo $x;", "", &format!("PHP Warning:  {text}"));
    assert_prints(&[], "ini_set('display_errors', 'no'); echo $x;", "", "");
    assert_prints(
        &["error_prepend_string=<", "error_append_string=>"],
        "echo $x;",
        &format!("<\nWarning: {text}>"),
        "",
    );
    let html = "<br />\n<b>Warning</b>:  Undefined variable $x in <b>a.php</b> on line <b>1</b><br />\n";
    assert_prints(&["html_errors=1"], "echo $x;", html, "");
}

#[test]
fn the_error_log_may_be_a_file() {
    let settings = ["display_errors=0", "log_errors=1", "error_log=log", "date.timezone=Asia/Tokyo"];
    let code = r"echo $x; error_log('mine'); error_log('raw', 3, 'log'); error_log('direct', 4);
        echo preg_replace('/\d\d-\w{3}-\d{4} [\d:]{8}/', 'time', file_get_contents('log'));";
    let log = "[time Asia/Tokyo] PHP Warning:  Undefined variable $x in a.php on line 1\n[time Asia/Tokyo] mine\nraw";
    assert_prints(&settings, code, log, "direct\n");
}

#[test]
fn a_fatal_error_has_a_stack_trace_unless_that_is_switched_off() {
    let code = "function f($n) { @trigger_error('no', E_USER_ERROR); } f(1);";
    let message = "\nFatal error: no in a.php on line 1\n";
    let trace = "Stack trace:\n#0 a.php(1): trigger_error('no', 256)\n#1 a.php(1): f(1)\n#2 {main}\n";
    assert_prints(&[], code, &format!("{message}{trace}"), "");
    assert_prints(&["fatal_error_backtraces=Off"], code, message, "");
}

#[test]
fn files_run_before_and_after_the_script_in_its_scope() {
    let settings = ["auto_prepend_file=before.php", "auto_append_file=after.php"];
    assert_prints(&settings, "echo strtoupper($word);", "before BEFORE  after a.php,before.php,after.php", "");
    assert_prints(&settings, "exit;", "before ", "");
    let missing = run(&["auto_prepend_file=missing.php"], "echo 'ran';");
    assert_eq!(missing.status, Some(255));
    assert!(missing.stdout.contains("Failed opening required 'missing.php'") && !missing.stdout.contains("ran"));
}

#[test]
fn a_disabled_function_is_undefined_and_its_name_is_free() {
    let settings = ["disable_functions=strlen, count,fopen,is_int,ini_get"];
    let code = "foreach ([fn () => strlen('a'), fn () => count([]), fn () => is_int(1)] as $call) {
            try { $call(); } catch (Error $error) { echo $error->getMessage(), \"\\n\"; }
        }
        echo json_encode([function_exists('fopen'), new SplFileObject('a.php')->fread(2), assert(true)]);";
    let undefined = ["strlen", "count", "is_int"].map(|name| format!("Call to undefined function {name}()\n"));
    assert_prints(&settings, code, &(undefined.concat() + r#"[false,"<?",true]"#), "");
    assert_prints(&settings, "function strlen($text) { return 'mine'; } echo strlen('a');", "mine", "");
}

#[test]
fn what_is_not_implemented_is_refused_by_name() {
    for setting in ["open_basedir=/tmp", "zlib.output_compression=1", "zend.multibyte=1", "error_log=syslog", "x=a(b"] {
        let outcome = run(&[setting], "echo 'ran';");
        assert_eq!((outcome.status, &*outcome.stdout), (Some(1), ""));
        assert!(outcome.stderr.contains(setting), "{}", outcome.stderr);
    }
    let code = "try { ini_set('open_basedir', '/tmp'); } catch (ValueError $error) { echo $error->getMessage(); }";
    assert_prints(&[], code, "ini_set(): jitlab does not implement the setting open_basedir=/tmp", "");
}

#[test]
fn what_changes_nothing_is_accepted() {
    let settings = ["open_basedir=", "zlib.output_compression=Off", "opcache.enable_cli=1", "expose_php=0"];
    assert_prints(&settings, "echo json_encode(ini_set('session.save_path', '/tmp'));", "false", "");
}

#[test]
fn settings_that_only_the_command_line_changes_take_effect() {
    assert_prints(&["short_open_tag=Off"], "?><?xml a ?>", "<?xml a ?>", "");
    assert_prints(&["sys_temp_dir=/elsewhere/"], "echo sys_get_temp_dir();", "/elsewhere", "");
    assert_prints(&["arg_separator.input=;"], "parse_str('a=1;b=2&c', $all); echo implode(' ', $all);", "1 2&c", "");
    assert_prints(&["variables_order=GPCS"], "echo count($_ENV);", "0", "");
    assert_prints(&[], "echo json_encode([$_ENV === getenv(), $_REQUEST]);", "[true,[]]", "");
}
