//! The `password_` functions, with bcrypt and Argon2, and `crypt`.

mod crypt;

use argon2::{Algorithm, Argon2, Params, Version};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Engine, Kind, Result, Str, Value, Vm, builtin, builtins};

use crate::hash::equal_in_constant_time;
use crate::random::fill_securely;
use crate::running::{value_error, warn};

pub(crate) static LIBRARIES: &[&Library] = &[&LIBRARY];

static LIBRARY: Library = Library {
    functions: builtins![
        crypt_password,
        password_hash,
        password_verify,
        password_get_info,
        password_needs_rehash,
        password_algos
    ],
    start,
    ..Library::EMPTY
};

const BCRYPT: &str = "2y";
/// In the order of the numbers that stood for them before PHP 7.4, from 1.
const IDENTIFIERS: [&str; 3] = [BCRYPT, "argon2i", "argon2id"];
const BCRYPT_COST: [(&str, i64); 1] = [("cost", 12)];
/// The memory is in kibibytes.
const ARGON2_COSTS: [(&str, i64); 3] = [("memory_cost", 64 << 10), ("time_cost", 4), ("threads", 1)];
const BCRYPT_HASH_LENGTH: usize = 60;
const ARGON2_DIGEST_LENGTH: usize = 32;
const LONGEST_SETTING: usize = 123;

fn start(engine: &mut Engine) {
    engine.define("PASSWORD_DEFAULT", BCRYPT);
    for (name, identifier) in ["BCRYPT", "ARGON2I", "ARGON2ID"].into_iter().zip(IDENTIFIERS) {
        engine.define(format!("PASSWORD_{name}"), identifier);
    }
    engine.define("PASSWORD_BCRYPT_DEFAULT_COST", BCRYPT_COST[0].1);
    for (name, cost) in ARGON2_COSTS {
        engine.define(format!("PASSWORD_ARGON2_DEFAULT_{}", name.to_ascii_uppercase()), cost);
    }
    engine.define("PASSWORD_ARGON2_PROVIDER", "standard");
    engine.define("CRYPT_SALT_LENGTH", LONGEST_SETTING);
    for name in ["STD_DES", "EXT_DES", "MD5", "BLOWFISH", "SHA256", "SHA512"] {
        engine.define(format!("CRYPT_{name}"), 1_i64);
    }
}

#[builtin("crypt")]
fn crypt_password(#[sensitive] string: &Str, salt: &Str) -> Str {
    // A failure never equals the salt, so that no password can match a failure that was stored.
    let failure = if salt.starts_with(b"*0") { "*1" } else { "*0" };
    crypt::hash(string, &salt[..salt.len().min(LONGEST_SETTING)]).unwrap_or_else(|| failure.into())
}

/// An algorithm with its costs.
#[derive(Clone, Copy, PartialEq)]
enum Recipe {
    Bcrypt([i64; 1]),
    Argon2(Algorithm, [i64; 3]),
}

fn costs<const N: usize>(vm: &mut Vm, options: &Array, defaults: [(&str, i64); N]) -> Result<[i64; N]> {
    let mut costs = defaults.map(|(_, cost)| cost);
    for (cost, (name, _)) in costs.iter_mut().zip(defaults) {
        if let Some(given) = options.get_named(name.as_bytes()) {
            *cost = vm.to_int(&given.copied())?;
        }
    }
    Ok(costs)
}

impl Recipe {
    /// Gives nothing if there is no such algorithm.
    fn requested(vm: &mut Vm, algo: &Value, options: &Array) -> Result<Option<Self>> {
        let identifier = match algo.kind() {
            Kind::Str(name) => str::from_utf8(name).unwrap_or_default(),
            Kind::Null | Kind::Int(0) => BCRYPT,
            Kind::Int(number @ 1..=3) => IDENTIFIERS[number as usize - 1],
            _ => return Ok(None),
        };
        Ok(match identifier {
            BCRYPT => Some(Self::Bcrypt(costs(vm, options, BCRYPT_COST)?)),
            _ if let Some(variant) = argon2_variant(identifier) => {
                Some(Self::Argon2(variant, costs(vm, options, ARGON2_COSTS)?))
            }
            _ => None,
        })
    }

    fn of_hash(hash: &[u8]) -> Option<Self> {
        if hash.len() == BCRYPT_HASH_LENGTH && hash.starts_with(b"$2y$") {
            return Some(Self::Bcrypt([str::from_utf8(&hash[4..6]).ok()?.parse().ok()?]));
        }
        Argon2Hash::read(hash).map(|hash| Self::Argon2(hash.variant, hash.costs))
    }
}

fn argon2_variant(identifier: &str) -> Option<Algorithm> {
    [Algorithm::Argon2i, Algorithm::Argon2id].into_iter().find(|variant| variant.as_str() == identifier)
}

/// The fields of `$argon2id$v=19$m=65536,t=4,p=1$SALT$DIGEST`.
struct Argon2Hash<'a> {
    variant: Algorithm,
    version: u32,
    costs: [i64; 3],
    salt: &'a str,
    digest: &'a str,
}

impl<'a> Argon2Hash<'a> {
    fn read(hash: &'a [u8]) -> Option<Self> {
        let mut fields = str::from_utf8(hash).ok()?.strip_prefix('$')?.splitn(5, '$').peekable();
        let variant = argon2_variant(fields.next()?)?;
        let version = match fields.next_if(|field| field.starts_with("v=")) {
            Some(field) => field["v=".len()..].parse().ok()?,
            None => Version::V0x10.into(),
        };
        let mut costs = fields.next()?.split(',');
        let mut cost = |prefix| costs.next()?.strip_prefix(prefix)?.parse().ok();
        let costs = [cost("m=")?, cost("t=")?, cost("p=")?];
        Some(Self { variant, version, costs, salt: fields.next().unwrap_or(""), digest: fields.next().unwrap_or("") })
    }

    /// The digest that this hash would have for a password. The error says why there is none.
    fn digest_of(&self, password: &[u8], length: usize) -> argon2::Result<Vec<u8>> {
        let [memory, time, threads] = self.costs.map(|cost| u32::try_from(cost).unwrap_or(0));
        let params = Params::new(memory, time, threads.min(Params::MAX_P_COST), Some(length))?;
        let salt = STANDARD_NO_PAD.decode(self.salt).unwrap_or_default();
        let mut digest = vec![0; length];
        Argon2::new(self.variant, self.version.try_into()?, params).hash_password_into(password, &salt, &mut digest)?;
        Ok(digest)
    }

    fn matches(&self, password: &[u8]) -> bool {
        let expected = STANDARD_NO_PAD.decode(self.digest).unwrap_or_default();
        self.digest_of(password, expected.len()).is_ok_and(|digest| equal_in_constant_time(&expected, &digest))
    }
}

/// What is wrong with hashing this password so.
fn objection(recipe: Recipe, password: &[u8]) -> Option<String> {
    let is_within = |cost: i64, least: u32, most: u32| (i64::from(least)..=most.into()).contains(&cost);
    Some(match recipe {
        Recipe::Bcrypt(_) if password.contains(&0) => "Bcrypt password must not contain null character".into(),
        Recipe::Bcrypt([cost]) if !crypt::BCRYPT_COSTS.contains(&cost) => {
            format!("Invalid bcrypt cost parameter specified: {cost}")
        }
        Recipe::Argon2(_, [memory, ..]) if !is_within(memory, Params::MIN_M_COST, Params::MAX_M_COST) => {
            "Memory cost is outside of allowed memory range".into()
        }
        Recipe::Argon2(_, [_, time, _]) if !is_within(time, Params::MIN_T_COST, Params::MAX_T_COST) => {
            "Time cost is outside of allowed time range".into()
        }
        Recipe::Argon2(_, [.., threads]) if !is_within(threads, Params::MIN_P_COST, Params::MAX_P_COST) => {
            "Invalid number of threads".into()
        }
        _ => return None,
    })
}

#[builtin]
fn password_hash(
    vm: &mut Vm,
    #[sensitive] password: &Str,
    #[php("string|int|null")] algo: &Value,
    #[default(Array::new())] options: &Array,
) -> Result<Str> {
    let recipe = Recipe::requested(vm, algo, options)?;
    let recipe = recipe.ok_or_else(|| value_error(vm, 2, "must be a valid password hashing algorithm"))?;
    if let Some(message) = objection(recipe, password) {
        return Err(vm.throw_new("ValueError", message));
    }
    if options.get_named(b"salt").is_some() {
        warn(vm, "The \"salt\" option has been ignored, since providing a custom salt is no longer supported")?;
    }
    let mut salt = [0; 16];
    fill_securely(vm, &mut salt)?;
    match recipe {
        Recipe::Bcrypt([cost]) => Ok(crypt::bcrypt(password, 'y', cost, salt)),
        Recipe::Argon2(variant, costs @ [memory, time, threads]) => {
            let salt = STANDARD_NO_PAD.encode(salt);
            let version = Version::V0x13.into();
            let hash = Argon2Hash { variant, version, costs, salt: &salt, digest: "" };
            let digest = hash.digest_of(password, ARGON2_DIGEST_LENGTH);
            let digest = STANDARD_NO_PAD.encode(digest.map_err(|why| vm.throw_new("ValueError", why.to_string()))?);
            Ok(format!("${variant}$v={version}$m={memory},t={time},p={threads}${salt}${digest}").into())
        }
    }
}

#[builtin]
fn password_verify(#[sensitive] password: &Str, hash: &Str) -> bool {
    match Argon2Hash::read(hash) {
        Some(hash) => hash.matches(password),
        None => crypt::hash(password, hash).is_some_and(|own| equal_in_constant_time(&own, hash)),
    }
}

#[builtin]
fn password_get_info(hash: &Str) -> Array {
    let named = |names: &[(&'static str, i64)], costs: &[i64]| {
        crate::record(names.iter().zip(costs).map(|(&(name, _), &cost)| (name, cost.into())))
    };
    let (identifier, name, options) = match Recipe::of_hash(hash) {
        Some(Recipe::Bcrypt(cost)) => (Some(BCRYPT), "bcrypt", named(&BCRYPT_COST, &cost)),
        Some(Recipe::Argon2(variant, costs)) => {
            (Some(variant.as_str()), variant.as_str(), named(&ARGON2_COSTS, &costs))
        }
        None => (None, "unknown", Array::new()),
    };
    crate::record([("algo", identifier.into()), ("algoName", name.into()), ("options", options.into())])
}

#[builtin]
fn password_needs_rehash(
    vm: &mut Vm,
    hash: &Str,
    #[php("string|int|null")] algo: &Value,
    #[default(Array::new())] options: &Array,
) -> Result<bool> {
    let Some(recipe) = Recipe::requested(vm, algo, options)? else { return Ok(false) };
    let is_outdated = Argon2Hash::read(hash).is_some_and(|hash| hash.version < Version::V0x13.into());
    Ok(is_outdated || Recipe::of_hash(hash) != Some(recipe))
}

#[builtin]
fn password_algos() -> Array {
    IDENTIFIERS.into_iter().collect()
}
