//! The segments that a JPEG has before its pixels.

use std::ops::Range;

use jitlab_vm::Array;

use super::formats::{Size, big};

pub(super) const SIGNATURE: &[u8] = b"\xff\xd8\xff";
pub(super) const FIRST_APPLICATION: u8 = 0xe0;
const LAST_APPLICATION: u8 = 0xef;
const END_OF_IMAGE: u8 = 0xd9;
const START_OF_SCAN: u8 = 0xda;

pub(super) struct Segment<'a> {
    pub marker: u8,
    pub contents: &'a [u8],
    /// Where it is in the image, with its marker and length.
    pub extent: Range<usize>,
}

/// There are none if the image is not a JPEG. Stray bytes between segments are passed over.
pub(super) fn segments(image: &[u8]) -> impl Iterator<Item = Segment<'_>> {
    let mut at = if image.starts_with(SIGNATURE) { 2 } else { image.len() };
    std::iter::from_fn(move || {
        let start = at + image.get(at..)?.windows(2).position(|pair| pair[0] == 0xff && pair[1] != 0xff)?;
        let marker = Some(image[start + 1]).filter(|marker| !matches!(*marker, END_OF_IMAGE | START_OF_SCAN))?;
        at = image.len().min(start + 2 + big(image, start + 2, 2)? as usize);
        Some(Segment { marker, contents: image.get(start + 4..at)?, extent: start..at })
    })
}

pub(super) fn size(image: &[u8]) -> Option<Size> {
    let starts_frame =
        |segment: &Segment| matches!(segment.marker, 0xc0..=0xc3 | 0xc5..=0xc7 | 0xc9..=0xcb | 0xcd..=0xcf);
    let frame = segments(image).find(starts_frame)?.contents;
    Some(Size {
        bits: big(frame, 0, 1)?,
        height: big(frame, 1, 2)?,
        width: big(frame, 3, 2)?,
        channels: big(frame, 5, 1)?,
    })
}

/// The first of each kind, by names such as `APP13`.
pub(super) fn application_segments(image: &[u8]) -> Array {
    let mut found = Array::new();
    for segment in segments(image).filter(|segment| (FIRST_APPLICATION..=LAST_APPLICATION).contains(&segment.marker)) {
        let name = format!("APP{}", segment.marker - FIRST_APPLICATION);
        if found.get_named(name.as_bytes()).is_none() {
            found.insert_named(&name, segment.contents);
        }
    }
    found
}
