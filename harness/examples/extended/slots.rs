//! The simplest back end there is: every value has a slot on the stack, and registers live for one instruction.

use dynasmrt::x64::{Rq, Rx, X64Relocation};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, VecAssembler, dynasm};
use jitlab::backend::Backend;
use jitlab::backend::lir::*;

const ARGUMENT_REGISTERS: [Rq; 6] = [Rq::RDI, Rq::RSI, Rq::RDX, Rq::RCX, Rq::R8, Rq::R9];
const FLOAT_REGISTERS: [Rx; 8] = [Rx::XMM0, Rx::XMM1, Rx::XMM2, Rx::XMM3, Rx::XMM4, Rx::XMM5, Rx::XMM6, Rx::XMM7];

pub struct Slots;

impl Backend for Slots {
    fn compile(&mut self, function: &Function) -> Result<Vec<u8>, String> {
        let mut asm = VecAssembler::new(0);
        let blocks = function.blocks.iter().map(|_| asm.new_dynamic_label()).collect();
        let exits = function.exits.iter().map(|_| asm.new_dynamic_label()).collect();
        let mut emitter = Emitter { asm, function, blocks, exits };
        emitter.function();
        emitter.asm.finalize().map_err(|error| error.to_string())
    }
}

struct Emitter<'a> {
    asm: VecAssembler<X64Relocation>,
    function: &'a Function,
    blocks: Vec<DynamicLabel>,
    exits: Vec<DynamicLabel>,
}

macro_rules! emit {
    ($self:ident; $($code:tt)*) => { dynasm!($self.asm; .arch x64; $($code)*) };
}

fn slot(value: Value) -> i32 {
    -8 * (value.index() as i32 + 1)
}

impl Emitter<'_> {
    fn function(&mut self) {
        let function = self.function;
        emit!(self; push rbp; mov rbp, rsp; sub rsp, 8 * function.value_types.len().next_multiple_of(2) as i32);
        for (&param, register) in function.block(Function::ENTRY).params.iter().zip(ARGUMENT_REGISTERS) {
            emit!(self; mov [rbp + slot(param)], Rq(register));
        }
        for block in function.reverse_postorder() {
            emit!(self; =>self.blocks[block.index()]);
            for Inst { result, op } in &function.block(block).insts {
                self.compute(op);
                result.inspect(|&result| emit!(self; mov [rbp + slot(result)], rax));
            }
            self.end(&function.block(block).terminator);
        }
        for (index, exit) in function.exits.iter().enumerate() {
            emit!(self; =>self.exits[index]; mov rcx, QWORD function.exit_buffer as i64);
            for (place, &value) in (0..).zip(&exit.values) {
                emit!(self; push QWORD [rbp + slot(value)]; pop QWORD [rcx + 8 * place]);
            }
            emit!(self; mov eax, exit.status as i32; leave; ret);
        }
    }

    /// Leaves the result's bits in `rax`.
    fn compute(&mut self, op: &Op) {
        for ((value, register), float) in op.operands().zip([Rq::RAX, Rq::RCX, Rq::RDX]).zip(FLOAT_REGISTERS) {
            emit!(self; mov Rq(register), [rbp + slot(value)]; movq Rx(float), Rq(register));
        }
        match *op {
            Op::Int(int) => emit!(self; mov rax, QWORD int),
            Op::Float(bits) => emit!(self; mov rax, QWORD bits as i64),
            Op::Bool(truth) => emit!(self; mov eax, truth.into()),
            Op::IntBinary(op, ..) => self.on_ints(op),
            Op::FloatBinary(op, ..) => self.on_floats(op),
            Op::Unary(op, _) => self.unary(op),
            Op::IntCompare(condition, ..) => self.compare_ints(condition),
            Op::FloatCompare(condition, ..) => self.compare_floats(condition),
            Op::Checked(op, _, _, exit) => emit!(self; ;self.checked(op); jo =>self.exits[exit.index()]),
            Op::Overflows(op, ..) => emit!(self; ;self.checked(op); seto al; movzx eax, al),
            Op::Select { .. } => emit!(self; test eax, eax; mov rax, rdx; cmovnz rax, rcx),
            Op::Load(Memory { width, offset, .. }) => match width {
                Width::U8 => emit!(self; movzx eax, BYTE [rax + offset]),
                Width::U16 => emit!(self; movzx eax, WORD [rax + offset]),
                Width::U32 => emit!(self; mov eax, [rax + offset]),
                Width::I64 | Width::F64 => emit!(self; mov rax, [rax + offset]),
            },
            Op::Store(Memory { width, offset, .. }, _) => match width {
                Width::U8 => emit!(self; mov [rax + offset], cl),
                Width::U16 => emit!(self; mov [rax + offset], cx),
                Width::U32 => emit!(self; mov [rax + offset], ecx),
                Width::I64 | Width::F64 => emit!(self; mov [rax + offset], rcx),
            },
            Op::Call(ref call) => self.call(call),
            Op::Guard { expected, exit, .. } => emit!(self; cmp eax, expected.into(); jne =>self.exits[exit.index()]),
        }
    }

    fn on_ints(&mut self, op: IntOp) {
        match op {
            IntOp::Add => self.checked(CheckedOp::Add),
            IntOp::Sub => self.checked(CheckedOp::Sub),
            IntOp::Mul => self.checked(CheckedOp::Mul),
            IntOp::Div => emit!(self; cqo; idiv rcx),
            IntOp::Rem => emit!(self; cqo; idiv rcx; mov rax, rdx),
            IntOp::And => emit!(self; and rax, rcx),
            IntOp::Or => emit!(self; or rax, rcx),
            IntOp::Xor => emit!(self; xor rax, rcx),
            IntOp::Shl => emit!(self; shl rax, cl),
            IntOp::ShrSigned => emit!(self; sar rax, cl),
            IntOp::ShrUnsigned => emit!(self; shr rax, cl),
        }
    }

    fn checked(&mut self, op: CheckedOp) {
        match op {
            CheckedOp::Add => emit!(self; add rax, rcx),
            CheckedOp::Sub => emit!(self; sub rax, rcx),
            CheckedOp::Mul => emit!(self; imul rax, rcx),
        }
    }

    fn on_floats(&mut self, op: FloatOp) {
        match op {
            FloatOp::Add => emit!(self; addsd xmm0, xmm1),
            FloatOp::Sub => emit!(self; subsd xmm0, xmm1),
            FloatOp::Mul => emit!(self; mulsd xmm0, xmm1),
            FloatOp::Div => emit!(self; divsd xmm0, xmm1),
        }
        emit!(self; movq rax, xmm0);
    }

    fn unary(&mut self, op: UnaryOp) {
        match op {
            UnaryOp::Not => emit!(self; xor eax, 1),
            UnaryOp::BoolToInt | UnaryOp::FloatFromBits | UnaryOp::FloatToBits => {}
            UnaryOp::IntToFloat => emit!(self; cvtsi2sd xmm0, rax; movq rax, xmm0),
            UnaryOp::FloatToInt => emit!(self; cvttsd2si rax, xmm0),
            UnaryOp::Abs => emit!(self; btr rax, 63),
            UnaryOp::Sqrt => emit!(self; sqrtsd xmm0, xmm0; movq rax, xmm0),
            UnaryOp::Floor => emit!(self; roundsd xmm0, xmm0, 9; movq rax, xmm0),
            UnaryOp::Ceil => emit!(self; roundsd xmm0, xmm0, 10; movq rax, xmm0),
        }
    }

    fn compare_ints(&mut self, condition: IntCondition) {
        emit!(self; cmp rax, rcx; mov eax, 0);
        match condition {
            IntCondition::Equal => emit!(self; sete al),
            IntCondition::NotEqual => emit!(self; setne al),
            IntCondition::Less => emit!(self; setl al),
            IntCondition::LessOrEqual => emit!(self; setle al),
            IntCondition::Below => emit!(self; setb al),
            IntCondition::BelowOrEqual => emit!(self; setbe al),
        }
    }

    fn compare_floats(&mut self, condition: FloatCondition) {
        let predicate = match condition {
            FloatCondition::Equal => 0,
            FloatCondition::Less => 1,
            FloatCondition::LessOrEqual => 2,
            FloatCondition::NotEqual => 4,
        };
        emit!(self; cmpsd xmm0, xmm1, predicate; movq rax, xmm0; and eax, 1);
    }

    fn call(&mut self, call: &Call) {
        let (floats, ints): (Vec<Value>, _) = call.args.iter().partition(|&&it| self.function.type_of(it) == Type::F64);
        ints.into_iter().zip(ARGUMENT_REGISTERS).for_each(|(it, to)| emit!(self; mov Rq(to), [rbp + slot(it)]));
        floats.into_iter().zip(FLOAT_REGISTERS).for_each(|(it, to)| emit!(self; movsd Rx(to), [rbp + slot(it)]));
        if let Callee::Address(address) = call.callee {
            emit!(self; mov rax, QWORD address as i64);
        }
        emit!(self; call rax);
        if call.returns == Some(Type::F64) {
            emit!(self; movq rax, xmm0);
        }
    }

    fn end(&mut self, terminator: &Terminator) {
        terminator.operand().inspect(|&value| emit!(self; mov rax, [rbp + slot(value)]));
        let edges = match terminator {
            Terminator::Jump(edge) => vec![edge],
            Terminator::Branch(_, [if_true, if_false]) => vec![if_false, if_true],
            Terminator::Switch(_, edges) => edges.iter().collect(),
            Terminator::Return(_) => return emit!(self; leave; ret),
            Terminator::Exit(exit) => return emit!(self; jmp =>self.exits[exit.index()]),
            Terminator::Unreachable => return emit!(self; ud2),
        };
        for (index, edge) in edges.iter().enumerate() {
            if index + 1 < edges.len() {
                emit!(self; cmp rax, index as i32; jne >next);
            }
            // Through the stack, since an argument may be one of the parameters.
            edge.args.iter().for_each(|&arg| emit!(self; push QWORD [rbp + slot(arg)]));
            self.function.block(edge.block).params.iter().rev().for_each(|&it| emit!(self; pop QWORD [rbp + slot(it)]));
            emit!(self; jmp =>self.blocks[edge.block.index()]; next:);
        }
    }
}
