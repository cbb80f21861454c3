//! The parsers among the built-ins refuse damaged input with a warning or an exception, and never end the process.

use std::fmt::Write;

use jitlab_machine::conformance::{damaged, seeds};

use crate::engines::{Outcome, folder_with, jitlab};

/// A call on `$text`, and valid input for it.
const PARSERS: [(&str, &str); 13] = [
    (
        "unserialize($text)",
        r#"a:4:{i:0;O:8:"stdClass":2:{s:1:"a";R:1;s:1:"b";d:0.5;}i:1;r:2;s:1:"k";b:1;i:3;O:11:"ArrayObject":4:{i:0;i:0;i:1;a:0:{}i:2;a:0:{}i:3;N;}}"#,
    ),
    ("sprintf($text, 1, 2.5, 'three', 4, 5)", "%05d %-10.3f %'x8s %2$e %b %%%c %1$*4$.*5$g"),
    ("sscanf('12 abc 3.5 ff', $text)", "%2d %[a-c^] %*f %x%n"),
    ("pack($text, 1, 2, 'abc', 'ff', 1.5)", "nVa5H*x2X1d@40"),
    ("unpack($text, 'abcdefghijklmnopqrstuvwxyz')", "nfirst/V2second/a5text/x2/X1/@3/H*rest"),
    ("json_decode($text)", r#"{"a":[1,-2.5e3,true,null],"b\u00e9\ud83d\ude00":{"":"\n"}}"#),
    ("date($text, 86400)", r"D, d M Y H:i:s.v \a\t e P W z"),
    ("date_create($text)", "2024-02-29 13:45:10.5 +01:00 last day of next month +3 weeks"),
    ("date_create_from_format($text, '2024-060 13:45 UTC 5')", "Y-z H:i e ?+"),
    ("new DateInterval($text)", "P1Y2M3W4DT5H6M7S"),
    ("parse_ini_string($text, true)", "[a]\nb = \"c ${d}\" e\nf[] = 1 | 2\ng[h] = 'i' ; j\n"),
    (
        "[parse_url($text), parse_str($text, $all), str_getcsv($text, escape: '')]",
        "http://u:p@h:80/p?a[b][]=\"1,\"\"&c=%41#f",
    ),
    ("token_get_all($text)", "<?php echo <<<A\n {$a[1]} $b->c\n A . \"${d}\" . 0x1F; /* */ ?> x"),
];

#[test]
fn no_parser_ends_the_process_on_damaged_input() {
    for seed in seeds(0..1) {
        for (call, valid) in PARSERS {
            let mut script = format!("<?php function parse($text) {{ try {{ @{call}; }} catch (Throwable) {{}} }}\n");
            for text in damaged(valid.as_bytes(), seed).take(300) {
                let escaped = String::from_iter(text.iter().map(|byte| format!("\\x{byte:02x}")));
                writeln!(script, "parse(\"{escaped}\"); // {}", text.escape_ascii().to_string().replace("?>", ""))
                    .unwrap();
            }
            let folder = folder_with(&[("a.php", &(script + "echo 'done';"))]);
            let run = Outcome::of(jitlab("run --backend interp a.php").current_dir(&folder));
            // A size may be valid and too large.
            let has_ended_well = run.stdout == "done" || run.stdout.contains("Allowed memory size");
            assert!(has_ended_well, "{call} with seed {seed}, in {:?}: {}{}", folder.keep(), run.stdout, run.stderr);
        }
    }
}
