//! `jitlab doctor`: what this machine lacks, and what on it may disturb a measurement.

use std::fs;
use std::process::{Command, ExitCode};

use anyhow::Result;

use crate::experiment::host;
use crate::output;
use crate::text::printable;

/// Each with what needs it.
const TOOLS: [(&str, &str); 6] = [
    ("valgrind", "instruction counts; `--metrics wall,compile` does without"),
    ("cc", "`bench --native`"),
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
    let missing = missing_features();
    let processor = match &missing[..] {
        [] => ("ok", "it has all of x86-64-v3".to_owned()),
        _ => ("error", format!("it lacks {}, so only `--backend interp` can run", missing.join(", "))),
    };
    let features = [("llvm", cfg!(feature = "llvm")), ("report", cfg!(feature = "report"))].map(|(name, is_on)| {
        if is_on { ("ok", name.to_owned()) } else { ("missing", format!("{name}: build with `--features {name}`")) }
    });
    let tools = TOOLS.map(|(name, need)| match host::answer(Command::new(name).arg("--version")) {
        Ok(banner) => ("ok", printable(banner.lines().next().unwrap_or(name))),
        Err(_) => ("missing", format!("{name}, for {need}")),
    });
    let mut noise = Vec::from_iter(sources_of_noise().into_iter().map(|source| ("warning", source)));
    noise.extend(noise.is_empty().then(|| ("ok", "none was found".to_owned())));
    let section = |(title, lines): (&str, &[(&str, String)])| {
        format!("{title}\n{}", String::from_iter(lines.iter().map(|(state, text)| format!("  {state:8} {text}\n"))))
    };
    let sections = [
        ("Processor", &[processor][..]),
        ("Cargo features", &features),
        ("Tools", &tools),
        ("Noise, which affects times and not instruction counts", &noise),
    ];
    output::print_text(&sections.map(section).concat())?;
    Ok(if missing.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn missing_features() -> Vec<&'static str> {
    macro_rules! missing {
        ($($name:tt),*) => { [$((!is_x86_feature_detected!($name)).then_some($name)),*] };
    }
    missing!("avx2", "bmi1", "bmi2", "f16c", "fma", "lzcnt", "movbe").into_iter().flatten().collect()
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
