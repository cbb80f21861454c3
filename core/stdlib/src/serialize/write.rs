//! Serializes a value.

use jitlab_runtime::number;
use jitlab_vm::class::members::lazy;
use jitlab_vm::{Array, Class, Function, Key, Kind, Object, Ref, Result, Str, Value, Vm};
use rustc_hash::FxHashMap;

use super::protocol::{Protocol, not_allowed};
use super::{Lent, incomplete, lend};
use crate::ancestors::Ancestors;
use crate::language::dump::{case_name, float_precision};
use crate::running::warn;

/// What a call shares with the calls that `Serializable::serialize` makes.
#[derive(Default)]
struct Table {
    /// How many values have been written.
    count: i64,
    /// Objects and references by address.
    written: FxHashMap<usize, Written>,
}

struct Written {
    /// Nothing for an object that chose to be written as null.
    number: Option<i64>,
    /// Keeps another from taking its address.
    _value: Value,
}

/// An array's keys are written as they are, and an object's always as strings.
#[derive(Clone, Copy, PartialEq)]
enum Keys {
    Mixed,
    Names,
}

pub(crate) struct Writer<'a> {
    vm: &'a mut Vm,
    pub text: Str,
    table: Table,
    depth: usize,
    /// The addresses of the arrays being written that were reached through a reference that nothing shares.
    open: Ancestors,
}

impl<'a> Writer<'a> {
    /// Gives the text that `work` writes.
    pub fn run(vm: &'a mut Vm, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<Str> {
        let lent = vm.state::<Lent<Table>>().0.take();
        let is_inner = lent.is_some();
        let table = lent.unwrap_or_default();
        let mut writer = Self { vm, text: Str::empty(), table, depth: 0, open: Ancestors::default() };
        let outcome = work(&mut writer);
        if is_inner {
            writer.vm.state::<Lent<Table>>().0 = Some(writer.table);
        }
        outcome.map(|()| writer.text)
    }

    fn number(&mut self, before: &[u8], number: i64, after: &[u8]) {
        self.text.push_bytes(before);
        number::with_int_digits(number, |digits| self.text.push_bytes(digits));
        self.text.push_bytes(after);
    }

    /// `after` starts with the closing quote.
    fn quoted(&mut self, before: &[u8], text: &[u8], after: &[u8]) {
        self.number(before, text.len() as i64, b":\"");
        self.text.push_bytes(text);
        self.text.push_bytes(after);
    }

    pub fn value(&mut self, value: &Value) -> Result<()> {
        let identity = value.dereferenced().as_object().map(Object::address).or(value.as_reference().map(Ref::address));
        let Some(address) = identity else {
            self.table.count += 1;
            return self.contents(value);
        };
        let is_reference = value.as_reference().is_some();
        match self.table.written.get(&address).map(|written| written.number) {
            Some(Some(number)) if is_reference => self.number(b"R:", number, b";"),
            Some(Some(number)) => {
                self.table.count += 1;
                self.number(b"r:", number, b";");
            }
            Some(None) => self.value(&Value::NULL)?,
            None => {
                self.table.count += 1;
                // A method may change what the reference holds.
                let plain = value.copied();
                let held = if plain.as_object().is_some() { plain.clone() } else { value.clone() };
                self.table.written.insert(address, Written { number: Some(self.table.count), _value: held });
                self.contents(&plain)?;
            }
        }
        Ok(())
    }

    fn contents(&mut self, value: &Value) -> Result<()> {
        match value.kind() {
            Kind::Null => self.text.push_bytes(b"N;"),
            Kind::Bool(truth) => self.text.push_bytes(if truth { b"b:1;" } else { b"b:0;" }),
            Kind::Int(int) => self.number(b"i:", int, b";"),
            Kind::Resource(_) => self.text.push_bytes(b"i:0;"),
            Kind::Float(float) => {
                let digits = number::format_float(float, float_precision(self.vm));
                [b"d:", digits.as_bytes(), b";"].into_iter().for_each(|part| self.text.push_bytes(part));
            }
            Kind::Str(text) => self.quoted(b"s:", text, b"\";"),
            Kind::Array(array) => {
                self.text.push_bytes(b"a:");
                self.entries(array, Keys::Mixed)?;
            }
            Kind::Object(object) => self.object(object)?,
        }
        Ok(())
    }

    fn entries(&mut self, entries: &Array, keys: Keys) -> Result<()> {
        self.vm.check_recursion(self.depth)?;
        self.depth += 1;
        self.number(b"", entries.len() as i64, b":{");
        for (key, value) in entries.iter() {
            match key {
                Key::Str(name) => self.quoted(b"s:", name, b"\";"),
                Key::Int(index) if keys == Keys::Mixed => self.number(b"i:", index, b";"),
                Key::Int(_) => self.quoted(b"s:", &key.to_str(), b"\";"),
            }
            self.element(entries, value)?;
        }
        self.depth -= 1;
        self.text.push(b'}');
        Ok(())
    }

    /// A reference that nothing shares gets no number, so a cycle through one is cut with null.
    fn element(&mut self, container: &Array, element: &Value) -> Result<()> {
        if element.as_reference().is_none_or(|reference| reference.ref_count() > 1) {
            return self.value(element);
        }
        let value = element.copied();
        let Some(address) = value.as_array().map(Array::address) else { return self.value(&value) };
        if address == container.address() || !self.open.enter(address) {
            return self.value(&Value::NULL);
        }
        self.value(&value)?;
        self.open.leave(address);
        Ok(())
    }

    fn object(&mut self, object: &Object) -> Result<()> {
        let class = Class::of(object);
        if let Some(case) = case_name(object) {
            self.quoted(b"E:", &[&class.name[..], b":", case].concat(), b"\";");
            return Ok(());
        }
        let protocol = Protocol::of(self.vm, class);
        if !protocol.can_be_written {
            return Err(not_allowed(self.vm, "Serialization", class));
        }
        if let Some(method) = protocol.serialize {
            let Ok(state) = self.vm.call_on(object, method, [])?.into_dereferenced().into_array() else {
                return Err(self.vm.type_error(format!("{}::__serialize() must return an array", class.name)));
            };
            return self.named_entries(&class.name, &state, Keys::Mixed);
        }
        if protocol.is_custom {
            return self.custom(object);
        }
        if let Some(sleep) = protocol.sleep {
            return self.sleeping(object, sleep);
        }
        let mut properties = self.properties(object)?;
        if protocol.is_incomplete {
            let name = incomplete::missing_class(object).unwrap_or_else(|| class.name.to_str());
            properties.remove(&Str::from(incomplete::NAME_PROPERTY));
            return self.named_entries(&name, &properties, Keys::Names);
        }
        self.named_entries(&class.name, &properties, Keys::Names)
    }

    fn named_entries(&mut self, class: &[u8], entries: &Array, keys: Keys) -> Result<()> {
        self.quoted(b"O:", class, b"\":");
        self.entries(entries, keys)
    }

    fn properties(&mut self, object: &Object) -> Result<Array> {
        if !lazy::skips_initialization_on_serialize(object) {
            self.vm.initialize_lazy(object)?;
        }
        Ok(self.vm.to_array(&object.into()))
    }

    /// An object whose `__sleep` chooses among its properties.
    fn sleeping(&mut self, object: &Object, sleep: &'static Function) -> Result<()> {
        let class = Class::of(object);
        let Ok(names) = self.vm.call_on(object, sleep, [])?.into_dereferenced().into_array() else {
            self.text.push_bytes(b"N;");
            return self.warn_about_names(class);
        };
        let all = self.properties(object)?;
        let mut chosen = Array::new();
        for name in names.values().map(Value::copied) {
            if name.as_str().is_none() {
                self.warn_about_names(class)?;
            }
            let name = self.vm.to_str(&name)?;
            // An ancestor's private property can only be named in full.
            let declared = class.property_named(&name).filter(|property| !property.is_static());
            let key = declared.map_or(&name, |property| &*property.key_in_array);
            match all.get(key) {
                Some(_) if chosen.get(key).is_some() => {
                    warn(self.vm, format_args!("\"{name}\" is returned from __sleep() multiple times"))?;
                }
                Some(value) => chosen.insert(key, value.clone()),
                None if declared.is_some_and(|property| property.ty.is_some() && !property.is_virtual()) => {}
                None => {
                    warn(
                        self.vm,
                        format_args!("\"{name}\" returned as member variable from __sleep() but does not exist"),
                    )?;
                }
            }
        }
        drop(all);
        self.named_entries(&class.name, &chosen, Keys::Names)
    }

    fn warn_about_names(&mut self, class: &Class) -> Result<()> {
        let complaint = "should return an array only containing the names of instance-variables to serialize";
        warn(self.vm, format_args!("{}::__sleep() {complaint}", class.name))
    }

    /// An object that implements `Serializable`.
    fn custom(&mut self, object: &Object) -> Result<()> {
        let name = &Class::of(object).name;
        let payload = lend(self.vm, &mut self.table, |vm| vm.call_method(object, "serialize", []))?;
        match payload.kind() {
            Kind::Null => {
                self.table.written.entry(object.address()).and_modify(|written| written.number = None);
                self.text.push_bytes(b"N;");
            }
            Kind::Str(payload) => {
                self.quoted(b"C:", name, b"\":");
                self.number(b"", payload.len() as i64, b":{");
                self.text.push_bytes(payload);
                self.text.push(b'}');
            }
            _ => {
                return Err(self
                    .vm
                    .throw_new("Exception", format!("{name}::serialize() must return a string or NULL")));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn repeats_are_numbered() {
        let code = r#"
            enum E { case A; }
            class C { protected $kept = 0.1; private $lost; function __sleep() { return ["kept"]; } }
            $object = new C;
            $list = [$object, $object, "x", E::A, null];
            $list[] = &$list[2];
            echo json_encode(serialize($list));
            try { serialize(fn () => 1); } catch (Exception $error) { echo $error->getMessage(); }
        "#;
        assert_eq!(
            php(code),
            r#""a:6:{i:0;O:1:\"C\":1:{s:7:\"\u0000*\u0000kept\";d:0.1;}i:1;r:2;i:2;s:1:\"x\";i:3;E:3:\"E:A\";i:4;N;i:5;R:5;}"Serialization of 'Closure' is not allowed"#
        );
    }

    #[test]
    fn a_lazy_object_is_initialized_before_it_is_written() {
        let code = "class A { public $a; }
            $ghost = fn () => new ReflectionClass('A')->newLazyGhost(function ($object) { $object->a = 1; });
            echo serialize($ghost()), json_encode($ghost());";
        assert_eq!(php(code), r#"O:1:"A":1:{s:1:"a";i:1;}{"a":1}"#);
    }
}
