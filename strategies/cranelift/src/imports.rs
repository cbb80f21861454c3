//! The functions that Cranelift's code calls directly, and its relocations for them.

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::{self, ExtFuncData, ExternalName, FuncRef, SigRef, UserExternalName};
use cranelift_codegen::{FinalizedMachReloc, FinalizedRelocTarget};
use jitlab_machine::{CompileError, Relocation};

/// Declares `address` as the target of a direct call. The two halves of its name are those of the address.
pub fn declare(function: &mut ir::Function, address: u64, signature: SigRef) -> FuncRef {
    let name = function.declare_imported_user_function(UserExternalName::new((address >> 32) as u32, address as u32));
    let name = ExternalName::user(name);
    function.import_function(ExtFuncData { name, signature, colocated: true, patchable: false })
}

pub fn relocation(function: &ir::Function, reloc: &FinalizedMachReloc) -> Result<Relocation, CompileError> {
    let (Reloc::X86CallPCRel4, FinalizedRelocTarget::ExternalName(ExternalName::User(name))) =
        (reloc.kind, &reloc.target)
    else {
        return Err(CompileError::Backend(format!("Cranelift: {reloc:?} is not a call of a helper")));
    };
    let name = &function.params.user_named_funcs()[*name];
    let address = u64::from(name.namespace) << 32 | u64::from(name.index);
    Ok(Relocation::Distance { field: reloc.offset as usize, target: address.wrapping_add_signed(reloc.addend) })
}
