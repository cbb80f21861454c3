//! Takes a class from its declaration to the table of classes: loads its relatives, links it and checks it.
//!
//! A check on types may need a class that is not loaded, and that class may in turn extend the one being declared. So a
//! class passes through three states. It is *declared* while its relatives load, and only its names can be compared.
//! It is *linked* while it waits for the classes in its types, and others may inherit from it. Only when every check
//! has passed is it *finished*, and can running code see it.

use std::collections::VecDeque;

use jitlab_bytecode::{ClassDecl, ClassId, ClassKind, Modifiers, stand_ins};

use super::Relatives;
use super::compatibility::{Check, Verdict, Violation};
use super::rules::unsuitable_parent;
use crate::builtin::BuiltinClass;
use crate::class::{Class, shown_name};
use crate::load::Unit;
use crate::{Diagnostic, Level, Result, Thrown, Vm};

type Origin = (&'static Unit, &'static ClassDecl);

#[derive(Default)]
struct UnderWay {
    classes: Vec<Unfinished>,
    /// The classes that undecided checks are waiting for.
    wanted: VecDeque<&'static [u8]>,
}

struct Unfinished {
    origin: Origin,
    linked: Option<&'static Class>,
    /// The checks that wait for other classes, once all the rest have passed.
    undecided: Option<Vec<Check>>,
    /// Another class has passed a check on the strength of this declaration, so it can no longer be taken back.
    is_relied_on: bool,
}

impl Vm {
    /// Runs a class's declaration, unless it was hoisted, or is anonymous and has run before.
    pub(crate) fn declare_class(&mut self, unit: &'static Unit, id: ClassId) -> Result<&'static Class> {
        let (known, decl) = (&unit.classes[id.0 as usize], unit.program.class(id));
        if let Some(class) = known.get() {
            return Ok(class);
        }
        let is_anonymous = decl.modifiers.contains(Modifiers::ANONYMOUS);
        if let Some(existing) = self.owner_of_name(&decl.name).filter(|_| !is_anonymous) {
            return Err(self.refuse((unit, decl), Violation::new(redeclaration(existing))));
        }
        let class = self.declare((unit, decl), false)?.expect("only a hoisted class is put off");
        Ok(if is_anonymous { known.get_or_init(|| class) } else { class })
    }

    /// Declares a class before its file runs, if nothing need be loaded for that.
    pub(crate) fn hoist_class(&mut self, unit: &'static Unit, id: ClassId) -> Result<()> {
        let decl = unit.program.class(id);
        let has_parent =
            decl.parent.as_ref().map_or(Ok(true), |name| self.find_class(name, false).map(|it| it.is_some()));
        if has_parent?
            && self.owner_of_name(&decl.name).is_none()
            && let Some(class) = self.declare((unit, decl), true)?
        {
            unit.classes[id.0 as usize].get_or_init(|| class);
        }
        Ok(())
    }

    /// Built-in classes are trusted to keep the rules.
    pub(crate) fn declare_builtin_class(
        &mut self,
        unit: &'static Unit,
        builtin: &'static BuiltinClass,
    ) -> Result<&'static Class> {
        let origin = (unit, &unit.program.classes[0]);
        let relatives = self.load_relatives(origin)?;
        let linked = self.link_class(origin, relatives, Some(builtin));
        let (class, _) =
            linked.unwrap_or_else(|why| panic!("the built-in class {} does not link: {why}", builtin.name));
        self.alias_class(&class.name, class);
        Ok(class)
    }

    fn owner_of_name(&mut self, name: &[u8]) -> Option<Origin> {
        match self.find_class(name, false) {
            Ok(Some(class)) => class.origin,
            _ => self.unfinished(name).map(|unfinished| unfinished.origin),
        }
    }

    fn unfinished(&mut self, name: &[u8]) -> Option<&mut Unfinished> {
        let name = name.strip_prefix(b"\\").unwrap_or(name);
        self.state::<UnderWay>().classes.iter_mut().rfind(|class| class.origin.1.name.eq_ignore_ascii_case(name))
    }

    fn take_unfinished(&mut self, is_meant: impl Fn(&Unfinished) -> bool) -> Option<Unfinished> {
        let classes = &mut self.state::<UnderWay>().classes;
        classes.iter().rposition(is_meant).map(|position| classes.remove(position))
    }

    fn unfinished_entry(&mut self, class: &Class) -> Option<&mut Unfinished> {
        self.state::<UnderWay>().classes.iter_mut().find(|unfinished| unfinished.linked == Some(class))
    }

    pub(crate) fn is_being_declared(&mut self, name: &[u8]) -> bool {
        self.unfinished(name).is_some()
    }

    pub(super) fn declarations_under_way(&mut self) -> usize {
        self.state::<UnderWay>().classes.len()
    }

    pub(super) fn rely_on_unfinished_class(
        &mut self,
        name: &[u8],
    ) -> Option<(&'static ClassDecl, Option<&'static Class>)> {
        let unfinished = self.unfinished(name)?;
        unfinished.is_relied_on = true;
        Some((unfinished.origin.1, unfinished.linked))
    }

    /// Gives nothing if the class is hoisted, and has to wait for its turn after all.
    fn declare(&mut self, origin: Origin, is_hoisted: bool) -> Result<Option<&'static Class>> {
        let unfinished = Unfinished { origin, linked: None, undecided: None, is_relied_on: false };
        self.state::<UnderWay>().classes.push(unfinished);
        match self.link_and_check(origin, is_hoisted) {
            Ok(Some(class)) => Ok(Some(class)),
            outcome => match (self.take_unfinished(|it| std::ptr::eq(it.origin.1, origin.1)), outcome) {
                (Some(Unfinished { is_relied_on: true, linked: None, .. }), Err(thrown)) => {
                    let during = format!("{} with variance dependencies", shown_name(&origin.1.name));
                    Err(self.uncaught_during_inheritance(thrown, &during))
                }
                (_, outcome) => outcome,
            },
        }
    }

    fn link_and_check(&mut self, origin: Origin, is_hoisted: bool) -> Result<Option<&'static Class>> {
        let relatives = self.load_relatives(origin)?;
        let linked = match relatives.parent.and_then(|parent| unsuitable_parent(origin.1, parent)) {
            Some(refusal) => Err(refusal),
            None => self.link_class(origin, relatives, None),
        };
        let (class, checks) = linked.map_err(|refusal| self.refuse(origin, Violation::new(refusal)))?;
        if let Some(unfinished) = self.unfinished(&class.name) {
            unfinished.linked = Some(class);
        }

        let (mut deprecations, mut undecided) = (Vec::new(), Vec::new());
        for check in checks.into_iter().chain(class.own_checks()) {
            match self.judge(class, check)? {
                Verdict::Holds => {}
                Verdict::Undecided { .. } if is_hoisted => return Ok(None),
                Verdict::Undecided { missing, .. } => {
                    self.state::<UnderWay>().wanted.extend(missing);
                    undecided.push(check);
                }
                Verdict::Deprecated(violation) => deprecations.push(diagnostic(Level::Deprecated, origin, violation)),
                Verdict::Broken(violation) => {
                    deprecations.into_iter().for_each(|deprecation| self.display(deprecation));
                    return Err(self.refuse(origin, violation));
                }
            }
        }
        if !undecided.is_empty() || self.unfinished_ancestor(class).is_some() {
            if let Some(unfinished) = self.unfinished_entry(class) {
                unfinished.undecided = Some(undecided);
            }
            self.load_wanted_classes(class)?;
        }
        self.finish(class)?;
        // An error handler hears of these only when it can use the class.
        deprecations.into_iter().try_for_each(|deprecation| self.report(deprecation)).map(|()| Some(class))
    }

    fn load_relatives(&mut self, origin: Origin) -> Result<Relatives> {
        let decl = origin.1;
        let parent = decl.parent.as_ref().map(|name| self.relative(name, "Class")).transpose()?;
        let mut relatives = Relatives { parent, ..Relatives::default() };
        for name in &decl.traits {
            let used = self.relative(name, "Trait")?;
            if used.kind != ClassKind::Trait {
                return Err(self.error(format!(
                    "{} cannot use {} - it is not a trait",
                    shown_name(&decl.name),
                    used.name
                )));
            }
            self.warn_if_trait_is_deprecated(used, decl)?;
            if !relatives.traits.contains(&used) {
                relatives.traits.push(used);
            }
        }
        for name in &decl.interfaces {
            relatives.interfaces.push(self.relative(name, "Interface")?);
        }
        Ok(relatives)
    }

    fn relative(&mut self, name: &[u8], kind: &str) -> Result<&'static Class> {
        let found =
            self.find_class(name, true)?.or_else(|| self.unfinished(name).filter(|it| it.undecided.is_some())?.linked);
        found.ok_or_else(|| self.error(format!("{kind} \"{}\" not found", stand_ins::encode(name))))
    }

    fn unfinished_ancestor(&mut self, class: &'static Class) -> Option<&'static Class> {
        let mut linked = self.state::<UnderWay>().classes.iter().filter_map(|unfinished| unfinished.linked);
        linked.find(|&other| other != class && class.is_a(other))
    }

    /// The queue is shared, so that a class that one of these loads can see the rest loaded, and finish.
    fn load_wanted_classes(&mut self, class: &'static Class) -> Result<()> {
        while let Some(name) = self.state::<UnderWay>().wanted.pop_front() {
            self.state::<UnderWay>().wanted.retain(|&other| other != name);
            if let Err(thrown) = self.find_class(name, true) {
                let during = format!("{}, while autoloading {}", class.display_name(), shown_name(name));
                return Err(self.uncaught_during_inheritance(thrown, &during));
            }
        }
        Ok(())
    }

    /// Makes the checks that were put off, the ancestors' first. A subclass may have done so already.
    fn finish(&mut self, class: &'static Class) -> Result<()> {
        while let Some(ancestor) = self.unfinished_ancestor(class) {
            self.finish(ancestor)?;
        }
        let Some(unfinished) = self.unfinished_entry(class) else { return Ok(()) };
        let origin = unfinished.origin;
        for check in unfinished.undecided.take().unwrap_or_default() {
            match self.judge(class, check)? {
                Verdict::Holds => {}
                Verdict::Deprecated(violation) => self.report(diagnostic(Level::Deprecated, origin, violation))?,
                Verdict::Broken(violation) | Verdict::Undecided { otherwise: violation, .. } => {
                    return Err(self.refuse(origin, violation));
                }
            }
        }
        if let Some(violation) = class.false_override() {
            return Err(self.refuse(origin, violation));
        }
        self.take_unfinished(|unfinished| unfinished.linked == Some(class));
        self.alias_class(&class.name, class);
        Ok(())
    }

    fn refuse(&mut self, origin: Origin, violation: Violation) -> Thrown {
        self.report(diagnostic(Level::CompileError, origin, violation)).expect_err("a fatal error always unwinds")
    }

    /// An exception is fatal once a declaration has gone too far to be taken back.
    fn uncaught_during_inheritance(&mut self, thrown: Thrown, during: &str) -> Thrown {
        match self.catch(thrown).and_then(|exception| self.to_str(&exception.into())) {
            Ok(exception) => self.fatal(format!("During inheritance of {during}: Uncaught {exception}")),
            Err(thrown) => thrown,
        }
    }
}

fn diagnostic(level: Level, (unit, decl): Origin, violation: Violation) -> Diagnostic {
    let (file, line) = violation.place.unwrap_or_else(|| (unit.file.clone(), decl.line));
    Diagnostic { level, message: jitlab_runtime::Str::from_formatted(&violation.message), file, line }
}

fn redeclaration((unit, decl): Origin) -> String {
    let place =
        if unit.is_builtin { String::new() } else { format!(" (previously declared in {}:{})", unit.file, decl.line) };
    format!("Cannot redeclare {} {}{place}", crate::class::kind_keyword(decl.kind), shown_name(&decl.name))
}
