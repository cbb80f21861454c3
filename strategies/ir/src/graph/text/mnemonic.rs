//! The name of each operation, with what it carries after dots: `add`, `load.u8.c1+8`, `guard.true.exit3`.

use crate::graph::{Access, Op, Relation};
use jitlab_lir::{AliasClass, AliasSet, CheckedOp, FloatCondition, FloatOp, IntOp, UnaryOp, Width};
use std::fmt::{self, Display, Formatter};

#[derive(Clone, Copy)]
pub struct Mnemonic(pub Op);

impl Display for Mnemonic {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let memory = |Access { width, class, offset }| format!("{width}.c{}{offset:+}", class.0);
        let name = match self.0 {
            Op::Int(op) | Op::Divide(op) => format!("{op:?}"),
            Op::Float(op) => op.to_string(),
            Op::Unary(op) => format!("{op:?}"),
            Op::Compare(relation) => format!("{relation:?}"),
            Op::FloatCompare(condition) => format!("f{condition:?}"),
            Op::Overflows(op) => format!("overflows.{op}"),
            Op::Parameter(index) => format!("parameter.{index}"),
            Op::Checked { op, status } => format!("checked.{op}.exit{status}"),
            Op::Load(access) => format!("load.{}", memory(access)),
            Op::Store(access) => format!("store.{}", memory(access)),
            Op::Call { pure: true, .. } => "call.pure".to_owned(),
            Op::Call { writes: AliasSet::ALL, .. } => "call.all".to_owned(),
            Op::Call { writes, .. } => {
                writes.classes().fold("call".to_owned(), |name, class| format!("{name}.c{}", class.0))
            }
            Op::Guard { expected, status } => format!("guard.{expected}.exit{status}"),
            Op::Exit { status } => format!("exit{status}"),
            op => format!("{op:?}"),
        };
        f.write_str(&name.to_lowercase())
    }
}

/// The operations that carry nothing, by name.
pub fn plain_operations() -> impl Iterator<Item = (String, Op)> {
    let int = |op| if matches!(op, IntOp::Div | IntOp::Rem) { Op::Divide(op) } else { Op::Int(op) };
    (IntOp::ALL.iter().copied().map(int))
        .chain(FloatOp::ALL.iter().copied().map(Op::Float))
        .chain(UnaryOp::ALL.iter().copied().map(Op::Unary))
        .chain([Relation::Equal, Relation::Less, Relation::Below].map(Op::Compare))
        .chain(FloatCondition::ALL.iter().copied().map(Op::FloatCompare))
        .chain(CheckedOp::ALL.iter().copied().map(Op::Overflows))
        .chain([Op::MulHigh, Op::Select, Op::Jump, Op::Branch, Op::Switch, Op::Return, Op::Unreachable])
        .map(|op| (Mnemonic(op).to_string(), op))
}

/// Reads the name of any of the others.
pub fn parse_with_details(name: &str) -> Option<Op> {
    let status = |text: &str| text.strip_prefix("exit")?.parse().ok();
    let class = |text: &str| text.strip_prefix('c')?.parse().ok().filter(|&n| n < AliasClass::COUNT).map(AliasClass);
    let access = |width, place: &str| {
        let (class_name, offset) = place.split_at(place.find(['+', '-'])?);
        Some(Access { width: Width::named(width)?, class: class(class_name)?, offset: offset.parse().ok()? })
    };
    Some(match *name.split('.').collect::<Vec<_>>() {
        ["parameter", index] => Op::Parameter(index.parse().ok()?),
        ["checked", op, exit] => Op::Checked { op: CheckedOp::named(op)?, status: status(exit)? },
        ["guard", expected, exit] => Op::Guard { expected: expected.parse().ok()?, status: status(exit)? },
        ["load", width, place] => Op::Load(access(width, place)?),
        ["store", width, place] => Op::Store(access(width, place)?),
        ["call", "pure"] => Op::Call { writes: AliasSet::NONE, pure: true },
        ["call", "all"] => Op::Call { writes: AliasSet::ALL, pure: false },
        ["call", ref classes @ ..] => {
            let writes = classes.iter().try_fold(AliasSet::NONE, |set, name| Some(set.with(class(name)?)))?;
            Op::Call { writes, pure: false }
        }
        [exit] => Op::Exit { status: status(exit)? },
        _ => return None,
    })
}
