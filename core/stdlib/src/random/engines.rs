//! The classes in `Random\Engine`, which give PHP's sequences for a seed.

use std::cell::RefCell;

use jitlab_vm::builtin::{BuiltinClass, Library};
use jitlab_vm::class::handlers::Handlers;
use jitlab_vm::{Array, Class, Native, Object, Result, Str, Thrown, Value, Vm, builtin, builtins};

use super::twister::{Twister, WORDS};
use super::{MT_RAND_MT19937, MT_RAND_PHP, fill_securely, seeded_twister};
use crate::hash::hex;
use crate::running::value_error;
use crate::string::escapes::hex_byte;

macro_rules! engine {
    ($name:literal, $($method:ident),*) => {
        BuiltinClass {
            methods: builtins![$($method,)* generate, serialize, unserialize, debug_info],
            hidden_slots: 1,
            ..BuiltinClass::new(
                concat!("Random\\Engine\\", $name),
                concat!("namespace Random\\Engine; final class ", $name, " implements \\Random\\Engine {}"),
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
        engine!("Mt19937", construct_twister),
        engine!("Xoshiro256StarStar", construct_xoshiro, jump_xoshiro, jump_xoshiro_far),
        engine!("PcgOneseq128XslRr64", construct_pcg, jump_pcg),
        BuiltinClass {
            methods: builtins![generate_securely],
            // The slot is for no state, but keeps the object from being serialized.
            hidden_slots: 1,
            handlers: Some(&Handlers { is_cloneable: false, ..Handlers::NONE }),
            ..BuiltinClass::new(
                "Random\\Engine\\Secure",
                "namespace Random\\Engine; final class Secure implements \\Random\\CryptoSafeEngine {}",
            )
        },
    ],
    ..Library::EMPTY
};

const PCG_FACTOR: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;
const PCG_INCREMENT: u128 = 0x5851_f42d_4c95_7f2d_1405_7b7e_f767_814f;
/// The polynomials that advance Xoshiro by 2¹²⁸ and by 2¹⁹² steps.
const XOSHIRO_JUMP: [u64; 4] =
    [0x180e_c6d3_3cfd_0aba, 0xd5a6_1266_f0c9_392c, 0xa958_2618_e03f_c9aa, 0x39ab_dc45_29b1_661c];
const XOSHIRO_LONG_JUMP: [u64; 4] =
    [0x76e1_5d3e_fefd_cbbf, 0xc500_4e44_1c52_2fb3, 0x7771_0069_854e_e241, 0x3910_9bb0_2acb_e635];

#[derive(Clone)]
pub(super) enum Generator {
    Twister(Box<Twister>),
    Xoshiro([u64; 4]),
    Pcg(u128),
}

pub(super) struct Engine(pub RefCell<Generator>);

impl Native for Engine {
    fn duplicate(&self) -> Option<Box<dyn Native>> {
        Some(Box::new(Self(self.0.clone())))
    }
}

fn pcg_step(state: u128) -> u128 {
    state.wrapping_mul(PCG_FACTOR).wrapping_add(PCG_INCREMENT)
}

fn xoshiro_step([a, b, c, d]: [u64; 4]) -> [u64; 4] {
    [a ^ d ^ b, b ^ c ^ a, c ^ a ^ b << 17, (d ^ b).rotate_left(45)]
}

/// SplitMix64, which spreads a number over Xoshiro's state.
fn spread_seed(seed: u64) -> [u64; 4] {
    [1_u64, 2, 3, 4].map(|step| {
        let word = seed.wrapping_add(step.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        word ^ word >> 31
    })
}

impl Generator {
    pub fn generate(&mut self) -> Str {
        match self {
            Self::Twister(twister) => twister.draw().to_le_bytes()[..].into(),
            Self::Xoshiro(state) => {
                let result = state[1].wrapping_mul(5).rotate_left(7).wrapping_mul(9);
                *state = xoshiro_step(*state);
                result.to_le_bytes()[..].into()
            }
            Self::Pcg(state) => {
                *state = pcg_step(*state);
                ((*state >> 64) as u64 ^ *state as u64).rotate_right((*state >> 122) as u32).to_le_bytes()[..].into()
            }
        }
    }

    /// Each word is its little-endian bytes, in hexadecimal.
    fn shown_state(&self) -> Array {
        match self {
            Self::Twister(twister) => {
                let mut state: Array = twister.words.iter().map(|word| hex(&word.to_le_bytes())).collect();
                state.push(twister.drawn);
                state.push(i64::from(twister.is_legacy));
                state
            }
            Self::Xoshiro(state) => state.iter().map(|word| hex(&word.to_le_bytes())).collect(),
            Self::Pcg(state) => state.rotate_left(64).to_le_bytes().chunks(8).map(hex).collect(),
        }
    }

    /// Undoes [`Self::shown_state`] for the class of this name.
    fn from_state(class: &[u8], state: &Array) -> Option<Self> {
        let number = |index: usize| state.get(index as i64)?.copied().as_int();
        let words = |count: usize, size: usize| {
            let word = |index| state.get(index)?.copied().into_str().ok().filter(|digits| digits.len() == 2 * size);
            let digits = (0..count as i64).map(word).collect::<Option<Vec<_>>>()?.concat();
            digits.chunks(2).map(hex_byte).collect::<Option<Vec<u8>>>()
        };
        match (class.strip_prefix(b"Random\\Engine\\")?, state.len()) {
            (b"Xoshiro256StarStar", 4) => Self::xoshiro(words(4, 8)?.try_into().ok()?),
            (b"PcgOneseq128XslRr64", 2) => Some(Self::Pcg(pcg_number(words(2, 8)?.try_into().ok()?))),
            (b"Mt19937", len) if len == WORDS + 2 => {
                let bytes = words(WORDS, 4)?;
                let words = std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index]));
                let drawn = usize::try_from(number(WORDS)?).ok().filter(|&drawn| drawn <= WORDS)?;
                let mode = number(WORDS + 1).filter(|mode| matches!(*mode, MT_RAND_MT19937 | MT_RAND_PHP))?;
                Some(Self::Twister(Box::new(Twister { words, drawn, is_legacy: mode == MT_RAND_PHP })))
            }
            _ => None,
        }
    }

    /// A state of only zeros would never change.
    fn xoshiro(bytes: [u8; 32]) -> Option<Self> {
        let state = std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]));
        (state != [0; 4]).then_some(Self::Xoshiro(state))
    }

    fn store_in(self, object: &Object) {
        object.set_native(Box::new(Engine(self.into())));
    }
}

/// The high half comes first, though each is little-endian.
fn pcg_number(bytes: [u8; 16]) -> u128 {
    u128::from_le_bytes(bytes).rotate_left(64)
}

fn with_generator<T>(vm: &mut Vm, this: &Object, work: impl FnOnce(&mut Generator) -> T) -> Result<T> {
    let engine = this.native::<Engine>().ok_or_else(|| vm.error("The random engine has not been constructed"))?;
    Ok(work(&mut engine.0.borrow_mut()))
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
fn construct_twister(
    vm: &mut Vm,
    this: &Object,
    seed: Option<i64>,
    #[default(MT_RAND_MT19937)] mode: i64,
) -> Result<()> {
    if !matches!(mode, MT_RAND_MT19937 | MT_RAND_PHP) {
        return Err(value_error(vm, 2, "must be either MT_RAND_MT19937 or MT_RAND_PHP"));
    }
    Generator::Twister(seeded_twister(vm, seed, mode)?.into()).store_in(this);
    Ok(())
}

#[builtin("__construct")]
fn construct_xoshiro(vm: &mut Vm, this: &Object, #[php("string|int")] seed: Option<&Value>) -> Result<()> {
    let generator = match seed.and_then(Value::as_int) {
        Some(seed) => Some(Generator::Xoshiro(spread_seed(seed as u64))),
        None => Generator::xoshiro(seed_bytes(vm, seed)?),
    };
    generator.ok_or_else(|| value_error(vm, 1, "must not consist entirely of NUL bytes"))?.store_in(this);
    Ok(())
}

#[builtin("__construct")]
fn construct_pcg(vm: &mut Vm, this: &Object, #[php("string|int")] seed: Option<&Value>) -> Result<()> {
    let seed = match seed.and_then(Value::as_int) {
        Some(seed) => u128::from(seed as u64),
        None => pcg_number(seed_bytes(vm, seed)?),
    };
    Generator::Pcg(pcg_step(pcg_step(0).wrapping_add(seed))).store_in(this);
    Ok(())
}

#[builtin]
fn generate(vm: &mut Vm, this: &Object) -> Result<Str> {
    with_generator(vm, this, Generator::generate)
}

#[builtin("generate")]
fn generate_securely(vm: &mut Vm) -> Result<Str> {
    Ok(seed_bytes::<8>(vm, None)?[..].into())
}

fn jump_by(generator: &mut Generator, polynomial: [u64; 4]) {
    let Generator::Xoshiro(state) = generator else { return };
    let mut sum = [0; 4];
    for bit in 0..256 {
        if polynomial[bit / 64] >> (bit % 64) & 1 == 1 {
            sum.iter_mut().zip(*state).for_each(|(sum, word)| *sum ^= word);
        }
        *state = xoshiro_step(*state);
    }
    *state = sum;
}

#[builtin("jump")]
fn jump_xoshiro(vm: &mut Vm, this: &Object) -> Result<()> {
    with_generator(vm, this, |generator| jump_by(generator, XOSHIRO_JUMP))
}

#[builtin("jumpLong")]
fn jump_xoshiro_far(vm: &mut Vm, this: &Object) -> Result<()> {
    with_generator(vm, this, |generator| jump_by(generator, XOSHIRO_LONG_JUMP))
}

/// A step is an affine map, so squaring it gives the step for each bit of the distance.
#[builtin("jump")]
fn jump_pcg(vm: &mut Vm, this: &Object, advance: i64) -> Result<()> {
    if advance < 0 {
        return Err(value_error(vm, 1, "must be greater than or equal to 0"));
    }
    with_generator(vm, this, |generator| {
        let Generator::Pcg(state) = generator else { return };
        let (mut factor, mut increment) = (PCG_FACTOR, PCG_INCREMENT);
        for bit in 0..i64::BITS {
            if advance >> bit & 1 == 1 {
                *state = state.wrapping_mul(factor).wrapping_add(increment);
            }
            increment = increment.wrapping_mul(factor.wrapping_add(1));
            factor = factor.wrapping_mul(factor);
        }
    })
}

#[builtin("__serialize")]
fn serialize(vm: &mut Vm, this: &Object) -> Result<Array> {
    with_generator(vm, this, |generator| Array::from_iter([Array::new(), generator.shown_state()]))
}

pub(super) fn invalid_data(vm: &mut Vm, this: &Object) -> Thrown {
    vm.throw_new("Exception", format!("Invalid serialization data for {} object", *Class::of(this).name))
}

#[builtin("__unserialize")]
fn unserialize(vm: &mut Vm, this: &Object, data: &Array) -> Result<()> {
    let [properties, state] = [0_i64, 1].map(|index| data.get(index)?.copied().into_array().ok());
    let is_whole = data.len() == 2 && properties.is_some_and(|properties| properties.is_empty());
    let generator = state.filter(|_| is_whole).and_then(|state| Generator::from_state(&Class::of(this).name, &state));
    generator.ok_or_else(|| invalid_data(vm, this))?.store_in(this);
    Ok(())
}

#[builtin("__debugInfo")]
fn debug_info(vm: &mut Vm, this: &Object) -> Result<Array> {
    with_generator(vm, this, |generator| crate::record([("__states", generator.shown_state().into())]))
}
