//! Clocks, and sleep.

use std::time::{Duration, Instant, SystemTime};

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins};

use crate::record;
use crate::running::value_error;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        time,
        microtime,
        hrtime,
        gettimeofday,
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
fn time() -> i64 {
    since_epoch().as_secs() as i64
}

#[builtin]
fn microtime(#[default(false)] as_float: bool) -> Value {
    let now = since_epoch();
    if as_float {
        (now.as_micros() as f64 / 1e6).into()
    } else {
        Str::from(format!("0.{:06}00 {}", now.subsec_micros(), now.as_secs())).into()
    }
}

#[builtin]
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
