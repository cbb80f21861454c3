//! Comparing two nodes: by what they hold, and by where they are.

use crate::xml::binding::{Node, NodeKind};

const DISCONNECTED: i64 = 1;
const PRECEDING: i64 = 2;
const FOLLOWING: i64 = 4;
const CONTAINS: i64 = 8;
const CONTAINED_BY: i64 = 16;
const IMPLEMENTATION_SPECIFIC: i64 = 32;

pub(super) fn are_equal(a: &Node, b: &Node) -> bool {
    let mut pending = vec![(a.clone(), b.clone())];
    while let Some((a, b)) = pending.pop() {
        if !are_alike(&a, &b) {
            return false;
        }
        if a.kind().is_container() && a.kind() != NodeKind::Attribute {
            if a.children().count() != b.children().count() {
                return false;
            }
            pending.extend(a.children().zip(b.children()));
        }
    }
    true
}

/// Equal but for their children.
fn are_alike(a: &Node, b: &Node) -> bool {
    if a.kind() != b.kind() || a.name() != b.name() {
        return false;
    }
    let uri = |node: &Node| node.namespace().map(|namespace| namespace.uri);
    match a.kind() {
        NodeKind::Element => {
            let (ours, theirs) = (a.declarations(), b.declarations());
            a.namespace() == b.namespace()
                && ours.len() == theirs.len()
                && ours.iter().all(|declaration| theirs.contains(declaration))
                && a.attributes().count() == b.attributes().count()
                && a.attributes().all(|ours| b.attributes().any(|theirs| are_alike(&ours, &theirs)))
        }
        NodeKind::Attribute => uri(a) == uri(b) && a.content() == b.content(),
        NodeKind::Dtd | NodeKind::Notation => a.external_id() == b.external_id(),
        NodeKind::Entity => a.external_id() == b.external_id() && a.content() == b.content(),
        kind => !kind.has_data() || a.content() == b.content(),
    }
}

/// Where `other` is, as seen from `node`.
pub(super) fn position(node: &Node, other: &Node) -> i64 {
    let (mut ours, mut theirs): (Vec<Node>, Vec<Node>) = (node.lineage().collect(), other.lineage().collect());
    if let (Some(our_root), Some(their_root)) = (ours.last(), theirs.last())
        && our_root != their_root
    {
        let order = if their_root.address() < our_root.address() { PRECEDING } else { FOLLOWING };
        return DISCONNECTED | IMPLEMENTATION_SPECIFIC | order;
    }
    while !ours.is_empty() && ours.last() == theirs.last() {
        ours.pop();
        theirs.pop();
    }
    let is_attribute = |node: &Node| node.kind() == NodeKind::Attribute;
    match (ours.last(), theirs.last()) {
        (None, None) => 0,
        (Some(_), None) => CONTAINS | PRECEDING,
        (None, Some(_)) => CONTAINED_BY | FOLLOWING,
        (Some(ours), Some(theirs)) => {
            let order = if ours.later_siblings().any(|sibling| sibling == *theirs) { FOLLOWING } else { PRECEDING };
            match (is_attribute(ours), is_attribute(theirs)) {
                (true, true) => IMPLEMENTATION_SPECIFIC | order,
                (true, false) => FOLLOWING,
                (false, _) => order,
            }
        }
    }
}
