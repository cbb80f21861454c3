//! Sites: workloads whose iteration is a whole web request, served again and again by one CGI process.
//!
//! jitlab and `php-cgi` are driven alike. Both repeat the request with `-T`, and both run workloads/drive-request.php
//! first, whose stamps part the responses and time them.

pub(super) mod cache;
pub(crate) mod recipe;
mod replay;
pub(super) mod request;
pub(super) mod responses;

pub(crate) use self::replay::{Oracle, Replayer};
pub(crate) use self::request::settings;

/// The name of the suite of built-in sites.
pub(crate) const SUITE: &str = "sites";

/// Enough requests that a function which each calls once has passed the default `call-threshold`.
pub(crate) const REQUESTS_TO_WARM_UP: u32 = 50;
