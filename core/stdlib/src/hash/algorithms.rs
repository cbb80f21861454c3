//! The hash algorithms, behind one incremental interface.

use jitlab_vm::Str;
use sha2::Digest;
use sha2::digest::common::hazmat::SerializableState;
use xxhash_rust::{xxh3, xxh32, xxh64};

use super::murmur::{Murmur3A, Murmur3C, Murmur3F};
use super::saved::Layout;

pub(crate) trait Hasher {
    fn update(&mut self, data: &[u8]);
    fn digest(&self) -> Str;
    fn duplicate(&self) -> Box<dyn Hasher>;

    /// The state, as the algorithm's [`Layout`] describes it.
    fn save(&self) -> Option<Vec<u8>> {
        None
    }

    /// Takes the state that [`Self::save`] gave, and gives nothing for other bytes.
    fn restore(&mut self, _saved: &[u8]) -> Option<()> {
        None
    }
}

/// A hash from RustCrypto, of whose result the first `length` bytes are used.
#[derive(Clone)]
struct Cryptographic<D> {
    state: D,
    length: usize,
}

impl<D: Digest + SerializableState + Clone + 'static> Hasher for Cryptographic<D> {
    fn update(&mut self, data: &[u8]) {
        self.state.update(data);
    }

    fn digest(&self) -> Str {
        self.state.clone().finalize()[..self.length].into()
    }

    fn duplicate(&self) -> Box<dyn Hasher> {
        Box::new(self.clone())
    }

    fn save(&self) -> Option<Vec<u8>> {
        Some(self.state.serialize().to_vec())
    }

    fn restore(&mut self, saved: &[u8]) -> Option<()> {
        self.state = D::deserialize(saved.try_into().ok()?).ok()?;
        Some(())
    }
}

/// A hash whose state is one number, of `size` bytes.
#[derive(Clone)]
struct Checksum {
    state: u64,
    size: usize,
    update: fn(u64, &[u8]) -> u64,
    finish: fn(u64) -> u64,
}

impl Hasher for Checksum {
    fn update(&mut self, data: &[u8]) {
        self.state = (self.update)(self.state, data);
    }

    fn digest(&self) -> Str {
        (self.finish)(self.state).to_be_bytes()[size_of::<u64>() - self.size..].into()
    }

    fn duplicate(&self) -> Box<dyn Hasher> {
        Box::new(self.clone())
    }

    fn save(&self) -> Option<Vec<u8>> {
        Some(self.state.to_le_bytes()[..self.size].to_vec())
    }

    fn restore(&mut self, saved: &[u8]) -> Option<()> {
        self.state = saved.iter().rfold(0, |state, &byte| state << 8 | u64::from(byte));
        Some(())
    }
}

/// A hash whose state cannot be saved.
#[derive(Clone)]
struct Opaque<S> {
    state: S,
    update: fn(&mut S, &[u8]),
    digest: fn(&S) -> Str,
}

impl<S: Clone + 'static> Hasher for Opaque<S> {
    fn update(&mut self, data: &[u8]) {
        (self.update)(&mut self.state, data);
    }

    fn digest(&self) -> Str {
        (self.digest)(&self.state)
    }

    fn duplicate(&self) -> Box<dyn Hasher> {
        Box::new(self.clone())
    }
}

fn opaque<S: Clone + 'static>(state: S, update: fn(&mut S, &[u8]), digest: fn(&S) -> Str) -> Box<dyn Hasher> {
    Box::new(Opaque { state, update, digest })
}

/// Which of the `$options` of `hash` an algorithm reads.
#[derive(Clone, Copy)]
pub(super) enum Options {
    None,
    Seed,
    /// Has the hash of a whole input under a secret.
    SeedOrSecret(fn(&[u8], &[u8]) -> Str),
}

pub(super) struct Algorithm {
    pub name: &'static str,
    /// Only cryptographic hashes have one.
    pub block_size: Option<usize>,
    /// Takes a seed.
    pub start: fn(u64) -> Box<dyn Hasher>,
    pub options: Options,
    pub layout: Layout,
}

impl Algorithm {
    pub fn named(name: &[u8]) -> Option<&'static Self> {
        ALGORITHMS.iter().find(|algorithm| algorithm.name.as_bytes().eq_ignore_ascii_case(name))
    }
}

/// It keeps its input, because the crate's incremental form takes secrets of only one length.
pub(super) fn start_with_secret(hash: fn(&[u8], &[u8]) -> Str, secret: &[u8]) -> Box<dyn Hasher> {
    let state = (hash, secret.to_vec(), Vec::new());
    opaque(state, |(.., input), data| input.extend(data), |(hash, secret, input)| hash(input, secret))
}

const fn truncated<D: Digest + SerializableState + Clone + 'static, const BYTES: usize>(
    name: &'static str,
    block_size: usize,
    layout: Layout,
) -> Algorithm {
    let start = |_| -> Box<dyn Hasher> {
        Box::new(Cryptographic { state: D::new(), length: BYTES.min(<D as Digest>::output_size()) })
    };
    Algorithm { name, block_size: Some(block_size), start, options: Options::None, layout }
}

const fn cryptographic<D: Digest + SerializableState + Clone + 'static>(
    name: &'static str,
    block_size: usize,
    layout: Layout,
) -> Algorithm {
    truncated::<D, { usize::MAX }>(name, block_size, layout)
}

macro_rules! checksum {
    ($name:literal, $size:literal, $state:expr, $update:expr, $finish:expr) => {
        Algorithm {
            name: $name,
            block_size: None,
            start: |_| Box::new(Checksum { state: $state, size: $size, update: $update, finish: $finish }),
            options: Options::None,
            layout: Layout::Words,
        }
    };
}

const fn seeded(name: &'static str, options: Options, start: fn(u64) -> Box<dyn Hasher>) -> Algorithm {
    Algorithm { name, block_size: None, start, options, layout: Layout::Own }
}

/// The basis and the prime.
const FNV_32: (u64, u64) = (0x811c_9dc5, 0x0100_0193);
const FNV_64: (u64, u64) = (0xcbf2_9ce4_8422_2325, 0x0100_0000_01b3);
const CRC_START: u64 = u32::MAX as u64;

fn fnv<const PRIME: u64, const BYTE_FIRST: bool>(hash: u64, data: &[u8]) -> u64 {
    data.iter().map(|&byte| u64::from(byte)).fold(hash, |hash, byte| {
        if BYTE_FIRST { (hash ^ byte).wrapping_mul(PRIME) } else { hash.wrapping_mul(PRIME) ^ byte }
    })
}

fn adler(state: u64, data: &[u8]) -> u64 {
    let mut sum = adler2::Adler32::from_checksum(state as u32);
    sum.write_slice(data);
    sum.checksum().into()
}

fn crc_of_zip(state: u64, data: &[u8]) -> u64 {
    let mut crc = crc32fast::Hasher::new_with_initial(!state as u32);
    crc.update(data);
    (!crc.finalize()).into()
}

/// The same polynomial as zip's, with every bit in the other order.
fn crc_of_bzip2(state: u64, data: &[u8]) -> u64 {
    let reversed = |state: u64| u64::from((state as u32).reverse_bits());
    let add = |state, chunk: &[u8]| crc_of_zip(state, &Vec::from_iter(chunk.iter().map(|byte| byte.reverse_bits())));
    reversed(data.chunks(4096).fold(reversed(state), add))
}

fn crc_of_castagnoli(state: u64, data: &[u8]) -> u64 {
    (!crc32c::crc32c_append(!state as u32, data)).into()
}

fn jenkins(state: u64, data: &[u8]) -> u64 {
    let add = |hash: u32, &byte: &u8| {
        let hash = hash.wrapping_add(byte.into()).wrapping_mul(1 + (1 << 10));
        hash ^ hash >> 6
    };
    data.iter().fold(state as u32, add).into()
}

fn finish_jenkins(state: u64) -> u64 {
    let hash = (state as u32).wrapping_mul(1 + (1 << 3));
    (hash ^ hash >> 11).wrapping_mul(1 + (1 << 15)).into()
}

fn bytes<const LEN: usize>(array: [u8; LEN]) -> Str {
    array[..].into()
}

pub(super) static ALGORITHMS: &[Algorithm] = &[
    cryptographic::<md2::Md2>("md2", 16, Layout::Own),
    cryptographic::<md4::Md4>("md4", 64, Layout::Blocks),
    cryptographic::<md5::Md5>("md5", 64, Layout::Md5),
    cryptographic::<sha1::Sha1>("sha1", 64, Layout::Blocks),
    cryptographic::<sha2::Sha224>("sha224", 64, Layout::Blocks),
    cryptographic::<sha2::Sha256>("sha256", 64, Layout::Blocks),
    cryptographic::<sha2::Sha384>("sha384", 128, Layout::Blocks),
    cryptographic::<sha2::Sha512_224>("sha512/224", 128, Layout::Blocks),
    cryptographic::<sha2::Sha512_256>("sha512/256", 128, Layout::Blocks),
    cryptographic::<sha2::Sha512>("sha512", 128, Layout::Blocks),
    cryptographic::<sha3::Sha3_224>("sha3-224", 144, Layout::Own),
    cryptographic::<sha3::Sha3_256>("sha3-256", 136, Layout::Own),
    cryptographic::<sha3::Sha3_384>("sha3-384", 104, Layout::Own),
    cryptographic::<sha3::Sha3_512>("sha3-512", 72, Layout::Own),
    cryptographic::<ripemd::Ripemd128>("ripemd128", 64, Layout::Blocks),
    cryptographic::<ripemd::Ripemd160>("ripemd160", 64, Layout::Blocks),
    cryptographic::<ripemd::Ripemd256>("ripemd256", 64, Layout::Blocks),
    cryptographic::<ripemd::Ripemd320>("ripemd320", 64, Layout::Blocks),
    cryptographic::<whirlpool::Whirlpool>("whirlpool", 64, Layout::Own),
    truncated::<tiger::Tiger, 16>("tiger128,3", 64, Layout::Own),
    truncated::<tiger::Tiger, 20>("tiger160,3", 64, Layout::Own),
    cryptographic::<tiger::Tiger>("tiger192,3", 64, Layout::Own),
    cryptographic::<gost94::Gost94Test>("gost", 32, Layout::Own),
    cryptographic::<gost94::Gost94CryptoPro>("gost-crypto", 32, Layout::Own),
    checksum!("adler32", 4, 1, adler, u64::from),
    checksum!("crc32", 4, CRC_START, crc_of_bzip2, |state| (!state as u32).swap_bytes().into()),
    checksum!("crc32b", 4, CRC_START, crc_of_zip, |state| !state),
    checksum!("crc32c", 4, CRC_START, crc_of_castagnoli, |state| !state),
    checksum!("fnv132", 4, FNV_32.0, fnv::<{ FNV_32.1 }, false>, u64::from),
    checksum!("fnv1a32", 4, FNV_32.0, fnv::<{ FNV_32.1 }, true>, u64::from),
    checksum!("fnv164", 8, FNV_64.0, fnv::<{ FNV_64.1 }, false>, u64::from),
    checksum!("fnv1a64", 8, FNV_64.0, fnv::<{ FNV_64.1 }, true>, u64::from),
    checksum!("joaat", 4, 0, jenkins, finish_jenkins),
    seeded("murmur3a", Options::Seed, |seed| opaque(Murmur3A::new(seed), Murmur3A::update, |it| it.digest().into())),
    seeded("murmur3c", Options::Seed, |seed| opaque(Murmur3C::new(seed), Murmur3C::update, |it| it.digest().into())),
    seeded("murmur3f", Options::Seed, |seed| opaque(Murmur3F::new(seed), Murmur3F::update, |it| it.digest().into())),
    seeded("xxh32", Options::Seed, |seed| {
        opaque(xxh32::Xxh32::new(seed as u32), xxh32::Xxh32::update, |it| bytes(it.digest().to_be_bytes()))
    }),
    seeded("xxh64", Options::Seed, |seed| {
        opaque(xxh64::Xxh64::new(seed), xxh64::Xxh64::update, |it| bytes(it.digest().to_be_bytes()))
    }),
    seeded(
        "xxh3",
        Options::SeedOrSecret(|input, secret| bytes(xxh3::xxh3_64_with_secret(input, secret).to_be_bytes())),
        |seed| opaque(xxh3::Xxh3::with_seed(seed), xxh3::Xxh3::update, |it| bytes(it.digest().to_be_bytes())),
    ),
    seeded(
        "xxh128",
        Options::SeedOrSecret(|input, secret| bytes(xxh3::xxh3_128_with_secret(input, secret).to_be_bytes())),
        |seed| opaque(xxh3::Xxh3::with_seed(seed), xxh3::Xxh3::update, |it| bytes(it.digest128().to_be_bytes())),
    ),
];
