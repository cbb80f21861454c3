//! Finds the wrapper that a name belongs to, and asks it to open, describe or change what the name stands for.

mod data;
mod include;
pub(super) mod local;
mod php;
pub(super) mod registry;
mod user;

use std::cell::Cell;
use std::io::SeekFrom;

use jitlab_vm::{Resource, Result, Str, Value, Vm};

pub(super) use self::include::resolve as resolve_include_path;
use self::user::UserWrapper;
use super::backends::listing::Listing;
use super::status::Status;
use super::stream::Stream;
use super::{paths, patterns, warn_about};
use crate::running::warn;

/// The options of opening. A script's wrappers see these numbers.
pub(crate) mod options {
    pub const USE_PATH: i64 = 1;
    pub const IGNORE_URL: i64 = 2;
    pub const REPORT_ERRORS: i64 = 8;
    pub const MUST_SEEK: i64 = 16;
    pub const FOR_INCLUDE: i64 = 0x80;
    /// The name has been found along `include_path`.
    pub const IS_REAL_PATH: i64 = 0x4000;
    pub const FOR_COMPILER: i64 = 0x10000;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wrapper {
    Local,
    Php,
    Glob,
    Data,
    Zlib,
    User(UserWrapper),
}

/// A request to open a stream.
#[derive(Clone, Copy)]
pub(crate) struct Opening<'a> {
    pub name: &'a Str,
    pub mode: &'a [u8],
    pub options: i64,
    pub context: Option<&'a Resource>,
}

/// The stream, or the reason that follows "Failed to open stream: ".
pub(crate) type Opened = std::result::Result<Resource, String>;

/// The reason when the real one has been reported by itself.
pub(crate) fn operation_failed<T>() -> std::result::Result<T, String> {
    Err("operation failed".to_owned())
}

/// What can be done to a name without opening it.
#[derive(Clone, Copy)]
pub(super) enum Change<'a> {
    Unlink,
    Rename {
        to: &'a Str,
    },
    MakeFolder {
        permissions: i64,
        is_recursive: bool,
    },
    RemoveFolder,
    /// The times of modification and of access, if they are not now.
    Touch(Option<(i64, i64)>),
    Permissions(i64),
    /// By name or by number.
    Owner {
        who: &'a Value,
        follows_links: bool,
    },
    Group {
        who: &'a Value,
        follows_links: bool,
    },
}

/// The flags of a request for a [`Status`].
pub(super) mod status_flags {
    pub const LINK: i64 = 1;
    pub const QUIET: i64 = 2;
    pub const FOR_CACHE: i64 = 4;
}

/// The scheme of a name that is a URL.
#[inline]
pub(crate) fn scheme_of(name: &[u8]) -> Option<&[u8]> {
    let length = name.iter().take_while(|&&byte| registry::is_scheme_byte(byte)).count();
    let (scheme, rest) = name.split_at(length);
    let is_url = length > 1 && (rest.starts_with(b"://") || name.starts_with(b"data:"));
    is_url.then_some(scheme)
}

/// The wrapper for a name, and the name as that wrapper takes it.
#[inline]
pub(super) fn locate(vm: &mut Vm, name: &Str, options: i64) -> Result<Option<(Wrapper, Str)>> {
    let scheme = scheme_of(name);
    if scheme.is_none() && !vm.request.has_own_wrappers {
        return Ok(Some((Wrapper::Local, name.clone())));
    }
    match find_wrapper(vm, name, scheme, options)? {
        Ok(found) => Ok(Some(found)),
        Err(complaint) if options & options::REPORT_ERRORS != 0 => warn(vm, complaint).map(|()| None),
        Err(_) => Ok(None),
    }
}

fn find_wrapper(
    vm: &mut Vm,
    name: &Str,
    scheme: Option<&[u8]>,
    options: i64,
) -> Result<std::result::Result<(Wrapper, Str), String>> {
    let path = match scheme {
        None => name.clone(),
        Some(scheme) if scheme.eq_ignore_ascii_case(b"file") => match local::path_of_url(name) {
            Some(path) => path.into(),
            None => return Ok(Err(format!("Remote host file access not supported, {name}"))),
        },
        Some(scheme) => {
            let found = registry::find(vm, scheme);
            let scheme = String::from_utf8_lossy(scheme);
            if let Some(wrapper) = found {
                let Some(setting) = forbidding_setting(vm, options).filter(|_| wrapper.is_remote()) else {
                    return Ok(Ok((wrapper, name.clone())));
                };
                return Ok(Err(format!("{scheme}:// wrapper is disabled in the server configuration by {setting}=0")));
            }
            let hint = "did you forget to enable it when you configured PHP?";
            warn(vm, format_args!("Unable to find the wrapper \"{scheme}\" - {hint}"))?;
            name.clone()
        }
    };
    let wrapper = registry::find(vm, b"file");
    Ok(wrapper.map(|wrapper| (wrapper, path)).ok_or("file:// wrapper is disabled in the server configuration".into()))
}

/// The setting that keeps this request from opening what is remote, if any does.
fn forbidding_setting(vm: &mut Vm, options: i64) -> Option<&'static str> {
    let is_for_include = options & options::FOR_INCLUDE != 0 || user::is_opening_for_include(vm);
    let is_forbidding = |setting: &&str| !vm.ini_is_on(setting);
    Some("allow_url_fopen")
        .filter(is_forbidding)
        .or(Some("allow_url_include").filter(|_| is_for_include).filter(is_forbidding))
}

impl Wrapper {
    /// The `wrapper_type` of `stream_get_meta_data`.
    pub fn label(self) -> &'static str {
        match self {
            Self::Local => "plainfile",
            Self::Php => "PHP",
            Self::Glob => "glob",
            Self::Data => "RFC2397",
            Self::Zlib => "ZLIB",
            Self::User(_) => "user-space",
        }
    }

    pub fn is_remote(self) -> bool {
        match self {
            Self::User(wrapper) => wrapper.is_remote,
            _ => self == Self::Data,
        }
    }

    /// `opened_path` is set by a wrapper that knows a better name for what it has opened.
    fn open(self, vm: &mut Vm, opening: Opening, opened_path: &mut Option<Str>) -> Result<Opened> {
        match self {
            Self::Local => Ok(local::open(vm, opening)),
            Self::Php => php::open(vm, opening),
            Self::Glob => Ok(Err("wrapper does not support stream open".to_owned())),
            Self::Data => Ok(data::open(vm, opening)),
            Self::Zlib => crate::zlib::open_url(vm, opening),
            Self::User(wrapper) => wrapper.open(vm, opening, opened_path),
        }
    }

    pub(super) fn status(
        self,
        vm: &mut Vm,
        name: &Str,
        flags: i64,
        context: Option<&Resource>,
    ) -> Result<Option<Status>> {
        match self {
            Self::Local => Ok(local::status(name, flags & status_flags::LINK == 0)),
            Self::User(wrapper) => wrapper.status(vm, name, flags, context),
            _ => Ok(None),
        }
    }
}

/// Gives nothing for a failure, which it reports if the options say so.
pub(crate) fn open(vm: &mut Vm, opening: Opening) -> Result<Option<Resource>> {
    open_and_name(vm, opening, &mut None)
}

fn open_and_name(vm: &mut Vm, opening: Opening, opened_path: &mut Option<Str>) -> Result<Option<Resource>> {
    if opening.name.is_empty() {
        return Err(vm.throw_new("ValueError", "Path must not be empty"));
    }
    let mut options = opening.options;
    let found = if options & options::USE_PATH != 0 { include::resolve(vm, opening.name)? } else { None };
    if found.is_some() {
        options = options & !options::USE_PATH | options::IS_REAL_PATH;
        opened_path.clone_from(&found);
    }
    let name = found.as_ref().unwrap_or(opening.name);
    let Some((wrapper, path)) = locate(vm, name, options)? else {
        return report(vm, name, options, "stream", "no suitable wrapper could be found");
    };
    let quietly = Opening { name: &path, options: options & !options::REPORT_ERRORS, ..opening };
    let resource = match wrapper.open(vm, quietly, opened_path)? {
        Ok(resource) => resource,
        Err(reason) => return report(vm, name, options, "stream", &reason),
    };
    let stream = Stream::opened(&resource);
    stream.wrapper.set(Some(wrapper));
    stream.uri.replace(Some(name.clone()));
    if matches!(wrapper, Wrapper::User(_)) && opening.mode.contains(&b'a') {
        stream.seek_backend(vm, SeekFrom::Current(0))?;
    }
    Ok(Some(resource))
}

#[cold]
fn report(vm: &mut Vm, name: &[u8], options: i64, what: &str, reason: &str) -> Result<Option<Resource>> {
    if options & options::REPORT_ERRORS != 0 {
        warn_about(vm, name, &format!("Failed to open {what}: {reason}"))?;
    }
    Ok(None)
}

/// Opens a folder, or warns and gives the error, whose number is zero if the system was not to blame.
pub(super) fn open_listing(
    vm: &mut Vm,
    name: &Str,
    context: &Resource,
) -> Result<std::result::Result<Resource, std::io::Error>> {
    let mut error = std::io::Error::from_raw_os_error(0);
    let located = locate(vm, name, options::REPORT_ERRORS)?;
    let opened = match &located {
        None => Err("no suitable wrapper could be found".to_owned()),
        Some((Wrapper::Local, path)) => match Listing::of_folder(path) {
            Ok(listing) => Ok(Stream::create(vm, listing, b"r")),
            Err(number) => {
                error = number.into();
                Err(super::reason(&error))
            }
        },
        Some((Wrapper::Glob, url)) => {
            let paths = patterns::expand(&url[b"glob://".len()..], 0).unwrap_or_default();
            let names = paths.iter().map(|path| paths::last_component(path).into()).collect();
            Ok(Stream::create(vm, Listing::Matches { names, next: Cell::new(0) }, b"r"))
        }
        Some((Wrapper::User(wrapper), url)) => wrapper.open_listing(vm, url, context)?,
        Some(_) => Err("not implemented".to_owned()),
    };
    match opened {
        Ok(resource) => {
            Stream::opened(&resource).wrapper.set(located.map(|(wrapper, _)| wrapper));
            Ok(Ok(resource))
        }
        Err(reason) => report(vm, name, options::REPORT_ERRORS, "directory", &reason).map(|_| Err(error)),
    }
}

/// Tells whether the change was made.
pub(super) fn change(vm: &mut Vm, name: &Str, change: Change, context: Option<&Resource>) -> Result<bool> {
    let Some((wrapper, path)) = locate(vm, name, 0)? else {
        return warn(vm, "Unable to locate stream wrapper").map(|()| false);
    };
    let mut target = None;
    if let (Change::Rename { to }, Wrapper::Local | Wrapper::User(_)) = (change, wrapper) {
        target = locate(vm, to, 0)?.filter(|(other, _)| *other == wrapper).map(|(_, path)| path);
        if target.is_none() {
            return warn(vm, "Cannot rename a file across wrapper types").map(|()| false);
        }
    }
    let outcome = match (wrapper, change) {
        (Wrapper::Local, _) => local::change(vm, &path, target.as_ref().map_or(change, |to| Change::Rename { to })),
        (Wrapper::User(wrapper), _) => wrapper.change(vm, name, change, context),
        (_, Change::Unlink) => warn(vm, format_args!("{} does not allow unlinking", wrapper.label())).map(|()| false),
        (_, Change::Rename { .. }) => {
            warn(vm, format_args!("{} wrapper does not support renaming", wrapper.label())).map(|()| false)
        }
        (_, Change::MakeFolder { .. } | Change::RemoveFolder) => Ok(false),
        (_, Change::Touch(None)) => {
            let opening = Opening { name, mode: b"c", options: options::REPORT_ERRORS, context };
            open(vm, opening).map(|stream| stream.is_some())
        }
        _ => warn(vm, format!("Cannot call {} for a non-standard stream", vm.origin())).map(|()| false),
    };
    if wrapper == Wrapper::Local {
        super::status::forget_status(vm);
    }
    outcome
}
