//! Machine code that has no address yet. A back end needs no code memory to make it, and so can run on any thread.

/// A function that starts at its first byte, with the constants and tables that it uses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Relocatable {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// A field of the code that depends on where the code is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relocation {
    /// 32 bits: the distance from the field to `target`, which is within [`Reach`].
    Distance { field: usize, target: u64 },
    /// 64 bits: the address of the byte that is `offset` into the code.
    Address { field: usize, offset: usize },
}

impl Relocatable {
    /// The bytes, as they must be at `start`.
    pub(crate) fn into_bytes_at(mut self, start: usize) -> Vec<u8> {
        for relocation in self.relocations {
            match relocation {
                Relocation::Distance { field, target } => {
                    let distance = target.wrapping_sub((start + field) as u64) as i64;
                    let distance = i32::try_from(distance).expect("a back end names only what is within reach");
                    self.bytes[field..][..4].copy_from_slice(&distance.to_le_bytes());
                }
                Relocation::Address { field, offset } => {
                    self.bytes[field..][..8].copy_from_slice(&(start + offset).to_le_bytes());
                }
            }
        }
        self.bytes
    }
}

/// Code that runs at any address.
impl From<Vec<u8>> for Relocatable {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, relocations: Vec::new() }
    }
}

/// The addresses that a direct call gets to from anywhere in some code memory.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    lowest: u64,
    highest: u64,
}

impl Reach {
    /// It leaves room for the bytes between a field and the end of its instruction.
    const DISTANCE: u64 = i32::MAX as u64 - 16;

    pub const NOWHERE: Self = Self { lowest: u64::MAX, highest: 0 };

    pub(crate) fn from_all_of(start: usize, length: usize) -> Self {
        let (start, end) = (start as u64, (start + length) as u64);
        Self { lowest: end.saturating_sub(Self::DISTANCE), highest: start + Self::DISTANCE }
    }

    #[inline]
    pub fn covers(self, address: u64) -> bool {
        (self.lowest..=self.highest).contains(&address)
    }
}
