//! HIR as text, for dumps and for tests. It has names in place of addresses, so it is the same in every run.

use std::fmt::{self, Write};

use jitlab_graph::reverse_postorder;
use jitlab_vm::Tag;

use crate::{Block, BuiltinCall, Cell, Constant, Function, Name, Op, SiteData, Source, Terminator, Type, Value};

/// Longer literals are cut.
const MOST_CHARACTERS: usize = 24;
/// Smaller words are not taken for addresses.
const LOWEST_ADDRESS: u64 = 1 << 32;

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => Ok(()),
            Self::Bool => f.write_str("condition"),
            Self::Word => f.write_str("word"),
            Self::Php(types) => types.fmt(f),
        }
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut place = None;
        for line in self.lines() {
            f.write_str(&line.text)?;
            if let Some(site) = line.site.filter(|site| place != Some((site.function.address(), site.line()))) {
                place = Some((site.function.address(), site.line()));
                match site.caller {
                    Some(_) => write!(f, "  ; line {} of {}", site.line(), site.function.full_name())?,
                    None => write!(f, "  ; line {}", site.line())?,
                }
            }
            f.write_char('\n')?;
        }
        Ok(())
    }
}

pub struct Line {
    pub text: String,
    pub site: Option<SiteData>,
}

impl Function {
    /// An instruction's operation, as a listing shows it.
    pub fn operation_name(&self, value: Value) -> String {
        Printer { function: self, values: Vec::new(), blocks: Vec::new() }.op(value)
    }

    /// Values and blocks are numbered in the order in which they are shown.
    pub fn lines(&self) -> Vec<Line> {
        let order = reverse_postorder(self);
        let mut printer =
            Printer { function: self, values: vec![None; self.value_count()], blocks: vec![0; self.blocks.len()] };
        let values = order.iter().flat_map(|&block| self[block].params.iter().chain(&self[block].insts));
        let named =
            values.filter(|&&value| self[value].ty != Type::Nothing || matches!(self[value].op, Op::FrameState(_)));
        for (number, value) in named.enumerate() {
            printer.values[value.index()] = Some(number);
        }
        for (number, block) in order.iter().enumerate() {
            printer.blocks[block.index()] = number;
        }
        let mut lines = Vec::new();
        for &block in &order {
            lines.push(Line { text: printer.label(block), site: None });
            for &value in &self[block].insts {
                lines.push(Line { text: format!("    {}", printer.inst(value)), site: Some(*self.site_of(value)) });
            }
            lines.push(Line { text: format!("    {}", printer.terminator(block)), site: None });
        }
        lines
    }
}

struct Printer<'a> {
    function: &'a Function,
    values: Vec<Option<usize>>,
    blocks: Vec<usize>,
}

fn listed(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

impl Printer<'_> {
    fn block(&self, block: Block) -> String {
        format!("b{}", self.blocks[block.index()])
    }

    fn value(&self, value: Value) -> String {
        match (self.function.as_constant(value), self.values[value.index()]) {
            (Some(constant), _) => self.constant(constant),
            (_, Some(number)) => format!("v{number}"),
            _ => format!("lost {value}"),
        }
    }

    fn values(&self, values: &[Value]) -> String {
        listed(values.iter().map(|&value| self.value(value)))
    }

    fn constant(&self, constant: Constant) -> String {
        match constant {
            Constant::Bool(truth) => (if truth { "yes" } else { "no" }).into(),
            Constant::Word(word) => self.word(word),
            Constant::Php { tag: Tag::Int, payload } => (payload as i64).to_string(),
            Constant::Php { tag: Tag::Float, payload } => format!("{:?}", f64::from_bits(payload)),
            Constant::Php { tag, payload } if tag.is_counted() => self.word(payload),
            Constant::Php { tag, .. } => crate::tags::set_of(tag).to_string(),
        }
    }

    fn word(&self, word: u64) -> String {
        match self.function.name_at(word) {
            Some(Name::Class(class)) => format!("class {}", class.display_name()),
            Some(Name::Function(function)) => format!("function {}", function.full_name()),
            Some(Name::Literal(literal)) => match literal.as_str() {
                Some(text) => format!("{:?}", String::from_iter(text.to_string().chars().take(MOST_CHARACTERS))),
                None => "[…]".into(),
            },
            // Flags and counts fill half a word each, and no address is so round.
            None if word >= LOWEST_ADDRESS && word as u32 > u8::MAX.into() && (word as i64) > 0 => "address".into(),
            None => format!("{word:#x}"),
        }
    }

    fn label(&self, block: Block) -> String {
        let params = &self.function[block].params;
        if params.is_empty() {
            return format!("{}:{}", self.block(block), if self.function[block].is_rare { " rare" } else { "" });
        }
        let typed = params.iter().map(|&param| format!("{}: {}", self.value(param), self.function[param].ty));
        format!("{}({}):", self.block(block), listed(typed))
    }

    fn inst(&self, value: Value) -> String {
        let inst = &self.function[value];
        if let Op::FrameState(_) = inst.op {
            return format!("{} = {}", self.value(value), self.frame_state(value));
        }
        let mut text = match inst.ty {
            Type::Nothing => String::new(),
            ty => format!("{}: {ty} = ", self.value(value)),
        };
        text += &self.op(value);
        if !inst.args.is_empty() {
            text += &format!(" {}", self.values(&inst.args));
        }
        if let Some(state) = inst.state {
            text += &format!(" else {}", self.value(state));
        }
        if let Some(refusal) = self.function.refusals.get(&value) {
            text += &format!(" because {}", refusal.reason());
        }
        text
    }

    /// The operation's name, with what it carries in angle brackets.
    fn op(&self, value: Value) -> String {
        let function = self.function;
        let op = function[value].op;
        let whole = format!("{op:?}");
        let name = whole.split(['(', ' ']).next().unwrap_or_default();
        let detail = match op {
            Op::Guard { expected, check } => format!("{check:?}{}", if expected { "" } else { ", unless" }),
            Op::Choose(table, _) => {
                let case =
                    |&(key, word): &(usize, usize)| format!("{} => {}", self.word(key as u64), self.word(word as u64));
                listed(function.cases(table).iter().map(case))
            }
            Op::GuardAdmitted(test) => function.type_tests[test.index()].ty.decl.text.clone(),
            Op::IsType(types) => types.to_string(),
            Op::Compare(it) | Op::CompareNumbers(it) | Op::CompareStrings(it) | Op::CompareScalars(it) => {
                format!("{it:?}")
            }
            Op::CompareFloats(it) => format!("{it:?}"),
            Op::Int(it) => format!("{it:?}"),
            Op::Checked(it) => format!("{it:?}"),
            Op::Float(it) | Op::Number(it) => format!("{it:?}"),
            Op::Math(it) => format!("{it:?}"),
            Op::Load { cell, .. } | Op::Store { cell, .. } => text_of_cell(cell),
            Op::PlaceOf(cell) | Op::Dereference(cell) | Op::MakeReference(cell) => text_of_cell(cell),
            Op::DecRef { in_order: true } | Op::ReleaseId { in_order: true, .. } => "in order".into(),
            Op::NewObject(class) => class.0.display_name().into_owned(),
            Op::NewList(number) | Op::SetLength(number) | Op::TakesReference(number) => number.to_string(),
            Op::FindLiteral { position: Some(position) } => format!("at {position}"),
            Op::Runtime(routine) => return format!("{routine:?}"),
            Op::SetPc { frame, .. } | Op::SetCaller { frame, .. } | Op::HasStackRoom { frame } => {
                format!("frame {frame}")
            }
            Op::CallPhp { frame } | Op::CallAny { frame } | Op::RunLinked { frame } | Op::FinishCall { frame } => {
                format!("frame {frame}")
            }
            Op::CallBuiltin { builtin, how: BuiltinCall::Frameless { .. }, .. } => {
                format!("{}, no frame", builtin.0.name)
            }
            Op::CallBuiltin { builtin, frame, .. } => format!("{}, frame {frame}", builtin.0.name),
            Op::Generic { runs_php } => {
                format!("{}{}", function.site_of(value).op.opcode.info().name, if runs_php { "" } else { ", no PHP" })
            }
            _ => return name.to_owned(),
        };
        format!("{name}<{detail}>")
    }

    /// A borrowed value has `&` before it.
    fn frame_state(&self, value: Value) -> String {
        let state = self.function.frame_state(value);
        let operand = |index: u32| self.value(self.function[value].args[index as usize]);
        let source = |source| match source {
            Source::Operand(index) => operand(index),
            Source::Object(index) => format!("#{index}"),
        };
        let slots = state
            .slots
            .iter()
            .map(|slot| format!("{}: {}{}", slot.slot, if slot.is_borrowed { "&" } else { "" }, source(slot.source)));
        let mut text = format!("FrameState<{:?}> [{}]", state.resume, listed(slots));
        for (index, object) in state.objects.iter().enumerate() {
            let kind = object.identity.map_or("list".into(), |(class, _)| class.display_name());
            text += &format!(" #{index} = {kind}({})", listed(object.values.iter().copied().map(source)));
        }
        text
    }

    fn terminator(&self, block: Block) -> String {
        let blocks = |blocks: &[Block]| listed(blocks.iter().map(|&block| self.block(block)));
        match &self.function[block].terminator {
            Terminator::Jump(target, args) if args.is_empty() => format!("jump {}", self.block(*target)),
            Terminator::Jump(target, args) => format!("jump {}({})", self.block(*target), self.values(args)),
            Terminator::Branch(condition, targets) => format!("branch {}, {}", self.value(*condition), blocks(targets)),
            Terminator::Switch(index, targets) => format!("switch {}, {}", self.value(*index), blocks(targets)),
            Terminator::Return(status) => format!("return {}", self.value(*status)),
            Terminator::Exit(state) => format!("exit {}", self.value(*state)),
            Terminator::Unreachable => "unreachable".into(),
        }
    }
}

/// The request's slots are numbered in the order of their first use in a process, so their offsets are left out.
fn text_of_cell(cell: Cell) -> String {
    match cell {
        Cell::Slot(slot) => format!("slot {slot}"),
        Cell::Static(_) => "static".into(),
        Cell::Settled(_) => "constant".into(),
        Cell::Property(index) => format!("property {index}"),
        Cell::Element(index) => format!("element {index}"),
        Cell::Referent => "referent".into(),
        Cell::At(_) => "address".into(),
    }
}
