//! The stream filters `convert.iconv.FROM/TO` and `convert.iconv.FROM.TO`.

use jitlab_vm::{Result, Str, Value, Vm};

use super::iconv::Converter;
use crate::file::filters::{Complaint, Conversion, Filter, Flush, boxed};
use crate::running::warn;

const PREFIX: &[u8] = b"convert.iconv.";
/// The most bytes that a character can have in one piece of a stream while its last is in the next.
const LONGEST_PART: usize = 3;

pub(crate) fn create(_: &mut Vm, name: &Str, _: &Value) -> Result<Option<Box<dyn Filter>>> {
    let sets = &name[PREFIX.len()..];
    let Some(cut) = memchr::memchr2(b'/', b'.', sets) else { return Ok(None) };
    let (from, to) = (Str::from(&sets[..cut]), Str::from(&sets[cut + 1..]));
    let converter = Converter::new(&from, &to).ok();
    Ok(converter.and_then(|converter| boxed(Transcoder { converter, from, to, held: Str::empty() })))
}

struct Transcoder {
    converter: Converter,
    from: Str,
    to: Str,
    held: Str,
}

impl Conversion for Transcoder {
    fn convert(&mut self, input: Str, flush: Flush) -> Option<Str> {
        self.held.push_bytes(&input);
        if flush == Flush::Closing {
            return self.converter.convert(&std::mem::take(&mut self.held)).ok();
        }
        if !self.converter.works_in_pieces() {
            return Some(Str::empty());
        }
        let length = self.held.len();
        let mut ends = (length.saturating_sub(LONGEST_PART)..=length).rev();
        let (end, output) = ends.find_map(|end| Some((end, self.converter.convert(&self.held[..end].into()).ok()?)))?;
        self.held = self.held[end..].into();
        Some(output)
    }

    fn complaint(&self) -> Complaint {
        let complaint = format!("iconv stream filter (\"{}\"=>\"{}\"): invalid multibyte sequence", self.from, self.to);
        Box::new(|vm| warn(vm, complaint))
    }
}
