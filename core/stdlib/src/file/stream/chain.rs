//! A stream's two chains of filters: one for what is read, and one for what is written.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use jitlab_vm::{Resource, Result, Str, Vm};

use super::Stream;
use crate::file::filters::{Filter, Flush, Passage, Verdict};
use crate::running::warn;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

pub(crate) struct Link {
    filter: Box<dyn Filter>,
    /// What the script may remove it by.
    pub handle: OnceCell<Resource>,
}

impl Link {
    pub(super) fn close(&self, vm: &mut Vm) -> Result<()> {
        if let Some(handle) = self.handle.get() {
            handle.mark_closed();
        }
        self.filter.close(vm)
    }
}

fn as_buckets(data: &[u8]) -> Vec<Str> {
    if data.is_empty() { Vec::new() } else { vec![data.into()] }
}

impl<'a> Stream<'a> {
    fn chain(self, direction: Direction) -> &'a RefCell<Vec<Rc<Link>>> {
        match direction {
            Direction::Read => &self.state.read_filters,
            Direction::Write => &self.state.write_filters,
        }
    }

    pub fn is_filtered(self) -> bool {
        !self.read_filters.borrow().is_empty() || !self.write_filters.borrow().is_empty()
    }

    fn run_filter(self, vm: &mut Vm, link: &Link, buckets: Vec<Str>, flush: Flush) -> Result<Passage> {
        let was_filtering = self.is_filtering.replace(true);
        let outcome = link.filter.run(vm, self.resource, buckets, flush);
        self.is_filtering.set(was_filtering);
        outcome
    }

    /// Passes data along a chain from the filter at `first`, for as long as each passes it on.
    pub(super) fn run_filters(
        self,
        vm: &mut Vm,
        direction: Direction,
        first: usize,
        data: &[u8],
        flush: Flush,
    ) -> Result<Passage> {
        let links = self.chain(direction).borrow()[first..].to_vec();
        let mut buckets = as_buckets(data);
        let mut consumed = None;
        let mut verdict = Verdict::PassOn;
        for link in links {
            let passage = self.run_filter(vm, &link, buckets, flush)?;
            consumed.get_or_insert(passage.consumed);
            verdict = passage.verdict;
            buckets = passage.buckets;
            if verdict != Verdict::PassOn {
                buckets.clear();
                break;
            }
        }
        Ok(Passage { verdict, buckets, consumed: consumed.unwrap_or(data.len()) })
    }

    fn new_link(self, filter: Box<dyn Filter>) -> Rc<Link> {
        self.resource.set_needs_closing(true);
        Rc::new(Link { filter, handle: OnceCell::new() })
    }

    pub fn prepend_filter(self, direction: Direction, filter: Box<dyn Filter>) -> Rc<Link> {
        let link = self.new_link(filter);
        self.chain(direction).borrow_mut().insert(0, link.clone());
        link
    }

    /// What has been read ahead goes through the new filter at once. If that fails, the filter is not added.
    pub fn append_filter(self, vm: &mut Vm, direction: Direction, filter: Box<dyn Filter>) -> Result<Option<Rc<Link>>> {
        let link = self.new_link(filter);
        if direction == Direction::Read && self.unread_length() > 0 {
            let unread = as_buckets(self.buffer.borrow().unread());
            let passage = self.run_filter(vm, &link, unread, Flush::None)?;
            if passage.verdict == Verdict::Fatal {
                warn(vm, "Filter failed to process pre-buffered data")?;
                return link.close(vm).map(|()| None);
            }
            self.buffer.borrow_mut().clear();
            if passage.verdict == Verdict::PassOn {
                self.add_to_buffer(&passage.buckets);
            }
        }
        self.chain(direction).borrow_mut().push(link.clone());
        Ok(Some(link))
    }

    /// Lets the filter finish first. Tells whether that went well.
    pub fn remove_filter(self, vm: &mut Vm, direction: Direction, handle: &Resource) -> Result<bool> {
        let chain = self.chain(direction);
        let is_it = |link: &Rc<Link>| link.handle.get().is_some_and(|own| own.id() == handle.id());
        let find = || chain.borrow().iter().position(is_it);
        let Some(index) = find() else { return Ok(false) };
        let link = chain.borrow()[index].clone();
        let last_words = self.run_filter(vm, &link, Vec::new(), Flush::Closing)?;
        // The filter may have changed the chain.
        let Some(index) = find() else { return Ok(true) };
        let passage = match last_words.verdict {
            Verdict::PassOn => {
                let data: Vec<u8> = last_words.buckets.iter().flat_map(|bucket| bucket.iter().copied()).collect();
                self.run_filters(vm, direction, index + 1, &data, Flush::None)?
            }
            _ => Passage { buckets: Vec::new(), ..last_words },
        };
        match direction {
            _ if passage.verdict == Verdict::Fatal => return Ok(false),
            Direction::Read => self.add_to_buffer(&passage.buckets),
            Direction::Write => drop(self.write_buckets(vm, &passage.buckets)?),
        }
        chain.borrow_mut().retain(|link| !is_it(link));
        link.close(vm).map(|()| true)
    }
}
