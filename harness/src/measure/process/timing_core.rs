//! Chooses the core on which timed processes run, and keeps them there.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{fs, io};

/// Exists only on a hybrid Intel processor, whose efficiency cores are numbered last.
const PERFORMANCE_CORES_FILE: &str = "/sys/devices/cpu_core/cpus";
const SET_BYTES: usize = size_of::<libc::cpu_set_t>();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TimingCore {
    pub(crate) number: usize,
    pub(crate) is_efficiency_core: bool,
}

impl TimingCore {
    pub(crate) fn find() -> Option<Self> {
        Self::among(&allowed_cores(), fs::read_to_string(PERFORMANCE_CORES_FILE).ok().as_deref())
    }

    /// The last performance core, since the first core takes most interrupts.
    fn among(allowed: &[usize], performance_cores: Option<&str>) -> Option<Self> {
        let is_fast = |core: usize| performance_cores.is_none_or(|list| is_listed(core, list));
        let number = *allowed.iter().rfind(|&&core| is_fast(core)).or(allowed.last())?;
        Some(Self { number, is_efficiency_core: !is_fast(number) })
    }

    /// A process with a compiler thread gets the nearest other core too.
    pub(super) fn pin(self, command: &mut Command, has_two_threads: bool) {
        let others = allowed_cores().into_iter().filter(|&core| has_two_threads && core != self.number);
        let second = others.min_by_key(|core| core.abs_diff(self.number));
        // SAFETY: a `cpu_set_t` is plain integers, and the core came out of one. The hook makes a bare system call,
        // which is safe between fork and exec.
        unsafe {
            let mut chosen: libc::cpu_set_t = std::mem::zeroed();
            second.into_iter().chain([self.number]).for_each(|core| libc::CPU_SET(core, &mut chosen));
            command.pre_exec(move || match libc::sched_setaffinity(0, SET_BYTES, &chosen) {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            });
        }
    }
}

fn allowed_cores() -> Vec<usize> {
    // SAFETY: a `cpu_set_t` is plain integers, and each call is given its size or a core within it.
    unsafe {
        let mut allowed: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, SET_BYTES, &mut allowed);
        (0..SET_BYTES * 8).filter(|&core| libc::CPU_ISSET(core, &allowed)).collect()
    }
}

/// Whether a list of the kernel's, such as `0-3,8`, has `core`.
fn is_listed(core: usize, list: &str) -> bool {
    list.trim().split(',').any(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        matches!((first.parse(), last.parse()), (Ok(first), Ok(last)) if (first..=last).contains(&core))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::host;

    #[test]
    fn a_performance_core_is_chosen_where_one_is_allowed() {
        let chosen = |allowed: &[usize], list| TimingCore::among(allowed, list).unwrap();
        let all = Vec::from_iter(0..24);
        assert_eq!(chosen(&all, None), TimingCore { number: 23, is_efficiency_core: false });
        assert_eq!(chosen(&all, Some("0-15\n")), TimingCore { number: 15, is_efficiency_core: false });
        assert_eq!(chosen(&[2, 8, 9], Some("0-3,8\n")), TimingCore { number: 8, is_efficiency_core: false });
        assert_eq!(chosen(&[16, 17], Some("0-15\n")), TimingCore { number: 17, is_efficiency_core: true });
    }

    #[test]
    fn a_pinned_child_has_a_core_for_each_thread() {
        for (has_two_threads, cores) in [(false, 1), (true, allowed_cores().len().min(2))] {
            let mut command = Command::new("nproc");
            TimingCore::find().unwrap().pin(command.env_clear(), has_two_threads);
            assert_eq!(host::answer(&mut command).unwrap(), cores.to_string());
        }
    }
}
