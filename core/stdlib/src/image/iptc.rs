//! IPTC records, which hold a photograph's caption and credits.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins};

use super::formats::big;
use super::jpeg::{self, FIRST_APPLICATION};
use crate::file::streams::read_file;
use crate::running::value_error;

pub(super) static LIBRARY: Library = Library { functions: builtins![iptcparse, iptcembed], ..Library::EMPTY };

const TAG: u8 = 0x1c;
const PHOTOSHOP_MARKER: u8 = FIRST_APPLICATION + 13;
/// Opens the resource that holds the records, up to the low half of its length.
const PHOTOSHOP_HEADER: &[u8] = b"Photoshop 3.0\08BIM\x04\x04\0\0\0\0";

/// Takes a record off `block`, and gives its name and its value.
fn read_record<'a>(block: &mut &'a [u8]) -> Option<(String, &'a [u8])> {
    let &[TAG, record, dataset, high, _, ..] = *block else { return None };
    let (len, start) = if high & 0x80 == 0 { (big(block, 3, 2)?, 5) } else { (big(block, 5, 4)?, 9) };
    let whole = block.split_off(..start + len as usize)?;
    Some((format!("{record}#{dataset:03}"), &whole[start..]))
}

#[builtin]
fn iptcparse(iptc_block: &Str) -> OrFalse<Array> {
    let first = iptc_block.windows(2).position(|pair| matches!(pair, [TAG, 1 | 2]));
    let mut block = &iptc_block[first.unwrap_or(iptc_block.len())..];
    let mut records = Array::new();
    while let Some((name, value)) = read_record(&mut block) {
        let slot = records.entry(&Str::from(name));
        match slot.as_array_mut() {
            Some(values) => _ = values.push(value),
            None => *slot = Array::from_iter([value]).into(),
        }
    }
    OrFalse(Some(records).filter(|records| !records.is_empty()))
}

/// Gives nothing if the records are too long for a segment.
fn photoshop_segment(records: &[u8]) -> Option<Vec<u8>> {
    let padded = records.len().next_multiple_of(2);
    let whole = u16::try_from(2 + PHOTOSHOP_HEADER.len() + 2 + padded).ok()?.to_be_bytes();
    let lengths = (padded as u16).to_be_bytes();
    let padding = &[0][..padded - records.len()];
    Some([&[0xff, PHOTOSHOP_MARKER], &whole, PHOTOSHOP_HEADER, &lengths, records, padding].concat())
}

/// The new segment goes after the first of JFIF or Exif, and any old one is left out.
fn with_segment(image: &[u8], new: &[u8]) -> Str {
    let mut out = Str::empty();
    let mut new = Some(new);
    let mut copied = 0;
    for segment in jpeg::segments(image) {
        let is_old = segment.marker == PHOTOSHOP_MARKER;
        out.push_bytes(&image[copied..if is_old { segment.extent.start } else { segment.extent.end }]);
        copied = segment.extent.end;
        if matches!(segment.marker.wrapping_sub(FIRST_APPLICATION), 0 | 1) {
            out.push_bytes(new.take().unwrap_or_default());
        }
    }
    out.push_bytes(&image[copied..]);
    out
}

/// A `spool` of 1 also prints the image, and one of 2 only prints it.
#[builtin]
#[returns("string|bool")]
fn iptcembed(vm: &mut Vm, iptc_data: &Str, filename: &Str, #[default(0_i64)] spool: i64) -> Result<Value> {
    let segment = photoshop_segment(iptc_data).ok_or_else(|| value_error(vm, 1, "is too large"))?;
    let Some(image) = read_file(vm, filename, false)?.filter(|image| image.starts_with(jpeg::SIGNATURE)) else {
        return Ok(Value::FALSE);
    };
    let image = with_segment(&image, &segment);
    if spool > 0 {
        vm.request.output.write(&image);
    }
    Ok(if spool < 2 { image.into() } else { Value::TRUE })
}
