//! The format of `print_r`.

use jitlab_vm::{Class, Kind, Result, Value};

use super::members::{Access, Member};
use super::{Printer, case_name};

impl Printer<'_> {
    pub(super) fn print(&mut self, value: &Value, depth: usize) -> Result<()> {
        let value = value.copied();
        let address = match value.kind() {
            Kind::Array(array) => {
                self.put(&[b"Array\n"]);
                array.address()
            }
            Kind::Object(object) => {
                let kind = match (case_name(object), object.slots().get(1).map(Value::kind)) {
                    (None, _) => " Object\n",
                    (_, None) => " Enum\n",
                    (_, Some(Kind::Int(_))) => " Enum:int\n",
                    _ => " Enum:string\n",
                };
                self.put(&[Class::of(object).shown_name(), kind.as_bytes()]);
                object.address()
            }
            _ => return self.vm.to_str(&value).map(|text| self.put(&[&text])),
        };
        self.vm.check_recursion(self.open.depth())?;
        if !self.open.enter(address) {
            self.put(&[b" *RECURSION*"]);
            return Ok(());
        }
        let members = match value.kind() {
            Kind::Object(object) => self.members(object)?,
            _ => value.as_array().into_iter().flat_map(Member::of_array).collect(),
        };
        self.indent(depth);
        self.put(&[b"(\n"]);
        members.into_iter().try_for_each(|member| self.print_member(member, depth + 4))?;
        self.indent(depth);
        self.put(&[b")\n"]);
        self.open.leave(address);
        Ok(())
    }

    fn print_member(&mut self, member: Member, depth: usize) -> Result<()> {
        let Ok(value) = member.value else { return Ok(()) };
        self.indent(depth);
        self.text.push(b'[');
        self.print(&member.name, depth)?;
        match member.access {
            Access::Public => {}
            Access::Protected => self.put(&[b":protected"]),
            Access::Private(class) => self.put(&[b":", &class, b":private"]),
        }
        self.put(&[b"] => "]);
        self.print(&value, depth + 4)?;
        self.text.push(b'\n');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn nests_arrays_objects_and_enums() {
        let code = r#"
            enum E: int { case A = 1; }
            class C { function __debugInfo() { return ["\0*\0hidden" => E::A]; } }
            print_r([false, "k" => new C]);
        "#;
        insta::assert_snapshot!(php(code), @"
        Array
        (
            [0] => 
            [k] => C Object
                (
                    [hidden:protected] => E Enum:int
                        (
                            [name] => A
                            [value] => 1
                        )

                )

        )
        ");
    }
}
