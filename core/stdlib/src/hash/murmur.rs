//! MurmurHash3 in its three forms. The crates for it want the whole input at once, and a `HashContext` gets pieces.

/// The input that is not yet a whole block.
#[derive(Clone, Default)]
struct Pending {
    bytes: [u8; 16],
    total: usize,
}

impl Pending {
    fn feed<const SIZE: usize>(&mut self, mut data: &[u8], mut mix: impl FnMut(&[u8])) {
        let held = self.total % SIZE;
        self.total += data.len();
        if held > 0 {
            let (completion, rest) = data.split_at(data.len().min(SIZE - held));
            self.bytes[held..][..completion.len()].copy_from_slice(completion);
            if held + completion.len() < SIZE {
                return;
            }
            mix(&self.bytes[..SIZE]);
            data = rest;
        }
        let (blocks, rest) = data.as_chunks::<SIZE>();
        blocks.iter().for_each(|block| mix(block));
        self.bytes = [0; 16];
        self.bytes[..rest.len()].copy_from_slice(rest);
    }
}

/// The constants with which one word of the state takes in its word of each block.
struct Lane<W> {
    factors: [W; 2],
    input_rotation: u32,
    rotation: u32,
    addend: W,
}

const fn lane<W>(factors: [W; 2], input_rotation: u32, rotation: u32, addend: W) -> Lane<W> {
    Lane { factors, input_rotation, rotation, addend }
}

macro_rules! murmur {
    ($name:ident: [$word:ty; $count:literal], $avalanche:ident, $lanes:expr) => {
        #[derive(Clone)]
        pub(super) struct $name {
            state: [$word; $count],
            pending: Pending,
        }

        impl $name {
            const LANES: [Lane<$word>; $count] = $lanes;

            pub fn new(seed: u64) -> Self {
                Self { state: [(seed as u32).into(); $count], pending: Pending::default() }
            }

            fn scrambled(block: &[u8], index: usize) -> $word {
                let Lane { factors, input_rotation, .. } = Self::LANES[index];
                let word = <$word>::from_le_bytes(block.as_chunks().0[index]);
                word.wrapping_mul(factors[0]).rotate_left(input_rotation).wrapping_mul(factors[1])
            }

            pub fn update(&mut self, data: &[u8]) {
                let state = &mut self.state;
                self.pending.feed::<{ size_of::<[$word; $count]>() }>(data, |block| {
                    for (index, lane) in Self::LANES.iter().enumerate() {
                        let neighbour = if $count > 1 { state[(index + 1) % state.len()] } else { 0 };
                        let mixed = (state[index] ^ Self::scrambled(block, index)).rotate_left(lane.rotation);
                        state[index] = mixed.wrapping_add(neighbour).wrapping_mul(5).wrapping_add(lane.addend);
                    }
                });
            }

            pub fn digest(&self) -> Vec<u8> {
                let spread = |words: [$word; $count]| {
                    let sum = words.into_iter().fold(0, <$word>::wrapping_add);
                    std::array::from_fn(|index| if index == 0 { sum } else { words[index].wrapping_add(sum) })
                };
                let closed = |index| {
                    self.state[index] ^ Self::scrambled(&self.pending.bytes, index) ^ self.pending.total as $word
                };
                let words: [$word; $count] = spread(std::array::from_fn(closed));
                spread(words.map($avalanche)).map(<$word>::to_be_bytes).concat()
            }
        }
    };
}

fn avalanche_32(word: u32) -> u32 {
    let word = (word ^ word >> 16).wrapping_mul(0x85eb_ca6b);
    let word = (word ^ word >> 13).wrapping_mul(0xc2b2_ae35);
    word ^ word >> 16
}

fn avalanche_64(word: u64) -> u64 {
    let word = (word ^ word >> 33).wrapping_mul(0xff51_afd7_ed55_8ccd);
    let word = (word ^ word >> 33).wrapping_mul(0xc4ce_b9fe_1a85_ec53);
    word ^ word >> 33
}

murmur!(Murmur3A: [u32; 1], avalanche_32, [lane([0xcc9e_2d51, 0x1b87_3593], 15, 13, 0xe654_6b64)]);
murmur!(Murmur3C: [u32; 4], avalanche_32, [
    lane([0x239b_961b, 0xab0e_9789], 15, 19, 0x561c_cd1b),
    lane([0xab0e_9789, 0x38b3_4ae5], 16, 17, 0x0bca_a747),
    lane([0x38b3_4ae5, 0xa1e3_8b93], 17, 15, 0x96cd_1c35),
    lane([0xa1e3_8b93, 0x239b_961b], 18, 13, 0x32ac_3b17),
]);
murmur!(Murmur3F: [u64; 2], avalanche_64, [
    lane([0x87c3_7b91_1142_53d5, 0x4cf5_ad43_2745_937f], 31, 27, 0x52dc_e729),
    lane([0x4cf5_ad43_2745_937f, 0x87c3_7b91_1142_53d5], 33, 31, 0x3849_5ab5),
]);
