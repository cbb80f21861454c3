//! Filters that are classes of the script's, and the buckets and brigades that they work with.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use jitlab_runtime::Tag;
use jitlab_vm::builtin::{BuiltinClass, Library};
use jitlab_vm::{Array, Class, Key, Object, Ref, Resource, Result, Str, Value, Vm, builtin, builtins};

use super::{Filter, Flush, Passage, Verdict, built_in};
use crate::file::backends::user::Handler;
use crate::file::stream::{Stream, in_any_case};
use crate::file::{new_resource, state_of};
use crate::running::{value_error, warn};

pub(in crate::file) static LIBRARY: Library = Library {
    functions: builtins![
        stream_filter_register,
        stream_bucket_make_writeable,
        stream_bucket_append,
        stream_bucket_prepend,
        stream_bucket_new
    ],
    classes: &[
        BuiltinClass::new(
            "php_user_filter",
            "class php_user_filter {
                public string $filtername = '';
                public mixed $params = '';
                public $stream = null;
                function filter($in, $out, &$consumed, bool $closing): int { return PSFS_ERR_FATAL; }
                function onCreate(): bool { return true; }
                function onClose(): void {}
            }",
        ),
        BuiltinClass::new(
            "StreamBucket",
            "final class StreamBucket {
                public $bucket = null;
                public string $data;
                public int $datalen;
                public int $dataLength;
            }",
        ),
    ],
    ..Library::EMPTY
};

const BRIGADE: &str = "userfilter.bucket brigade";
const BUCKET: &str = "userfilter.bucket";

/// The names of classes, by the names of filters.
#[derive(Default)]
struct Registered(Array);

/// What a bucket's resource holds.
struct Bucket {
    data: RefCell<Str>,
    /// Adding it to a brigade again moves it.
    has_been_added: Cell<bool>,
}

type Brigade = RefCell<VecDeque<Resource>>;

pub(super) fn class_for(vm: &mut Vm, pattern: &Str) -> Option<Str> {
    vm.state::<Registered>().0.get(pattern)?.as_str().cloned()
}

pub(super) fn names(vm: &mut Vm) -> Vec<Value> {
    let name = |key| match key {
        Key::Str(name) => Value::from(name),
        Key::Int(number) => Str::from(number.to_string()).into(),
    };
    vm.state::<Registered>().0.iter().map(|(key, _)| name(key)).collect()
}

#[builtin]
fn stream_filter_register(vm: &mut Vm, filter_name: &Str, class: &Str) -> Result<bool> {
    if let Some(index) = [filter_name, class].iter().position(|text| text.is_empty()) {
        return Err(value_error(vm, index + 1, "must be a non-empty string"));
    }
    let is_new = built_in(filter_name).is_none() && class_for(vm, filter_name).is_none();
    if is_new {
        vm.state::<Registered>().0.insert(filter_name, class);
    }
    Ok(is_new)
}

pub(super) fn create(vm: &mut Vm, class: &Str, name: &Str, parameters: &Value) -> Result<Option<Box<dyn Filter>>> {
    let Some(class) = vm.find_class(class, true)? else {
        let complaint = format!("User-filter \"{name}\" requires class \"{class}\", but that class is not defined");
        return warn(vm, complaint).map(|()| None);
    };
    let handler = Handler(vm.instantiate(class)?);
    handler.set(vm, "filtername", name.into())?;
    handler.set(vm, "params", if parameters.is_undef() { Value::NULL } else { parameters.clone() })?;
    let is_refused = handler.call(vm, "oncreate", [])?.is_some_and(|answer| answer.tag() == Tag::False);
    Ok(if is_refused { None } else { Some(Box::new(handler)) })
}

fn new_bucket(vm: &mut Vm, data: Str) -> Resource {
    new_resource(vm, BUCKET, Bucket { data: data.into(), has_been_added: false.into() })
}

/// Empties a brigade.
fn contents_of(brigade: &Resource) -> Vec<Str> {
    let buckets = brigade.state::<Brigade>().map(Brigade::take).unwrap_or_default();
    buckets.iter().filter_map(Resource::state).map(|bucket: &Bucket| bucket.data.borrow().clone()).collect()
}

impl Handler {
    /// The object has the stream only during the call, or it would keep it open.
    fn filter_stream(&self, vm: &mut Vm, stream: &Resource, arguments: [Value; 4]) -> Result<Option<Value>> {
        let has_property = Class::of(&self.0).property_named(b"stream").is_some()
            || self.0.dynamic_properties().is_some_and(|properties| properties.get_named(b"stream").is_some());
        if !has_property {
            return self.call(vm, "filter", arguments);
        }
        self.set(vm, "stream", stream.into())?;
        let outcome = self.call(vm, "filter", arguments);
        in_any_case(vm, outcome, |vm| self.set(vm, "stream", Value::NULL))
    }
}

impl Filter for Handler {
    fn run(&self, vm: &mut Vm, stream: &Resource, buckets: Vec<Str>, flush: Flush) -> Result<Passage> {
        let buckets = buckets.into_iter().map(|data| new_bucket(vm, data)).collect();
        let input = new_resource(vm, BRIGADE, Brigade::new(buckets));
        let output = new_resource(vm, BRIGADE, Brigade::default());
        let consumed = Ref::new(0_i64.into());
        let arguments = [(&input).into(), (&output).into(), consumed.clone().into(), (flush == Flush::Closing).into()];
        let outcome = self.filter_stream(vm, stream, arguments);
        let answer = in_any_case(vm, outcome, |vm| {
            if contents_of(&input).is_empty() {
                Ok(())
            } else {
                warn(vm, "Unprocessed filter buckets remaining on input brigade")
            }
        })?;
        let Some(answer) = answer else {
            return Err(vm.error(format!("Call to undefined method {}()", self.full_name("filter"))));
        };
        let answer = vm.to_int(&answer)?;
        let verdict = [Verdict::PassOn, Verdict::FeedMe].into_iter().find(|&verdict| verdict as i64 == answer);
        let consumed = vm.to_int(&consumed.get())?.max(0) as usize;
        Ok(Passage { verdict: verdict.unwrap_or(Verdict::Fatal), buckets: contents_of(&output), consumed })
    }

    fn close(&self, vm: &mut Vm) -> Result<()> {
        self.call(vm, "onclose", []).map(drop)
    }
}

fn bucket_object(vm: &mut Vm, resource: Resource) -> Result<Object> {
    let data = state_of::<Bucket>(vm, &resource, BUCKET)?.data.borrow().clone();
    let class = vm.builtin_class("StreamBucket");
    let object = vm.instantiate(class)?;
    let length = data.len();
    for (slot, value) in [resource.into(), data.into(), length.into(), length.into()].into_iter().enumerate() {
        object.replace_slot(slot, value);
    }
    Ok(object)
}

#[builtin]
#[returns("?StreamBucket")]
fn stream_bucket_make_writeable(vm: &mut Vm, brigade: &Resource) -> Result<Option<Object>> {
    let first = state_of::<Brigade>(vm, brigade, BRIGADE)?.borrow_mut().pop_front();
    first.map(|bucket| bucket_object(vm, bucket)).transpose()
}

#[builtin]
#[returns("StreamBucket")]
fn stream_bucket_new(vm: &mut Vm, stream: &Resource, buffer: &Str) -> Result<Object> {
    Stream::of(vm, stream)?;
    let bucket = new_bucket(vm, buffer.clone());
    bucket_object(vm, bucket)
}

fn add_bucket(
    vm: &mut Vm,
    brigade: &Resource,
    object: &Object,
    add: fn(&mut VecDeque<Resource>, Resource),
) -> Result<()> {
    let (resource, data) = (object.slots()[0].copied(), object.slots()[1].copied());
    let brigade: &Brigade = state_of(vm, brigade, BRIGADE)?;
    let resource = resource.as_resource().ok_or_else(|| value_error(vm, 2, "must have a \"bucket\" property"))?;
    let bucket: &Bucket = state_of(vm, resource, BUCKET)?;
    if let Ok(data) = data.into_str() {
        bucket.data.replace(data);
    }
    if bucket.has_been_added.replace(true) {
        brigade.borrow_mut().retain(|other| other.id() != resource.id());
    }
    add(&mut brigade.borrow_mut(), resource.clone());
    Ok(())
}

#[builtin]
fn stream_bucket_append(vm: &mut Vm, brigade: &Resource, #[php("StreamBucket")] bucket: &Object) -> Result<()> {
    add_bucket(vm, brigade, bucket, VecDeque::push_back)
}

#[builtin]
fn stream_bucket_prepend(vm: &mut Vm, brigade: &Resource, #[php("StreamBucket")] bucket: &Object) -> Result<()> {
    add_bucket(vm, brigade, bucket, VecDeque::push_front)
}
