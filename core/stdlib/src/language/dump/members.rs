//! What `var_dump` and `print_r` show of an object.

use jitlab_bytecode::FunctionFlags;
use jitlab_vm::class::handlers::Purpose;
use jitlab_vm::class::members::lazy;
use jitlab_vm::{Array, Class, Key, Kind, Object, Result, Str, Value, Visibility, Vm};

use super::Printer;

pub(super) struct Member {
    /// An integer or a string.
    pub name: Value,
    pub access: Access,
    /// For a property without a value, its declared type.
    pub value: std::result::Result<Value, &'static str>,
}

pub(super) enum Access {
    Public,
    Protected,
    Private(Str),
}

impl Member {
    /// Reads the marks that `(array)` puts on the names of properties that are not public.
    pub fn from_entry((key, value): (Key, &Value)) -> Self {
        let marked = if let Key::Str(name) = key { name.strip_prefix(b"\0") } else { None };
        let (name, access) = match marked.and_then(|rest| Some(rest.split_at(memchr::memrchr(0, rest)?))) {
            Some((b"*", name)) => (name[1..].into(), Access::Protected),
            Some((class, name)) => (name[1..].into(), Access::Private(class.into())),
            None => (key.into(), Access::Public),
        };
        Self { name, access, value: Ok(value.element_copy()) }
    }

    pub fn of_array(array: &Array) -> impl Iterator<Item = Self> {
        array.iter().map(|(key, value)| Self {
            name: key.into(),
            access: Access::Public,
            value: Ok(value.element_copy()),
        })
    }
}

impl Printer<'_> {
    pub(super) fn members(&mut self, object: &Object) -> Result<Vec<Member>> {
        if self.vm.is_closure(object) {
            return Ok(Member::of_array(&describe_closure(self.vm, object)?).collect());
        }
        let Some(method) = Class::of(object).methods.get(&b"__debuginfo"[..]) else {
            return Ok(match self.vm.own_array(object, Purpose::Dump) {
                Some(shown) => shown.iter().map(Member::from_entry).collect(),
                None => properties(object),
            });
        };
        self.echo_so_far();
        match self.vm.call_on(object, method, [])?.kind() {
            Kind::Array(entries) => Ok(entries.iter().map(Member::from_entry).collect()),
            Kind::Null => {
                let class = Class::of(object).display_name();
                let message =
                    format!("Returning null from {class}::__debugInfo() is deprecated, return an empty array instead");
                self.vm.deprecated(message).map(|()| Vec::new())
            }
            _ => Err(self.vm.fatal("__debuginfo() must return an array")),
        }
    }
}

fn properties(object: &Object) -> Vec<Member> {
    if let Some(instance) = lazy::real_instance(object) {
        return vec![Member { name: "instance".into(), access: Access::Public, value: Ok(instance.into()) }];
    }
    let members = Class::properties_of(object).into_iter().filter_map(|property| {
        let Some(declared) = property.declared else {
            return Some(Member::from_entry((Key::Str(&property.name), &property.value)));
        };
        let access = match declared.visibility {
            Visibility::Public => Access::Public,
            Visibility::Protected => Access::Protected,
            Visibility::Private => Access::Private(declared.class.shown_name().into()),
        };
        let value = if property.value.is_undef() { Err(&*declared.ty.as_ref()?.decl.text) } else { Ok(property.value) };
        Some(Member { name: property.name.into(), access, value })
    });
    members.collect()
}

fn describe_closure(vm: &mut Vm, closure: &Object) -> Result<Array> {
    let mut fields = Array::new();
    let Ok(callable) = vm.resolve_callable(&closure.into())? else { return Ok(fields) };
    let function = callable.function;
    match function.bytecode().filter(|_| function.flags.contains(FunctionFlags::CLOSURE)) {
        Some(code) => {
            fields.insert_named("name", function.name);
            fields.insert_named("file", function.file());
            fields.insert_named("line", i64::from(code.line));
        }
        None => fields.insert_named("function", Str::from_formatted(&function.full_name())),
    }
    let variables = vm.closure_variables(closure);
    if !variables.is_empty() {
        fields.insert_named("static", variables);
    }
    if let Some(object) = callable.object() {
        fields.insert_named("this", object);
    }
    let mut parameters = Array::new();
    for (index, param) in function.signature.params.iter().enumerate() {
        let name = Str::concat(&[if param.by_ref { b"&$" } else { b"$" }, &param.name]);
        parameters.insert(&name, if index < function.required_count as usize { "<required>" } else { "<optional>" });
    }
    if !parameters.is_empty() {
        fields.insert_named("parameter", parameters);
    }
    Ok(fields)
}

/// The name of the case, if the object is one of an enum.
pub(crate) fn case_name(object: &Object) -> Option<&Str> {
    (Class::of(object).kind == jitlab_vm::ClassKind::Enum).then(|| object.slots()[0].as_str())?
}
