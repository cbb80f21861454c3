//! What `#[Deprecated]` makes PHP say about a class constant, a case or a trait.

use jitlab_bytecode::{Attribute, ClassDecl};
use jitlab_runtime::Str;

use super::ConstantWork;
use crate::class::{Class, Constant, shown_name};
use crate::engine::units::Unit;
use crate::{Level, Result, Vm};

impl Vm {
    pub(super) fn warn_if_constant_is_deprecated(&mut self, constant: &'static Constant) -> Result<()> {
        let (unit, decl) = constant.origin;
        let Some(attribute) = decl.annotations.attribute("Deprecated") else { return Ok(()) };
        let kind = if constant.is_case() { "Enum case" } else { "Constant" };
        let subject = format!("{kind} {}::{}", constant.class.display_name(), constant.name);
        let report = |vm: &mut Self| vm.report_deprecated(&subject, unit, attribute, Some(constant.class));
        // The message may be the constant's own value.
        self.unless_under_way(ConstantWork::Explaining(constant), report).unwrap_or(Ok(()))
    }

    pub(crate) fn warn_if_trait_is_deprecated(&mut self, used: &'static Class, user: &ClassDecl) -> Result<()> {
        let Some((unit, decl)) = used.origin else { return Ok(()) };
        let Some(attribute) = decl.annotations.attribute("Deprecated") else { return Ok(()) };
        let subject = format!("Trait {} used by {}", used.name, shown_name(&user.name));
        self.report_deprecated(&subject, unit, attribute, Some(used))
    }

    pub(crate) fn report_deprecated(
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
