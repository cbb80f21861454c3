//! What each instruction comes to when an operand is a virtual object.

use jitlab_bytecode::TypeSet;
use jitlab_lir::IntCondition;
use jitlab_vm::Tag;
use smallvec::SmallVec;

use super::Attempt;
use super::objects::{Field, position_of};
use crate::{Cell, Op, Value};

impl Attempt<'_> {
    pub fn visit(&mut self, value: Value) {
        if self.candidates.contains(&value) {
            return self.allocate(value);
        }
        if let Op::FrameState(id) = self.function[value].op {
            let names_one = self.function[value].args.iter().any(|arg| self.allocations.contains_key(arg));
            if names_one || !self.objects.is_empty() {
                self.describe(value, id);
            }
            return self.insts.push(value);
        }
        let args = self.function[value].args.clone();
        let objects: SmallVec<[Option<usize>; 4]> = args.iter().map(|&arg| self.object_named(arg)).collect();
        if objects.iter().all(Option::is_none) {
            return self.insts.push(value);
        }
        if self.replace_use(value, &objects).is_none() {
            for object in objects.into_iter().flatten() {
                self.escape(object);
            }
        }
    }

    /// Gives nothing if the instruction needs the objects to have memory. `objects` has an entry for each operand.
    fn replace_use(&mut self, value: Value, objects: &[Option<usize>]) -> Option<()> {
        let op = self.function[value].op;
        // A virtual object is nothing but itself.
        if let (Op::Identical | Op::Compare(IntCondition::NotEqual), &[a, b]) = (op, objects) {
            let has_list = [a, b].into_iter().flatten().any(|object| self.objects[object].identity.is_none());
            if op == Op::Identical && has_list {
                return None;
            }
            let answer = self.function.bool((a == b) == (op == Op::Identical));
            self.function.replace(value, answer);
            return Some(());
        }
        let position = objects[0]?;
        let object = &mut self.objects[position];
        let class = object.identity.map(|(class, _)| class);
        let types = if class.is_some() { TypeSet::OBJECT } else { TypeSet::ARRAY };
        let answer = match op {
            Op::IsType(wanted) => self.function.bool(wanted.contains(types)),
            Op::Truth { .. } => self.function.bool(class.is_some() || !object.fields.is_empty()),
            Op::HasOwnTruth => self.function.bool(false),
            Op::IsShared => self.function.bool(object.count > 1),
            Op::ClassOf => match class {
                Some(class) => self.function.class(class),
                None => self.function.word(0),
            },
            Op::Length | Op::RowLength => self.function.int(object.fields.len() as i64),
            _ => return self.replace_access(value, position, types, objects.get(1).copied().flatten()),
        };
        self.function.replace(value, answer);
        Some(())
    }

    /// `stored` is the object that the second operand stands for, if any.
    fn replace_access(&mut self, value: Value, position: usize, types: TypeSet, stored: Option<usize>) -> Option<()> {
        match self.function[value].op {
            Op::GuardType | Op::Refine if self.function.types(value).contains(types) => self.add_name(position, value),
            Op::Row => self.add_name(position, value),
            Op::IncRef => self.objects[position].count += 1,
            Op::DecRef { mut in_order } => self.release(position, &mut in_order, self.function[value].site),
            Op::SetLength(length) => {
                let null = self.function.bare(Tag::Null);
                self.objects[position].fields.resize(length as usize, Field::Value(null));
            }
            Op::Load { cell, .. } => {
                let field = *self.field(position, cell)?;
                return self.replace_load(value, field);
            }
            Op::Store { cell, .. } if cell.has_base() => {
                let operand = Field::Value(self.function[value].args[1]);
                let content = stored.map_or(operand, |inner| Field::Object(self.objects[inner].allocation));
                *self.field(position, cell)? = content;
            }
            _ => return None,
        }
        Some(())
    }

    /// Nothing if there is no such field. A guard before the access then fails, but has not been folded yet.
    fn field(&mut self, position: usize, cell: Cell) -> Option<&mut Field> {
        let object = &mut self.objects[position];
        match (cell, object.identity) {
            (Cell::Property(index), Some(_)) | (Cell::Element(index), None) => object.fields.get_mut(index as usize),
            _ => None,
        }
    }

    /// What is left of a load is its check of the type.
    fn replace_load(&mut self, load: Value, field: Field) -> Option<()> {
        match field {
            Field::Value(content) => {
                let inst = &mut self.function[load];
                inst.op = if inst.state.is_some() { Op::GuardType } else { Op::Refine };
                inst.args[0] = content;
                self.insts.push(load);
            }
            Field::Object(inner) => {
                let inner = position_of(&self.objects, inner)?;
                let types = if self.objects[inner].identity.is_some() { TypeSet::OBJECT } else { TypeSet::ARRAY };
                if !self.function.types(load).contains(types) {
                    return None;
                }
                self.add_name(inner, load);
            }
        }
        Some(())
    }
}
