//! IP addresses as text and as numbers.

use std::net::{IpAddr, Ipv4Addr};

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Str, builtin, builtins};

pub(super) static LIBRARY: Library =
    Library { functions: builtins![ip2long, long2ip, inet_pton, inet_ntop], ..Library::EMPTY };

#[builtin]
fn ip2long(ip: &Str) -> OrFalse<i64> {
    OrFalse(ip.lossy().parse().ok().map(|address: Ipv4Addr| address.to_bits().into()))
}

#[builtin]
fn long2ip(ip: i64) -> Str {
    Ipv4Addr::from_bits(ip as u32).to_string().into()
}

#[builtin]
fn inet_pton(ip: &Str) -> OrFalse<Str> {
    OrFalse(ip.lossy().parse().ok().map(|address| match address {
        IpAddr::V4(address) => address.octets()[..].into(),
        IpAddr::V6(address) => address.octets()[..].into(),
    }))
}

#[builtin]
fn inet_ntop(ip: &Str) -> OrFalse<Str> {
    let address = <[u8; 4]>::try_from(&ip[..]).map(IpAddr::from).or(<[u8; 16]>::try_from(&ip[..]).map(IpAddr::from));
    OrFalse(address.ok().map(|address| match address {
        // Rust writes only a mapped address with dots, and C a compatible one too.
        IpAddr::V6(wide)
            if let ([0, 0, 0, 0, 0, 0, 1..=u16::MAX, _], Some(narrow)) = (wide.segments(), wide.to_ipv4()) =>
        {
            format!("::{narrow}").into()
        }
        _ => address.to_string().into(),
    }))
}
