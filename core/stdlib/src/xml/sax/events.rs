//! What a parser does with each event: it calls a handler, and adds to the lists of `xml_parse_into_struct`.

use jitlab_vm::{Array, Object, Result, Str, Value, Vm};

use super::{Handler, Parser};
use crate::record;
use crate::running::warn;
use crate::xml::binding::{Entity, Event, Name};

/// As in PHP, deeper elements are left out of the lists.
const MAX_DEPTH: usize = 255;

/// The results of `xml_parse_into_struct`.
#[derive(Default)]
pub(super) struct Outline {
    pub values: Vec<Array>,
    pub index: Array,
    open_tags: Vec<Str>,
    /// The last value is an element in which no other has started.
    is_in_leaf: bool,
}

impl Outline {
    fn add(&mut self, tag: &Str, value: Array) {
        let positions = self.index.entry(tag);
        if positions.as_array().is_none() {
            *positions = Array::new().into();
        }
        positions.as_array_mut().expect("it is an array by now").push(self.values.len());
        self.values.push(value);
    }

    fn start(&mut self, tag: &Str, attributes: &Array) {
        self.open_tags.push(tag.clone());
        self.is_in_leaf = self.open_tags.len() <= MAX_DEPTH;
        if self.is_in_leaf {
            let mut value =
                record([("tag", tag.into()), ("type", "open".into()), ("level", self.open_tags.len().into())]);
            if !attributes.is_empty() {
                value.insert_named("attributes", attributes);
            }
            self.add(tag, value);
        }
    }

    fn end(&mut self, tag: &Str) {
        let level = self.open_tags.len();
        match self.values.last_mut() {
            Some(leaf) if self.is_in_leaf => leaf.insert_named("type", "complete"),
            _ if level > MAX_DEPTH => {}
            _ => self.add(tag, record([("tag", tag.into()), ("type", "close".into()), ("level", level.into())])),
        }
        self.is_in_leaf = false;
        self.open_tags.pop();
    }

    fn text(&mut self, text: &Str, skips_white: bool) {
        let is_wanted = !skips_white || text.iter().any(|byte| !matches!(byte, b' ' | b'\t' | b'\n'));
        let is_cdata =
            |value: &Array| value.get_named(b"type").and_then(Value::as_str).is_some_and(|it| **it == *b"cdata");
        if let Some(last) = self.values.last_mut().filter(|last| self.is_in_leaf || is_cdata(last)) {
            match last.get_mut(&Str::from("value")).and_then(Value::as_str_mut) {
                Some(earlier) => earlier.push_bytes(text),
                None if is_wanted => last.insert_named("value", text),
                None => {}
            }
        } else if let Some(tag) =
            self.open_tags.last().cloned().filter(|_| is_wanted && self.open_tags.len() <= MAX_DEPTH)
        {
            let level = self.open_tags.len().into();
            self.add(
                &tag,
                record([("tag", (&tag).into()), ("value", text.into()), ("type", "cdata".into()), ("level", level)]),
            );
        }
    }
}

/// A parser with its object, which each handler gets first.
pub(super) struct Dispatcher<'a> {
    pub parser: &'a Parser,
    pub object: &'a Object,
}

impl Dispatcher<'_> {
    /// Tells whether to go on.
    pub fn dispatch(&self, vm: &mut Vm, event: Event) -> Result<bool> {
        match event {
            Event::Start { name, declarations, attributes } => self.start(vm, name, &declarations, &attributes)?,
            Event::End(name) => self.end(vm, name)?,
            Event::Text(text) => self.text(vm, text)?,
            Event::Comment(text) => self.default(vm, &[b"<!--", text, b"-->"])?,
            Event::Instruction { target, data } if self.has(Handler::Instruction) => {
                self.call(vm, Handler::Instruction, [self.field(Some(target)), self.field(data)])?;
            }
            Event::Instruction { target, data } => {
                self.default(vm, &[b"<?", target, b" ", data.unwrap_or_default(), b"?>"])?
            }
            Event::Notation { name, system, public } => {
                self.call(vm, Handler::Notation, [Some(name), None, system, public].map(|it| self.field(it)))?;
            }
            Event::UnparsedEntity { name, system, public, notation } => {
                self.call(
                    vm,
                    Handler::UnparsedEntity,
                    [Some(name), None, system, public, notation].map(|it| self.field(it)),
                )?;
            }
            Event::Reference(name, entity) => return self.reference(vm, name, entity),
        }
        Ok(true)
    }

    fn has(&self, handler: Handler) -> bool {
        self.parser.handlers.borrow()[handler as usize].is_some()
    }

    fn is_outlining(&self) -> bool {
        self.parser.outline.borrow().is_some()
    }

    fn outline(&self, add: impl FnOnce(&mut Outline)) {
        self.parser.outline.borrow_mut().as_mut().map(add);
    }

    /// Gives nothing if there is no such handler.
    fn call<const COUNT: usize>(
        &self,
        vm: &mut Vm,
        handler: Handler,
        arguments: [Value; COUNT],
    ) -> Result<Option<Value>> {
        let callable = self.parser.handlers.borrow()[handler as usize].as_ref().map(|it| it.callable.clone());
        callable.map(|callable| vm.call(&callable, [self.object.into()].into_iter().chain(arguments))).transpose()
    }

    fn decode(&self, text: &[u8]) -> Str {
        self.parser.encoding.get().encode(text)
    }

    /// What is missing is false.
    fn field(&self, text: Option<&[u8]>) -> Value {
        text.map_or(Value::FALSE, |text| self.decode(text).into())
    }

    fn name(&self, name: Name) -> Str {
        let full = match name.uri {
            Some(uri) => self.decode(&[uri, &self.parser.separator, name.local].concat()),
            None => self.decode(name.local),
        };
        if self.parser.folds_case.get() { full.to_ascii_uppercase().into() } else { full }
    }

    fn tag(&self, name: Name) -> Str {
        self.name(name).get(self.parser.skipped_tag_start.get()..).unwrap_or_default().into()
    }

    fn default(&self, vm: &mut Vm, markup: &[&[u8]]) -> Result<()> {
        self.call(vm, Handler::Default, [self.decode(&markup.concat()).into()]).map(drop)
    }

    fn start(
        &self,
        vm: &mut Vm,
        name: Name,
        declarations: &[(Option<&[u8]>, &[u8])],
        attributes: &[(Name, &[u8])],
    ) -> Result<()> {
        for &(prefix, uri) in declarations {
            self.call(vm, Handler::StartNamespace, [self.field(prefix), self.field(Some(uri))])?;
        }
        if !self.parser.handles_elements.get() {
            let declared = declarations
                .iter()
                .map(|&(prefix, uri)| (prefix.map_or(b"xmlns".to_vec(), |prefix| [b"xmlns:", prefix].concat()), uri));
            let all = declared.chain(attributes.iter().map(|&(name, value)| (as_written(name), value)));
            let rest: Vec<u8> =
                all.flat_map(|(name, value)| [b" ", &name[..], b"=\"", value, b"\""].concat()).collect();
            return self.default(vm, &[b"<", &as_written(name), &rest, b">"]);
        }
        let (tag, mut values) = (self.tag(name), Array::new());
        for &(name, value) in attributes {
            values.insert(&self.name(name), self.decode(value));
        }
        self.call(vm, Handler::Start, [(&tag).into(), (&values).into()])?;
        let mut depth = 0;
        self.outline(|outline| {
            outline.start(&tag, &values);
            depth = outline.open_tags.len();
        });
        if depth == MAX_DEPTH + 1 { warn(vm, "Maximum depth exceeded - Results truncated") } else { Ok(()) }
    }

    fn end(&self, vm: &mut Vm, name: Name) -> Result<()> {
        if !self.parser.handles_elements.get() {
            return self.default(vm, &[b"</", &as_written(name), b">"]);
        }
        let tag = self.tag(name);
        self.call(vm, Handler::End, [(&tag).into()])?;
        self.outline(|outline| outline.end(&tag));
        Ok(())
    }

    fn handles_text(&self) -> bool {
        self.has(Handler::Text) || self.is_outlining()
    }

    fn text(&self, vm: &mut Vm, text: &[u8]) -> Result<()> {
        if !self.handles_text() {
            return self.default(vm, &[text]);
        }
        let text = self.decode(text);
        self.call(vm, Handler::Text, [(&text).into()])?;
        self.outline(|outline| outline.text(&text, self.parser.skips_white.get()));
        Ok(())
    }

    fn reference(&self, vm: &mut Vm, name: &[u8], entity: Entity) -> Result<bool> {
        match entity {
            Entity::External { system, public } => {
                let fields = [Some(name), Some(&b""[..]), system, public].map(|it| self.field(it));
                let answer = self.call(vm, Handler::ExternalEntity, fields)?;
                return answer.map_or(Ok(true), |answer| Ok(vm.to_int(&answer)? != 0));
            }
            Entity::Predefined(text) if self.handles_text() || !self.has(Handler::Default) => self.text(vm, text)?,
            Entity::Internal(text) if !self.has(Handler::Default) => self.text(vm, text)?,
            _ => self.default(vm, &[b"&", name, b";"])?,
        }
        Ok(true)
    }
}

fn as_written(name: Name) -> Vec<u8> {
    name.prefix.map_or_else(|| name.local.to_vec(), |prefix| [prefix, b":", name.local].concat())
}
