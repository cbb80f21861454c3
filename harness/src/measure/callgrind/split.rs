//! Divides a profile's instructions among the parts of the engine.
//!
//! A function goes by its name. One that any part may use, such as `memcpy`, goes to its callers by what it cost each.

use std::collections::BTreeMap;

use crate::results::Part;

/// How many functions deep a share is passed down.
const MAX_DEPTH: usize = 12;

/// The first sign that a name contains decides. A sign names a module without its parents, since `ab` also counts other
/// revisions, where the module may stand elsewhere.
const SIGNS: [(Part, &[&str]); 7] = [
    (
        Part::Compilation,
        &["jitlab_compiler::", "jitlab_optimizer::", "jitlab_graph::", "jitlab_hir::", "_compile_frame"],
    ),
    (Part::Pcre, &["pcre2_"]),
    (Part::Sqlite, &["sqlite3"]),
    (Part::Builtins, &["jitlab_stdlib::"]),
    (
        Part::Memory,
        &[
            "::heap::",
            "::release::",
            "::collector::",
            "allocate_object",
            "allocation::new_",
            "BlockCache",
            "_int_malloc",
            "_int_free",
        ],
    ),
    (Part::Interpreter, &["jitlab_vm::interpreter::"]),
    (Part::Helpers, &["jitlab_vm::", "::helpers::", "::exit::", "::policy::"]),
];

pub(super) fn part_named(function: &str) -> Option<Part> {
    SIGNS.iter().find(|(_, signs)| signs.iter().any(|sign| function.contains(sign))).map(|&(part, _)| part)
}

/// What the split needs to know of a function.
pub(super) struct Node<F> {
    pub(crate) part: Option<Part>,
    pub(crate) own: u64,
    /// With the whole cost of their calls.
    pub(super) callers: Vec<(F, u64)>,
}

type Shares = [f64; Part::ALL.len()];

/// In the order of [`Part::ALL`]. What no part has called counts among the helpers.
pub(super) fn divide<F: Ord>(graph: &BTreeMap<F, Node<F>>) -> [u64; Part::ALL.len()] {
    let whole = |part: Part| Part::ALL.map(|other| f64::from(other == part));
    let mut shares: BTreeMap<&F, Shares> =
        graph.iter().filter_map(|(function, node)| Some((function, whole(node.part?)))).collect();
    for _ in 0..MAX_DEPTH {
        for (function, node) in graph.iter().filter(|(_, node)| node.part.is_none()) {
            let known =
                Vec::from_iter(node.callers.iter().filter_map(|(it, cost)| Some((*shares.get(it)?, *cost as f64))));
            let total: f64 = known.iter().map(|(_, cost)| cost).sum();
            if total > 0.0 {
                let share = |part: usize| known.iter().map(|(of, cost)| of[part] * cost / total).sum();
                shares.insert(function, std::array::from_fn(share));
            }
        }
    }
    let share = |function, part: usize| shares.get(function).copied().unwrap_or(whole(Part::Helpers))[part];
    std::array::from_fn(|part| {
        graph.iter().map(|(it, node)| node.own as f64 * share(it, part)).sum::<f64>().round() as u64
    })
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// The names of this program's functions, as Callgrind spells them.
    fn own_functions() -> String {
        // Whatever the command can reach is then linked into the test.
        std::hint::black_box(crate::main as fn() -> _);
        let program = std::env::current_exe().unwrap();
        let listing = Command::new("nm").args(["--demangle", "--format=just-symbols"]).arg(program).output().unwrap();
        String::from_utf8(listing.stdout).unwrap()
    }

    #[test]
    fn each_sign_and_each_frame_names_a_function_of_the_engine() {
        let functions = own_functions();
        let ours = Vec::from_iter(functions.lines().filter(|name| name.contains("jitlab")));
        // The others belong to the C library, PCRE2, SQLite and the binary's allocator.
        let elsewhere = ["_int_malloc", "_int_free", "pcre2_", "sqlite3", "BlockCache"];
        for sign in SIGNS.iter().flat_map(|(_, signs)| *signs).filter(|sign| !elsewhere.contains(sign)) {
            assert!(ours.iter().any(|name| name.contains(sign)), "no function's name has `{sign}`");
        }
        let frames = Vec::from_iter(ours.iter().filter_map(|name| crate::engine::callgrind_marks::of_frame(name)));
        assert!(frames.contains(&"php_compile") && frames.contains(&"jit_compile"), "{frames:?}");
    }

    #[test]
    fn a_shared_function_is_charged_to_its_callers_by_what_it_cost_each() {
        let node = |name, own, callers: &[(&'static str, u64)]| {
            (name, Node { part: part_named(name), own, callers: callers.to_vec() })
        };
        let (builtin, handler) = ("jitlab_stdlib::string::implode", "jitlab_vm::interpreter::concat");
        let graph = BTreeMap::from([
            node(builtin, 10, &[]),
            node(handler, 20, &[]),
            node("copy", 40, &[(builtin, 60), (handler, 20)]),
            node("memcpy", 40, &[("copy", 40)]),
        ]);
        let counts = divide(&graph);
        assert_eq!([Part::Builtins, Part::Interpreter].map(|part| counts[part as usize]), [70, 40]);
        assert_eq!(counts.iter().sum::<u64>(), 110);
    }
}
