//! `Random\Randomizer` and its engines, which give PHP's sequences for a seed.

use std::cell::RefCell;

use jitlab_vm::builtin::{BuiltinClass, Library};
use jitlab_vm::{Array, Native, Object, Result, Str, Value, Vm, builtin, builtins};
use rand_mt::Mt;
use rand_xoshiro::Xoshiro256StarStar;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

use super::{fill_securely, pick_keys, without_bias};
use crate::running::value_error;

macro_rules! engine {
    ($name:literal, $interface:literal, $($method:ident),*) => {
        BuiltinClass {
            methods: builtins![$($method),*],
            hidden_slots: 1,
            ..BuiltinClass::new(
                concat!("Random\\Engine\\", $name),
                concat!("namespace Random\\Engine; final class ", $name, " implements \\Random\\", $interface, " {}"),
            )
        }
    };
}

pub(super) static LIBRARY: Library = Library {
    classes: &[
        BuiltinClass::new(
            "Random\\Engine",
            "namespace Random; /** firm */ interface Engine { function generate(): string; }",
        ),
        BuiltinClass::new("Random\\CryptoSafeEngine", "namespace Random; interface CryptoSafeEngine extends Engine {}"),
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
        engine!("Mt19937", "Engine", construct_twister, generate),
        engine!("Xoshiro256StarStar", "Engine", construct_xoshiro, generate),
        engine!("PcgOneseq128XslRr64", "Engine", construct_pcg, generate),
        engine!("Secure", "CryptoSafeEngine", construct_secure, generate),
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
                pick_array_keys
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

#[derive(Clone)]
enum Generator {
    Twister(Box<Mt>),
    Xoshiro(Xoshiro256StarStar),
    Pcg(u128),
}

struct Engine(RefCell<Generator>);

impl Native for Engine {
    fn duplicate(&self) -> Option<Box<dyn Native>> {
        Some(Box::new(Self(self.0.clone())))
    }
}

fn pcg_step(state: u128) -> u128 {
    state
        .wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645)
        .wrapping_add(0x5851_f42d_4c95_7f2d_1405_7b7e_f767_814f)
}

/// The bytes of a seed that is given as a string, or else random ones.
fn seed_bytes<const LEN: usize>(vm: &mut Vm, seed: Option<&Value>) -> Result<[u8; LEN]> {
    let mut bytes = [0; LEN];
    match seed.and_then(Value::as_str) {
        Some(seed) => seed[..]
            .try_into()
            .map_err(|_| value_error(vm, 1, &format!("must be a {LEN} byte ({} bit) string", LEN * 8))),
        None => fill_securely(vm, &mut bytes).map(|()| bytes),
    }
}

#[builtin("__construct")]
fn construct_twister(vm: &mut Vm, this: &Object, seed: Option<i64>) -> Result<()> {
    let seed = seed.map_or(u32::from_le_bytes(seed_bytes(vm, None)?), |seed| seed as u32);
    this.set_native(Box::new(Engine(Generator::Twister(Mt::new(seed).into()).into())));
    Ok(())
}

#[builtin("__construct")]
fn construct_xoshiro(vm: &mut Vm, this: &Object, #[php("string|int")] seed: Option<&Value>) -> Result<()> {
    let state = match seed.and_then(Value::as_int) {
        Some(seed) => Xoshiro256StarStar::seed_from_u64(seed as u64),
        None => Xoshiro256StarStar::from_seed(seed_bytes(vm, seed)?),
    };
    this.set_native(Box::new(Engine(Generator::Xoshiro(state).into())));
    Ok(())
}

#[builtin("__construct")]
fn construct_pcg(vm: &mut Vm, this: &Object, #[php("string|int")] seed: Option<&Value>) -> Result<()> {
    let seed = match seed.and_then(Value::as_int) {
        Some(seed) => u128::from(seed as u64),
        None => u128::from_le_bytes(seed_bytes(vm, seed)?).rotate_left(64),
    };
    this.set_native(Box::new(Engine(Generator::Pcg(pcg_step(pcg_step(0).wrapping_add(seed))).into())));
    Ok(())
}

/// It has no state to copy, so it cannot be cloned.
struct Secure;

impl Native for Secure {}

#[builtin("__construct")]
fn construct_secure(this: &Object) {
    this.set_native(Box::new(Secure));
}

#[builtin]
fn generate(vm: &mut Vm, this: &Object) -> Result<Str> {
    let Some(engine) = this.native::<Engine>() else { return Ok(seed_bytes::<8>(vm, None)?[..].into()) };
    Ok(match &mut *engine.0.borrow_mut() {
        Generator::Twister(twister) => twister.next_u32().to_le_bytes()[..].into(),
        Generator::Xoshiro(state) => state.next_u64().to_le_bytes()[..].into(),
        Generator::Pcg(state) => {
            *state = pcg_step(*state);
            ((*state >> 64) as u64 ^ *state as u64).rotate_right((*state >> 122) as u32).to_le_bytes()[..].into()
        }
    })
}

#[builtin("__construct")]
fn construct(vm: &mut Vm, this: &Object, #[php("Random\\Engine")] engine: Option<&Object>) -> Result<()> {
    let secure = vm.builtin_class("Random\\Engine\\Secure");
    this.replace_slot(0, engine.cloned().map_or_else(|| vm.construct(secure, []), Ok)?.into());
    Ok(())
}

fn broken(vm: &mut Vm, message: &str) -> jitlab_vm::Thrown {
    vm.throw_new("Random\\BrokenRandomEngineError", message)
}

/// Whole results of the engine, until there are at least `len` bytes.
fn draw(vm: &mut Vm, this: &Object, len: usize) -> Result<Str> {
    let engine = vm.get_property(this, &"engine".into())?;
    let (engine, mut bytes) = (vm.to_object(&engine), Str::empty());
    while bytes.len() < len {
        let result = vm.call_method(&engine, "generate", [])?.into_str().ok().filter(|result| !result.is_empty());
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
