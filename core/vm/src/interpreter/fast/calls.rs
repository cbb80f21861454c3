//! Opening calls, and checking what goes in and out.

use super::*;

#[inline(always)]
pub fn open(site: Site, function: usize, this: Value) -> Option<Status> {
    // SAFETY: these instructions' caches hold functions, and their result is a window.
    unsafe {
        // Large programs outgrow the first-level cache, and the arguments take about as long as the fetch.
        let code = Function::at(function).code.get();
        [code, code.wrapping_add(1)].into_iter().for_each(|op| _mm_prefetch::<_MM_HINT_T0>(op.cast()));
        Frame::open(site.dst().cast(), Function::at(function), this, 0);
    }
    DONE
}

#[inline(always)]
pub fn init_function(site: Site) -> Option<Status> {
    open(site, Some(site.op.cache.data.get()).filter(|&function| function != 0)?, Value::UNDEF)
}

#[inline(always)]
pub fn init_method(site: Site) -> Option<Status> {
    let method = site.op.cache.get_for(Class::of(site.peek(A).dereferenced().as_object()?))?;
    open(site, method, take(site, A))
}

#[inline(always)]
pub fn init_static_method(site: Site) -> Option<Status> {
    let class = cached_class(site)?;
    let address = site.op.cache.get_for(class)?;
    // SAFETY: the cache holds functions.
    open(
        site,
        address,
        static_call_this(class, unsafe { Function::at(address) }, &site.header().this, forwards_called_class(site))?,
    )
}

/// A static method of a class whose name is not `static`. With `FORWARDS`, the caller's `static` is kept.
#[inline(always)]
pub fn init_fixed_static<const FORWARDS: bool>(site: Site) -> Option<Status> {
    let (class, address) = (site.op.cache.key.get(), site.op.cache.data.get());
    // SAFETY: the cache holds the named class and its method.
    let class = (class != 0 && unsafe { Function::at(address) }.is_static()).then(|| unsafe { Class::at(class) })?;
    open(site, address, site.header().called_class().filter(|_| FORWARDS).unwrap_or(class).as_this())
}

#[inline(always)]
pub fn new(site: Site) -> Option<Status> {
    let class = cached_class(site).filter(|class| site.op.cache.get_for(class).is_some())?;
    Some(site.define(class.new_object()))
}

#[inline(always)]
pub fn init_constructor(site: Site) -> Option<Status> {
    let object = site.slot(A).as_object()?;
    let constructor = site.op.cache.get_for(Class::of(object))?;
    // SAFETY: the cache holds functions, and the result is a window.
    unsafe { Frame::open(site.dst().cast(), Function::at(constructor), object.into(), Frame::CONSTRUCTING) };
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
fn has_declared_type(vm: &Vm, site: Site, value: &Value) -> bool {
    site.op.x & u32::from(value.tag().bit()) != 0
        || value.as_object().is_some_and(|object| ClassCheck::admits(vm, site.op, Class::of(object), site.frame))
}

#[inline(always)]
pub fn check_in_place(vm: &Vm, site: Site) -> Option<Status> {
    has_declared_type(vm, site, site.slot(A).dereferenced()).then_some(Status::DONE)
}

#[inline(always)]
pub fn check_return(vm: &Vm, site: Site) -> Option<Status> {
    (site.has(A) && has_declared_type(vm, site, site.peek(A))).then_some(())?;
    Destination::of(site)?.put(take(site, A))
}
