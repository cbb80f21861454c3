//! Each algorithm agrees with the textbook's definition, on seeded random graphs.

use std::collections::BTreeSet;

use jitlab_graph::{Dominators, Graph, Id, LoopForest, Predecessors, Rank, Ranking, for_each_loop, reverse_postorder};

const SEEDS: u64 = 500;
const MAX_NODES: usize = 12;
const MAX_SUCCESSORS: usize = 3;

#[derive(Debug)]
struct Successors(Vec<Vec<usize>>);

impl Graph for Successors {
    type Node = usize;

    fn node_count(&self) -> usize {
        self.0.len()
    }

    fn entry(&self) -> usize {
        0
    }

    fn successors(&self, node: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.0[node].iter().copied()
    }
}

impl Successors {
    fn random(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let count = rng.usize(1..=MAX_NODES);
        let successors = |_| (0..rng.usize(..=MAX_SUCCESSORS)).map(|_| rng.usize(..count)).collect();
        Self((0..count).map(successors).collect())
    }

    /// The reachable part, with each node renamed to its rank.
    fn ranked(&self) -> (Self, Predecessors<Rank>) {
        let order = reverse_postorder(self);
        let ranking = Ranking::new(self, &order);
        let renamed = |&node: &usize| self.successors(node).map(|next| ranking.rank(next).index()).collect();
        (Self(order.iter().map(renamed).collect()), ranking.predecessors)
    }

    /// The ends of the paths from `start` on which every node is allowed.
    fn reachable(&self, start: usize, is_allowed: impl Fn(usize) -> bool) -> BTreeSet<usize> {
        let mut reached = BTreeSet::new();
        let mut pending = vec![start];
        while let Some(node) = pending.pop() {
            if is_allowed(node) && reached.insert(node) {
                pending.extend(self.successors(node));
            }
        }
        reached
    }

    fn dominates(&self, above: usize, below: usize) -> bool {
        !self.reachable(0, |node| node != above).contains(&below)
    }

    fn nodes_where(&self, condition: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.node_count()).filter(|&node| condition(node)).collect()
    }

    /// The header, and the later nodes that reach one of `latches` through later nodes. Empty if there is no latch.
    fn body(&self, header: usize, latches: &[usize]) -> Vec<usize> {
        self.nodes_where(|node| {
            let reached = self.reachable(node, |step| step > header);
            latches.iter().any(|latch| node == header || reached.contains(latch))
        })
    }
}

#[test]
fn the_order_has_each_reachable_node_once_and_only_cycles_lead_backwards() {
    for graph in (0..SEEDS).map(Successors::random) {
        let mut order = reverse_postorder(&graph);
        assert_eq!(order[0], graph.entry());
        let ranking = Ranking::new(&graph, &order);
        for &from in &order {
            for to in graph.successors(from).filter(|&to| ranking.rank(to) <= ranking.rank(from)) {
                assert!(graph.reachable(to, |_| true).contains(&from), "{graph:?}");
            }
        }
        order.sort_unstable();
        assert_eq!(order, Vec::from_iter(graph.reachable(0, |_| true)), "{graph:?}");
    }
}

#[test]
fn the_first_successor_comes_first() {
    let diamond = Successors(vec![vec![2, 1], vec![3], vec![3], vec![]]);
    assert_eq!(reverse_postorder(&diamond), [0, 2, 1, 3]);
}

#[test]
fn predecessors_ascend_and_count_each_edge() {
    for seed in 0..SEEDS {
        let (graph, predecessors) = Successors::random(seed).ranked();
        let mut expected = vec![Vec::new(); graph.node_count()];
        for from in 0..graph.node_count() {
            for to in graph.successors(from) {
                expected[to].push(Rank::new(from));
            }
        }
        assert_eq!(Vec::from_iter(predecessors.keys().map(|node| &predecessors[node])), expected, "{graph:?}");
    }
}

#[test]
fn a_node_dominates_those_that_cannot_be_reached_without_it() {
    for seed in 0..SEEDS {
        let (graph, predecessors) = Successors::random(seed).ranked();
        let dominators = Dominators::new(&predecessors);
        let above: Vec<_> = (0..graph.node_count()).map(|b| graph.nodes_where(|a| graph.dominates(a, b))).collect();
        for b in predecessors.keys() {
            let parent = above[b.index()].iter().rfind(|&&node| node != b.index());
            assert_eq!(dominators.parent(b).index(), *parent.unwrap_or(&0), "{graph:?}");
            for a in predecessors.keys() {
                assert_eq!(dominators.dominates(a, b), above[b.index()].contains(&a.index()), "{graph:?}");
                let deepest = above[a.index()].iter().rfind(|node| above[b.index()].contains(node));
                assert_eq!(Some(&dominators.common_ancestor(a, b).index()), deepest, "{graph:?}");
            }
        }
    }
}

#[test]
fn a_loop_is_irreducible_unless_its_header_dominates_every_way_back() {
    let mut kinds_seen = BTreeSet::new();
    for seed in 0..SEEDS {
        let (graph, predecessors) = Successors::random(seed).ranked();
        let mut expected = Vec::new();
        for header in 0..graph.node_count() {
            let latches = graph.nodes_where(|from| from >= header && graph.0[from].contains(&header));
            if !latches.is_empty() {
                let is_irreducible = latches.iter().any(|&latch| !graph.dominates(header, latch));
                expected.push((header, graph.body(header, &latches), is_irreducible));
                kinds_seen.insert(is_irreducible);
            }
        }
        let mut actual = Vec::new();
        for_each_loop(&predecessors, |found| {
            let mut body: Vec<_> = found.body.iter().map(|node| node.index()).collect();
            body.sort_unstable();
            actual.push((found.header.index(), body, found.is_irreducible));
        });
        assert_eq!(actual, expected, "{graph:?}");
    }
    assert_eq!(kinds_seen, BTreeSet::from([false, true]));
}

#[test]
fn the_forest_nests_the_natural_loops() {
    for seed in 0..SEEDS {
        let (graph, predecessors) = Successors::random(seed).ranked();
        let forest = LoopForest::new(&predecessors, &Dominators::new(&predecessors));
        let natural_loop = |header| {
            let latches = graph.nodes_where(|from| graph.0[from].contains(&header) && graph.dominates(header, from));
            graph.body(header, &latches)
        };
        let bodies: Vec<_> = (0..graph.node_count()).map(natural_loop).collect();
        for node in predecessors.keys() {
            let mut headers = graph.nodes_where(|header| bodies[header].contains(&node.index()));
            headers.sort_by_key(|&header| bodies[header].len());
            assert_eq!(Vec::from_iter(forest.around(node).map(Rank::index)), headers, "{graph:?}");
            assert_eq!(forest.is_header(node), !bodies[node.index()].is_empty(), "{graph:?}");
            assert_eq!(forest.size(node) as usize, bodies[node.index()].len().max(1), "{graph:?}");
        }
    }
}
