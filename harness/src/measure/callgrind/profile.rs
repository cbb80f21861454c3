//! Reads Callgrind's dumps, adds them up, and gives generated code the names of its PHP functions.
//!
//! Callgrind calls code that has no symbol after its address. The engine's list of regions says whose address it is.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::io::BufRead;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::split::{self, Node};
use crate::engine::{CompiledRegion, callgrind_marks};
use crate::render::text::printable;
use crate::results::{self, Part};

/// Callgrind's word for a file or an object that it does not know.
const UNKNOWN: &str = "???";
const GENERATED: &str = "generated code";

#[derive(Default)]
pub(crate) struct Profile {
    /// What each place in a list of costs counts. Instructions come first.
    events: Vec<String>,
    by_phase: BTreeMap<String, u64>,
    /// The rest is only of the dumps that were asked for.
    totals: Vec<u64>,
    sites: BTreeMap<Site, Costs>,
    /// The instructions of the compilations that interrupted the phase.
    compiled_meanwhile: u64,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Function {
    name: Rc<str>,
    file: Rc<str>,
    object: Rc<str>,
}

impl Function {
    fn part(&self) -> Option<Part> {
        match &*self.object {
            GENERATED => Some(Part::GeneratedCode),
            // PCRE2 is the only other thing that makes code.
            UNKNOWN if address(&self.name).is_some() => Some(Part::Pcre),
            _ => split::part_named(&self.name),
        }
    }
}

/// A line of source within a function, or the calls from there to one other function.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Site {
    function: Function,
    file: Rc<str>,
    line: u64,
    callee: Option<Function>,
    /// Whatever runs then is the cost of ending and starting a request.
    is_between_requests: bool,
}

#[derive(Default)]
struct Costs {
    calls: u64,
    events: Vec<u64>,
}

impl Profile {
    /// Adds one file. A dump's phase is the label of the request that caused it.
    pub(super) fn add(&mut self, file: impl BufRead, wanted: Option<&str>, regions: &[CompiledRegion]) -> Result<()> {
        let mut position = Position { regions, ..Position::default() };
        let (mut phase, mut has_terminated) = (None::<String>, false);
        // Since the last dump that was wanted, if there has been one.
        let mut interruptions = None;
        // Of the dump so far.
        let mut in_frames = 0;
        for line in file.split(b'\n') {
            let line = line?;
            let line = String::from_utf8_lossy(&line);
            let is_wanted = wanted.is_none() || wanted == phase.as_deref();
            if line.starts_with(|first: char| first.is_ascii_digit()) {
                let call = position.call.take();
                if let Some(compilation) = call.as_ref().and_then(|(callee, _)| callgrind_marks::of_frame(&callee.name))
                {
                    let instructions = numbers(&line)?.get(1).copied().unwrap_or(0);
                    *self.by_phase.entry(compilation.to_owned()).or_default() += instructions;
                    in_frames += instructions;
                }
                if is_wanted {
                    self.add_costs(&position, call, &numbers(&line)?);
                }
            } else if let Some(trigger) = line.strip_prefix("desc: Trigger: ") {
                has_terminated = trigger == "Program termination";
                let outside = callgrind_marks::OUTSIDE.to_string_lossy();
                let label = trigger.strip_prefix("Client Request: ").unwrap_or(&outside);
                position.is_between_requests = label.as_bytes() == callgrind_marks::BETWEEN_REQUESTS_LABEL.to_bytes();
                phase = Some(if position.is_between_requests { results::phase::WARM } else { label }.to_owned());
            } else if let Some(events) = line.strip_prefix("events:") {
                self.events = events.split_whitespace().map(str::to_owned).collect();
            } else if let Some(totals) = line.strip_prefix("totals:") {
                // A dump's `summary:` is not used, because switching instrumentation resets the counter behind it.
                let totals = numbers(totals)?;
                let phase = phase.take().context("Callgrind wrote totals outside a dump")?;
                let instructions = totals.first().copied().unwrap_or(0);
                match &mut interruptions {
                    since if is_wanted => self.compiled_meanwhile += since.replace(0).unwrap_or(0),
                    Some(since) => *since += instructions,
                    None => {}
                }
                let own = instructions.checked_sub(std::mem::take(&mut in_frames));
                *self.by_phase.entry(phase).or_default() += own.context("Callgrind's calls exceed its totals")?;
                add_to(&mut self.totals, if is_wanted { &totals } else { &[] });
            } else if let Some((key, value)) = line.split_once('=') {
                position.advance(key, value);
            }
        }
        ensure!(has_terminated && phase.is_none(), "Callgrind's profile is cut short");
        Ok(())
    }

    fn add_costs(&mut self, position: &Position, call: Option<(Function, u64)>, numbers: &[u64]) {
        let (file, line) = match position.region {
            Some(region) => (position.function.file.clone(), region.line.into()),
            None => (position.file.clone(), numbers[0]),
        };
        let (callee, calls) = call.unzip();
        let (function, is_between_requests) = (position.function.clone(), position.is_between_requests);
        let costs = self.sites.entry(Site { function, file, line, callee, is_between_requests }).or_default();
        costs.calls += calls.unwrap_or(0);
        // Switching instrumentation resets the counters under the calls that are open, whose costs then wrap round.
        if numbers.iter().all(|&cost| i64::try_from(cost).is_ok()) {
            add_to(&mut costs.events, &numbers[1..]);
        }
    }

    pub(crate) fn instructions_by_phase(&self) -> &BTreeMap<String, u64> {
        &self.by_phase
    }

    /// The sum of some events.
    pub(crate) fn total(&self, events: &[&str]) -> u64 {
        let totals = self.events.iter().zip(&self.totals);
        totals.filter(|(event, _)| events.contains(&event.as_str())).map(|(_, total)| total).sum()
    }

    /// In the order of [`Part::ALL`].
    pub(crate) fn instructions_by_part(&self) -> [u64; Part::ALL.len()] {
        let mut graph = BTreeMap::<&Function, Node<_>>::new();
        let mut between_requests = 0;
        for (Site { function, callee, is_between_requests, .. }, costs) in &self.sites {
            let (charged, cost) = (callee.as_ref().unwrap_or(function), costs.events.first().copied().unwrap_or(0));
            if *is_between_requests {
                between_requests += if callee.is_none() { cost } else { 0 };
                continue;
            }
            let node =
                graph.entry(charged).or_insert_with(|| Node { part: charged.part(), own: 0, callers: Vec::new() });
            match callee {
                Some(_) => node.callers.push((function, cost)),
                None => node.own += cost,
            }
        }
        let mut parts = split::divide(&graph);
        parts[Part::Request as usize] += between_requests;
        parts[Part::Compilation as usize] += self.compiled_meanwhile;
        parts
    }

    /// Each function's own instructions. Code without a name goes by its object, since addresses differ between sides.
    pub(crate) fn instructions_by_function(&self) -> BTreeMap<String, i64> {
        let mut functions = BTreeMap::new();
        for (Site { function, .. }, costs) in self.sites.iter().filter(|(site, _)| site.callee.is_none()) {
            let name = match (address(&function.name), function.object.rsplit('/').next().unwrap_or(UNKNOWN)) {
                (None, _) => function.name.to_string(),
                (Some(_), UNKNOWN | "") => "(unnamed code)".to_owned(),
                (Some(_), object) => format!("(unnamed code in {object})"),
            };
            *functions.entry(printable(&name)).or_default() += costs.events.first().map_or(0, |&count| count as i64);
        }
        functions
    }
}

/// A single dump, as KCachegrind and `callgrind_annotate` read it.
impl fmt::Display for Profile {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let spaced = |numbers: &[u64]| numbers.iter().map(|number| format!(" {number}")).collect::<String>();
        writeln!(out, "# callgrind format\nversion: 1\ncreator: jitlab\npositions: line")?;
        writeln!(out, "events: {}\nsummary:{}", self.events.join(" "), spaced(&self.totals))?;
        let (mut function, mut file) = (None, None);
        for (site, costs) in &self.sites {
            if function.replace(&site.function) != Some(&site.function) {
                writeln!(out, "\nob={}\nfl={}\nfn={}", site.function.object, site.function.file, site.function.name)?;
                file = Some(&site.function.file);
            }
            if file.replace(&site.file) != Some(&site.file) {
                writeln!(out, "fi={}", site.file)?;
            }
            if let Some(callee) = &site.callee {
                // A call that began before the phase has a count of 0, whose cost readers would take for the
                // caller's own.
                writeln!(
                    out,
                    "cob={}\ncfi={}\ncfn={}\ncalls={} 0",
                    callee.object,
                    callee.file,
                    callee.name,
                    costs.calls.max(1)
                )?;
            }
            writeln!(out, "{}{}", site.line, spaced(&costs.events))?;
        }
        writeln!(out, "\ntotals:{}", spaced(&self.totals))
    }
}

/// What the lines so far say about the costs that follow.
#[derive(Default)]
struct Position<'a> {
    /// In order of address.
    regions: &'a [CompiledRegion],
    /// A name is spelt out once, and goes by its kind and number after that.
    names: HashMap<(&'static str, u32), Rc<str>>,
    object: Rc<str>,
    file: Rc<str>,
    function: Function,
    region: Option<&'a CompiledRegion>,
    /// These two are given only where they differ from the caller's.
    callee_object: Option<Rc<str>>,
    callee_file: Option<Rc<str>>,
    callee_name: Rc<str>,
    call: Option<(Function, u64)>,
    is_between_requests: bool,
}

impl<'a> Position<'a> {
    fn advance(&mut self, key: &str, value: &str) {
        match key {
            "ob" => self.object = self.name("object", value),
            "fl" | "fi" | "fe" => self.file = self.name("file", value),
            "fn" => {
                let name = self.name("function", value);
                (self.function, self.region) =
                    self.named(Function { name, file: self.file.clone(), object: self.object.clone() });
            }
            "cob" => self.callee_object = Some(self.name("object", value)),
            "cfi" | "cfl" => self.callee_file = Some(self.name("file", value)),
            "cfn" => self.callee_name = self.name("function", value),
            "calls" => {
                let callee = Function {
                    name: self.callee_name.clone(),
                    file: self.callee_file.take().unwrap_or_else(|| self.file.clone()),
                    object: self.callee_object.take().unwrap_or_else(|| self.object.clone()),
                };
                let count = value.split(' ').next().and_then(|count| count.parse().ok());
                self.call = Some((self.named(callee).0, count.unwrap_or(0)));
            }
            _ => {}
        }
    }

    fn name(&mut self, kind: &'static str, text: &str) -> Rc<str> {
        let numbered = text.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        match numbered.and_then(|(number, name)| Some((number.parse().ok()?, name.trim_start()))) {
            Some((number, name)) => self.names.entry((kind, number)).or_insert_with(|| name.into()).clone(),
            None => text.into(),
        }
    }

    fn named(&self, function: Function) -> (Function, Option<&'a CompiledRegion>) {
        let holder = |address| {
            let place = self.regions.partition_point(|region| region.end_address <= address);
            self.regions.get(place).filter(|region| region.start_address <= address)
        };
        // Within an object, Callgrind gives an offset rather than an address.
        match address(&function.name).filter(|_| &*function.object == UNKNOWN).and_then(holder) {
            Some(region) => {
                let name = format!("{} ({}:{})", region.short_function(), printable(region.file_name()), region.line);
                let (file, object) = (printable(&region.file).into(), GENERATED.into());
                (Function { name: name.into(), file, object }, Some(region))
            }
            None => (function, None),
        }
    }
}

fn address(name: &str) -> Option<u64> {
    u64::from_str_radix(name.strip_prefix("0x")?, 16).ok()
}

fn numbers(text: &str) -> Result<Vec<u64>> {
    text.split_whitespace().map(|word| word.parse().with_context(|| format!("Callgrind wrote `{text}`"))).collect()
}

/// Callgrind leaves out the zeros at the end of a list.
fn add_to(sums: &mut Vec<u64>, costs: &[u64]) {
    sums.resize(sums.len().max(costs.len()), 0);
    sums.iter_mut().zip(costs).for_each(|(sum, cost)| *sum += cost);
}

#[cfg(test)]
mod tests {
    use super::*;

    const DUMPS: &str = "events: Ir Bcm\n\
        desc: Trigger: Client Request: jit_compile\nob=(1) /bin/jitlab\nfl=(1) ???\nfn=(1) helper\n0 7\ntotals: 7\n\
        desc: Trigger: Client Request: warm\nob=(1)\nfl=(1)\nfn=(1)\n0 10 1\nfn=(2) 0x0000000000001010\n0 3\n\
        ob=(2) ???\nfn=(3) 0x0000000000001000\n0 20\ncob=(1)\ncfn=(1)\ncalls=5 0\n0 10 1\n0 4\n\
        fn=(4) 0x0000000000001040\n0 1\ntotals: 38 1\n\
        desc: Trigger: Client Request: warm\nob=(2)\nfl=(1)\nfn=(5) 0x000000000000103f\n0 2\ntotals: 2\n\
        desc: Trigger: Program termination\ntotals: 5\n";

    fn parsed(text: &str) -> Result<Profile> {
        let region = CompiledRegion {
            function: "{closure:/tmp/a.php:3}".to_owned(),
            file: "/tmp/a.php".to_owned(),
            line: 4,
            start_address: 0x1000,
            end_address: 0x1040,
            ..CompiledRegion::default()
        };
        let mut profile = Profile::default();
        profile.add(text.as_bytes(), Some("warm"), &[region]).map(|()| profile)
    }

    #[test]
    fn dumps_of_one_phase_add_up() {
        let profile = parsed(DUMPS).unwrap();
        let expected = [("jit_compile", 7), ("startup", 5), ("warm", 40)].map(|(name, n)| (name.to_owned(), n));
        assert_eq!(*profile.instructions_by_phase(), expected.into());
        assert_eq!(profile.total(&["Bcm", "Bim"]), 1);
    }

    #[test]
    fn a_compilation_without_a_dump_is_taken_out_of_the_phase_around_it() {
        let call = "fn=(1)\ncfn=(9) jitlab::phases::php_compile_frame\ncalls=2 0\n0 3\ntotals: 5\n";
        let profile = parsed(&DUMPS.replace("totals: 5\n", call)).unwrap();
        assert_eq!(["php_compile", "startup"].map(|phase| profile.instructions_by_phase()[phase]), [3, 2]);
    }

    #[test]
    fn generated_code_is_named_and_a_call_is_charged_to_the_callee() {
        let profile = parsed(DUMPS).unwrap();
        let expected = [
            ("{closure:a.php:3} (a.php:4)", 26),
            ("helper", 10),
            ("(unnamed code in jitlab)", 3),
            ("(unnamed code)", 1),
        ];
        assert_eq!(profile.instructions_by_function(), expected.map(|(name, n)| (name.to_owned(), n)).into());
        let kept = "ob=generated code\nfl=/tmp/a.php\nfn={closure:a.php:3} (a.php:4)\n4 26\n\
                    cob=/bin/jitlab\ncfi=???\ncfn=helper\ncalls=5 0\n4 10 1\n";
        assert!(profile.to_string().contains(kept), "{profile}");
    }

    #[test]
    fn instructions_are_divided_among_the_parts_with_the_compilation_that_interrupts_them() {
        let interrupted =
            DUMPS.replace("totals: 38 1\n", "totals: 38 1\ndesc: Trigger: Client Request: jit_compile\ntotals: 9\n");
        let counts = parsed(&interrupted).unwrap().instructions_by_part();
        assert_eq!([Part::GeneratedCode, Part::Pcre, Part::Compilation].map(|part| counts[part as usize]), [36, 1, 9]);
    }

    #[test]
    fn what_runs_between_two_requests_is_warm_and_a_part_of_its_own() {
        let profile = parsed(&DUMPS.replacen("Request: warm", "Request: between_requests", 1)).unwrap();
        assert_eq!((profile.total(&["Ir"]), profile.instructions_by_phase()["warm"]), (40, 40));
        let counts = profile.instructions_by_part();
        assert_eq!([Part::Request, Part::GeneratedCode].map(|part| counts[part as usize]), [38, 2]);
    }

    #[test]
    fn a_damaged_profile_is_refused_or_read_but_never_panics() {
        use jitlab_machine::conformance::{damaged, seeds};
        let texts = seeds(0..20).flat_map(|seed| damaged(DUMPS.as_bytes(), seed).take(100));
        let profiles = texts.filter_map(|text| parsed(&String::from_utf8_lossy(&text)).ok());
        let used = profiles.map(|it| (it.to_string(), it.instructions_by_function(), it.instructions_by_part()));
        assert!(used.count() > 0);
    }

    #[test]
    fn a_profile_that_is_cut_short_gives_no_counts() {
        for end in ["desc: Trigger: Program", "totals: 5"] {
            let error = parsed(&DUMPS[..DUMPS.find(end).unwrap()]).err().unwrap();
            assert_eq!(error.to_string(), "Callgrind's profile is cut short");
        }
    }
}
