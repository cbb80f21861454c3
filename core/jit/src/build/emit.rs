//! Appends instructions to the current block, and folds each as it goes, so that the builder can ask what is constant.

use jitlab_bytecode::TypeSet;
use jitlab_hir::{Inst, Op, Outcome, Site, SiteData, Terminator, Type, Value, fold};
use jitlab_lir::IntCondition;
use jitlab_vm::Tag;
use smallvec::SmallVec;

use super::Builder;
use super::state::{Address, Holder, Known, Val};

impl Builder<'_> {
    /// That of the current instruction.
    pub fn site(&mut self) -> Site {
        let scope = self.scope();
        let pc = scope.pc;
        if let Some((_, site)) = scope.site.filter(|&(at, _)| at == pc) {
            return site;
        }
        let data = SiteData { function: scope.function, op: self.op(), frame: scope.base, caller: scope.caller };
        let site = self.hir.add_site(data);
        self.scope_mut().site = Some((pc, site));
        site
    }

    /// `state` is asked for only if the instruction is needed.
    pub fn append(
        &mut self,
        op: Op,
        args: &[Value],
        ty: Type,
        state: impl FnOnce(&mut Self) -> Option<Value>,
    ) -> Value {
        match fold(&mut self.hir, op, args, ty) {
            Outcome::Replace(value) => return value,
            Outcome::Remove => return self.hir.bool(true),
            // The path goes on, for the builder's sake. A pass cuts it off.
            Outcome::Keep | Outcome::Fail => {}
        }
        let state = state(self);
        let site = self.site();
        let value = self.hir.add_inst(Inst { op, args: SmallVec::from_slice(args), ty, state, site });
        self.hir[self.block].insts.push(value);
        value
    }

    /// An instruction that cannot exit.
    pub fn emit(&mut self, op: Op, args: &[Value]) -> Value {
        self.append(op, args, self.hir.result_type(op, args), |_| None)
    }

    /// An instruction that may leave the current one to the interpreter, which must have had no effect yet.
    pub fn emit_checked(&mut self, op: Op, args: &[Value]) -> Value {
        self.append(op, args, self.hir.result_type(op, args), |this| Some(this.retry_state()))
    }

    /// As [`Self::emit`], for a result that is not counted or has a count of its own.
    pub fn compute(&mut self, op: Op, args: &[Value]) -> Val {
        let value = self.emit(op, args);
        self.val(value)
    }

    pub fn end(&mut self, terminator: Terminator) {
        self.hir[self.block].terminator = terminator;
        self.is_open = false;
    }

    pub fn val(&self, value: Value) -> Val {
        Val { value, types: self.hir.types(value), known: Known::Nothing, holder: Holder::Itself }
    }

    pub fn int(&mut self, int: i64) -> Val {
        let value = self.hir.int(int);
        self.val(value)
    }

    pub fn bare(&mut self, tag: Tag) -> Val {
        let value = self.hir.bare(tag);
        self.val(value)
    }

    pub fn literal(&mut self, literal: &jitlab_vm::Value) -> Val {
        let value = self.hir.literal(literal);
        self.val(value).held_by(Holder::Forever)
    }

    /// The address of something that the engine owns.
    pub fn pointer_to<T>(&mut self, target: &'static T) -> Value {
        self.hir.word(std::ptr::from_ref(target) as usize)
    }

    pub fn has_type(&mut self, value: Val, types: TypeSet) -> Value {
        self.emit(Op::IsType(types), &[value.value])
    }

    pub fn compare(&mut self, condition: IntCondition, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(condition), &[a, b])
    }

    pub fn compare_with(&mut self, condition: IntCondition, a: Value, constant: i64) -> Value {
        let b = if self.hir[a].ty == Type::Word { self.hir.word(constant as usize) } else { self.hir.int(constant) };
        self.compare(condition, a, b)
    }

    pub fn not(&mut self, condition: Value) -> Value {
        self.emit(Op::Not, &[condition])
    }

    /// The same value, now known to be among `types`.
    pub fn refined(&mut self, value: Val, types: TypeSet) -> Val {
        let refined = self.append(Op::Refine, &[value.value], (value.types & types).into(), |_| None);
        self.same_as(value, refined)
    }

    /// `view` is the same value with a narrower type.
    pub fn same_as(&self, value: Val, view: Value) -> Val {
        Val { value: view, types: self.hir.types(view), ..value }.held_by(value.holder)
    }

    /// What a cell holds, which is known to be among `types`.
    pub fn load(&mut self, address: Address, types: TypeSet) -> Val {
        self.load_among(address, types, types)
    }

    /// Guards that a cell holds one of `types`, unless that is all that is `possible`, and borrows it.
    pub fn load_among(&mut self, address: Address, possible: TypeSet, types: TypeSet) -> Val {
        let op = Op::Load { cell: address.cell, possible };
        let state = |this: &mut Self| (!types.contains(possible)).then(|| this.retry_state());
        let value = self.append(op, address.base.as_slice(), types.into(), state);
        if types.intersects(TypeSet::OBJECT | TypeSet::ARRAY) && address.base.is_some_and(|base| self.is_fresh(base)) {
            self.fresh.insert(value);
        }
        self.val(value).held_by(Holder::Heap)
    }

    /// `old` is what the cell is known to hold, so that an unchanged tag need not be stored.
    pub fn store_in(&mut self, address: Address, value: Val, old: TypeSet) {
        if !self.fresh.is_empty() && !address.base.is_some_and(|base| self.is_fresh(base)) {
            self.fresh.remove(&self.hir.origin(value.value));
        }
        let keeps_tag = old == value.types && old.bits().is_power_of_two();
        let args = SmallVec::<[Value; 2]>::from_iter(address.base.into_iter().chain([value.value]));
        self.emit(Op::Store { cell: address.cell, keeps_tag }, &args);
    }

    pub fn is_fresh(&self, value: Value) -> bool {
        !self.fresh.is_empty() && self.fresh.contains(&self.hir.origin(value))
    }

    /// Whether keeping the value costs no register.
    pub fn is_constant(&self, value: Value) -> bool {
        let inst = &self.hir[value];
        let payload = if inst.op == Op::Pack { inst.args[0] } else { value };
        self.hir.as_constant(payload).is_some()
    }
}
