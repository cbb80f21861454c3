//! The world of a test program: its memory, exit buffer and callees, the same for the evaluator and for machine code.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use jitlab_lir::{Exit, Function, evaluate, verify};

use super::callees;
use crate::{Code, CodeMemory, LirCodeGen};

const WORDS: usize = 128;
/// Fills the exit buffer before a run.
pub const UNTOUCHED: i64 = 0x5a5a_5a5a_5a5a_5a5a;

type Words = [i64; WORDS];

/// Everything that a run leaves behind.
#[derive(Clone)]
pub struct Observation {
    pub result: i64,
    pub exit_values: Words,
    pub memory: Words,
}

pub fn is_nan(bits: i64) -> bool {
    f64::from_bits(bits as u64).is_nan()
}

impl Observation {
    /// In the exit slots that hold a float, one NaN is as good as another.
    pub fn difference(&self, expected: &Self, is_float: impl Fn(usize) -> bool) -> Option<String> {
        let describe = |what: String, actual: i64, expected: i64| {
            (actual != expected).then(|| format!("{what} is {actual:#x}, but should be {expected:#x}"))
        };
        let exit_value = |slot: usize| {
            let actual = self.exit_values[slot];
            let expected = expected.exit_values[slot];
            let both_nan = is_float(slot) && is_nan(actual) && is_nan(expected);
            if both_nan { None } else { describe(format!("exit value {slot}"), actual, expected) }
        };
        let word = |index: usize| describe(format!("mem[{}]", index * 8), self.memory[index], expected.memory[index]);
        describe("the result".into(), self.result, expected.result)
            .or_else(|| (0..WORDS).find_map(exit_value))
            .or_else(|| (0..WORDS).find_map(word))
    }
}

/// Runs only the cases and generated programs, which stay inside its memory and call its callees as they are declared.
pub struct Sandbox {
    memory: Box<Cell<Words>>,
    exit_buffer: Box<Cell<Words>>,
    code: CodeMemory,
    /// The addresses that a program may embed, by name.
    pub symbols: Vec<(&'static str, *const u8)>,
}

impl Sandbox {
    pub fn new() -> Self {
        let mut code = CodeMemory::new(1 << 30).expect("code memory can be mapped");
        let memory = Box::new(Cell::new([0; WORDS]));
        let mut symbols = callees::all().to_vec();
        symbols.push((
            "successor",
            code.install(callees::SUCCESSOR_CODE.to_vec().into()).expect("the memory is empty").entry,
        ));
        symbols.push(("mem", memory.as_ptr().cast_const().cast()));
        Self { memory, exit_buffer: Box::new(Cell::new([0; WORDS])), code, symbols }
    }

    pub fn address(&self, name: &str) -> i64 {
        self.symbols.iter().find(|symbol| symbol.0 == name).unwrap_or_else(|| panic!("no symbol is `{name}`")).1 as i64
    }

    pub fn exit_buffer(&self) -> u64 {
        self.exit_buffer.as_ptr() as u64
    }

    pub fn compile(&mut self, backend: &mut dyn LirCodeGen, function: &Function) -> Code {
        verify(function).unwrap_or_else(|error| panic!("{function}\n{error}"));
        let code = catch_unwind(AssertUnwindSafe(|| backend.compile(function, self.code.reach())))
            .unwrap_or_else(|_| panic!("{function}\nthe back end panicked"))
            .unwrap_or_else(|error| panic!("{function}\nthe back end failed: {error}"));
        self.code.install(code).expect("the memory has room")
    }

    pub fn evaluate(&mut self, function: &Function, args: &[i64]) -> (Observation, Option<Exit>) {
        verify(function).unwrap_or_else(|error| panic!("{function}\n{error}"));
        self.reset();
        // SAFETY: test programs stay inside the sandbox.
        let outcome = unsafe { evaluate(function, args) }.unwrap_or_else(|trap| panic!("{function}\n{trap}"));
        (self.observe(outcome.result), outcome.exit)
    }

    pub fn run(&mut self, code: Code, args: &[i64]) -> Observation {
        self.reset();
        let mut registers = [UNTOUCHED; 6];
        registers[..args.len()].copy_from_slice(args);
        let mut damage = 0;
        // SAFETY: the code is a test program, compiled. That it is compiled rightly is what is being tested.
        let result = unsafe { call_watching_registers(code.entry, &registers, &mut damage) };
        assert_eq!(damage, 0, "the code changed a callee-saved register");
        self.observe(result)
    }

    /// Byte `i` of the memory starts as `0x80 + i`, so that a wrong offset, width or sign shows.
    fn reset(&mut self) {
        let word = |index| i64::from_le_bytes(std::array::from_fn(|byte| (0x80 + index * 8 + byte) as u8));
        self.memory.set(std::array::from_fn(word));
        self.exit_buffer.set([UNTOUCHED; WORDS]);
    }

    fn observe(&self, result: i64) -> Observation {
        Observation { result, exit_values: self.exit_buffer.get(), memory: self.memory.get() }
    }
}

/// Calls `entry`, and adds to `damage` the bits that it changed in callee-saved registers.
// SAFETY: it saves and restores what System V asks it to, and seven pushes leave the stack aligned for the call.
#[unsafe(naked)]
unsafe extern "C" fn call_watching_registers(entry: *const u8, args: &[i64; 6], damage: &mut u64) -> i64 {
    std::arch::naked_asm!(
        ".irp register, rbx, rbp, r12, r13, r14, r15",
        "push \\register",
        "mov \\register, -0xc0de",
        ".endr",
        "push rdx",
        "mov rax, rdi",
        "mov r10, rsi",
        ".irp register, rdi, rsi, rdx, rcx, r8, r9",
        "mov \\register, [r10]",
        "add r10, 8",
        ".endr",
        "call rax",
        "pop rdx",
        ".irp register, r15, r14, r13, r12, rbp, rbx",
        "xor \\register, -0xc0de",
        "or [rdx], \\register",
        "pop \\register",
        ".endr",
        "ret",
    )
}
