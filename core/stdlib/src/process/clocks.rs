//! Clocks, and sleep.

use std::time::{Duration, Instant, SystemTime};

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins};
use nix::sys::resource::{self, UsageWho};

use crate::record;
use crate::running::value_error;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        time,
        microtime,
        hrtime,
        gettimeofday,
        getrusage,
        uniqid,
        sleep,
        usleep,
        time_nanosleep,
        time_sleep_until
    ],
    ..Library::EMPTY
};

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

#[builtin]
pub(crate) fn time() -> i64 {
    since_epoch().as_secs() as i64
}

#[builtin]
#[returns("string|float")]
fn microtime(#[default(false)] as_float: bool) -> Value {
    let now = since_epoch();
    if as_float {
        (now.as_micros() as f64 / 1e6).into()
    } else {
        Str::from(format!("0.{:06}00 {}", now.subsec_micros(), now.as_secs())).into()
    }
}

#[builtin]
#[returns("array|int|float|false")]
fn hrtime(#[default(false)] as_number: bool) -> Value {
    static ORIGIN: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    let elapsed = ORIGIN.elapsed();
    if as_number {
        (elapsed.as_nanos() as i64).into()
    } else {
        Array::from_iter([elapsed.as_secs() as i64, elapsed.subsec_nanos().into()]).into()
    }
}

fn pause(vm: &mut Vm, amount: i64, in_unit: fn(u64) -> Duration) -> Result<()> {
    let amount = u64::try_from(amount).map_err(|_| value_error(vm, 1, "must be greater than or equal to 0"))?;
    vm.request.output.flush();
    std::thread::sleep(in_unit(amount));
    Ok(())
}

#[builtin]
fn sleep(vm: &mut Vm, seconds: i64) -> Result<i64> {
    pause(vm, seconds, Duration::from_secs).map(|()| 0)
}

#[builtin]
fn usleep(vm: &mut Vm, microseconds: i64) -> Result<()> {
    pause(vm, microseconds, Duration::from_micros)
}

#[builtin]
#[returns("array|bool")]
fn time_nanosleep(vm: &mut Vm, seconds: i64, nanoseconds: i64) -> Result<bool> {
    if !(0..1_000_000_000).contains(&nanoseconds) {
        return Err(value_error(vm, 2, "must be between 0 and 999999999"));
    }
    sleep(vm, seconds)?;
    pause(vm, nanoseconds, Duration::from_nanos).map(|()| true)
}

#[builtin]
fn time_sleep_until(vm: &mut Vm, timestamp: f64) -> Result<bool> {
    match ((timestamp - since_epoch().as_secs_f64()) * 1e6).ceil() as i64 {
        left @ 1.. => usleep(vm, left).map(|()| true),
        _ => vm
            .warn("time_sleep_until(): Argument #1 ($timestamp) must be greater than or equal to the current time")
            .map(|()| false),
    }
}

#[builtin]
#[returns("array|float")]
fn gettimeofday(vm: &mut Vm, #[default(false)] as_float: bool) -> Value {
    if as_float {
        return microtime(true);
    }
    let (now, (offset, is_summer)) = (since_epoch(), crate::date::present_offset(vm));
    let fields = [
        ("sec", now.as_secs() as i64),
        ("usec", now.subsec_micros().into()),
        ("minuteswest", -offset / 60),
        ("dsttime", is_summer.into()),
    ];
    record(fields.map(|(name, number)| (name, number.into()))).into()
}

/// Mode 1 asks about the process's children.
#[builtin]
fn getrusage(#[default(0_i64)] mode: i64) -> OrFalse<Array> {
    let who = if mode == 1 { UsageWho::RUSAGE_CHILDREN } else { UsageWho::RUSAGE_SELF };
    let Ok(usage) = resource::getrusage(who) else { return OrFalse(None) };
    let fields = [
        ("ru_oublock", usage.block_writes()),
        ("ru_inblock", usage.block_reads()),
        ("ru_msgsnd", usage.ipc_sends()),
        ("ru_msgrcv", usage.ipc_receives()),
        ("ru_maxrss", usage.max_rss()),
        ("ru_ixrss", usage.shared_integral()),
        ("ru_idrss", usage.unshared_data_integral()),
        ("ru_minflt", usage.minor_page_faults()),
        ("ru_majflt", usage.major_page_faults()),
        ("ru_nsignals", usage.signals()),
        ("ru_nvcsw", usage.voluntary_context_switches()),
        ("ru_nivcsw", usage.involuntary_context_switches()),
        ("ru_nswap", usage.full_swaps()),
        ("ru_utime.tv_usec", usage.user_time().tv_usec()),
        ("ru_utime.tv_sec", usage.user_time().tv_sec()),
        ("ru_stime.tv_usec", usage.system_time().tv_usec()),
        ("ru_stime.tv_sec", usage.system_time().tv_sec()),
    ];
    OrFalse(Some(record(fields.map(|(name, number)| (name, number.into())))))
}

#[builtin]
fn uniqid(#[default("")] prefix: &Str, #[default(false)] more_entropy: bool) -> Str {
    // The next call must not read the same microsecond.
    std::thread::sleep(Duration::from_micros(1));
    let now = since_epoch();
    let mut id = format!("{:08x}{:05x}", now.as_secs(), now.subsec_micros());
    if more_entropy {
        let digits = getrandom::u32().unwrap_or(now.subsec_nanos()) % 1_000_000_000;
        id += &format!("{}.{:08}", digits / 100_000_000, digits % 100_000_000);
    }
    Str::concat(&[prefix, id.as_bytes()])
}
