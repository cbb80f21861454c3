//! `include` and `include_path`, where they may lead to a wrapper. The VM reads local files itself.

use jitlab_vm::{Included, Result, Str, Vm};

use super::{Opening, Wrapper, local, locate, open_and_name, options, registry, scheme_of, status_flags};
use crate::file::backends::Setting;
use crate::file::stream::Stream;
use crate::file::{as_path, contexts, path_text, paths};

fn real_path(vm: &mut Vm, path: &[u8]) -> Option<Str> {
    vm.real_path(as_path(path)).ok().map(path_text)
}

fn is_file_url(scheme: &[u8]) -> bool {
    scheme.eq_ignore_ascii_case(b"file")
}

/// The entries of `include_path`. The colon of a URL does not end one.
fn folders_of(mut list: &[u8]) -> Vec<&[u8]> {
    let mut folders = Vec::new();
    while !list.is_empty() {
        let start = scheme_of(list).filter(|&scheme| scheme != b"..").map_or(0, |scheme| scheme.len() + 1);
        let end = memchr::memchr(b':', &list[start..]).map_or(list.len(), |length| start + length);
        folders.push(&list[..end]);
        list = list.get(end + 1..).unwrap_or_default();
    }
    folders
}

/// Looks along `include_path`, then beside the running file. A URL is not looked for, unless it names a local file.
pub(in crate::file) fn resolve(vm: &mut Vm, name: &Str) -> Result<Option<Str>> {
    if let Some(scheme) = scheme_of(name) {
        return Ok(is_file_url(scheme).then(|| real_path(vm, local::path_of_url(name)?)).flatten());
    }
    if [&b"/"[..], b"./", b"../"].iter().any(|start| name.starts_with(start)) {
        return Ok(real_path(vm, name));
    }
    let include_path = Str::from(vm.ini("include_path"));
    let running = vm.location().0;
    for folder in folders_of(&include_path).into_iter().chain([paths::parent(&running)]) {
        let candidate = Str::concat(&[folder, b"/", name]);
        let found = match scheme_of(&candidate) {
            None => real_path(vm, &candidate),
            Some(_) => match locate(vm, &candidate, options::FOR_INCLUDE)? {
                Some((Wrapper::Local, path)) => real_path(vm, &path),
                Some((wrapper, _)) => wrapper.status(vm, &candidate, status_flags::QUIET, None)?.map(|_| candidate),
                None => None,
            },
        };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

pub(super) fn open(vm: &mut Vm, name: &Str, is_once: bool) -> Result<Included> {
    let has_local_files = registry::find(vm, b"file") == Some(Wrapper::Local);
    if name.contains(&0) || (has_local_files && name.starts_with(b"/")) {
        return Ok(Included::Local(name.clone()));
    }
    let found = resolve(vm, name)?;
    let file = found.as_ref().unwrap_or(name);
    if has_local_files && scheme_of(file).is_none() {
        return Ok(Included::Local(file.clone()));
    }
    if is_once && vm.has_included(file) {
        return Ok(Included::Already);
    }
    let context = contexts::or_default(vm, None)?;
    let search = if found.is_some() { options::IS_REAL_PATH } else { options::USE_PATH };
    let options = search | options::REPORT_ERRORS | options::FOR_INCLUDE | options::FOR_COMPILER;
    let mut opened_path = found.clone();
    let opening = Opening { name: file, mode: b"rb", options, context: Some(&context) };
    let Some(resource) = open_and_name(vm, opening, &mut opened_path)? else { return Ok(Included::Failed) };
    let file = opened_path.unwrap_or_else(|| name.clone());
    Stream::opened(&resource).close_after(vm, |vm, stream| {
        if is_once && vm.has_included(&file) {
            return Ok(Included::Already);
        }
        Ok(read_source(vm, stream)?.map_or(Included::Failed, |source| Included::Source { file, source }))
    })
}

fn read_source(vm: &mut Vm, stream: Stream) -> Result<Option<Str>> {
    let backend = stream.backend();
    backend.configure(vm, Setting::ReadBuffer(0))?;
    // A filter may change the length.
    let status = if stream.is_filtered() { None } else { backend.status(vm)? };
    let size = status.map(|status| status.size()).filter(|&size| size > 0);
    let mut source = Str::empty();
    let is_read = stream.pour(vm, size.map_or(usize::MAX, |size| size as usize), |_, piece| {
        source.push_bytes(piece);
        Ok(true)
    })?;
    Ok(is_read.then_some(source))
}
