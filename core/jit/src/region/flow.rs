//! The shape of a region's control flow: an order to lower it in, its loops, and which variables are live.

use std::rc::Rc;

use jitlab_bytecode::{Effects, Function, FunctionFlags, Operand, Pc};
use jitlab_graph::{Graph, Ranking, for_each_loop, reverse_postorder};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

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
    ranking: Ranking,
    pub loops: FxHashMap<Pc, Loop>,
    live: Vec<u128>,
}

impl Flow {
    pub fn of(region: Rc<Region>) -> Self {
        let code = region.linked().bytecode;
        let graph = Instructions { region: &region, code };
        let order = reverse_postorder(&graph);
        let ranking = Ranking::new(&graph, &order);
        let loops = find_loops(code, &order, &ranking);
        // A hook can read any variable, as can PHP code if they are dynamic.
        let is_exposed =
            code.flags.contains(FunctionFlags::DYNAMIC_VARIABLES) || region.linked().has_hooked_instruction();
        let live = if is_exposed { vec![u128::MAX; code.code.len()] } else { liveness(code) };
        Self { region, order, ranking, loops, live }
    }

    pub fn is_loop_header(&self, pc: Pc) -> bool {
        self.loops.contains_key(&pc)
    }

    pub fn goes_back(&self, from: Pc, to: Pc) -> bool {
        self.ranking.rank(to) <= self.ranking.rank(from)
    }

    /// Whether anything may read the variable's value from `pc` on.
    pub fn is_live(&self, variable: u32, pc: Pc) -> bool {
        variable >= TRACKED || self.live[pc as usize] >> variable & 1 != 0
    }
}

/// A region as a graph whose nodes are single instructions.
struct Instructions<'a> {
    region: &'a Region,
    code: &'a Function,
}

impl Graph for Instructions<'_> {
    type Node = Pc;

    fn node_count(&self) -> usize {
        self.code.code.len()
    }

    fn entry(&self) -> Pc {
        self.region.first()
    }

    /// What falls through is first, and so comes before a jump's target in the order.
    fn successors(&self, pc: Pc) -> impl DoubleEndedIterator<Item = Pc> {
        let included = self.code.successors(pc).filter(|&next| self.region.includes(next));
        included.collect::<SmallVec<[Pc; 2]>>().into_iter()
    }
}

fn find_loops(code: &Function, order: &[Pc], ranking: &Ranking) -> FxHashMap<Pc, Loop> {
    let mut loops = FxHashMap::default();
    for_each_loop(&ranking.predecessors, |found| {
        let mut body: Vec<Pc> = found.body.iter().map(|rank| order[rank.index()]).collect();
        body.sort_unstable_by_key(|&pc| ranking.rank(pc));
        let written = body.iter().filter_map(|&pc| written_slot(code, pc)).collect();
        loops.insert(order[found.header.index()], Loop { is_irreducible: found.is_irreducible, body, written });
    });
    loops
}

fn written_slot(code: &Function, pc: Pc) -> Option<u32> {
    let instr = &code.code[pc as usize];
    let updates_variable = instr.op.has(Effects::UPDATES) && !instr.op.has(Effects::ELEMENT | Effects::PROPERTY);
    match instr.dst {
        _ if updates_variable => code.slot(instr.a),
        Operand::Var(_) => code.slot(instr.dst),
        _ => None,
    }
}

/// Over the whole function, since the interpreter goes on from any exit. Backtraces can always read the parameters.
fn liveness(code: &Function) -> Vec<u128> {
    let bit = |operand| if let Operand::Var(index @ ..TRACKED) = operand { 1_u128 << index } else { 0 };
    let params = (0..code.signature.params.len() as u32).fold(0, |all, index| all | bit(Operand::Var(index)));
    let mut live = vec![params; code.code.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (pc, instr) in code.code.iter().enumerate().rev() {
            let overwrites = instr.op.has(Effects::OVERWRITES);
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
