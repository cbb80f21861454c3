//! The methods of `DOMCharacterData` and `DOMText`, whose offsets count the characters of UTF-8.

use std::ops::Range;

use jitlab_vm::builtin::methods;
use jitlab_vm::{Object, Result, Str, Value, Vm};

use super::exception::Fault;
use super::objects::{bind, wrap};
use crate::running::value_error;
use crate::xml::binding::{Document, Node, NodeKind};

fn starts_character(byte: u8) -> bool {
    byte & 0xC0 != 0x80
}

pub(super) fn length(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| starts_character(byte)).count()
}

/// The bytes of `count` characters, or of as many as there are.
fn byte_range(text: &[u8], offset: i64, count: i64) -> Option<Range<usize>> {
    let (offset, count) = (usize::try_from(offset).ok()?, usize::try_from(count).ok()?);
    let mut boundaries = (0..text.len()).filter(|&index| starts_character(text[index])).chain([text.len()]);
    let start = boundaries.nth(offset)?;
    let end = if count == 0 { start } else { boundaries.nth(count - 1).unwrap_or(text.len()) };
    Some(start..end)
}

/// Of the node and the text nodes next to it.
pub(super) fn whole_text(node: &Node) -> Str {
    let is_text = |node: &Node| node.kind().is_text();
    let first = node.earlier_siblings().take_while(is_text).last().unwrap_or_else(|| node.clone());
    let mut text = first.content();
    first.later_siblings().take_while(is_text).for_each(|node| text.push_bytes(&node.content()));
    text
}

/// Joins adjacent text nodes and removes empty ones, at any depth.
pub(super) fn normalize(root: &Node) {
    let containers: Vec<Node> = root.subtree().filter(|node| node.kind().is_container()).collect();
    for container in containers {
        container.attributes().for_each(|attribute| normalize_children(&attribute));
        normalize_children(&container);
    }
}

fn normalize_children(parent: &Node) {
    let is_text = |node: &Node| node.kind() == NodeKind::Text;
    let mut next = parent.first_child();
    while let Some(child) = next {
        let mut rest = Vec::new();
        while let Some(sibling) = child.next().filter(|sibling| is_text(&child) && is_text(sibling)) {
            rest.extend_from_slice(&sibling.content());
            sibling.detach();
        }
        if !rest.is_empty() {
            child.append_text(&rest);
        }
        next = child.next();
        if is_text(&child) && child.content().is_empty() {
            child.detach();
        }
    }
}

receiver!(CharacterData);

#[methods(METHODS)]
impl CharacterData {
    #[returns("true")]
    fn append_data(&self, data: &Str) -> bool {
        self.0.append_text(data);
        true
    }

    #[returns("")]
    fn substring_data(&self, vm: &mut Vm, offset: i64, count: i64) -> Result<Value> {
        let text = self.0.content();
        match byte_range(&text, offset, count) {
            Some(range) => Ok(text[range].into()),
            None => Fault::IndexSize.report(vm, &self.0),
        }
    }

    fn insert_data(&self, vm: &mut Vm, offset: i64, data: &Str) -> Result<bool> {
        self.replace_data(vm, offset, 0, data)
    }

    fn delete_data(&self, vm: &mut Vm, offset: i64, count: i64) -> Result<bool> {
        self.replace_data(vm, offset, count, &Str::empty())
    }

    fn replace_data(&self, vm: &mut Vm, offset: i64, count: i64, data: &Str) -> Result<bool> {
        let text = self.0.content();
        let Some(range) = byte_range(&text, offset, count) else {
            return Fault::IndexSize.report(vm, &self.0).map(|_| false);
        };
        self.0.set_text(&[&text[..range.start], data, &text[range.end..]].concat());
        Ok(true)
    }
}

receiver!(Text);

#[methods(METHODS)]
impl Text {
    #[php("__construct")]
    fn construct(this: &Object, #[default("")] data: &Str) {
        bind(this, &Document::placeholder().new_text(data));
    }

    fn is_whitespace_in_element_content(&self) -> bool {
        self.0.is_blank()
    }

    fn is_element_content_whitespace(&self) -> bool {
        self.0.is_blank()
    }

    #[returns("")]
    fn split_text(&self, vm: &mut Vm, offset: i64) -> Result<Value> {
        if offset < 0 {
            return Err(value_error(vm, 1, "must be greater than or equal to 0"));
        }
        let text = self.0.content();
        let Some(tail) = byte_range(&text, offset, i64::MAX) else { return Ok(Value::FALSE) };
        self.0.set_text(&text[..tail.start]);
        let rest = self.0.document().new_text(&text[tail]);
        if let Some(parent) = self.0.parent() {
            parent.insert(&rest, self.0.next().as_ref());
        }
        wrap(vm, rest)
    }
}
