use jitlab_vm::*;
pub(crate) fn create_filter(_: &mut Vm, _: &Str, _: &Value) -> Result<Option<Box<dyn crate::file::filters::Filter>>> {
    Ok(None)
}
pub(crate) fn open_url(_: &mut Vm, _: crate::file::wrappers::Opening) -> Result<crate::file::wrappers::Opened> {
    todo!()
}
