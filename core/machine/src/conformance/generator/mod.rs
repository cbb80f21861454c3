//! Seeded random programs that always end and never do anything undefined.
//!
//! A program is a nest of statements. Each takes its operands from the values that dominate it, and adds to them.

mod control;
mod straight_line;

use fastrand::Rng;
use jitlab_lir::{Block, Exit, Function, Op, Terminator, Type, Value};

use super::sandbox::Sandbox;

pub struct Program {
    pub function: Function,
    /// Lists of arguments to run it with.
    pub inputs: Vec<Vec<i64>>,
}

const EDGE_INTS: &[i64] = &[0, 1, -1, 2, 8, 63, 64, 255, 1 << 31, -1 << 31, (1 << 32) - 1, 1 << 32, i64::MIN, i64::MAX];
const EDGE_FLOATS: &[f64] = &[0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 1e300, 5e-324, 9.3e18, f64::INFINITY, f64::NAN];

pub fn generate(seed: u64, sandbox: &Sandbox) -> Program {
    let mut rng = Rng::with_seed(seed);
    let input = |_| vec![sandbox.address("mem"), random_int(&mut rng), random_int(&mut rng), rng.i64(-9..10)];
    let inputs = (0..8).map(input).collect();

    let mut function =
        Function { name: format!("seed {seed}"), exit_buffer: sandbox.exit_buffer(), ..Default::default() };
    let block = function.add_block(false);
    let memory = function.add_param(block, Type::I64);
    let scope = (0..3).map(|_| function.add_param(block, Type::I64)).collect();
    let budget = rng.u32(5..120);
    let reach = [4, 12, 60][rng.usize(..3)];
    let mut generator = Generator { rng, sandbox, function, block, memory, scope, open_exit: None, budget, reach };
    while generator.budget > 0 {
        generator.statement(0);
    }
    let exit = generator.new_exit(reach);
    generator.terminate(Terminator::Exit(exit));
    Program { function: generator.function, inputs }
}

fn random_int(rng: &mut Rng) -> i64 {
    match rng.u8(..4) {
        0 => EDGE_INTS[rng.usize(..EDGE_INTS.len())],
        1 => rng.i64(..),
        _ => rng.i64(-20..200),
    }
}

struct Generator<'a> {
    rng: Rng,
    sandbox: &'a Sandbox,
    function: Function,
    /// Where instructions go.
    block: Block,
    memory: Value,
    /// Values that dominate `block`. No address is among them, so a seed computes the same numbers in every process.
    scope: Vec<Value>,
    /// An exit whose values are all in scope, so that it can be shared.
    open_exit: Option<Exit>,
    /// How many more statements to write.
    budget: u32,
    /// How far back operands are looked for, and so how many values are live at once.
    reach: usize,
}

impl Generator<'_> {
    fn statement(&mut self, depth: u32) {
        self.budget = self.budget.saturating_sub(1);
        if depth < 3 && self.chance(20) { self.control_statement(depth + 1) } else { self.straight_line_statement() }
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn one_of<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    fn emit(&mut self, op: Op) -> Value {
        self.function.append(self.block, op).expect("the operation has a result")
    }

    fn effect(&mut self, op: Op) {
        self.function.append(self.block, op);
    }

    fn terminate(&mut self, terminator: Terminator) {
        self.function.block_mut(self.block).terminator = terminator;
    }

    fn any_type(&mut self) -> Type {
        self.one_of(&[Type::I64, Type::I64, Type::I64, Type::F64, Type::F64, Type::Bool])
    }

    /// A value in scope, or now and then a new constant.
    fn pick(&mut self, ty: Type) -> Value {
        let of_type = self.scope.iter().rev().copied().filter(|&value| self.function.type_of(value) == ty);
        let candidates: Vec<_> = of_type.take(self.reach).collect();
        if !candidates.is_empty() && self.chance(85) {
            return self.one_of(&candidates);
        }
        let constant = match ty {
            Type::I64 => Op::Int(random_int(&mut self.rng)),
            Type::F64 if self.chance(30) => Op::Float(self.one_of(EDGE_FLOATS).to_bits()),
            Type::F64 => Op::Float((self.rng.f64() * 200.0 - 100.0).to_bits()),
            Type::Bool => Op::Bool(self.rng.bool()),
        };
        self.emit(constant)
    }

    fn pick_all(&mut self, types: &[Type]) -> Vec<Value> {
        types.iter().map(|&ty| self.pick(ty)).collect()
    }

    /// An exit with `count` values: the newest in scope, and a few from anywhere.
    fn new_exit(&mut self, count: usize) -> Exit {
        let mut values: Vec<_> = self.scope.iter().rev().take(count).copied().collect();
        let types: Vec<_> = (0..self.rng.u8(..4)).map(|_| self.any_type()).collect();
        values.extend(self.pick_all(&types));
        self.function.add_exit(self.function.exits.len() as u32 + 1, values)
    }

    fn side_exit(&mut self) -> Exit {
        if let Some(exit) = self.open_exit
            && self.chance(30)
        {
            return exit;
        }
        let count = self.rng.usize(..6);
        let exit = self.new_exit(count);
        *self.open_exit.insert(exit)
    }
}
