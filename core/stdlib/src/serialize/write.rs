//! Serializes a value.

use jitlab_runtime::number;
use jitlab_vm::{Array, Class, Key, Kind, Object, Ref, Result, Str, Value, Vm};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{INCOMPLETE_CLASS, INCOMPLETE_NAME, method, require_serializable};
use crate::language::dump::{case_name, float_precision};

struct Writer<'a> {
    vm: &'a mut Vm,
    text: Str,
    count: i64,
    depth: usize,
    /// The addresses of the arrays being written that were reached through a reference that nothing shares.
    open: FxHashSet<usize>,
    /// The numbers of objects and references by address. Each is kept alive, so that no other takes its address.
    written: FxHashMap<usize, (i64, Value)>,
}

pub(super) fn write(vm: &mut Vm, value: &Value) -> Result<Str> {
    let mut writer = Writer {
        vm,
        text: Str::empty(),
        count: 0,
        depth: 0,
        open: FxHashSet::default(),
        written: FxHashMap::default(),
    };
    writer.value(value.copied())?;
    Ok(writer.text)
}

impl Writer<'_> {
    fn number(&mut self, before: &[u8], number: i64, after: &[u8]) {
        number::with_int_digits(number, |digits| {
            [before, digits, after].iter().for_each(|part| self.text.push_bytes(part))
        });
    }

    fn quoted(&mut self, before: &[u8], text: &[u8], after: &[u8]) {
        self.number(before, text.len() as i64, b":\"");
        [text, b"\"", after].iter().for_each(|part| self.text.push_bytes(part));
    }

    fn value(&mut self, value: Value) -> Result<()> {
        let (plain, reference) = (value.copied(), value.as_reference().map(Ref::address));
        let identity = plain.as_object().map(Object::address).or(reference);
        if let Some(&(number, _)) = identity.and_then(|address| self.written.get(&address)) {
            self.count += i64::from(reference.is_none());
            self.number(if reference.is_some() { b"R:" } else { b"r:" }, number, b";");
            return Ok(());
        }
        self.count += 1;
        if let Some(address) = identity {
            self.written.insert(address, (self.count, if plain.as_object().is_some() { plain.clone() } else { value }));
        }
        match plain.kind() {
            Kind::Null => self.text.push_bytes(b"N;"),
            Kind::Bool(truth) => self.number(b"b:", truth.into(), b";"),
            Kind::Int(int) => self.number(b"i:", int, b";"),
            Kind::Resource(_) => self.number(b"i:", 0, b";"),
            Kind::Float(float) => {
                self.text
                    .push_bytes(format!("d:{};", number::format_float(float, float_precision(self.vm))).as_bytes());
            }
            Kind::Str(text) => self.quoted(b"s:", text, b";"),
            Kind::Array(array) => {
                self.text.push_bytes(b"a:");
                self.entries(array)?;
            }
            Kind::Object(object) => self.object(object)?,
        }
        Ok(())
    }

    fn entries(&mut self, entries: &Array) -> Result<()> {
        self.vm.check_recursion(self.depth)?;
        self.depth += 1;
        self.number(b"", entries.len() as i64, b":{");
        for (key, value) in entries.iter() {
            match key {
                Key::Int(index) => self.number(b"i:", index, b";"),
                Key::Str(name) => self.quoted(b"s:", name, b";"),
            }
            self.element(entries, value)?;
        }
        self.depth -= 1;
        self.text.push(b'}');
        Ok(())
    }

    /// A reference that nothing shares gets no number, so a cycle through one is cut with null.
    fn element(&mut self, container: &Array, element: &Value) -> Result<()> {
        let value = element.element_copy();
        let is_unshared_reference = element.as_reference().is_some() && value.as_reference().is_none();
        let Some(address) = value.as_array().filter(|_| is_unshared_reference).map(Array::address) else {
            return self.value(value);
        };
        if address == container.address() || !self.open.insert(address) {
            return self.value(Value::NULL);
        }
        self.value(value)?;
        self.open.remove(&address);
        Ok(())
    }

    fn object(&mut self, object: &Object) -> Result<()> {
        let class = Class::of(object);
        if let Some(case) = case_name(object) {
            self.quoted(b"E:", &[&class.name[..], b":", case].concat(), b";");
            return Ok(());
        }
        require_serializable(self.vm, class, "__serialize", "Serialization")?;
        let mut name = class.name.to_str();
        let state = if let Some(own) = method(class, "__serialize") {
            let state = self.vm.call_on(object, own, [])?.into_array();
            state.map_err(|_| self.vm.type_error(format!("{name}::__serialize() must return an array")))?
        } else if class.is_named(b"Serializable") {
            return self.custom(object);
        } else if let Some(sleep) = method(class, "__sleep") {
            let Ok(names) = self.vm.call_on(object, sleep, [])?.into_array() else {
                self.text.push_bytes(b"N;");
                return self.vm.warn(format!(
                    "serialize(): {name}::__sleep() should return an array only containing the names of \
                     instance-variables to serialize"
                ));
            };
            self.chosen_properties(object, &names)?
        } else {
            let mut properties = self.properties(object)?;
            if *name == *INCOMPLETE_CLASS.as_bytes() {
                let original = properties.remove(&Str::from(INCOMPLETE_NAME));
                name = original.and_then(|name| name.into_str().ok()).unwrap_or(name);
            }
            properties
        };
        self.quoted(b"O:", &name, b":");
        self.entries(&state)
    }

    /// As `(array)` gives them, but with every name a string.
    fn properties(&mut self, object: &Object) -> Result<Array> {
        if !jitlab_vm::class::members::lazy::skips_initialization_on_serialize(object) {
            self.vm.initialize_lazy(object)?;
        }
        let mut properties = Array::new();
        for (name, value) in self.vm.to_array(&object.into()).iter() {
            properties.insert(Key::Str(&name.to_str()), value.clone());
        }
        Ok(properties)
    }

    fn chosen_properties(&mut self, object: &Object, names: &Array) -> Result<Array> {
        let (class, all, mut chosen) = (Class::of(object), self.properties(object)?, Array::new());
        for name in names.values() {
            let name = self.vm.to_str(name)?;
            let spellings =
                [name.clone(), Str::concat(&[b"\0", &class.name, b"\0", &name]), Str::concat(&[b"\0*\0", &name])];
            match spellings.iter().find_map(|spelling| Some((spelling, all.get(Key::Str(spelling))?))) {
                Some((spelling, _)) if chosen.get(Key::Str(spelling)).is_some() => {
                    self.vm.warn(format!("serialize(): \"{name}\" is returned from __sleep() multiple times"))?;
                }
                Some((spelling, value)) => chosen.insert(Key::Str(spelling), value.clone()),
                None if class.properties.get(&name).is_some_and(|property| property.ty.is_some()) => {}
                None => self.vm.warn(format!(
                    "serialize(): \"{name}\" returned as member variable from __sleep() but does not exist"
                ))?,
            }
        }
        Ok(chosen)
    }

    /// An object that implements `Serializable`.
    fn custom(&mut self, object: &Object) -> Result<()> {
        let name = &Class::of(object).name;
        match self.vm.call_method(object, "serialize", [])?.kind() {
            Kind::Null => self.text.push_bytes(b"N;"),
            Kind::Str(payload) => {
                self.quoted(b"C:", name, b":");
                self.number(b"", payload.len() as i64, &[b":{", &payload[..], b"}"].concat());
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
