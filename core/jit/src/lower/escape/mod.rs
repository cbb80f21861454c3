//! Escape analysis: which objects and lists never need memory.
//!
//! Each `new` and each short list is lowered on the hope that it does not escape. If it does, its site is noted and the
//! region is lowered again. An object takes its id all the same, since the ids of later objects show whether it did.

pub(crate) mod scalars;

use jitlab_bytecode::TypeSet;
use jitlab_lir::{Block, IntCondition, IntOp, Type, Value, Width};
use jitlab_runtime::layout;
use jitlab_vm::{Class, Tag};

use self::scalars::Replaced;
use super::builder::{Builder, memory};
use super::state::{Holder, Known, State, Val};
use super::{Lowerer, Path};
use crate::Optimizations;
use crate::helpers;
use crate::region::Origin;
use crate::tags::set_of;

const MAX_VALUES: usize = 8;
/// Every exit carries all that are alive.
const MAX_ALIVE: usize = 12;

/// A word that each edge passes to a block: its block's place among those alive, its own place, and its type.
pub type PassedWord = (usize, usize, Type);

impl Lowerer<'_> {
    /// The stand-in for a new object of `class`, or without one for a list, unless this site is known to escape.
    pub fn try_without_memory(&mut self, class: Option<&'static Class>, values: usize) -> Option<Value> {
        let is_candidate = self.may(Optimizations::ESCAPE_ANALYSIS | Optimizations::REGISTERS)
            && self.scope().flow.region.origin != Origin::Everything
            && values <= MAX_VALUES
            && self.b.scalars.live.len() < MAX_ALIVE
            && class.is_none_or(|class| class.shape().flags.is_empty());
        let site = is_candidate.then(|| self.position()).filter(|site| !self.lessons.escapes.contains(site))?;
        let object = class.map(|class| (class, self.take_id()));
        let address = self.b.replace_block(object, values);
        self.sites.push((address, site));
        Some(address)
    }

    /// Tells whether any block has turned out to need memory.
    pub fn learn_escapes(&mut self) -> bool {
        let escaped = self.b.scalars.escapes_in(&self.b.function);
        let sites = self.sites.drain(..).filter(|(address, _)| escaped.contains(address));
        // Peeling a loop may let what it carries round stay out of memory.
        if !self.has_learnt_to_peel {
            self.lessons.escapes.extend(sites.map(|(_, site)| site));
        }
        !escaped.is_empty()
    }

    pub fn is_replaced(&self, value: Val) -> bool {
        self.b.scalars.position(value.payload).is_some()
    }

    pub fn holds_replaced(&self, slot: u32) -> bool {
        self.state[slot].value().is_some_and(|value| self.is_replaced(value))
    }

    pub fn escape_all(&mut self) {
        for block in self.b.scalars.live.clone() {
            self.b.scalars.escape(block.address);
        }
    }

    /// The id's cell stays marked as free, so that the collector passes over it.
    fn take_id(&mut self) -> Value {
        let head = self.b.address(layout::first_free_id());
        let first = self.b.load(Width::U32, head, 0, memory::IDS);
        let is_none_free = self.b.test(IntCondition::Equal, first, 0);
        let [id] = self.b.either(is_none_free, true, [first], |b| [b.call(helpers::FRESH_ID, &[])]);
        let cell = cell_of_id(&mut self.b, id);
        let link = self.b.load(Width::I64, cell, 0, memory::IDS);
        let next = self.b.with(IntOp::ShrUnsigned, link, 1);
        self.b.store(Width::U32, head, 0, memory::IDS, next);
        id
    }

    /// Does in the compiler what `destroy` would, in the same order.
    pub fn release_replaced(&mut self, index: usize) {
        let block = &self.b.scalars.live[index];
        let (address, count) = (block.address, block.field(layout::COUNT).unwrap_or(1));
        if count > 1 {
            let fewer = self.b.int(count - 1);
            return self.b.store(Width::U32, address, layout::COUNT, memory::COUNT, fewer);
        }
        let block = self.b.scalars.live.remove(index);
        for &[payload, tag] in block.values() {
            let types = self.b.constant(tag).map_or(TypeSet::VARIABLE, |tag| set_of(Tag::ALL[tag as usize]));
            self.release(Val { types, payload, tag, known: Known::Nothing, holder: Holder::Itself });
        }
        let Some((class, id)) = block.class.zip(block.id()) else { return };
        if !self.may_be_pending {
            return give_back_id(&mut self.b, id);
        }
        let flag = self.b.pending_flag();
        let is_pending = self.b.test(IntCondition::NotEqual, flag, 0);
        let in_turn = |b: &mut Builder| {
            let class = b.address(class.address());
            b.call(helpers::RELEASE_ID, &[class, id]);
            id
        };
        let at_once = |b: &mut Builder| {
            give_back_id(b, id);
            id
        };
        self.b.choose(is_pending, true, in_turn, at_once);
    }

    /// Renames and reorders the path's blocks to be those that play the same parts in `model`, which has `blocks`.
    /// Tells whether each has a counterpart. Any that has none escapes.
    pub fn match_blocks(&mut self, path: &mut Path, model: &State, blocks: &[Replaced]) -> bool {
        if blocks.is_empty() && path.replaced.is_empty() {
            return true;
        }
        let payload = |state: &State, slot| state[slot].words.map(|words: (Value, Value)| words.0);
        let mut work =
            Vec::from_iter(model.live().filter_map(|(slot, _)| payload(&path.state, slot).zip(payload(model, slot))));
        let mut pairs: Vec<(Value, Value)> = Vec::new();
        while let Some((own, other)) = work.pop() {
            let find = |among: &'_ [Replaced], address| among.iter().position(|block| block.address == address);
            let Some((mine, theirs)) = find(&path.replaced, own).zip(find(blocks, other)) else { continue };
            let (mine, theirs) = (&path.replaced[mine], &blocks[theirs]);
            if mine.header == theirs.header && pairs.iter().all(|pair| pair.0 != own && pair.1 != other) {
                pairs.push((own, other));
                work.extend(mine.words.iter().copied().zip(theirs.words.iter().copied()));
            }
        }
        let own = path.replaced.iter().filter(|block| pairs.iter().all(|pair| pair.0 != block.address));
        let others = blocks.iter().filter(|block| pairs.iter().all(|pair| pair.1 != block.address));
        let unmatched = Vec::from_iter(own.chain(others).map(|block| block.address));
        unmatched.iter().for_each(|&address| self.b.scalars.escape(address));
        for &(own, other) in pairs.iter().filter(|(own, other)| own != other) {
            self.b.scalars.tie(own, other);
            self.b.scalars.tie(other, own);
        }
        let rename = |value: &mut Value| *value = pairs.iter().find(|pair| pair.0 == *value).map_or(*value, |it| it.1);
        for slot in 0..path.state.len() {
            path.state[slot].words.iter_mut().for_each(|(payload, _)| rename(payload));
        }
        for block in &mut path.replaced {
            block.words.iter_mut().chain([&mut block.address]).for_each(rename);
        }
        path.replaced.sort_by_key(|block| blocks.iter().position(|other| other.address == block.address));
        unmatched.is_empty()
    }

    /// Makes parameters of `block` out of the words that `varies` picks by their two places.
    pub fn pass_words(
        &mut self,
        block: Block,
        blocks: &mut [Replaced],
        varies: impl Fn(&Self, usize, usize) -> bool,
    ) -> Vec<PassedWord> {
        let mut passed = Vec::new();
        for (index, replaced) in blocks.iter_mut().enumerate() {
            let value_words = replaced.words.len() / 2 * 2;
            for (place, word) in replaced.words.iter_mut().enumerate() {
                // Where a tag varies, a payload that was a float may now be an address.
                let is_any_payload = place < value_words && place % 2 == 0 && varies(self, index, place + 1);
                let own_type = self.b.function.type_of(*word);
                let ty = if is_any_payload { Type::I64 } else { own_type };
                if ty != own_type || varies(self, index, place) {
                    *word = self.b.function.add_param(block, ty);
                    passed.push((index, place, ty));
                }
            }
        }
        passed
    }

    /// A loop is taken to change any word, except a known tag and the address of another such block.
    pub fn may_vary_in_loop(&self, index: usize, place: usize) -> bool {
        let word = self.b.scalars.live[index].words[place];
        let is_known_tag = place % 2 == 1 && self.b.constant(word).is_some();
        !is_known_tag && self.b.scalars.position(word).is_none()
    }

    /// On a back edge, with the blocks matched: lets escape those whose fixed words have changed.
    pub fn check_fixed_words(&mut self, blocks: &[Replaced], passed: &[PassedWord]) {
        for (index, (before, now)) in blocks.iter().zip(self.b.scalars.live.clone()).enumerate() {
            let is_passed = |place| passed.iter().any(|word| (word.0, word.1) == (index, place));
            if (0..now.words.len()).any(|place| before.words[place] != now.words[place] && !is_passed(place)) {
                self.b.scalars.escape(now.address);
            }
        }
    }
}

fn cell_of_id(b: &mut Builder, id: Value) -> Value {
    let table = b.address(layout::id_table());
    let table = b.load(Width::I64, table, 0, memory::IDS);
    let offset = b.with(IntOp::Shl, id, 3);
    let end = b.binary(IntOp::Add, table, offset);
    b.with(IntOp::Sub, end, 8)
}

fn give_back_id(b: &mut Builder, id: Value) {
    let head = b.address(layout::first_free_id());
    let cell = cell_of_id(b, id);
    let next = b.load(Width::U32, head, 0, memory::IDS);
    let doubled = b.with(IntOp::Shl, next, 1);
    let link = b.with(IntOp::Add, doubled, 1);
    b.store(Width::I64, cell, 0, memory::IDS, link);
    b.store(Width::U32, head, 0, memory::IDS, id);
}
