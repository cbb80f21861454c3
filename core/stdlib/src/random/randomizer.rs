//! `Random\Randomizer`, which makes numbers, bytes and orders from the output of any engine.

use jitlab_vm::builtin::{BuiltinClass, Library};
use jitlab_vm::{Array, Class, Object, Result, Str, Value, Vm, builtin, builtins};

use super::engines::{Engine, Generator, invalid_data};
use super::{pick_keys, without_bias};
use crate::running::value_error;

pub(super) static LIBRARY: Library = Library {
    classes: &[
        BuiltinClass::new("Random\\RandomError", "namespace Random; class RandomError extends \\Error {}"),
        BuiltinClass::new(
            "Random\\BrokenRandomEngineError",
            "namespace Random; class BrokenRandomEngineError extends RandomError {}",
        ),
        BuiltinClass::new(
            "Random\\IntervalBoundary",
            "namespace Random; enum IntervalBoundary {
                case ClosedOpen; case ClosedClosed; case OpenClosed; case OpenOpen;
            }",
        ),
        BuiltinClass {
            methods: builtins![
                construct,
                next_int,
                next_float,
                get_float,
                get_bytes_from_string,
                get_int,
                get_bytes,
                shuffle_array,
                shuffle_bytes,
                pick_array_keys,
                serialize,
                unserialize
            ],
            ..BuiltinClass::new(
                "Random\\Randomizer",
                "namespace Random; final class Randomizer { public readonly Engine $engine; }",
            )
        },
    ],
    ..Library::EMPTY
};

const ATTEMPTS: u32 = 50;
const GAVE_UP: &str = "Failed to generate an acceptable random number in 50 attempts";

#[builtin("__construct")]
fn construct(vm: &mut Vm, this: &Object, #[php("Random\\Engine")] engine: Option<&Object>) -> Result<()> {
    let secure = vm.builtin_class("Random\\Engine\\Secure");
    this.replace_slot(0, engine.cloned().map_or_else(|| vm.instantiate(secure), Ok)?.into());
    Ok(())
}

#[builtin("__serialize")]
fn serialize(this: &Object) -> Array {
    Array::from_iter([Class::visible_properties(this, None)])
}

#[builtin("__unserialize")]
fn unserialize(vm: &mut Vm, this: &Object, data: &Array) -> Result<()> {
    let interface = vm.builtin_class("Random\\Engine");
    let properties = data.get(0_i64).filter(|_| data.len() == 1).and_then(|first| first.copied().into_array().ok());
    let engine = properties.and_then(|properties| properties.get_named(b"engine")?.copied().as_object().cloned());
    let engine = engine.filter(|engine| Class::of(engine).is_a(interface)).ok_or_else(|| invalid_data(vm, this))?;
    construct(vm, this, Some(&engine))
}

fn broken(vm: &mut Vm, message: &str) -> jitlab_vm::Thrown {
    vm.throw_new("Random\\BrokenRandomEngineError", message)
}

/// Whole results of the engine, until there are at least `len` bytes.
fn draw(vm: &mut Vm, this: &Object, len: usize) -> Result<Str> {
    let stored = this.slots()[0].as_object().cloned();
    let engine = stored.map_or_else(|| vm.get_property(this, &"engine".into()).map(|it| vm.to_object(&it)), Ok)?;
    let mut bytes = Str::with_capacity(len.min(size_of::<u64>()));
    while bytes.len() < len {
        let result = match engine.native::<Engine>() {
            Some(builtin) => Some(builtin.0.borrow_mut().generate()),
            None => vm.call_method(&engine, "generate", [])?.into_str().ok().filter(|result| !result.is_empty()),
        };
        let result = result.ok_or_else(|| broken(vm, "A random engine must return a non-empty string"))?;
        bytes.push_bytes(&result[..result.len().min(8)]);
    }
    Ok(bytes)
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn up_to(vm: &mut Vm, this: &Object, limit: u64) -> Result<u64> {
    up_to_from(vm, this, limit, if limit > u32::MAX.into() { 8 } else { 4 })
}

/// Draws `len` bytes at a time.
fn up_to_from(vm: &mut Vm, this: &Object, limit: u64, len: usize) -> Result<u64> {
    let greatest = u64::MAX >> (64 - 8 * len);
    for _ in 0..=ATTEMPTS {
        if let Some(number) = without_bias(little_endian(&draw(vm, this, len)?[..len]), greatest, limit) {
            return Ok(number);
        }
    }
    Err(broken(vm, GAVE_UP))
}

#[builtin("nextInt")]
fn next_int(vm: &mut Vm, this: &Object) -> Result<i64> {
    Ok((little_endian(&draw(vm, this, 1)?) >> 1) as i64)
}

#[builtin("nextFloat")]
fn next_float(vm: &mut Vm, this: &Object) -> Result<f64> {
    Ok((little_endian(&draw(vm, this, 8)?[..8]) >> 11) as f64 / (1_u64 << 53) as f64)
}

/// Goualard's γ-section: evenly spaced floats, as close as the end with the coarser spacing allows.
#[builtin("getFloat")]
fn get_float(
    vm: &mut Vm,
    this: &Object,
    min: f64,
    max: f64,
    #[php("Random\\IntervalBoundary")] boundary: Option<&Object>,
) -> Result<f64> {
    if let Some(index) = [min, max].iter().position(|end| !end.is_finite()) {
        return Err(value_error(vm, index + 1, "must be finite"));
    }
    let name = boundary.and_then(|case| case.slots()[0].as_str()).map_or(&b"ClosedOpen"[..], |name| name);
    let (has_min, has_max, from_max) = (name.starts_with(b"Closed"), name.ends_with(b"Closed"), min.abs() <= max.abs());
    let step = if from_max { max - max.next_down() } else { min.next_up() - min };
    let steps = ((max / step).ceil() as i64).saturating_sub((min / step).floor() as i64);
    let (has_near, has_far) = if from_max { (has_max, has_min) } else { (has_min, has_max) };
    let (first, last) = (i64::from(!has_near), steps - i64::from(!has_far));
    if max < min || last < first {
        let or_equal = if has_min && has_max { " or equal to" } else { "" };
        return Err(value_error(vm, 2, &format!("must be greater than{or_equal} argument #1 ($min)")));
    }
    let index = first + up_to_from(vm, this, last.abs_diff(first), 8)? as i64;
    let (near, far, step) = if from_max { (max, min, -step) } else { (min, max, step) };
    // In quarters, so that nothing overflows.
    Ok(if index == steps { far } else { 4.0 * (near / 4.0 + (index >> 2) as f64 * step) + (index & 3) as f64 * step })
}

#[builtin("getBytesFromString")]
fn get_bytes_from_string(vm: &mut Vm, this: &Object, string: &Str, length: i64) -> Result<Str> {
    let last = string.len().checked_sub(1).ok_or_else(|| value_error(vm, 1, "must not be empty"))?;
    if length < 1 {
        return Err(value_error(vm, 2, "must be greater than 0"));
    }
    let (mut chosen, mut failures) = (Str::empty(), 0);
    while chosen.len() < length as usize {
        if last > u8::MAX.into() {
            chosen.push(string[up_to(vm, this, last as u64)? as usize]);
            continue;
        }
        for &byte in draw(vm, this, 1)?.iter() {
            let pick = string.get(usize::from(byte) & (string.len().next_power_of_two() - 1));
            failures = pick.inspect(|&&pick| chosen.push(pick)).map_or(failures + 1, |_| 0);
        }
        if failures > ATTEMPTS {
            return Err(broken(vm, GAVE_UP));
        }
    }
    Ok(chosen[..length as usize].into())
}

#[builtin("getInt")]
fn get_int(vm: &mut Vm, this: &Object, min: i64, max: i64) -> Result<i64> {
    if min > max {
        return Err(value_error(vm, 2, "must be greater than or equal to argument #1 ($min)"));
    }
    if let Some(engine) = this.slots()[0].as_object().and_then(Object::native::<Engine>)
        && let Generator::Twister(twister) = &mut *engine.0.borrow_mut()
    {
        return Ok(twister.between(min, max));
    }
    Ok(min.wrapping_add_unsigned(up_to(vm, this, max.abs_diff(min))?))
}

#[builtin("getBytes")]
fn get_bytes(vm: &mut Vm, this: &Object, length: i64) -> Result<Str> {
    if length < 1 {
        return Err(value_error(vm, 1, "must be greater than 0"));
    }
    Ok(draw(vm, this, length as usize)?[..length as usize].into())
}

fn shuffled<T>(vm: &mut Vm, this: &Object, mut items: Vec<T>) -> Result<Vec<T>> {
    for last in (1..items.len()).rev() {
        items.swap(last, up_to(vm, this, last as u64)? as usize);
    }
    Ok(items)
}

#[builtin("shuffleArray")]
fn shuffle_array(vm: &mut Vm, this: &Object, array: &Array) -> Result<Array> {
    shuffled(vm, this, array.values().map(Value::element_copy).collect()).map(Array::from_iter)
}

#[builtin("shuffleBytes")]
fn shuffle_bytes(vm: &mut Vm, this: &Object, bytes: &Str) -> Result<Str> {
    shuffled(vm, this, bytes.to_vec()).map(Str::from)
}

#[builtin("pickArrayKeys")]
fn pick_array_keys(vm: &mut Vm, this: &Object, array: &Array, num: i64) -> Result<Array> {
    pick_keys(vm, array, num, |vm, limit| up_to(vm, this, limit))
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn a_seeded_twister_agrees_with_mt_rand() {
        let code = "mt_srand(7); $randomizer = new Random\\Randomizer(new Random\\Engine\\Mt19937(7));
            echo json_encode([mt_rand(1, 1000), str_shuffle('abcdef')] === [$randomizer->getInt(1, 1000),
            $randomizer->shuffleBytes('abcdef')]);";
        assert_eq!(php(code), "true");
    }
}
