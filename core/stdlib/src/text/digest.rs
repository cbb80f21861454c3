//! Checksums and cryptographic hashes.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins, type_name};
use sha2::Digest;
use xxhash_rust::{xxh3, xxh32, xxh64};

use super::bytes::value_error;

pub(super) static LIBRARY: Library =
    Library { functions: builtins![crc32, md5, sha1, hash, hash_algos, hash_hmac, hash_equals], ..Library::EMPTY };

struct Algorithm {
    name: &'static str,
    /// Only cryptographic hashes have one.
    block_size: Option<usize>,
    /// Takes the data and a seed, which only the xxHash family has.
    digest: fn(&[u8], u64) -> Str,
}

impl Algorithm {
    const fn cryptographic<D: Digest>(name: &'static str, block_size: usize) -> Self {
        Self { name, block_size: Some(block_size), digest: |data, _| D::digest(data)[..].into() }
    }

    const fn checksum(name: &'static str, digest: fn(&[u8], u64) -> Str) -> Self {
        Self { name, block_size: None, digest }
    }

    fn named(name: &[u8]) -> Option<&'static Self> {
        ALGORITHMS.iter().find(|algorithm| algorithm.name.as_bytes().eq_ignore_ascii_case(name))
    }
}

static ALGORITHMS: [Algorithm; 13] = [
    Algorithm::cryptographic::<::md5::Md5>("md5", 64),
    Algorithm::cryptographic::<::sha1::Sha1>("sha1", 64),
    Algorithm::cryptographic::<sha2::Sha224>("sha224", 64),
    Algorithm::cryptographic::<sha2::Sha256>("sha256", 64),
    Algorithm::cryptographic::<sha2::Sha384>("sha384", 128),
    Algorithm::cryptographic::<sha2::Sha512_224>("sha512/224", 128),
    Algorithm::cryptographic::<sha2::Sha512_256>("sha512/256", 128),
    Algorithm::cryptographic::<sha2::Sha512>("sha512", 128),
    Algorithm::checksum("crc32b", |data, _| crc32fast::hash(data).to_be_bytes()[..].into()),
    Algorithm::checksum("xxh32", |data, seed| xxh32::xxh32(data, seed as u32).to_be_bytes()[..].into()),
    Algorithm::checksum("xxh64", |data, seed| xxh64::xxh64(data, seed).to_be_bytes()[..].into()),
    Algorithm::checksum("xxh3", |data, seed| xxh3::xxh3_64_with_seed(data, seed).to_be_bytes()[..].into()),
    Algorithm::checksum("xxh128", |data, seed| xxh3::xxh3_128_with_seed(data, seed).to_be_bytes()[..].into()),
];

pub(super) fn hex(bytes: &[u8]) -> Str {
    let mut out = Str::with_capacity(bytes.len() * 2);
    for byte in bytes {
        out.push_bytes(&[byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
    }
    out
}

fn present(digest: &[u8], binary: bool) -> Str {
    if binary { digest.into() } else { hex(digest) }
}

#[builtin]
fn crc32(string: &Str) -> i64 {
    crc32fast::hash(string).into()
}

#[builtin]
fn md5(string: &Str, #[default(false)] binary: bool) -> Str {
    present(&::md5::Md5::digest(string), binary)
}

#[builtin]
fn sha1(string: &Str, #[default(false)] binary: bool) -> Str {
    present(&::sha1::Sha1::digest(string), binary)
}

#[builtin]
fn hash(
    vm: &mut Vm,
    algo: &Str,
    data: &Str,
    #[default(false)] binary: bool,
    #[default(Array::new())] options: &Array,
) -> Result<Str> {
    let algorithm = Algorithm::named(algo).ok_or_else(|| value_error(vm, 1, "must be a valid hashing algorithm"))?;
    if options.get_named(b"secret").is_some() {
        return Err(value_error(vm, 4, "cannot have a \"secret\", which is not supported"));
    }
    let seed = options.get_named(b"seed").and_then(|seed| seed.dereferenced().as_int());
    Ok(present(&(algorithm.digest)(data, seed.unwrap_or(0) as u64), binary))
}

#[builtin]
fn hash_algos() -> Array {
    ALGORITHMS.iter().map(|algorithm| algorithm.name).collect()
}

#[builtin]
fn hash_hmac(vm: &mut Vm, algo: &Str, data: &Str, key: &Str, #[default(false)] binary: bool) -> Result<Str> {
    let Some(&Algorithm { block_size: Some(block_size), digest, .. }) = Algorithm::named(algo) else {
        return Err(value_error(vm, 1, "must be a valid cryptographic hashing algorithm"));
    };
    let mut block = if key.len() > block_size { digest(key, 0).to_vec() } else { key.to_vec() };
    block.resize(block_size, 0);
    let keyed = |mask: u8, message: &[u8]| {
        let masked: Vec<u8> = block.iter().map(|byte| byte ^ mask).collect();
        digest(&Str::concat(&[&masked, message]), 0)
    };
    Ok(present(&keyed(0x5c, &keyed(0x36, data)), binary))
}

#[builtin]
fn hash_equals(vm: &mut Vm, known_string: &Value, user_string: &Value) -> Result<bool> {
    let mut require_string = |argument, value: &Value| {
        let complaint = || format!("must be of type string, {} given", type_name(value));
        value.as_str().cloned().ok_or_else(|| vm.argument_error("TypeError", argument, complaint()))
    };
    let (known, user) = (require_string(1, known_string)?, require_string(2, user_string)?);
    // No early exit, so that the time says nothing of where the strings differ.
    let difference = known.iter().zip(&*user).fold(0, |difference, (a, b)| std::hint::black_box(difference | (a ^ b)));
    Ok(known.len() == user.len() && difference == 0)
}

#[cfg(test)]
mod tests {
    use crate::text::json_of;

    #[test]
    fn digests_match_php() {
        assert_eq!(
            json_of(r#"crc32("abc"), md5("abc"), hash("xxh128", "abc"), hash_hmac("md5", "a", "k")"#),
            r#"[891568578,"900150983cd24fb0d6963f7d28e17f72","06b05ab6733a618578af5f94892f3950","ddcf3d210049e7135f61affae73731cd"]"#
        );
    }
}
