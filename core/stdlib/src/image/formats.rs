//! The image formats: how each starts, and where it keeps its size.

use super::jpeg;
use crate::string::bytes::find;

pub(super) const BYTES: &str = "application/octet-stream";
const FLASH: &str = "application/x-shockwave-flash";

/// Zero bits or channels mean that the format does not say.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub width: u32,
    pub height: u32,
    pub bits: u32,
    pub channels: u32,
}

fn size(width: u32, height: u32, bits: u32) -> Option<Size> {
    Some(Size { width, height, bits, channels: 0 })
}

/// In a signature, a question mark matches any byte.
type Signatures = &'static [&'static [u8]];
type Measure = fn(&[u8]) -> Option<Size>;

pub(super) struct Format {
    /// As in `IMAGETYPE_GIF`.
    pub name: &'static str,
    pub extension: &'static str,
    pub mime_type: &'static str,
    /// A format without any is tried when no other fits.
    pub signatures: Signatures,
    pub measure: Measure,
}

impl Format {
    pub fn has_signature(&self, image: &[u8]) -> bool {
        let agree = |(&expected, &found): (&u8, &u8)| expected == b'?' || expected == found;
        self.signatures.iter().any(|signature| image.len() >= signature.len() && signature.iter().zip(image).all(agree))
    }
}

const fn format(names: [&'static str; 3], signatures: Signatures, measure: Measure) -> Format {
    let [name, extension, mime_type] = names;
    Format { name, extension, mime_type, signatures, measure }
}

/// For a format that has a constant, but is not read.
fn unread(_: &[u8]) -> Option<Size> {
    None
}

/// In the order of their constants, from 1.
pub(super) static FORMATS: [Format; 20] = [
    format(["GIF", "gif", "image/gif"], &[b"GIF"], gif),
    format(["JPEG", "jpeg", "image/jpeg"], &[jpeg::SIGNATURE], jpeg::size),
    format(["PNG", "png", "image/png"], &[b"\x89PNG\r\n\x1a\n"], png),
    format(["SWF", "swf", FLASH], &[b"FWS"], flash),
    format(["PSD", "psd", "image/psd"], &[b"8BP"], |image| size(big(image, 18, 4)?, big(image, 14, 4)?, 0)),
    format(["BMP", "bmp", "image/bmp"], &[b"BM"], bitmap),
    format(["TIFF_II", "tiff", "image/tiff"], &[b"II*\0"], |image| tiff(image, little)),
    format(["TIFF_MM", "tiff", "image/tiff"], &[b"MM\0*"], |image| tiff(image, big)),
    format(["JPC", "jpc", BYTES], &[b"\xff\x4f\xff"], jpeg_2000),
    format(["JP2", "jp2", "image/jp2"], &[b"\0\0\0\x0cjP  \r\n\x87\n"], |image| jpeg_2000(inside(image, b"jp2c")?)),
    format(["JPX", "jpx", BYTES], &[], unread),
    format(["JB2", "jb2", BYTES], &[], unread),
    format(["SWC", "swf", FLASH], &[], unread),
    format(["IFF", "iff", "image/iff"], &[b"FORM????ILBM", b"FORM????PBM "], amiga),
    format(["WBMP", "bmp", "image/vnd.wap.wbmp"], &[], wireless_bitmap),
    format(["XBM", "xbm", "image/xbm"], &[], x_bitmap),
    format(["ICO", "ico", "image/vnd.microsoft.icon"], &[b"\0\0\x01\0"], icon),
    format(["WEBP", "webp", "image/webp"], &[b"RIFF????WEBP"], webp),
    format(["AVIF", "avif", "image/avif"], &[b"????ftypavif", b"????ftypavis"], heif),
    format(["HEIF", "heif", "image/heif"], &[b"????ftypheic", b"????ftypheix", b"????ftypmif1"], heif),
];

/// The big-endian number of `len` bytes at an offset.
pub(super) fn big(bytes: &[u8], at: usize, len: usize) -> Option<u32> {
    Some(bytes.get(at..at + len)?.iter().fold(0, |number, &byte| number << 8 | u32::from(byte)))
}

fn little(bytes: &[u8], at: usize, len: usize) -> Option<u32> {
    big(bytes, at, len).map(|number| number.swap_bytes() >> (32 - 8 * len))
}

fn gif(image: &[u8]) -> Option<Size> {
    let flags = big(image, 10, 1)?;
    let bits = if flags & 0x80 == 0 { 0 } else { (flags & 7) + 1 };
    Some(Size { width: little(image, 6, 2)?, height: little(image, 8, 2)?, bits, channels: 3 })
}

fn png(image: &[u8]) -> Option<Size> {
    size(big(image, 16, 4)?, big(image, 20, 4)?, big(image, 24, 1)?)
}

/// The frame is four numbers of as many bits as the first five say, in twentieths of a pixel.
fn flash(image: &[u8]) -> Option<Size> {
    let frame = image.get(8..40)?;
    let bits = |at: usize, len: usize| {
        (at..at + len).fold(0_u32, |number, bit| number << 1 | u32::from(frame[bit / 8] >> (7 - bit % 8) & 1))
    };
    let len = bits(0, 5) as usize;
    let [left, right, top, bottom] = [0, 1, 2, 3].map(|index| bits(5 + index * len, len));
    size(right.wrapping_sub(left) / 20, bottom.wrapping_sub(top) / 20, 0)
}

fn bitmap(image: &[u8]) -> Option<Size> {
    match little(image, 14, 4)? {
        12 => size(little(image, 18, 2)?, little(image, 20, 2)?, little(image, 24, 2)?),
        // A negative height says that the top row comes first.
        13..=64 | 108 | 124 => {
            size(little(image, 18, 4)?, little(image, 22, 4)?.cast_signed().unsigned_abs(), little(image, 28, 2)?)
        }
        _ => None,
    }
}

fn tiff(image: &[u8], number: fn(&[u8], usize, usize) -> Option<u32>) -> Option<Size> {
    const ENTRY: usize = 12;
    const WIDTH_TAGS: [u32; 2] = [0x100, 0xa002];
    const HEIGHT_TAGS: [u32; 2] = [0x101, 0xa003];
    let directory = image.get(number(image, 4, 4)? as usize..)?;
    let entries = directory.get(2..2 + ENTRY * number(directory, 0, 2)? as usize)?;
    let field = |tags: [u32; 2]| {
        let entry = entries.chunks(ENTRY).rfind(|entry| number(entry, 0, 2).is_some_and(|tag| tags.contains(&tag)))?;
        let len = match number(entry, 2, 2)? {
            1 | 6 => 1,
            3 | 8 => 2,
            _ => 4,
        };
        number(entry, 8, len).filter(|&pixels| pixels > 0)
    };
    size(field(WIDTH_TAGS)?, field(HEIGHT_TAGS)?, 0)
}

fn jpeg_2000(stream: &[u8]) -> Option<Size> {
    let channels = big(stream, 40, 2).filter(|&channels| channels <= 256 && stream[3] == 0x51)?;
    let bits = (0..channels as usize).map(|channel| big(stream, 42 + 3 * channel, 1)).max()?? + 1;
    Some(Size { width: big(stream, 8, 4)?, height: big(stream, 12, 4)?, bits, channels })
}

/// The names and the contents of the ISO boxes that follow each other here.
fn boxes(mut bytes: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let len = match big(bytes, 0, 4)? {
            0 => bytes.len(),
            len => bytes.len().min(len as usize),
        };
        let whole = bytes.split_off(..len)?;
        Some((whole.get(4..8)?, &whole[8..]))
    })
}

fn inside<'a>(bytes: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    boxes(bytes).find(|&(found, _)| found == name).map(|(_, contents)| contents)
}

/// Takes the largest of the images for the main one, beside its tiles and thumbnails.
fn heif(image: &[u8]) -> Option<Size> {
    let properties = inside(inside(inside(image, b"meta")?.get(4..)?, b"iprp")?, b"ipco")?;
    let extents = boxes(properties).filter(|&(name, _)| name == b"ispe");
    let (width, height) = extents.filter_map(|(_, extent)| big(extent, 4, 4).zip(big(extent, 8, 4))).max()?;
    let depth = |at| inside(properties, b"pixi").and_then(|depths| big(depths, at, 1)).unwrap_or(0);
    let has_alpha = inside(properties, b"auxC").is_some_and(|kind| find(kind, b"alpha").is_some());
    Some(Size { width, height, bits: depth(5), channels: depth(4) + u32::from(has_alpha) })
}

fn amiga(image: &[u8]) -> Option<Size> {
    let mut chunk = image.get(12..)?;
    while !chunk.starts_with(b"BMHD") {
        chunk = chunk.get(8 + (big(chunk, 4, 4)? as usize).next_multiple_of(2)..)?;
    }
    size(big(chunk, 8, 2)?, big(chunk, 10, 2)?, big(chunk, 16, 1)?)
}

/// Its numbers have seven bits in each byte, and the top bit says that another follows.
fn wireless_bitmap(image: &[u8]) -> Option<Size> {
    const LARGEST: u32 = 2048;
    let mut numbers = image.strip_prefix(b"\0")?.split_inclusive(u8::is_ascii).skip(1);
    let mut pixels = || {
        let append = |number: u32, &byte: &u8| Some(number << 7 | u32::from(byte & 0x7f)).filter(|&it| it <= LARGEST);
        numbers.next()?.iter().try_fold(0, append).filter(|&pixels| pixels > 0)
    };
    size(pixels()?, pixels()?, 0)
}

/// It is C source, with lines such as `#define logo_width 16`.
fn x_bitmap(image: &[u8]) -> Option<Size> {
    let defined = |wanted: &str| {
        image.split(|&byte| byte == b'\n').find_map(|line| {
            let mut words = str::from_utf8(line.strip_prefix(b"#define")?).ok()?.split_ascii_whitespace();
            words.next()?.rsplit('_').next().filter(|&name| name == wanted)?;
            words.next()?.parse().ok().filter(|&pixels| pixels > 0)
        })
    };
    size(defined("width")?, defined("height")?, 0)
}

/// The last of the icons that have the most colours.
fn icon(image: &[u8]) -> Option<Size> {
    let count = little(image, 4, 2).filter(|count| (1..=1024).contains(count))?;
    let best = image[6..].chunks_exact(16).take(count as usize).max_by_key(|entry| little(entry, 6, 2))?;
    let pixels = |byte: u8| if byte == 0 { 256 } else { byte.into() };
    size(pixels(best[0]), pixels(best[1]), little(best, 6, 2)?)
}

fn webp(image: &[u8]) -> Option<Size> {
    const FOURTEEN_BITS: u32 = 0x3fff;
    match image.get(12..16)? {
        b"VP8 " => size(little(image, 26, 2)? & FOURTEEN_BITS, little(image, 28, 2)? & FOURTEEN_BITS, 8),
        b"VP8L" => {
            let both = little(image, 21, 4)?;
            size((both & FOURTEEN_BITS) + 1, (both >> 14 & FOURTEEN_BITS) + 1, 8)
        }
        b"VP8X" => size(little(image, 24, 3)? + 1, little(image, 27, 3)? + 1, 8),
        _ => None,
    }
}
