//! An open stream: a backend, with a buffer for reading, a position and filters.
//!
//! Backends, filters and error handlers run PHP, which may come back to the same stream. So every operation takes
//! `&self`, and holds no borrow while it calls one of them.

mod chain;
mod reading;
mod writing;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::os::fd::RawFd;
use std::rc::Rc;

use jitlab_vm::{Array, Resource, Result, Str, Vm};

pub(crate) use self::chain::Direction;
use self::chain::Link;
use self::reading::Buffer;
pub(crate) use self::reading::{Amount, LineEnding};
use super::backends::descriptor::Descriptor;
use super::backends::{Backend, Cast, Closed};
use super::filters::Flush;
use super::new_resource;
use super::wrappers::Wrapper;
use crate::running::warn;

pub(crate) const DEFAULT_CHUNK_SIZE: usize = 8192;

/// What a stream's resource holds.
pub(crate) struct State {
    backend: RefCell<Rc<dyn Backend>>,
    mode: Str,
    /// What opened it, if it was opened by name.
    pub wrapper: Cell<Option<Wrapper>>,
    pub uri: RefCell<Option<Str>>,
    pub context: RefCell<Option<Resource>>,

    buffer: RefCell<Buffer>,
    pub chunk_size: Cell<usize>,
    pub reads_ahead: Cell<bool>,
    line_ending: Cell<LineEnding>,
    /// As `ftell` gives it, and negative if it is unknown. It counts what is written, even if that is appended elsewhere.
    position: Cell<i64>,
    /// Whether reading, ahead or not, has met the end. Only a seek undoes that.
    has_met_end: Cell<bool>,
    needs_flush: Cell<bool>,

    read_filters: RefCell<Vec<Rc<Link>>>,
    write_filters: RefCell<Vec<Rc<Link>>>,
    /// While a filter runs, the script may not close the stream.
    is_filtering: Cell<bool>,
    /// Nor may it close that of an object, which `get_resources` can give it.
    pub is_owned: Cell<bool>,
    is_open: Cell<bool>,
}

impl State {
    pub fn new(backend: impl Backend, mode: &[u8]) -> Self {
        Self {
            reads_ahead: backend.wants_read_ahead().into(),
            backend: RefCell::new(Rc::new(backend)),
            mode: mode.into(),
            wrapper: Cell::default(),
            uri: RefCell::default(),
            context: RefCell::default(),
            buffer: RefCell::default(),
            chunk_size: DEFAULT_CHUNK_SIZE.into(),
            line_ending: LineEnding::Lf.into(),
            position: 0.into(),
            has_met_end: false.into(),
            needs_flush: false.into(),
            read_filters: RefCell::default(),
            write_filters: RefCell::default(),
            is_filtering: false.into(),
            is_owned: false.into(),
            is_open: true.into(),
        }
    }
}

/// A resource that is known to be a stream.
#[derive(Clone, Copy)]
pub(crate) struct Stream<'a> {
    pub resource: &'a Resource,
    state: &'a State,
}

impl Deref for Stream<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state
    }
}

impl<'a> Stream<'a> {
    pub fn create(vm: &mut Vm, backend: impl Backend, mode: &[u8]) -> Resource {
        let state = State::new(backend, mode);
        if vm.ini_is_on("auto_detect_line_endings") {
            state.line_ending.set(LineEnding::Undecided);
        }
        new_resource(vm, "stream", state)
    }

    /// For a resource that has been made as a stream.
    pub fn opened(resource: &'a Resource) -> Self {
        Self { resource, state: resource.state().expect("the resource is a stream") }
    }

    #[inline]
    pub fn if_open(resource: &'a Resource) -> Option<Self> {
        // The buffer stays borrowed for good if memory has run out in the middle of a read.
        let is_usable = |state: &&State| state.is_open.get() && state.buffer.try_borrow_mut().is_ok();
        resource.state().filter(is_usable).map(|state| Self { resource, state })
    }

    /// The stream in the first argument.
    #[inline]
    pub fn of(vm: &mut Vm, resource: &'a Resource) -> Result<Self> {
        Self::of_argument(vm, resource, 1)
    }

    #[inline]
    pub fn of_argument(vm: &mut Vm, resource: &'a Resource, argument: usize) -> Result<Self> {
        Self::if_open(resource)
            .ok_or_else(|| vm.argument_error("TypeError", argument, "must be an open stream resource"))
    }

    pub fn backend(self) -> Rc<dyn Backend> {
        self.state.backend.borrow().clone()
    }

    pub fn backend_as<T: Backend>(self) -> Option<Rc<T>> {
        let backend: Rc<dyn Any> = self.backend();
        backend.downcast().ok()
    }

    pub fn mode(self) -> &'a [u8] {
        &self.state.mode
    }

    pub fn position(self) -> Option<i64> {
        Some(self.state.position.get()).filter(|&position| position >= 0)
    }

    pub fn set_position(self, position: i64) {
        self.state.position.set(position);
    }

    pub fn may_be_closed_by_hand(self) -> bool {
        !self.is_filtering.get() && !self.is_owned.get() && !self.backend().is_listing()
    }

    /// Goes through every step, even if one throws.
    pub fn close(self, vm: &mut Vm) -> Result<()> {
        self.resource.set_needs_closing(false);
        let mut outcome = Ok(());
        if self.needs_flush.get() || !self.write_filters.borrow().is_empty() {
            outcome = self.flush(vm, Flush::Closing).map(drop);
        }
        self.resource.mark_closed();
        self.is_open.set(false);
        let backend = self.state.backend.replace(Rc::new(Closed));
        outcome = in_any_case(vm, outcome, |vm| backend.close(vm));
        drop(backend);
        self.buffer.take();
        self.context.take();
        for link in self.read_filters.take().into_iter().chain(self.write_filters.take()) {
            outcome = in_any_case(vm, outcome, |vm| link.close(vm));
        }
        outcome
    }

    /// Does some work on a stream that nothing else has, and closes it.
    pub fn close_after<T>(self, vm: &mut Vm, work: impl FnOnce(&mut Vm, Self) -> Result<T>) -> Result<T> {
        let outcome = work(vm, self);
        in_any_case(vm, outcome, |vm| self.close(vm))
    }

    /// For a question about the descriptor, which is not worth a file for `php://temp`.
    pub fn quiet_descriptor(self, vm: &mut Vm) -> Result<Option<RawFd>> {
        match self.backend_as::<Descriptor>() {
            Some(backend) => backend.descriptor(vm, Cast::Select),
            None => Ok(None),
        }
    }

    pub fn descriptor_or_warn(self, vm: &mut Vm, cast: Cast) -> Result<Option<RawFd>> {
        if cast == Cast::Plain && self.is_filtered() {
            return warn(vm, "Cannot cast a filtered stream on this system").map(|()| None);
        }
        let backend = self.backend();
        let descriptor = backend.descriptor(vm, cast)?;
        if descriptor.is_none() {
            let wanted = if cast == Cast::Select { "select()able descriptor" } else { "File Descriptor" };
            warn(vm, format_args!("Cannot represent a stream of type {} as a {wanted}", backend.kind()))?;
        }
        Ok(descriptor)
    }

    /// As `stream_get_meta_data` gives it.
    pub fn describe(self, vm: &mut Vm) -> Result<Array> {
        let backend = self.backend();
        let mut fields = match backend.own_description() {
            Some(fields) => fields,
            None => crate::record([
                ("timed_out", false.into()),
                ("blocked", backend.is_blocking().into()),
                ("eof", self.is_at_end(vm)?.into()),
            ]),
        };
        if let Some(data) = backend.wrapper_data() {
            fields.insert_named("wrapper_data", data);
        }
        if let Some(wrapper) = self.wrapper.get() {
            fields.insert_named("wrapper_type", wrapper.label());
        }
        fields.insert_named("stream_type", backend.kind());
        fields.insert_named("mode", self.mode());
        fields.insert_named("unread_bytes", self.unread_length());
        fields.insert_named("seekable", backend.is_seekable());
        if let Some(uri) = self.uri.borrow().clone() {
            fields.insert_named("uri", uri);
        }
        Ok(fields)
    }
}

/// Does `cleanup` even if the work before it has thrown, as `finally` would.
pub(crate) fn in_any_case<T>(
    vm: &mut Vm,
    earlier: Result<T>,
    cleanup: impl FnOnce(&mut Vm) -> Result<()>,
) -> Result<T> {
    match earlier {
        Ok(value) => cleanup(vm).map(|()| value),
        Err(thrown) if vm.is_ending_fatally() => Err(thrown),
        Err(thrown) => {
            vm.aside(cleanup);
            Err(thrown)
        }
    }
}
