//! A HIR function: its blocks, its instructions and the tables that they refer to.

use std::ops::{Index, IndexMut};

use jitlab_bytecode::TypeSet;
use jitlab_graph::{Graph, id};
use jitlab_vm::code::cache::TypeCheck;
use jitlab_vm::{Class, Tag};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Constant, FrameState, Op, Refusal, StateId, Type};

id!(
    /// An instruction, and its result if it has one.
    Value, "v"
);
id!(
    /// A basic block. Guards may leave it in the middle.
    Block, "b"
);
id!(
    /// An instruction of the bytecode, under one chain of inlined calls.
    Site, "site"
);
id!(
    /// Pairs of words, for [`Op::Choose`].
    CaseTable, "cases"
);
id!(TypeTestId, "test");

#[derive(Clone)]
pub struct Inst {
    pub op: Op,
    pub args: SmallVec<[Value; 4]>,
    pub ty: Type,
    /// The `FrameState` of its exit, if it has one.
    pub state: Option<Value>,
    pub site: Site,
}

#[derive(Clone)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Value>,
    pub terminator: Terminator,
    /// The profile shows that the branch that leads here seldom does.
    pub is_rare: bool,
}

/// Only a `Jump` passes arguments. Any other leads to blocks that nothing else leads to.
#[derive(Clone)]
pub enum Terminator {
    Jump(Block, Vec<Value>),
    /// Takes the first block if the condition holds.
    Branch(Value, [Block; 2]),
    /// Takes the block that the unsigned index selects, or the last if it is out of range.
    Switch(Value, Vec<Block>),
    /// Gives a status.
    Return(Value),
    /// Has a `FrameState`.
    Exit(Value),
    Unreachable,
}

#[derive(Clone, Copy)]
pub struct SiteData {
    pub function: &'static jitlab_vm::Function,
    pub op: &'static jitlab_vm::code::op::Op,
    /// The slot at which the function's frame starts.
    pub frame: u32,
    /// The call that it is inlined at.
    pub caller: Option<Site>,
}

/// A declared type that names classes.
#[derive(Clone)]
pub struct TypeTest {
    pub ty: &'static jitlab_vm::Type,
    /// The instruction's cache, if it has one.
    pub check: Option<&'static TypeCheck>,
    /// Some that are known to pass.
    pub classes: Vec<&'static Class>,
}

/// What an address among the constants stands for.
#[derive(Clone)]
pub enum Name {
    Class(&'static Class),
    Function(&'static jitlab_vm::Function),
    Literal(jitlab_vm::Value),
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub blocks: Vec<BlockData>,
    pub sites: Vec<SiteData>,
    pub states: Vec<FrameState>,
    pub type_tests: Vec<TypeTest>,
    /// For a `Generic`, why it is one. For a call of PHP, why it is not inlined.
    pub refusals: FxHashMap<Value, Refusal>,
    insts: Vec<Inst>,
    /// What each value has been replaced with, which at first is itself.
    replacements: Vec<Value>,
    /// Whether some operand may still name a value that has been replaced.
    is_stale: bool,
    constants: FxHashMap<Constant, Value>,
    names: FxHashMap<u64, Name>,
    case_tables: Vec<Vec<(usize, usize)>>,
}

impl Function {
    pub const ENTRY: Block = Block(0);

    pub fn new(name: String) -> Self {
        let mut function = Self {
            name,
            blocks: Vec::new(),
            sites: Vec::new(),
            states: Vec::new(),
            type_tests: Vec::new(),
            refusals: FxHashMap::default(),
            insts: Vec::new(),
            replacements: Vec::new(),
            is_stale: false,
            constants: FxHashMap::default(),
            names: FxHashMap::default(),
            case_tables: Vec::new(),
        };
        function.add_block();
        function
    }

    /// Every value's index is below this.
    pub fn value_count(&self) -> usize {
        self.insts.len()
    }

    /// Those that can be reached, each after those that dominate it.
    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        jitlab_graph::reverse_postorder(self).into_iter().flat_map(|block| self[block].insts.iter().copied())
    }

    pub fn add_block(&mut self) -> Block {
        let terminator = Terminator::Unreachable;
        self.blocks.push(BlockData { params: Vec::new(), insts: Vec::new(), terminator, is_rare: false });
        Block(self.blocks.len() as u32 - 1)
    }

    /// Makes an instruction that is in no block yet.
    pub fn add_inst(&mut self, inst: Inst) -> Value {
        let value = Value(self.insts.len() as u32);
        self.insts.push(inst);
        self.replacements.push(value);
        value
    }

    /// As [`Self::add_inst`], for one that cannot exit and whose type follows from its operands.
    pub fn add_op(&mut self, op: Op, args: &[Value], site: Site) -> Value {
        let ty = self.result_type(op, args);
        self.add_inst(Inst { op, args: SmallVec::from_slice(args), ty, state: None, site })
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.add_inst(Inst { op: Op::Param, args: SmallVec::new(), ty, state: None, site: Site(0) });
        self[block].params.push(param);
        param
    }

    pub fn add_site(&mut self, site: SiteData) -> Site {
        self.sites.push(site);
        Site(self.sites.len() as u32 - 1)
    }

    pub fn add_state(&mut self, state: FrameState) -> StateId {
        self.states.push(state);
        StateId(self.states.len() as u32 - 1)
    }

    pub fn add_type_test(&mut self, test: TypeTest) -> TypeTestId {
        self.type_tests.push(test);
        TypeTestId(self.type_tests.len() as u32 - 1)
    }

    /// Equal tables get one number, so that equal instructions look equal.
    pub fn add_cases(&mut self, cases: Vec<(usize, usize)>) -> CaseTable {
        let known = self.case_tables.iter().position(|known| *known == cases);
        CaseTable(known.unwrap_or_else(|| {
            self.case_tables.push(cases);
            self.case_tables.len() - 1
        }) as u32)
    }

    pub fn cases(&self, table: CaseTable) -> &[(usize, usize)] {
        &self.case_tables[table.index()]
    }

    pub fn site_of(&self, value: Value) -> &SiteData {
        &self.sites[self[value].site.index()]
    }

    /// The description of a `FrameState` instruction.
    pub fn frame_state(&self, value: Value) -> &FrameState {
        let Op::FrameState(id) = self[value].op else { panic!("{value} is not a frame state") };
        &self.states[id.index()]
    }

    /// Empty unless it is a PHP value.
    pub fn types(&self, value: Value) -> TypeSet {
        self[value].ty.types()
    }

    /// The value of which this one is only a narrower view.
    pub fn origin(&self, mut value: Value) -> Value {
        while matches!(self[value].op, Op::GuardType | Op::Refine) {
            value = self.resolve(self[value].args[0]);
        }
        value
    }
}

/// Constants.
impl Function {
    pub fn constant(&mut self, constant: Constant) -> Value {
        if let Some(&value) = self.constants.get(&constant) {
            return value;
        }
        let value = self.add_op(Op::Constant(constant), &[], Site(0));
        self.constants.insert(constant, value);
        value
    }

    pub fn bool(&mut self, truth: bool) -> Value {
        self.constant(Constant::Bool(truth))
    }

    pub fn word(&mut self, word: usize) -> Value {
        self.constant(Constant::Word(word as u64))
    }

    pub fn int(&mut self, int: i64) -> Value {
        self.constant(Constant::Php { tag: Tag::Int, payload: int as u64 })
    }

    pub fn float(&mut self, float: f64) -> Value {
        self.constant(Constant::Php { tag: Tag::Float, payload: float.to_bits() })
    }

    /// A value that is all in its tag, such as null.
    pub fn bare(&mut self, tag: Tag) -> Value {
        self.constant(Constant::Php { tag, payload: 0 })
    }

    pub fn literal(&mut self, literal: &jitlab_vm::Value) -> Value {
        debug_assert!(literal.outlives_requests(), "code embeds only what the engine owns");
        if literal.tag().is_counted() {
            self.names.entry(literal.payload()).or_insert_with(|| Name::Literal(literal.clone()));
        }
        self.constant(Constant::Php { tag: literal.tag(), payload: literal.payload() })
    }

    pub fn class(&mut self, class: &'static Class) -> Value {
        self.names.insert(class.address() as u64, Name::Class(class));
        self.word(class.address())
    }

    pub fn callee(&mut self, function: &'static jitlab_vm::Function) -> Value {
        self.names.insert(function.address() as u64, Name::Function(function));
        self.word(function.address())
    }

    pub fn as_constant(&self, value: Value) -> Option<Constant> {
        if let Op::Constant(constant) = self[value].op { Some(constant) } else { None }
    }

    /// A constant's word, payload or truth.
    pub fn bits(&self, value: Value) -> Option<i64> {
        self.as_constant(value).map(Constant::bits)
    }

    pub fn name_at(&self, address: u64) -> Option<&Name> {
        self.names.get(&address)
    }

    pub fn as_class(&self, value: Value) -> Option<&'static Class> {
        if let Name::Class(class) = self.name_at(self.bits(value)? as u64)? { Some(class) } else { None }
    }

    pub fn as_callee(&self, value: Value) -> Option<&'static jitlab_vm::Function> {
        if let Name::Function(function) = self.name_at(self.bits(value)? as u64)? { Some(function) } else { None }
    }

    /// A constant string or array.
    pub fn as_literal(&self, value: Value) -> Option<&jitlab_vm::Value> {
        let Constant::Php { tag, payload } = self.as_constant(value)? else { return None };
        match self.name_at(payload)? {
            Name::Literal(literal) if literal.tag() == tag => Some(literal),
            _ => None,
        }
    }
}

/// Replacing values. A pass only records a replacement, and the pipeline brings all operands up to date after it.
impl Function {
    /// `new` must dominate every use of `old`, and have no wider a type.
    pub fn replace(&mut self, old: Value, new: Value) {
        self.replacements[old.index()] = new;
        self.is_stale = true;
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while self.replacements[value.index()] != value {
            value = self.replacements[value.index()];
        }
        value
    }

    pub(crate) fn resolve_args(&mut self, value: Value) {
        for index in 0..self[value].args.len() {
            self[value].args[index] = self.resolve(self[value].args[index]);
        }
    }

    pub(crate) fn resolve_terminator(&mut self, block: Block) {
        let mut terminator = std::mem::replace(&mut self[block].terminator, Terminator::Unreachable);
        for operand in terminator.operands_mut() {
            *operand = self.resolve(*operand);
        }
        self[block].terminator = terminator;
    }

    /// Also takes out of their blocks the instructions that have been replaced.
    pub(crate) fn apply_replacements(&mut self) {
        if !std::mem::take(&mut self.is_stale) {
            return;
        }
        for block in (0..self.blocks.len() as u32).map(Block) {
            let mut insts = std::mem::take(&mut self[block].insts);
            insts.retain(|&value| self.replacements[value.index()] == value);
            for &value in &insts {
                self.resolve_args(value);
            }
            self[block].insts = insts;
            self.resolve_terminator(block);
        }
    }

    /// For a pass that has brought each operand up to date on its way.
    pub(crate) fn mark_replacements_applied(&mut self) {
        self.is_stale = false;
    }

    /// Removes the parameters for which `is_kept` is false, and the arguments for them.
    pub(crate) fn retain_params(&mut self, blocks: &[Block], is_kept: impl Fn(&Self, Value) -> bool) {
        for &block in blocks {
            let Terminator::Jump(target, args) = &mut self[block].terminator else { continue };
            let target = *target;
            let mut args = std::mem::take(args);
            let mut params = self[target].params.iter();
            args.retain(|_| params.next().is_some_and(|&param| is_kept(self, param)));
            self[block].terminator = Terminator::Jump(target, args);
        }
        for &block in blocks {
            let mut params = std::mem::take(&mut self[block].params);
            params.retain(|&param| is_kept(self, param));
            self[block].params = params;
        }
    }
}

impl Terminator {
    pub fn successors(&self) -> &[Block] {
        match self {
            Self::Jump(block, _) => std::slice::from_ref(block),
            Self::Branch(_, blocks) => blocks,
            Self::Switch(_, blocks) => blocks,
            Self::Return(_) | Self::Exit(_) | Self::Unreachable => &[],
        }
    }

    pub fn operands(&self) -> &[Value] {
        match self {
            Self::Jump(_, args) => args,
            Self::Branch(value, _) | Self::Switch(value, _) | Self::Return(value) | Self::Exit(value) => {
                std::slice::from_ref(value)
            }
            Self::Unreachable => &[],
        }
    }

    fn operands_mut(&mut self) -> &mut [Value] {
        match self {
            Self::Jump(_, args) => args,
            Self::Branch(value, _) | Self::Switch(value, _) | Self::Return(value) | Self::Exit(value) => {
                std::slice::from_mut(value)
            }
            Self::Unreachable => &mut [],
        }
    }
}

impl SiteData {
    pub fn line(&self) -> u32 {
        let linked = self.function.linked();
        linked.bytecode.code[linked.pc_of(self.op) as usize].line
    }
}

impl Index<Value> for Function {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}

impl IndexMut<Value> for Function {
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value.index()]
    }
}

impl Index<Block> for Function {
    type Output = BlockData;

    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block.index()]
    }
}

impl IndexMut<Block> for Function {
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block.index()]
    }
}

impl Graph for Function {
    type Node = Block;

    fn node_count(&self) -> usize {
        self.blocks.len()
    }

    fn entry(&self) -> Block {
        Self::ENTRY
    }

    fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self[block].terminator.successors().iter().copied()
    }
}
