//! One function under construction: its instructions, labels, literals, variables and stack of temporaries.

use jitlab_bytecode::{
    Bytes, Function, FunctionFlags, HEADER_SLOTS, HandlerKind, ITERATOR_SLOTS, Instr, Literal, Opcode, Operand, Output,
};
use rustc_hash::FxHashMap;

use crate::emit::assemble::{Draft, Region, RegionId, assemble};
use crate::statements::control::Scope;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(u32);

impl Label {
    /// What a jump holds as its target until the function is finished.
    pub fn index(self) -> u32 {
        self.0
    }
}

#[derive(Clone, Copy, Default)]
enum Section {
    #[default]
    Main,
    /// Laid out after the main section, so that the usual path need not jump over it.
    Cold,
}

/// Floats are compared as bits, which keeps `0.0` and `-0.0` apart.
#[derive(PartialEq, Eq, Hash)]
enum LiteralIdentity {
    Null,
    Bool(bool),
    Int(i64),
    Float(u64),
    Str(Bytes),
    EmptyArray,
}

#[derive(Default)]
pub struct Builder<'a> {
    pub function: Function,
    /// The source line of the next instruction.
    pub line: u32,
    /// The first temporary above all live ones.
    pub top: u32,
    /// The innermost handler that covers the next instruction.
    pub region: Option<RegionId>,
    pub scopes: Vec<Scope<'a>>,
    /// Where `?->` goes with its null.
    pub null_exit: Option<Label>,
    /// Whether [`Operand::This`] may be used.
    pub has_this: bool,
    /// Whether the next instruction is part of a constant expression.
    pub is_constant: bool,
    /// Whether `$http_response_header` has been assigned, which makes it an ordinary variable.
    pub sets_response_header: bool,
    pub is_method: bool,
    pub statics: FxHashMap<&'a str, u32>,
    pub goto_offsets: FxHashMap<&'a str, u32>,
    /// By name and by the copy of the `finally` block that holds the label.
    pub goto_labels: FxHashMap<(&'a str, u32), Label>,
    section: Section,
    sections: [Vec<Draft>; 2],
    labels: Vec<(Section, u32)>,
    regions: Vec<Region>,
    variables: FxHashMap<&'a str, u32>,
    /// For each variable, its place in the order in which PHP's compiler meets them, once that is known.
    ranks: Vec<Option<u32>>,
    ranked: u32,
    /// Whether the code is a copy of some that PHP compiles only later.
    pub is_early_copy: bool,
    literals: FxHashMap<LiteralIdentity, u32>,
}

impl<'a> Builder<'a> {
    pub fn new(function: Function, goto_offsets: FxHashMap<&'a str, u32>) -> Self {
        Self { line: function.line, function, goto_offsets, ..Self::default() }
    }

    pub fn is(&self, flag: FunctionFlags) -> bool {
        self.function.flags.contains(flag)
    }

    pub fn emit<const N: usize>(&mut self, op: Opcode, dst: Operand, inputs: [Operand; N]) -> &mut Instr {
        if let Operand::Temp(temp) = dst {
            self.need_temps(match op.info().output {
                Output::Window => temp + HEADER_SLOTS,
                Output::Iterator => temp + ITERATOR_SLOTS,
                _ => temp + 1,
            });
        }
        let input = |index: usize| inputs.get(index).copied().unwrap_or_default();
        let instr = Instr { dst, a: input(0), b: input(1), c: input(2), ..Instr::new(op, self.line) };
        &mut self.sections[self.section as usize].push_mut(Draft { instr, region: self.region }).instr
    }

    pub fn last_instr(&mut self) -> Option<&mut Instr> {
        self.sections[self.section as usize].last_mut().map(|draft| &mut draft.instr)
    }

    /// The opcode that has `later` instructions after it so far.
    pub fn recent_opcode(&self, later: usize) -> Option<Opcode> {
        self.sections[self.section as usize].iter().rev().nth(later).map(|draft| draft.instr.op)
    }

    /// Emits an instruction that has no result.
    pub fn effect<const N: usize>(&mut self, op: Opcode, inputs: [Operand; N]) -> &mut Instr {
        self.emit(op, Operand::None, inputs)
    }

    pub fn branch<const N: usize>(&mut self, op: Opcode, inputs: [Operand; N], target: Label) -> &mut Instr {
        let instr = self.effect(op, inputs);
        instr.target = target.0;
        instr
    }

    pub fn jump(&mut self, target: Label) {
        self.branch(Opcode::Jump, [], target);
    }

    /// Releases `operand`, if it is a temporary.
    pub fn free(&mut self, operand: Operand) {
        if let Operand::Temp(_) = operand {
            self.effect(Opcode::Free, [operand]);
        }
    }

    /// Gets a value to where it is wanted, which may be nowhere.
    pub fn deliver(&mut self, value: Operand, dst: Operand) {
        match (value, dst) {
            (Operand::Temp(_), _) if value == dst => {}
            // Reading a variable may warn, so even an unwanted read stays.
            (Operand::Temp(_) | Operand::Peek(_) | Operand::Const(_) | Operand::This, Operand::None) => {
                self.free(value);
            }
            _ => _ = self.emit(Opcode::Move, dst, [value]),
        }
    }

    /// The first free temporary. It stays free for working out what goes into it.
    pub fn next_temp(&self) -> Operand {
        Operand::Temp(self.top)
    }

    /// Takes the first free temporary.
    pub fn push(&mut self) -> Operand {
        self.top += 1;
        Operand::Temp(self.top - 1)
    }

    fn need_temps(&mut self, count: u32) {
        self.function.temp_count = self.function.temp_count.max(count);
    }

    pub fn label(&mut self) -> Label {
        self.labels.push((Section::Main, 0));
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = (self.section, self.sections[self.section as usize].len() as u32);
    }

    /// Emits code that starts at `entry` and then rejoins the main section here.
    pub fn out_of_line(&mut self, entry: Label, emit: impl FnOnce(&mut Self)) {
        let rejoin = self.enter_cold(entry);
        emit(self);
        self.leave_cold(rejoin);
    }

    /// Starts what [`Self::out_of_line`] emits, and gives the label for [`Self::leave_cold`].
    pub fn enter_cold(&mut self, entry: Label) -> Label {
        let rejoin = self.label();
        self.bind(rejoin);
        self.section = Section::Cold;
        self.bind(entry);
        rejoin
    }

    pub fn leave_cold(&mut self, rejoin: Label) {
        self.jump(rejoin);
        self.section = Section::Main;
    }

    /// Covers what follows with a handler, until `region` is set back. The exception lands in the first free temporary.
    pub fn protect(&mut self, kind: HandlerKind) -> Label {
        let target = self.label();
        self.need_temps(self.top + 1);
        self.regions.push(Region { kind, target: target.0, temp: self.top, parent: self.region });
        self.region = Some(RegionId(self.regions.len() as u32 - 1));
        target
    }

    pub fn variable(&mut self, name: &'a str, bytes: impl FnOnce() -> Bytes) -> Operand {
        let index = *self.variables.entry(name).or_insert_with(|| {
            self.function.variables.push(bytes());
            self.ranks.push(None);
            self.ranks.len() as u32 - 1
        });
        if self.ranks[index as usize].is_none() && !self.is_early_copy {
            self.ranks[index as usize] = Some(self.ranked);
            self.ranked += 1;
        }
        Operand::Var(index)
    }

    /// Numbers the variables as PHP does. They are released in that order, which their destructors show.
    fn put_variables_in_order(&mut self) {
        if self.ranks.is_sorted() {
            return;
        }
        let mut order: Vec<usize> = (0..self.ranks.len()).collect();
        order.sort_by_key(|&index| self.ranks[index].unwrap_or(u32::MAX));
        let mut new_indices = vec![0; order.len()];
        (0..).zip(&order).for_each(|(new, &old)| new_indices[old] = new);
        self.function.variables = order.iter().map(|&old| self.function.variables[old].clone()).collect();
        for Draft { instr, .. } in self.sections.iter_mut().flatten() {
            for operand in [&mut instr.dst, &mut instr.a, &mut instr.b, &mut instr.c] {
                if let Operand::Var(index) = operand {
                    *index = new_indices[*index as usize];
                }
            }
        }
    }

    pub fn literal(&mut self, literal: Literal) -> Operand {
        let identity = match &literal {
            Literal::Null => Some(LiteralIdentity::Null),
            Literal::Bool(value) => Some(LiteralIdentity::Bool(*value)),
            Literal::Int(value) => Some(LiteralIdentity::Int(*value)),
            Literal::Float(value) => Some(LiteralIdentity::Float(value.to_bits())),
            Literal::Str(bytes) => Some(LiteralIdentity::Str(bytes.clone())),
            Literal::Array(entries) => entries.is_empty().then_some(LiteralIdentity::EmptyArray),
        };
        let fresh = self.function.literals.len() as u32;
        let index = identity.map_or(fresh, |identity| *self.literals.entry(identity).or_insert(fresh));
        if index == fresh {
            self.function.literals.push(literal);
        }
        Operand::Const(index)
    }

    pub fn deliver_literal(&mut self, literal: Literal, dst: Operand) {
        if dst != Operand::None {
            let value = self.literal(literal);
            self.deliver(value, dst);
        }
    }

    pub fn finish(mut self) -> Function {
        self.put_variables_in_order();
        let [mut code, cold] = self.sections;
        let starts = [0, code.len() as u32];
        code.extend(cold);
        let targets = code.iter_mut().filter(|draft| draft.instr.op.jumps()).map(|draft| &mut draft.instr.target);
        for target in targets.chain(self.regions.iter_mut().map(|region| &mut region.target)) {
            let (section, offset) = self.labels[*target as usize];
            *target = starts[section as usize] + offset;
        }
        let (code, handlers) = assemble(code, &self.regions);
        self.function.literals.shrink_to_fit();
        self.function.variables.shrink_to_fit();
        self.function.signature.params.shrink_to_fit();
        Function { code, handlers, static_count: self.statics.len() as u32, ..self.function }
    }
}

/// The operand that reads `operand` without consuming it.
pub fn peek(operand: Operand) -> Operand {
    match operand {
        Operand::Temp(temp) => Operand::Peek(temp),
        other => other,
    }
}
