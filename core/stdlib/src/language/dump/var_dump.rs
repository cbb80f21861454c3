//! The format of `var_dump`.

use jitlab_runtime::{ObjectFlags, number};
use jitlab_vm::{Class, Kind, Object, Result, Value};

use super::members::{Access, Member};
use super::{Printer, case_name, float_precision};

/// A larger dump is output in pieces, so that it does not count against the memory limit.
const LONGEST_HELD: usize = 64 << 10;

impl Printer<'_> {
    pub(super) fn dump(&mut self, value: &Value, depth: usize) -> Result<()> {
        self.vm.check_recursion(self.open.depth())?;
        if self.text.len() > LONGEST_HELD {
            self.echo_so_far();
        }
        self.indent(depth);
        let (is_reference, value) = (value.as_reference().is_some(), value.copied());
        let address = value.as_array().map(|array| array.address()).or(value.as_object().map(Object::address));
        if address.is_some_and(|address| !self.open.enter(address)) {
            self.put(&[b"*RECURSION*\n"]);
            return Ok(());
        }
        if is_reference {
            self.text.push(b'&');
        }
        match value.kind() {
            Kind::Null => self.put(&[b"NULL"]),
            Kind::Bool(truth) => self.put(&[if truth { b"bool(true)" } else { b"bool(false)" }]),
            Kind::Int(int) => number::with_int_digits(int, |digits| self.put(&[b"int(", digits, b")"])),
            Kind::Float(float) => {
                self.put(&[b"float(", number::format_float(float, float_precision(self.vm)).as_bytes(), b")"]);
            }
            Kind::Str(text) => self.put(&[format!("string({}) \"", text.len()).as_bytes(), text, b"\""]),
            Kind::Resource(resource) => {
                self.put(&[format!("resource({}) of type ({})", resource.id(), resource.kind()).as_bytes()]);
            }
            Kind::Array(array) => {
                self.put(&[format!("array({}) {{\n", array.len()).as_bytes()]);
                self.dump_members(Member::of_array(array), depth, Self::dump)?;
            }
            Kind::Object(object) => self.dump_object(object, depth)?,
        }
        self.text.push(b'\n');
        if let Some(address) = address {
            self.open.leave(address);
        }
        Ok(())
    }

    fn dump_object(&mut self, object: &Object, depth: usize) -> Result<()> {
        let class = Class::of(object);
        if let Some(case) = case_name(object) {
            self.put(&[b"enum(", &class.name, b"::", case, b")"]);
            return Ok(());
        }
        let members = self.members(object)?;
        let count = members.iter().filter(|member| member.value.is_ok()).count();
        if object.has_flag(ObjectFlags::LAZY | ObjectFlags::PROXY) {
            self.put(&[if object.has_flag(ObjectFlags::PROXY) { b"lazy proxy " } else { b"lazy ghost " }]);
        }
        self.put(&[b"object(", class.shown_name(), format!(")#{} ({count}) {{\n", object.id()).as_bytes()]);
        self.dump_members(members.into_iter(), depth, Self::dump)
    }

    pub(super) fn dump_name(&mut self, name: &Value, access: &Access, depth: usize) {
        self.indent(depth + 2);
        self.text.push(b'[');
        match name.as_str() {
            Some(name) => self.put(&[b"\"", name, b"\""]),
            None => self.put_int(name.as_int().unwrap_or_default()),
        }
        match access {
            Access::Public => {}
            Access::Protected => self.put(&[b":protected"]),
            Access::Private(class) => self.put(&[b":\"", class, b"\":private"]),
        }
        self.put(&[b"]=>\n"]);
    }

    pub(super) fn dump_members(
        &mut self,
        members: impl Iterator<Item = Member>,
        depth: usize,
        dump: fn(&mut Self, &Value, usize) -> Result<()>,
    ) -> Result<()> {
        for Member { name, access, value } in members {
            self.dump_name(&name, &access, depth);
            match value {
                Ok(value) => dump(self, &value, depth + 2)?,
                Err(declared) => {
                    self.indent(depth + 2);
                    self.put(&[b"uninitialized(", declared.as_bytes(), b")\n"]);
                }
            }
        }
        self.indent(depth);
        self.text.push(b'}');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn shows_visibility_references_and_recursion() {
        let code = "
            class A { public int $unset; protected $b = [1.0]; private $c; public $d; function __construct() { $this->c = $this; } }
            $object = new A;
            $shared = &$object->d;
            var_dump($object);
        ";
        insta::assert_snapshot!(php(code), @r#"
        object(A)#1 (3) {
          ["unset"]=>
          uninitialized(int)
          ["b":protected]=>
          array(1) {
            [0]=>
            float(1)
          }
          ["c":"A":private]=>
          *RECURSION*
          ["d"]=>
          &NULL
        }
        "#);
    }
}
