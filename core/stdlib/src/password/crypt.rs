//! `crypt`: the password hashes of Unix, each chosen by how the salt starts.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use jitlab_vm::Str;
use md5::{Digest, Md5};

use crate::string::bytes::cut;

pub(super) const BCRYPT_COSTS: std::ops::RangeInclusive<i64> = 4..=31;
const BCRYPT_SALT_DIGITS: usize = 22;
const BCRYPT_LONGEST_KEY: usize = 72;
const BCRYPT_BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::BCRYPT,
    GeneralPurposeConfig::new()
        .with_encode_padding(false)
        .with_decode_padding_mode(DecodePaddingMode::RequireNone)
        .with_decode_allow_trailing_bits(true),
);
const DIGITS: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// Gives nothing if `setting` is not that of a known hash. As in C, both texts end at a null byte.
pub(super) fn hash(password: &[u8], setting: &[u8]) -> Option<Str> {
    let [password, setting] = [password, setting].map(|text| cut(text, 0).0);
    match setting {
        [b'$', b'1', b'$', rest @ ..] => Some(md5_crypt(password, salt_in(rest, 8))),
        [b'$', kind @ (b'5' | b'6'), b'$', rest @ ..] => sha_crypt(password, *kind, rest),
        // The variant x repeats an old mistake with bytes above 127, which is not implemented.
        [b'$', b'2', b'x', ..] if !password.is_ascii() => None,
        [
            b'$',
            b'2',
            variant @ (b'a' | b'b' | b'x' | b'y'),
            b'$',
            tens @ b'0'..=b'3',
            ones @ b'0'..=b'9',
            b'$',
            salt @ ..,
        ] => {
            let cost = Some(i64::from((tens - b'0') * 10 + ones - b'0')).filter(|cost| BCRYPT_COSTS.contains(cost))?;
            let salt = BCRYPT_BASE64.decode(salt.get(..BCRYPT_SALT_DIGITS)?).ok()?;
            Some(bcrypt(password, char::from(*variant), cost, salt.try_into().ok()?))
        }
        _ => des_crypt(password, setting),
    }
}

pub(super) fn bcrypt(password: &[u8], variant: char, cost: i64, salt: [u8; 16]) -> Str {
    let key: Vec<u8> = password.iter().copied().chain([0]).take(BCRYPT_LONGEST_KEY).collect();
    let [digest @ .., _] = bcrypt::bcrypt(cost as u32, salt, &key);
    format!("$2{variant}${cost:02}${}{}", BCRYPT_BASE64.encode(salt), BCRYPT_BASE64.encode(digest)).into()
}

#[expect(deprecated, reason = "the crate warns that these hashes are weak, but old ones must still be checked")]
fn des_crypt(password: &[u8], setting: &[u8]) -> Option<Str> {
    let digits = |text| str::from_utf8(text).ok().filter(|text| text.bytes().all(|byte| DIGITS.contains(&byte)));
    let hash = match setting {
        // The four digits after the underscore count the rounds, and the crate takes zero for a default.
        [b'_', b'.', b'.', b'.', b'.', ..] => return None,
        [b'_', rest @ ..] => crypt3_rs::crypt::bsdi::hash_with(&*format!("_{}", digits(rest.get(..8)?)?), password),
        _ => crypt3_rs::crypt::unix::hash_with(digits(setting.get(..2)?)?, password),
    };
    Some(hash.ok()?.as_str().into())
}

fn salt_in(text: &[u8], longest: usize) -> &[u8] {
    cut(&text[..text.len().min(longest)], b'$').0
}

/// Spells the bytes of `digest` at these positions: in threes, each with its low six bits first.
fn spell(digest: &[u8], positions: impl IntoIterator<Item = usize>) -> Vec<u8> {
    let bytes: Vec<u8> = positions.into_iter().map(|position| digest[position]).collect();
    let digits = |group: &[u8]| {
        let bits = group.iter().fold(0, |bits, &byte| bits << 8 | usize::from(byte));
        (0..=group.len()).map(move |digit| DIGITS[bits >> (6 * digit) & 63])
    };
    bytes.chunks(3).flat_map(digits).collect()
}

fn md5_crypt(password: &[u8], salt: &[u8]) -> Str {
    const ROUNDS: usize = 1000;
    let md5 = |parts: &[&[u8]]| Md5::digest(parts.concat());
    let filler: Vec<u8> = md5(&[password, salt, password]).iter().copied().cycle().take(password.len()).collect();
    let length_bits = (0..usize::BITS - password.len().leading_zeros()).map(|bit| password.len() >> bit & 1);
    let marks: Vec<u8> = length_bits.map(|bit| if bit == 1 { 0 } else { password[0] }).collect();
    let mut digest = md5(&[password, b"$1$", salt, &filler, &marks]);
    for round in 0..ROUNDS {
        let [first, last] = if round % 2 == 1 { [password, &digest] } else { [&digest, password] };
        let salt = if round % 3 == 0 { b"" } else { salt };
        let middle = if round % 7 == 0 { b"" } else { password };
        digest = md5(&[first, salt, middle, last]);
    }
    Str::concat(&[b"$1$", salt, b"$", &spell(&digest, [0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 4, 10, 5, 11])])
}

fn sha_crypt(password: &[u8], kind: u8, setting: &[u8]) -> Option<Str> {
    let (params, prefix, rest) = match setting.strip_prefix(b"rounds=").map(|rest| cut(rest, b'$')) {
        Some((digits, Some(rest))) if digits.iter().all(u8::is_ascii_digit) => {
            let rounds = str::from_utf8(digits).ok()?.parse().ok()?;
            (sha_crypt::Params::new(rounds).ok()?, format!("rounds={rounds}$"), rest)
        }
        _ => (sha_crypt::Params::RECOMMENDED, String::new(), setting),
    };
    let salt = salt_in(rest, 16);
    // Each group has a byte from each third of the digest, and starts with another third than the group before.
    let groups = |third: usize, turn: usize| {
        (0..third).flat_map(move |group| (0..3).map(move |place| group + (place + turn * group) % 3 * third))
    };
    let digits = match kind {
        b'5' => spell(&sha_crypt::sha256_crypt(password, salt, params), groups(10, 2).chain([31, 30])),
        _ => spell(&sha_crypt::sha512_crypt(password, salt, params), groups(21, 1).chain([63])),
    };
    Some(Str::concat(&[&[b'$', kind, b'$'], prefix.as_bytes(), salt, b"$", &digits]))
}
