//! The files that XML is read from and written to. All go through PHP's streams, and none is on a network.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use jitlab_vm::{Callable, Kind, Resource, Result, Str, Value, Vm, builtin, type_name};

use super::binding::session::{Error, Origin};
use super::binding::{ExternalId, unescape_uri};
use super::errors::{ERROR, WARNING};
use crate::file::streams::{fopen, fwrite, stream_get_contents};
use crate::record;
use crate::running::value_error;

const NETWORK_SCHEMES: [&str; 4] = ["http", "https", "ftp", "ftps"];
/// libxml2's `XML_IO_LOAD_ERROR`.
const LOAD_ERROR: i64 = 1549;

#[derive(Default)]
struct Loader {
    resolver: Option<Callable>,
    context: Option<Resource>,
    is_disabled: bool,
}

/// What libxml2 wants to read, and the document that it is parsing meanwhile.
pub(super) struct Request {
    pub id: ExternalId,
    pub directory: Option<Str>,
    pub dtd_name: Option<Str>,
    pub dtd_id: ExternalId,
}

pub(super) struct File {
    /// What its relative references start from.
    pub name: Vec<u8>,
    pub bytes: Vec<u8>,
}

type Loaded = std::result::Result<File, Error>;

pub(super) fn load(vm: &mut Vm, request: &Request) -> Result<Loaded> {
    let url = request.id.system.clone().unwrap_or_default();
    let Some(resolver) = vm.state::<Loader>().resolver.clone() else { return load_url(vm, &url) };
    let context = record([
        ("directory", request.directory.clone().into()),
        ("intSubName", request.dtd_name.clone().into()),
        ("extSubURI", request.dtd_id.system.clone().into()),
        ("extSubSystem", request.dtd_id.public.clone().into()),
    ]);
    let answer =
        vm.call(&resolver, [request.id.public.clone().into(), request.id.system.clone().into(), context.into()])?;
    match answer.kind() {
        Kind::Resource(stream) => read(vm, stream, &url).map(Ok),
        Kind::Null => {
            let message = match &request.id.public {
                Some(id) => format!("Failed to load external entity \"{id}\"\n"),
                None => "Failed to load external entity because the resolver function returned null\n".to_owned(),
            };
            Ok(Err(failure(Origin::Other, ERROR, 1, message.into())))
        }
        _ => {
            let url = vm.to_str(&answer)?;
            load_url(vm, &url)
        }
    }
}

fn load_url(vm: &mut Vm, url: &Str) -> Result<Loaded> {
    let refuse = |reason: &str| {
        let message = [b"failed to load \"", &url[..], b"\": ", reason.as_bytes(), b"\n"].concat();
        Ok(Err(failure(Origin::Input, WARNING, LOAD_ERROR, message)))
    };
    if is_on_network(url) {
        return refuse("jitlab fetches no XML from a network");
    }
    let name = match local_path(url) {
        // As in PHP, the stream does not warn of a missing file as well.
        Some(path) => [unescape_uri(path), path.into()].into_iter().find(|path| as_path(path).exists()),
        None => Some(url.clone()),
    };
    let name = name.filter(|_| !vm.state::<Loader>().is_disabled);
    match name.map(|name| open(vm, &name, "rb")).transpose()?.flatten() {
        Some(stream) => read(vm, &stream, url).map(Ok),
        None => refuse("No such file or directory"),
    }
}

fn failure(origin: Origin, level: i64, code: i64, message: Vec<u8>) -> Error {
    Error { origin, level, code, message, file: None, line: 0, column: 0, excerpt: None }
}

fn read(vm: &mut Vm, stream: &Resource, name: &[u8]) -> Result<File> {
    let bytes = stream_get_contents(vm, stream, None, -1)?.0.unwrap_or_default();
    Ok(File { name: name.to_vec(), bytes: bytes.to_vec() })
}

fn scheme(url: &[u8]) -> Option<&[u8]> {
    let length = url.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
    (url[length..].starts_with(b"://") || url.starts_with(b"data:")).then(|| &url[..length])
}

fn is_on_network(url: &[u8]) -> bool {
    scheme(url).is_some_and(|scheme| NETWORK_SCHEMES.iter().any(|it| scheme.eq_ignore_ascii_case(it.as_bytes())))
}

/// Nothing, if the URL is for another stream wrapper than that of plain files.
pub(super) fn local_path(url: &[u8]) -> Option<&[u8]> {
    let path = [&b"file://localhost"[..], b"file://", b"file:"].iter().find_map(|prefix| url.strip_prefix(*prefix));
    path.filter(|path| path.starts_with(b"/")).or(scheme(url).is_none().then_some(url))
}

pub(super) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The name that the DOM gives a file: its real path, where it has one.
pub(super) fn resolved(url: &[u8]) -> Vec<u8> {
    let path = local_path(url).map(as_path);
    let absolute = path.and_then(|path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok());
    absolute.map_or_else(|| url.to_vec(), |path| path.as_os_str().as_bytes().to_vec())
}

/// Checks the first argument of the running built-in.
pub(super) fn require_path(vm: &mut Vm, path: &[u8]) -> Result<()> {
    if path.contains(&0) { Err(value_error(vm, 1, "must not contain any null bytes")) } else { Ok(()) }
}

pub(super) fn require_resource(vm: &mut Vm, value: &Value) -> Result<Resource> {
    let complaint = || format!("must be of type resource, {} given", type_name(value));
    value.as_resource().cloned().ok_or_else(|| vm.argument_error("TypeError", 1, complaint()))
}

pub(super) fn require_not_empty(vm: &mut Vm, text: &[u8]) -> Result<()> {
    if text.is_empty() { Err(value_error(vm, 1, "must not be empty")) } else { Ok(()) }
}

pub(super) fn open(vm: &mut Vm, name: &Str, mode: &str) -> Result<Option<Resource>> {
    let context = vm.state::<Loader>().context.clone();
    Ok(fopen(vm, name, &mode.into(), false, context.as_ref())?.0)
}

pub(super) fn write(vm: &mut Vm, stream: &Resource, bytes: &[u8]) -> Result<Option<usize>> {
    Ok(fwrite(vm, stream, &bytes.into(), None)?.0)
}

/// Gives the number of bytes that were written.
pub(super) fn save(vm: &mut Vm, name: &Str, bytes: Option<Vec<u8>>) -> Result<Option<usize>> {
    let Some(bytes) = bytes else { return Ok(None) };
    let Some(stream) = open(vm, name, "wb")? else { return Ok(None) };
    write(vm, &stream, &bytes)
}

#[builtin]
pub(super) fn libxml_set_streams_context(vm: &mut Vm, #[shown("")] context: &Value) -> Result<()> {
    vm.state::<Loader>().context = Some(require_resource(vm, context)?);
    Ok(())
}

#[builtin]
#[deprecation("8.0", "as external entity loading is disabled by default")]
pub(super) fn libxml_disable_entity_loader(vm: &mut Vm, #[default(true)] disable: bool) -> bool {
    std::mem::replace(&mut vm.state::<Loader>().is_disabled, disable)
}

#[builtin]
#[returns("true")]
pub(super) fn libxml_set_external_entity_loader(
    vm: &mut Vm,
    #[php("?callable")] resolver_function: &Value,
) -> Result<bool> {
    vm.state::<Loader>().resolver = vm.resolve_callable(resolver_function)?.ok();
    Ok(true)
}

#[builtin]
#[returns("?callable")]
pub(super) fn libxml_get_external_entity_loader(vm: &mut Vm) -> Value {
    vm.state::<Loader>().resolver.as_ref().map(Callable::to_value).into()
}
