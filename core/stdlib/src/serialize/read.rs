//! Unserializes a value.

use jitlab_runtime::ObjectFlags;
use jitlab_vm::class::Property;
use jitlab_vm::{
    Array, Class, ClassKind, Function, Key, Kind, Modifiers, Object, Ref, Result, Str, Thrown, TypeSet, Value, Vm,
    type_name,
};
use rustc_hash::FxHashSet;

use super::{INCOMPLETE_CLASS, INCOMPLETE_NAME, method, require_serializable};

enum Stop {
    Malformed,
    Thrown(Thrown),
}

impl From<Thrown> for Stop {
    fn from(thrown: Thrown) -> Self {
        Self::Thrown(thrown)
    }
}

type Step<T> = std::result::Result<T, Stop>;

struct Reader<'a> {
    vm: &'a mut Vm,
    rest: &'a [u8],
    /// Where the last token started, for the message about malformed data.
    token: &'a [u8],
    /// Without a list, every class is allowed.
    allowed_classes: Option<Vec<Str>>,
    depth: i64,
    max_depth: i64,
    /// The numbers that some `R:` names. These values are made references as they are read.
    referenced: FxHashSet<usize>,
    /// By number, the objects and references that may be repeated.
    numbered: Vec<Value>,
    /// Calls of `__wakeup` and `__unserialize`, which wait until all is read.
    wake_ups: Vec<(Object, &'static Function, Option<Value>)>,
}

pub(super) fn read(vm: &mut Vm, data: &[u8], options: &Array) -> Result<Value> {
    let mut reader = Reader {
        allowed_classes: allowed_classes(vm, options)?,
        max_depth: max_depth(vm, options)?,
        vm,
        rest: data,
        token: data,
        depth: 0,
        referenced: referenced_numbers(data),
        numbered: vec![Value::UNDEF],
        wake_ups: Vec::new(),
    };
    let outcome = reader.value();
    let Reader { vm, rest, token, wake_ups, .. } = reader;
    let place = |rest: &[u8]| format!("at offset {} of {} bytes", data.len() - rest.len(), data.len());
    let value = match outcome {
        Ok(value) if rest.is_empty() => value,
        Ok(value) => vm.warn(format!("unserialize(): Extra data starting {}", place(rest))).map(|()| value)?,
        Err(Stop::Malformed) if data.is_empty() => return Ok(Value::FALSE),
        Err(Stop::Malformed) => {
            return vm.warn(format!("unserialize(): Error {}", place(token))).map(|()| Value::FALSE);
        }
        Err(Stop::Thrown(thrown)) => return Err(thrown),
    };
    for (object, wake_up, argument) in wake_ups {
        vm.call_on(&object, wake_up, argument)?;
        object.set_flag(ObjectFlags::NEEDS_DESTRUCTOR, Class::of(&object).magic.destruct.is_some());
    }
    Ok(value)
}

fn wrong_option(vm: &mut Vm, name: &str, wanted: &str, given: &Value) -> Thrown {
    vm.type_error(format!("unserialize(): Option \"{name}\" must be of type {wanted}, {} given", type_name(given)))
}

fn allowed_classes(vm: &mut Vm, options: &Array) -> Result<Option<Vec<Str>>> {
    let Some(option) = options.get_named(b"allowed_classes").map(Value::copied) else { return Ok(None) };
    match option.kind() {
        Kind::Bool(all) => Ok((!all).then(Vec::new)),
        Kind::Array(names) => names.values().map(|name| vm.to_str(name)).collect::<Result<_>>().map(Some),
        _ => Err(wrong_option(vm, "allowed_classes", "array|bool", &option)),
    }
}

fn max_depth(vm: &mut Vm, options: &Array) -> Result<i64> {
    let Some(option) = options.get_named(b"max_depth") else {
        let setting = vm.ini_number("unserialize_max_depth");
        return Ok(if setting > 0 { setting } else { i64::MAX });
    };
    match option.kind() {
        Kind::Int(..=-1) => {
            Err(vm.throw_new("ValueError", "unserialize(): Option \"max_depth\" must be greater than 0"))
        }
        Kind::Int(depth @ 1..) => Ok(depth),
        Kind::Int(0) => Ok(i64::MAX),
        _ => Err(wrong_option(vm, "max_depth", "int", option)),
    }
}

/// It may also find numbers inside strings, which only costs a reference that nothing shares.
fn referenced_numbers(data: &[u8]) -> FxHashSet<usize> {
    let number_at = |start: usize| {
        let length = data[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        std::str::from_utf8(&data[start..start + length]).ok()?.parse().ok()
    };
    memchr::memmem::find_iter(data, b"R:").filter_map(|at| number_at(at + 2)).collect()
}

impl<'a> Reader<'a> {
    fn expect(&mut self, text: &[u8]) -> Step<()> {
        self.rest = self.rest.strip_prefix(text).ok_or(Stop::Malformed)?;
        Ok(())
    }

    /// Reads `:field`, and leaves the `end` that follows.
    fn field<T: std::str::FromStr>(&mut self, end: u8) -> Step<T> {
        self.expect(b":")?;
        let text = memchr::memchr(end, self.rest).and_then(|length| self.rest.split_off(..length));
        text.and_then(|text| std::str::from_utf8(text).ok()?.parse().ok()).ok_or(Stop::Malformed)
    }

    fn last_field<T: std::str::FromStr>(&mut self) -> Step<T> {
        let value = self.field(b';')?;
        self.expect(b";").map(|()| value)
    }

    /// Reads a length, and that many bytes between the given marks.
    fn counted(&mut self, opener: &[u8], closer: &[u8]) -> Step<&'a [u8]> {
        self.token = self.rest.get(1..).unwrap_or_default();
        let length: usize = self.field(b':')?;
        self.expect(opener)?;
        let bytes = self.rest.split_off(..length).ok_or(Stop::Malformed)?;
        self.token = self.rest;
        self.expect(closer).map(|()| bytes)
    }

    fn tag(&mut self) -> Step<u8> {
        self.token = self.rest;
        self.rest.split_off_first().copied().ok_or(Stop::Malformed)
    }

    fn value(&mut self) -> Step<Value> {
        let tag = self.tag()?;
        if tag == b'R' {
            return self.repeated().filter(|value| value.as_reference().is_some()).ok_or(Stop::Malformed);
        }
        let number = self.numbered.len();
        let reference = self.referenced.contains(&number).then(|| Ref::new(Value::NULL));
        self.numbered.push(reference.clone().into());
        let value = match tag {
            b'N' => self.expect(b";").map(|()| Value::NULL)?,
            b'b' => {
                Some(self.last_field::<u8>()?).filter(|&bit| bit < 2).map(|bit| bit == 1).ok_or(Stop::Malformed)?.into()
            }
            b'd' => self.last_field::<f64>()?.into(),
            b'a' => self.entries()?.into(),
            b'r' => self.repeated().and_then(|value| value.copied().into_object().ok()).ok_or(Stop::Malformed)?.into(),
            b'E' => self.case()?,
            b'O' | b'C' => self.object(number, tag == b'C')?.into(),
            _ => self.key(tag)?,
        };
        if value.as_object().is_some() || reference.is_some() {
            self.remember(number, value.clone())?;
        }
        Ok(reference.map_or(value, Value::from))
    }

    fn remember(&mut self, number: usize, value: Value) -> Result<()> {
        match self.numbered[number].as_reference() {
            Some(reference) => drop(self.vm.assign_reference(reference, value)?),
            None => self.numbered[number] = value,
        }
        Ok(())
    }

    fn repeated(&mut self) -> Option<Value> {
        let number: usize = self.last_field().ok()?;
        self.token = self.rest;
        self.numbered.get(number).cloned()
    }

    fn key(&mut self, tag: u8) -> Step<Value> {
        match tag {
            b'i' => {
                let number = self.last_field::<i128>()?;
                if i64::try_from(number).is_err() {
                    self.vm.warn("unserialize(): Numerical result out of range")?;
                }
                Ok((number.clamp(i64::MIN.into(), i64::MAX.into()) as i64).into())
            }
            b's' => self.counted(b":\"", b"\";").map(Value::from),
            _ => Err(Stop::Malformed),
        }
    }

    fn entries(&mut self) -> Step<Array> {
        let count: usize = self.field(b':')?;
        self.expect(b":{")?;
        self.vm.check_recursion(self.depth as usize)?;
        self.depth += 1;
        if self.depth > self.max_depth && count > 0 {
            self.token = self.rest;
            self.vm.warn(format!(
                "unserialize(): Maximum depth of {} exceeded. The depth limit can be changed using the max_depth \
                 unserialize() option or the unserialize_max_depth ini setting",
                self.max_depth
            ))?;
            return Err(Stop::Malformed);
        }
        let mut entries = Array::new();
        for _ in 0..count {
            let key = self.tag().and_then(|tag| self.key(tag))?;
            let key = key.as_str().map_or(Key::Int(key.as_int().unwrap_or_default()), Key::from);
            entries.insert(key, self.value()?);
        }
        self.depth -= 1;
        self.token = self.rest;
        self.expect(b"}").map(|()| entries)
    }

    fn case(&mut self) -> Step<Value> {
        let start = self.token;
        let name = Str::from(self.counted(b":\"", b"\";")?);
        self.token = start;
        let parts = memchr::memchr(b':', &name).map(|colon| (Str::from(&name[..colon]), Str::from(&name[colon + 1..])));
        let complaint = match parts {
            None => format!("Invalid enum name '{name}' (missing colon)"),
            Some((owner, case)) => match self.vm.find_class(&owner, true)? {
                None => format!("Class '{owner}' not found"),
                Some(class) if class.kind != ClassKind::Enum => format!("Class '{owner}' is not an enum"),
                Some(class) => match class.constants.get(&case) {
                    Some(found) if found.modifiers.contains(Modifiers::CASE) => {
                        return Ok(self.vm.constant_value(found)?.clone());
                    }
                    found => {
                        self.token = self.rest;
                        if found.is_some() {
                            format!("{owner}::{case} is not an enum case")
                        } else {
                            format!("Undefined constant {owner}::{case}")
                        }
                    }
                },
            },
        };
        self.vm.warn(format!("unserialize(): {complaint}"))?;
        Err(Stop::Malformed)
    }

    fn find_class(&mut self, name: &Str) -> Result<Option<&'static Class>> {
        let found = self.vm.find_class(name, true)?;
        let loader =
            Some(self.vm.ini("unserialize_callback_func")).filter(|loader| found.is_none() && !loader.is_empty());
        let Some(loader) = loader.map(Str::from) else { return Ok(found) };
        let callback = self.vm.resolve_callable(&(&loader).into())?;
        let callback = callback.map_err(|reason| self.vm.error(format!("Invalid callback {loader}, {reason}")))?;
        self.vm.call(&callback, [name.into()])?;
        let found = self.vm.find_class(name, true)?;
        if found.is_none() {
            self.vm.warn(format!("unserialize(): Function {loader}() hasn't defined the class it was called for"))?;
        }
        Ok(found)
    }

    fn instantiate(&mut self, name: &[u8]) -> Result<Object> {
        let is_allowed =
            self.allowed_classes.as_ref().is_none_or(|all| all.iter().any(|one| one.eq_ignore_ascii_case(name)));
        let Some(class) = (if is_allowed { self.find_class(&name.into())? } else { None }) else {
            let class = self.vm.builtin_class(INCOMPLETE_CLASS);
            let object = self.vm.instantiate(class)?;
            object.with_dynamic_properties(|properties| properties.insert_named(INCOMPLETE_NAME, name));
            return Ok(object);
        };
        if class.kind == ClassKind::Enum {
            return Err(self.vm.throw_new("Exception", format!("Unserialization of '{}' is not allowed", class.name)));
        }
        require_serializable(self.vm, class, "__unserialize", "Unserialization")?;
        self.vm.instantiate(class)
    }

    fn object(&mut self, number: usize, is_custom: bool) -> Step<Object> {
        let start = self.token;
        let name = self.counted(b":\"", b"\"")?;
        if name.is_empty()
            || !name.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'\\' | 0x80..))
        {
            self.token = start;
            return Err(Stop::Malformed);
        }
        let object = self.instantiate(name)?;
        let class = Class::of(&object);
        self.remember(number, (&object).into())?;
        if is_custom {
            let payload = self.counted(b":{", b"}")?;
            if class.is_named(b"Serializable") {
                self.vm.call_method(&object, "unserialize", [payload.into()])?;
            } else {
                self.vm.warn(format!("Class {} has no unserializer", class.name))?;
            }
            return Ok(object);
        }
        let own = method(class, "__unserialize");
        let wake_up = own.or(method(class, "__wakeup"));
        // An object that is never woken up is never destructed.
        object.set_flag(ObjectFlags::NEEDS_DESTRUCTOR, wake_up.is_none() && class.magic.destruct.is_some());
        let state = self.entries()?;
        if own.is_none() {
            state.iter().try_for_each(|(key, value)| restore(self.vm, &object, &key.to_str(), value.clone()))?;
        }
        self.wake_ups.extend(wake_up.map(|wake_up| (object.clone(), wake_up, own.map(|_| state.into()))));
        Ok(object)
    }
}

/// Sets a property whatever its visibility. `key` may start with the mark of its class.
pub(crate) fn restore(vm: &mut Vm, object: &Object, key: &Str, mut value: Value) -> Result<()> {
    let class = Class::of(object);
    let marked = key.strip_prefix(b"\0").and_then(|rest| Some(rest.split_at(memchr::memchr(0, rest)?)));
    let (owner, name) = marked.map_or((&b"*"[..], &key[..]), |(owner, name)| (owner, &name[1..]));
    let private =
        class.slots.iter().flatten().find(|property| property.name[..] == *name && property.class.name[..] == *owner);
    let inherited = || class.properties.get(name).filter(|_| owner == b"*" || class.name[..] == *owner);
    let Some(&property) = private.or_else(inherited).filter(|property| !property.is_static()) else {
        let name = format!("{}::${}", class.name, Str::from(name));
        if class.modifiers.contains(Modifiers::READONLY) {
            return Err(vm.error(format!("Cannot create dynamic property {name}")));
        }
        object.with_dynamic_properties(|properties| properties.insert(Key::Str(key), value));
        if class.modifiers.contains(Modifiers::ALLOW_DYNAMIC_PROPERTIES) {
            return Ok(());
        }
        return vm.deprecated(format!("Creation of dynamic property {name} is deprecated"));
    };
    conform(vm, property, &mut value)?;
    let previous = object.replace_slot(property.slot, value);
    previous
        .as_reference()
        .filter(|_| property.ty.is_some())
        .inspect(|reference| reference.remove_constraint(std::ptr::from_ref(property).cast()));
    Ok(())
}

/// Checks a property's type, as strict mode does, and binds a reference to it.
fn conform(vm: &mut Vm, property: &'static Property, value: &mut Value) -> Result<()> {
    let Some(ty) = &property.ty else { return Ok(()) };
    let is_instance = |object: &Object| {
        let is_a = |name: &[u8]| Class::of(object).is_named(if name == b"self" { &property.class.name } else { name });
        ty.decl.classes.iter().any(|intersection| intersection.iter().all(|name| is_a(name)))
    };
    match value.kind() {
        _ if ty.tags.bits() & value.dereferenced().tag().bit() != 0 => {}
        Kind::Object(object) if is_instance(object) => {}
        Kind::Int(int) if ty.tags.contains(TypeSet::FLOAT) => *value = (int as f64).into(),
        _ => {
            let (given, name) = (type_name(value), property.full_name());
            return Err(vm.type_error(format!("Cannot assign {given} to property {name} of type {}", ty.decl.text)));
        }
    }
    value.as_reference().inspect(|reference| reference.add_constraint(std::ptr::from_ref(property).cast()));
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn references_cycles_and_private_state_survive() {
        let code = r#"
            class A { private int $n = 0; public ?self $me = null; function set() { $this->n = 7; $this->me = $this; } }
            class B extends A { function __wakeup() { echo "awake "; } }
            $list = [new B, 1];
            $list[0]->set();
            $list[] = &$list[1];
            $copy = unserialize(serialize($list));
            $copy[1] = 2;
            echo json_encode([$copy[2], $copy[0]->me === $copy[0], serialize($copy[0])]);
        "#;
        assert_eq!(php(code), r#"awake [2,true,"O:1:\"B\":2:{s:4:\"\u0000A\u0000n\";i:7;s:2:\"me\";r:1;}"]"#);
    }

    #[test]
    fn bad_data_is_refused() {
        let code = r#"
            set_error_handler(function ($level, $message) { echo $message, "\n"; });
            foreach (['i:1', 's:9:"a";', 'a:1:{i:0;R:5;}', 'a:999999999999:{', 'N;N;'] as $data) unserialize($data);
            class A { public int $n; }
            try { unserialize('O:1:"A":1:{s:1:"n";s:1:"1";}'); } catch (TypeError $error) { echo $error->getMessage(), "\n"; }
            echo get_class(unserialize('O:1:"A":0:{}', ["allowed_classes" => false]));
        "#;
        insta::assert_snapshot!(php(code), @"
        unserialize(): Error at offset 0 of 3 bytes
        unserialize(): Error at offset 2 of 8 bytes
        unserialize(): Error at offset 13 of 14 bytes
        unserialize(): Error at offset 16 of 16 bytes
        unserialize(): Extra data starting at offset 2 of 4 bytes
        Cannot assign string to property A::$n of type int
        __PHP_Incomplete_Class
        ");
    }
}
