//! `DOMNodeList` and `DOMNamedNodeMap`.
//!
//! Most lists are live. Each remembers its length and the last item that was asked for until the document changes, so
//! a loop by index takes one step for each item.

use std::cell::{Cell, RefCell};
use std::iter::successors;

use jitlab_vm::builtin::{Receiver, methods};
use jitlab_vm::class::handlers::{Accessor, Handlers, Iteration};
use jitlab_vm::{Class, Kind, Native, Number, Object, ObjectIterator, Result, Str, Value, Vm};

use super::classes::with_accessors;
use super::objects::{node_of, wrap};
use super::properties::shows_children;
use crate::running::value_error;
use crate::xml::binding::{Node, NodeKind};

#[derive(Default)]
pub(super) enum Members {
    #[default]
    None,
    Children(Node),
    Attributes(Node),
    Descendants(Node, Pattern),
    /// Entities or notations.
    Declared(Vec<Node>),
    /// The objects that XPath has found.
    Found(Vec<Value>),
}

/// Nothing matches everything.
pub(super) struct Pattern {
    name: Option<Str>,
    uri: Option<Str>,
}

impl Pattern {
    fn matches(&self, node: &Node) -> bool {
        let is_in = |uri: &Str| node.is_in_namespace(Some(uri)) || (uri.is_empty() && node.is_in_namespace(None));
        node.is_element()
            && self.name.as_ref().is_none_or(|name| node.has_name(name))
            && self.uri.as_ref().is_none_or(is_in)
    }
}

/// What is known of a live list, as of a stamp of its document.
#[derive(Default)]
struct Memo {
    stamp: Cell<u64>,
    length: Cell<Option<usize>>,
    last: RefCell<Option<(usize, Node)>>,
}

#[derive(Default)]
struct State {
    members: Members,
    memo: Memo,
}

impl Native for State {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        if let Members::Found(objects) = &self.members {
            objects.iter().for_each(visit);
        }
    }
}

impl Members {
    fn first(&self) -> Option<Node> {
        match self {
            Self::Children(parent) => parent.first_child().filter(|_| shows_children(parent)),
            Self::Attributes(element) => element.first_attribute(),
            Self::Descendants(root, _) => self.after(root),
            Self::None | Self::Declared(_) | Self::Found(_) => None,
        }
    }

    fn after(&self, node: &Node) -> Option<Node> {
        match self {
            Self::Descendants(root, pattern) => {
                successors(node.following(root), |node| node.following(root)).find(|node| pattern.matches(node))
            }
            Self::Children(parent) if parent.kind() == NodeKind::EntityReference => None,
            _ => node.next(),
        }
    }

    fn starting_at(&self, first: Option<Node>) -> impl Iterator<Item = Node> {
        // Lazily, since the search for one more descendant may cross the whole document.
        let (mut first, mut previous) = (Some(first), None);
        std::iter::from_fn(move || {
            previous = first.take().unwrap_or_else(|| self.after(previous.as_ref()?));
            previous.clone()
        })
    }

    /// Empties the memo if it may be out of date.
    fn refresh(&self, memo: &Memo) {
        let stamp = match self {
            // Changes within an attribute leave the stamp as it is.
            Self::Children(base) | Self::Descendants(base, _) if base.kind() != NodeKind::Attribute => {
                Some(base.stamp())
            }
            _ => None,
        };
        if stamp != Some(memo.stamp.replace(stamp.unwrap_or(0))) {
            memo.length.set(None);
            memo.last.take();
        }
    }

    fn length(&self, memo: &Memo) -> usize {
        self.refresh(memo);
        let length = match self {
            Self::Declared(nodes) => nodes.len(),
            Self::Found(objects) => objects.len(),
            _ => memo.length.get().unwrap_or_else(|| self.starting_at(self.first()).count()),
        };
        memo.length.set(Some(length));
        length
    }

    fn item(&self, vm: &mut Vm, memo: &Memo, index: usize) -> Result<Value> {
        match self {
            Self::Declared(nodes) => return wrap(vm, nodes.get(index).cloned()),
            Self::Found(objects) => return Ok(objects.get(index).cloned().into()),
            _ => self.refresh(memo),
        }
        let node = match memo.last.take().filter(|(known, _)| *known <= index) {
            Some((known, node)) => self.starting_at(Some(node)).nth(index - known),
            None => self.starting_at(self.first()).nth(index),
        };
        memo.last.replace(node.clone().map(|node| (index, node)));
        wrap(vm, node)
    }

    fn named(&self, is_wanted: impl Fn(&Node) -> bool) -> Option<Node> {
        match self {
            Self::Declared(nodes) => nodes.iter().find(|node| is_wanted(node)).cloned(),
            _ => self.starting_at(self.first()).find(is_wanted),
        }
    }
}

pub(super) fn new_list(vm: &mut Vm, members: Members) -> Result<Object> {
    instantiate(vm, "DOMNodeList", members)
}

pub(super) fn new_map(vm: &mut Vm, members: Members) -> Result<Object> {
    instantiate(vm, "DOMNamedNodeMap", members)
}

fn instantiate(vm: &mut Vm, class: &str, members: Members) -> Result<Object> {
    let class = vm.builtin_class(class);
    let object = vm.instantiate(class)?;
    object.set_native(Box::new(State { members, memo: Memo::default() }));
    Ok(object)
}

/// A list that PHP's `new` has made is empty.
fn state(list: &Object) -> &State {
    list.native_or_default()
}

fn length(list: &Object) -> usize {
    state(list).members.length(&state(list).memo)
}

fn item(vm: &mut Vm, list: &Object, index: i64) -> Result<Value> {
    let State { members, memo } = state(list);
    usize::try_from(index).map_or(Ok(Value::NULL), |index| members.item(vm, memo, index))
}

fn named_item(vm: &mut Vm, map: &Object, name: &[u8]) -> Result<Value> {
    wrap(vm, state(map).members.named(|node| node.has_name(name)))
}

const INDEX_RANGE: &str = "must be between 0 and 2147483647";

fn is_in_range(index: i64) -> bool {
    (0..=i32::MAX.into()).contains(&index)
}

pub(super) struct List(Object);

impl Receiver for List {
    fn of_object(_vm: &mut Vm, object: &Object) -> Result<Self> {
        Ok(Self(object.clone()))
    }
}

#[methods(METHODS)]
impl List {
    fn count(&self) -> usize {
        length(&self.0)
    }

    #[firm]
    #[returns("Iterator")]
    fn get_iterator(&self, vm: &mut Vm) -> Result<Object> {
        let nodes = ObjectIterator::with_steps(vm, &self.0, &ITERATION);
        crate::spl::internal_iterator::expose(vm, &nodes)
    }
}

#[methods(LIST_METHODS)]
impl List {
    #[returns("")]
    fn item(&self, vm: &mut Vm, index: i64) -> Result<Value> {
        item(vm, &self.0, index)
    }
}

#[methods(MAP_METHODS)]
impl List {
    #[returns("?DOMNode")]
    fn get_named_item(&self, vm: &mut Vm, qualified_name: &Str) -> Result<Value> {
        named_item(vm, &self.0, qualified_name)
    }

    #[php("getNamedItemNS")]
    #[returns("?DOMNode")]
    fn get_named_item_ns(&self, vm: &mut Vm, #[php("?string")] namespace: &Value, local_name: &Str) -> Result<Value> {
        let uri = namespace.as_str().map(|uri| &uri[..]);
        let is_in_namespace = |node: &Node| node.kind() != NodeKind::Attribute || node.is_in_namespace(uri);
        wrap(vm, state(&self.0).members.named(|node| node.has_name(local_name) && is_in_namespace(node)))
    }

    #[php("item")]
    #[returns("?DOMNode")]
    fn map_item(&self, vm: &mut Vm, index: i64) -> Result<Value> {
        if is_in_range(index) { item(vm, &self.0, index) } else { Err(value_error(vm, 1, INDEX_RANGE)) }
    }
}

receiver!(Searched);

impl Searched {
    fn search(&self, vm: &mut Vm, uri: Option<Str>, name: &Str) -> Result<Object> {
        let is_specific = |text: &Str| **text != *b"*";
        let pattern = Pattern { name: Some(name.clone()).filter(is_specific), uri: uri.filter(is_specific) };
        new_list(vm, Members::Descendants(self.0.clone(), pattern))
    }
}

#[methods(METHODS)]
impl Searched {
    #[returns("DOMNodeList")]
    fn get_elements_by_tag_name(&self, vm: &mut Vm, qualified_name: &Str) -> Result<Object> {
        self.search(vm, None, qualified_name)
    }

    #[php("getElementsByTagNameNS")]
    #[returns("DOMNodeList")]
    fn get_elements_by_tag_name_ns(
        &self,
        vm: &mut Vm,
        #[php("?string")] namespace: &Value,
        local_name: &Str,
    ) -> Result<Object> {
        self.search(vm, Some(namespace.as_str().cloned().unwrap_or_default()), local_name)
    }
}

const LENGTH: &[Accessor] = &[Accessor { name: "length", get: |_, list| Ok(length(list).into()), set: None }];

pub(super) const LIST_HANDLERS: Handlers = Handlers {
    get: Some(list_element),
    isset: Some(|vm, list, offset| Ok(!list_element(vm, list, offset)?.is_null())),
    count: Some(length),
    iteration: Some(&ITERATION),
    is_cloneable: false,
    ..with_accessors(LENGTH)
};

pub(super) const MAP_HANDLERS: Handlers = Handlers {
    get: Some(map_element),
    isset: Some(|vm, map, offset| match index_of(vm, map, offset)? {
        Some(index) => Ok(!item(vm, map, index)?.is_null()),
        None => Ok(!map_element(vm, map, offset)?.is_null()),
    }),
    ..LIST_HANDLERS
};

/// Nothing for a name.
fn index_of(vm: &mut Vm, list: &Object, offset: &Value) -> Result<Option<i64>> {
    match offset.kind() {
        _ if offset.is_undef() => {
            let class = if Class::of(list).is_named(b"DOMNodeList") { "DOMNodeList" } else { "DOMNamedNodeMap" };
            Err(vm.error(format!("Cannot access {class} without offset")))
        }
        Kind::Str(text) => Ok(jitlab_runtime::number::parse_prefix(text).map(|(number, _)| match number {
            Number::Int(index) => index,
            Number::Float(index) => index as i64,
        })),
        _ => vm.to_int(offset).map(Some),
    }
}

fn list_element(vm: &mut Vm, list: &Object, offset: &Value) -> Result<Value> {
    index_of(vm, list, offset)?.map_or(Ok(Value::NULL), |index| item(vm, list, index))
}

fn map_element(vm: &mut Vm, map: &Object, offset: &Value) -> Result<Value> {
    match index_of(vm, map, offset)? {
        Some(index) if is_in_range(index) => item(vm, map, index),
        Some(_) => Err(vm.throw_new("ValueError", INDEX_RANGE)),
        None => {
            let name = vm.to_str(offset)?;
            named_item(vm, map, &name)
        }
    }
}

/// Where one loop is.
#[derive(Default)]
struct Position {
    index: Cell<usize>,
    current: RefCell<Value>,
    memo: Memo,
}

impl Native for Position {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        visit(&self.current.borrow());
    }
}

static ITERATION: Iteration = Iteration {
    rewind: |vm, iterator| move_to(vm, iterator, 0),
    valid: |_, iterator| Ok(!iterator.state::<Position>().current.borrow().is_null()),
    current: |_, iterator| Ok(iterator.state::<Position>().current.borrow().clone()),
    key: |_, iterator| {
        let position = iterator.state::<Position>();
        Ok(match state(iterator.object()).members {
            Members::Attributes(_) | Members::Declared(_) => position.node().map(|node| node.name()).into(),
            _ => position.index.get().into(),
        })
    },
    next: |vm, iterator| move_to(vm, iterator, iterator.state::<Position>().index.get() + 1),
    reference: None,
};

impl Position {
    fn node(&self) -> Option<Node> {
        node_of(self.current.borrow().as_object()?)
    }
}

fn move_to(vm: &mut Vm, iterator: &ObjectIterator, index: usize) -> Result<()> {
    let (members, position) = (&state(iterator.object()).members, iterator.state::<Position>());
    let item = match members {
        // As in PHP, these go on from the current node, wherever that is by now.
        Members::Children(_) | Members::Attributes(_) if index > 0 => {
            wrap(vm, position.node().and_then(|node| members.after(&node)))?
        }
        _ => members.item(vm, &position.memo, index)?,
    };
    position.index.set(index);
    position.current.replace(item);
    Ok(())
}
