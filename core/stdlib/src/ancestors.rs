//! The addresses of the arrays and objects that a walk is inside, by which it notices a cycle.

use jitlab_vm::{Result, Vm};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// Most walks go no deeper, and so allocate and hash nothing.
const SHALLOW: usize = 8;

#[derive(Default)]
pub(crate) struct Ancestors {
    shallow: SmallVec<[usize; SHALLOW]>,
    deep: FxHashSet<usize>,
}

impl Ancestors {
    pub fn depth(&self) -> usize {
        self.shallow.len() + self.deep.len()
    }

    pub fn contains(&self, address: usize) -> bool {
        self.shallow.contains(&address) || self.deep.contains(&address)
    }

    /// Tells whether the walk was not in that container already.
    pub fn enter(&mut self, address: usize) -> bool {
        if self.contains(address) {
            return false;
        }
        if self.shallow.len() < SHALLOW {
            self.shallow.push(address);
        } else {
            self.deep.insert(address);
        }
        true
    }

    pub fn leave(&mut self, address: usize) {
        match self.shallow.iter().rposition(|&open| open == address) {
            Some(position) => _ = self.shallow.swap_remove(position),
            None => _ = self.deep.remove(&address),
        }
    }

    /// Runs `work` inside a container. Gives nothing if the walk is in that one already.
    pub fn inside<T>(
        &mut self,
        vm: &mut Vm,
        address: usize,
        work: impl FnOnce(&mut Vm, &mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        vm.check_recursion(self.depth())?;
        if !self.enter(address) {
            return Ok(None);
        }
        let outcome = work(vm, self);
        self.leave(address);
        outcome.map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_is_noticed_at_any_depth_and_only_while_the_walk_is_inside() {
        let (mut ancestors, addresses) = (Ancestors::default(), 0..3 * SHALLOW);
        assert!(addresses.clone().all(|address| ancestors.enter(address)));
        for address in addresses.rev() {
            assert!(!ancestors.enter(address));
            ancestors.leave(address);
            assert!(!ancestors.contains(address));
            assert_eq!(ancestors.depth(), address);
        }
    }
}
