/* Keeps LLVM's static constructors from the loader. strategies/llvm/src/constructors.rs runs them. */
SECTIONS {
    llvm_constructors : {
        KEEP(*(llvm_constructors))
        KEEP(*libllvm_sys*:*(.init_array))
        KEEP(*libLLVM*:*(.init_array))
        KEEP(*libPolly*:*(.init_array))
    }
} INSERT AFTER .data;
