//! The shape of a region's control flow: an order to lower it in, its loops, and which variables are live.

use std::rc::Rc;

use jitlab_bytecode::{Function, FunctionFlags, Opcode, Operand, Pc, Role};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Region;

/// Variables past this many always count as live.
const TRACKED: u32 = u128::BITS;

pub struct Loop {
    /// Whether it can be entered other than through its header.
    pub is_irreducible: bool,
    /// Its instructions, in the order of lowering.
    pub body: Vec<Pc>,
    /// The slots, from the frame's start, that its instructions plainly write.
    pub written: FxHashSet<u32>,
}

pub struct Flow {
    pub region: Rc<Region>,
    /// Reverse postorder.
    pub order: Vec<Pc>,
    rank: Vec<u32>,
    pub loops: FxHashMap<Pc, Loop>,
    live: Vec<u128>,
}

impl Flow {
    pub fn of(region: Rc<Region>) -> Self {
        let code = region.linked().bytecode;
        let order = reverse_postorder(&region);
        let mut rank = vec![u32::MAX; code.code.len()];
        (0..).zip(&order).for_each(|(index, &pc)| rank[pc as usize] = index);
        // A hook can read any variable, as can PHP code if they are dynamic.
        let is_exposed =
            code.flags.contains(FunctionFlags::DYNAMIC_VARIABLES) || region.linked().has_hooked_instruction();
        let live = if is_exposed { vec![u128::MAX; code.code.len()] } else { liveness(code) };
        let mut flow = Self { region, order, rank, loops: FxHashMap::default(), live };
        flow.find_loops(code);
        flow
    }

    pub fn is_loop_header(&self, pc: Pc) -> bool {
        self.loops.contains_key(&pc)
    }

    pub fn goes_back(&self, from: Pc, to: Pc) -> bool {
        self.rank[to as usize] <= self.rank[from as usize]
    }

    /// Whether anything may read the variable's value from `pc` on.
    pub fn is_live(&self, variable: u32, pc: Pc) -> bool {
        variable >= TRACKED || self.live[pc as usize] >> variable & 1 != 0
    }

    fn find_loops(&mut self, code: &Function) {
        let mut predecessors = vec![Vec::new(); code.code.len()];
        for &pc in &self.order {
            code.successors(pc).for_each(|next| predecessors[next as usize].push(pc));
        }
        for &header in &self.order {
            let mut work: Vec<Pc> =
                predecessors[header as usize].iter().copied().filter(|&pc| self.goes_back(pc, header)).collect();
            if work.is_empty() {
                continue;
            }
            let mut body = FxHashSet::from_iter([header]);
            while let Some(pc) = work.pop() {
                if body.insert(pc) {
                    work.extend(&predecessors[pc as usize]);
                }
            }
            let is_irreducible = header != self.region.first() && body.contains(&self.region.first());
            let written = body.iter().filter_map(|&pc| written_slot(code, pc)).collect();
            let mut body = Vec::from_iter(body);
            body.sort_unstable_by_key(|&pc| self.rank[pc as usize]);
            self.loops.insert(header, Loop { is_irreducible, body, written });
        }
    }
}

fn written_slot(code: &Function, pc: Pc) -> Option<u32> {
    let instr = &code.code[pc as usize];
    match (instr.op, instr.dst) {
        (Opcode::Update, _) => code.slot(instr.a),
        (_, Operand::Var(_)) => code.slot(instr.dst),
        _ => None,
    }
}

fn reverse_postorder(region: &Region) -> Vec<Pc> {
    let code = region.linked().bytecode;
    let (mut order, mut seen) = (Vec::new(), vec![false; code.code.len()]);
    // A jump's target is visited first, so that what falls through comes first in the order.
    let successors =
        |pc| code.successors(pc).filter(|&next| region.includes(next)).collect::<smallvec::SmallVec<[Pc; 2]>>();
    let mut stack = vec![(region.first(), successors(region.first()))];
    seen[region.first() as usize] = true;
    while let Some((pc, rest)) = stack.last_mut() {
        match rest.pop() {
            Some(next) if std::mem::replace(&mut seen[next as usize], true) => {}
            Some(next) => stack.push((next, successors(next))),
            None => {
                order.push(*pc);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

/// Over the whole function, since the interpreter goes on from any exit. Backtraces can always read the parameters.
fn liveness(code: &Function) -> Vec<u128> {
    let bit = |operand| if let Operand::Var(index @ ..TRACKED) = operand { 1_u128 << index } else { 0 };
    let params = (0..code.signature.params.len() as u32).fold(0, |all, index| all | bit(Operand::Var(index)));
    let mut live = vec![params; code.code.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (pc, instr) in code.code.iter().enumerate().rev() {
            let overwrites =
                instr.op.info().roles[0] == Role::Variable && matches!(instr.op, Opcode::Unset | Opcode::LoadCapture);
            let written = bit(instr.dst) | if overwrites { bit(instr.a) } else { 0 };
            let mut before =
                instr.inputs().into_iter().skip(overwrites.into()).fold(params, |all, input| all | bit(input));
            if instr.op.falls_through() {
                before |= live[pc + 1] & !written;
            }
            let others = code
                .handlers_at(pc as Pc)
                .map(|handler| handler.target)
                .chain(instr.op.jumps().then_some(instr.target));
            before = others.fold(before, |all, target| all | live[target as usize]);
            changed |= std::mem::replace(&mut live[pc], before) != before;
        }
    }
    live
}
