//! The functions that hash strings, streams and files.

mod algorithms;
mod context;
mod murmur;
mod saved;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Object, Resource, Result, Str, Value, Vm, builtin, builtins, type_name};
use sha2::Digest;

use self::algorithms::ALGORITHMS;
use self::context::{Context, algorithm_argument, with_context};
use crate::file::streams::{Amount, read, read_file};
use crate::running::value_error;

pub(crate) static LIBRARIES: &[&Library] = &[&LIBRARY];

static LIBRARY: Library = Library {
    functions: builtins![
        crc32,
        md5,
        sha1,
        md5_file,
        sha1_file,
        hash,
        hash_file,
        hash_algos,
        hash_hmac,
        hash_hmac_file,
        hash_hmac_algos,
        hash_equals,
        hash_init,
        hash_update,
        hash_update_stream,
        hash_update_file,
        hash_final,
        hash_copy,
        hash_pbkdf2,
        hash_hkdf
    ],
    classes: &[context::CLASS],
    start: |engine| engine.define("HASH_HMAC", KEYED),
    ..Library::EMPTY
};

const KEYED: i64 = 1;

/// `filename` is the second argument of the running built-in.
fn read_input(vm: &mut Vm, filename: &Str) -> Result<Option<Str>> {
    if filename.contains(&0) {
        return Err(value_error(vm, 2, "must not contain any null bytes"));
    }
    read_file(vm, filename, false)
}

fn digest_of_file(vm: &mut Vm, context: Context, filename: &Str, binary: bool) -> Result<OrFalse<Str>> {
    Ok(OrFalse(read_input(vm, filename)?.map(|data| present(&context.finish(&data), binary))))
}

pub(crate) fn hex(bytes: &[u8]) -> Str {
    let mut out = Str::concat(&[bytes, bytes]);
    for (digits, byte) in out.bytes_mut().as_chunks_mut().0.iter_mut().zip(bytes) {
        *digits = [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
    }
    out
}

fn present(digest: &[u8], binary: bool) -> Str {
    if binary { digest.into() } else { hex(digest) }
}

#[builtin(pure)]
fn crc32(string: &Str) -> i64 {
    crc32fast::hash(string).into()
}

#[builtin(pure)]
fn md5(string: &Str, #[default(false)] binary: bool) -> Str {
    present(&::md5::Md5::digest(string), binary)
}

#[builtin(pure)]
fn sha1(string: &Str, #[default(false)] binary: bool) -> Str {
    present(&::sha1::Sha1::digest(string), binary)
}

#[builtin]
fn md5_file(vm: &mut Vm, filename: &Str, #[default(false)] binary: bool) -> Result<OrFalse<Str>> {
    Ok(OrFalse(read_file(vm, filename, false)?.map(|data| md5(&data, binary))))
}

#[builtin]
fn sha1_file(vm: &mut Vm, filename: &Str, #[default(false)] binary: bool) -> Result<OrFalse<Str>> {
    Ok(OrFalse(read_file(vm, filename, false)?.map(|data| sha1(&data, binary))))
}

#[builtin]
fn hash(
    vm: &mut Vm,
    algo: &Str,
    data: &Str,
    #[default(false)] binary: bool,
    #[default(Array::new())] options: &Array,
) -> Result<Str> {
    Ok(present(&Context::plain(vm, algo, options)?.finish(data), binary))
}

#[builtin]
fn hash_file(
    vm: &mut Vm,
    algo: &Str,
    filename: &Str,
    #[default(false)] binary: bool,
    #[default(Array::new())] options: &Array,
) -> Result<OrFalse<Str>> {
    let context = Context::plain(vm, algo, options)?;
    digest_of_file(vm, context, filename, binary)
}

#[builtin]
fn hash_algos() -> Array {
    ALGORITHMS.iter().map(|algorithm| algorithm.name).collect()
}

#[builtin]
fn hash_hmac_algos() -> Array {
    ALGORITHMS.iter().filter(|algorithm| algorithm.block_size.is_some()).map(|algorithm| algorithm.name).collect()
}

#[builtin]
fn hash_hmac(
    vm: &mut Vm,
    algo: &Str,
    data: &Str,
    #[sensitive] key: &Str,
    #[default(false)] binary: bool,
) -> Result<Str> {
    Ok(present(&Context::keyed(vm, algo, key)?.finish(data), binary))
}

#[builtin]
fn hash_hmac_file(
    vm: &mut Vm,
    algo: &Str,
    filename: &Str,
    #[sensitive] key: &Str,
    #[default(false)] binary: bool,
) -> Result<OrFalse<Str>> {
    let context = Context::keyed(vm, algo, key)?;
    digest_of_file(vm, context, filename, binary)
}

#[builtin]
fn hash_init(
    vm: &mut Vm,
    algo: &Str,
    #[default(0_i64)] flags: i64,
    #[default("")]
    #[sensitive]
    key: &Str,
    #[default(Array::new())] options: &Array,
) -> Result<Object> {
    let context = match flags & KEYED {
        0 => Context::plain(vm, algo, options)?,
        _ if algorithm_argument(vm, algo)?.block_size.is_none() => {
            return Err(value_error(vm, 1, "must be a cryptographic hashing algorithm if HMAC is requested"));
        }
        _ if key.is_empty() => return Err(value_error(vm, 3, "must not be empty when HMAC is requested")),
        _ => Context::keyed(vm, algo, key)?,
    };
    context.into_object(vm)
}

#[builtin]
fn hash_update(vm: &mut Vm, #[php("HashContext")] context: &Object, data: &Str) -> Result<bool> {
    with_context(vm, context, |context| context.as_mut().map(|context| context.update(data))).map(|()| true)
}

#[builtin]
fn hash_update_stream(
    vm: &mut Vm,
    #[php("HashContext")] context: &Object,
    stream: &Resource,
    #[default(-1_i64)] length: i64,
) -> Result<usize> {
    let data = read(vm, stream, Amount::All(length as usize))?.unwrap_or_default();
    hash_update(vm, context, &data).map(|_| data.len())
}

#[builtin]
fn hash_update_file(
    vm: &mut Vm,
    #[php("HashContext")] context: &Object,
    filename: &Str,
    _stream_context: Option<&Resource>,
) -> Result<bool> {
    read_input(vm, filename)?.map_or(Ok(false), |data| hash_update(vm, context, &data))
}

#[builtin]
fn hash_final(vm: &mut Vm, #[php("HashContext")] context: &Object, #[default(false)] binary: bool) -> Result<Str> {
    Ok(present(&with_context(vm, context, Option::take)?.finish(b""), binary))
}

#[builtin]
fn hash_copy(vm: &mut Vm, #[php("HashContext")] context: &Object) -> Result<Object> {
    let copy = with_context(vm, context, |context| context.as_ref().map(Context::duplicate))?;
    copy.into_object(vm)
}

#[builtin]
fn hash_pbkdf2(
    vm: &mut Vm,
    algo: &Str,
    #[sensitive] password: &Str,
    salt: &Str,
    iterations: i64,
    #[default(0_i64)] length: i64,
    #[default(false)] binary: bool,
    // No cryptographic hash has any.
    #[default(Array::new())] _options: &Array,
) -> Result<Str> {
    let keyed = Context::keyed(vm, algo, password)?;
    if iterations < 1 {
        return Err(value_error(vm, 4, "must be greater than 0"));
    }
    let length = usize::try_from(length).map_err(|_| value_error(vm, 5, "must be greater than or equal to 0"))?;
    let (mut key, mut number) = (Str::empty(), 0_u32);
    while key.len() < length.max(1) {
        number += 1;
        let mut link = keyed.duplicate().finish(&[salt, &number.to_be_bytes()[..]].concat());
        let mut block = link.to_vec();
        for _ in 1..iterations {
            link = keyed.duplicate().finish(&link);
            block.iter_mut().zip(link.iter()).for_each(|(byte, other)| *byte ^= other);
        }
        key.push_bytes(&present(&block, binary));
    }
    Ok(if length == 0 { key } else { key[..length].into() })
}

#[builtin]
fn hash_hkdf(
    vm: &mut Vm,
    algo: &Str,
    #[sensitive] key: &Str,
    #[default(0_i64)] length: i64,
    #[default("")] info: &Str,
    #[default("")] salt: &Str,
) -> Result<Str> {
    let secret = Context::keyed(vm, algo, salt)?.finish(key);
    let most = secret.len() * 255;
    let length = match usize::try_from(length) {
        _ if key.is_empty() => return Err(value_error(vm, 2, "must not be empty")),
        Err(_) => return Err(value_error(vm, 3, "must be greater than or equal to 0")),
        Ok(0) => secret.len(),
        Ok(length) if length > most => {
            return Err(value_error(vm, 3, &format!("must be less than or equal to {most}")));
        }
        Ok(length) => length,
    };
    let (mut derived, mut block) = (Str::empty(), Str::empty());
    for number in 1..=length.div_ceil(secret.len()) as u8 {
        block = Context::keyed(vm, algo, &secret)?.finish(&[&block, &info[..], &[number]].concat());
        derived.push_bytes(&block);
    }
    Ok(derived[..length].into())
}

#[builtin]
fn hash_equals(vm: &mut Vm, #[sensitive] known_string: &Value, #[sensitive] user_string: &Value) -> Result<bool> {
    let mut require_string = |argument, value: &Value| {
        let complaint = || format!("must be of type string, {} given", type_name(value));
        value.as_str().cloned().ok_or_else(|| vm.argument_error("TypeError", argument, complaint()))
    };
    let (known, user) = (require_string(1, known_string)?, require_string(2, user_string)?);
    Ok(equal_in_constant_time(&known, &user))
}

/// It has no early exit, so that the time says nothing of where the strings differ.
pub(crate) fn equal_in_constant_time(known: &[u8], user: &[u8]) -> bool {
    let difference = known.iter().zip(user).fold(0, |difference, (a, b)| std::hint::black_box(difference | (a ^ b)));
    known.len() == user.len() && difference == 0
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn digests_match_php() {
        assert_eq!(
            json_of(r#"crc32("abc"), md5("abc"), hash("xxh128", "abc"), hash_hmac("md5", "a", "k")"#),
            r#"[891568578,"900150983cd24fb0d6963f7d28e17f72","06b05ab6733a618578af5f94892f3950","ddcf3d210049e7135f61affae73731cd"]"#
        );
    }

    #[test]
    fn a_hash_in_pieces_is_the_hash_of_the_whole() {
        let code = "foreach (hash_algos() as $algo) {
                hash_update($context = hash_init($algo), 'ab');
                hash_update($copy = clone $context, 'c');
                if (hash_final($copy) !== hash($algo, 'abc') || hash_final($context) !== hash($algo, 'ab')) echo $algo;
            }
            echo hash_pbkdf2('sha1', 'password', 'salt', 2, 8);";
        assert_eq!(crate::testing::php(code), "ea6c014d");
    }
}
