//! What a user of `php` expects of the command: its flags, a script on stdin, its name, and `PHP_BINARY`.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::Command;

use tempfile::TempDir;

use crate::engines::{Outcome, binary, folder_with, jitlab};

const ARGUMENTS: &str = "<?php echo json_encode($argv);";

/// The file `stdin` in the folder is the standard input, if it is there.
fn run(folder: &TempDir, words: &[&str]) -> Outcome {
    let mut command = jitlab("run");
    command.args(words).current_dir(folder).env("XDG_CACHE_HOME", folder.path());
    if let Ok(input) = File::open(folder.path().join("stdin")) {
        command.stdin(input);
    }
    Outcome::of(&mut command)
}

#[test]
fn the_script_and_its_arguments_are_found_as_php_finds_them() {
    let folder = folder_with(&[("a.php", ARGUMENTS), ("stdin", ARGUMENTS)]);
    let cases: [(&[&str], &str); 8] = [
        (&["-n", "-q", "a.php", "--", "-x"], r#"["a.php","--","-x"]"#),
        (&["-f", "a.php", "--", "-x"], r#"["a.php","-x"]"#),
        (&["-f", "a.php", "b", "--", "c"], r#"["a.php","b","--","c"]"#),
        (&["-r", "echo json_encode($argv);", "--", "-a", "b"], r#"["Standard input code","-a","b"]"#),
        (&["-r", "echo json_encode($argv);", "a"], r#"["Standard input code","a"]"#),
        (&[], r#"["Standard input code"]"#),
        (&["--", "a.php", "y"], r#"["Standard input code","a.php","y"]"#),
        (&["-", "y"], r#"["Standard input code","y"]"#),
    ];
    for (words, expected) in cases {
        assert_eq!(run(&folder, words).stdout, expected, "{words:?}");
    }
}

#[test]
fn code_with_no_file_has_the_names_that_php_gives_it() {
    let code = "echo json_encode([__FILE__, __DIR__ === getcwd(), get_included_files(), $_SERVER['SCRIPT_FILENAME']]);";
    let folder = folder_with(&[("stdin", &format!("<?php {code}"))]);
    assert_eq!(run(&folder, &["-r", code]).stdout, r#"["Command line code",true,[],""]"#);
    assert_eq!(run(&folder, &[]).stdout, r#"["Standard input code",true,[],""]"#);

    let broken = run(&folder, &["-r", "echo 1 1;"]);
    assert_eq!(broken.status, Some(255));
    assert!(broken.stdout.ends_with(" in Command line code on line 1\n"), "{}", broken.stdout);
}

#[test]
fn linting_checks_each_file_apart_and_runs_none() {
    let good = "<?php function f() {} echo 'ran';";
    let folder = folder_with(&[("a.php", good), ("b.php", good), ("bad.php", "<?php\necho 1 1;")]);
    let clean = run(&folder, &["-l", "a.php", "b.php"]);
    assert_eq!(clean.stdout, "No syntax errors detected in a.php\nNo syntax errors detected in b.php\n");
    assert_eq!(clean.status, Some(0));

    let broken = run(&folder, &["-l", "bad.php", "a.php"]);
    let ending = " in bad.php on line 2\nErrors parsing bad.php\nNo syntax errors detected in a.php\n";
    assert!(broken.stdout.starts_with("\nParse error: ") && broken.stdout.ends_with(ending), "{}", broken.stdout);
    assert_eq!(broken.status, Some(255));
}

#[test]
fn the_version_and_the_extensions_are_listed() {
    let folder = folder_with(&[]);
    assert!(run(&folder, &["-v"]).stdout.starts_with("PHP 8.5."));
    let extensions = run(&folder, &["-m"]).stdout;
    assert!(extensions.starts_with("[PHP Modules]\nCore\nctype\n") && extensions.contains("\njson\n"), "{extensions}");
}

#[test]
fn an_ini_file_is_read_as_people_save_it_and_flags_come_after_it() {
    let ini =
        "\u{feff}[PHP]\r\n; a comment\r\nprecision = 5\r\nmemory_limit=1G\r\nerror_reporting = E_ALL & ~E_NOTICE\r\n";
    let folder = folder_with(&[("php.ini", ini), ("bad.ini", "a = 1\nb = (\n")]);
    let code = "echo M_PI, ' ', ini_get('memory_limit'), ' ', error_reporting(), ' ', basename(php_ini_loaded_file());";
    for path in ["php.ini", "."] {
        assert_eq!(run(&folder, &["-d", "memory_limit=2G", "-c", path, "-r", code]).stdout, "3.1416 2G 30711 php.ini");
    }
    for path in ["bad.ini", "missing.ini"] {
        let refused = run(&folder, &["-c", path, "-r", "echo 'ran';"]);
        assert!(refused.status == Some(1) && refused.stderr.contains(path), "{}", refused.stderr);
        assert!(!refused.stdout.contains("ran"));
    }
}

#[test]
fn a_link_named_php_or_php_cgi_is_that_command_with_flags_from_the_environment() {
    let folder = folder_with(&[("a.php", "<?php echo PHP_SAPI;")]);
    for (name, expected) in [("php", "cli"), ("php-cgi", "\r\n\r\ncgi-fcgi")] {
        let link = folder.path().join(name);
        symlink(binary(), &link).unwrap();
        let mut command = Command::new(link);
        command.args(["-n", "a.php"]).current_dir(&folder).env("JITLAB_FLAGS", "--hook 'Echo=count'");
        let outcome = Outcome::of(&mut command);
        assert!(outcome.stdout.ends_with(expected), "{name} printed {}", outcome.stdout);
        assert!(outcome.stderr.contains("1 Echo"), "{name} said {}", outcome.stderr);
    }
}

#[test]
fn php_binary_has_the_same_engine_flags_in_an_empty_environment() {
    let folder = folder_with(&[]);
    run(&folder, &["-r", "echo 1;"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0, "a script that does not ask leaves nothing behind");

    let php = run(&folder, &["--hook", "Echo=count", "-r", "echo PHP_BINARY;"]).stdout;
    let child = Outcome::of(Command::new(php).env_clear().args(["-r", "echo $argv[1];", "it's $HOME"]));
    assert_eq!(child.stdout, "it's $HOME");
    assert!(child.stderr.contains("1 Echo"), "{}", child.stderr);
}
