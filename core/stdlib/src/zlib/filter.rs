//! The stream filters `zlib.deflate` and `zlib.inflate`.

use std::ops::RangeInclusive;

use jitlab_vm::{Array, Kind, Result, Str, Value, Vm};
use libz_sys as z;

use super::codec::{Codec, Tuning, encoding};
use crate::file::filters::{Complaint, Conversion, Filter, Flush, boxed};
use crate::running::{notice, warn};

pub(crate) fn create_filter(vm: &mut Vm, name: &Str, parameters: &Value) -> Result<Option<Box<dyn Filter>>> {
    let options = match parameters.kind() {
        Kind::Array(_) | Kind::Object(_) => vm.to_array(parameters),
        _ if parameters.is_undef() => Array::new(),
        _ => crate::record([("level", parameters.clone())]),
    };
    let mut read = |name: &str, allowed: RangeInclusive<i64>, usual: i64, complaint: fn(i64) -> String| {
        let number = options.get_named(name.as_bytes()).map_or(Ok(usual), |value| vm.to_int(value))?;
        if allowed.contains(&number) { Ok(number) } else { warn(vm, complaint(number)).map(|()| usual) }
    };
    let bad_window = |window| format!("Invalid parameter given for window size ({window})");
    if name.eq_ignore_ascii_case(b"zlib.inflate") {
        let window = read("window", encoding::RAW..=encoding::ANY, encoding::RAW, bad_window)?;
        return Ok(Codec::inflating(window).and_then(|codec| boxed(Inflate { codec, has_ended: false })));
    }
    if !name.eq_ignore_ascii_case(b"zlib.deflate") {
        return Ok(None);
    }
    let bad_memory = |memory| format!("Invalid parameter given for memory level ({memory})");
    let memory = read("memory", 1..=Tuning::MOST_MEMORY, Tuning::MOST_MEMORY, bad_memory)?;
    let window = read("window", encoding::RAW..=encoding::GZIP, encoding::RAW, bad_window)?;
    let level = read("level", -1..=9, -1, |level| format!("Invalid compression level specified. ({level})"))?;
    let codec = Codec::deflating(Tuning { memory, ..Tuning::new(level, window) });
    Ok(codec.and_then(|codec| boxed(Deflate(codec))))
}

struct Deflate(Codec);

impl Conversion for Deflate {
    fn convert(&mut self, input: Str, flush: Flush) -> Option<Str> {
        let flush = match flush {
            Flush::None => z::Z_NO_FLUSH,
            Flush::Partial => z::Z_SYNC_FLUSH,
            Flush::Closing => z::Z_FINISH,
        };
        Some(self.0.compress(&input, flush))
    }
}

struct Inflate {
    codec: Codec,
    /// What follows the end of the data is dropped.
    has_ended: bool,
}

impl Conversion for Inflate {
    fn convert(&mut self, input: Str, _: Flush) -> Option<Str> {
        let mut output = Str::empty();
        if self.has_ended {
            return Some(output);
        }
        let status = self.codec.run(&input, z::Z_SYNC_FLUSH, &mut output, usize::MAX).status;
        self.has_ended = status == z::Z_STREAM_END;
        matches!(status, z::Z_OK | z::Z_BUF_ERROR | z::Z_STREAM_END).then_some(output)
    }

    fn complaint(&self) -> Complaint {
        Box::new(|vm| notice(vm, "zlib: data error"))
    }
}
