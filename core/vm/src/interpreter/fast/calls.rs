//! Opening calls, and checking what goes in and out.

use super::*;
use crate::call::frame::FrameFlags;

#[inline(always)]
pub fn open(site: Site, function: &'static Function, this: Value) -> Option<Status> {
    open_with(site, function, this, FrameFlags::empty())
}

#[inline(always)]
fn open_with(site: Site, function: &'static Function, this: Value, flags: FrameFlags) -> Option<Status> {
    // SAFETY: the result of these instructions is a window, and a prefetch reads nothing.
    unsafe {
        // Large programs outgrow the first-level cache, and the arguments take about as long as the fetch.
        let code = function.code.get();
        [code, code.wrapping_add(1)].into_iter().for_each(|op| _mm_prefetch::<_MM_HINT_T0>(op.cast()));
        Frame::open(site.dst().cast(), function, this, flags);
    }
    DONE
}

#[inline(always)]
pub fn init_function(vm: &mut Vm, site: Site) -> Option<Status> {
    let named = site.named_function();
    let function = vm.declared(named.name.resolve(vm)).filter(|&function| named.latest() == Some(function))?;
    open_with(site, function, Value::UNDEF, FrameFlags::NAMED)
}

#[inline(always)]
pub fn init_method(site: Site) -> Option<Status> {
    let method = site.methods().get(Class::of(site.peek(A).dereferenced().as_object()?))?;
    open(site, method, take(site, A))
}

#[inline(always)]
pub fn init_static_method(vm: &mut Vm, site: Site) -> Option<Status> {
    let class = named_class(vm, site)?;
    let method = site.methods().get(class)?;
    let forwards = site.op.class_operand_unless_jump().forwards_called_class();
    open(site, method, static_call_this(class, method, &site.header().this, forwards)?)
}

/// A static method of `self` or `parent`, which are the same class in every request.
#[inline(always)]
pub fn init_own_static(site: Site) -> Option<Status> {
    let (class, method) = site.methods().first().filter(|(_, method)| method.is_static())?;
    open(site, method, site.header().called_class().unwrap_or(class).as_this())
}

/// A static method of a class that is named outright.
#[inline(always)]
pub fn init_named_static(vm: &Vm, site: Site) -> Option<Status> {
    let class = vm.declared(site.op.class_operand_unless_jump().slot()?)?;
    let method = site.methods().get_if_first(class).filter(|method| method.is_static())?;
    open(site, method, class.as_this())
}

#[inline(always)]
pub fn new(vm: &mut Vm, site: Site) -> Option<Status> {
    let class = ready_class(vm, site, Opcode::New)?;
    site.new_classes().get(class)?;
    Some(site.define(vm.new_object(class)))
}

#[inline(always)]
pub fn init_constructor(site: Site) -> Option<Status> {
    let object = site.slot(A).as_object()?;
    let constructor = site.methods().get(Class::of(object))?;
    // SAFETY: the result is a window.
    unsafe { Frame::open(site.dst().cast(), constructor, object.into(), FrameFlags::CONSTRUCTING) };
    DONE
}

#[inline(always)]
pub fn callee(site: Site, window: usize) -> &'static Function {
    // SAFETY: the operand is an open window.
    unsafe { (*std::ptr::from_mut(site.slot(window)).cast::<Frame>()).function }
}

#[inline(always)]
pub fn send_var(site: Site) -> Option<Status> {
    let variable = site.slot(A);
    if callee(site, B).takes_by_ref(site.op.x) {
        return Some(site.define(variable.make_reference()));
    }
    (!variable.is_undef()).then(|| site.define(variable.copied()))
}

/// `x` is the tags that the type accepts.
#[inline(always)]
fn has_declared_type(vm: &mut Vm, site: Site, value: &Value) -> bool {
    site.op.x & u32::from(value.tag().bit()) != 0
        || value.as_object().is_some_and(|object| site.type_check().admits(vm, Class::of(object), Some(site.header())))
}

#[inline(always)]
pub fn check_in_place(vm: &mut Vm, site: Site) -> Option<Status> {
    has_declared_type(vm, site, site.slot(A).dereferenced()).then_some(Status::DONE)
}

#[inline(always)]
pub fn check_return(vm: &mut Vm, site: Site) -> Option<Status> {
    (site.has(A) && has_declared_type(vm, site, site.peek(A))).then_some(())?;
    Destination::of(site)?.put(take(site, A))
}
