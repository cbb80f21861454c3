//! The format of `debug_zval_dump`: that of `var_dump`, with the counts of references.
//!
//! The counts are this engine's. Constant arrays and their strings have none, as in a PHP with OPcache.

use jitlab_vm::{Class, Kind, Result, Value};

use super::members::Access;
use super::{Printer, case_name};

impl Printer<'_> {
    /// `held` is how many of the references to the value are the printer's own.
    pub(super) fn dump_with_counts(&mut self, value: &Value, depth: usize, held: u32) -> Result<()> {
        self.vm.check_recursion(self.open.depth())?;
        let shown = |count: u32| format!("refcount({})", count - held);
        let head = match value.kind() {
            _ if let Some(reference) = value.as_reference() => {
                format!("reference refcount({}) {{\n", reference.ref_count() - held).into_bytes()
            }
            Kind::Str(text) => {
                let count =
                    if text.is_counted() && text.len() > 1 { shown(text.ref_count()) } else { "interned".into() };
                [format!("string({}) \"", text.len()).as_bytes(), text, b"\" ", count.as_bytes(), b"\n"].concat()
            }
            Kind::Resource(resource) => {
                let count = resource.ref_count() - held;
                format!("resource({}) of type ({}) refcount({count})\n", resource.id(), resource.kind()).into_bytes()
            }
            Kind::Array(array) if !self.open.contains(array.address()) => {
                let count =
                    if array.is_counted() && !array.is_empty() { shown(array.ref_count()) } else { "interned ".into() };
                let layout = if array.is_packed() && !array.is_empty() { "packed " } else { "" };
                format!("array({}) {layout}{count}{{\n", array.len()).into_bytes()
            }
            Kind::Object(object) if case_name(object).is_none() && !self.open.contains(object.address()) => {
                let count = object.ref_count() - held;
                let members = self.members(object)?;
                let len = members.iter().filter(|member| member.value.is_ok()).count();
                let numbers = format!(")#{} ({len}) refcount({count}){{\n", object.id());
                self.indent(depth);
                self.put(&[b"object(", Class::of(object).shown_name(), numbers.as_bytes()]);
                self.open.enter(object.address());
                self.dump_members(members.into_iter(), depth, |this, value, depth| {
                    this.dump_with_counts(value, depth, 1)
                })?;
                self.open.leave(object.address());
                self.text.push(b'\n');
                return Ok(());
            }
            _ => return self.dump(value, depth),
        };
        self.indent(depth);
        self.put(&[&head]);
        self.dump_contents_with_counts(value, depth)
    }

    fn dump_contents_with_counts(&mut self, value: &Value, depth: usize) -> Result<()> {
        if let Some(reference) = value.as_reference() {
            self.dump_with_counts(&reference.get(), depth + 2, 1)?;
        } else if let Some(array) = value.as_array() {
            self.open.enter(array.address());
            for (key, element) in array.iter() {
                self.dump_name(&key.into(), &Access::Public, depth);
                self.dump_with_counts(element, depth + 2, 0)?;
            }
            self.open.leave(array.address());
        } else {
            return Ok(());
        }
        self.indent(depth);
        self.put(&[b"}\n"]);
        Ok(())
    }
}
