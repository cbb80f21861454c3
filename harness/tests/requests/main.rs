//! One engine runs many requests. Each prints what it would in a fresh process, and none leaves anything behind.
//!
//! There is one test, because it measures the memory of the whole process and uses its timer.

use std::cell::RefCell;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;

use fastrand::Rng;
use jitlab_jit::{CodeGen, FromLir, Jit, Settings};
use jitlab_optimizer::Pipeline;
use jitlab_vm::{Context, Options};

const REQUESTS: u64 = 1000;
/// Resident memory is compared between these first requests and the rest.
const WARM_UP: u64 = 100;
/// The cache is renewed when it has this much waste, and the system's allocator rounds.
const SLACK_BYTES: u64 = 3 << 20;
const BASE_VERSIONS: u32 = 3;
/// Each of these takes a second.
const TIMING_OUT: [u64; 2] = [40, 777];

const SHARED_FILES: [(&str, &str); 3] = [
    ("shared.php", include_str!("shared.php")),
    ("child.php", include_str!("child.php")),
    ("mood.php", include_str!("mood.php")),
];

fn write_lasting_files(folder: &Path) {
    for (name, source) in SHARED_FILES {
        fs::write(folder.join(name), source).unwrap();
    }
    for version in 0..BASE_VERSIONS {
        // The properties move from one version to the next.
        let padding: String = (0..version).map(|index| format!("public $padding{index} = 0.5;")).collect();
        let source = format!(
            "<?php class Base {{
                const STEP = {version} + 2;
                {padding}
                protected $mass = {version};
                function weight(): int {{ return $this->mass * 10 + static::STEP; }}
                static function describe() {{ static $calls = {version}; return $calls++; }}
            }}"
        );
        fs::write(folder.join(format!("base{version}.php")), source).unwrap();
    }
}

fn ending(number: u64, random: &mut Rng) -> &'static str {
    const EXHAUST: &str =
        "ini_set('memory_limit', '3M'); for ($all = []; ; ) { $all[] = str_repeat('y', 2000) . work(0); }";
    if TIMING_OUT.contains(&number) {
        return "set_time_limit(1); while (true) { work(5); }";
    }
    match random.u32(0..20) {
        0 | 1 => "(function () { $held = new Farewell(); exit(3); })();",
        2 | 3 => "array_map(fn () => throw new LogicException('on purpose'), [1]);",
        4 => EXHAUST,
        5 => "ini_set('memory_limit', '3M'); new Fiber(function () { $all = churn(1 << 30); })->start();",
        6 => "$waiting = new Fiber(function () { $held = new Farewell(); Fiber::suspend(); }); $waiting->start();",
        7 => "ob_start(fn ($text) => strtoupper($text)); echo 'buffered'; chdir('/'); ini_set('precision', '3');",
        _ => "",
    }
}

/// Writes the files of one request, which depend on its number alone.
fn write_request(folder: &Path, number: u64) {
    // Most things keep their meaning for a while, so that code is compiled on the strength of it.
    let mut era = Rng::with_seed(number / 25);
    let mut random = Rng::with_seed(!number);
    let rarely =
        |random: &mut Rng, usual: u32, limit: u32| if random.u32(0..8) == 0 { random.u32(0..limit) } else { usual };
    let base_version = rarely(&mut random, era.u32(0..BASE_VERSIONS), BASE_VERSIONS);
    let modulus = 2 + rarely(&mut random, era.u32(0..9), 9);
    let table = ["[1, 2]", "range(0, 5)", "['k' => [1]]"][rarely(&mut random, era.u32(0..3), 3) as usize];
    let label = ["'short'", "str_repeat('long', 3)", "12.5"][rarely(&mut random, era.u32(0..3), 3) as usize];
    let alias =
        ["", "", "class_alias('Child', 'Alias');", "class Alias {}"][rarely(&mut random, era.u32(0..4), 4) as usize];
    let shadow = "eval('namespace Library; function ord($text) { return 0; } const PHP_INT_SIZE = 1;');";
    let (early_shadow, late_shadow) = match random.u32(0..12) {
        0 => (shadow, ""),
        1 => ("", shadow),
        _ => ("", ""),
    };
    let (factor, ticket, mood, turns) = (random.u32(1..9), random.u32(0..99), random.u32(0..2), random.u32(0..60));
    let ending = ending(number, &mut random);
    let source = format!(
        r#"<?php
        ini_set('display_errors', '0');
        register_shutdown_function(fn () => print substr(error_get_last()['message'] ?? 'no error', 0, 24) . "\n");
        echo json_encode([isset($left), class_exists('Child', false), function_exists('edited'), defined('MOOD')]);
        echo getcwd() === '/' ? ' moved ' : ' ', 1 / 3, ' ', spl_object_id(new stdClass()), "\n";
        const MODULUS = {modulus}, FIRST_TICKET = {ticket}, BASE_VERSION = {base_version};
        define('TABLE', {table});
        define('LABEL', {label});
        define('MOOD', {mood});
        define('ONLY_IN_{number}', true);
        function scale($value) {{ return $value * {factor}; }}
        class Farewell {{ function __destruct() {{ echo "farewell from {number}\n"; }} }}
        require __DIR__ . '/shared.php';
        require __DIR__ . '/edited.php';
        {alias}
        {early_shadow}
        echo work({turns}), "\n";
        {late_shadow}
        echo work(3), ' ', (eval('return fn () => {number};'))(), "\n";
        try {{ echo accepts_alias(new Child()), "\n"; }} catch (TypeError) {{ echo "not an alias\n"; }}
        $left = [churn({turns}), new Farewell()];
        {ending}"#
    );
    fs::write(folder.join("main.php"), source).unwrap();
    if number.is_multiple_of(3) {
        // Its length stays the same, and so may its time.
        let source = format!("<?php function edited($turn) {{ return $turn + {}; }}", random.u32(100..999));
        fs::write(folder.join("edited.php"), source).unwrap();
    }
}

fn in_fresh_process(folder: &Path) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_jitlab"));
    let output = command.args(["run", "--backend", "interp"]).arg(folder.join("main.php")).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

#[derive(Clone, Default)]
struct Captured(Rc<RefCell<Vec<u8>>>);

impl Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn resident_bytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
}

fn serve_all(folder: &Path, expected: &[(i32, String)], jit: Option<Jit>) {
    let captured = Captured::default();
    let (pipeline, stdout) = (Pipeline::parse("default").unwrap(), Box::new(captured.clone()));
    let mut vm =
        Context::new(Options { pipeline, libraries: jitlab_stdlib::libraries(), stdout, around_compile: None });
    let engine = if jit.is_some() { "the default engine" } else { "the interpreter" };
    jit.into_iter().for_each(|jit| jit.install(&mut vm));
    let (mut early_peak, mut late_peak) = (0, 0);
    for (number, expected) in (0..).zip(expected) {
        write_request(folder, number);
        let script = folder.join("main.php");
        let status = vm.run_script(&script, &fs::read(&script).unwrap(), &[]);
        let output = String::from_utf8(captured.0.take()).unwrap();
        assert_eq!(&(status, output), expected, "request {number} on {engine}");
        let peak = if number < WARM_UP { &mut early_peak } else { &mut late_peak };
        *peak = resident_bytes().max(*peak);
        // SAFETY: the test holds nothing of the VM's, and this thread has no other.
        unsafe { vm.next_request() };
    }
    println!("{engine}: at most {early_peak} bytes resident in the first {WARM_UP} requests, and {late_peak} later");
    assert!(late_peak <= early_peak + SLACK_BYTES, "{engine} grew from {early_peak} bytes to {late_peak}");
    if let Some(jit) = Jit::uninstall(&mut vm) {
        assert!(jit.stats.second_tier_regions > 0 && jit.stats.regions_failed == 0, "{:?}", jit.stats);
    }
}

#[test]
fn a_thousand_requests_in_one_engine_print_what_they_would_alone_in_flat_memory() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write_lasting_files(folder);
    let alone = |number| {
        write_request(folder, number);
        in_fresh_process(folder)
    };
    let expected: Vec<_> = (0..REQUESTS).map(alone).collect();
    for ending in ["no error", "Uncaught LogicException", "Allowed memory size", "Maximum execution time"] {
        assert!(
            expected.iter().any(|(_, output)| output.contains(ending)),
            "no request ends with `{ending}`: {:?}",
            expected[0]
        );
    }
    assert!(expected.iter().any(|&(status, _)| status == 3), "no request exits");

    // Each thread has a heap of its own.
    std::thread::scope(|scope| scope.spawn(|| serve_all(folder, &expected, None)).join()).unwrap();
    let tiers: Vec<Box<dyn CodeGen>> =
        vec![Box::new(jitlab_template::Template), Box::new(FromLir::new(jitlab_ir::Ir::default))];
    serve_all(folder, &expected, Some(Jit::with_tiers(tiers, Settings::default(), Default::default()).unwrap()));
}
