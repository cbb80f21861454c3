//! Templates that open a call's window, pass arguments, call and return.

use jitlab_bytecode::{FunctionFlags, Opcode, TypeSet};
use jitlab_jit::helpers;
use jitlab_jit::tags::sole_tag;
use jitlab_runtime::Tag;
use jitlab_runtime::layout::{ARRAY_PACKED_LEN, OBJECT_SLOTS, VALUE_SIZE};
use jitlab_vm::call::frame::{Frame, FrameFlags};
use jitlab_vm::code::op::ClassOperand;
use jitlab_vm::code::profile::Seen;
use jitlab_vm::tier::Status;
use jitlab_vm::{Function, Vm, closure_slots};

use super::members::Data;
use crate::emitter::{Emitter, variable};
use crate::masm::*;
use crate::operands::{A, B, Input};
use crate::ownership::Destination;

/// A frame with more variables is released by a call, which is far shorter.
const MOST_VARIABLES_IN_LINE: u32 = 3;

/// A hidden slot of the closure in `rdi`.
fn closure_slot(slot: usize, types: TypeSet) -> Input {
    let at = Address::field(RDI, OBJECT_SLOTS + slot as i32 * VALUE_SIZE);
    Input::borrowed(at, types, Seen::default())
}

impl Emitter<'_> {
    /// Opens the window, and gives where its `this` goes.
    fn open(&mut self, function: Data, flags: FrameFlags) -> Destination {
        let window = self.op().dst;
        self.load_data(function);
        self.asm.store(I64, Address::in_frame(window + Frame::FUNCTION), RSI);
        self.asm.store(U32, Address::in_frame(window + Frame::FLAGS), flags.bits() as i32);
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
        let method = match self.region.own_fixed_method(self.pc) {
            Some(method) => Data::Known(method.address()),
            None => self.look_up_class_of(object, &entries),
        };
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
                self.asm.load_pointer(RAX, class)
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
        self.asm.store(I64, Address::in_frame(window + Frame::CLOSURE), RAX);
        self.load_payload(RSI, closure_slot(closure_slots::FUNCTION, TypeSet::OPAQUE));
        let this = self.open(Data::InRsi, FrameFlags::HAS_CLOSURE);
        let types = self.take_as_stored(closure_slot(closure_slots::THIS, Input::this().types));
        self.put(this, types);
        Some(())
    }

    pub(super) fn load_capture(&mut self) -> Option<()> {
        let number = self.instr().x as i32;
        self.test_flags(FrameFlags::HAS_CLOSURE);
        self.asm.jump_if(Flag::EQUAL, self.slow());
        self.asm.load(RDI, Address::in_frame(Frame::CLOSURE));
        let captures = self.require(closure_slot(closure_slots::CAPTURES, TypeSet::VARIABLE), TypeSet::ARRAY);
        self.load_payload(RDI, captures);
        self.asm.branch(U32, Address::field(RDI, ARRAY_PACKED_LEN), Flag::BELOW_OR_EQUAL, number, self.slow());
        self.asm.load_integer(RSI, number as u64);
        self.index_to_address();
        let types = self.take_as_stored(self.element());
        self.put(Destination::vacant(self.stored(A).at), types);
        Some(())
    }

    /// Sets the processor's flags to "equal" if the running frame has none of these.
    fn test_flags(&mut self, flags: FrameFlags) {
        self.asm.test(U8, Address::in_frame(Frame::FLAGS), flags.bits());
    }

    /// Sets the flags to "not equal" if the callee in that operand's window takes argument `x` by reference.
    fn test_by_ref(&mut self, window: usize) {
        let (window, bit) = (self.op().inputs[window], self.instr().x.min(63) as i32);
        self.asm.load(RAX, Address::in_frame(window + Frame::FUNCTION));
        self.asm.test(U8, Address::field(RAX, Function::BY_REF_MASK + bit / 8), 1 << (bit % 8));
    }

    pub(super) fn jump_if_by_ref(&mut self) -> Option<()> {
        (!self.has(B)).then(|| {
            self.test_by_ref(A);
            self.asm.jump_if(Flag::NOT_EQUAL, self.target());
        })
    }

    pub(super) fn send_var(&mut self) -> Option<()> {
        let by_ref = if self.op().profile.result.get().in_reference() {
            self.cold(|emitter| {
                let then = if emitter.share_reference().is_some() { emitter.next() } else { emitter.slow() };
                emitter.asm.jump(then);
            })
        } else {
            self.slow()
        };
        self.test_by_ref(B);
        self.asm.jump_if(Flag::NOT_EQUAL, by_ref);
        self.copy(self.stored(A), self.temporary())
    }

    pub(super) fn call_directly(&mut self) -> Option<()> {
        let count = self.instr().x;
        let callees: Vec<&Function> = self.region.linked().likely_callees(self.pc).collect();
        let direct = callees.iter().find(|callee| callee.takes_directly(count));
        let is_alike = |other: &&Function, model: &Function| {
            other.takes_directly(count)
                && (other.param_count, other.by_ref_mask) == (model.param_count, model.by_ref_mask)
        };
        self.asm.locate(RSI, self.window());
        match direct.filter(|model| callees.iter().all(|other| is_alike(other, model))) {
            Some(model) => {
                self.require_callee(model, &callees);
                self.call_php(model);
            }
            None => {
                self.complete_header();
                self.asm.call(helpers::CALL_ANY);
                self.asm.branch(U32, RAX, Flag::NOT_EQUAL, 0, self.leave());
            }
        }
        Some(())
    }

    fn window(&self) -> Address {
        Address::in_frame(self.op().inputs[A])
    }

    /// Checks that the callee takes its arguments as `model` does, and leaves it in `rax`.
    fn require_callee(&mut self, model: &Function, callees: &[&Function]) {
        let count = self.instr().x;
        self.asm.load(RAX, Address::field(RSI, Frame::FUNCTION));
        if model.by_ref_mask != 0 {
            return self.require_one_of(callees.iter().map(|callee| (callee.address(), None)));
        }
        let [fewest, most] = Function::PLAIN_ARITY.map(|offset| Address::field(RAX, offset));
        self.asm.branch(U32, most, Flag::NOT_EQUAL, model.param_count as i32, self.slow());
        if count < model.param_count {
            self.asm.branch(U32, fewest, Flag::ABOVE, count as i32, self.slow());
        }
    }

    /// For the window in `rsi`. It also loads the VM.
    fn complete_header(&mut self) {
        self.load_frame(RDX);
        self.asm.store(I64, Address::field(RSI, Frame::CALLER), RDX);
        self.asm.store(U32, Address::field(RSI, Frame::ARGUMENT_COUNT), self.instr().x as i32);
        if !self.op().callee_flags().is_empty() {
            self.asm.operate(Alu::Or, U32, Address::field(RSI, Frame::FLAGS), self.op().callee_flags().bits() as i32);
        }
        self.store_pc();
        self.load_vm();
    }

    /// Calls the function in `rax`, whose parameters are like those of `model`.
    fn call_php(&mut self, model: &Function) {
        let (window, count) = (self.op().inputs[A], self.instr().x);
        for index in (0..count).filter(|&index| model.takes_by_ref(index)) {
            self.require(Input::borrowed(variable(window, index), TypeSet::VARIABLE, Seen::default()), TypeSet::REF);
        }
        self.asm.branch(I64, RSI, Flag::ABOVE_OR_EQUAL, Address::in_vm(Vm::STACK_LIMIT), self.slow());
        (count..model.param_count).for_each(|index| self.store_tag(variable(window, index), Tag::Undef));
        self.complete_header();
        let unfinished = self.cold(move |emitter| {
            emitter.load_vm();
            emitter.asm.locate(RSI, emitter.window());
            emitter.asm.load(RDX, RAX);
            emitter.asm.call(helpers::RESUME);
            emitter.asm.branch(U32, RAX, Flag::EQUAL, 0, emitter.next());
            emitter.asm.jump(emitter.leave());
        });
        let (region, returned) = (self.region, self.asm.label());
        for callee in region.callees_at(self.pc) {
            let (code, other) = (self.asm.label(), self.asm.label());
            self.asm.load_pointer(R11, callee.function);
            self.asm.branch(I64, RAX, Flag::NOT_EQUAL, R11, other);
            self.asm.call_label(code);
            self.asm.jump(returned);
            self.asm.bind(other);
            self.unit.count_inlined(callee);
            self.callees.push((callee, code));
        }
        self.asm.call_through(Address::field(RAX, Function::ENTRY));
        self.asm.bind(returned);
        self.asm.branch(U32, RAX, Flag::NOT_EQUAL, 0, unfinished);
    }

    pub(super) fn return_value(&mut self) -> Option<()> {
        let function = self.region.function;
        if function.flags.contains(FunctionFlags::RETURNS_REF) {
            return None;
        }
        let is_unusual = function.flags.intersects(FunctionFlags::GENERATOR | FunctionFlags::DYNAMIC_VARIABLES);
        if is_unusual || function.variable_count > MOST_VARIABLES_IN_LINE {
            self.return_by_call();
            return Some(());
        }
        // A closure's frame has its closure, and any other has one only if it was called through one.
        let is_closure = function.flags.contains(FunctionFlags::CLOSURE);
        let by_call = self.cold(Self::return_by_call);
        self.test_flags(
            FrameFlags::HAS_EXTRAS | if is_closure { FrameFlags::empty() } else { FrameFlags::HAS_CLOSURE },
        );
        self.asm.jump_if(Flag::NOT_EQUAL, by_call);
        if is_closure {
            self.test_flags(FrameFlags::HAS_CLOSURE);
            self.asm.jump_if(Flag::EQUAL, by_call);
        }
        let result = self.stored(A);
        if result.may_be(TypeSet::COUNTED - TypeSet::STRING) && result.constant.is_none() {
            self.test_flags(FrameFlags::DISCARDS_RESULT);
            self.asm.jump_if(Flag::NOT_EQUAL, by_call);
        }
        // Releasing runs no PHP, so nothing misses the part of the header that the result overwrites.
        self.copy(result, Destination::vacant(Address::in_frame(0)))?;
        match self.epilogue {
            Some(epilogue) => self.asm.jump(epilogue),
            None => {
                let epilogue = *self.epilogue.insert(self.asm.label());
                self.asm.bind(epilogue);
                self.release_frame();
            }
        }
        Some(())
    }

    fn return_by_call(&mut self) {
        if let Some(tag) = sole_tag(self.take(self.stored(A))) {
            self.asm.load_integer(RDX, tag as u64);
        }
        self.asm.load(RSI, RAX);
        self.load_frame(RDI);
        self.asm.call(helpers::RETURN_FROM);
        self.asm.leave();
    }

    /// The variables, then the object, then the closure: PHP's order.
    fn release_frame(&mut self) {
        let function = self.region.function;
        let is_closure = function.flags.contains(FunctionFlags::CLOSURE);
        for index in 0..function.variable_count {
            let value = Input::borrowed(variable(0, index), TypeSet::VARIABLE, Seen::default());
            self.release_from_frame(value, move |emitter| {
                emitter.load_frame(RDI);
                for (register, argument) in [(RSI, index), (RDX, function.variable_count), (RCX, is_closure.into())] {
                    emitter.asm.load_integer(register, argument.into());
                }
                emitter.asm.call(helpers::DESTROY_VARIABLE);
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
        const { assert!(Status::DONE.0 == 0, "the status is a multiple of the pending flag") };
        let pending = self.pending_flag();
        self.asm.load_narrow(U8, RAX, pending);
        self.asm.multiply(RAX, Status::LEFT.0 as i32);
        self.asm.leave();
    }

    fn release_from_header(&mut self, value: Input) {
        self.release_from_frame(value, move |emitter| {
            emitter.asm.load(RDI, R10);
            emitter.load_tag(RSI, value);
            emitter.asm.call(helpers::DESTROY);
        });
    }

    /// `destroy` emits what frees the value, whose payload is in `r10`, when that was its last count.
    fn release_from_frame(&mut self, value: Input, destroy: impl FnOnce(&mut Self) + 'static) {
        self.if_counted(value, |emitter, done| {
            let free = emitter.cold(move |emitter| {
                destroy(emitter);
                emitter.asm.jump(done);
            });
            emitter.count_down(free);
        });
    }
}
