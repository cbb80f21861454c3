//! Opens the database that a data source name stands for.

use std::rc::Rc;

use jitlab_vm::{Array, Key, Kind, Result, Str, Value, Vm};
use rusqlite::ffi;
use rustc_hash::FxHashMap;

use super::DRIVER;
use super::attributes::{ATTR_OPEN_FLAGS, ATTR_PERSISTENT, Source};
use super::binding::Database;
use super::connection::Connection;
use super::errors::{throw_failure_to_open, throw_plain};
use crate::file::streams::read_file;

const DEFAULT_TIMEOUT_MILLISECONDS: i32 = 60_000;

/// The persistent connections, by their path, user name, password and own name.
#[derive(Default)]
struct Persistent(FxHashMap<[Str; 4], Rc<Connection>>);

/// The arguments of the constructor, with the data source name resolved.
pub(super) struct DataSource<'a> {
    pub path: Str,
    pub username: Option<&'a Str>,
    pub password: Option<&'a Str>,
    pub options: Option<&'a Array>,
}

/// What follows `sqlite:`, once an alias or a `uri:` has been looked up.
pub(super) fn path_of(vm: &mut Vm, dsn: &Str) -> Result<Str> {
    let mut dsn = dsn.clone();
    if !dsn.contains(&b':') {
        let alias = crate::process::settings::configured(vm, &Str::concat(&[b"pdo.dsn.", &dsn]));
        dsn = alias.ok_or_else(|| vm.argument_error("PDOException", 1, "must be a valid data source name"))?;
    }
    if let Some(uri) = dsn.strip_prefix(b"uri:") {
        vm.deprecated(
            "Looking up the DSN from a URI is deprecated due to possible security concerns with DSNs coming from \
             remote URIs",
        )?;
        let contents = read_file(vm, &uri.into(), false)?.unwrap_or_default();
        let line = contents.split_inclusive(|&byte| byte == b'\n').next().filter(|line| line.contains(&b':'));
        dsn = line.ok_or_else(|| vm.argument_error("PDOException", 1, "must be a valid data source URI"))?.into();
    }
    match dsn.strip_prefix(DRIVER.as_bytes()) {
        Some([b':', path @ ..]) => Ok(path.into()),
        _ => Err(throw_plain(vm, "could not find driver")),
    }
}

impl DataSource<'_> {
    pub fn open(&self, vm: &mut Vm) -> Result<Rc<Connection>> {
        let connection = match self.persistent_key(vm)? {
            None => self.open_new(vm, false)?,
            Some(key) => match vm.state::<Persistent>().0.get(&key) {
                Some(connection) => connection.clone(),
                None => {
                    let connection = self.open_new(vm, true)?;
                    vm.state::<Persistent>().0.insert(key, connection.clone());
                    connection
                }
            },
        };
        connection.attributes.error_mode.set(super::errors::ErrorMode::Exception);
        for (key, value) in self.options.into_iter().flat_map(Array::iter) {
            if let Key::Int(attribute) = key {
                connection.set_attribute(vm, attribute, value.dereferenced(), Source::Constructor)?;
            }
        }
        Ok(connection)
    }

    fn option(&self, attribute: i64) -> Option<&Value> {
        self.options?.get(attribute).map(Value::dereferenced)
    }

    fn persistent_key(&self, vm: &mut Vm) -> Result<Option<[Str; 4]>> {
        let Some(option) = self.option(ATTR_PERSISTENT) else { return Ok(None) };
        let name = match option.kind() {
            Kind::Str(name) if !name.is_empty() && jitlab_runtime::number::parse(name).is_none() => name.clone(),
            _ if vm.to_int(option)? != 0 => Str::empty(),
            _ => return Ok(None),
        };
        let [username, password] = [self.username, self.password].map(|text| text.cloned().unwrap_or_default());
        Ok(Some([self.path.clone(), username, password, name]))
    }

    fn open_new(&self, vm: &mut Vm, is_persistent: bool) -> Result<Rc<Connection>> {
        let flags = match self.option(ATTR_OPEN_FLAGS) {
            Some(flags) => vm.to_int(flags)? as i32,
            None => ffi::SQLITE_OPEN_READWRITE | ffi::SQLITE_OPEN_CREATE,
        };
        let database = Database::open(&self.path, flags).map_err(|failure| throw_failure_to_open(vm, failure))?;
        database.set_timeout(DEFAULT_TIMEOUT_MILLISECONDS);
        Ok(Rc::new(Connection::new(database, is_persistent)))
    }
}
