//! The methods that every enum has, and the table of a backed enum's values.

use jitlab_bytecode::TypeDecl;
use jitlab_runtime::{Array, Key, Value};

use crate::builtin::Builtin;
use crate::{Class, Result, Type, Vm, builtin, builtins, type_name};

const NAME_SLOT: usize = 0;
const VALUE_SLOT: usize = 1;

pub(super) fn methods(is_backed: bool) -> &'static [Builtin] {
    static METHODS: &[Builtin] = builtins![cases, from, try_from];
    if is_backed { METHODS } else { &METHODS[..1] }
}

fn backing_type(class: &'static Class) -> &'static Type {
    class.slots[VALUE_SLOT].and_then(|property| property.ty.as_ref()).expect("the enum is backed")
}

fn key(value: &Value) -> Option<Key<'_>> {
    value.as_int().map(Key::Int).or(value.as_str().map(Key::Str))
}

fn case_slot(case: &Value, slot: usize) -> &Value {
    &case.as_object().expect("a case is an object").slots()[slot]
}

impl Vm {
    fn cases_of(&mut self, class: &'static Class) -> Result<Vec<&'static Value>> {
        class.constants.values().filter(|constant| constant.is_case()).map(|case| self.constant_value(case)).collect()
    }

    /// The cases of a backed enum by their values, which must be distinct and of the right type.
    pub(super) fn index_cases(&mut self, class: &'static Class) -> Result<Array> {
        let (mut table, TypeDecl { types, text, .. }) = (Array::new(), backing_type(class).decl);
        for case in self.cases_of(class)? {
            let value = case_slot(case, VALUE_SLOT);
            let Some(key) = key(value).filter(|_| types.bits() & value.tag().bit() != 0) else {
                let given = type_name(value);
                return Err(self.type_error(format!("Enum case type {given} does not match enum backing type {text}")));
            };
            if let Some(earlier) = table.get(key) {
                let [first, second] = [earlier, case].map(|case| case_slot(case, NAME_SLOT).as_str().cloned());
                let (name, first, second) = (&class.name, first.unwrap_or_default(), second.unwrap_or_default());
                return Err(self.error(format!("Duplicate value in enum {name} for cases {first} and {second}")));
            }
            table.insert(key, case.clone());
        }
        Ok(table)
    }
}

fn called_enum(vm: &Vm) -> &'static Class {
    vm.frames().next().and_then(|frame| frame.function.scope).expect("an enum's method is running")
}

#[builtin("static cases")]
fn cases(vm: &mut Vm) -> Result<Array> {
    Ok(vm.cases_of(called_enum(vm))?.into_iter().cloned().collect())
}

/// The case with this value, and the value as the backing type.
fn find_case(vm: &mut Vm, value: &Value) -> Result<(Option<Value>, Value)> {
    let (class, mut value) = (called_enum(vm), value.clone());
    let backing = backing_type(class);
    if !vm.conform(backing, &mut value, vm.caller_is_strict())? {
        let complaint = format!("must be of type {}, {} given", backing.decl.text, type_name(&value));
        return Err(vm.argument_error("TypeError", 1, complaint));
    }
    vm.initialize_class(class)?;
    let cases = vm.declared(class.members).map(|members| &members.cases);
    Ok((cases.zip(key(&value)).and_then(|(cases, key)| cases.get(key)).cloned(), value))
}

#[builtin("static from")]
#[returns("static")]
fn from(vm: &mut Vm, #[php("string|int")] value: &Value) -> Result<Value> {
    let (case, value) = find_case(vm, value)?;
    case.ok_or_else(|| {
        let shown = value.as_str().map_or_else(|| (value.payload() as i64).to_string(), |text| format!("\"{text}\""));
        vm.throw_new("ValueError", format!("{shown} is not a valid backing value for enum {}", called_enum(vm).name))
    })
}

#[builtin("static tryFrom")]
#[returns("?static")]
fn try_from(vm: &mut Vm, #[php("string|int")] value: &Value) -> Result<Option<Value>> {
    Ok(find_case(vm, value)?.0)
}
