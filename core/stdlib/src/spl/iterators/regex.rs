//! `RegexIterator` and `RecursiveRegexIterator`, which filter and transform by the `preg_` functions.

use jitlab_vm::builtin::{BuiltinClass, methods};
use jitlab_vm::{Array, Object, Ref, Result, Str, Value, Vm};

use super::outer::{self, CURRENT, KEY, Outer, outer_receiver};
use crate::running::{delegate_to, value_error};
use crate::spl::state::HiddenSlots;

const PATTERN: usize = outer::SLOT_COUNT;
const MODE: usize = PATTERN + 1;
const FLAGS: usize = PATTERN + 2;
const PREG_FLAGS: usize = PATTERN + 3;
/// The property `$replacement`.
const REPLACEMENT: usize = PATTERN + 4;

const USE_KEY: i64 = 1;
const INVERT_MATCH: i64 = 2;

const MATCH: i64 = 0;
const GET_MATCH: i64 = 1;
const ALL_MATCHES: i64 = 2;
const SPLIT: i64 = 3;
const REPLACE: i64 = 4;

const NO_LIMIT: i64 = -1;

pub(super) const REGEX: BuiltinClass = BuiltinClass {
    methods: Regex::METHODS,
    hidden_slots: REPLACEMENT,
    ..BuiltinClass::new(
        "RegexIterator",
        "class RegexIterator extends FilterIterator {
            const int USE_KEY = 1, INVERT_MATCH = 2;
            const int MATCH = 0, GET_MATCH = 1, ALL_MATCHES = 2, SPLIT = 3, REPLACE = 4;
            public ?string $replacement = null;
        }",
    )
};

pub(super) const RECURSIVE_REGEX: BuiltinClass = BuiltinClass {
    methods: Regex::RECURSIVE_METHODS,
    ..BuiltinClass::new(
        "RecursiveRegexIterator",
        "class RecursiveRegexIterator extends RegexIterator implements RecursiveIterator {}",
    )
};

fn require_mode(vm: &mut Vm, argument: usize, mode: i64) -> Result<()> {
    let complaint = "must be RegexIterator::MATCH, RegexIterator::GET_MATCH, RegexIterator::ALL_MATCHES, \
                     RegexIterator::SPLIT, or RegexIterator::REPLACE";
    if (MATCH..=REPLACE).contains(&mode) { Ok(()) } else { Err(value_error(vm, argument, complaint)) }
}

outer_receiver!(Regex);

impl Regex {
    /// Tells whether the subject matches. Most modes also replace the current value, or the key that was the subject.
    fn apply(&self, vm: &mut Vm, subject: Value, subject_slot: usize) -> Result<bool> {
        let (this, output) = (self.object(), Ref::new(Value::NULL));
        let (pattern, flags) = (this.value_in(PATTERN), self.get_preg_flags().into());
        match self.get_mode() {
            MATCH => Ok(delegate_to(vm, "preg_match", [pattern, subject])?.is_truthy()),
            mode @ (GET_MATCH | ALL_MATCHES) => {
                let function = if mode == GET_MATCH { "preg_match" } else { "preg_match_all" };
                let count = delegate_to(vm, function, [pattern, subject, (&output).into(), flags])?;
                this.put(CURRENT, output.get());
                Ok(count.is_truthy())
            }
            SPLIT => {
                let pieces = delegate_to(vm, "preg_split", [pattern, subject, NO_LIMIT.into(), flags])?;
                let was_split = pieces.as_array().map_or(0, Array::len) > 1;
                this.put(CURRENT, pieces);
                Ok(was_split)
            }
            _ => {
                let replacement = vm.to_str(&this.value_in(REPLACEMENT).into_dereferenced())?.into();
                let arguments = [pattern, replacement, subject, NO_LIMIT.into(), (&output).into()];
                this.put(subject_slot, delegate_to(vm, "preg_replace", arguments)?);
                Ok(output.get().is_truthy())
            }
        }
    }
}

#[methods(METHODS)]
impl Regex {
    #[php("__construct")]
    fn construct(
        vm: &mut Vm,
        this: &Object,
        #[php("Iterator")] iterator: &Object,
        pattern: &Str,
        #[default(MATCH)] mode: i64,
        #[default(0_i64)] flags: i64,
        #[default(0_i64)] preg_flags: i64,
    ) -> Result<()> {
        require_mode(vm, 3, mode)?;
        // This only compiles the pattern.
        let compile = |vm: &mut Vm| delegate_to(vm, "preg_grep", [pattern.into(), Array::new().into()]);
        vm.throwing_on_warning("InvalidArgumentException", compile)?;
        Outer::initialize(vm, this, Some(iterator))?;
        this.put(PATTERN, pattern);
        this.put(MODE, mode);
        this.put(FLAGS, flags);
        this.put(PREG_FLAGS, preg_flags);
        Ok(())
    }

    fn accept(&self, vm: &mut Vm) -> Result<bool> {
        let slot = if self.get_flags() & USE_KEY != 0 { KEY } else { CURRENT };
        let subject = self.object().value_in(slot);
        let has_pattern = self.object().slots()[PATTERN].as_str().is_some();
        if !self.valid() || !has_pattern || (slot == CURRENT && subject.as_array().is_some()) {
            return Ok(false);
        }
        let subject = vm.to_str(&subject)?;
        Ok(self.apply(vm, subject.into(), slot)? != (self.get_flags() & INVERT_MATCH != 0))
    }

    fn get_mode(&self) -> i64 {
        self.object().int_in(MODE)
    }

    fn set_mode(&self, vm: &mut Vm, mode: i64) -> Result<()> {
        require_mode(vm, 1, mode).map(|()| self.object().put(MODE, mode))
    }

    fn get_flags(&self) -> i64 {
        self.object().int_in(FLAGS)
    }

    fn set_flags(&self, flags: i64) {
        self.object().put(FLAGS, flags);
    }

    fn get_regex(&self) -> Str {
        self.object().str_in(PATTERN)
    }

    fn get_preg_flags(&self) -> i64 {
        self.object().int_in(PREG_FLAGS)
    }

    fn set_preg_flags(&self, preg_flags: i64) {
        self.object().put(PREG_FLAGS, preg_flags);
    }
}

#[methods(RECURSIVE_METHODS)]
impl Regex {
    #[php("__construct")]
    fn construct_recursive(
        vm: &mut Vm,
        this: &Object,
        #[php("RecursiveIterator")] iterator: &Object,
        pattern: &Str,
        #[default(MATCH)] mode: i64,
        #[default(0_i64)] flags: i64,
        #[default(0_i64)] preg_flags: i64,
    ) -> Result<()> {
        Self::construct(vm, this, iterator, pattern, mode, flags, preg_flags)
    }

    #[php("accept")]
    fn accept_children_too(&self, vm: &mut Vm) -> Result<bool> {
        self.current().as_array().map_or_else(|| self.accept(vm), |children| Ok(!children.is_empty()))
    }

    #[returns("bool")]
    fn has_children(&self, vm: &mut Vm) -> Result<Value> {
        self.call_inner(vm, "haschildren", [])
    }

    #[returns("RecursiveRegexIterator")]
    fn get_children(&self, vm: &mut Vm) -> Result<Object> {
        self.wrap_children(vm, [PATTERN, MODE, FLAGS, PREG_FLAGS].map(|slot| self.object().value_in(slot)))
    }
}
