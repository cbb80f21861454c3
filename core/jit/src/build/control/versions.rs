//! Basic block versioning: paths that know different types stay apart, so that none has to test again what it knows.
//!
//! Each instruction is built once for each *context*, up to `block-versions` times. A test of an operand that has had
//! several types makes a new context. A loop's header has one version, which peeling and its entry guards specialise.

use jitlab_bytecode::{Effects, Opcode, TypeSet};

use crate::build::state::Known;
use crate::build::state::operands::{A, B};
use crate::build::{Builder, Path};

/// What is known of each slot that may still be read.
type Context = Vec<(u32, TypeSet, Known)>;

/// The types that get a version to themselves, the likeliest to gain from one first.
const KINDS: [TypeSet; 6] =
    [TypeSet::INT, TypeSet::FLOAT, TypeSet::STRING, TypeSet::ARRAY, TypeSet::OBJECT, TypeSet::BOOL];

impl Builder<'_> {
    /// Sorts the paths that arrive at the current instruction into those that share a version.
    pub fn versions_of(&self, paths: Vec<Path>) -> Vec<Vec<Path>> {
        let limit = self.version_limit();
        if limit == 1 || paths.len() == 1 {
            return vec![paths];
        }
        let mut versions: Vec<(Context, Vec<Path>)> = Vec::new();
        for path in paths {
            let context = self.context_of(&path);
            // The links of a chain of places are built for the one path that made them.
            let is_in_chain = context.iter().any(|(_, types, _)| types.contains(TypeSet::PLACE));
            match versions.iter().position(|(known, _)| *known == context && !is_in_chain) {
                Some(same) => versions[same].1.push(path),
                None if versions.len() < limit || is_in_chain => versions.push((context, vec![path])),
                // The last version takes all the rest, and knows only what they agree on.
                None => versions[limit - 1].1.push(path),
            }
        }
        versions.into_iter().map(|(_, paths)| paths).collect()
    }

    /// For the current instruction.
    pub fn version_limit(&self) -> usize {
        let is_header = self.scope().flow.is_loop_header(self.scope().pc);
        if is_header { 1 } else { self.settings.block_versions.max(1) as usize }
    }

    fn context_of(&self, path: &Path) -> Context {
        let live = path.state.live().filter(|&(slot, _)| !self.is_dead_variable(slot));
        live.map(|(index, slot)| (index, slot.types, slot.known)).collect()
    }

    /// Goes on where an operand has one of its several types, and gives the path on which it has any other.
    pub fn split_on_type(&mut self) -> Option<Path> {
        let is_in_chain = self.state.live().any(|(_, slot)| slot.types.contains(TypeSet::PLACE));
        if !depends_on_types(self.instr().op) || !self.trusts_profile() || self.op().is_hooked || is_in_chain {
            return None;
        }
        let (slot, kind) = [A, B].into_iter().find_map(|index| self.kind_to_split_off(index))?;
        let value = self.value_in(slot);
        let has_kind = self.has_type(value, kind);
        let other = self.split(has_kind)?;
        self.learn_of_slot(slot, kind);
        let own = self.suspend();
        self.resume(other);
        self.learn_of_slot(slot, kind.complement());
        let other = self.suspend();
        self.resume(own);
        Some(other)
    }

    fn kind_to_split_off(&mut self, index: usize) -> Option<(u32, TypeSet)> {
        let slot = self.input_slot(index).filter(|_| !self.seen(index).in_reference())?;
        let seen = self.expected(index) & self.seen(index).types() & self.state[slot].types;
        let kind = KINDS.into_iter().find(|&kind| seen.intersects(kind))?;
        (!kind.contains(seen)).then_some((slot, kind))
    }
}

/// Whether the instruction's code is simpler for one type than for several.
fn depends_on_types(opcode: Opcode) -> bool {
    use Opcode::*;
    let tests = matches!(opcode, Compare | JumpIfCompare | JumpUnlessCompare | JumpIfTrue | JumpIfFalse | Not);
    let computes = opcode.binary().is_some() || matches!(opcode, Concat | Cast | Spaceship | Update);
    tests || computes || (opcode.has(Effects::ELEMENT) && !opcode.has(Effects::UPDATES))
}
