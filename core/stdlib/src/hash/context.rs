//! A hash under way, and the class `HashContext` that holds one.

use std::cell::RefCell;

use jitlab_vm::builtin::BuiltinClass;
use jitlab_vm::class::handlers::Handlers;
use jitlab_vm::{Array, Native, Object, Result, Str, Thrown, Value, Vm, builtin, builtins};

use super::algorithms::{Algorithm, Hasher, Options, start_with_secret};
use super::{KEYED, saved};
use crate::running::{deprecate, value_error, warn};

pub(super) const CLASS: BuiltinClass = BuiltinClass {
    methods: builtins![serialize, unserialize, debug_info],
    hidden_slots: 1,
    handlers: Some(&Handlers { finish_clone: Some(require_unfinished), ..Handlers::NONE }),
    ..BuiltinClass::new("HashContext", "final class HashContext { private function __construct() {} }")
};

const SHORTEST_SECRET: usize = 136;
const LONGEST_SECRET: usize = 256;
const ILL_FORMED: &str = "Incomplete or ill-formed serialization data";

/// An HMAC hashes its result again.
pub(super) struct Context {
    algorithm: &'static Algorithm,
    inner: Box<dyn Hasher>,
    outer: Option<Box<dyn Hasher>>,
}

/// `name` is the first argument of the running built-in.
pub(super) fn algorithm_argument(vm: &mut Vm, name: &Str) -> Result<&'static Algorithm> {
    Algorithm::named(name).ok_or_else(|| value_error(vm, 1, "must be a valid hashing algorithm"))
}

fn seed_of(vm: &mut Vm, seed: Option<Value>, consequence: &str) -> Result<u64> {
    match seed.map(|seed| seed.as_int()) {
        Some(None) => {
            deprecate(vm, format_args!("Passing a seed of a type other than int is deprecated because {consequence}"))?;
            Ok(0)
        }
        seed => Ok(seed.flatten().unwrap_or(0) as u64),
    }
}

fn secret_of(vm: &mut Vm, algorithm: &str, secret: &Value) -> Result<Str> {
    if secret.as_str().is_none() {
        let reason = "it implicitly converts to a string, potentially hiding bugs";
        deprecate(vm, format_args!("Passing a secret of a type other than string is deprecated because {reason}"))?;
    }
    let secret = vm.to_str(secret)?;
    let len = secret.len();
    if len < SHORTEST_SECRET {
        let message = format!("{algorithm}: Secret length must be >= {SHORTEST_SECRET} bytes, {len} bytes passed");
        return Err(vm.error(message));
    }
    if len > LONGEST_SECRET {
        warn(vm, format_args!("{algorithm}: Secret content exceeding {LONGEST_SECRET} bytes discarded"))?;
    }
    Ok(secret[..len.min(LONGEST_SECRET)].into())
}

impl Context {
    pub fn plain(vm: &mut Vm, algo: &Str, options: &Array) -> Result<Self> {
        let algorithm = algorithm_argument(vm, algo)?;
        let [seed, secret] = ["seed", "secret"].map(|name| options.get_named(name.as_bytes()).map(Value::copied));
        let inner = match (algorithm.options, secret) {
            (Options::None, _) => (algorithm.start)(0),
            (Options::Seed, _) => (algorithm.start)(seed_of(vm, seed, "it is the same as setting the seed to 0")?),
            (Options::SeedOrSecret(_), None) => (algorithm.start)(seed_of(vm, seed, "it is ignored")?),
            (Options::SeedOrSecret(_), Some(_)) if seed.is_some() => {
                let name = algorithm.name;
                return Err(vm.error(format!("{name}: Only one of seed or secret is to be passed for initialization")));
            }
            (Options::SeedOrSecret(hash), Some(secret)) => {
                start_with_secret(hash, &secret_of(vm, algorithm.name, &secret)?)
            }
        };
        Ok(Self { algorithm, inner, outer: None })
    }

    pub fn keyed(vm: &mut Vm, algo: &Str, key: &[u8]) -> Result<Self> {
        let Some(algorithm @ &Algorithm { block_size: Some(block_size), start, .. }) = Algorithm::named(algo) else {
            return Err(value_error(vm, 1, "must be a valid cryptographic hashing algorithm"));
        };
        let mut block = if key.len() > block_size { finish(start(0), key).to_vec() } else { key.to_vec() };
        block.resize(block_size, 0);
        let [inner, outer] = [0x36, 0x5c].map(|mask| {
            let mut hasher = start(0);
            hasher.update(&Vec::from_iter(block.iter().map(|byte| byte ^ mask)));
            hasher
        });
        Ok(Self { algorithm, inner, outer: Some(outer) })
    }

    pub fn duplicate(&self) -> Self {
        Self { inner: self.inner.duplicate(), outer: self.outer.as_ref().map(|outer| outer.duplicate()), ..*self }
    }

    pub fn update(&mut self, data: &[u8]) {
        self.inner.update(data);
    }

    pub fn finish(self, last: &[u8]) -> Str {
        let digest = finish(self.inner, last);
        self.outer.map_or(digest.clone(), |outer| finish(outer, &digest))
    }

    pub fn into_object(self, vm: &mut Vm) -> Result<Object> {
        let class = vm.builtin_class("HashContext");
        vm.instantiate(class).inspect(|object| self.store_in(object))
    }

    fn store_in(self, object: &Object) {
        object.set_native(Box::new(State { algorithm: self.algorithm, context: Some(self).into() }));
    }
}

fn finish(mut hasher: Box<dyn Hasher>, last: &[u8]) -> Str {
    hasher.update(last);
    hasher.digest()
}

struct State {
    algorithm: &'static Algorithm,
    /// Empty once it has given its result.
    context: RefCell<Option<Context>>,
}

impl Native for State {
    fn duplicate(&self) -> Option<Box<dyn Native>> {
        let context = self.context.borrow().as_ref().map(Context::duplicate);
        Some(Box::new(Self { algorithm: self.algorithm, context: context.into() }))
    }
}

/// `object` is the first argument of the running built-in. `work` gives nothing if the hash is finished.
pub(super) fn with_context<T>(
    vm: &mut Vm,
    object: &Object,
    work: impl FnOnce(&mut Option<Context>) -> Option<T>,
) -> Result<T> {
    let outcome = object.native::<State>().and_then(|state| work(&mut state.context.borrow_mut()));
    outcome.ok_or_else(|| vm.argument_error("TypeError", 1, "must be a valid, non-finalized HashContext"))
}

fn require_unfinished(vm: &mut Vm, original: &Object, _copy: &Object) -> Result<()> {
    let is_finished = original.native::<State>().is_some_and(|state| state.context.borrow().is_none());
    if is_finished { Err(vm.error("Cannot clone a finalized HashContext")) } else { Ok(()) }
}

fn refuse_keyed(vm: &mut Vm) -> Thrown {
    vm.throw_new("Exception", "HashContext with HASH_HMAC option cannot be serialized")
}

#[builtin("__serialize")]
fn serialize(vm: &mut Vm, this: &Object) -> Result<Array> {
    let state = this.native::<State>().ok_or_else(|| vm.error("HashContext is not initialized"))?;
    let Algorithm { name, layout, .. } = *state.algorithm;
    let context = state.context.borrow().as_ref().map(Context::duplicate);
    if context.as_ref().is_some_and(|context| context.outer.is_some()) {
        return Err(refuse_keyed(vm));
    }
    let Some(fields) = context.and_then(|context| saved::fields_of(context.algorithm, &*context.inner)) else {
        return Err(vm.throw_new("Exception", format!("HashContext for algorithm \"{name}\" cannot be serialized")));
    };
    let properties = this.dynamic_properties().cloned().unwrap_or_default();
    Ok(Array::from_iter::<[Value; 5]>([
        name.into(),
        0_i64.into(),
        fields.into(),
        layout.version().into(),
        properties.into(),
    ]))
}

#[builtin("__unserialize")]
fn unserialize(vm: &mut Vm, this: &Object, data: &Array) -> Result<()> {
    if this.native::<State>().is_some() {
        return Err(vm.throw_new("Exception", "HashContext::__unserialize called on initialized object"));
    }
    let [name, flags, fields, version, properties] =
        [0_i64, 1, 2, 3, 4].map(|index| data.get(index).map_or(Value::NULL, Value::copied));
    let (Some(name), Some(flags), Some(version), Some(properties)) =
        (name.as_str(), flags.as_int(), version.as_int(), properties.as_array())
    else {
        return Err(vm.throw_new("Exception", ILL_FORMED));
    };
    if flags & KEYED != 0 {
        return Err(refuse_keyed(vm));
    }
    let algorithm = Algorithm::named(name).ok_or_else(|| vm.throw_new("Exception", "Unknown hash algorithm"))?;
    let fields = fields.as_array().filter(|_| version == algorithm.layout.version()).ok_or(saved::BAD_DATA);
    let inner = fields.and_then(|fields| saved::hasher_from(algorithm, fields));
    let inner = inner.map_err(|code| vm.throw_new("Exception", format!("{ILL_FORMED} (\"{name}\" code {code})")))?;
    Context { algorithm, inner, outer: None }.store_in(this);
    for (name, value) in properties.iter() {
        vm.set_property(this, &name.to_str(), value.copied())?;
    }
    Ok(())
}

#[builtin("__debugInfo")]
fn debug_info(this: &Object) -> Array {
    crate::record(this.native::<State>().map(|state| ("algo", state.algorithm.name.into())))
}
