//! `jitlab doctor`: what this machine lacks, and what on it may disturb a measurement.

use std::fs;
use std::process::{Command, ExitCode};

use anyhow::Result;

use crate::cli::output;
use crate::engine::{callgrind_marks, processor};
use crate::measure::{TimingCore, host};
use crate::render::text::printable;

const FEATURES: [(&str, bool); 3] =
    [("llvm", cfg!(feature = "llvm")), ("report", cfg!(feature = "pdf")), ("sqlite", cfg!(feature = "sqlite"))];

/// Each with what needs it.
const TOOLS: [(&str, &str); 9] = [
    ("valgrind", "instruction counts; `--metrics wall,compile` does without"),
    ("cc", "`bench --native`"),
    ("apt-get", "fetching the suites `apps` and `sites`"),
    ("npm", "building the site `wordpress`"),
    ("python3", "building the site `wordpress`"),
    ("git", "comparing revisions"),
    ("cargo", "comparing revisions"),
    ("php", "`bench --php` and `check --php`, which take any path"),
    ("perf", "`--set perf=map`"),
];

/// A file under /sys/devices/system/cpu, what it holds on a quiet machine, and what is the matter otherwise.
const QUIET_SETTINGS: [(&str, &str, &str); 4] = [
    ("cpu0/cpufreq/scaling_governor", "performance", "the clock follows the load; choose the `performance` governor"),
    ("intel_pstate/no_turbo", "1", "turbo is on, so the clock depends on the heat"),
    ("cpufreq/boost", "0", "boost is on, so the clock depends on the heat"),
    ("smt/active", "0", "two threads share each core, so other work slows a pinned process"),
];

pub(crate) fn doctor() -> Result<ExitCode> {
    let can_run_compiled_code = processor::check();
    let mut processor = vec![match &can_run_compiled_code {
        Ok(()) => ("ok", "it has all of x86-64-v3".to_owned()),
        Err(lack) => ("error", lack.clone()),
    }];
    processor.extend(TimingCore::find().map(|core| {
        let choice = format!("timed processes run on core {}", core.number);
        if core.is_efficiency_core {
            ("warning", choice + ", an efficiency core; allow a performance core with `taskset`")
        } else {
            ("ok", choice)
        }
    }));
    let features = FEATURES.map(|(name, is_on)| {
        if is_on { ("ok", name.to_owned()) } else { ("missing", format!("{name}: build with `--features {name}`")) }
    });
    let tools = TOOLS.map(|(name, need)| match host::answer(Command::new(name).arg("--version")) {
        Ok(banner) => ("ok", printable(banner.lines().next().unwrap_or(name))),
        Err(_) => ("missing", format!("{name}, for {need}")),
    });
    let mut tools = Vec::from(tools);
    if !callgrind_marks::CAN_BE_MARKED {
        tools.push(("missing", callgrind_marks::HEADERS_ADVICE.to_owned()));
    }
    let mut noise = Vec::from_iter(sources_of_noise().into_iter().map(|source| ("warning", source)));
    noise.extend(noise.is_empty().then(|| ("ok", "none was found".to_owned())));
    let section = |(title, lines): (&str, &[(&str, String)])| {
        format!("{title}\n{}", String::from_iter(lines.iter().map(|(state, text)| format!("  {state:8} {text}\n"))))
    };
    let sections = [
        ("Processor", &processor[..]),
        ("Cargo features", &features),
        ("Tools", &tools),
        ("Noise, which affects times and not instruction counts", &noise),
    ];
    output::print_text(&sections.map(section).concat())?;
    Ok(if can_run_compiled_code.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn sources_of_noise() -> Vec<String> {
    let read = |path: &str| fs::read_to_string(path).ok();
    let is_noisy = |file, quiet| read(&format!("/sys/devices/system/cpu/{file}")).is_some_and(|it| it.trim() != quiet);
    let noisy = QUIET_SETTINGS.into_iter().filter(|&(file, quiet, _)| is_noisy(file, quiet));
    let mut sources = Vec::from_iter(noisy.map(|(.., matter)| matter.to_owned()));
    if read("/proc/cpuinfo").is_some_and(|it| it.contains(" hypervisor")) {
        sources.push("this is a virtual machine, whose neighbours take cache and time".to_owned());
    }
    let load = read("/proc/loadavg").and_then(|it| it.split(' ').next()?.parse::<f64>().ok());
    sources.extend(load.filter(|&load| load > 0.5).map(|load| format!("other work is running: the load is {load}")));
    sources.extend(cfg!(debug_assertions).then(|| "this is a debug build; measure one made with --release".to_owned()));
    sources
}
