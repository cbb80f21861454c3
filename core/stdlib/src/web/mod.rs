//! A web request as CGI gives it, and the head of its response.

mod body;
pub mod cgi;
mod cookies;
mod head;
mod headers;
pub(crate) mod input;
mod multipart;
mod uploads;
pub(crate) mod variables;

use jitlab_vm::builtin::Library;

pub(crate) use body::raw_body;
pub(crate) use head::chosen_media_type;
pub(crate) use headers::add as add_header;

pub(crate) static LIBRARIES: &[&Library] = &[&body::LIBRARY, &cookies::LIBRARY, &headers::LIBRARY, &uploads::LIBRARY];
