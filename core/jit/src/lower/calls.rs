//! Call windows, arguments and calls: inlined, direct to compiled code, or to a built-in.

use jitlab_bytecode::{FunctionFlags, HEADER_SLOTS, Opcode, THIS_SLOT, TypeSet};
use jitlab_lir::{Callee, IntCondition, IntOp, Value, Width};
use jitlab_runtime::layout;
use jitlab_vm::frame::Frame;
use jitlab_vm::op::Cache;
use jitlab_vm::profile::Profile;
use jitlab_vm::tier::{Start, Status};
use jitlab_vm::{Function, Tag, closure_slots};

use super::builder::memory;
use super::operands::{A, B};
use super::state::{Cell, Holder, Known, Slot, Val};
use super::{Lowerer, helpers};

pub const CLOSURE_SLOT: u32 = (Frame::CLOSURE / layout::VALUE_SIZE) as u32;

const MAX_INLINE_DEPTH: usize = 5;
/// How many frames of one function may be inlined into each other.
const MAX_RECURSION: usize = 2;
/// Instructions that one region may take in from its callees, in multiples of the largest that it may inline.
const INLINE_BUDGET: usize = 10;

/// What a call needs to know of its callee, if that is the same for all of them.
fn interchangeable(functions: impl IntoIterator<Item = usize>) -> Known {
    let mut functions = functions.into_iter().filter_map(|address| Known::Callee(address).callee());
    let Some(first) = functions.next() else { return Known::Nothing };
    let convention = |function: &Function| {
        (
            function.required_count,
            function.param_count,
            function.by_ref_mask,
            function.takes_directly(function.param_count),
        )
    };
    let is_alike = |other: &Function| {
        other.address() == first.address() || (!first.is_builtin() && convention(other) == convention(first))
    };
    if functions.all(is_alike) { Known::Callee(first.address()) } else { Known::Nothing }
}

impl Lowerer<'_> {
    fn open_window(&mut self, function: Value, known: Known, flags: u32, this: Val) -> Option<u32> {
        let window = self.slot_of(self.instr().dst)?;
        let head = Val {
            types: TypeSet::OPAQUE,
            payload: function,
            tag: self.b.int(i64::from(flags) << 32),
            known,
            holder: Holder::Itself,
        };
        self.set(window, head);
        self.set(window + THIS_SLOT, this);
        Some(window)
    }

    fn open_known_window(&mut self, address: usize, this: Val) -> Option<()> {
        let function = self.b.address(address);
        self.open_window(function, Known::Callee(address), 0, this).map(drop)
    }

    pub fn init_function(&mut self) -> Option<()> {
        let (function, this) = (self.op().cache.get(Cache::FIXED)?, Val::bare(&mut self.b, Tag::Undef));
        self.open_known_window(function, this)
    }

    pub fn init_method(&mut self) -> Option<()> {
        let is_constructor = self.instr().op == Opcode::InitConstructor;
        if is_constructor {
            self.narrow_slot(self.input_slot(A)?, TypeSet::OBJECT)?;
        }
        let mut object = self.read_as(A, TypeSet::OBJECT)?;
        let cases = self.cached_cases(object)?;
        let function = self.guard_class(&mut object, &cases);
        let (this, flags) = (self.moved(A, object), if is_constructor { Frame::CONSTRUCTING } else { 0 });
        self.open_window(function, interchangeable(cases.iter().map(|&(_, function)| function)), flags, this).map(drop)
    }

    pub fn init_static_method(&mut self) -> Option<()> {
        let (class, address) = self.cached_for_name()?;
        let (own_this, name) = (self.scope().base + THIS_SLOT, self.op().literal(A)?.as_str()?);
        let this = if Known::Callee(address).callee()?.is_static() {
            let called =
                if matches!(&name[..], b"self" | b"parent") { self.called_class()? } else { self.b.address(class) };
            Val::new(&mut self.b, Tag::Opaque, called)
        } else {
            let is_method = !self.function().flags.intersects(FunctionFlags::CLOSURE | FunctionFlags::TOP_LEVEL);
            (is_method
                && self.state[own_this].types == TypeSet::OBJECT
                && self.function().scope?.is_a(Known::Class(class).class()?))
            .then_some(())?;
            self.borrow(own_this)
        };
        self.open_known_window(address, this)
    }

    fn closure_cell(closure: Value, slot: usize) -> Cell {
        Cell::on_heap(closure, layout::OBJECT_SLOTS + slot as i32 * layout::VALUE_SIZE)
    }

    pub fn init_closure(&mut self) -> Option<()> {
        let cases: Vec<_> = self.op().cache.entries().map(|(function, _)| (function, function)).collect();
        ((1..Cache::MAX_ENTRIES).contains(&cases.len()) && !self.op().profile.has(Profile::MISSING)).then_some(())?;
        let (mut closure, class) = (
            self.read_as(A, TypeSet::OBJECT)?,
            self.vm.declared_classes().find(|class| class.is_builtin && *class.name == *b"Closure")?,
        );
        closure.known.class().is_none_or(|known| known == class).then_some(())?;
        self.guard_class(&mut closure, &[(class.address(), 0)]);
        let function = Self::closure_cell(closure.payload, closure_slots::FUNCTION).load(
            &mut self.b,
            self.frame,
            TypeSet::OPAQUE,
            Holder::Itself,
        );
        let function = self.guard_among(function.payload, &cases);

        let window = self.slot_of(self.instr().dst)?;
        let is_unbound = cases
            .iter()
            .all(|&(address, _)| Known::Callee(address).callee().is_some_and(|callee| callee.scope.is_none()));
        let this = if is_unbound {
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
        self.open_window(
            function,
            interchangeable(cases.iter().map(|&(function, _)| function)),
            Frame::HAS_CLOSURE,
            this,
        )
        .map(drop)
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
            return self.pass_reference();
        }
        (self.b.constant(wants_reference).is_some() || !self.seen_result().in_reference()).then_some(())?;
        let wants_value = self.b.not(wants_reference);
        self.guard(wants_value);
        self.r#move()
    }

    /// Hands on the reference that a variable already is.
    pub fn pass_reference(&mut self) -> Option<()> {
        let (dst, slot) = (self.destination()?, self.input_slot(A).filter(|_| !self.is_temp(A))?);
        (self.state[slot].types == TypeSet::REF || (self.seen(A).in_reference() && !self.seen(A).outside_reference()))
            .then_some(())?;
        self.narrow_slot(slot, TypeSet::REF)?;
        let reference = self.borrow(slot);
        self.finish(dst, reference)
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
        let (window, count) = (self.input_slot(A)?, self.instr().x);
        let (callee, head) = (self.state[window].known.callee()?, self.value_in(window));
        let arguments = window + HEADER_SLOTS..window + HEADER_SLOTS + count;
        if callee.is_builtin() && self.intrinsic(callee, window, arguments.clone()).is_some() {
            return Some(());
        }
        let fits = |(index, slot)| !callee.takes_by_ref(index) || self.state[slot].types == TypeSet::REF;
        (callee.is_builtin() || (callee.takes_directly(count) && (0..).zip(arguments.clone()).all(fits)))
            .then_some(())?;
        let is_exact = self.b.constant(head.payload).is_some();
        let is_inlined = is_exact && self.should_inline(callee);
        let frame = self.frame_at(window);
        if !is_inlined {
            let limit = self.b.load(Width::I64, self.vm_pointer, jitlab_vm::Vm::STACK_LIMIT, memory::ENGINE);
            let has_room = self.b.compare(IntCondition::Below, frame, limit);
            self.guard(has_room);
        }

        let wants_reference = if self.instr().op == Opcode::CallForRef { Frame::WANTS_REF } else { 0 };
        let flags = self.b.with(IntOp::And, head.tag, -1_i64 << 32);
        let info = self.b.with(IntOp::Or, flags, i64::from(count) | i64::from(wants_reference) << 32);
        self.set(window, Val { tag: info, ..head });
        if !callee.is_builtin() {
            (arguments.end..arguments.start + callee.param_count)
                .for_each(|slot| self.state[slot] = Slot::undefined(&mut self.b));
        }
        if is_inlined {
            self.inline(callee, window)
        } else {
            self.call_out(callee, is_exact, window, frame)
        }
        Some(())
    }

    fn call_out(&mut self, callee: &'static Function, is_exact: bool, window: u32, frame: Value) {
        let function = self.value_in(window).payload;
        for slot in window..self.state.len() {
            self.own(slot);
            self.store(slot);
        }
        let caller = self.expose();
        self.b.store(Width::I64, self.frame, self.cell(window).offset + Frame::CALLER, memory::FRAME, caller);
        self.state.truncate(window);
        self.after_php();
        match callee.builtin() {
            Some(builtin) => {
                let builtin = self.b.address(std::ptr::from_ref(builtin) as usize);
                let status = self.b.call(helpers::CALL_BUILTIN, &[self.vm_pointer, frame, builtin]);
                self.unwind_unless(status, Status::DONE);
            }
            None => {
                let entry = self.b.load(Width::I64, function, Function::ENTRY, memory::ENGINE);
                let status = self.b.call_any(Callee::Indirect(entry), helpers::RESUME, &[self.vm_pointer, frame]);
                let (is_unusual, exit) = (
                    self.b.test(IntCondition::NotEqual, status, Status::DONE.0 as i64),
                    self.exit(crate::exit::Resume::Unwind),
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
            .filter(|_| is_exact)
            .map(|ty| ty.decl.possible())
            .filter(|types| !types.is_empty());
        let reference = if self.instr().op == Opcode::CallForRef { TypeSet::REF } else { TypeSet::empty() };
        self.forget(window, declared.unwrap_or(TypeSet::MIXED) | reference);
    }

    fn should_inline(&mut self, callee: &'static Function) -> bool {
        let needs_own_frame = FunctionFlags::GENERATOR | FunctionFlags::DYNAMIC_VARIABLES | FunctionFlags::RETURNS_REF;
        let largest = self.settings.inline_size as usize;
        if callee.is_builtin()
            || callee.flags.intersects(needs_own_frame)
            || self.is_wary()
            || !self.only_what_has_run
            || callee.linked().ops.len() > 8 * largest
        {
            return false;
        }
        let flow = self.flow_of(callee, Start::Entry);
        let returns_oddly = |&pc: &u32| {
            let op = flow.region.op(pc);
            op.opcode == Opcode::Return
                && (op.profile.failures.get() >= super::MAX_FAILURES
                    || op.profile.inputs[A].get().types().contains(TypeSet::UNDEF))
        };
        flow.region.op(0).profile.has(Profile::RAN)
            && flow.order.len() <= largest
            && self.inlined_instructions + flow.order.len() <= INLINE_BUDGET * largest
            && self.scopes.len() <= MAX_INLINE_DEPTH
            && self.scopes.iter().filter(|scope| scope.function.address() == callee.address()).count() < MAX_RECURSION
            && !flow.order.iter().any(returns_oddly)
    }

    /// The window becomes the callee's frame, as in a real call, but only in the state.
    fn inline(&mut self, callee: &'static Function, window: u32) {
        self.push_scope(callee, Start::Entry, window);
        self.inlined_instructions += self.scope().flow.order.len();
        self.leave_undefined(callee.param_count);
        self.walk();
        let returns = self.scopes.pop().map(|scope| scope.returns).unwrap_or_default();
        if !returns.is_empty() {
            self.join(returns);
        }
    }
}
