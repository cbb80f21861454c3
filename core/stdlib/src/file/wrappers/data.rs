//! `data:` URLs, as in RFC 2397: `data:[type/subtype][;name=value]...[;base64],data`.

use jitlab_vm::{Array, Str, Vm};

use super::{Opened, Opening};
use crate::file::backends::memory::Constant;
use crate::file::stream::Stream;
use crate::string::escapes::{base64_decode, urldecode};

pub(super) fn open(vm: &mut Vm, opening: Opening) -> Opened {
    let (bytes, description) = parse(opening.name).map_err(|fault| format!("rfc2397: {fault}"))?;
    Ok(Stream::create(vm, Constant::data(bytes, description), opening.mode))
}

fn parse(url: &[u8]) -> Result<(Str, Array), &'static str> {
    let url = &url[b"data:".len()..];
    let url = url.strip_prefix(b"//").unwrap_or(url);
    let comma = memchr::memchr(b',', url).ok_or("no comma in URL")?;
    let (head, data) = (&url[..comma], Str::from(&url[comma + 1..]));
    let plain_head = head.strip_suffix(b";base64");
    let mut description = describe(plain_head.unwrap_or(head))?;
    description.insert_named("base64", plain_head.is_some());
    let bytes = if plain_head.is_some() { base64_decode(&data, true).0 } else { Some(urldecode(&data)) };
    Ok((bytes.ok_or("unable to decode")?, description))
}

fn describe(head: &[u8]) -> Result<Array, &'static str> {
    let mut description = Array::new();
    if head.is_empty() {
        return Ok(description);
    }
    let mut parts = head.split(|&byte| byte == b';');
    let media_type = parts.next().filter(|media_type| media_type.contains(&b'/'));
    description.insert_named("mediatype", media_type.ok_or("illegal media type")?);
    for parameter in parts {
        let equals = memchr::memchr(b'=', parameter).ok_or("illegal parameter")?;
        let name = Str::from(&parameter[..equals]);
        if *name != *b"mediatype" {
            description.insert(&name, &parameter[equals + 1..]);
        }
    }
    Ok(description)
}
