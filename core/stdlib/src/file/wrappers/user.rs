//! A wrapper that is a class of the script's. Each operation makes an object of that class.

use jitlab_bytecode::{ClassKind, Modifiers};
use jitlab_runtime::Tag;
use jitlab_vm::{Array, Class, Ref, Resource, Result, Str, Value, Vm};

use super::{Change, Opened, Opening, operation_failed, options};
use crate::file::backends::user::{Handler, UserListing, UserStream};
use crate::file::status::Status;
use crate::file::stream::Stream;

pub(super) const MKDIR_RECURSIVE: i64 = 1;

// The options of `stream_metadata`.
pub(super) const META_TOUCH: i64 = 1;
pub(super) const META_OWNER_NAME: i64 = 2;
pub(super) const META_OWNER: i64 = 3;
pub(super) const META_GROUP_NAME: i64 = 4;
pub(super) const META_GROUP: i64 = 5;
pub(super) const META_ACCESS: i64 = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct UserWrapper {
    pub(super) class: &'static Class,
    pub(super) is_remote: bool,
    /// Tells apart two schemes that have the same class.
    pub(super) registration: u32,
}

/// What the innermost of these wrappers is in the middle of opening.
#[derive(Default, Clone)]
struct UnderWay {
    name: Option<Str>,
    /// A local wrapper must not be a way to include what is remote.
    is_for_include: bool,
}

pub(super) fn is_opening_for_include(vm: &mut Vm) -> bool {
    vm.state::<UnderWay>().is_for_include
}

impl UserWrapper {
    /// Gives nothing for a class that has no instances.
    fn instantiate(self, vm: &mut Vm, context: Option<&Resource>) -> Result<Option<Handler>> {
        if self.class.kind != ClassKind::Class || self.class.modifiers.contains(Modifiers::ABSTRACT) {
            return Ok(None);
        }
        let object = vm.instantiate(self.class)?;
        let context = context.map_or(Value::NULL, Value::from);
        let handler = Handler(object);
        handler.set(vm, "context", context)?;
        if let Some(constructor) = self.class.magic.construct {
            vm.call_on(&handler.0, constructor, [])?;
        }
        Ok(Some(handler))
    }

    /// Makes an object, and calls the method that opens it.
    fn open_handler<const N: usize>(
        self,
        vm: &mut Vm,
        opening: Opening,
        method: &str,
        arguments: [Value; N],
    ) -> Result<std::result::Result<Handler, String>> {
        let outer = vm.state::<UnderWay>().clone();
        if outer.name.as_ref() == Some(opening.name) {
            return Ok(Err("infinite recursion prevented".to_owned()));
        }
        let is_for_include = outer.is_for_include || (opening.options & options::FOR_INCLUDE != 0 && !self.is_remote);
        *vm.state() = UnderWay { name: Some(opening.name.clone()), is_for_include };
        let outcome = self.instantiate(vm, opening.context).and_then(|handler| {
            let Some(handler) = handler else { return Ok(operation_failed()) };
            Ok(match handler.call(vm, method, arguments)? {
                Some(result) if result.is_truthy() => Ok(handler),
                Some(_) => Err(format!("\"{}\" call failed", handler.full_name(method))),
                None => Err(format!("\"{}\" is not implemented", handler.full_name(method))),
            })
        });
        *vm.state() = outer;
        outcome
    }

    pub(super) fn open(self, vm: &mut Vm, opening: Opening, opened_path: &mut Option<Str>) -> Result<Opened> {
        let path = Ref::new(opened_path.clone().map_or(Value::NULL, Value::from));
        let arguments = [opening.name.into(), opening.mode.into(), opening.options.into(), path.clone().into()];
        let handler = self.open_handler(vm, opening, "stream_open", arguments)?;
        if let Ok(path) = path.get().into_str() {
            *opened_path = Some(path);
        }
        let opened = handler.map(|handler| Stream::create(vm, UserStream::new(handler), opening.mode));
        Ok(opened.inspect(|resource| resource.set_needs_closing(true)))
    }

    pub(super) fn open_listing(self, vm: &mut Vm, name: &Str, context: &Resource) -> Result<Opened> {
        let opening = Opening { name, mode: b"rb", options: 0, context: Some(context) };
        let handler = self.open_handler(vm, opening, "dir_opendir", [name.into(), opening.options.into()])?;
        let opened = handler.map(|handler| Stream::create(vm, UserListing(handler), opening.mode));
        Ok(opened.inspect(|resource| resource.set_needs_closing(true)))
    }

    pub(super) fn status(
        self,
        vm: &mut Vm,
        name: &Str,
        flags: i64,
        context: Option<&Resource>,
    ) -> Result<Option<Status>> {
        let Some(handler) = self.instantiate(vm, context)? else { return Ok(None) };
        let answer = handler.require(vm, "url_stat", [name.into(), flags.into()])?;
        Status::from_answer(vm, answer)
    }

    pub(super) fn change(self, vm: &mut Vm, name: &Str, change: Change, context: Option<&Resource>) -> Result<bool> {
        let Some(handler) = self.instantiate(vm, context)? else { return Ok(false) };
        let metadata = |vm: &mut Vm, option: i64, value: Value| {
            handler.require(vm, "stream_metadata", [name.into(), option.into(), value])
        };
        let answer = match change {
            Change::Unlink => handler.require(vm, "unlink", [name.into()]),
            Change::Rename { to } => handler.require(vm, "rename", [name.into(), to.into()]),
            Change::MakeFolder { permissions, is_recursive } => {
                let options = options::REPORT_ERRORS | if is_recursive { MKDIR_RECURSIVE } else { 0 };
                handler.require(vm, "mkdir", [name.into(), permissions.into(), options.into()])
            }
            Change::RemoveFolder => handler.require(vm, "rmdir", [name.into(), options::REPORT_ERRORS.into()]),
            Change::Touch(times) => {
                let times: Array = times.into_iter().flat_map(<[i64; 2]>::from).collect();
                metadata(vm, META_TOUCH, times.into())
            }
            Change::Permissions(permissions) => metadata(vm, META_ACCESS, permissions.into()),
            Change::Owner { who, .. } if who.as_str().is_some() => metadata(vm, META_OWNER_NAME, who.clone()),
            Change::Owner { who, .. } => metadata(vm, META_OWNER, who.clone()),
            Change::Group { who, .. } if who.as_str().is_some() => metadata(vm, META_GROUP_NAME, who.clone()),
            Change::Group { who, .. } => metadata(vm, META_GROUP, who.clone()),
        };
        Ok(answer?.is_some_and(|answer| answer.tag() == Tag::True))
    }
}
