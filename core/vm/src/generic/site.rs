//! An instruction in a running frame: safe access to its operands and its result.

use jitlab_bytecode::Instr;
use jitlab_runtime::memory::heap;
use jitlab_runtime::{Key, Ref, Tag, Value};

use crate::call::frame::{Frame, FrameFlags};
use crate::code::op::{Op, OperandKind};
use crate::code::profile::Event;
use crate::tier::Status;
use crate::{Function, Level, Result, Vm};

/// Each operand may be consumed once, and the result written once.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub frame: *mut Frame,
    pub op: &'static Op,
}

pub(crate) const A: usize = 0;
pub(crate) const B: usize = 1;
pub(crate) const C: usize = 2;

impl Site {
    /// # Safety
    /// `op` is about to run in `frame`, and its operands are there.
    #[inline(always)]
    pub unsafe fn new(frame: *mut Frame, op: &'static Op) -> Self {
        Self { frame, op }
    }

    #[inline(always)]
    pub fn header<'a>(self) -> &'a mut Frame {
        // SAFETY: the frame is running.
        unsafe { &mut *self.frame }
    }

    #[inline(always)]
    pub fn function(self) -> &'static Function {
        self.header().function
    }

    pub fn instr(self) -> &'static Instr {
        let linked = self.function().linked();
        &linked.bytecode.code[linked.pc_of(self.op) as usize]
    }

    pub fn is_constant_expression(self) -> bool {
        self.function().flags.contains(jitlab_bytecode::FunctionFlags::CONSTANT_EXPRESSION)
    }

    /// The operand as it is stored. It must not be absent, and must not be kept across anything that runs PHP.
    #[inline(always)]
    pub fn peek<'a>(self, index: usize) -> &'a Value {
        // SAFETY: an operand is a literal or a written slot of the frame.
        unsafe { &*self.op.input(index, self.frame) }
    }

    /// As [`Self::peek`], for an operand that is not a literal.
    #[inline(always)]
    pub fn slot<'a>(self, index: usize) -> &'a mut Value {
        // SAFETY: the operand is a written slot of the frame.
        unsafe { &mut *self.frame.byte_offset(self.op.inputs[index] as isize).cast() }
    }

    /// As [`Self::peek`], for a literal.
    #[inline(always)]
    pub fn literal(self, index: usize) -> &'static Value {
        // SAFETY: literals follow the code in the same block.
        unsafe { &*((std::ptr::from_ref(self.op) as usize + self.op.inputs[index] as usize) as *const Value) }
    }

    #[inline(always)]
    pub fn dst(self) -> *mut Value {
        self.frame.wrapping_byte_offset(self.op.dst as isize).cast()
    }

    #[inline(always)]
    pub fn has(self, index: usize) -> bool {
        self.op.kinds[index] != OperandKind::None
    }

    #[inline(always)]
    pub fn is_temp(self, index: usize) -> bool {
        self.op.kinds[index] == OperandKind::Temp
    }

    /// Consumes the operand. It is undefined if it is absent or an undefined variable.
    #[inline(always)]
    pub fn take(self, index: usize) -> Value {
        match self.op.kinds[index] {
            // SAFETY: a temporary is consumed once.
            OperandKind::Temp => unsafe { self.slot(index).moved() },
            OperandKind::None => Value::UNDEF,
            _ => self.peek(index).copied(),
        }
    }

    /// Consumes an operand that has only been peeked at.
    #[inline(always)]
    pub fn release(self, index: usize) {
        if self.is_temp(index) {
            drop(self.take(index));
        }
    }

    #[inline(always)]
    pub fn take_quietly(self, index: usize) -> Value {
        let value = self.take(index);
        if value.is_undef() { Value::NULL } else { value }
    }

    #[cold]
    pub fn undefined_variable(self, index: usize) -> String {
        let variable = self.op.inputs[index] as usize / size_of::<Value>() - jitlab_bytecode::HEADER_SLOTS as usize;
        format!("Undefined variable ${}", self.function().linked().variable_names[variable])
    }

    /// Warns if the taken operand is an undefined variable, and makes it null.
    #[inline(always)]
    pub fn checked(self, vm: &mut Vm, index: usize, value: Value) -> Result<Value> {
        if value.is_undef() && self.has(index) {
            return vm.warn(self.undefined_variable(index)).map(|()| Value::NULL);
        }
        Ok(value)
    }

    #[inline(always)]
    pub fn read(self, vm: &mut Vm) -> Result<Value> {
        self.checked(vm, A, self.take(A))
    }

    #[inline(always)]
    pub fn read_two(self, vm: &mut Vm) -> Result<(Value, Value)> {
        let (a, b) = (self.take(A), self.take(B));
        Ok((self.checked(vm, A, a)?, self.checked(vm, B, b)?))
    }

    /// As [`Self::checked`], for an instruction that holds a place, or that goes on even if the handler throws.
    #[inline(always)]
    pub fn checked_later(self, vm: &mut Vm, index: usize, value: Value) -> Value {
        if value.is_undef() && self.has(index) {
            vm.raise_later(Level::Warning, self.undefined_variable(index));
            return Value::NULL;
        }
        value
    }

    /// Reads an operand as [`Self::checked_later`] checks it.
    #[inline(always)]
    pub fn read_in_chain(self, vm: &mut Vm, index: usize) -> Value {
        self.checked_later(vm, index, self.take(index))
    }

    /// Warns, later, if operand `a` is an undefined variable.
    pub fn check_place_later(self, vm: &mut Vm) {
        if !self.is_temp(A) && self.peek(A).is_undef() {
            vm.raise_later(Level::Warning, self.undefined_variable(A));
        }
    }

    /// What a `Return` gives its caller. PHP releases an unwanted result before the frame's variables.
    #[inline(always)]
    pub fn unless_discarded(self, result: Value) -> Value {
        if !self.header().flags.contains(FrameFlags::DISCARDS_RESULT) {
            return result;
        }
        self.op.profile.mark(Event::DISCARDED);
        Value::NULL
    }

    /// What operand `a` points at, if it is a variable or a place. Nothing is consumed.
    #[inline(always)]
    pub fn borrowed_place<'a>(self) -> Option<&'a mut Value> {
        let slot = self.slot(A);
        if slot.tag() == Tag::Place {
            // SAFETY: a place is valid until the instruction that consumes it has run.
            return Some(unsafe { &mut *(slot.payload() as *mut Value) });
        }
        (!self.is_temp(A)).then_some(slot)
    }

    /// Consumes operand `a` as a place. It must not be kept across anything that runs PHP.
    #[inline(always)]
    pub fn place<'a>(self, vm: &mut Vm) -> &'a mut Value {
        // SAFETY: a parked value lives until the chain has ended.
        self.borrowed_place().unwrap_or_else(|| unsafe { &mut *vm.park(self.take(A)) })
    }

    /// Writes the result. Drop the operands first: their destructors run before that of the value that it replaces.
    #[inline(always)]
    pub fn store(self, vm: &mut Vm, value: impl Into<Value>) -> Result<Status> {
        let (dst, value) = (self.dst(), value.into());
        // In PHP another instruction would assign the result, and a handler that throws keeps that from running.
        if self.op.dst_kind == OperandKind::Borrowed && !vm.request.deferred.is_empty() && !self.instr().is_assignment {
            vm.report_deferred()?;
        }
        // SAFETY: a temporary is dead until it is written, and a variable always holds a value.
        unsafe {
            match self.op.dst_kind {
                OperandKind::None => {}
                OperandKind::Temp => dst.write(value),
                _ if (*dst).tag() == Tag::Ref => drop(vm.assign(dst, value)?),
                _ => *dst = value,
            }
        }
        Ok(Status::DONE)
    }

    /// Writes a result that always goes to a temporary.
    #[inline(always)]
    pub fn define(self, value: impl Into<Value>) -> Status {
        // SAFETY: a temporary is dead until it is written.
        unsafe { self.dst().write(value.into()) };
        Status::DONE
    }
}

/// The key that an integer or a string stands for.
#[inline(always)]
pub(crate) fn key_of(value: &Value) -> Option<Key<'_>> {
    value.as_int().map(Key::Int).or_else(|| value.as_str().map(Key::from))
}

#[inline(always)]
pub(crate) fn jump_if(condition: bool) -> Status {
    if condition { Status::JUMP } else { Status::DONE }
}

impl Vm {
    /// Keeps a value until the current chain of places has ended, and gives its place.
    pub(crate) fn park(&mut self, value: Value) -> *mut Value {
        let cell = Ref::new(value);
        let place = cell.value_ptr();
        self.request.parked.push(cell.into());
        heap::set_pending(true);
        place
    }
}
