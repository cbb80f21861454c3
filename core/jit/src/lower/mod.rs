//! Lowering.
pub(crate) fn lower(
    _: &crate::Region,
    _: &jitlab_vm::Vm,
    _: Option<*mut jitlab_vm::frame::Frame>,
    _: &mut crate::exit::ExitTable,
) -> jitlab_lir::Function {
    unimplemented!()
}
