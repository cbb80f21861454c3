//! Has MCJIT generate a module's machine code and link it in our code memory.

use std::cell::RefCell;
use std::ptr::NonNull;
use std::rc::Rc;

use inkwell::OptimizationLevel;
use inkwell::memory_manager::McjitMemoryManager;
use inkwell::module::Module;
use inkwell::targets::CodeModel;
use jitlab_machine::{Code, CodeMemory, CompileError};

use crate::{ENTRY, EXIT_BUFFER, llvm_error};

/// The engine belongs to `module` and goes with it, but the code stays.
pub fn link(
    module: &Module,
    level: OptimizationLevel,
    exit_buffer: u64,
    memory: &mut CodeMemory,
) -> Result<Code, CompileError> {
    let sections = Rc::new(RefCell::new(Sections { memory: Some(NonNull::from(&mut *memory)), ..Default::default() }));
    // MCJIT only makes position-dependent code, which the small model would place in the low 2 GB.
    let model = CodeModel::Large;
    let entry = module
        .create_mcjit_execution_engine_with_memory_manager(Manager(sections.clone()), level, model, false, false)
        .map_err(llvm_error)
        .and_then(|engine| {
            // LLVM's own pipelines remove the global if no exit uses it.
            if let Some(global) = module.get_global(EXIT_BUFFER) {
                // MCJIT would take an address of zero for a missing symbol, and abort. Such a buffer is never written.
                engine.add_global_mapping(&global, exit_buffer.max(1) as usize);
            }
            engine.get_function_address(ENTRY).map_err(llvm_error)
        });

    let mut sections = sections.borrow_mut();
    sections.memory = None;
    memory.seal();
    if !sections.overflow.is_empty() {
        return Err(CompileError::MemoryFull);
    }
    Ok(Code { entry: entry? as *const u8, size: sections.size })
}

#[derive(Debug, Default)]
struct Sections {
    /// Set only while [`link`] has the borrow, which inkwell's `'static` bound cannot express.
    memory: Option<NonNull<CodeMemory>>,
    size: usize,
    /// Takes the sections that do not fit, since LLVM aborts the process if an allocation fails.
    overflow: Vec<Vec<u8>>,
}

#[derive(Debug)]
struct Manager(Rc<RefCell<Sections>>);

impl Manager {
    fn allocate(&mut self, size: usize, alignment: usize) -> *mut u8 {
        let sections = &mut *self.0.borrow_mut();
        sections.size += size;
        // SAFETY: `link` has borrowed the memory, and is waiting for this call.
        let memory = unsafe { sections.memory.expect("sections are allocated while linking").as_mut() };
        memory.allocate(size, alignment).unwrap_or_else(|_| {
            let start = sections.overflow.push_mut(vec![0; size + alignment]).as_mut_ptr();
            start.wrapping_add(start.align_offset(alignment))
        })
    }
}

impl McjitMemoryManager for Manager {
    fn allocate_code_section(&mut self, size: usize, alignment: u32, _: u32, _: &str) -> *mut u8 {
        self.allocate(size, CodeMemory::FUNCTION_ALIGNMENT.max(alignment as usize))
    }

    /// Only constants and jump tables, so they may be sealed with the code.
    fn allocate_data_section(&mut self, size: usize, alignment: u32, _: u32, _: &str, _: bool) -> *mut u8 {
        self.allocate(size, alignment.max(1) as usize)
    }

    /// [`link`] seals the memory, whether or not it gets this far.
    fn finalize_memory(&mut self) -> Result<(), String> {
        Ok(())
    }

    fn destroy(&mut self) {}
}
