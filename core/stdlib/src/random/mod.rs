//! Random numbers: the Mersenne Twister, which gives PHP's sequence for a seed, and the system's secure source.

mod engines;
mod randomizer;
mod twister;

use jitlab_vm::builtin::{BuiltinClass, Library};
use jitlab_vm::{Array, Ref, Result, Str, Value, Vm, builtin, builtins};

use self::twister::Twister;
use crate::array::elements::{list_of, read_array};

const MT_RAND_MT19937: i64 = 0;
const MT_RAND_PHP: i64 = 1;
const RAND_MAX: i64 = i32::MAX as i64;

pub(crate) static LIBRARIES: &[&Library] = &[&LIBRARY, &engines::LIBRARY, &randomizer::LIBRARY];

static LIBRARY: Library = Library {
    functions: builtins![
        mt_srand,
        srand,
        mt_rand,
        rand,
        mt_getrandmax,
        getrandmax,
        lcg_value,
        random_int,
        random_bytes,
        shuffle,
        str_shuffle,
        array_rand
    ],
    classes: &[BuiltinClass::new(
        "Random\\RandomException",
        "namespace Random; class RandomException extends \\Exception {}",
    )],
    start: |engine| {
        engine.define("MT_RAND_MT19937", MT_RAND_MT19937);
        engine.define("MT_RAND_PHP", MT_RAND_PHP);
        engine.deprecate_constant("MT_RAND_PHP", "since 8.3, as it uses a biased non-standard variant of Mt19937");
    },
    ..Library::EMPTY
};

/// Reduces a draw to `0..=limit`, unless it is one of the top few, which would favour small numbers.
pub(crate) fn without_bias(draw: u64, greatest_draw: u64, limit: u64) -> Option<u64> {
    if limit & limit.wrapping_add(1) == 0 {
        return Some(draw & limit);
    }
    // The first test spares most draws a division.
    let is_fair = draw < greatest_draw - limit || draw < greatest_draw - greatest_draw % (limit + 1);
    is_fair.then(|| draw % (limit + 1))
}

fn seeded_twister(vm: &mut Vm, seed: Option<i64>, mode: i64) -> Result<Twister> {
    let is_legacy = mode == MT_RAND_PHP;
    if is_legacy {
        vm.deprecated("The MT_RAND_PHP variant of Mt19937 is deprecated")?;
    }
    let seed = seed.map_or_else(|| random_int(vm, 0, u32::MAX.into()), Ok)?;
    Ok(Twister::new(seed as u32, is_legacy))
}

#[builtin]
fn mt_srand(
    vm: &mut Vm,
    seed: Option<i64>,
    #[default(MT_RAND_MT19937)]
    #[spelled("MT_RAND_MT19937")]
    mode: i64,
) -> Result<()> {
    *vm.state() = seeded_twister(vm, seed, mode)?;
    Ok(())
}

#[builtin]
fn srand(
    vm: &mut Vm,
    seed: Option<i64>,
    #[default(MT_RAND_MT19937)]
    #[spelled("MT_RAND_MT19937")]
    mode: i64,
) -> Result<()> {
    mt_srand(vm, seed, mode)
}

fn without_bounds(vm: &mut Vm, function: &str, min: Option<i64>, max: Option<i64>) -> Result<i64> {
    if min.or(max).is_some() {
        return Err(vm.throw_new("ArgumentCountError", format!("{function}() expects exactly 2 arguments, 1 given")));
    }
    Ok((vm.state::<Twister>().draw() >> 1).into())
}

#[builtin]
fn mt_rand(vm: &mut Vm, min: Option<i64>, max: Option<i64>) -> Result<i64> {
    match min.zip(max) {
        Some((min, max)) if min <= max => Ok(vm.state::<Twister>().between(min, max)),
        Some(_) => Err(vm.argument_error("ValueError", 2, "must be greater than or equal to argument #1 ($min)")),
        None => without_bounds(vm, "mt_rand", min, max),
    }
}

#[builtin]
fn rand(vm: &mut Vm, min: Option<i64>, max: Option<i64>) -> Result<i64> {
    match min.zip(max) {
        Some((a, b)) => Ok(vm.state::<Twister>().between(a.min(b), a.max(b))),
        None => without_bounds(vm, "rand", min, max),
    }
}

#[builtin]
fn mt_getrandmax() -> i64 {
    RAND_MAX
}

#[builtin]
fn getrandmax() -> i64 {
    RAND_MAX
}

#[builtin]
#[deprecation("8.4", "use \\Random\\Randomizer::getFloat() instead")]
fn lcg_value(vm: &mut Vm) -> Result<f64> {
    let range = 1_i64 << 53;
    Ok(random_int(vm, 1, range - 1)? as f64 / range as f64)
}

pub(crate) fn fill_securely(vm: &mut Vm, bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes).map_err(|error| vm.throw_new("Random\\RandomException", error.to_string()))
}

#[builtin]
fn random_int(vm: &mut Vm, min: i64, max: i64) -> Result<i64> {
    if min > max {
        return Err(vm.argument_error("ValueError", 1, "must be less than or equal to argument #2 ($max)"));
    }
    loop {
        let mut draw = [0; 8];
        fill_securely(vm, &mut draw)?;
        if let Some(offset) = without_bias(u64::from_ne_bytes(draw), u64::MAX, max.abs_diff(min)) {
            return Ok(min.wrapping_add_unsigned(offset));
        }
    }
}

#[builtin]
fn random_bytes(vm: &mut Vm, length: i64) -> Result<Str> {
    if length < 1 {
        return Err(vm.argument_error("ValueError", 1, "must be greater than 0"));
    }
    jitlab_runtime::memory::heap::require(length as usize);
    let mut bytes = vec![0; length as usize];
    fill_securely(vm, &mut bytes)?;
    Ok(bytes.into())
}

#[builtin]
#[returns("true")]
fn shuffle(vm: &mut Vm, #[shown("array")] array: &Ref) -> Result<bool> {
    let original = read_array(vm, array)?;
    let mut values = list_of(original.len(), original.values().map(Value::element_copy));
    vm.state::<Twister>().shuffle(values.unshared_packed_row().expect("the list is new"));
    crate::array::sort::replace_reordered(array, values);
    Ok(true)
}

#[builtin]
fn str_shuffle(vm: &mut Vm, string: &Str) -> Str {
    let mut shuffled = string.clone();
    vm.state::<Twister>().shuffle(shuffled.bytes_mut());
    shuffled
}

#[builtin]
#[returns("array|string|int")]
fn array_rand(vm: &mut Vm, array: &Array, #[default(1_i64)] num: i64) -> Result<Value> {
    let mut keys = pick_keys(vm, array, num, |vm, limit| Ok(vm.state::<Twister>().up_to(limit)))?;
    Ok(if num == 1 { keys.pop().into() } else { keys.into() })
}

/// `up_to` draws a number up to and including its limit.
pub(crate) fn pick_keys(
    vm: &mut Vm,
    array: &Array,
    num: i64,
    up_to: impl Fn(&mut Vm, u64) -> Result<u64>,
) -> Result<Array> {
    let len = array.len();
    if len == 0 {
        return Err(vm.argument_error("ValueError", 1, "must not be empty"));
    }
    if !(1..=len as i64).contains(&num) {
        let complaint = "must be between 1 and the number of elements in argument #1 ($array)";
        return Err(vm.argument_error("ValueError", 2, complaint));
    }
    let (num, mut below) = (num as usize, |bound: usize| up_to(vm, bound as u64 - 1).map(|number| number as usize));
    while num == 1 && len * 2 >= array.end() {
        let position = below(array.end())?;
        if array.next_from(position).is_some_and(|(found, _)| found == position) {
            return Ok(Array::from_iter([array.key_at(position)]));
        }
    }
    // It is quicker to draw the keys to leave out, if they are fewer.
    let draws_the_kept = num <= len / 2 || num == 1;
    let (mut drawn, mut missing) = (vec![false; len], if draws_the_kept { num } else { len - num });
    while missing > 0 {
        missing -= usize::from(!std::mem::replace(&mut drawn[below(len)?], true));
    }
    let keys = array.iter().zip(drawn).filter(|&(_, drawn)| drawn == draws_the_kept).map(|((key, _), _)| key);
    Ok(list_of(num, keys))
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn a_seed_gives_the_sequence_that_php_gives() {
        let code = "mt_srand(3); $a = [1, 2, 3, 4]; shuffle($a);
            echo json_encode([$a, mt_rand(), mt_rand(1, 100), mt_rand(0, 10 ** 12), array_rand($a, 2)]);";
        assert_eq!(php(code), "[[1,2,4,3],1803776833,61,21133359814,[1,3]]");
    }

    #[test]
    fn secure_integers_cover_their_range_and_no_more() {
        let code =
            "$a = array_unique(array_map(fn() => random_int(-1, 1), range(1, 200))); sort($a); echo json_encode($a);";
        assert_eq!(php(code), "[-1,0,1]");
    }
}
