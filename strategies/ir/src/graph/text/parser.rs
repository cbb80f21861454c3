//! Reads a graph, a line at a time. A node is defined on an earlier line than its uses.

use super::mnemonic;
use crate::Options;
use crate::cfg::Cfg;
use crate::graph::{Block, Graph, Op, verifier};
use crate::id::{BlockId, NodeId};
use jitlab_lir::Type;
use std::collections::HashMap;

type Parsed<T> = Result<T, String>;

pub fn parse(text: &str, options: Options) -> Parsed<Graph> {
    let graph = Graph::with_capacity(0, options);
    let mut parser = Parser { graph, names: HashMap::new(), operations: mnemonic::plain_operations().collect() };
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let line = line.split(';').next().unwrap_or_default().trim();
        parser.statement(line).map_err(|problem| format!("line {number}: {problem}"))?;
    }
    let mut graph = parser.graph;
    verifier::structure(&graph)?;
    let cfg = Cfg::tidy(&mut graph);
    verifier::graph(&graph, &cfg)?;
    Ok(graph)
}

struct Parser<'a> {
    graph: Graph,
    names: HashMap<&'a str, NodeId>,
    operations: HashMap<String, Op>,
}

impl<'a> Parser<'a> {
    fn statement(&mut self, line: &'a str) -> Parsed<()> {
        self.graph.rank += 1;
        match line.strip_suffix(':') {
            Some(header) => self.block_header(header.trim_end()),
            None if line.is_empty() => Ok(()),
            None => self.node(line),
        }
    }

    /// `b1(n2, n3: f64) cold`
    fn block_header(&mut self, header: &'a str) -> Parsed<()> {
        let rest = header.strip_suffix("cold");
        let (name, phis, tail) = split_list(rest.unwrap_or(header))?;
        let expected = format!("b{}", self.graph.blocks.len());
        if name != expected || !tail.is_empty() {
            return Err(format!("expected the header of {expected}, found `{header}:`"));
        }
        let mut block = Block { cold: rest.is_some(), ..Block::default() };
        for (index, phi) in (0..).zip(phis) {
            let (name, ty) = definition(phi)?;
            let phi = self.graph.add(Op::Phi(index), Some(ty.unwrap_or(Type::I64)), &[]);
            self.define(name, *block.phis.push_mut(phi))?;
        }
        self.graph.blocks.push(block);
        Ok(())
    }

    /// `n1 = add(n0, 1)`, `jump b1(n1)` or `branch(n2) [b1, b2]`
    fn node(&mut self, line: &'a str) -> Parsed<()> {
        let block = BlockId::new(self.graph.blocks.len().checked_sub(1).ok_or("expected `b0:` before any node")?);
        let (result, rest) = match line.split_once('=') {
            Some((result, rest)) => (Some(definition(result)?), rest),
            None => (None, line),
        };
        let (head, inputs, tail) = split_list(rest)?;
        let (name, target) = head.split_once(char::is_whitespace).unwrap_or((head, ""));
        let op = self.operations.get(name).copied().or_else(|| mnemonic::parse_with_details(name));
        let op = op.ok_or_else(|| format!("no operation is named `{name}`"))?;
        let inputs = inputs.into_iter().map(|input| self.input(input)).collect::<Parsed<Vec<_>>>()?;
        verifier::operands(&self.graph, op, &inputs)?;

        let ty = match op {
            _ if op.floats() => self.graph.type_of(op, &inputs),
            Op::Load(access) => Some(access.width.value_type()),
            Op::Parameter(_) | Op::Divide(_) | Op::Checked { .. } => Some(Type::I64),
            Op::Call { .. } => result.map(|(_, written)| written.filter(|&ty| ty == Type::F64).unwrap_or(Type::I64)),
            _ => None,
        };
        let node = if op.floats() { self.graph.fold(op, &inputs) } else { self.pin(block, op, ty, &inputs) };
        match (result, ty) {
            (Some((result, written)), Some(ty)) if written.is_none_or(|written| written == ty) => {
                self.define(result, node)?
            }
            (None, None) => {}
            (_, Some(ty)) => return Err(format!("`{name}` needs a name for its result, of type {ty}")),
            (_, None) => return Err(format!("`{name}` gives no result")),
        }
        for successor in target.split_whitespace().chain(items(tail.trim_start_matches('[').trim_end_matches(']'))) {
            let number = successor.strip_prefix('b').and_then(|digits| digits.parse().ok()).filter(|_| op.ends_block());
            self.graph.blocks[block]
                .successors
                .push(BlockId(number.ok_or_else(|| format!("unexpected `{successor}`"))?));
        }
        Ok(())
    }

    fn pin(&mut self, block: BlockId, op: Op, ty: Option<Type>, inputs: &[NodeId]) -> NodeId {
        let node = self.graph.add(op, ty, inputs);
        self.graph.blocks[block].chain.push(node);
        node
    }

    fn define(&mut self, name: &'a str, node: NodeId) -> Parsed<()> {
        self.names.insert(name, node).map_or(Ok(()), |_| Err(format!("{name} is defined twice")))
    }

    fn input(&mut self, text: &str) -> Parsed<NodeId> {
        let nan = || u64::from_str_radix(text.strip_prefix("nan.")?, 16).ok();
        // An integer that is too large must not pass for a float.
        let float = || text.parse().ok().filter(|_| text.contains(['.', 'e', 'f'])).map(f64::to_bits);
        if let Some(&node) = self.names.get(text) {
            Ok(node)
        } else if let Ok(value) = text.parse() {
            Ok(self.graph.int(value))
        } else if let Ok(value) = text.parse() {
            Ok(self.graph.bool(value))
        } else if let Some(bits) = nan().or_else(float) {
            Ok(self.graph.constant(bits as i64, Type::F64))
        } else {
            Err(format!("`{text}` is neither a constant nor a node defined above"))
        }
    }
}

/// `n3` or `n3: f64`
fn definition(text: &str) -> Parsed<(&str, Option<Type>)> {
    let (name, ty) = text.split_once(':').map_or((text.trim(), None), |(name, ty)| (name.trim(), Some(ty.trim())));
    if name.strip_prefix('n').is_none_or(|digits| digits.parse::<u32>().is_err()) {
        return Err(format!("expected a node such as `n1`, found `{name}`"));
    }
    Ok((name, ty.map(|ty| Type::named(ty).ok_or_else(|| format!("no type is named `{ty}`"))).transpose()?))
}

/// What is before a list in parentheses, its items, and what is after it.
fn split_list(text: &str) -> Parsed<(&str, Vec<&str>, &str)> {
    let Some((head, rest)) = text.split_once('(') else { return Ok((text.trim(), Vec::new(), "")) };
    let (list, tail) = rest.split_once(')').ok_or("expected `)`")?;
    Ok((head.trim(), items(list).collect(), tail.trim()))
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.trim().split_terminator(',').map(str::trim)
}
