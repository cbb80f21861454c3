//! The output handler that compresses a response for a client that accepts that.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{OutputBuffer, Result, Str, Vm, builtin, builtins};
use libz_sys as z;

use super::codec::{Codec, Tuning, encoding};
use crate::web::{add_header, input};

pub(super) static LIBRARY: Library =
    Library { functions: builtins![ob_gzhandler, zlib_get_coding_type], ..Library::EMPTY };

#[derive(Default)]
struct Response {
    coding: Option<&'static str>,
    codec: Option<Codec>,
}

/// The name of the coding in HTTP, and its encoding.
fn accepted_coding() -> Option<(&'static str, i64)> {
    let accepted = input::variable("HTTP_ACCEPT_ENCODING");
    let codings = [("gzip", encoding::GZIP), ("deflate", encoding::DEFLATE)];
    codings.into_iter().find(|(name, _)| memchr::memmem::find(&accepted, name.as_bytes()).is_some())
}

#[builtin]
fn ob_gzhandler(vm: &mut Vm, data: &Str, flags: i64) -> Result<OrFalse<Str>> {
    let Some((coding, window)) = accepted_coding() else { return Ok(OrFalse(None)) };
    let is_discarded = flags & OutputBuffer::CLEAN != 0;
    let is_last = flags & OutputBuffer::FINAL != 0;
    if is_discarded {
        return Ok(OrFalse(Some(Str::empty())));
    }
    if vm.state::<Response>().codec.is_none() {
        // Without the header, the client could not read what follows.
        if vm.request.output.began_at.is_some() {
            return Ok(OrFalse(None));
        }
        add_header(vm, format!("Content-Encoding: {coding}").as_bytes(), true, 0)?;
        add_header(vm, b"Vary: Accept-Encoding", false, 0)?;
        let codec = Codec::deflating(Tuning::new(vm.ini_number("zlib.output_compression_level"), window));
        *vm.state::<Response>() = Response { coding: Some(coding), codec };
    }
    let response = vm.state::<Response>();
    let flush = if is_last { z::Z_FINISH } else { z::Z_SYNC_FLUSH };
    let output = response.codec.as_mut().map(|codec| codec.compress(data, flush));
    if is_last {
        response.codec = None;
    }
    Ok(OrFalse(output))
}

#[builtin]
fn zlib_get_coding_type(vm: &mut Vm) -> OrFalse<Str> {
    OrFalse(vm.state::<Response>().coding.map(Str::from))
}
