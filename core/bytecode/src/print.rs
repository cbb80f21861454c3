//! The text form of bytecode, for dumps and tests.
//!
//! `$name` is a variable, `t3` a temporary, `^t3` a peeked one, and `_` an absent operand before a present one.

use std::fmt::{self, Display, Formatter, Write};

use crate::{
    Access, CastKind, ClassDecl, Comparison, Function, Immediate, IncludeKind, Initializer, Instr, Literal, LiteralKey,
    Modifiers, Operand, Param, Program, TraitRule, TypeSet, UpdateOp, VariableScope, Visibility,
};

fn text(bytes: &[u8]) -> impl Display {
    String::from_utf8_lossy(bytes)
}

fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// Writes ` [first second]`, or nothing if no flag is set.
fn write_flags(f: &mut Formatter, flags: &impl bitflags::Flags) -> fmt::Result {
    if flags.is_empty() {
        return Ok(());
    }
    write!(f, " [{}]", joined(flags.iter_names().map(|(name, _)| name.to_lowercase()), " "))
}

impl Display for TypeSet {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let others = Self::MIXED - *self;
        if Self::MIXED.contains(*self) && others.bits().count_ones() == 1 {
            return write!(f, "!{others}");
        }
        if self.is_empty() {
            return f.write_str("never");
        }
        let mixed = self.contains(Self::MIXED).then(|| "mixed".to_owned());
        let rest = if mixed.is_some() { *self - Self::MIXED } else { *self };
        f.write_str(&joined(mixed.into_iter().chain(rest.iter_names().map(|(name, _)| name.to_lowercase())), "|"))
    }
}

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Str(bytes) => write!(f, "\"{}\"", bytes.escape_ascii()),
            Self::Array(entries) => {
                let entries = (0..).zip(entries.iter()).map(|(index, (key, value))| match key {
                    LiteralKey::Int(key) if *key == index => value.to_string(),
                    LiteralKey::Int(key) => format!("{key} => {value}"),
                    LiteralKey::Str(key) => format!("\"{}\" => {value}", key.escape_ascii()),
                });
                write!(f, "[{}]", joined(entries, ", "))
            }
        }
    }
}

impl Function {
    /// Copes with operands that are out of range, so that code which fails to verify can be shown.
    pub fn display_operand(&self, operand: Operand) -> impl Display {
        let known = match operand {
            Operand::None => Some("_".to_owned()),
            Operand::Const(index) => self.literals.get(index as usize).map(Literal::to_string),
            Operand::Var(index) => self.variables.get(index as usize).map(|name| format!("${}", text(name))),
            Operand::Temp(index) => Some(format!("t{index}")),
            Operand::Peek(index) => Some(format!("^t{index}")),
            Operand::This => Some("$this".to_owned()),
        };
        known.unwrap_or_else(|| format!("{operand:?}"))
    }

    pub fn display_instr(&self, instr: &Instr) -> impl Display {
        fmt::from_fn(move |f| {
            if instr.dst != Operand::None {
                write!(f, "{} = ", self.display_operand(instr.dst))?;
            }
            f.write_str(instr.op.info().name)?;
            write_immediate(f, instr)?;
            let inputs = instr.inputs();
            if let Some(last) = inputs.iter().rposition(|&operand| operand != Operand::None) {
                write!(f, " {}", joined(inputs[..=last].iter().map(|&operand| self.display_operand(operand)), ", "))?;
            }
            if instr.op.jumps() {
                write!(f, " -> {}", instr.target)?;
            }
            Ok(())
        })
    }
}

fn write_immediate(f: &mut Formatter, instr: &Instr) -> fmt::Result {
    fn choice(f: &mut Formatter, all: &[impl fmt::Debug], x: u32) -> fmt::Result {
        match all.get(x as usize) {
            Some(choice) => write!(f, ".{choice:?}"),
            None => write!(f, ".{x}"),
        }
    }
    let x = instr.x;
    match instr.op.info().immediate {
        Immediate::Unused => Ok(()),
        Immediate::Number => write!(f, ".{x}"),
        Immediate::Comparison => choice(f, Comparison::ALL, x),
        Immediate::UpdateOp => choice(f, UpdateOp::ALL, x),
        Immediate::CastKind => choice(f, CastKind::ALL, x),
        Immediate::Access => choice(f, Access::ALL, x),
        Immediate::VariableScope => choice(f, VariableScope::ALL, x),
        Immediate::IncludeKind => choice(f, IncludeKind::ALL, x),
        Immediate::TypeSet => write!(f, ".{}", TypeSet::from_bits_truncate(x as u16)),
        Immediate::Function => write!(f, ".f{x}"),
        Immediate::Class => write!(f, ".c{x}"),
    }
}

impl Display for Param {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if let Some(ty) = &self.ty {
            write!(f, "{} ", ty.text)?;
        }
        let mark = |present, mark| if present { mark } else { "" };
        let optional = mark(self.optional && !self.variadic, "?");
        write!(f, "{}{}${}{optional}", mark(self.by_ref, "&"), mark(self.variadic, "..."), text(&self.name))
    }
}

/// The alternate form, `{:#}`, adds each instruction's source line.
impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let name = if self.name.is_empty() { b"{main}" } else { &*self.name };
        write!(f, "function {}({})", text(name), joined(&self.signature.params, ", "))?;
        if let Some(ty) = &self.signature.returns {
            write!(f, ": {}", ty.text)?;
        }
        write_flags(f, &self.flags)?;
        f.write_char('\n')?;
        for (pc, instr) in self.code.iter().enumerate() {
            write!(f, "{pc:4}  {}", self.display_instr(instr))?;
            if f.alternate() {
                write!(f, "  ; line {}", instr.line)?;
            }
            f.write_char('\n')?;
        }
        self.handlers.iter().try_for_each(|handler| {
            let crate::Handler { kind, start, end, target, temp } = handler;
            writeln!(f, "      {kind:?} {start}..{end} -> {target} in t{temp}")
        })
    }
}

impl Display for Initializer {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Literal(literal) => literal.fmt(f),
            Self::Code(function) => write!(f, "f{}", function.0),
        }
    }
}

fn write_member(f: &mut Formatter, visibility: Visibility, modifiers: Modifiers) -> fmt::Result {
    write!(f, "      {visibility:?}")?;
    write_flags(f, &modifiers)
}

impl Display for ClassDecl {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{:?} {}", self.kind, text(&self.name).to_string().replace('\0', "\\0"))?;
        if let Some(ty) = &self.backing_type {
            write!(f, ": {}", ty.text)?;
        }
        for (word, names) in
            [("extends", self.parent.as_slice()), ("implements", &self.interfaces), ("uses", &self.traits)]
        {
            if !names.is_empty() {
                write!(f, " {word} {}", joined(names.iter().map(|name| text(name)), ", "))?;
            }
        }
        write_flags(f, &self.modifiers)?;
        f.write_char('\n')?;
        for rule in &self.trait_rules {
            writeln!(f, "      {rule}")?;
        }
        for constant in &self.constants {
            write_member(f, constant.visibility, constant.modifiers)?;
            writeln!(f, " const {} = {}", text(&constant.name), constant.value)?;
        }
        for property in &self.properties {
            write_member(f, property.visibility, property.modifiers)?;
            let set = property.set_visibility.map(|set| format!(" {set:?}(set)")).unwrap_or_default();
            let ty = property.ty.as_ref().map(|ty| format!(" {}", ty.text)).unwrap_or_default();
            let default = property.default.as_ref().map(|value| format!(" = {value}")).unwrap_or_default();
            writeln!(f, "{set}{ty} ${}{default}", text(&property.name))?;
        }
        self.methods.iter().try_for_each(|method| {
            write_member(f, method.visibility, method.modifiers)?;
            writeln!(f, " method f{}", method.function.0)
        })
    }
}

impl Display for TraitRule {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::InsteadOf { method, excluded, .. } => {
                write!(f, "{} not from {}", text(method), joined(excluded.iter().map(|name| text(name)), ", "))
            }
            Self::Alias { from, method, alias, visibility } => {
                let from = from.as_ref().map(|name| format!("{}::", text(name))).unwrap_or_default();
                let visibility = visibility.map(|visibility| format!("{visibility:?} ")).unwrap_or_default();
                write!(f, "{from}{} as {visibility}{}", text(method), text(alias.as_ref().unwrap_or(method)))
            }
        }
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (index, function) in self.functions.iter().enumerate() {
            write!(f, "f{index}: ")?;
            function.fmt(f)?;
        }
        self.classes.iter().enumerate().try_for_each(|(index, class)| write!(f, "c{index}: {class}"))
    }
}
