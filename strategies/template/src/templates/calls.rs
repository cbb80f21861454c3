//! Templates that open a call's window, pass arguments, call and return.

use dynasmrt::x64::Rq;
use jitlab_bytecode::{FunctionFlags, Opcode, TypeSet};
use jitlab_jit::helpers;
use jitlab_runtime::Tag;
use jitlab_runtime::layout::{ARRAY_PACKED_LEN, COUNT, OBJECT_SLOTS, VALUE_SIZE};
use jitlab_runtime::memory::heap;
use jitlab_vm::builtin::Builtin;
use jitlab_vm::call::frame::{Frame, FrameFlags};
use jitlab_vm::code::op::ClassOperand;
use jitlab_vm::code::profile::Seen;
use jitlab_vm::tier::Status;
use jitlab_vm::{Function, closure_slots};

use super::members::Data;
use crate::emitter::{Emitter, variable};
use crate::operands::{A, Address, B, Input};
use crate::ownership::Destination;

/// A hidden slot of the closure in `rdi`.
fn closure_slot(slot: usize, types: TypeSet) -> Input {
    let at = Address { base: Rq::RDI, offset: OBJECT_SLOTS + slot as i32 * VALUE_SIZE };
    Input::borrowed(at, types, Seen::default())
}

impl Emitter<'_> {
    /// Opens the window, and gives where its `this` goes.
    fn open(&mut self, function: Data, flags: FrameFlags) -> Destination {
        let window = self.op().dst;
        self.load_data(function);
        emit!(self; mov [rbx + window + Frame::FUNCTION], rsi; mov DWORD [rbx + window + Frame::FLAGS], flags.bits() as i32);
        Destination::vacant(Address::in_frame(window + Frame::THIS))
    }

    pub(super) fn init_function(&mut self) -> Option<()> {
        let named = self.op().named_function()?;
        let callee = named.latest()?;
        let slot = self.require_global_name(&named.name, !callee.name.contains(&b'\\'));
        if !self.region.function.implies_function(callee) {
            self.load_declared(slot);
            self.require_one_of([(callee.address(), None)].into_iter());
        }
        let this = self.open(Data::Known(callee.address()), FrameFlags::NAMED);
        self.store_tag(this.at, Tag::Undef);
        Some(())
    }

    pub(super) fn init_method(&mut self) -> Option<()> {
        let (entries, object) = (self.cached(self.op().methods()?)?, self.operand(A));
        let object = self.expect(object, TypeSet::OBJECT)?;
        let method = self.look_up_class_of(object, &entries);
        // The window may start on the temporary that holds the object.
        let types = self.take(object);
        let this = self.open(
            method,
            if self.instr().op == Opcode::InitConstructor { FrameFlags::CONSTRUCTING } else { FrameFlags::empty() },
        );
        self.put(this, types);
        Some(())
    }

    pub(super) fn init_static_method(&mut self) -> Option<()> {
        let (operand, entries) = (self.op().class_operand(), self.entries_of_named_class(self.op().methods()?)?);
        let (class, method) = entries[0];
        // With several entries, a name has meant several classes.
        let is_one_class = entries.len() == 1 || operand == ClassOperand::Called;
        if !is_one_class || entries.iter().any(|(_, other)| other.is_static() != method.is_static()) {
            return None;
        }
        let function = self.look_up_named_class(&entries);
        let types = if !method.is_static() {
            // Only a method's own object is sure to be of its class.
            let caller = self.region.function;
            let is_method = !caller.flags.intersects(FunctionFlags::CLOSURE | FunctionFlags::TOP_LEVEL);
            caller.scope.filter(|scope| is_method && (operand == ClassOperand::Called || scope.is_a(class)))?;
            let this = self.require(Input::this(), TypeSet::OBJECT);
            self.take(this)
        } else {
            if operand.forwards_called_class() {
                self.load_called_class()
            } else {
                self.load_address(Rq::RAX, class)
            }
            TypeSet::OPAQUE
        };
        let this = self.open(function, FrameFlags::empty());
        self.put(this, types);
        Some(())
    }

    pub(super) fn init_closure(&mut self) -> Option<()> {
        // The cache has entries only if closures have been called here.
        self.op().closures()?.iter().next()?;
        let class = self.vm.known_closure_class()?;
        let (closure, window) = (self.operand(A), self.op().dst);
        let closure = self.expect(closure, TypeSet::OBJECT)?;
        self.look_up_class_of(closure, &[(class, ())]);
        self.take(closure);
        emit!(self; mov [rbx + window + Frame::CLOSURE], rax);
        self.load_payload(Rq::RSI, closure_slot(closure_slots::FUNCTION, TypeSet::OPAQUE));
        let this = self.open(Data::InRsi, FrameFlags::HAS_CLOSURE);
        let types = self.take_as_stored(closure_slot(closure_slots::THIS, Input::this().types));
        self.put(this, types);
        Some(())
    }

    pub(super) fn load_capture(&mut self) -> Option<()> {
        let number = self.instr().x as i32;
        emit!(self
            ; test BYTE [rbx + Frame::FLAGS], FrameFlags::HAS_CLOSURE.bits() as i8
            ; jz =>self.slow()
            ; mov rdi, [rbx + Frame::CLOSURE]
        );
        let captures = self.require(closure_slot(closure_slots::CAPTURES, TypeSet::VARIABLE), TypeSet::ARRAY);
        self.load_payload(Rq::RDI, captures);
        emit!(self; cmp DWORD [rdi + ARRAY_PACKED_LEN], number; jbe =>self.slow(); mov esi, number);
        self.index_to_address();
        let types = self.take_as_stored(self.element());
        self.put(Destination::vacant(self.stored(A).at), types);
        Some(())
    }

    /// Sets the flags to "not zero" if the callee in that operand's window takes argument `x` by reference.
    fn test_by_ref(&mut self, window: usize) {
        let (window, bit) = (self.op().inputs[window], self.instr().x.min(63) as i32);
        emit!(self
            ; mov r11, [rbx + window + Frame::FUNCTION]
            ; test BYTE [r11 + Function::BY_REF_MASK + bit / 8], (1_u8 << (bit % 8)) as i8
        );
    }

    pub(super) fn jump_if_by_ref(&mut self) -> Option<()> {
        (!self.has(B)).then(|| {
            self.test_by_ref(A);
            emit!(self; jnz =>self.target());
        })
    }

    pub(super) fn send_var(&mut self) -> Option<()> {
        let by_ref = if self.op().profile.result.get().in_reference() {
            self.cold(|emitter| {
                let then = if emitter.share_reference().is_some() { emitter.next() } else { emitter.slow() };
                emit!(emitter; jmp =>then);
            })
        } else {
            self.slow()
        };
        self.test_by_ref(B);
        emit!(self; jnz =>by_ref);
        self.copy(self.stored(A), self.temporary())
    }

    pub(super) fn call_directly(&mut self) -> Option<()> {
        let mut callees: Vec<&Function> = self.region.linked().likely_callees(self.pc).collect();
        callees.dedup_by_key(|callee| callee.address());
        if let [only] = callees[..]
            && let Some(builtin) = only.builtin()
        {
            self.require_callee(&callees);
            self.call_builtin(builtin);
            return Some(());
        }
        callees.retain(|callee| callee.takes_directly(self.instr().x));
        let model = *callees.first()?;
        callees.retain(|callee| (callee.param_count, callee.by_ref_mask) == (model.param_count, model.by_ref_mask));
        self.require_callee(&callees);
        self.call_php(model);
        Some(())
    }

    /// Leaves the callee in `rax` and its frame in `rsi`.
    fn require_callee(&mut self, callees: &[&Function]) {
        let window = self.op().inputs[A];
        emit!(self; mov rax, [rbx + window + Frame::FUNCTION]; lea rsi, [rbx + window]);
        self.require_one_of(callees.iter().map(|callee| (callee.address(), None)));
    }

    fn complete_header(&mut self) {
        let count = self.instr().x as i32;
        emit!(self; mov [rsi + Frame::CALLER], rbx; mov DWORD [rsi + Frame::ARGUMENT_COUNT], count);
        if !self.op().callee_flags().is_empty() {
            emit!(self; or DWORD [rsi + Frame::FLAGS], self.op().callee_flags().bits() as i32);
        }
        self.store_pc();
        self.load_vm();
    }

    fn call_builtin(&mut self, builtin: &Builtin) {
        self.complete_header();
        self.load_address(Rq::RDX, builtin);
        self.call(helpers::CALL_BUILTIN);
        emit!(self; test eax, eax; jnz =>self.leave());
    }

    /// Calls a function whose parameters are like those of `model`.
    fn call_php(&mut self, model: &Function) {
        let (window, count) = (self.op().inputs[A], self.instr().x);
        for index in (0..count).filter(|&index| model.takes_by_ref(index)) {
            self.require(Input::borrowed(variable(window, index), TypeSet::VARIABLE, Seen::default()), TypeSet::REF);
        }
        self.load_vm();
        emit!(self; cmp rsi, [rdi + jitlab_vm::Vm::STACK_LIMIT]; jae =>self.slow());
        (count..model.param_count).for_each(|index| self.store_tag(variable(window, index), Tag::Undef));
        self.complete_header();
        let unfinished = self.cold(move |emitter| {
            emitter.load_vm();
            emit!(emitter; lea rsi, [rbx + window]; mov rdx, rax);
            emitter.call(helpers::RESUME);
            emit!(emitter; test eax, eax; jz =>emitter.next(); jmp =>emitter.leave());
        });
        let (region, returned) = (self.region, self.label());
        for callee in region.callees_at(self.pc) {
            let (code, other) = (self.label(), self.label());
            self.load_address(Rq::R11, callee.function);
            emit!(self; cmp rax, r11; jne =>other; call =>code; jmp =>returned; =>other);
            self.unit.count_inlined(callee);
            self.callees.push((callee, code));
        }
        emit!(self; call QWORD [rax + Function::ENTRY]; =>returned; test eax, eax; jnz =>unfinished);
    }

    pub(super) fn return_value(&mut self) -> Option<()> {
        let flags = self.region.function.flags;
        if flags.intersects(FunctionFlags::RETURNS_REF | FunctionFlags::GENERATOR | FunctionFlags::DYNAMIC_VARIABLES) {
            return None;
        }
        let optional = (FrameFlags::HAS_EXTRAS | FrameFlags::HAS_CLOSURE).bits() as i8;
        if flags.contains(FunctionFlags::CLOSURE) {
            emit!(self; mov eax, [rbx + Frame::FLAGS]; and al, optional; cmp al, FrameFlags::HAS_CLOSURE.bits() as i8);
        } else {
            emit!(self; test BYTE [rbx + Frame::FLAGS], optional);
        }
        emit!(self; jne =>self.slow());
        let is_first = self.epilogue.is_none();
        let epilogue = self.epilogue.unwrap_or_else(|| self.label());
        self.epilogue = Some(epilogue);
        // Releasing runs no PHP, so nothing misses the part of the header that the result overwrites.
        let destination = Destination::vacant(Address::in_frame(0));
        let result = self.stored(A);
        if result.may_be(TypeSet::COUNTED - TypeSet::STRING) && result.constant.is_none() {
            let discarded = self.cold(move |emitter| {
                let result = emitter.require(result, !TypeSet::UNDEF);
                emitter.require_shared(result);
                emitter.release_shared(result);
                emitter.store_tag(destination.at, Tag::Null);
                emit!(emitter; jmp =>epilogue);
            });
            emit!(self; test BYTE [rbx + Frame::FLAGS], FrameFlags::DISCARDS_RESULT.bits() as i8; jnz =>discarded);
        }
        self.copy(result, destination)?;
        if is_first {
            self.bind(epilogue);
            self.release_frame();
        } else {
            emit!(self; jmp =>epilogue);
        }
        Some(())
    }

    /// The variables, then the object, then the closure: PHP's order.
    fn release_frame(&mut self) {
        let function = self.region.function;
        let is_closure = function.flags.contains(FunctionFlags::CLOSURE);
        for index in 0..function.variable_count {
            let value = Input::borrowed(variable(0, index), TypeSet::VARIABLE, Seen::default());
            self.release_from_frame(value, move |emitter| {
                let count = function.variable_count as i32;
                emit!(emitter; mov rdi, rbx; mov esi, index as i32; mov edx, count; mov ecx, is_closure.into());
                emitter.call(helpers::DESTROY_VARIABLE);
            });
        }
        if is_closure || function.scope.is_some() {
            self.release_from_header(Input::this());
        }
        if is_closure {
            self.release_from_header(Input::borrowed(
                Address::in_frame(Frame::CLOSURE),
                TypeSet::OBJECT,
                Seen::default(),
            ));
        }
        const { assert!(Status::DONE.0 == 0 && Status::LEFT.0 == 3, "the status is three times the pending flag") };
        self.load_address(Rq::RAX, heap::pending_flag());
        emit!(self; movzx eax, BYTE [rax]; lea eax, [rax + rax * 2]; pop rbx; ret);
    }

    fn release_from_header(&mut self, value: Input) {
        self.release_from_frame(value, move |emitter| {
            emit!(emitter; mov rdi, r10);
            emitter.load_tag(Rq::RSI, value);
            emitter.call(helpers::DESTROY);
        });
    }

    /// `destroy` emits what frees the value, whose payload is in `r10`, when that was its last count.
    fn release_from_frame(&mut self, value: Input, destroy: impl FnOnce(&mut Self) + 'static) {
        self.if_counted(value, |emitter, done| {
            let free = emitter.cold(move |emitter| {
                destroy(emitter);
                emit!(emitter; jmp =>done);
            });
            emit!(emitter; dec DWORD [r10 + COUNT]; jz =>free);
        });
    }
}
