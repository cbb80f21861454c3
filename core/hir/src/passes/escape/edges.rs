//! Carries virtual objects across joins and round loops.
//!
//! The first edge to a block gives it a *shape*: the objects that are alive, with a new parameter for each of their
//! values. Each later edge must have counterparts for them, and passes its own values.

use jitlab_bytecode::TypeSet;

use super::Attempt;
use super::objects::{Field, Object, position_of};
use crate::{Block, Terminator, Type, Value};

pub(super) struct EntryShape {
    pub objects: Vec<Object>,
    /// The block's parameters before the pass, with those that now stand for objects.
    params: Vec<Value>,
}

/// Positions in a shape, and of their counterparts on an edge.
type Pairs = Vec<(usize, usize)>;

impl Attempt<'_> {
    pub fn leave(&mut self, block: Block) {
        match self.function[block].terminator.clone() {
            Terminator::Jump(target, args) => {
                let args = match self.shapes.remove(&target) {
                    Some(mut shape) => {
                        let args = self.fit(&mut shape, &args, self.cfg.goes_back(block, target));
                        self.shapes.insert(target, shape);
                        args
                    }
                    None => self.give_shape(target, &args),
                };
                self.function[block].terminator = Terminator::Jump(target, args);
            }
            // Only a cycle can still be alive, and the collector must find it.
            Terminator::Return(_) => self.escaped.extend(self.objects.iter().map(|object| object.allocation)),
            terminator => {
                for &target in terminator.successors() {
                    self.shapes.insert(target, EntryShape { objects: self.objects.clone(), params: Vec::new() });
                }
            }
        }
    }

    /// Gives the first edge's new arguments.
    fn give_shape(&mut self, target: Block, args: &[Value]) -> Vec<Value> {
        let params = std::mem::take(&mut self.function[target].params);
        let passed: Vec<Option<usize>> = args.iter().map(|&arg| self.object_named(arg)).collect();
        // On a later turn these are other objects, for which the old names do not stand.
        if self.cfg.is_loop_header(target) {
            for &object in passed.iter().flatten() {
                self.forget_names(object);
            }
        }
        let mut new_args = Vec::new();
        for ((&param, &arg), object) in params.iter().zip(args).zip(passed) {
            match object {
                Some(object) => self.add_name(object, param),
                None => {
                    self.function[target].params.push(param);
                    new_args.push(arg);
                }
            }
        }
        let mut objects = self.objects.clone();
        if self.cfg.predecessors(target).count() > 1 {
            for (value, ty) in objects.iter_mut().flat_map(values_of) {
                new_args.push(*value);
                *value = self.function.add_param(target, ty);
            }
        }
        self.shapes.insert(target, EntryShape { objects, params });
        new_args
    }

    /// Those of the object, and of all that it holds.
    fn forget_names(&mut self, object: usize) {
        let mut work = vec![object];
        let mut seen = vec![false; self.objects.len()];
        while let Some(object) = work.pop() {
            if !std::mem::replace(&mut seen[object], true) {
                self.objects[object].names.clear();
                work.extend(held_by(&self.objects, object).flatten());
            }
        }
    }

    /// Gives a later edge's new arguments.
    fn fit(&mut self, shape: &mut EntryShape, args: &[Value], goes_back: bool) -> Vec<Value> {
        let mut new_args = Vec::new();
        let mut passed = Pairs::new();
        for (param, &arg) in shape.params.iter().zip(args) {
            match (shape.objects.iter().position(|object| object.names.contains(param)), self.object_named(arg)) {
                (Some(theirs), Some(own)) => passed.push((theirs, own)),
                (Some(theirs), None) => _ = self.escaped.insert(shape.objects[theirs].allocation),
                (None, Some(own)) => self.escape(own),
                (None, None) => new_args.push(arg),
            }
        }
        let pairs = self.pair(&shape.objects, passed);
        for (position, theirs) in shape.objects.iter_mut().enumerate() {
            let Some(&(_, own)) = pairs.iter().find(|pair| pair.0 == position) else {
                self.escaped.insert(theirs.allocation);
                continue;
            };
            let own = &mut self.objects[own];
            let before = theirs.names.len();
            theirs.names.retain(|name| shape.params.contains(name) || own.names.contains(name));
            // The loop has been rewritten on the strength of those names.
            if goes_back && theirs.names.len() < before {
                self.escaped.insert(theirs.allocation);
            }
            new_args.extend(values_of(own).map(|(value, _)| *value));
        }
        for own in (0..self.objects.len()).filter(|&own| pairs.iter().all(|pair| pair.1 != own)) {
            self.escape(own);
        }
        new_args
    }

    /// Finds counterparts: first through the parameters, and then among what is left by allocation.
    fn pair(&mut self, shape: &[Object], passed: Pairs) -> Pairs {
        let mut pairs = Pairs::new();
        self.pair_through_fields(shape, passed, &mut pairs);
        for (theirs, object) in shape.iter().enumerate() {
            let own = position_of(&self.objects, object.allocation);
            if let Some(own) = own.filter(|&own| pairs.iter().all(|pair| pair.0 != theirs && pair.1 != own)) {
                self.pair_through_fields(shape, vec![(theirs, own)], &mut pairs);
            }
        }
        pairs
    }

    fn pair_through_fields(&mut self, shape: &[Object], mut work: Pairs, pairs: &mut Pairs) {
        while let Some((theirs, own)) = work.pop() {
            if pairs.contains(&(theirs, own)) {
                continue;
            }
            let is_taken = pairs.iter().any(|pair| pair.0 == theirs || pair.1 == own);
            if is_taken || !are_alike(&shape[theirs], &self.objects[own]) {
                self.escaped.insert(shape[theirs].allocation);
                self.escape(own);
                continue;
            }
            pairs.push((theirs, own));
            for fields in held_by(shape, theirs).zip(held_by(&self.objects, own)) {
                match fields {
                    (Some(theirs), Some(own)) => work.push((theirs, own)),
                    (Some(theirs), None) => _ = self.escaped.insert(shape[theirs].allocation),
                    (None, Some(own)) => _ = self.escaped.insert(self.objects[own].allocation),
                    (None, None) => {}
                }
            }
        }
    }
}

fn are_alike(a: &Object, b: &Object) -> bool {
    let outline =
        |object: &Object| (object.identity.map(|(class, _)| class), object.count, object.capacity, object.fields.len());
    outline(a) == outline(b)
}

/// For each field, the position of the virtual object that it holds.
fn held_by(objects: &[Object], holder: usize) -> impl Iterator<Item = Option<usize>> {
    objects[holder].fields.iter().map(|&field| match field {
        Field::Object(inner) => position_of(objects, inner),
        Field::Value(_) => None,
    })
}

/// What an edge passes for an object.
fn values_of(object: &mut Object) -> impl Iterator<Item = (&mut Value, Type)> {
    let fields = object.fields.iter_mut().filter_map(|field| match field {
        Field::Value(value) => Some((value, TypeSet::VARIABLE.into())),
        Field::Object(_) => None,
    });
    fields.chain(object.identity.as_mut().map(|(_, id)| (id, Type::Word)))
}
