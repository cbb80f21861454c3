//! Loads, stores and calls. LIR's pointers are integers, so each use converts its base, unless that comes from a
//! parameter that is known to be an address.

use inkwell::AddressSpace;
use inkwell::types::{BasicType, BasicTypeEnum};
use inkwell::values::{AsValueRef, BasicValue, BasicValueEnum, InstructionValue, IntValue, PointerValue};
use jitlab_lir::{Call, Callee, Memory, Type, Value, Width};

use super::{Built, Translator};
use crate::cold_calls;
use crate::link::symbol_at;

impl<'ctx> Translator<'_, 'ctx> {
    fn pointer(&self, address: Value) -> Built<PointerValue<'ctx>> {
        let convert =
            || self.builder.build_int_to_ptr(self.int(address), self.context.ptr_type(AddressSpace::default()), "");
        self.pointers[address.index()].map_or_else(convert, Ok)
    }

    /// The offset is added to the pointer, not the integer, so that LLVM sees when two accesses share a base.
    pub(super) fn address(&self, base: PointerValue<'ctx>, offset: i32) -> Built<PointerValue<'ctx>> {
        self.displaced(base, self.constant(i64::from(offset) as u64))
    }

    pub(super) fn displaced(&self, base: PointerValue<'ctx>, offset: IntValue<'ctx>) -> Built<PointerValue<'ctx>> {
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
        let address = self.address(self.pointer(memory.base)?, memory.offset)?;
        let loaded = self.builder.build_load(self.memory_type(memory.width), address, "")?;
        self.effects.describe_load(loaded.as_instruction_value().expect("a load is never folded"), memory.class);
        if memory.width.bytes() == 8 {
            return Ok(loaded);
        }
        Ok(self.builder.build_int_z_extend(loaded.into_int_value(), self.context.i64_type(), "")?.into())
    }

    pub(super) fn store(&mut self, memory: Memory, value: Value) -> Built {
        let address = self.address(self.pointer(memory.base)?, memory.offset)?;
        let stored = if memory.width.bytes() == 8 {
            self.value(value)
        } else {
            self.builder.build_int_truncate(self.int(value), self.memory_type(memory.width).into_int_type(), "")?.into()
        };
        self.effects.describe_store(self.builder.build_store(address, stored)?, Some(memory.class));
        Ok(())
    }

    pub(super) fn call(&mut self, call: &Call) -> Built<Option<BasicValueEnum<'ctx>>> {
        let mut args: Vec<_> = call.args.iter().map(|&arg| self.value(arg)).collect();
        let mut returns = call.returns;
        let mut target = match call.callee {
            Callee::Address(address) => self.function_at(address),
            Callee::Indirect(target) => self.pointer(target)?,
        };
        let has_only_integers = args.iter().all(|arg| arg.is_int_value()) && returns.is_none_or(|ty| ty == Type::I64);
        let is_shimmed = self.is_cold && has_only_integers && args.len() <= cold_calls::ARGUMENTS;
        if is_shimmed {
            args.resize(cold_calls::ARGUMENTS, self.context.i64_type().get_undef().into());
            args.push(target.into());
            // Without a result, the convention would have the shim keep that register too.
            (target, returns) = (self.function_at(cold_calls::shim_address()), Some(Type::I64));
        }
        let params: Vec<_> = args.iter().map(|arg| arg.get_type().into()).collect();
        let signature = match returns {
            Some(ty) => self.value_type(ty).fn_type(&params, false),
            None => self.context.void_type().fn_type(&params, false),
        };
        let args: Vec<_> = args.into_iter().map(Into::into).collect();
        let site = self.builder.build_indirect_call(signature, target, &args, "")?;
        if is_shimmed {
            site.set_call_convention(cold_calls::PRESERVE_MOST);
        }
        // SAFETY: a call site is an instruction.
        self.effects.describe_call(site, unsafe { InstructionValue::new(site.as_value_ref()) }, call);
        Ok(site.try_as_basic_value().basic())
    }

    /// Each call brings its own signature, so the symbol is declared as bytes.
    fn function_at(&self, address: u64) -> PointerValue<'ctx> {
        let name = symbol_at(address);
        let declare = || self.module.add_global(self.context.i8_type().array_type(0), None, &name);
        self.module.get_global(&name).unwrap_or_else(declare).as_pointer_value()
    }
}
