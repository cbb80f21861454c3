//! Checks and changes the set of text, which may lie within arrays and objects.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Key, Kind, Object, Ref, Result, Str, Value, Vm, builtin, builtins};
use rustc_hash::FxHashSet;

use super::charset::{Charset, LATIN1, UTF8, repair_utf8};
use super::codec::Codec;
use super::detection::{candidates, source_of};
use super::settings::Settings;
use crate::ancestors::Ancestors;
use crate::running::{deprecate, warn};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        mb_check_encoding,
        mb_convert_encoding,
        mb_convert_variables,
        mb_scrub,
        utf8_encode,
        utf8_decode
    ],
    ..Library::EMPTY
};

fn is_valid_array(vm: &mut Vm, array: &Array, charset: &Charset, ancestors: &mut Ancestors) -> Result<bool> {
    let outcome = ancestors.inside(vm, array.address(), |vm, ancestors| {
        let mut is_valid = true;
        for (key, value) in array.iter() {
            if matches!(key, Key::Str(name) if !charset.is_valid(name)) {
                return Ok(false);
            }
            is_valid &= match value.kind() {
                Kind::Str(text) => charset.is_valid(text),
                Kind::Array(inner) => is_valid_array(vm, &inner.clone(), charset, ancestors)?,
                Kind::Object(_) | Kind::Resource(_) => false,
                _ => true,
            };
        }
        Ok(is_valid)
    })?;
    outcome.map_or_else(|| warn(vm, "Cannot not handle circular references").map(|()| false), Ok)
}

#[builtin]
fn mb_check_encoding(
    vm: &mut Vm,
    #[php("array|string")] value: Option<&Value>,
    encoding: Option<&Str>,
) -> Result<bool> {
    let charset = Codec::new(vm, 2, encoding)?.charset;
    match value.map(Value::kind) {
        Some(Kind::Str(text)) => Ok(charset.is_valid(text)),
        Some(Kind::Array(array)) => is_valid_array(vm, array, charset, &mut Ancestors::default()),
        _ => {
            deprecate(vm, "Calling mb_check_encoding() without argument is deprecated")?;
            Ok(vm.state::<Settings>().substitutions == 0)
        }
    }
}

/// Converts, and counts the substitutions for `mb_get_info`.
pub(super) fn convert(vm: &mut Vm, text: &Str, source: &Charset, target: Codec) -> Str {
    target.convert(text, source, &mut vm.state::<Settings>().substitutions)
}

/// Guesses the source of each string by itself.
struct Conversion {
    sources: Vec<&'static Charset>,
    target: Codec,
}

impl Conversion {
    fn of_text(&self, vm: &mut Vm, text: &Str) -> Result<Option<Str>> {
        match source_of(vm, &self.sources, std::slice::from_ref(text)) {
            Some(source) => Ok(Some(convert(vm, text, source, self.target))),
            None => warn(vm, "Unable to detect character encoding").map(|()| None),
        }
    }

    /// Gives nothing for an element that is to be left out.
    fn of_element(&self, vm: &mut Vm, value: &Value, ancestors: &mut Ancestors) -> Result<Option<Value>> {
        match value.kind() {
            Kind::Str(text) => Ok(self.of_text(vm, text)?.map(Value::from)),
            Kind::Array(array) => Ok(Some(self.of_array(vm, array, ancestors)?.into())),
            Kind::Object(_) | Kind::Resource(_) => warn(vm, "Object is not supported").map(|()| None),
            _ => Ok(Some(value.clone())),
        }
    }

    fn of_array(&self, vm: &mut Vm, array: &Array, ancestors: &mut Ancestors) -> Result<Array> {
        let outcome = ancestors.inside(vm, array.address(), |vm, ancestors| {
            let mut converted = Array::new();
            for (key, value) in array.iter() {
                let name = match key {
                    Key::Str(name) if let Some(name) = self.of_text(vm, name)? => Some(name),
                    Key::Str(_) => continue,
                    Key::Int(_) => None,
                };
                let Some(value) = self.of_element(vm, &value.copied(), ancestors)? else { continue };
                match name {
                    Some(name) if converted.get(&name).is_some() => {}
                    Some(name) => converted.insert(&name, value),
                    None => converted.insert(key, value),
                }
            }
            Ok(converted)
        })?;
        outcome.map_or_else(|| warn(vm, "Cannot convert recursively referenced values").map(|()| Array::new()), Ok)
    }
}

#[builtin]
#[returns("array|string|false")]
fn mb_convert_encoding(
    vm: &mut Vm,
    #[php("array|string")] string: &Value,
    to_encoding: &Str,
    #[php("array|string")] from_encoding: Option<&Value>,
) -> Result<Value> {
    let target = Codec::new(vm, 2, Some(to_encoding))?;
    let sources = match from_encoding {
        Some(list) => candidates(vm, 3, list)?,
        None => vec![vm.state::<Settings>().codec.charset],
    };
    let converted = Conversion { sources, target }.of_element(vm, string, &mut Ancestors::default())?;
    Ok(converted.unwrap_or(Value::FALSE))
}

/// Passes each string in variables through `change`, though not keys. Objects change in place.
struct Rewriter<F> {
    change: F,
    /// What is met a second time, and not within itself, has been changed already.
    changed_objects: FxHashSet<usize>,
    has_met_cycle: bool,
}

impl<F: FnMut(&mut Vm, &Str) -> Str> Rewriter<F> {
    fn new(change: F) -> Self {
        Self { change, changed_objects: FxHashSet::default(), has_met_cycle: false }
    }

    /// Gives nothing if the value stays as it is.
    fn value(&mut self, vm: &mut Vm, value: &Value, ancestors: &mut Ancestors) -> Result<Option<Value>> {
        let outcome = match value.kind() {
            Kind::Str(text) => Some(Some((self.change)(vm, text)).filter(|new| new != text).map(Value::from)),
            Kind::Array(array) => ancestors.inside(vm, array.address(), |vm, ancestors| {
                self.array(vm, array, ancestors).map(|changed| changed.map(Value::from))
            })?,
            Kind::Object(object) => ancestors
                .inside(vm, object.address(), |vm, ancestors| self.object(vm, object, ancestors).map(|()| None))?,
            _ => Some(None),
        };
        self.has_met_cycle |= outcome.is_none();
        Ok(outcome.flatten())
    }

    fn array(&mut self, vm: &mut Vm, array: &Array, ancestors: &mut Ancestors) -> Result<Option<Array>> {
        let mut changed = None;
        for (key, element) in array.iter() {
            if let Some(new) = self.value(vm, &element.copied(), ancestors)? {
                *changed.get_or_insert_with(|| array.clone()).entry(key) = new;
            }
        }
        Ok(changed)
    }

    fn object(&mut self, vm: &mut Vm, object: &Object, ancestors: &mut Ancestors) -> Result<()> {
        if !self.changed_objects.insert(object.address()) {
            return Ok(());
        }
        for property in jitlab_vm::Class::properties_of(object) {
            if let Some(declared) = property.declared
                && let Some(new) = self.value(vm, &property.value.copied(), ancestors)?
            {
                object.replace_slot(declared.slot, new);
            }
        }
        if let Some(added) = object.dynamic_properties().cloned()
            && let Some(new) = self.array(vm, &added, ancestors)?
        {
            object.with_dynamic_properties(|properties| *properties = new);
        }
        Ok(())
    }
}

#[builtin]
fn mb_convert_variables(
    vm: &mut Vm,
    to_encoding: &Str,
    #[php("array|string")] from_encoding: &Value,
    #[php("&mixed")] var: &Ref,
    #[php("&")] vars: &[Value],
) -> Result<OrFalse<Str>> {
    let target = Codec::new(vm, 1, Some(to_encoding))?;
    let sources = candidates(vm, 2, from_encoding)?;
    let variables: Vec<&Ref> = [var].into_iter().chain(vars.iter().filter_map(Value::as_reference)).collect();
    let mut texts = Vec::new();
    let mut collector = Rewriter::new(|_: &mut Vm, text: &Str| {
        texts.push(text.clone());
        text.clone()
    });
    for variable in &variables {
        collector.value(vm, &variable.get(), &mut Ancestors::default())?;
    }
    if collector.has_met_cycle {
        return warn(vm, "Cannot handle recursive references").map(|()| OrFalse(None));
    }
    let Some(source) = source_of(vm, &sources, &texts) else {
        return warn(vm, "Unable to detect encoding").map(|()| OrFalse(None));
    };
    let mut converter = Rewriter::new(|vm: &mut Vm, text: &Str| convert(vm, text, source, target));
    for variable in variables {
        if let Some(new) = converter.value(vm, &variable.get(), &mut Ancestors::default())? {
            vm.assign_reference(variable, new)?;
        }
    }
    Ok(OrFalse(Some(source.name.into())))
}

#[builtin]
fn mb_scrub(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<Str> {
    let codec = Codec::new(vm, 2, encoding)?;
    Ok(convert(vm, string, codec.charset, codec))
}

#[builtin]
#[deprecation("8.2", "visit the php.net documentation for various alternatives")]
fn utf8_encode(string: &Str) -> Str {
    Codec::default().convert(string, LATIN1, &mut 0)
}

#[builtin]
#[deprecation("8.2", "visit the php.net documentation for various alternatives")]
fn utf8_decode(string: &Str) -> Str {
    let repaired = Str::from(repair_utf8(string, Some('?')));
    Codec { charset: LATIN1, ..Codec::default() }.convert(&repaired, UTF8, &mut 0)
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn text_converts_between_sets_with_a_substitute_for_what_one_lacks() {
        let calls = r#"bin2hex(mb_convert_encoding("é𝄞", "UTF-16LE")), bin2hex(mb_convert_encoding("é€", "latin1",
            "UTF-8")),
            mb_detect_encoding("é"), mb_detect_encoding("\xe9", "UTF-8", true), iconv("UTF-8", "ASCII//IGNORE",
            "aéb")"#;
        assert_eq!(json_of(calls), r#"["e90034d81edd","e93f","UTF-8",false,"ab"]"#);
    }
}
