//! Lets neighbouring exits share the stores that they have in common.
//!
//! A large region has hundreds of exits with dozens of values each, and one exit differs from the next by a value or
//! two. A back end that writes out every store gives its compiler far more exit code than program. Sharing is sound in
//! SSA, since a value that all of some exits name dominates each of them, and so any block that only they lead to.

use crate::{Exit, Function, Value};

/// With fewer stores than this nothing is shared, because joining exits ties the register allocator's hands.
const MANY_STORES: usize = 1000;
/// How many neighbours are joined at once.
const FAN_IN: usize = 4;
/// Fewer common stores than this are not worth a jump.
const FEWEST_SHARED: usize = 3;

/// Some stores to the exit buffer, and what follows them.
#[derive(Clone, Debug, PartialEq)]
pub struct ExitStores {
    /// Each value with its index in the buffer, in order.
    pub stores: Vec<(usize, Value)>,
    /// A later group, or nothing if the function now returns.
    pub next: Option<usize>,
}

impl Function {
    /// A group for each of `exits`, in their order, and then the groups that they share. Together, the groups from an
    /// exit's own to the return store each of its values once.
    pub fn exit_stores(&self, exits: &[Exit]) -> Vec<ExitStores> {
        let own =
            |&exit| ExitStores { stores: self.exit(exit).values.iter().copied().enumerate().collect(), next: None };
        let mut groups: Vec<ExitStores> = exits.iter().map(own).collect();
        if groups.iter().map(|group| group.stores.len()).sum::<usize>() < MANY_STORES {
            return groups;
        }
        let mut level = 0..groups.len();
        while level.len() > 1 {
            let members: Vec<usize> =
                level.clone().filter(|&index| groups[index].stores.len() >= FEWEST_SHARED).collect();
            members.chunks(FAN_IN).for_each(|neighbours| share(&mut groups, neighbours));
            level = level.end..groups.len();
        }
        groups
    }
}

fn share(groups: &mut Vec<ExitStores>, members: &[usize]) {
    let mut common = groups[members[0]].stores.clone();
    common.retain(|store| members[1..].iter().all(|&other| groups[other].stores.binary_search(store).is_ok()));
    if members.len() > 1 && common.len() >= FEWEST_SHARED {
        for &member in members {
            groups[member].stores.retain(|store| common.binary_search(store).is_err());
            groups[member].next = Some(groups.len());
        }
        groups.push(ExitStores { stores: common, next: None });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The groups for exits of 40 values, each of which changes one value of the exit before it.
    fn groups_for(count: u32) -> (Function, Vec<ExitStores>) {
        let mut function = Function::default();
        let mut values = Vec::from_iter((0..40).map(Value));
        let add_exit = |status: u32| {
            values[status as usize * 7 % 40] = Value(40 + status);
            function.add_exit(status, values.clone())
        };
        let exits: Vec<Exit> = (0..count).map(add_exit).collect();
        let groups = function.exit_stores(&exits);
        (function, groups)
    }

    #[test]
    fn many_exits_share_most_stores_and_each_still_makes_its_own() {
        let (function, groups) = groups_for(401);
        for (exit, own) in function.exits.iter().zip(&groups) {
            let path = std::iter::successors(Some(own), |group| Some(&groups[group.next?]));
            let mut stores: Vec<_> = path.flat_map(|group| group.stores.clone()).collect();
            stores.sort_unstable();
            assert_eq!(stores, exit.values.iter().copied().enumerate().collect::<Vec<_>>());
        }
        assert!(groups.iter().map(|group| group.stores.len()).sum::<usize>() < 401 * 40 / 4);
    }

    #[test]
    fn few_exits_share_nothing() {
        assert_eq!(groups_for(20).1.len(), 20);
    }
}
