//! The format of `var_export`, which is PHP source.

use jitlab_runtime::number;
use jitlab_vm::class::PropertyReader;
use jitlab_vm::class::handlers::Purpose;
use jitlab_vm::{Array, Class, Kind, Object, Result, Value};

use super::members::Member;
use super::{Printer, case_name, float_precision};

impl Printer<'_> {
    pub(super) fn export(&mut self, value: &Value, depth: usize) -> Result<()> {
        match value.copied().kind() {
            Kind::Null | Kind::Resource(_) => self.put(&[b"NULL"]),
            Kind::Bool(truth) => self.put(&[if truth { b"true" } else { b"false" }]),
            // As a literal, this would be a float that is then negated.
            Kind::Int(i64::MIN) => self.put(&[b"-9223372036854775807-1"]),
            Kind::Int(int) => self.put_int(int),
            Kind::Float(float) => {
                let digits = number::format_float(float, float_precision(self.vm));
                self.put(&[digits.as_bytes(), if float.is_finite() && !digits.contains('.') { b".0" } else { b"" }]);
            }
            Kind::Str(text) => self.export_string(text),
            Kind::Array(array) => self.export_nested(array.address(), depth, |this| this.export_array(array, depth))?,
            Kind::Object(object) => {
                self.export_nested(object.address(), depth, |this| this.export_object(object, depth))?;
            }
        }
        Ok(())
    }

    fn export_string(&mut self, text: &[u8]) {
        self.text.push(b'\'');
        for &byte in text {
            match byte {
                b'\'' | b'\\' => self.put(&[&[b'\\', byte]]),
                0 => self.put(&[br#"' . "\0" . '"#]),
                _ => self.text.push(byte),
            }
        }
        self.text.push(b'\'');
    }

    fn export_nested(
        &mut self,
        address: usize,
        depth: usize,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.vm.check_recursion(self.open.depth())?;
        if !self.open.enter(address) {
            self.put(&[b"NULL"]);
            return self.vm.warn("var_export does not handle circular references");
        }
        if depth > 0 {
            self.text.push(b'\n');
            self.indent(depth);
        }
        body(self)?;
        self.open.leave(address);
        Ok(())
    }

    fn export_entry(&mut self, key: Value, value: &Value, margin: usize, depth: usize) -> Result<()> {
        self.indent(margin);
        self.export(&key, 0)?;
        self.put(&[b" => "]);
        self.export(value, depth + 2)?;
        self.put(&[b",\n"]);
        Ok(())
    }

    fn export_array(&mut self, array: &Array, depth: usize) -> Result<()> {
        self.put(&[b"array (\n"]);
        array.iter().try_for_each(|(key, value)| self.export_entry(key.into(), value, depth + 2, depth))?;
        self.indent(depth);
        self.text.push(b')');
        Ok(())
    }

    fn export_object(&mut self, object: &Object, depth: usize) -> Result<()> {
        let class = &Class::of(object).name;
        if let Some(case) = case_name(object) {
            self.put(&[b"\\", class, b"::", case]);
            return Ok(());
        }
        let is_plain = class[..] == *b"stdClass";
        if is_plain {
            self.put(&[b"(object) array(\n"]);
        } else {
            self.put(&[b"\\", class, b"::__set_state(array(\n"]);
        }
        if let Some(entries) = self.vm.own_array(object, Purpose::Cast) {
            for Member { name, value, .. } in entries.iter().map(Member::from_entry) {
                self.export_entry(name, &value.unwrap_or_default(), depth + 3, depth)?;
            }
        } else {
            let mut properties = PropertyReader::all(self.vm, object)?;
            while let Some(property) = properties.next(self.vm)? {
                self.export_entry(property.name.into(), &property.value, depth + 3, depth)?;
            }
        }
        self.indent(depth);
        self.put(&[if is_plain { b")" } else { b"))" }]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn writes_source() {
        let code = r#"
            enum E { case A; }
            class C { private $p = [-0.0, 1e50]; }
            var_export(["it's\0" => (object) ["e" => E::A], new C]);
        "#;
        insta::assert_snapshot!(php(code), @r#"
        array (
          'it\'s' . "\0" . '' => 
          (object) array(
             'e' => 
            \E::A,
          ),
          0 => 
          \C::__set_state(array(
             'p' => 
            array (
              0 => -0.0,
              1 => 1.0E+50,
            ),
          )),
        )
        "#);
    }
}
