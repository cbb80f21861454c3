//! The hash algorithms, behind one incremental interface.

use jitlab_vm::Str;
use sha2::Digest;
use xxhash_rust::{xxh3, xxh32, xxh64};

pub(crate) trait Hasher {
    fn update(&mut self, data: &[u8]);
    fn digest(&self) -> Str;
    fn duplicate(&self) -> Box<dyn Hasher>;
}

#[derive(Clone)]
struct State<S> {
    state: S,
    update: fn(&mut S, &[u8]),
    digest: fn(&S) -> Str,
}

impl<S: Clone + 'static> Hasher for State<S> {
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

fn hasher<S: Clone + 'static>(state: S, update: fn(&mut S, &[u8]), digest: fn(&S) -> Str) -> Box<dyn Hasher> {
    Box::new(State { state, update, digest })
}

pub(super) struct Algorithm {
    pub name: &'static str,
    /// Only cryptographic hashes have one.
    pub block_size: Option<usize>,
    /// Takes a seed, which only the xxHash family has.
    pub start: fn(u64) -> Box<dyn Hasher>,
}

impl Algorithm {
    pub fn named(name: &[u8]) -> Option<&'static Self> {
        ALGORITHMS.iter().find(|algorithm| algorithm.name.as_bytes().eq_ignore_ascii_case(name))
    }
}

const fn cryptographic<D: Digest + Clone + 'static>(name: &'static str, block_size: usize) -> Algorithm {
    let start = |_| hasher(D::new(), |state, data| state.update(data), |state| state.clone().finalize()[..].into());
    Algorithm { name, block_size: Some(block_size), start }
}

const fn truncated_tiger<const BYTES: usize>(name: &'static str) -> Algorithm {
    let start = |_| {
        hasher(tiger::Tiger::new(), |state, data| state.update(data), |state| state.clone().finalize()[..BYTES].into())
    };
    Algorithm { name, block_size: Some(64), start }
}

/// An algorithm whose result is a number.
macro_rules! checksum {
    ($name:literal, $start:expr, $update:expr, $result:expr) => {
        Algorithm {
            name: $name,
            block_size: None,
            start: |seed| hasher($start(seed), $update, |state| $result(state).to_be_bytes()[..].into()),
        }
    };
}

type Crc = crc::Digest<'static, u32>;
static BZIP2: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_BZIP2);
static CASTAGNOLI: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI);

/// The basis and the prime.
const FNV_32: (u64, u64) = (0x811c_9dc5, 0x0100_0193);
const FNV_64: (u64, u64) = (0xcbf2_9ce4_8422_2325, 0x0100_0000_01b3);

fn fnv<const PRIME: u64, const BYTE_FIRST: bool>(hash: &mut u64, data: &[u8]) {
    for byte in data.iter().map(|&byte| u64::from(byte)) {
        *hash = if BYTE_FIRST { (*hash ^ byte).wrapping_mul(PRIME) } else { hash.wrapping_mul(PRIME) ^ byte };
    }
}

pub(super) static ALGORITHMS: &[Algorithm] = &[
    cryptographic::<md2::Md2>("md2", 16),
    cryptographic::<md4::Md4>("md4", 64),
    cryptographic::<md5::Md5>("md5", 64),
    cryptographic::<sha1::Sha1>("sha1", 64),
    cryptographic::<sha2::Sha224>("sha224", 64),
    cryptographic::<sha2::Sha256>("sha256", 64),
    cryptographic::<sha2::Sha384>("sha384", 128),
    cryptographic::<sha2::Sha512_224>("sha512/224", 128),
    cryptographic::<sha2::Sha512_256>("sha512/256", 128),
    cryptographic::<sha2::Sha512>("sha512", 128),
    cryptographic::<sha3::Sha3_224>("sha3-224", 144),
    cryptographic::<sha3::Sha3_256>("sha3-256", 136),
    cryptographic::<sha3::Sha3_384>("sha3-384", 104),
    cryptographic::<sha3::Sha3_512>("sha3-512", 72),
    cryptographic::<ripemd::Ripemd128>("ripemd128", 64),
    cryptographic::<ripemd::Ripemd160>("ripemd160", 64),
    cryptographic::<ripemd::Ripemd256>("ripemd256", 64),
    cryptographic::<ripemd::Ripemd320>("ripemd320", 64),
    cryptographic::<whirlpool::Whirlpool>("whirlpool", 64),
    truncated_tiger::<16>("tiger128,3"),
    truncated_tiger::<20>("tiger160,3"),
    cryptographic::<tiger::Tiger>("tiger192,3", 64),
    cryptographic::<gost94::Gost94Test>("gost", 32),
    cryptographic::<gost94::Gost94CryptoPro>("gost-crypto", 32),
    checksum!("adler32", |_| adler2::Adler32::new(), adler2::Adler32::write_slice, adler2::Adler32::checksum),
    // PHP gives this one's bytes in the other order.
    checksum!("crc32", |_| BZIP2.digest(), Crc::update, |state: &Crc| state.clone().finalize().swap_bytes()),
    checksum!("crc32b", |_| crc32fast::Hasher::new(), crc32fast::Hasher::update, |state: &crc32fast::Hasher| state
        .clone()
        .finalize()),
    checksum!("crc32c", |_| CASTAGNOLI.digest(), Crc::update, |state: &Crc| state.clone().finalize()),
    checksum!("fnv132", |_| FNV_32.0, fnv::<{ FNV_32.1 }, false>, |&hash: &u64| hash as u32),
    checksum!("fnv1a32", |_| FNV_32.0, fnv::<{ FNV_32.1 }, true>, |&hash: &u64| hash as u32),
    checksum!("fnv164", |_| FNV_64.0, fnv::<{ FNV_64.1 }, false>, u64::clone),
    checksum!("fnv1a64", |_| FNV_64.0, fnv::<{ FNV_64.1 }, true>, u64::clone),
    checksum!("xxh32", |seed| xxh32::Xxh32::new(seed as u32), xxh32::Xxh32::update, xxh32::Xxh32::digest),
    checksum!("xxh64", xxh64::Xxh64::new, xxh64::Xxh64::update, xxh64::Xxh64::digest),
    checksum!("xxh3", xxh3::Xxh3::with_seed, xxh3::Xxh3::update, xxh3::Xxh3::digest),
    checksum!("xxh128", xxh3::Xxh3::with_seed, xxh3::Xxh3::update, xxh3::Xxh3::digest128),
];
