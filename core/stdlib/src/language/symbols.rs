//! Reaches variables and constants by name.

use jitlab_vm::builtin::Library;
use jitlab_vm::class::introspection::Annotated;
use jitlab_vm::{Array, Key, Kind, Ref, Result, Str, Symbols, Value, Vm, builtin, builtins, type_name};
use rustc_hash::FxHashMap;

use crate::ancestors::Ancestors;
use crate::array::elements::not_an_array;
use crate::define_all;
use crate::extensions::{Extension, Member};
use crate::running::{has_arguments, running_name, value_error};

const OVERWRITE: i64 = 0;
const SKIP: i64 = 1;
const PREFIX_SAME: i64 = 2;
const PREFIX_ALL: i64 = 3;
const PREFIX_INVALID: i64 = 4;
const PREFIX_IF_EXISTS: i64 = 5;
const IF_EXISTS: i64 = 6;
const REFS: i64 = 256;

fn caller_variables(vm: &mut Vm) -> Result<Symbols> {
    vm.local_symbols().ok_or_else(|| vm.error(format!("Cannot call {}() dynamically", running_name(vm))))
}

#[builtin]
fn get_defined_vars(vm: &mut Vm) -> Result<Array> {
    Ok(caller_variables(vm)?.to_array())
}

struct Compaction {
    variables: Symbols,
    found: Array,
    open_arrays: Ancestors,
}

impl Compaction {
    fn add(&mut self, vm: &mut Vm, names: &Value, argument: usize) -> Result<()> {
        match names.kind() {
            Kind::Str(name) => {
                let this = || vm.user_frame()?.this.as_object().filter(|_| **name == *b"this").map(Value::from);
                match self.variables.get(name).or_else(this) {
                    Some(value) => self.found.insert(name, value),
                    None if **name == *b"this" => {}
                    None => vm.warn(format!("compact(): Undefined variable ${name}"))?,
                }
            }
            Kind::Array(list) if self.open_arrays.contains(list.address()) => {
                return Err(vm.error("Recursion detected"));
            }
            Kind::Array(list) => {
                vm.check_recursion(self.open_arrays.depth())?;
                self.open_arrays.enter(list.address());
                list.values().try_for_each(|name| self.add(vm, &name.copied(), argument))?;
                self.open_arrays.leave(list.address());
            }
            _ => vm.warn(format!(
                "compact(): Argument #{argument} must be string or array of strings, {} given",
                type_name(names)
            ))?,
        }
        Ok(())
    }
}

#[builtin]
fn compact(vm: &mut Vm, #[shown("")] var_name: &Value, #[shown("")] var_names: &[Value]) -> Result<Array> {
    let mut compaction =
        Compaction { variables: caller_variables(vm)?, found: Array::new(), open_arrays: Ancestors::default() };
    for (index, names) in [var_name].into_iter().chain(var_names).enumerate() {
        compaction.add(vm, names, index + 1)?;
    }
    Ok(compaction.found)
}

fn is_identifier(name: &[u8]) -> bool {
    name.first().is_some_and(|first| !first.is_ascii_digit())
        && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80)
}

#[builtin]
fn extract(
    vm: &mut Vm,
    #[php("&?")]
    #[shown("array")]
    array: &Ref,
    #[default(OVERWRITE)]
    #[spelled("EXTR_OVERWRITE")]
    flags: i64,
    prefix: Option<&Str>,
) -> Result<i64> {
    if let Err(other) = array.get().into_array() {
        return Err(not_an_array(vm, 1, &other));
    }
    let (binds, flags) = (flags & REFS != 0, flags & !REFS);
    if !(OVERWRITE..=IF_EXISTS).contains(&flags) {
        return Err(value_error(vm, 2, "must be a valid extract type"));
    }
    if (PREFIX_SAME..=PREFIX_IF_EXISTS).contains(&flags) && prefix.is_none() {
        return Err(value_error(vm, 3, "is required when using this extract type"));
    }
    let prefix = prefix.map_or(&[][..], |prefix| prefix);
    if !prefix.is_empty() && !is_identifier(prefix) {
        return Err(value_error(vm, 3, "must be a valid identifier"));
    }
    let (variables, mut count) = (caller_variables(vm)?, 0);
    let mut entries = array.get().into_array().unwrap_or_default();
    if binds {
        let mut bound = Array::new();
        entries.iter().for_each(|(key, value)| bound.insert(key, value.clone().make_reference()));
        array.replace((&bound).into());
        entries = bound;
    }
    for (key, value) in entries.iter() {
        let name = key.to_str();
        let (exists, is_this) = (variables.get(&name).is_some(), *name == *b"this");
        let takes_prefix = match flags {
            PREFIX_ALL if !name.is_empty() => true,
            PREFIX_INVALID => is_this || !is_identifier(&name),
            _ if matches!(key, Key::Int(_)) => continue,
            SKIP if exists || is_this => continue,
            IF_EXISTS | PREFIX_IF_EXISTS if !exists => continue,
            PREFIX_SAME | PREFIX_IF_EXISTS => exists || is_this,
            _ => false,
        };
        let name = if takes_prefix { Str::concat(&[prefix, b"_", &name]) } else { name };
        if *name == *b"this" {
            return Err(vm.error("Cannot re-assign $this"));
        }
        if is_identifier(&name) {
            if binds {
                variables.replace(&name, value.clone());
            } else {
                vm.assign_symbol(&variables, &name, value.copied())?;
            }
            count += 1;
        }
    }
    Ok(count)
}

/// Splits `Class::NAME`.
fn class_and_member(name: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memmem::rfind(name, b"::").map(|at| (&name[..at], &name[at + 2..]))
}

/// The constants that the compiler treats as literals, in any case.
pub(crate) const LITERALS: [(&str, Value); 3] = [("TRUE", Value::TRUE), ("FALSE", Value::FALSE), ("NULL", Value::NULL)];

pub(crate) fn global_constant(vm: &mut Vm, name: &[u8]) -> Option<Value> {
    let literal = || LITERALS.into_iter().find(|(word, _)| name.eq_ignore_ascii_case(word.as_bytes()));
    vm.constant(name).map(|constant| constant.value().clone()).or_else(|| Some(literal()?.1))
}

#[builtin]
fn define(vm: &mut Vm, constant_name: &Str, value: &Value, #[default(false)] case_insensitive: bool) -> Result<bool> {
    if class_and_member(constant_name).is_some() {
        return Err(value_error(vm, 1, "cannot be a class constant"));
    }
    if case_insensitive {
        vm.warn(
            "define(): Argument #3 ($case_insensitive) is ignored since declaration of case-insensitive constants \
             is no longer supported",
        )?;
    }
    if global_constant(vm, constant_name).is_some() || **constant_name == *b"__COMPILER_HALT_OFFSET__" {
        vm.warn(format!("Constant {constant_name} already defined, this will be an error in PHP 9"))?;
        return Ok(false);
    }
    let value = without_references(vm, value, &mut Ancestors::default())?;
    let (name, file) = (constant_name.clone(), vm.location().0);
    vm.state::<DefinedByCall>().0.push(UserConstant { name, file, annotated: None });
    Ok(vm.define(constant_name, value))
}

#[derive(Clone)]
pub(crate) struct UserConstant {
    /// As it was written.
    pub name: Str,
    pub file: Str,
    pub annotated: Option<Annotated>,
}

#[derive(Default)]
struct DefinedByCall(Vec<UserConstant>);

/// The constants that the program has defined, by the address of each one's value.
pub(crate) fn user_constants(vm: &mut Vm) -> FxHashMap<*const Value, UserConstant> {
    let declared = vm.constant_statements().into_iter().filter_map(|statement| {
        let file = statement.context.file()?.clone();
        Some(UserConstant { name: statement.name.into(), file, annotated: statement.annotated })
    });
    let mut constants = FxHashMap::default();
    for constant in vm.state::<DefinedByCall>().0.clone().into_iter().chain(declared) {
        if let Some(defined) = vm.constant(&constant.name) {
            constants.entry(std::ptr::from_ref(defined.value())).or_insert(constant);
        }
    }
    constants
}

#[builtin]
fn get_defined_constants(vm: &mut Vm, #[default(false)] categorize: bool) -> Array {
    let written = user_constants(vm);
    let mut all = crate::record(LITERALS);
    let mut user = Array::new();
    for (name, value) in vm.defined_constants() {
        match written.get(&std::ptr::from_ref(value)) {
            Some(constant) if categorize => user.insert(&constant.name, value.clone()),
            own => all.insert(own.map_or(&name, |constant| &constant.name), value.clone()),
        }
    }
    if !categorize {
        return all;
    }
    let mut categories = vec![Array::new(); Extension::all().len()];
    for (name, value) in all.iter() {
        let owner = Extension::owning(vm, Member::Constant, &name.to_str()).unwrap_or(Extension::core());
        categories[owner.number()].insert(name, value.clone());
    }
    let categories = Extension::all().iter().map(|extension| extension.name).zip(categories).chain([("user", user)]);
    crate::record(categories.filter(|(_, list)| !list.is_empty()).map(|(name, list)| (name, list.into())))
}

#[builtin]
fn get_defined_functions(vm: &mut Vm, #[default(true)] _exclude_disabled: bool) -> Result<Array> {
    if has_arguments(vm) {
        vm.deprecated("get_defined_functions(): The $exclude_disabled parameter has no effect since PHP 8.0")?;
    }
    let mut functions = Array::new();
    functions.insert_named("internal", Array::from_iter(vm.builtin_function_names()));
    functions.insert_named("user", Array::from_iter(vm.user_function_names()));
    Ok(functions)
}

/// A constant must not change when a variable does.
fn without_references(vm: &mut Vm, value: &Value, open_arrays: &mut Ancestors) -> Result<Value> {
    let Kind::Array(array) = value.kind() else { return Ok(value.copied()) };
    if open_arrays.contains(array.address()) {
        return Err(value_error(vm, 2, "cannot be a recursive array"));
    }
    vm.check_recursion(open_arrays.depth())?;
    open_arrays.enter(array.address());
    let mut copy = Array::new();
    for (key, element) in array.iter() {
        copy.insert(key, without_references(vm, element, open_arrays)?);
    }
    open_arrays.leave(array.address());
    Ok(copy.into())
}

#[builtin]
fn defined(vm: &mut Vm, constant_name: &Str) -> Result<bool> {
    let Some((class, member)) = class_and_member(constant_name) else {
        return Ok(global_constant(vm, constant_name).is_some());
    };
    let class = match vm.relative_class(class) {
        None => vm.find_class(&class.into(), true)?,
        relative => relative,
    };
    let class = class.filter(|class| class.kind != jitlab_vm::ClassKind::Trait);
    let constant = class.and_then(|class| class.constants.get(member));
    Ok(constant.is_some_and(|constant| constant.class.shows(constant.visibility, vm.scope())))
}

#[builtin]
fn constant(vm: &mut Vm, name: &Str) -> Result<Value> {
    let Some((class, member)) = class_and_member(name) else {
        vm.constant(name).map(|constant| vm.read_constant(constant)).transpose()?;
        return global_constant(vm, name).ok_or_else(|| vm.error(format!("Undefined constant \"{name}\"")));
    };
    let class = vm.relative_class(class).map_or_else(|| vm.class(&class.into()), Ok)?;
    vm.class_constant(class, member).cloned()
}

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        get_defined_vars,
        compact,
        extract,
        define,
        defined,
        constant,
        get_defined_constants,
        get_defined_functions
    ],
    start: |engine| {
        define_all(
            engine,
            &[
                ("EXTR_OVERWRITE", OVERWRITE),
                ("EXTR_SKIP", SKIP),
                ("EXTR_PREFIX_SAME", PREFIX_SAME),
                ("EXTR_PREFIX_ALL", PREFIX_ALL),
                ("EXTR_PREFIX_INVALID", PREFIX_INVALID),
                ("EXTR_PREFIX_IF_EXISTS", PREFIX_IF_EXISTS),
                ("EXTR_IF_EXISTS", IF_EXISTS),
                ("EXTR_REFS", REFS),
            ],
        );
    },
    ..Library::EMPTY
};

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn extract_follows_its_flags() {
        let code = r#"
            function f($a) {
                echo extract(["a" => 2, "b" => 3, "no good" => 4], EXTR_SKIP), extract(["a" => 5, 6], EXTR_PREFIX_ALL, "p");
                echo extract(["b" => 7, "c" => 8], EXTR_PREFIX_SAME, "q"), json_encode(compact("a", ["b", ["c", "p_a", "p_0", "q_b"]]));
            }
            f(1);
        "#;
        assert_eq!(php(code), r#"122{"a":1,"b":3,"c":8,"p_a":5,"p_0":6,"q_b":7}"#);
    }

    #[test]
    fn extract_can_bind_variables_to_elements() {
        let code = r#"
            $copy = $source = ["a" => 1];
            extract($source, EXTR_REFS);
            $a++;
            echo json_encode([$source, $copy]);
        "#;
        assert_eq!(php(code), r#"[{"a":2},{"a":1}]"#);
    }

    #[test]
    fn a_constant_does_not_follow_a_reference() {
        let code = r#"
            $x = 1;
            define("A", [[&$x]]);
            $x = 2;
            class C { const B = 3; private const HIDDEN = 4; }
            echo json_encode([constant("A"), constant("C::B"), defined("C::HIDDEN"), defined("TRUE"), @define("A", 0)]);
        "#;
        assert_eq!(php(code), "[[[1]],3,false,true,false]");
    }
}
