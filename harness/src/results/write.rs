//! Fills a results folder, so that a run killed at any moment can go on.
//!
//! The manifest appears whole or not at all. After it the tables only grow, and each process ends with one known row of
//! `samples.csv`. Whatever follows the last such row is the remains of a process that is run again.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::Value;

use super::read::{self, Row};
use super::{
    FAILURES_FILE, FUNCTIONS_FILE, Findings, Folder, Instrument, MANIFEST_FILE, Manifest, PROFILES_FOLDER,
    REGIONS_FILE, SAMPLES_FILE, SLOW_PATHS_FILE, Sample, file_name, short_function,
};

use crate::render::text::printable;

const PARTIAL_MANIFEST_FILE: &str = "manifest.partial";

/// Refuses a folder that holds anything, so that results are never overwritten.
pub(crate) fn ensure_unused(folder: &Path) -> Result<()> {
    let is_empty = |entries: fs::ReadDir| entries.flatten().all(|entry| entry.file_name() == PARTIAL_MANIFEST_FILE);
    let advice = if folder.join(MANIFEST_FILE).exists() { ", or go on with it with --resume" } else { "" };
    ensure!(
        !folder.exists() || folder.read_dir().is_ok_and(is_empty),
        "{} already exists and is not an empty folder; name another with --out{advice}",
        folder.display()
    );
    Ok(())
}

/// A folder being filled.
pub(crate) struct Writer {
    path: PathBuf,
    pub(crate) manifest: Manifest,
    samples: Table,
    failures: Table,
    regions: Table,
    functions: Table,
    slow_paths: Table,
    /// Keeps other runs out.
    _lock: File,
}

impl Writer {
    /// Starts a run, or with `resume` goes on with the one in the folder, which must be the same run.
    pub(crate) fn open(path: &Path, planned: Manifest, resume: bool) -> Result<Self> {
        let unwritable = || format!("could not write results to {}", path.display());
        let lock = fs::create_dir_all(path).and_then(|()| File::open(path)).with_context(unwritable)?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another jitlab is writing to {}", path.display());
        }
        let manifest = if resume && path.join(MANIFEST_FILE).exists() {
            let stored = Manifest::read(path)?;
            ensure_same_run(&stored, planned).with_context(|| format!("cannot resume {}", path.display()))?;
            stored
        } else {
            ensure_unused(path)?;
            let partial = path.join(PARTIAL_MANIFEST_FILE);
            fs::write(&partial, serde_json::to_string_pretty(&planned)? + "\n")
                .and_then(|()| fs::rename(&partial, path.join(MANIFEST_FILE)))
                .with_context(unwritable)?;
            planned
        };
        let table = |name, columns| Table::open(path.join(name), columns);
        let writer = Self {
            samples: table(SAMPLES_FILE, "process,metric,phase,iteration,value")?,
            failures: table(FAILURES_FILE, "reason")?,
            regions: table(REGIONS_FILE, "function,file,line,ops,code_bytes,compile_ns,backend_ns")?,
            functions: table(FUNCTIONS_FILE, "function,instructions")?,
            slow_paths: table(SLOW_PATHS_FILE, "function,file,line,opcode,reason,count")?,
            path: path.to_owned(),
            manifest,
            _lock: lock,
        };
        writer.drop_unfinished_process()?;
        Ok(writer)
    }

    fn drop_unfinished_process(&self) -> Result<()> {
        let folder = self.so_far()?;
        let has_finished = |row: &Row, instrument, number| {
            let (workload, configuration) = row.pair()?;
            Ok(folder.cell(workload, configuration).is_some_and(|cell| cell.has_finished(instrument, number)))
        };
        self.samples
            .cut_after_last(|row| has_finished(row, Instrument::of(row.text("metric")?), row.number("process")?))?;
        self.regions.cut_after_last(|row| has_finished(row, Instrument::Clock, 0))?;
        self.slow_paths.cut_after_last(|row| has_finished(row, Instrument::Callgrind, 0))?;
        self.functions.cut_after_last(|row| has_finished(row, Instrument::Callgrind, 0))
    }

    pub(crate) fn so_far(&self) -> Result<Folder> {
        Folder::read(&self.path)
    }

    /// Records a process. `workload` and `configuration` are places in the manifest.
    pub(crate) fn record(
        &mut self,
        workload: usize,
        configuration: usize,
        process: u32,
        found: Findings,
    ) -> Result<()> {
        let pair = self.pair(workload, configuration);
        if process == 0 {
            if let Some(profile) = &found.profile {
                self.keep_profile(workload, configuration, profile)?;
            }
            self.regions.append(found.regions.iter().map(|region| {
                let place =
                    (cell_text(&region.short_function()), cell_text(&printable(region.file_name())), region.line);
                (&pair, place, region.ops, region.code_bytes, region.compile_ns, region.backend_ns)
            }))?;
            self.slow_paths.append(found.slow_paths.iter().map(|it| {
                let place = [short_function(&it.function, &it.file), printable(file_name(&it.file))];
                (&pair, place.map(|text| cell_text(&text)), it.line, &it.opcode, &it.reason, it.count)
            }))?;
            self.functions.append(found.functions.iter().map(|(name, count)| (&pair, cell_text(name), count)))?;
        }
        let mut samples = found.samples;
        samples.sort_by_key(Sample::is_last_of_process);
        self.samples
            .append(samples.iter().map(|row| (&pair, process, &row.metric, &row.phase, row.iteration, row.value)))
    }

    pub(crate) fn failure(&mut self, workload: usize, configuration: usize, reason: &str) -> Result<()> {
        let pair = self.pair(workload, configuration);
        self.failures.append([(pair, cell_text(reason))])
    }

    fn names(&self, workload: usize, configuration: usize) -> [&str; 2] {
        [&self.manifest.workloads[workload].name, &self.manifest.configurations[configuration].name]
    }

    fn pair(&self, workload: usize, configuration: usize) -> [String; 2] {
        self.names(workload, configuration).map(cell_text)
    }

    /// KCachegrind offers the files that start with `callgrind.out`. The numbers keep apart names that differ only in
    /// what a file name leaves out.
    fn keep_profile(&self, workload: usize, configuration: usize, profile: &str) -> Result<()> {
        let [workload_name, configuration_name] = self.names(workload, configuration).map(|name| {
            let words =
                name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
            format!("{:.60}", Vec::from_iter(words).join("-"))
        });
        let folder = self.path.join(PROFILES_FOLDER);
        let file =
            folder.join(format!("callgrind.out.{workload_name}.{configuration_name}.{workload}-{configuration}"));
        fs::create_dir_all(folder)
            .and_then(|()| fs::write(&file, profile))
            .with_context(|| format!("could not write {}", file.display()))
    }
}

/// Samples of another program, workload or machine must not be mixed with those that are there.
fn ensure_same_run(stored: &Manifest, mut planned: Manifest) -> Result<()> {
    ensure!(stored.machine.is(&planned.machine), "it was measured on another machine");
    // The checkout may move on without the binary changing.
    planned.revision.clone_from(&stored.revision);
    planned.started.clone_from(&stored.started);
    planned.protocol.seed = stored.protocol.seed;
    let [mut stored, mut planned] = [serde_json::to_value(stored)?, serde_json::to_value(planned)?];
    (stored["machine"], planned["machine"]) = (Value::Null, Value::Null);
    match first_difference("", &stored, &planned) {
        Some(difference) => bail!("{difference}; repeat the first command with --resume, or name another folder"),
        None => Ok(()),
    }
}

fn first_difference(place: &str, stored: &Value, planned: &Value) -> Option<String> {
    match (stored, planned) {
        _ if stored == planned => None,
        (Value::Object(old), Value::Object(new)) => (old.keys().chain(new.keys()))
            .find_map(|key| first_difference(&format!("{place}.{key}"), &stored[key], &planned[key])),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            (0..old.len()).find_map(|index| first_difference(&format!("{place}[{index}]"), &old[index], &new[index]))
        }
        (Value::Array(old), Value::Array(new)) => {
            Some(format!("`{}` had {} entries and now has {}", &place[1..], old.len(), new.len()))
        }
        _ => Some(format!("`{}` was {stored} and is now {planned}", &place[1..])),
    }
}

/// `text` as a cell that no spreadsheet takes for a formula. Removing one leading apostrophe undoes it.
fn cell_text(text: &str) -> String {
    let guard = if text.starts_with(['=', '+', '-', '@', '\'']) { "'" } else { "" };
    format!("{guard}{text}")
}

/// A CSV file whose first columns are the workload and the configuration, and whose rows are one line each.
struct Table {
    path: PathBuf,
    file: File,
}

impl Table {
    fn open(path: PathBuf, columns: &str) -> Result<Self> {
        let open = || {
            let mut file = File::options().create(true).append(true).open(&path)?;
            let length = read::whole_lines(&fs::read(&path)?).len();
            file.set_len(length as u64)?;
            if length == 0 {
                file.write_all(format!("workload,configuration,{columns}\n").as_bytes())?;
            }
            anyhow::Ok(file)
        };
        Ok(Self { file: open().with_context(|| format!("could not write {}", path.display()))?, path })
    }

    fn cut_after_last(&self, is_kept: impl Fn(&Row) -> Result<bool>) -> Result<()> {
        let mut reader = csv::ReaderBuilder::new().flexible(true).from_path(&self.path)?;
        let header = reader.headers()?.clone();
        let (mut record, mut cut) = (csv::StringRecord::new(), None);
        while reader.read_record(&mut record)? {
            // A row that cannot be judged is blank, since the folder has been read.
            let keep = is_kept(&Row { header: &header, record: &record }).unwrap_or(false);
            cut = if keep { None } else { cut.or(record.position().map(|position| position.byte())) };
        }
        Ok(cut.map_or(Ok(()), |length| self.file.set_len(length))?)
    }

    fn append(&mut self, rows: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
        let mut encoder = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
        for row in rows {
            encoder.serialize(row)?;
        }
        self.file.write_all(&encoder.into_inner()?).with_context(|| format!("could not write {}", self.path.display()))
    }
}
