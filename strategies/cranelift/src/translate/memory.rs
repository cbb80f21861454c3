//! Loads, stores and calls. Each alias class is an alias region.

use cranelift_codegen::ir::{self, AliasRegionData, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, types};
use jitlab_lir::{AliasClass, Call, Callee, Memory, Value, Width};

use super::{Translator, signature, value_type};

fn memory_type(width: Width) -> ir::Type {
    match width {
        Width::U8 => types::I8,
        Width::U16 => types::I16,
        Width::U32 => types::I32,
        Width::I64 | Width::F64 => value_type(width.value_type()),
    }
}

impl Translator<'_, '_> {
    /// Without `can_move`, so a load stays below the guards before it.
    pub(super) fn flags(&mut self, class: AliasClass) -> MemFlagsData {
        let region = AliasRegionData { user_id: class.0.into(), description: "alias class".into() };
        MemFlagsData::trusted().with_alias_region(Some(self.builder.func.dfg.alias_regions.insert(region)))
    }

    /// Extends in a step of its own, since Cranelift forwards a store only to a load of the same type.
    pub(super) fn load(&mut self, memory: Memory) -> ir::Value {
        let flags = self.flags(memory.class);
        let base = self.value(memory.base);
        let loaded = self.builder.ins().load(memory_type(memory.width), flags, base, memory.offset);
        if memory.width.bytes() < 8 { self.builder.ins().uextend(types::I64, loaded) } else { loaded }
    }

    pub(super) fn store(&mut self, memory: Memory, value: Value) {
        let flags = self.flags(memory.class);
        let base = self.value(memory.base);
        let mut value = self.value(value);
        if memory.width.bytes() < 8 {
            value = self.builder.ins().ireduce(memory_type(memory.width), value);
        }
        self.builder.ins().store(flags, value, base, memory.offset);
    }

    /// Cranelift takes every call to read and write everything: it has no way to hear of a call's effects.
    pub(super) fn call(&mut self, call: &Call, saved: &[Value]) -> Option<ir::Value> {
        while self.save_slots.len() < saved.len() {
            let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 8, 3);
            self.save_slots.push(self.builder.create_sized_stack_slot(slot));
        }
        for (index, &value) in saved.iter().enumerate() {
            let value = self.value(value);
            self.builder.ins().stack_store(types::I64, value, self.save_slots[index], 0);
        }
        let inst = self.call_instruction(call);
        for (index, &value) in saved.iter().enumerate() {
            let ty = value_type(self.lir.type_of(value));
            let reloaded = self.builder.ins().stack_load(types::I64, ty, self.save_slots[index], 0);
            self.bind(value, reloaded);
        }
        self.builder.inst_results(inst).first().copied()
    }

    fn call_instruction(&mut self, call: &Call) -> ir::Inst {
        let args: Vec<_> = call.args.iter().map(|&arg| self.value(arg)).collect();
        let signature = signature(call.args.iter().map(|&arg| self.lir.type_of(arg)), call.returns);
        let signature = self.builder.import_signature(signature);
        let target = match call.callee {
            Callee::Address(address) if self.reach.covers(address) => {
                let callee = crate::imports::declare(self.builder.func, address, signature);
                return self.builder.ins().call(callee, &args);
            }
            Callee::Address(address) => self.builder.ins().iconst(types::I64, address as i64),
            Callee::Indirect(target) => self.value(target),
        };
        self.builder.ins().call_indirect(signature, target, &args)
    }
}
