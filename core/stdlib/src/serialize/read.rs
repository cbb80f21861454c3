//! Unserializes a value.

use std::borrow::Cow;

use jitlab_runtime::ObjectFlags;
use jitlab_vm::{Array, Class, ClassKind, Function, Level, Modifiers, Object, Ref, Result, Str, Thrown, Value, Vm};
use rustc_hash::{FxHashMap, FxHashSet};

use super::options::{Limits, is_class_name};
use super::properties::{check_dynamic, declared_property, store_dynamic, unmangle};
use super::protocol::{Protocol, not_allowed};
use super::scanner::{Scanner, Text, Token, unsigned};
use super::{Lent, incomplete, lend};
use crate::running::{running_name, warn};

pub(crate) enum Stop {
    /// The scanner's position is that of the fault.
    Malformed,
    Thrown(Thrown),
}

impl From<Thrown> for Stop {
    fn from(thrown: Thrown) -> Self {
        Self::Thrown(thrown)
    }
}

/// A count that the rest of the data could not hold is refused before room is made for it.
const LEAST_ENTRY_BYTES: usize = 2;

pub(crate) type Step<T> = std::result::Result<T, Stop>;

/// What a call shares with the calls that `Serializable::unserialize` makes.
#[derive(Default)]
struct Table {
    limits: Limits,
    /// The numbers that some `R:` names. These values are made references as they are read.
    referenced: FxHashSet<usize>,
    /// The objects and references that may be repeated. Number `n` is at `n - 1`, and other values are undefined.
    numbered: Vec<Value>,
    /// These wait until all is read.
    wake_ups: Vec<WakeUp>,
}

/// A call of `__wakeup`, or of `__unserialize` with its argument.
struct WakeUp {
    object: Object,
    method: &'static Function,
    state: Option<Value>,
}

/// The numbers of the referenced entries of one array or object, by key. An `R:` names a place rather than a value, so
/// when a key comes again, the number passes to the new value.
type Places = FxHashMap<Vec<u8>, usize>;

enum EntryKey<'a> {
    Int(i64),
    Text(Cow<'a, [u8]>),
}

impl EntryKey<'_> {
    fn name(&self) -> Cow<'_, [u8]> {
        match self {
            Self::Int(index) => index.to_string().into_bytes().into(),
            Self::Text(name) => name[..].into(),
        }
    }
}

pub(crate) struct Reader<'a> {
    pub vm: &'a mut Vm,
    pub scanner: Scanner<'a>,
    table: Table,
    /// Unlike the depth in the limits, nothing resets it.
    nesting: usize,
}

impl<'a> Reader<'a> {
    /// Lets `work` read from the data. Then, unless an outer call will, wakes the objects up.
    pub fn run<R>(
        vm: &'a mut Vm,
        data: &'a [u8],
        options: Option<&Array>,
        work: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        let lent = vm.state::<Lent<Table>>().0.take();
        let outer_limits = lent.as_ref().map(|table| table.limits.clone());
        let mut table = lent.unwrap_or_else(|| Table { limits: Limits::from_settings(vm), ..Table::default() });
        table.referenced.extend(referenced_numbers(data));
        let applied = options.map_or(Ok(()), |options| table.limits.apply(vm, options));
        let mut reader = Self { vm, scanner: Scanner::new(data), table, nesting: 0 };
        let result = applied.and_then(|()| work(&mut reader));
        let Self { vm, table, .. } = reader;
        if let Some(limits) = outer_limits {
            vm.state::<Lent<Table>>().0 = Some(Table { limits, ..table });
            return result;
        }
        let result = result?;
        for WakeUp { object, method, state } in &mut { table }.wake_ups {
            vm.call_on(object, method, state.take())?;
            object.set_flag(ObjectFlags::NEEDS_DESTRUCTOR, Class::of(object).magic.destruct.is_some());
        }
        Ok(result)
    }

    /// It is a reference if an `R:` names it.
    pub fn value(&mut self) -> Step<Value> {
        let first = self.table.numbered.len();
        // Nothing that follows may repeat a part of a value that is broken.
        self.value_replacing(None)
            .inspect_err(|_| self.table.numbered.iter_mut().skip(first).for_each(|it| drop(it.take())))
    }

    /// `replaced` is the number of the value that had this place before.
    fn value_replacing(&mut self, replaced: Option<usize>) -> Step<Value> {
        let token = self.token()?;
        if let Token::RepeatedReference(number) = token {
            let mut value = self.repeated(number).filter(|_| replaced != Some(number)).ok_or(Stop::Malformed)?;
            value.make_reference();
            self.pass_number(replaced, &value);
            return Ok(value);
        }
        let number = self.table.numbered.len() + 1;
        if replaced.is_none() && !self.table.referenced.contains(&number) {
            self.table.numbered.push(Value::UNDEF);
            return self.contents(token, number);
        }
        // An `R:` inside an array may bind a typed property to it before it is complete.
        let reference = Ref::new(if matches!(token, Token::Array(_)) { Array::new().into() } else { Value::NULL });
        self.table.numbered.push((&reference).into());
        self.pass_number(replaced, &(&reference).into());
        let value = self.contents(token, number)?;
        self.vm.assign_reference(&reference, value)?;
        Ok(reference.into())
    }

    fn token(&mut self) -> Step<Token> {
        match self.scanner.token().ok_or(Stop::Malformed)? {
            Token::End => self.fail("Unexpected end of serialized data"),
            token => Ok(token),
        }
    }

    fn fail<T>(&mut self, complaint: impl std::fmt::Display) -> Step<T> {
        warn(self.vm, complaint)?;
        Err(Stop::Malformed)
    }

    /// As [`Self::fail`], for the messages that do not name the function.
    fn fail_plainly<T>(&mut self, complaint: String) -> Step<T> {
        self.vm.warn(complaint)?;
        Err(Stop::Malformed)
    }

    fn expect(&mut self, marks: &[u8]) -> Step<()> {
        self.scanner.expect(marks).ok_or(Stop::Malformed)
    }

    fn contents(&mut self, token: Token, number: usize) -> Step<Value> {
        let object = match token {
            Token::Null => return Ok(Value::NULL),
            Token::Bool(truth) => return Ok(truth.into()),
            Token::Int(int) => return Ok(self.clamp(int)?.into()),
            Token::Float(float) => return Ok(float.into()),
            Token::Array(count) => return Ok(self.array(count)?.into()),
            Token::Text(text) => match text.letter {
                b's' | b'S' => return Ok(self.string(text)?[..].into()),
                b'E' => self.case(text)?,
                _ => return Ok(self.object(text, number)?.into()),
            },
            Token::RepeatedObject(number) => self.repeated(number).map(Value::into_dereferenced).into(),
            Token::RepeatedReference(_) | Token::End => unreachable!("neither is given a number"),
        };
        self.remember(number, object.as_object().ok_or(Stop::Malformed)?)?;
        Ok(object)
    }

    fn numbered(&mut self, number: usize) -> Option<&mut Value> {
        self.table.numbered.get_mut(number.checked_sub(1)?)
    }

    fn repeated(&mut self, number: usize) -> Option<Value> {
        self.numbered(number).filter(|value| !value.is_undef()).cloned()
    }

    fn pass_number(&mut self, number: Option<usize>, reference: &Value) {
        if let Some(place) = number.and_then(|number| self.numbered(number)) {
            *place = reference.clone();
        }
    }

    /// Lets an object's own properties, and all that follows, repeat it.
    fn remember(&mut self, number: usize, object: &Object) -> Result<()> {
        let Some(place) = self.numbered(number) else { return Ok(()) };
        match place.as_reference().cloned() {
            Some(reference) => drop(self.vm.assign_reference(&reference, object.into())?),
            None => *place = object.into(),
        }
        Ok(())
    }

    fn clamp(&mut self, int: i128) -> Result<i64> {
        match i64::try_from(int) {
            Ok(int) => Ok(int),
            Err(_) => {
                warn(self.vm, "Numerical result out of range").map(|()| if int < 0 { i64::MIN } else { i64::MAX })
            }
        }
    }

    fn string(&mut self, text: Text) -> Step<Cow<'a, [u8]>> {
        if text.letter == b's' {
            return Ok(self.scanner.text(text, b';').ok_or(Stop::Malformed)?.into());
        }
        let bytes = self.scanner.escaped_text(text).ok_or(Stop::Malformed)?;
        self.vm.deprecated(format!("{}(): Unserializing the 'S' format is deprecated", running_name(self.vm)))?;
        Ok(bytes.into())
    }

    fn key(&mut self) -> Step<EntryKey<'a>> {
        match self.token()? {
            Token::Int(int) => Ok(EntryKey::Int(self.clamp(int)?)),
            Token::Text(text) if matches!(text.letter, b's' | b'S') => self.string(text).map(EntryKey::Text),
            _ => Err(Stop::Malformed),
        }
    }

    /// The value of one entry of an array or object.
    fn entry(&mut self, key: &EntryKey, places: &mut Places) -> Step<Value> {
        let replaced = if places.is_empty() { None } else { places.get(&key.name()[..]).copied() };
        let number = self.table.numbered.len() + 1;
        let value = self.value_replacing(replaced)?;
        if value.as_reference().is_some() && self.table.numbered.len() >= number {
            places.entry(key.name().into_owned()).or_insert(number);
        }
        Ok(value)
    }

    /// Reads the entries between braces with `read`, and the closing brace.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        self.vm.check_recursion(self.nesting)?;
        let Limits { depth, max_depth, .. } = self.table.limits;
        if max_depth > 0 && depth >= max_depth {
            return self.fail(format_args!(
                "Maximum depth of {max_depth} exceeded. The depth limit can be changed using the max_depth \
                 unserialize() option or the unserialize_max_depth ini setting"
            ));
        }
        self.nesting += 1;
        self.table.limits.depth += 1;
        let result = read(self);
        self.table.limits.depth -= 1;
        self.nesting -= 1;
        let result = result?;
        self.expect(b"}").map(|()| result)
    }

    fn array(&mut self, count: usize) -> Step<Array> {
        if count > self.scanner.rest().len() / LEAST_ENTRY_BYTES {
            return Err(Stop::Malformed);
        }
        if count == 0 {
            return self.expect(b"}").map(|()| Array::new());
        }
        self.nested(|reader| reader.elements(count))
    }

    fn elements(&mut self, count: usize) -> Step<Array> {
        let is_likely_list = self.scanner.rest().starts_with(b"i:0;");
        let mut array = if is_likely_list { Array::with_capacity(count) } else { Array::new() };
        let mut places = Places::default();
        for _ in 0..count {
            let key = self.key()?;
            let value = self.entry(&key, &mut places)?;
            match key {
                EntryKey::Int(index) => array.insert(index, value),
                EntryKey::Text(name) => array.insert(&Str::from(&name[..]), value),
            }
        }
        Ok(array)
    }

    fn case(&mut self, text: Text) -> Step<Value> {
        let start = self.scanner.position;
        let name = Str::from(self.scanner.text(text, b';').ok_or(Stop::Malformed)?);
        let end = std::mem::replace(&mut self.scanner.position, start);
        let Some(colon) = memchr::memchr(b':', &name) else {
            return self.fail(format_args!("Invalid enum name '{name}' (missing colon)"));
        };
        let (owner, case) = (Str::from(&name[..colon]), Str::from(&name[colon + 1..]));
        if !is_class_name(&owner) {
            return Err(Stop::Malformed);
        }
        let class = match self.vm.find_class(&owner, true)? {
            Some(class) if class.kind == ClassKind::Enum => class,
            Some(_) => return self.fail(format_args!("Class '{owner}' is not an enum")),
            None => return self.fail(format_args!("Class '{owner}' not found")),
        };
        self.scanner.position = end;
        match class.constants.get(&case) {
            Some(found) if found.modifiers.contains(Modifiers::CASE) => Ok(self.vm.constant_value(found)?.clone()),
            Some(_) => self.fail(format_args!("{owner}::{case} is not an enum case")),
            None => self.fail(format_args!("Undefined constant {owner}::{case}")),
        }
    }

    fn class_name(&mut self, text: Text) -> Step<Str> {
        let start = self.scanner.position;
        let name = self.scanner.text(text, b':').ok_or(Stop::Malformed)?;
        if name.starts_with(b"\\") || !is_class_name(name) {
            self.scanner.position = start;
            return Err(Stop::Malformed);
        }
        Ok(name.into())
    }

    /// Nothing if the object is to be incomplete.
    fn find_class(&mut self, name: &Str) -> Result<Option<&'static Class>> {
        if !self.table.limits.allows(name) {
            return Ok(None);
        }
        if let Some(class) = self.vm.find_class(name, true)? {
            return Ok(Some(class));
        }
        let loader = Str::from(self.vm.ini("unserialize_callback_func"));
        if loader.is_empty() {
            return Ok(None);
        }
        let callback = self.vm.resolve_callable(&(&loader).into())?;
        let callback = callback.map_err(|reason| self.vm.error(format!("Invalid callback {loader}, {reason}")))?;
        self.vm.call(&callback, [name.into()])?;
        let found = self.vm.find_class(name, true)?;
        if found.is_none() {
            warn(self.vm, format_args!("Function {loader}() hasn't defined the class it was called for"))?;
        }
        Ok(found)
    }

    /// Reads `O:` or `C:`.
    fn object(&mut self, text: Text, number: usize) -> Step<Object> {
        let name = self.class_name(text)?;
        // Until the count is read, a fault is placed at the name's closing quote.
        let name_end = self.scanner.position - 2;
        let found = self.find_class(&name)?;
        let class = found.unwrap_or_else(|| self.vm.builtin_class(incomplete::CLASS_NAME));
        let protocol = Protocol::of(self.vm, class);
        if !protocol.can_be_read {
            return Err(not_allowed(self.vm, "Unserialization", class).into());
        }
        let instantiate = |reader: &mut Self| -> Result<Object> {
            let object = match found {
                Some(class) => reader.vm.instantiate(class)?,
                None => incomplete::instantiate(reader.vm, &name)?,
            };
            reader.remember(number, &object).map(|()| object)
        };
        if text.letter == b'C' {
            let payload = self.payload()?;
            if !protocol.is_custom {
                self.vm.warn(format!("Class {} has no unserializer", class.name))?;
                return Ok(instantiate(self)?);
            }
            let object = instantiate(self)?;
            lend(self.vm, &mut self.table, |vm| vm.call_method(&object, "unserialize", [payload.into()]))?;
            return Ok(object);
        }
        let count = self.property_count(name_end)?;
        if protocol.is_custom && protocol.unserialize.is_none() {
            return self.fail_plainly(format!("Erroneous data format for unserializing '{}'", class.name));
        }
        let object = instantiate(self)?;
        self.state(&object, protocol, count).map(|()| object)
    }

    /// Reads `LENGTH:{…}`.
    fn payload(&mut self) -> Step<&'a [u8]> {
        let length = self.scanner.count();
        let length = self.clamp(length)?;
        if self.scanner.rest().len() < 2 {
            return Err(Stop::Malformed);
        }
        self.expect(b":{")?;
        let rest = self.scanner.rest();
        let Some(length) = usize::try_from(length).ok().filter(|&length| length < rest.len()) else {
            let present = rest.len();
            return self
                .fail_plainly(format!("Insufficient data for unserializing - {length} required, {present} present"));
        };
        self.scanner.position += length;
        self.expect(b"}").map(|()| &rest[..length])
    }

    /// Reads `COUNT:{`.
    fn property_count(&mut self, name_end: usize) -> Step<usize> {
        if self.scanner.rest().is_empty() {
            self.scanner.position = name_end;
            return self.fail_plainly("Bad unserialize data".to_owned());
        }
        let room = self.scanner.position - name_end + self.scanner.rest().len();
        let count = self.scanner.count();
        let count = usize::try_from(self.clamp(count)?)
            .ok()
            .filter(|&count| count <= room / LEAST_ENTRY_BYTES)
            .ok_or(Stop::Malformed)?;
        self.expect(b":{").map(|()| count)
    }

    /// Reads what follows the brace of an `O:`.
    fn state(&mut self, object: &Object, protocol: Protocol, count: usize) -> Step<()> {
        let method = protocol.unserialize.or(protocol.wakeup);
        if method.is_some() {
            // An object that is never woken up is never destructed.
            object.set_flag(ObjectFlags::NEEDS_DESTRUCTOR, false);
        }
        self.nested(|reader| {
            let state = match protocol.unserialize {
                Some(_) => Some(reader.elements(count)?.into()),
                None => reader.properties(object, count).map(|()| None)?,
            };
            reader.table.wake_ups.extend(method.map(|method| WakeUp { object: object.clone(), method, state }));
            Ok(())
        })
    }

    fn properties(&mut self, object: &Object, count: usize) -> Step<()> {
        let class = Class::of(object);
        let mut places = Places::default();
        for _ in 0..count {
            let key = self.key()?;
            let name = key.name();
            match declared_property(class, &name) {
                Some(property) if property.is_virtual() => {
                    return self
                        .fail(format_args!("Cannot unserialize value for virtual property {}", property.full_name()));
                }
                Some(property) => {
                    let value = self.entry(&key, &mut places)?;
                    self.vm.restore_property(object, property, value)?;
                }
                None => {
                    self.check_undeclared(class, &name)?;
                    let value = self.entry(&key, &mut places)?;
                    store_dynamic(object, &name[..].into(), value);
                }
            }
        }
        Ok(())
    }

    fn check_undeclared(&mut self, class: &Class, key: &[u8]) -> Step<()> {
        if key.starts_with(b"\0") && unmangle(key).is_none() && !class.properties.is_empty() {
            let fault = if key.len() < 3 || key[1] == 0 { "Illegal" } else { "Corrupt" };
            self.vm.raise(Level::Notice, format!("{fault} member variable name"))?;
            return Err(Stop::Malformed);
        }
        Ok(check_dynamic(self.vm, class, key)?)
    }
}

/// It may also find numbers inside strings, which only costs a reference that nothing shares.
fn referenced_numbers(data: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memmem::find_iter(data, b"R:").filter_map(|at| Some(unsigned(&data[at + 2..])?.0))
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
