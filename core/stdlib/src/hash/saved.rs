//! The state of a hash as `serialize` shows it, so that one program can go on where another stopped.
//!
//! PHP writes the fields of its C structure: each 32-bit word as a number, and each buffer as a string. RustCrypto
//! saves a hash that works in blocks as these bytes, with little-endian numbers:
//!
//! ```text
//! | chaining words | count of blocks: an eighth of a block | bytes pending: 1 | those bytes: the rest of a block |
//! ```

use jitlab_vm::{Array, Str, Value};

use super::algorithms::{Algorithm, Hasher};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// PHP has the saved bytes, as words.
    Words,
    /// PHP has the chaining words, the count of bits and the buffer.
    Blocks,
    /// PHP has the count of bytes in two parts, the chaining words, the buffer and a block of scratch words.
    Md5,
    /// The saved bytes as one string, which PHP cannot read.
    Own,
}

const WORD: usize = 4;
/// How many bits of MD5's count are in its first part.
const MD5_LOW_BITS: u32 = 29;
/// PHP's code for data that is wrong as a whole. A field that is wrong has [`BAD_FIELD`] less its offset.
pub(super) const BAD_DATA: i64 = -1;
const BAD_FIELD: i64 = -1000;

impl Layout {
    /// The number by which PHP tells formats apart.
    pub fn version(self) -> i64 {
        if self == Self::Own { 1000 } else { 2 }
    }
}

fn words(bytes: &[u8]) -> Vec<Value> {
    bytes.as_chunks::<WORD>().0.iter().map(|&word| i64::from(i32::from_le_bytes(word)).into()).collect()
}

fn little_endian(bytes: &[u8]) -> u128 {
    bytes.iter().rfold(0, |number, &byte| number << 8 | u128::from(byte))
}

/// Gives nothing if the algorithm's state cannot be saved.
pub(super) fn fields_of(algorithm: &Algorithm, hasher: &dyn Hasher) -> Option<Array> {
    let saved = hasher.save()?;
    let block = match algorithm.layout {
        Layout::Words => return Some(words(&saved).into_iter().collect()),
        Layout::Own => return Some(Array::from_iter([Str::from(saved)])),
        Layout::Blocks | Layout::Md5 => algorithm.block_size?,
    };
    let (state, pending) = saved.split_at(saved.len() - block);
    let (chaining, blocks) = state.split_at(state.len() - block / 8);
    let length = little_endian(blocks).wrapping_mul(block as u128) + u128::from(pending[0]);
    let buffer = vec![Str::concat(&[&pending[1..], &[0]]).into()];
    let fields = if algorithm.layout == Layout::Md5 {
        let parts = [length % (1 << MD5_LOW_BITS), length >> MD5_LOW_BITS].map(|part| (part as u32).to_le_bytes());
        [words(parts.as_flattened()), words(chaining), buffer, words(&vec![0; block])].concat()
    } else {
        [words(chaining), words(&(length << 3).to_le_bytes()[..blocks.len()]), buffer].concat()
    };
    Some(fields.into_iter().collect())
}

/// The bytes of PHP's structure, if the fields are of the same kinds and sizes as those of `model`.
fn structure(fields: &Array, model: &Array) -> Result<Vec<u8>, i64> {
    let mut bytes = Vec::new();
    for (index, expected) in model.iter() {
        let field = fields.get(index).map(Value::copied).unwrap_or(Value::NULL);
        match (expected.as_str(), field.as_str(), field.as_int()) {
            (None, _, Some(word)) => bytes.extend((word as u32).to_le_bytes()),
            (Some(expected), Some(buffer), _) if buffer.len() == expected.len() => bytes.extend(buffer.iter()),
            _ => return Err(BAD_FIELD - bytes.len() as i64),
        }
    }
    Ok(bytes)
}

/// The error is PHP's code for what is wrong.
pub(super) fn hasher_from(algorithm: &Algorithm, fields: &Array) -> Result<Box<dyn Hasher>, i64> {
    let mut hasher = (algorithm.start)(0);
    let bytes = structure(fields, &fields_of(algorithm, &*hasher).ok_or(BAD_DATA)?)?;
    let block = algorithm.block_size.unwrap_or_default();
    let in_blocks = |chaining: &[u8], length: u128, buffer: &[u8]| {
        let pending = (length % block as u128) as usize;
        let blocks = (length / block as u128).to_le_bytes();
        [chaining, &blocks[..block / 8], &[pending as u8], &buffer[..pending], &vec![0; block - 1 - pending]].concat()
    };
    let saved = match algorithm.layout {
        Layout::Words | Layout::Own => bytes,
        Layout::Blocks => {
            let (state, buffer) = bytes.split_at(bytes.len() - block);
            let (chaining, bits) = state.split_at(state.len() - block / 8);
            in_blocks(chaining, little_endian(bits) >> 3, buffer)
        }
        Layout::Md5 => {
            let (state, buffer) = bytes.split_at(bytes.len() - 2 * block);
            let length = little_endian(&state[..WORD]) + (little_endian(&state[WORD..2 * WORD]) << MD5_LOW_BITS);
            in_blocks(&state[2 * WORD..], length, buffer)
        }
    };
    hasher.restore(&saved).ok_or(BAD_DATA)?;
    Ok(hasher)
}
