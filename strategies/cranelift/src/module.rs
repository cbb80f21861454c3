//! A `cranelift-jit` module that emits into our code memory.
//!
//! Each lasts for one compile: a module keeps a record of every function in it, and we need only the code.

use std::io;
use std::marker::PhantomData;
use std::ptr::NonNull;

use cranelift_codegen::Context;
use cranelift_codegen::ir::{self, FuncRef, SigRef};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_jit::{BranchProtection, JITBuilder, JITMemoryKind, JITMemoryProvider, JITModule};
use cranelift_module::{Linkage, Module as _, ModuleError, ModuleResult, default_libcall_names};
use jitlab_machine::{Code, CodeMemory, CompileError};

pub struct Module<'a> {
    jit: JITModule,
    memory: NonNull<CodeMemory>,
    borrow: PhantomData<&'a mut CodeMemory>,
}

impl<'a> Module<'a> {
    pub fn new(isa: OwnedTargetIsa, memory: &'a mut CodeMemory) -> Self {
        let memory = NonNull::from(memory);
        let mut builder = JITBuilder::with_isa(isa, default_libcall_names());
        builder.memory_provider(Box::new(Provider(memory)));
        builder.symbol_lookup_fn(Box::new(|name| name.parse().ok().map(|address: usize| address as *const u8)));
        Self { jit: JITModule::new(builder), memory, borrow: PhantomData }
    }

    /// Declares `address` as the target of a direct call, if it is in reach of one.
    pub fn import(&mut self, func: &mut ir::Function, address: u64, signature: SigRef) -> Option<FuncRef> {
        // SAFETY: we hold the borrow, and the provider uses the memory only during `link`.
        if !unsafe { self.memory.as_ref() }.reaches(address) {
            return None;
        }
        // The module only needs the name. Each call brings its own signature.
        let id = self.jit.declare_function(&address.to_string(), Linkage::Import, &self.jit.make_signature());
        let callee = self.jit.declare_func_in_func(id.expect("every import is declared alike"), func);
        func.dfg.ext_funcs[callee].signature = signature;
        func.dfg.ext_funcs[callee].colocated = true;
        Some(callee)
    }

    pub fn link(mut self, context: &mut Context) -> Result<Code, CompileError> {
        let id = self.jit.declare_anonymous_function(&context.func.signature).map_err(compile_error)?;
        self.jit.define_function(id, context).map_err(compile_error)?;
        self.jit.finalize_definitions().map_err(compile_error)?;
        let size = context.compiled_code().expect("the function was just compiled").code_buffer().len();
        Ok(Code { entry: self.jit.get_finalized_function(id), size })
    }
}

fn compile_error(error: ModuleError) -> CompileError {
    match error {
        ModuleError::Allocation { .. } => CompileError::MemoryFull,
        // Only the debug form has the verifier's findings.
        error => CompileError::Backend(format!("Cranelift: {error:?}")),
    }
}

/// Lives inside a [`Module`], which holds the borrow that `JITBuilder` cannot express.
struct Provider(NonNull<CodeMemory>);

// SAFETY: a `Module` is not `Send`, so its provider never leaves the thread.
unsafe impl Send for Provider {}

impl Provider {
    fn memory(&mut self) -> &mut CodeMemory {
        // SAFETY: the `Module` that owns us has borrowed the memory, and is waiting for this call.
        unsafe { self.0.as_mut() }
    }
}

impl JITMemoryProvider for Provider {
    fn allocate(&mut self, size: usize, align: u64, _: JITMemoryKind) -> io::Result<*mut u8> {
        self.memory().allocate(size, CodeMemory::FUNCTION_ALIGNMENT.max(align as usize)).map_err(io::Error::other)
    }

    /// The code outlives the module.
    unsafe fn free_memory(&mut self) {}

    fn finalize(&mut self, _: BranchProtection) -> ModuleResult<()> {
        self.memory().seal();
        Ok(())
    }
}
