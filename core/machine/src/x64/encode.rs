//! The encodings of instructions. Registers and offsets are known by now, so each takes its shortest form.

use super::assembler::{Assembler, Label};
use super::{Alu, RAX, RSP, is_float};
use crate::Register;
use jitlab_lir::Width;

/// What the ModRM byte can name: a register or memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Register(Register),
    Memory {
        base: Register,
        index: Option<(Register, u8)>,
        displacement: i32,
    },
    /// Data after the code, addressed relative to the instruction.
    Data(Label),
}

impl Place {
    #[inline]
    pub fn at(base: Register, displacement: i32) -> Self {
        Self::Memory { base, index: None, displacement }
    }

    /// The fourth bits of the index and the base: REX's X and B.
    fn high_bits(self) -> u8 {
        match self {
            Self::Register(register) => high_bit(register),
            Self::Memory { base, index, .. } => index.map_or(0, |(index, _)| high_bit(index) << 1) | high_bit(base),
            Self::Data(_) => 0,
        }
    }
}

/// The right side of an integer operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Place(Place),
    Immediate(i32),
}

impl From<Register> for Place {
    #[inline]
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<Register> for Input {
    #[inline]
    fn from(register: Register) -> Self {
        Self::Place(register.into())
    }
}

impl From<i32> for Input {
    #[inline]
    fn from(value: i32) -> Self {
        Self::Immediate(value)
    }
}

/// The middle field of the ModRM byte.
#[derive(Clone, Copy)]
pub enum Field {
    Register(Register),
    /// More bits of the opcode.
    Digit(u8),
}

/// The fixed parts of a VEX instruction.
#[derive(Clone, Copy)]
pub struct Vex {
    /// 0 for none, and then 66, F3 and F2.
    pub prefix: u8,
    /// 1 for 0F, and then 0F38 and 0F3A.
    pub map: u8,
    pub wide: bool,
    pub opcode: u8,
}

impl Vex {
    pub const fn scalar_double(opcode: u8) -> Self {
        Self { prefix: 3, map: 1, wide: false, opcode }
    }

    pub const fn packed_double(opcode: u8) -> Self {
        Self { prefix: 1, ..Self::scalar_double(opcode) }
    }

    pub const fn wide(self) -> Self {
        Self { wide: true, ..self }
    }
}

/// For the second source of a VEX instruction that has none.
pub const UNUSED: Register = RAX;

fn high_bit(register: Register) -> u8 {
    register.0 >> 3 & 1
}

impl Assembler {
    /// An instruction of the original format. `opcode` is the one for `width`.
    #[inline]
    pub fn op(&mut self, width: Width, opcode: &[u8], field: Field, place: Place) {
        self.op_with_immediate(width, opcode, field, place, &[]);
    }

    pub fn op_with_immediate(&mut self, width: Width, opcode: &[u8], field: Field, place: Place, immediate: &[u8]) {
        if width == Width::U16 {
            self.byte(0x66);
        }
        // Without a REX prefix, byte registers 4 to 7 are ah to bh.
        let (middle, names_low_byte) = match field {
            Field::Register(register) => (register.0, register.0 >= 4),
            Field::Digit(digit) => (digit, false),
        };
        let names_low_byte = names_low_byte || matches!(place, Place::Register(Register(4..)));
        let is_wide = matches!(width, Width::I64 | Width::F64);
        let rex = u8::from(is_wide) << 3 | high_bit(Register(middle)) << 2 | place.high_bits();
        if rex != 0 || width == Width::U8 && names_low_byte {
            self.byte(0x40 | rex);
        }
        self.bytes(opcode);
        self.modrm(middle, place, immediate);
    }

    pub fn vex(&mut self, vex: Vex, register: Register, source: Register, place: Place, immediate: &[u8]) {
        let inverted_high_bits = !(high_bit(register) << 2 | place.high_bits()) << 5;
        let last = (!source.0 & 15) << 3 | vex.prefix;
        if vex.map == 1 && !vex.wide && place.high_bits() == 0 {
            self.bytes(&[0xc5, inverted_high_bits & 0x80 | last, vex.opcode]);
        } else {
            self.bytes(&[0xc4, inverted_high_bits | vex.map, u8::from(vex.wide) << 7 | last, vex.opcode]);
        }
        self.modrm(register.0, place, immediate);
    }

    #[inline(always)]
    fn modrm(&mut self, middle: u8, place: Place, immediate: &[u8]) {
        let fields = |high: u8, middle: u8, low: u8| high << 6 | (middle & 7) << 3 | low & 7;
        match place {
            Place::Register(register) => self.byte(fields(3, middle, register.0)),
            Place::Data(label) => {
                self.byte(fields(0, middle, 5));
                self.distance_to(label, immediate.len());
            }
            Place::Memory { base, index, displacement } => {
                // With no displacement, the number of rbp and r13 means "no base".
                let (mode, size) = match displacement {
                    0 if base.0 & 7 != 5 => (0, 0),
                    -128..128 => (1, 1),
                    _ => (2, 4),
                };
                // The number of rsp and r12 means "a SIB byte follows", and as an index rsp means "none".
                if index.is_some() || base.0 & 7 == RSP.0 {
                    let (index, shift) = index.unwrap_or((RSP, 0));
                    self.bytes(&[fields(mode, middle, RSP.0), fields(shift, index.0, base.0)]);
                } else {
                    self.byte(fields(mode, middle, base.0));
                }
                self.bytes(&displacement.to_le_bytes()[..size]);
            }
        }
        self.bytes(immediate);
    }

    /// An instruction whose `opcode` is for bytes, and the next for the other widths, with a register or an immediate.
    fn sized(&mut self, width: Width, opcode: u8, field: Field, place: Place, immediate: Option<i32>) {
        let bytes = immediate.unwrap_or(0).to_le_bytes();
        let size = immediate.map_or(0, |_| width.bytes().min(4));
        self.op_with_immediate(width, &[opcode + u8::from(width != Width::U8)], field, place, &bytes[..size]);
    }

    /// At most one side is memory.
    pub fn alu(&mut self, op: Alu, width: Width, left: Place, right: Input) {
        let digit = op as u8;
        match (left, right) {
            (_, Input::Immediate(small @ -128..128)) if width != Width::U8 => {
                self.op_with_immediate(width, &[0x83], Field::Digit(digit), left, &[small as u8]);
            }
            (_, Input::Immediate(value)) => self.sized(width, 0x80, Field::Digit(digit), left, Some(value)),
            (_, Input::Place(Place::Register(right))) => {
                self.sized(width, 8 * digit, Field::Register(right), left, None)
            }
            (Place::Register(left), Input::Place(right)) => {
                self.sized(width, 8 * digit + 2, Field::Register(left), right, None);
            }
            _ => unreachable!("{op:?} of memory with memory"),
        }
    }

    pub fn test(&mut self, width: Width, left: Place, right: Input) {
        self.register_or_immediate(width, [0x84, 0xf6], left, right);
    }

    pub fn store(&mut self, width: Width, to: Place, value: Input) {
        match value {
            Input::Place(Place::Register(from)) if is_float(from) => {
                self.vex(Vex::scalar_double(0x11), from, UNUSED, to, &[])
            }
            _ => self.register_or_immediate(width, [0x88, 0xc6], to, value),
        }
    }

    fn register_or_immediate(&mut self, width: Width, opcodes: [u8; 2], place: Place, input: Input) {
        match input {
            Input::Place(Place::Register(register)) => {
                self.sized(width, opcodes[0], Field::Register(register), place, None)
            }
            Input::Immediate(value) => self.sized(width, opcodes[1], Field::Digit(0), place, Some(value)),
            Input::Place(_) => unreachable!("two operands in memory"),
        }
    }

    /// Copies eight bytes to a register of either class, and leaves the flags alone.
    pub fn load(&mut self, to: Register, from: Place) {
        match (is_float(to), from) {
            _ if from == Place::Register(to) => {}
            (false, Place::Register(from)) if is_float(from) => {
                self.vex(Vex::packed_double(0x7e).wide(), from, UNUSED, Place::Register(to), &[]);
            }
            (false, _) => self.op(Width::I64, &[0x8b], Field::Register(to), from),
            (true, Place::Register(register)) if is_float(register) => {
                self.vex(Vex::packed_double(0x28), to, UNUSED, from, &[])
            }
            (true, Place::Register(_)) => self.vex(Vex::packed_double(0x6e).wide(), to, UNUSED, from, &[]),
            (true, _) => self.vex(Vex::scalar_double(0x10), to, UNUSED, from, &[]),
        }
    }

    pub fn zero_extend(&mut self, width: Width, to: Register, from: Place) {
        let field = Field::Register(to);
        match (width, from) {
            (Width::U8, Place::Register(_)) => self.op(Width::U8, &[0x0f, 0xb6], field, from),
            (Width::U8, _) => self.op(Width::U32, &[0x0f, 0xb6], field, from),
            (Width::U16, _) => self.op(Width::U32, &[0x0f, 0xb7], field, from),
            (Width::U32, _) => self.op(Width::U32, &[0x8b], field, from),
            (Width::I64 | Width::F64, _) => self.load(to, from),
        }
    }

    /// Leaves the flags alone.
    pub fn load_integer(&mut self, to: Register, value: i64) {
        if let Ok(unsigned) = u32::try_from(value) {
            self.with_register_in_opcode(0xb8, to);
            self.bytes(&unsigned.to_le_bytes());
        } else if let Ok(signed) = i32::try_from(value) {
            self.store(Width::I64, Place::Register(to), Input::Immediate(signed));
        } else {
            self.load_address(to, value);
        }
    }

    /// Always takes eight bytes, so that the code's size does not depend on where things lie.
    pub fn load_address(&mut self, to: Register, address: i64) {
        self.bytes(&[0x48 | high_bit(to), 0xb8 | to.0 & 7]);
        self.bytes(&address.to_le_bytes());
    }

    /// Overwrites the flags. The processor knows that the result does not depend on the old value.
    pub fn clear(&mut self, register: Register) {
        let place = Place::Register(register);
        if is_float(register) {
            self.vex(Vex::packed_double(0x57), register, register, place, &[]);
        } else {
            self.alu(Alu::Xor, Width::U32, place, Input::Place(place));
        }
    }

    pub fn lea(&mut self, to: Register, address: Place) {
        self.op(Width::I64, &[0x8d], Field::Register(to), address);
    }

    pub fn push(&mut self, register: Register) {
        self.with_register_in_opcode(0x50, register);
    }

    /// Extends the sign of `value` to a word.
    pub fn push_immediate(&mut self, value: i32) {
        self.byte(0x68);
        self.bytes(&value.to_le_bytes());
    }

    pub fn pop(&mut self, register: Register) {
        self.with_register_in_opcode(0x58, register);
    }

    fn with_register_in_opcode(&mut self, opcode: u8, register: Register) {
        if high_bit(register) != 0 {
            self.byte(0x41);
        }
        self.byte(opcode | register.0 & 7);
    }
}
