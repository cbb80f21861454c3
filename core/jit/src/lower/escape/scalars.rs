//! Scalar replacement: objects and lists whose words are SSA values, and not memory.
//!
//! Such a block has a *stand-in* for an address. The builder answers loads and stores through it, so the rest of
//! lowering treats it like any other. Whatever else is done with a stand-in puts it into the LIR, and that is how the
//! block is found to escape.

use jitlab_lir::{Function, Op, Value};
use jitlab_runtime::layout;
use jitlab_vm::Class;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::lower::builder::Builder;

/// Where a list's values are taken to be, past any field of its header.
const ROW: i32 = 1 << 10;

#[derive(Clone)]
pub struct Replaced {
    pub address: Value,
    /// Nothing for a list.
    pub class: Option<&'static Class>,
    /// The fields that must be constants, by offset.
    pub header: Vec<(i32, i64)>,
    /// A payload and a tag for each value, and after them an object's id.
    pub words: Vec<Value>,
}

impl Replaced {
    pub fn field(&self, offset: i32) -> Option<i64> {
        self.header.iter().find(|field| field.0 == offset).map(|field| field.1)
    }

    /// The payloads and tags that have been written.
    pub fn values(&self) -> &[[Value; 2]] {
        let all = self.words.as_chunks().0;
        &all[..self.field(layout::ARRAY_LEN).filter(|_| self.class.is_none()).map_or(all.len(), |len| len as usize)]
    }

    pub fn id(&self) -> Option<Value> {
        self.class.and(self.words.last().copied())
    }

    fn word_at(&self, offset: i32) -> Option<usize> {
        let first = if self.class.is_some() { layout::OBJECT_SLOTS } else { ROW };
        let index = usize::try_from(offset - first).ok()? / size_of::<u64>();
        (index < self.words.len() / 2 * 2).then_some(index)
    }
}

#[derive(Default)]
pub struct Scalars {
    /// Those of the current path.
    pub live: Vec<Replaced>,
    /// For each stand-in, that of its block and how far inside it is.
    stand_ins: FxHashMap<Value, (Value, i32)>,
    /// If the first escapes, so will the second.
    ties: Vec<(Value, Value)>,
    escaped: Vec<Value>,
}

impl Scalars {
    pub fn position(&self, address: Value) -> Option<usize> {
        self.live.iter().position(|block| block.address == address)
    }

    pub fn tie(&mut self, first: Value, second: Value) {
        self.ties.push((first, second));
    }

    pub fn escape(&mut self, address: Value) {
        self.escaped.push(address);
    }

    /// The place among the live blocks of the one that an address is in, and the offset within it.
    pub fn locate(&self, base: Value, offset: i32) -> Option<(usize, i32)> {
        (!self.live.is_empty()).then_some(())?;
        let &(address, inside) = self.stand_ins.get(&base)?;
        Some((self.position(address)?, inside.checked_add(offset)?))
    }

    /// The blocks that `function` needs in memory.
    pub fn escapes_in(&self, function: &Function) -> FxHashSet<Value> {
        if self.stand_ins.is_empty() {
            return FxHashSet::default();
        }
        let mut is_used = vec![false; function.value_types.len()];
        for block in &function.blocks {
            let operands = block.insts.iter().flat_map(|inst| inst.op.operands()).chain(block.terminator.operand());
            let passed = block.terminator.edges().flat_map(|edge| edge.args.iter().copied());
            operands.chain(passed).for_each(|value| is_used[value.index()] = true);
        }
        function.exits.iter().flat_map(|exit| &exit.values).for_each(|value| is_used[value.index()] = true);
        let used = self.stand_ins.iter().filter(|(value, _)| is_used[value.index()]).map(|(_, &(block, _))| block);
        let (mut work, mut escaped) = (Vec::from_iter(used.chain(self.escaped.iter().copied())), FxHashSet::default());
        while let Some(address) = work.pop() {
            if escaped.insert(address) {
                work.extend(self.ties.iter().filter(|tie| tie.0 == address).map(|tie| tie.1));
            }
        }
        escaped
    }
}

impl Builder {
    fn stand_in(&mut self, inside: Option<(Value, i32)>) -> Value {
        let value = self.function.append(Function::ENTRY, Op::Int(0)).expect("a constant is a result");
        self.scalars.stand_ins.insert(value, inside.unwrap_or((value, 0)));
        value
    }

    /// A block with a count of one and room for so many values, which are yet to be written.
    pub fn replace_block(&mut self, object: Option<(&'static Class, Value)>, values: usize) -> Value {
        let mut header = vec![(layout::COUNT, 1)];
        match object {
            Some((class, _)) => header.push((layout::OBJECT_CLASS, class.address() as i64)),
            None => header.extend([
                (layout::ARRAY_LEN, 0),
                (layout::ARRAY_PACKED_LEN, 0),
                (layout::ARRAY_PACKED_CAPACITY, values as i64),
                (layout::ARRAY_ENTRIES, 0),
            ]),
        }
        let (address, (class, id)) = (self.stand_in(None), object.unzip());
        let words = std::iter::repeat_n(self.int(0), 2 * values).chain(id).collect();
        self.scalars.live.push(Replaced { address, class, header, words });
        address
    }

    pub(crate) fn address_inside(&mut self, base: Value, offset: i64) -> Option<Value> {
        let (index, offset) = self.scalars.locate(base, offset.try_into().ok()?)?;
        Some(self.stand_in(Some((self.scalars.live[index].address, offset))))
    }

    pub(crate) fn load_scalar(&mut self, base: Value, offset: i32) -> Option<Value> {
        let (index, offset) = self.scalars.locate(base, offset)?;
        let block = &self.scalars.live[index];
        match (block.field(offset), block.word_at(offset)) {
            (Some(field), _) => Some(self.int(field)),
            (_, Some(word)) => Some(block.words[word]),
            _ if block.class.is_none() && offset == layout::ARRAY_DATA => {
                self.address_inside(block.address, ROW.into())
            }
            _ => None,
        }
    }

    /// A store that only sometimes happens cannot be followed.
    pub(crate) fn store_scalar(&mut self, base: Value, offset: i32, value: Value) -> Option<()> {
        let (index, offset) = self.scalars.locate(base, offset).filter(|_| self.branches == 0)?;
        let (constant, is_block) = (self.constant(value), self.scalars.position(value).is_some());
        let block = &mut self.scalars.live[index];
        match block.word_at(offset) {
            Some(word) => block.words[word] = value,
            None => block.header.iter_mut().find(|field| field.0 == offset)?.1 = constant?,
        }
        let holder = block.address;
        if is_block {
            self.scalars.tie(holder, value);
        }
        Some(())
    }
}
