//! Names for the addresses and the exits in generated code, which lead back to lines of PHP.

use std::collections::{BTreeMap, HashMap};

use jitlab_bytecode::Pc;
use jitlab_jit::Unit;
use jitlab_vm::Function;

/// Smaller numbers are not taken for addresses.
const LOWEST_ADDRESS: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct Names {
    /// Each linked function, by the address of its first instruction.
    code: BTreeMap<u64, &'static Function>,
    functions: HashMap<u64, &'static Function>,
}

impl Names {
    /// Takes in the functions that have been linked since the last region.
    pub(crate) fn update(&mut self, unit: &Unit) {
        for &function in &unit.vm().linked_functions()[self.code.len()..] {
            self.code.insert(function.linked().ops.as_ptr() as u64, function);
            self.functions.insert(function.address() as u64, function);
        }
    }

    /// An instruction of the bytecode, a PHP function, or a symbol of the engine.
    pub(super) fn address(&self, address: u64) -> Option<String> {
        if address < LOWEST_ADDRESS {
            return None;
        }
        let function = || self.functions.get(&address).map(|function| format!("function {}", name_of(function)));
        self.instruction(address).or_else(function).or_else(|| symbol(address))
    }

    /// Where the interpreter goes on when the code returns `status`, if that is one of the region's exits.
    pub(super) fn exit(&self, unit: &Unit, status: u64) -> Option<String> {
        let op = unit.exit_instruction(status)?;
        Some(format!("exit to {}", self.instruction(std::ptr::from_ref(op) as u64)?))
    }

    pub(super) fn instruction(&self, address: u64) -> Option<String> {
        let (&start, function) = self.code.range(..=address).next_back()?;
        let linked = function.linked();
        let (offset, size) = ((address - start) as usize, size_of_val(&linked.ops[0]));
        let pc = Pc::try_from(offset / size).ok().filter(|_| offset % size == 0)?;
        let instr = linked.bytecode.code.get(pc as usize)?;
        let code = crate::render::text::shortened(&linked.bytecode.display_instr(instr).to_string(), 60);
        Some(format!("{} line {}: {code}", name_of(function), instr.line))
    }
}

pub(crate) fn name_of(function: &Function) -> String {
    crate::render::text::printable(&crate::engine::name_of(function))
}

fn symbol(address: u64) -> Option<String> {
    let mut found = None;
    // It expects a return address, and looks one byte back. The last answer is the function that others are inlined in.
    backtrace::resolve(std::ptr::without_provenance_mut(address.checked_add(1)? as usize), |symbol| {
        found = symbol.name().map(|name| format!("{name:#}"));
    });
    found
}
