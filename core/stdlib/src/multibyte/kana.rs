//! `mb_convert_kana`, which changes Japanese text between half and full width, and between the two syllabaries.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Result, Str, Vm, builtin, builtins};
use unicode_normalization::char::{compose, decompose_canonical};

use super::codec::Codec;
use crate::running::value_error;
use crate::string::bytes::ByteSet;

pub(super) static LIBRARY: Library = Library { functions: builtins![mb_convert_kana], ..Library::EMPTY };

/// A capital widens, and a small letter narrows.
const FLAGS: &[u8] = b"ARNSKHMCarnskhmcV";
const CONFLICTS: &str = "Aa Ar An Ra Rr Na Nn Ss Kk Hh Mm Cc HK hC hc kC kc";

/// From an ASCII character to its full-width form.
const WIDE_OFFSET: u32 = 0xfee0;
/// From a hiragana to its katakana.
const KATAKANA_OFFSET: u32 = 0x60;
const FIRST_NARROW_KANA: u32 = 0xff61;
/// The full-width forms of the half-width kana, in their order.
const WIDE_KANA: &str = "。「」、・ヲァィゥェォャュョッーアイウエオカキクケコサシスセソタチツテトナニヌネノハヒフヘホマミムメモヤユヨラリルレロワン゛゜";
/// Each half-width sound mark, and the combining one.
const SOUND_MARKS: [(char, char); 2] = [('ﾞ', '\u{3099}'), ('ﾟ', '\u{309a}')];
/// The signs that have no plain full-width form in JIS, with the nearest that it has.
const SIGNS: [(char, char); 6] = [('\\', '￥'), ('¥', '￥'), ('~', '￣'), ('‾', '￣'), ('\'', '’'), ('"', '”')];

fn shifted(character: char, distance: i64) -> char {
    char::from_u32((character as i64 + distance) as u32).unwrap_or(character)
}

fn as_hiragana(kana: char) -> char {
    if matches!(kana, 'ァ'..='ン' | 'ヽ' | 'ヾ') { shifted(kana, -i64::from(KATAKANA_OFFSET)) } else { kana }
}

fn as_katakana(kana: char) -> char {
    if matches!(kana, 'ぁ'..='ん' | 'ゝ' | 'ゞ') { shifted(kana, KATAKANA_OFFSET.into()) } else { kana }
}

/// Whether the flags for all, for letters and for digits, in that order, cover an ASCII character.
fn covers(flags: ByteSet, [all, letters, digits]: [u8; 3], ascii: char) -> bool {
    (flags.contains(all) && matches!(ascii, '!'..='}') && !matches!(ascii, '"' | '\'' | '\\'))
        || (flags.contains(letters) && ascii.is_ascii_alphabetic())
        || (flags.contains(digits) && ascii.is_ascii_digit())
}

fn push_narrow_kana(out: &mut Vec<u32>, katakana: char) {
    decompose_canonical(katakana, |part| {
        let plain = match part {
            'ヮ' => 'ワ',
            'ヰ' => 'イ',
            'ヱ' => 'エ',
            _ => part,
        };
        let mark = SOUND_MARKS.iter().find(|marks| marks.1 == part).map(|marks| marks.0.into());
        let letter = || WIDE_KANA.chars().position(|wide| wide == plain).map(|at| FIRST_NARROW_KANA + at as u32);
        out.push(mark.or_else(letter).unwrap_or(part.into()));
    });
}

/// Writes a half-width kana in full width, and tells whether that took in the sound mark that is `next`.
fn push_wide_kana(out: &mut Vec<u32>, flags: ByteSet, narrow: char, next: Option<u32>) -> bool {
    let wide = WIDE_KANA.chars().nth((u32::from(narrow) - FIRST_NARROW_KANA) as usize).unwrap_or(narrow);
    let mark = SOUND_MARKS.iter().find(|marks| flags.contains(b'V') && Some(marks.0.into()) == next);
    let last = if flags.contains(b'K') { 'ヴ' } else { 'ン' };
    let marked = mark.and_then(|marks| compose(wide, marks.1)).filter(|&marked| marked <= last);
    let katakana = marked.unwrap_or(wide);
    out.push(if flags.contains(b'K') { katakana } else { as_hiragana(katakana) }.into());
    marked.is_some()
}

/// The mappings that give one character for one.
fn mapped(flags: ByteSet, character: char) -> char {
    let has = |flag| flags.contains(flag);
    let narrow = shifted(character, -i64::from(WIDE_OFFSET));
    match character {
        _ if covers(flags, *b"ARN", character) => shifted(character, WIDE_OFFSET.into()),
        '！'..='｝' if covers(flags, *b"arn", narrow) => narrow,
        ' ' if has(b'S') => '\u{3000}',
        '\u{3000}' if has(b's') => ' ',
        '−' if has(b'a') => '-',
        _ if has(b'M') => SIGNS.iter().find(|sign| sign.0 == character).map_or(character, |sign| sign.1),
        _ => character,
    }
}

fn narrow_sign(character: char) -> char {
    match character {
        '￥' | '＼' => '\\',
        '￣' | '‾' => '~',
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        _ => character,
    }
}

fn convert(mut codes: &[u32], flags: ByteSet) -> Vec<u32> {
    let has = |flag| flags.contains(flag);
    let mut out = Vec::with_capacity(codes.len());
    while let Some(&code) = codes.split_off_first() {
        match char::from_u32(code).map(|character| mapped(flags, character)) {
            None => out.push(code),
            Some(changed) if code != changed.into() => out.push(changed.into()),
            Some(narrow @ '｡'..='ﾟ') if has(b'K') || has(b'H') => {
                if push_wide_kana(&mut out, flags, narrow, codes.first().copied()) {
                    codes.split_off_first();
                }
            }
            Some(katakana @ 'ァ'..='ヴ') if has(b'k') => push_narrow_kana(&mut out, katakana),
            Some(hiragana @ 'ぁ'..='ん') if has(b'h') => push_narrow_kana(&mut out, as_katakana(hiragana)),
            Some(sign @ ('、' | '。' | '「' | '」' | '゛' | '゜' | 'ー' | '・')) if has(b'k') || has(b'h') => {
                push_narrow_kana(&mut out, sign);
            }
            Some(sign) if has(b'm') && narrow_sign(sign) != sign => out.push(narrow_sign(sign).into()),
            Some(kana) if has(b'C') => out.push(as_katakana(kana).into()),
            Some(kana) if has(b'c') => out.push(as_hiragana(kana).into()),
            Some(_) => out.push(code),
        }
    }
    out
}

#[builtin]
fn mb_convert_kana(vm: &mut Vm, string: &Str, #[default("KV")] mode: &Str, encoding: Option<&Str>) -> Result<Str> {
    if let Some(&unknown) = mode.iter().find(|flag| !FLAGS.contains(flag)) {
        return Err(value_error(vm, 2, &format!("contains invalid flag: '{}'", char::from(unknown))));
    }
    let flags = ByteSet::of(mode);
    if let Some(pair) = CONFLICTS.split(' ').find(|pair| pair.bytes().all(|flag| flags.contains(flag))) {
        let (first, second) = pair.split_at(1);
        return Err(value_error(vm, 2, &format!("must not combine '{first}' and '{second}' flags")));
    }
    let codec = Codec::new(vm, 3, encoding)?;
    Ok(codec.encode(&convert(&codec.decode(string), flags)))
}
