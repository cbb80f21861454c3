//! Reads LIR from text, a line at a time. Types and dominance are left to the verifier.

use std::collections::HashSet;

use crate::{AliasClass, AliasSet, Block, Call, Callee, CheckedOp, Edge, Exit, ExitData, FloatCondition, FloatOp};
use crate::{Function, Inst, IntCondition, IntOp, Memory, Op, Terminator, Type, UnaryOp, Value, Width};

/// Values keep their numbers, so the largest number is the size of a table.
const VALUE_LIMIT: u32 = 1 << 24;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct ParseError {
    pub line: usize,
    pub problem: String,
}

type Parsed<T> = Result<T, String>;

/// Reads one function, as `Display` writes it. A comment runs from `;` to the end of its line.
pub fn parse(text: &str) -> Result<Function, ParseError> {
    let mut parser = Parser::default();
    for line in text.trim_start_matches('\u{feff}').lines() {
        parser.line += 1;
        parser.rest = line;
        parser.statement().map_err(|problem| ParseError { line: parser.line, problem })?;
    }
    parser.finish()
}

#[derive(Clone, Copy)]
enum Reference {
    Value(Value),
    Block(Block),
    Exit(Exit),
}

#[derive(Default)]
struct Parser<'a> {
    line: usize,
    /// What is left of the line.
    rest: &'a str,
    function: Function,
    has_header: bool,
    /// The block that still lacks its terminator.
    open_block: Option<Block>,
    defined: HashSet<Value>,
    /// Each with its line. They may point forward, so they are checked last.
    references: Vec<(usize, Reference)>,
}

impl<'a> Parser<'a> {
    fn finish(self) -> Result<Function, ParseError> {
        let at_end = |problem| ParseError { line: self.line.max(1), problem };
        self.require_terminated().map_err(at_end)?;
        if self.function.blocks.is_empty() {
            return Err(at_end("expected a function with at least one block".into()));
        }
        for &(line, reference) in &self.references {
            let name = match reference {
                Reference::Value(value) if !self.defined.contains(&value) => value.to_string(),
                Reference::Block(block) if block.index() >= self.function.blocks.len() => block.to_string(),
                Reference::Exit(exit) if exit.index() >= self.function.exits.len() => exit.to_string(),
                _ => continue,
            };
            return Err(ParseError { line, problem: format!("{name} is never defined") });
        }
        Ok(self.function)
    }

    fn require_terminated(&self) -> Parsed<()> {
        self.open_block.map_or(Ok(()), |block| Err(format!("{block} has no terminator")))
    }

    fn statement(&mut self) -> Parsed<()> {
        let first = self.peek();
        if first.is_empty() {
            return Ok(());
        } else if !std::mem::replace(&mut self.has_header, true) {
            self.expect("function")?;
            self.function.name = self.token("a name in quotes", |t| t.strip_prefix('"')?.strip_suffix('"'))?.into();
        } else if self.accept("exit_buffer") {
            self.function.exit_buffer = self.int()? as u64;
        } else if numbered("b", first).is_some() {
            self.block_header()?;
        } else if numbered("exit", first).is_some() {
            self.exit_definition()?;
        } else {
            let block = self.open_block.ok_or_else(|| format!("expected a block or an exit, found `{first}`"))?;
            self.instruction(block)?;
        }
        if self.peek().is_empty() { Ok(()) } else { self.unexpected("the end of the line") }
    }

    fn block_header(&mut self) -> Parsed<()> {
        self.require_terminated()?;
        let block = self.function.add_block(false);
        self.expect(&block.to_string())?;
        if self.peek() == "(" {
            self.function.block_mut(block).params = self.list("(", ")", |this| {
                let param = this.value()?;
                this.expect(":")?;
                let ty = this.token("a type", Type::named)?;
                this.define(param, ty)
            })?;
        }
        self.function.block_mut(block).cold = self.accept("cold");
        self.open_block = Some(block);
        self.expect(":")
    }

    fn exit_definition(&mut self) -> Parsed<()> {
        self.expect(&format!("exit{}", self.function.exits.len()))?;
        self.expect(":")?;
        self.expect("status")?;
        let status = self.token("an unsigned 32-bit status", |token| u32::try_from(integer(token)?).ok())?;
        let values = self.list("[", "]", Self::value)?;
        self.function.exits.push(ExitData { status, values });
        Ok(())
    }

    fn instruction(&mut self, block: Block) -> Parsed<()> {
        let result = match numbered("v", self.peek()) {
            Some(_) => Some(self.followed_by("=", Self::value)?),
            None => None,
        };
        let mnemonic = self.next();
        if result.is_none()
            && let Some(terminator) = self.terminator(mnemonic)?
        {
            self.function.block_mut(block).terminator = terminator;
            self.open_block = None;
            return Ok(());
        }

        let (name, suffix) = mnemonic.split_once('.').unwrap_or((mnemonic, ""));
        let op = if suffix.is_empty() { self.plain_op(name)? } else { self.suffixed_op(name, suffix)? };
        let op = op.ok_or_else(|| format!("no operation is named `{mnemonic}`"))?;
        // A select's operands may be defined further down, so it spells out its type.
        let ty = if name == "select" { Type::named(suffix) } else { op.result_type(&self.function) };
        match (result, ty) {
            (Some(result), Some(ty)) => _ = self.define(result, ty)?,
            (Some(_), None) => return Err(format!("`{mnemonic}` gives no result")),
            (None, Some(_)) => return Err(format!("the result of `{mnemonic}` needs a name")),
            (None, None) => {}
        }
        self.function.block_mut(block).insts.push(Inst { result, op });
        Ok(())
    }

    fn plain_op(&mut self, name: &str) -> Parsed<Option<Op>> {
        Ok(Some(if let Some(op) = IntOp::named(name) {
            Op::IntBinary(op, self.value_and_comma()?, self.value()?)
        } else if let Some(op) = FloatOp::named(name) {
            Op::FloatBinary(op, self.value_and_comma()?, self.value()?)
        } else if let Some(condition) = IntCondition::named(name) {
            Op::IntCompare(condition, self.value_and_comma()?, self.value()?)
        } else if let Some(condition) = FloatCondition::named(name) {
            Op::FloatCompare(condition, self.value_and_comma()?, self.value()?)
        } else if let Some(op) = UnaryOp::named(name) {
            Op::Unary(op, self.value()?)
        } else {
            match name {
                "int" => Op::Int(self.int()?),
                "float" => Op::Float(self.token("a float, or its bits in hexadecimal", float_bits)?),
                "bool" => Op::Bool(self.token("`true` or `false`", |token| token.parse().ok())?),
                "call" => self.call(None)?,
                _ => return Ok(None),
            }
        }))
    }

    fn suffixed_op(&mut self, name: &str, suffix: &str) -> Parsed<Option<Op>> {
        let op = CheckedOp::named(suffix);
        let ty = Type::named(suffix);
        let width = Width::named(suffix);
        Ok(Some(match name {
            "checked" if let Some(op) = op => {
                Op::Checked(op, self.value_and_comma()?, self.value_and_comma()?, self.exit()?)
            }
            "overflows" if let Some(op) = op => Op::Overflows(op, self.value_and_comma()?, self.value()?),
            "select" if ty.is_some() => {
                let condition = self.value_and_comma()?;
                Op::Select { condition, if_true: self.value_and_comma()?, if_false: self.value()? }
            }
            "load" if let Some(width) = width => Op::Load(self.memory(width)?),
            "store" if let Some(width) = width => {
                Op::Store(self.followed_by(",", |this| this.memory(width))?, self.value()?)
            }
            "call" if ty.is_some() => self.call(ty)?,
            "guard" if let Ok(expected) = suffix.parse() => {
                Op::Guard { condition: self.value_and_comma()?, expected, exit: self.exit()? }
            }
            _ => return Ok(None),
        }))
    }

    fn terminator(&mut self, name: &str) -> Parsed<Option<Terminator>> {
        Ok(Some(match name {
            "jump" => Terminator::Jump(self.edge()?),
            "branch" => Terminator::Branch(self.value_and_comma()?, [self.followed_by(",", Self::edge)?, self.edge()?]),
            "switch" => Terminator::Switch(self.value_and_comma()?, self.list("[", "]", Self::edge)?),
            "return" => Terminator::Return(self.value()?),
            "leave" => Terminator::Exit(self.exit()?),
            "unreachable" => Terminator::Unreachable,
            _ => return Ok(None),
        }))
    }

    fn call(&mut self, returns: Option<Type>) -> Parsed<Op> {
        let callee = match numbered("v", self.peek()) {
            Some(_) => Callee::Indirect(self.value()?),
            None => Callee::Address(self.token("an address or a value", integer)? as u64),
        };
        let args = self.list("(", ")", Self::value)?;
        let pure = self.accept("pure");
        let writes = if !self.accept("writes") {
            AliasSet::NONE
        } else if self.accept("all") {
            AliasSet::ALL
        } else {
            self.list("[", "]", Self::class)?.into_iter().fold(AliasSet::NONE, AliasSet::with)
        };
        Ok(Op::Call(Box::new(Call { callee, args, returns, writes, pure })))
    }

    fn memory(&mut self, width: Width) -> Parsed<Memory> {
        let class = self.followed_by("[", Self::class)?;
        let base = self.value()?;
        let mut offset = 0;
        if self.peek() != "]" {
            let sign = self.token("`+`, `-` or `]`", |token| match token {
                "+" => Some(1),
                "-" => Some(-1),
                _ => None,
            })?;
            offset = self.token("a 32-bit offset", |token| i32::try_from(integer(token)?.checked_mul(sign)?).ok())?;
        }
        self.expect("]")?;
        Ok(Memory { width, base, offset, class })
    }

    fn class(&mut self) -> Parsed<AliasClass> {
        let class = |token| numbered("c", token).filter(|&number| number < AliasClass::COUNT.into());
        Ok(AliasClass(self.token("an alias class from c0 to c31", class)? as u8))
    }

    fn edge(&mut self) -> Parsed<Edge> {
        let block = Block(self.token("a block", |token| numbered("b", token))?);
        self.references.push((self.line, Reference::Block(block)));
        let args = if self.peek() == "(" { self.list("(", ")", Self::value)? } else { Vec::new() };
        Ok(Edge { block, args })
    }

    fn exit(&mut self) -> Parsed<Exit> {
        let exit = Exit(self.token("an exit", |token| numbered("exit", token))?);
        self.references.push((self.line, Reference::Exit(exit)));
        Ok(exit)
    }

    fn value(&mut self) -> Parsed<Value> {
        let value = Value(self.token("a value", |token| numbered("v", token))?);
        self.references.push((self.line, Reference::Value(value)));
        Ok(value)
    }

    fn value_and_comma(&mut self) -> Parsed<Value> {
        self.followed_by(",", Self::value)
    }

    fn define(&mut self, value: Value, ty: Type) -> Parsed<Value> {
        if value.0 >= VALUE_LIMIT {
            return Err(format!("values are numbered below {VALUE_LIMIT}"));
        } else if !self.defined.insert(value) {
            return Err(format!("{value} is defined twice"));
        }
        let types = &mut self.function.value_types;
        types.resize(types.len().max(value.index() + 1), Type::I64);
        types[value.index()] = ty;
        Ok(value)
    }

    fn int(&mut self) -> Parsed<i64> {
        self.token("a 64-bit integer", integer)
    }

    fn list<T>(&mut self, open: &str, close: &str, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.accept(close) {
            if !items.is_empty() && !self.accept(",") {
                return self.unexpected(&format!("`,` or `{close}`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn followed_by<T>(&mut self, text: &str, item: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let item = item(self)?;
        self.expect(text).map(|()| item)
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.accept(text) { Ok(()) } else { self.unexpected(&format!("`{text}`")) }
    }

    /// Always an error, which names the next token.
    fn unexpected<T>(&mut self, expected: &str) -> Parsed<T> {
        self.token(expected, |_| None)
    }

    fn accept(&mut self, text: &str) -> bool {
        self.peek() == text && !self.next().is_empty()
    }

    fn token<T>(&mut self, expected: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        let token = self.next();
        read(token).ok_or_else(|| match token {
            "" => format!("expected {expected}, found the end of the line"),
            _ => format!("expected {expected}, found `{token}`"),
        })
    }

    fn next(&mut self) -> &'a str {
        let token = self.peek();
        self.rest = &self.rest.trim_start()[token.len()..];
        token
    }

    /// A word, a quoted name or one mark of punctuation. It is empty at the end of the line.
    fn peek(&self) -> &'a str {
        let is_mark = |c: char| "()[],:=;".contains(c);
        let rest = self.rest.trim_start();
        let length = match rest.chars().next() {
            None | Some(';') => 0,
            Some('"') => rest[1..].find('"').map_or(rest.len(), |end| end + 2),
            Some(first) if is_mark(first) => 1,
            Some(_) => rest.find(|c: char| c.is_whitespace() || is_mark(c)).unwrap_or(rest.len()),
        };
        &rest[..length]
    }
}

fn numbered(prefix: &str, token: &str) -> Option<u32> {
    token.strip_prefix(prefix)?.parse().ok()
}

fn integer(token: &str) -> Option<i64> {
    match token.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(|bits| bits as i64),
        None => token.parse().ok(),
    }
}

fn float_bits(token: &str) -> Option<u64> {
    if token.starts_with("0x") { integer(token).map(|bits| bits as u64) } else { token.parse().ok().map(f64::to_bits) }
}
