//! The buffer that instructions are written to, and its labels.
//!
//! What depends on an address is left out until [`Assembler::finish`], so a jump can take its two-byte form whichever
//! way it goes. An assembler that fixes each size as it writes must give every forward jump five or six bytes.

use super::Flag;
use crate::{CodeMemory, CompileError, Reach, Relocatable, Relocation};

/// Far more than any region needs.
const MAX_SIZE: usize = CodeMemory::FUNCTION_SIZE_LIMIT;
/// Shortening some jumps brings others into range, but after the second sweep hardly any.
const SWEEPS: usize = 2;
const SHORT_JUMP: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(u32);

/// A point in the code, by what comes before it.
#[derive(Clone, Copy)]
struct Point {
    bytes: u32,
    gaps: u32,
}

/// Code that is not written yet.
struct Gap {
    bytes_before: u32,
    /// The most that it can take. It only ever shrinks, so a jump that once fits stays in range.
    size: u8,
    content: Content,
}

enum Content {
    Jump(Option<Flag>, Label),
    /// The last bytes of an instruction that names something outside.
    Outside(u64),
    /// From the end of an instruction that has this many more bytes.
    Distance(Label, u8),
    Address(Label),
    Padding(u8),
}

pub struct Assembler {
    reach: Reach,
    bytes: Vec<u8>,
    gaps: Vec<Gap>,
    labels: Vec<Option<Point>>,
}

impl Assembler {
    /// For a function of about this many instructions.
    pub fn new(reach: Reach, instructions: usize) -> Self {
        let gaps = Vec::with_capacity(instructions);
        let labels = Vec::with_capacity(instructions);
        Self { reach, bytes: Vec::with_capacity(8 * instructions), gaps, labels }
    }

    #[inline]
    pub fn byte(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        // There are too few for a call of `memcpy` to pay.
        bytes.iter().for_each(|&byte| self.byte(byte));
    }

    #[inline]
    pub fn new_label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() as u32 - 1)
    }

    #[inline]
    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = Some(Point { bytes: self.bytes.len() as u32, gaps: self.gaps.len() as u32 });
    }

    /// Always, if there is no `flag`.
    #[inline]
    pub fn jump(&mut self, flag: Option<Flag>, label: Label) {
        self.leave_gap(if flag.is_some() { 6 } else { 5 }, Content::Jump(flag, label));
    }

    /// Jumps over what `body` emits if `flag` holds.
    pub fn skip_if(&mut self, flag: Flag, body: impl FnOnce(&mut Self)) {
        let label = self.new_label();
        self.jump(Some(flag), label);
        body(self);
        self.bind(label);
    }

    /// Calls `target` if a 32-bit distance reaches it, and returns whether it does.
    pub fn call_near(&mut self, target: i64) -> bool {
        let is_near = self.reach.covers(target as u64);
        if is_near {
            self.byte(0xe8);
            self.leave_gap(4, Content::Outside(target as u64));
        }
        is_near
    }

    /// The distance to `label` from the end of an instruction that has `trailing` more bytes.
    pub fn distance_to(&mut self, label: Label, trailing: usize) {
        self.leave_gap(4, Content::Distance(label, trailing as u8));
    }

    pub fn address_of(&mut self, label: Label) {
        self.leave_gap(8, Content::Address(label));
    }

    pub fn align(&mut self, alignment: u8) {
        self.leave_gap(alignment - 1, Content::Padding(alignment));
    }

    #[inline]
    fn leave_gap(&mut self, size: u8, content: Content) {
        self.gaps.push(Gap { bytes_before: self.bytes.len() as u32, size, content });
    }

    pub fn finish(mut self, shortens_jumps: bool) -> Result<Relocatable, CompileError> {
        if self.bytes.len() + self.gaps.iter().map(|gap| usize::from(gap.size)).sum::<usize>() >= MAX_SIZE {
            return Err(CompileError::Backend(format!("the code would take more than {MAX_SIZE} bytes")));
        }
        if shortens_jumps {
            (0..SWEEPS).for_each(|_| self.shorten_jumps());
        }
        self.settle_padding();
        Ok(self.fill_gaps())
    }

    /// By number of gaps: their total size.
    fn running_sizes(&self) -> Vec<u32> {
        let mut totals = vec![0; self.gaps.len() + 1];
        for (index, gap) in self.gaps.iter().enumerate() {
            totals[index + 1] = totals[index] + u32::from(gap.size);
        }
        totals
    }

    fn offset_of(&self, label: Label, running_sizes: &[u32]) -> i32 {
        let point = self.labels[label.0 as usize].expect("every label that is used is bound");
        (point.bytes + running_sizes[point.gaps as usize]) as i32
    }

    fn shorten_jumps(&mut self) {
        let running_sizes = self.running_sizes();
        for index in 0..self.gaps.len() {
            if let Gap { bytes_before, size: 5.., content: Content::Jump(_, label) } = self.gaps[index] {
                match self.offset_of(label, &running_sizes) - (bytes_before + running_sizes[index + 1]) as i32 {
                    0 => self.gaps[index].size = 0,
                    -128..128 => self.gaps[index].size = SHORT_JUMP,
                    _ => {}
                }
            }
        }
    }

    fn settle_padding(&mut self) {
        let mut added = 0;
        for gap in &mut self.gaps {
            if let Content::Padding(alignment) = gap.content {
                gap.size = ((gap.bytes_before + added).wrapping_neg() % u32::from(alignment)) as u8;
            }
            added += u32::from(gap.size);
        }
    }

    fn fill_gaps(&self) -> Relocatable {
        let mut relocations = Vec::new();
        let running_sizes = self.running_sizes();
        let offset_of = |label| self.offset_of(label, &running_sizes);
        let mut code = Vec::with_capacity(self.bytes.len() + running_sizes[self.gaps.len()] as usize);
        let mut copied = 0;
        for gap in &self.gaps {
            code.extend_from_slice(&self.bytes[copied..gap.bytes_before as usize]);
            copied = gap.bytes_before as usize;
            let end = code.len() as i32 + i32::from(gap.size);
            match gap.content {
                Content::Jump(..) if gap.size == 0 => {}
                Content::Jump(flag, label) if gap.size == SHORT_JUMP => {
                    code.extend([flag.map_or(0xeb, |flag| 0x70 | flag.0), (offset_of(label) - end) as u8]);
                }
                Content::Jump(flag, label) => {
                    match flag {
                        Some(flag) => code.extend([0x0f, 0x80 | flag.0]),
                        None => code.push(0xe9),
                    }
                    code.extend((offset_of(label) - end).to_le_bytes());
                }
                Content::Outside(target) => {
                    // The processor counts from the end of the field.
                    relocations.push(Relocation::Distance { field: code.len(), target: target.wrapping_sub(4) });
                    code.extend([0; 4]);
                }
                Content::Distance(label, trailing) => {
                    code.extend((offset_of(label) - end - i32::from(trailing)).to_le_bytes());
                }
                Content::Address(label) => {
                    relocations.push(Relocation::Address { field: code.len(), offset: offset_of(label) as usize });
                    code.extend([0; 8]);
                }
                Content::Padding(_) => pad(&mut code, end as usize),
            }
        }
        code.extend_from_slice(&self.bytes[copied..]);
        Relocatable { bytes: code, relocations }
    }
}

/// Fills `code` up to `end` with as few no-operations as possible.
fn pad(code: &mut Vec<u8>, end: usize) {
    const NOPS: [&[u8]; 8] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0x00],
        &[0x0f, 0x1f, 0x40, 0x00],
        &[0x0f, 0x1f, 0x44, 0x00, 0x00],
        &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
        &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
        &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
    ];
    while let missing @ 1.. = end - code.len() {
        code.extend(NOPS[missing.min(NOPS.len()) - 1]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes of a jump forwards and of a jump backwards, each over this many bytes.
    fn jump_sizes(over: usize) -> [usize; 2] {
        [true, false].map(|forwards| {
            let mut asm = Assembler::new(Reach::NOWHERE, 0);
            let label = asm.new_label();
            if forwards {
                asm.jump(None, label)
            } else {
                asm.bind(label)
            }
            asm.bytes(&vec![0x90; over]);
            if forwards {
                asm.bind(label)
            } else {
                asm.jump(None, label)
            }
            asm.finish(true).unwrap().bytes.len() - over
        })
    }

    #[test]
    fn jump_is_short_only_if_one_byte_holds_its_distance() {
        assert_eq!([0, 100, 127, 128].map(jump_sizes), [[0, 2], [2, 2], [2, 5], [5, 5]]);
    }
}
