//! Loads, stores and calls. LIR's pointers are integers, so each use converts its base.

use inkwell::AddressSpace;
use inkwell::types::{BasicType, BasicTypeEnum};
use inkwell::values::{AsValueRef, BasicValue, BasicValueEnum, InstructionValue, IntValue, PointerValue};
use jitlab_lir::{Call, Callee, Memory, Value, Width};

use super::{Built, Translator};

impl<'ctx> Translator<'_, 'ctx> {
    fn pointer(&self, address: IntValue<'ctx>) -> Built<PointerValue<'ctx>> {
        self.builder.build_int_to_ptr(address, self.context.ptr_type(AddressSpace::default()), "")
    }

    /// The offset is added to the pointer, not the integer, so that LLVM sees when two accesses share a base.
    pub(super) fn address(&self, base: PointerValue<'ctx>, offset: i32) -> Built<PointerValue<'ctx>> {
        let offset = self.constant(i64::from(offset) as u64);
        // SAFETY: one index into bytes is valid for any pointer.
        unsafe { self.builder.build_gep(self.context.i8_type(), base, &[offset], "") }
    }

    fn memory_type(&self, width: Width) -> BasicTypeEnum<'ctx> {
        match width {
            Width::U8 => self.context.i8_type().into(),
            Width::U16 => self.context.i16_type().into(),
            Width::U32 => self.context.i32_type().into(),
            Width::I64 | Width::F64 => self.value_type(width.value_type()),
        }
    }

    pub(super) fn load(&mut self, memory: Memory) -> Built<BasicValueEnum<'ctx>> {
        let address = self.address(self.pointer(self.int(memory.base))?, memory.offset)?;
        let loaded = self.builder.build_load(self.memory_type(memory.width), address, "")?;
        self.effects.describe_load(loaded.as_instruction_value().expect("a load is never folded"), memory.class);
        if memory.width.bytes() == 8 {
            return Ok(loaded);
        }
        Ok(self.builder.build_int_z_extend(loaded.into_int_value(), self.context.i64_type(), "")?.into())
    }

    pub(super) fn store(&mut self, memory: Memory, value: Value) -> Built {
        let address = self.address(self.pointer(self.int(memory.base))?, memory.offset)?;
        let stored = if memory.width.bytes() == 8 {
            self.value(value)
        } else {
            self.builder.build_int_truncate(self.int(value), self.memory_type(memory.width).into_int_type(), "")?.into()
        };
        self.effects.describe_store(self.builder.build_store(address, stored)?, Some(memory.class));
        Ok(())
    }

    pub(super) fn call(&mut self, call: &Call) -> Built<Option<BasicValueEnum<'ctx>>> {
        let args: Vec<_> = call.args.iter().map(|&arg| self.value(arg).into()).collect();
        let params: Vec<_> = call.args.iter().map(|&arg| self.value(arg).get_type().into()).collect();
        let signature = match call.returns {
            Some(ty) => self.value_type(ty).fn_type(&params, false),
            None => self.context.void_type().fn_type(&params, false),
        };
        let target = self.pointer(match call.callee {
            Callee::Address(address) => self.constant(address),
            Callee::Indirect(target) => self.int(target),
        })?;
        let site = self.builder.build_indirect_call(signature, target, &args, "")?;
        // SAFETY: a call site is an instruction.
        self.effects.describe_call(site, unsafe { InstructionValue::new(site.as_value_ref()) }, call);
        Ok(site.try_as_basic_value().basic())
    }
}
