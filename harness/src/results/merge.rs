//! Puts several folders together, such as the shards of one run.
//!
//! A workload measured on two machines becomes two workloads, so a time is only ever divided by one from its own
//! machine.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Cell, ConfigurationEntry, Folder, Kind, Machine, Manifest, Protocol, WorkloadEntry};
use crate::render::text::printable;

pub(crate) struct Results {
    /// Never empty. They agree on how they measured.
    pub(crate) manifests: Vec<Manifest>,
    pub(crate) configurations: Vec<ConfigurationEntry>,
    pub(crate) workloads: Vec<Measured>,
}

/// One workload on one machine.
pub(crate) struct Measured {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    entry: WorkloadEntry,
    machine: usize,
    /// By configuration. A failed one has no figures.
    pub(crate) cells: Vec<Cell>,
}

#[cfg(feature = "charts")]
impl Measured {
    /// The built-in suite, or else the file.
    pub(crate) fn source(&self) -> &str {
        &self.entry.source
    }
}

impl Results {
    pub(crate) fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut seen = HashSet::new();
        let mut folders = Vec::<Folder>::new();
        let mut configurations = Vec::new();
        for path in paths.iter().filter(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_path_buf())))
        {
            let folder = Folder::read(path)?;
            let first = folders.first().map_or(&folder.manifest, |first| &first.manifest);
            ensure_alike(first, &folder.manifest)
                .and_then(|()| add_configurations(&mut configurations, &folder.manifest))
                .with_context(|| format!("{} does not belong with {}", path.display(), paths[0].display()))?;
            folders.push(folder);
        }
        folders.sort_by_key(|folder| folder.manifest.shard.map(|shard| shard.number));
        let workloads = workloads(&folders, &configurations)?;
        Ok(Self { manifests: folders.into_iter().map(|folder| folder.manifest).collect(), configurations, workloads })
    }

    pub(crate) fn manifest(&self) -> &Manifest {
        &self.manifests[0]
    }

    pub(crate) fn protocol(&self) -> &Protocol {
        &self.manifest().protocol
    }

    /// The place of a configuration that a manifest lists.
    pub(crate) fn place_of(&self, name: &str) -> usize {
        self.configurations.iter().position(|each| each.name == name).expect("reading checks the names")
    }

    pub(crate) fn machines(&self) -> Vec<&Machine> {
        machines(self.manifests.iter())
    }

    /// How many iterations a count of this kind of workload covers.
    pub(crate) fn counted_iterations(&self, kind: Kind) -> f64 {
        if kind == Kind::Script { 1.0 } else { self.protocol().counted_iterations.max(1).into() }
    }

    /// The kinds of workload that there are, which no mean may mix. Closures come first, unless all have failed.
    pub(crate) fn kinds(&self) -> Vec<Kind> {
        let of_kind = |kind| self.workloads.iter().filter(move |workload| workload.kind == kind);
        let has_passed = |workload: &Measured| workload.cells.iter().any(|cell| cell.failure.is_none());
        if of_kind(Kind::Script).next().is_none() {
            vec![Kind::Closure]
        } else if of_kind(Kind::Closure).next().is_none() {
            vec![Kind::Script]
        } else if of_kind(Kind::Closure).any(has_passed) {
            vec![Kind::Closure, Kind::Script]
        } else {
            vec![Kind::Script, Kind::Closure]
        }
    }

    /// What a reader should know about where the figures come from, and what is missing from them.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut notes = self.caveats();
        if self.manifests.iter().any(|each| each.tools.get("jitlab").is_some_and(|it| it.contains("debug"))) {
            notes.push("This jitlab was a debug build, whose own figures say little.".to_owned());
        }
        if self.workloads.iter().any(|workload| workload.kind == Kind::Script) {
            notes.push("A script is measured as a whole process, with start-up and compilation.".to_owned());
        }
        if let count @ 2.. = self.machines().len() {
            notes.push(format!("These come from {count} machines. Each ratio is of times from one of them."));
        }
        if let Some(first) = self.manifest().shard {
            let present = BTreeSet::from_iter(self.manifests.iter().filter_map(|each| Some(each.shard?.number)));
            if present.len() < first.of {
                notes.push(format!("Only {} of the run's {} shards are here.", present.len(), first.of));
            }
        }
        for workload in &self.workloads {
            notes.extend(workload.entry.note.as_ref().map(|note| format!("{}: {note}", workload.name)));
            for (cell, configuration) in workload.cells.iter().zip(&self.configurations) {
                let pair = format!("{} on {}", workload.name, configuration.name);
                notes.extend(cell.failure.as_ref().map(|reason| format!("Failed: {pair}: {reason}")));
                let failed_regions = cell.counters("regions_failed").into_iter().find(|&count| count > 0.0);
                notes.extend(failed_regions.map(|n| format!("Warning: {pair}: {n} of its regions did not compile.")));
            }
        }
        notes.iter().map(|note| printable(note)).collect()
    }
}

fn machines<'a>(manifests: impl Iterator<Item = &'a Manifest>) -> Vec<&'a Machine> {
    let mut machines = Vec::<&Machine>::new();
    for manifest in manifests {
        if !machines.iter().any(|machine| machine.is(&manifest.machine)) {
            machines.push(&manifest.machine);
        }
    }
    machines
}

fn ensure_alike(first: &Manifest, other: &Manifest) -> Result<()> {
    ensure!(first.ab == other.ab, "they do not compare the same sides");
    let counts = |it: &Protocol| (it.warmup, it.finds_steady_state, it.timed_iterations, it.counted_iterations);
    ensure!(counts(&first.protocol) == counts(&other.protocol), "they differ in --quick, --warmup or --iterations");
    // The checkout may move on without the binary changing.
    let build = |it: &Manifest| it.configurations.iter().find(|each| each.backend.is_some())?.build.clone();
    let is_same_build = build(first).is_some() && build(first) == build(other);
    if let Some((first, other)) = first.revision.as_ref().zip(other.revision.as_ref()).filter(|_| !is_same_build) {
        ensure!(first == other, "they measured the revisions {other} and {first}; `jitlab ab` compares revisions");
    }
    Ok(())
}

fn add_configurations(known: &mut Vec<ConfigurationEntry>, manifest: &Manifest) -> Result<()> {
    for new in &manifest.configurations {
        match known.iter().find(|old| old.name == new.name) {
            // The program itself may lie elsewhere on another machine.
            Some(old) => ensure!(
                old.command.get(1..) == new.command.get(1..) && old.env == new.env,
                "`{}` means another command in each",
                new.name
            ),
            None => known.push(new.clone()),
        }
    }
    Ok(())
}

fn workloads(folders: &[Folder], configurations: &[ConfigurationEntry]) -> Result<Vec<Measured>> {
    let machines = machines(folders.iter().map(|folder| &folder.manifest));
    let mut entries = Vec::new();
    for folder in folders {
        // Shards were dealt their workloads in turn, and this gathers them in the same way.
        let turn = |place| if folder.manifest.shard.is_some() { place } else { 0 };
        entries.extend(folder.manifest.workloads.iter().enumerate().map(|(place, entry)| (turn(place), folder, entry)));
    }
    entries.sort_by_key(|&(turn, ..)| turn);

    let mut workloads = Vec::<Measured>::new();
    for (_, folder, entry) in entries {
        let machine = machines.iter().position(|each| each.is(&folder.manifest.machine)).expect("all are listed");
        let known = workloads.iter().position(|each| each.entry.name == entry.name && each.machine == machine);
        let place = known.unwrap_or(workloads.len());
        if known.is_none() {
            let (name, cells) = (printable(&entry.name), vec![Cell::default(); configurations.len()]);
            workloads.push(Measured { name, kind: Kind::Closure, entry: entry.clone(), machine, cells });
        }
        let workload = &mut workloads[place];
        ensure!(workload.entry.digest == entry.digest, "`{}` is another program in each folder", workload.name);
        workload.kind = entry.kind.unwrap_or(workload.kind);
        for (pooled, configuration) in workload.cells.iter_mut().zip(configurations) {
            if let Some(cell) = folder.cell(&entry.name, &configuration.name) {
                pool(pooled, cell);
            }
        }
    }
    let names = Vec::from_iter(workloads.iter().map(|workload| workload.name.clone()));
    for workload in &mut workloads {
        if names.iter().filter(|&name| *name == workload.name).count() > 1 {
            workload.name += &format!(" (machine {})", workload.machine + 1);
        }
    }
    Ok(workloads)
}

fn pool(pooled: &mut Cell, cell: &Cell) {
    if let Some(reason) = pooled.failure.as_ref().or(cell.failure.as_ref()) {
        *pooled = Cell { failure: Some(printable(reason)), ..Cell::default() };
        return;
    }
    if pooled.timed.is_empty() {
        pooled.regions.clone_from(&cell.regions);
    }
    if pooled.counted.is_empty() {
        pooled.functions.clone_from(&cell.functions);
    }
    if pooled.slow_paths.is_empty() {
        pooled.slow_paths.clone_from(&cell.slow_paths);
    }
    pooled.timed.extend_from_slice(&cell.timed);
    pooled.counted.extend_from_slice(&cell.counted);
}
