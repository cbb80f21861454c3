//! Takes a class from its declaration to the table of classes: loads its relatives, links it and checks it.
//!
//! A check on types may need a class that is not loaded, and that class may in turn extend the one being declared. So a
//! class passes through three states. It is *declared* while its relatives load, and only its names can be compared.
//! It is *linked* while it waits for the classes in its types, and others may inherit from it. Only when every check
//! has passed is it *finished*, and can running code see it.

use std::collections::VecDeque;

use jitlab_bytecode::{ClassDecl, ClassId, ClassKind, Modifiers, stand_ins};
use jitlab_runtime::{Str, Value};

use super::compatibility::{Check, Verdict, Violation};
use super::precedent::Precedent;
use super::rules::unsuitable_parent;
use super::{LinkedClass, Refusal, Relatives};
use crate::builtin::BuiltinClass;
use crate::class::{Class, shown_name};
use crate::engine::units::Unit;
use crate::{Diagnostic, Level, Result, Thrown, Vm};

/// What a linked class is taken to weigh for each of its members, in bytes.
const MEMBER_WEIGHT: usize = 512;

type Origin = (&'static Unit, &'static ClassDecl);

#[derive(Default)]
struct UnderWay {
    classes: Vec<Unfinished>,
    /// The classes that undecided checks are waiting for.
    wanted: VecDeque<&'static [u8]>,
    /// How often checks have asked what a name means.
    lookups: u64,
}

struct Unfinished {
    origin: Origin,
    linked: Option<&'static Class>,
    /// The checks that wait for other classes, once all the rest have passed.
    undecided: Option<Vec<Check>>,
    /// Another class has passed a check on the strength of this declaration, so it can no longer be taken back.
    is_relied_on: bool,
    /// An earlier request has declared it with the same relatives.
    is_repeat: bool,
}

impl Vm {
    /// Runs a class's declaration, unless it was hoisted, or is anonymous and has run before.
    pub(crate) fn declare_class(&mut self, unit: &'static Unit, id: ClassId) -> Result<&'static Class> {
        let site = &unit.classes[id.0 as usize];
        if let Some(class) = self.declared(site.declared) {
            return Ok(class);
        }
        if let Some(class) = self.declare_by_precedent(unit, id) {
            return Ok(class);
        }
        let decl = unit.program.class(id);
        let is_anonymous = decl.modifiers.contains(Modifiers::ANONYMOUS);
        if let Some(existing) = self.owner_of_name(&site.name).filter(|_| !is_anonymous) {
            return Err(self.refuse((unit, decl), Violation::new(redeclaration(existing))));
        }
        let class = self.declare(unit, id, false)?.expect("only a hoisted class is put off");
        self.fill(site.declared, is_anonymous.then_some(class));
        Ok(class)
    }

    /// Declares a class before its file runs, if nothing need be loaded for that.
    pub(crate) fn hoist_class(&mut self, unit: &'static Unit, id: ClassId) -> Result<()> {
        let site = &unit.classes[id.0 as usize];
        if let Some(class) = self.declare_by_precedent(unit, id) {
            self.fill(site.declared, Some(class));
            return Ok(());
        }
        let has_parent =
            unit.program.class(id).parent.is_none() || self.find_class(&site.relatives[0], false)?.is_some();
        if has_parent
            && self.owner_of_name(&site.name).is_none()
            && let Some(class) = self.declare(unit, id, true)?
        {
            self.fill(site.declared, Some(class));
        }
        Ok(())
    }

    fn declare_by_precedent(&mut self, unit: &'static Unit, id: ClassId) -> Option<&'static Class> {
        let class = self.class_by_precedent(unit, id)?;
        if self.is_being_declared(&class.name) {
            return None;
        }
        self.publish_class(class);
        Some(class)
    }

    fn class_by_precedent(&self, unit: &Unit, id: ClassId) -> Option<&'static Class> {
        unit.classes[id.0 as usize].precedent.borrow().as_ref()?.class_if_it_applies(self)
    }

    /// Built-in classes are trusted to keep the rules.
    pub(crate) fn declare_builtin_class(
        &mut self,
        unit: &'static Unit,
        builtin: &'static BuiltinClass,
    ) -> &'static Class {
        let origin = (unit, &unit.program.classes[0]);
        let relatives = self.load_relatives(unit, ClassId(0)).expect("a built-in class has built-in relatives");
        let linked = self.link_class(origin, relatives, Some(builtin));
        let (class, _) =
            linked.unwrap_or_else(|why| panic!("the built-in class {} does not link: {why}", builtin.name));
        self.fill_for_good(class.name_slot, Value::opaque(class));
        class
    }

    fn owner_of_name(&mut self, name: &Str) -> Option<Origin> {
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

    /// The check that is being made depends on what this request has declared.
    pub(super) fn note_lookup(&mut self) {
        self.state::<UnderWay>().lookups += 1;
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
    fn declare(&mut self, unit: &'static Unit, id: ClassId, is_hoisted: bool) -> Result<Option<&'static Class>> {
        let origin = (unit, unit.program.class(id));
        let unfinished = Unfinished { origin, linked: None, undecided: None, is_relied_on: false, is_repeat: false };
        self.state::<UnderWay>().classes.push(unfinished);
        match self.link_and_check(unit, id, is_hoisted) {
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

    /// Links the declaration, unless it has been linked to the same relatives before.
    fn linked_class(
        &mut self,
        unit: &'static Unit,
        id: ClassId,
        relatives: Relatives,
    ) -> std::result::Result<&'static LinkedClass, Refusal> {
        let (known, decl) = (&unit.classes[id.0 as usize].linked, unit.program.class(id));
        if let Some(linked) = known.borrow().iter().rfind(|linked| linked.relatives == relatives) {
            return Ok(linked);
        }
        if let Some(refusal) = relatives.parent.and_then(|parent| unsuitable_parent(decl, parent)) {
            return Err(refusal);
        }
        let (class, mut checks) = self.link_class((unit, decl), relatives.clone(), None)?;
        checks.extend(class.own_checks());
        let cache = &mut self.engine.cache;
        if !known.borrow().is_empty() {
            cache.add_waste(MEMBER_WEIGHT * (1 + class.methods.len() + class.properties.len()));
        }
        let linked = cache.keep(LinkedClass { relatives, class, checks: checks.into(), has_finished: false.into() });
        known.borrow_mut().push(linked);
        Ok(linked)
    }

    fn link_and_check(&mut self, unit: &'static Unit, id: ClassId, is_hoisted: bool) -> Result<Option<&'static Class>> {
        let origin = (unit, unit.program.class(id));
        let relatives = self.load_relatives(unit, id)?;
        if let Some(class) = self.class_by_precedent(unit, id) {
            self.take_unfinished(|unfinished| std::ptr::eq(unfinished.origin.1, origin.1));
            self.publish_class(class);
            return Ok(Some(class));
        }
        let linked = self.linked_class(unit, id, relatives);
        let linked = linked.map_err(|refusal| self.refuse(origin, Violation::new(refusal)))?;
        let class = linked.class;
        if let Some(unfinished) = self.unfinished(&class.name) {
            unfinished.linked = Some(class);
            unfinished.is_repeat = linked.has_finished.get();
        }

        let (mut deprecations, mut undecided) = (Vec::new(), Vec::new());
        let checks = linked.checks.borrow().clone();
        let mut to_repeat = Vec::new();
        for check in checks {
            let lookups = self.state::<UnderWay>().lookups;
            let verdict = self.judge(class, check)?;
            if !matches!(verdict, Verdict::Holds) || self.state::<UnderWay>().lookups != lookups {
                to_repeat.push(check);
            }
            match verdict {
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
        let needs_no_checks = to_repeat.is_empty();
        linked.checks.replace(to_repeat);
        if !undecided.is_empty() || self.unfinished_ancestor(class).is_some() {
            if let Some(unfinished) = self.unfinished_entry(class) {
                unfinished.undecided = Some(undecided);
            }
            self.load_wanted_classes(class)?;
        }
        self.finish(class)?;
        if !linked.has_finished.replace(true) && needs_no_checks {
            let precedent = Precedent::of(self, origin.1, linked);
            unit.classes[id.0 as usize].precedent.replace(precedent);
        }
        // An error handler hears of these only when it can use the class.
        deprecations.into_iter().try_for_each(|deprecation| self.report(deprecation)).map(|()| Some(class))
    }

    fn load_relatives(&mut self, unit: &'static Unit, id: ClassId) -> Result<Relatives> {
        let decl = unit.program.class(id);
        let (parent, others) = unit.classes[id.0 as usize].relatives.split_at(decl.parent.is_some().into());
        let (traits, interfaces) = others.split_at(decl.traits.len());
        let parent = parent.first().map(|name| self.relative(name, "Class")).transpose()?;
        let mut relatives = Relatives { parent, ..Relatives::default() };
        for name in traits {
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
        for name in interfaces {
            relatives.interfaces.push(self.relative(name, "Interface")?);
        }
        Ok(relatives)
    }

    fn relative(&mut self, name: &Str, kind: &str) -> Result<&'static Class> {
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
            if let Err(thrown) = self.find_class(&name.into(), true) {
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
        let (origin, is_repeat) = (unfinished.origin, unfinished.is_repeat);
        for check in unfinished.undecided.take().unwrap_or_default() {
            match self.judge(class, check)? {
                Verdict::Holds => {}
                Verdict::Deprecated(violation) => self.report(diagnostic(Level::Deprecated, origin, violation))?,
                Verdict::Broken(violation) | Verdict::Undecided { otherwise: violation, .. } => {
                    return Err(self.refuse(origin, violation));
                }
            }
        }
        if !is_repeat && let Some(violation) = class.false_override() {
            return Err(self.refuse(origin, violation));
        }
        self.take_unfinished(|unfinished| unfinished.linked == Some(class));
        self.publish_class(class);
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
    let (file, line) = violation.place.unwrap_or_else(|| (unit.file.to_str(), decl.line));
    Diagnostic { level, message: Str::from_formatted(&violation.message), file, line }
}

fn redeclaration((unit, decl): Origin) -> String {
    let place =
        if unit.is_builtin { String::new() } else { format!(" (previously declared in {}:{})", unit.file, decl.line) };
    format!("Cannot redeclare {} {}{place}", crate::class::kind_keyword(decl.kind), shown_name(&decl.name))
}
