//! What `#[Deprecated]` makes PHP say about a constant, a case or a trait.

use jitlab_bytecode::{Attribute, ClassDecl};
use jitlab_runtime::{Str, Value};
use rustc_hash::FxHashMap;

use crate::class::{Class, Constant, shown_name};
use crate::load::Unit;
use crate::{Level, Result, Vm};

/// Global constants, by the address of their values.
#[derive(Default)]
struct DeprecatedConstants(FxHashMap<*const Value, (Str, Reason)>);

#[derive(Clone, Copy)]
enum Reason {
    Attribute(&'static Unit, &'static Attribute),
    Builtin(&'static str),
    /// The attribute's message is being worked out, and may name the constant.
    Explaining,
}

impl Vm {
    /// `reason` follows "is deprecated" in the message.
    pub fn deprecate_constant(&mut self, name: &str, reason: &'static str) {
        self.note_deprecated(&name.into(), Reason::Builtin(reason));
    }

    pub(crate) fn deprecate_constant_by(&mut self, name: &Str, unit: &'static Unit, attribute: &'static Attribute) {
        self.note_deprecated(name, Reason::Attribute(unit, attribute));
    }

    fn note_deprecated(&mut self, name: &Str, reason: Reason) {
        let value = self.constant(name).expect("it has been defined");
        self.state::<DeprecatedConstants>().0.insert(value, (name.clone(), reason));
    }

    /// Says whether the global constant is deprecated, in which case each read of it must come here.
    pub fn warn_if_deprecated(&mut self, constant: &'static Value) -> Result<bool> {
        let found = self.state::<DeprecatedConstants>().0.get(&std::ptr::from_ref(constant));
        let Some((name, reason)) = found.cloned() else { return Ok(false) };
        match reason {
            Reason::Explaining => {}
            Reason::Builtin(reason) => self.deprecated(format!("Constant {name} is deprecated {reason}"))?,
            Reason::Attribute(unit, attribute) => {
                self.note_deprecated(&name, Reason::Explaining);
                let outcome = self.report_deprecated(&format!("Constant {name}"), unit, attribute, None);
                self.note_deprecated(&name, reason);
                outcome?;
            }
        }
        Ok(true)
    }

    pub(super) fn warn_if_constant_is_deprecated(&mut self, named: &Class, constant: &'static Constant) -> Result<()> {
        let (unit, decl) = constant.origin;
        let Some(attribute) = decl.annotations.attribute("Deprecated") else { return Ok(()) };
        // The message may be the constant's own value.
        if constant.explaining.replace(true) {
            return Ok(());
        }
        let kind = if constant.is_case() { "Enum case" } else { "Constant" };
        let subject = format!("{kind} {}::{}", named.display_name(), constant.name);
        let outcome = self.report_deprecated(&subject, unit, attribute, Some(constant.class));
        constant.explaining.set(false);
        outcome
    }

    pub(crate) fn warn_if_trait_is_deprecated(&mut self, used: &'static Class, user: &ClassDecl) -> Result<()> {
        let Some((unit, decl)) = used.origin else { return Ok(()) };
        let Some(attribute) = decl.annotations.attribute("Deprecated") else { return Ok(()) };
        let subject = format!("Trait {} used by {}", used.name, shown_name(&user.name));
        self.report_deprecated(&subject, unit, attribute, Some(used))
    }

    fn report_deprecated(
        &mut self,
        subject: &str,
        unit: &'static Unit,
        attribute: &'static Attribute,
        scope: Option<&'static Class>,
    ) -> Result<()> {
        let reason = self.attribute_reason(unit, attribute, scope)?;
        let level = if unit.is_builtin { Level::Deprecated } else { Level::UserDeprecated };
        self.raise(level, Str::concat(&[subject.as_bytes(), b" is deprecated", &reason]))
    }
}
