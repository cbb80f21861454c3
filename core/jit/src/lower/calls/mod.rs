//! Call windows, arguments and calls: inlined, direct to compiled code, or to a built-in.

mod builtins;
mod inlining;
mod intrinsics;
mod returns;

use jitlab_bytecode::{FunctionFlags, HEADER_SLOTS, Opcode, THIS_SLOT, TypeSet};
use jitlab_lir::{Callee, IntCondition, IntOp, Value, Width};
use jitlab_runtime::layout;
use jitlab_vm::call::frame::{Frame, FrameFlags};
use jitlab_vm::code::op::ClassOperand;
use jitlab_vm::code::profile::Event;
use jitlab_vm::tier::Status;
use jitlab_vm::{Function, Modifiers, SMALL_FRAME_SLOTS, Tag, Visibility, closure_slots};

use super::Lowerer;
use super::builder::memory;
use super::state::operands::{A, B};
use super::state::{Cell, Holder, Known, Slot, Val};
use crate::helpers;

pub const CLOSURE_SLOT: u32 = (Frame::CLOSURE / layout::VALUE_SIZE) as u32;

/// What a call needs to know of its callee, if that is the same for all of them.
fn interchangeable(functions: impl IntoIterator<Item = &'static Function>) -> Known {
    let mut functions = functions.into_iter();
    let Some(first) = functions.next() else { return Known::Nothing };
    let convention = |function: &Function| {
        (
            function.required_count,
            function.param_count,
            function.by_ref_mask,
            function.takes_directly(function.param_count),
        )
    };
    let is_alike = |other: &Function| other == first || (!first.is_builtin() && convention(other) == convention(first));
    if functions.all(is_alike) { Known::Callee(first) } else { Known::Nothing }
}

impl Lowerer<'_> {
    fn open_window(&mut self, function: Value, known: Known, flags: FrameFlags, this: Val) -> Option<u32> {
        let window = self.slot_of(self.instr().dst)?;
        let head = Val {
            types: TypeSet::OPAQUE,
            payload: function,
            tag: self.b.int(i64::from(flags.bits()) << 32),
            known,
            holder: Holder::Itself,
        };
        self.set(window, head);
        self.set(window + THIS_SLOT, this);
        Some(window)
    }

    fn open_known_window(&mut self, callee: &'static Function, this: Val) -> Option<()> {
        let function = self.b.address(callee.address());
        self.open_window(function, Known::Callee(callee), FrameFlags::empty(), this).map(drop)
    }

    pub fn init_function(&mut self) -> Option<()> {
        let named = self.op().named_function()?;
        let callee = named.latest()?;
        let slot = self.guard_global_name(&named.name, !callee.name.contains(&b'\\'));
        let this = Val::bare(&mut self.b, Tag::Undef);
        if self.function().implies_function(callee) {
            return self.open_known_window(callee, this);
        }
        let declared = self.load_declared(slot);
        if self.is_wary() {
            self.guard_that(IntCondition::NotEqual, declared, 0);
            return self.open_window(declared, Known::Nothing, FrameFlags::empty(), this).map(drop);
        }
        self.guard_that(IntCondition::Equal, declared, callee.address() as i64);
        self.open_known_window(callee, this)
    }

    pub fn init_method(&mut self) -> Option<()> {
        let is_constructor = self.instr().op == Opcode::InitConstructor;
        if is_constructor {
            self.narrow_slot(self.input_slot(A)?, TypeSet::OBJECT)?;
        }
        let mut object = self.read_as(A, TypeSet::OBJECT)?;
        let cache = self.op().methods()?;
        let (function, known) = match (self.own_fixed_method(), self.cached_cases(cache, object)) {
            (Some(method), _) => (self.b.address(method.address()), Known::Callee(method)),
            (_, Some(cases)) => {
                (self.guard_class(&mut object, &cases), interchangeable(cases.iter().map(|&(_, function)| function)))
            }
            _ if is_constructor || self.is_wary() => return None,
            _ => {
                let (name, class, scope) =
                    (self.read_as(B, TypeSet::STRING)?, object.class(&mut self.b), self.scope_address());
                let cache = self.b.address(std::ptr::from_ref(cache) as usize);
                let method = self.b.call(helpers::FIND_METHOD, &[self.vm_pointer, class, name.payload, scope, cache]);
                self.guard_that(IntCondition::NotEqual, method, 0);
                (method, Known::Nothing)
            }
        };
        // The window may take the name's slot.
        self.input_slot(B).filter(|_| self.is_temp(B)).inspect(|&name| self.clear(name));
        let (this, flags) =
            (self.moved(A, object), if is_constructor { FrameFlags::CONSTRUCTING } else { FrameFlags::empty() });
        self.open_window(function, known, flags, this).map(drop)
    }

    /// The method of `$this` that is called, if it is private or final and so the same for every subclass.
    fn own_fixed_method(&self) -> Option<&'static Function> {
        let class = self.class_of_own_this()?;
        let (_, method) = self.op().methods()?.first().filter(|(_, method)| method.scope == Some(class))?;
        (method.visibility == Visibility::Private || method.modifiers.contains(Modifiers::FINAL)).then_some(method)
    }

    pub fn init_static_method(&mut self) -> Option<()> {
        let (class, method) = self.entry_of_named_class(self.op().methods()?)?;
        if method.is_static() {
            let is_relative = matches!(self.op().class_operand(), ClassOperand::Scope | ClassOperand::Parent);
            let called = if is_relative { self.called_class()? } else { self.b.address(class.address()) };
            let this = Val::new(&mut self.b, Tag::Opaque, called);
            return self.open_known_window(method, this);
        }
        // Only a method's own object is sure to be of its class.
        let own_this = self.scope().base + THIS_SLOT;
        let is_method = !self.function().flags.intersects(FunctionFlags::CLOSURE | FunctionFlags::TOP_LEVEL);
        if !is_method || self.state[own_this].types != TypeSet::OBJECT || !self.function().scope?.is_a(class) {
            return None;
        }
        let this = self.borrow(own_this);
        self.open_known_window(method, this)
    }

    fn closure_cell(closure: Value, slot: usize) -> Cell {
        Cell::on_heap(closure, layout::OBJECT_SLOTS + slot as i32 * layout::VALUE_SIZE)
    }

    pub fn init_closure(&mut self) -> Option<()> {
        let callees = self.op().closures()?;
        let cases: Vec<_> = callees.iter().map(|function| (function.address(), function.address())).collect();
        (!cases.is_empty() && !self.op().profile.has(Event::MISSING)).then_some(())?;
        let (mut closure, class) = (self.read_as(A, TypeSet::OBJECT)?, self.vm.known_closure_class()?);
        closure.known.class().is_none_or(|known| known == class).then_some(())?;
        self.guard_class(&mut closure, &[(class, ())]);
        let function = Self::closure_cell(closure.payload, closure_slots::FUNCTION).load(
            &mut self.b,
            self.frame,
            TypeSet::OPAQUE,
            Holder::Itself,
        );
        let is_any = callees.is_full() || self.is_wary();
        let function = if is_any { function.payload } else { self.guard_among(function.payload, &cases) };

        let window = self.slot_of(self.instr().dst)?;
        let is_unbound = callees.iter().all(|callee| callee.scope.is_none());
        let this = if is_unbound && !is_any {
            Val::bare(&mut self.b, Tag::Undef)
        } else {
            let cell = Self::closure_cell(closure.payload, closure_slots::THIS);
            let tag = cell.load_tag(&mut self.b);
            cell.load(
                &mut self.b,
                tag,
                TypeSet::UNDEF | TypeSet::OPAQUE | TypeSet::OBJECT,
                Holder::Slot(window + CLOSURE_SLOT),
            )
        };
        let closure = self.moved(A, closure);
        self.set(window + CLOSURE_SLOT, closure);
        let known = if is_any { Known::Nothing } else { interchangeable(callees.iter()) };
        self.open_window(function, known, FrameFlags::HAS_CLOSURE, this).map(drop)
    }

    pub fn load_capture(&mut self) -> Option<()> {
        let (slot, holder) = (self.input_slot(A)?, self.scope().base + CLOSURE_SLOT);
        (self.state[slot].types == TypeSet::UNDEF).then_some(())?;
        let closure = match self.is_inlined() {
            true => self.value_in(holder).payload,
            false => self.b.load(Width::I64, self.frame, Frame::CLOSURE, memory::FRAME),
        };
        let captures = Self::closure_cell(closure, closure_slots::CAPTURES)
            .load(&mut self.b, self.frame, TypeSet::ARRAY, Holder::Heap)
            .payload;
        let (length, number) = (
            self.b.load(Width::U32, captures, layout::ARRAY_PACKED_LEN, memory::ARRAY),
            self.b.int(self.instr().x.into()),
        );
        let was_captured = self.b.compare(IntCondition::Below, number, length);
        self.guard(was_captured);
        let row = self.b.load(Width::I64, captures, layout::ARRAY_DATA, memory::ARRAY);
        let seen = self.seen_result();
        let types = match (seen.in_reference(), seen.outside_reference()) {
            (true, false) => TypeSet::REF,
            (false, true) => self.expected_result(TypeSet::VARIABLE),
            _ => TypeSet::VARIABLE,
        };
        let value = self.load_expecting(Cell::on_heap(row, self.instr().x as i32 * layout::VALUE_SIZE), types)?;
        self.set(slot, value.held_by(Holder::Slot(holder)));
        Some(())
    }

    /// Whether the callee of a window takes an argument by reference.
    fn wants_reference(&mut self, window: u32) -> Value {
        if let Some(callee) = self.state[window].known.callee() {
            return self.b.bool(callee.takes_by_ref(self.instr().x));
        }
        let function = self.value_in(window).payload;
        let mask = self.b.load(Width::I64, function, Function::BY_REF_MASK, memory::ENGINE);
        let bit = self.b.with(IntOp::And, mask, 1_i64 << self.instr().x.min(63));
        self.b.test(IntCondition::NotEqual, bit, 0)
    }

    pub fn jump_if_by_ref(&mut self) -> Option<()> {
        (!self.has(B)).then_some(())?;
        let wants_reference = self.wants_reference(self.input_slot(A)?);
        self.jump_if(wants_reference, |_| {});
        Some(())
    }

    pub fn send_var(&mut self) -> Option<()> {
        let wants_reference = self.wants_reference(self.input_slot(B)?);
        if self.b.constant(wants_reference) == Some(1) {
            return self.make_reference();
        }
        (self.b.constant(wants_reference).is_some() || !self.seen_result().in_reference()).then_some(())?;
        let wants_value = self.b.not(wants_reference);
        self.guard(wants_value);
        self.r#move()
    }

    pub fn jump_if_passed(&mut self) -> Option<()> {
        let slot = self.input_slot(A)?;
        let was_passed = self.value_in(slot).has_type(&mut self.b, TypeSet::UNDEF.complement());
        self.jump_if(was_passed, |this| this.learn_of_slot(slot, TypeSet::UNDEF.complement()));
        if self.is_open {
            self.learn_of_slot(slot, TypeSet::UNDEF);
        }
        Some(())
    }

    pub fn call(&mut self) -> Option<()> {
        let window = self.input_slot(A)?;
        let head = self.value_in(window);
        // SAFETY: the first word of a window is its function.
        let exact = self.b.constant(head.payload).map(|address| unsafe { Function::at(address as usize) });
        let arguments = window + HEADER_SLOTS..window + HEADER_SLOTS + self.instr().x;
        if let Some(builtin) = exact.filter(|callee| callee.is_builtin())
            && self
                .intrinsic(builtin, window, arguments.clone())
                .or_else(|| self.lend_to_builtin(builtin, window, arguments))
                .is_some()
        {
            return Some(());
        }
        // A generic instruction may have put a closure in the window, and an inlined callee would know nothing of it.
        let is_all_known = self.b.constant(head.tag).is_some() || !self.state[window + CLOSURE_SLOT].is_dead();
        let mut inlined = if is_all_known { self.callees_to_inline(exact) } else { Vec::new() };
        // The stack has only so much room past the frame that was checked against its limit.
        let room = self.scopes[0].function.slot_count + SMALL_FRAME_SLOTS;
        inlined.retain(|flow| window + flow.region.function.slot_count <= room);
        inlined.retain(|flow| self.accepts_window(flow.region.function, window));
        let direct = self.state[window].known.callee().filter(|callee| self.accepts_window(callee, window));
        match (exact, inlined.pop(), direct) {
            (Some(_), Some(flow), _) => self.inline(flow, window),
            (_, None, Some(direct)) => self.call_directly(direct, exact.is_some(), window),
            (_, None, None) => self.call_unknown(window),
            (None, Some(last), _) => self.inline_each([inlined, vec![last]].concat(), direct, window),
        }
        Some(())
    }

    /// Whether the arguments in the window can become the callee's parameters as they are.
    fn accepts_window(&self, callee: &Function, window: u32) -> bool {
        let fits =
            |index| !callee.takes_by_ref(index) || self.state[window + HEADER_SLOTS + index].types == TypeSet::REF;
        callee.is_builtin() || (callee.takes_directly(self.instr().x) && (0..self.instr().x).all(fits))
    }

    fn count_arguments(&mut self, window: u32) {
        let head = self.value_in(window);
        let flags = self.b.with(IntOp::And, head.tag, -1_i64 << 32);
        let info =
            self.b.with(IntOp::Or, flags, i64::from(self.instr().x) | i64::from(self.op().callee_flags().bits()) << 32);
        self.set(window, Val { tag: info, ..head });
    }

    /// Gives the window its argument count, and undefined values for the parameters that are not passed.
    pub fn complete_window(&mut self, callee: &Function, window: u32) {
        self.count_arguments(window);
        for index in (self.instr().x..callee.param_count).filter(|_| !callee.is_builtin()) {
            self.state[window + HEADER_SLOTS + index] = Slot::undefined(&mut self.b);
        }
    }

    /// Calls `callee`, or unless that is exact, a function that takes its arguments in the same way.
    pub fn call_directly(&mut self, callee: &'static Function, is_exact: bool, window: u32) {
        let frame = self.frame_at(window);
        // There is room past the limit for a built-in's frame.
        if !callee.is_builtin() {
            let limit = self.b.load(Width::I64, self.vm_pointer, jitlab_vm::Vm::STACK_LIMIT, memory::ENGINE);
            let has_room = self.b.compare(IntCondition::Below, frame, limit);
            self.guard(has_room);
        }
        self.complete_window(callee, window);
        self.call_out(callee, is_exact, window, frame);
    }

    /// Leaves it to the VM to fit the arguments to whatever function the window is for.
    pub fn call_unknown(&mut self, window: u32) {
        self.count_arguments(window);
        let frame = self.frame_at(window);
        self.hand_over(window);
        let status = self.b.call(helpers::CALL_ANY, &[self.vm_pointer, frame]);
        self.unwind_unless(status, Status::DONE);
        let reference = if self.instr().op == Opcode::CallForRef { TypeSet::REF } else { TypeSet::empty() };
        self.forget(window, TypeSet::MIXED | reference);
    }

    /// Makes the window a real frame, which owns all that is in it.
    fn hand_over(&mut self, window: u32) {
        for slot in window..self.state.len() {
            self.own(slot);
            self.store(slot);
        }
        let caller = self.expose();
        self.b.store(Width::I64, self.frame, self.cell(window).offset + Frame::CALLER, memory::FRAME, caller);
        self.state.truncate(window);
        self.after_php();
    }

    fn call_out(&mut self, callee: &'static Function, is_exact: bool, window: u32, frame: Value) {
        let function = self.value_in(window).payload;
        self.hand_over(window);
        match callee.builtin() {
            Some(builtin) => {
                let builtin = self.b.address(std::ptr::from_ref(builtin) as usize);
                let status = self.b.call(helpers::CALL_BUILTIN, &[self.vm_pointer, frame, builtin]);
                self.unwind_unless(status, Status::DONE);
            }
            None => {
                let entry = self.b.load(Width::I64, function, Function::ENTRY, memory::ENGINE);
                let status = self.b.call_any(Callee::Indirect(entry), helpers::CALL_ANY, &[self.vm_pointer, frame]);
                let (is_unusual, exit) = (
                    self.b.test(IntCondition::NotEqual, status, Status::DONE.0 as i64),
                    self.exit(crate::deopt::exit::Resume::Unwind),
                );
                self.b.rarely(is_unusual, |b| {
                    let status = b.call(helpers::RESUME, &[self.vm_pointer, frame, status]);
                    let has_returned = b.test(IntCondition::Equal, status, Status::DONE.0 as i64);
                    b.guard(has_returned, true, exit);
                });
            }
        }
        let declared = callee
            .return_type
            .as_ref()
            .filter(|_| is_exact && !self.code().discards_result(self.scope().pc))
            .map(|ty| ty.decl.possible())
            .filter(|types| !types.is_empty());
        let reference = if self.instr().op == Opcode::CallForRef { TypeSet::REF } else { TypeSet::empty() };
        self.forget(window, declared.unwrap_or(TypeSet::MIXED) | reference);
    }
}
