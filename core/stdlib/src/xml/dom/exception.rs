//! `DOMException`, which a document that does not check errors strictly turns into a warning.

use jitlab_vm::{Result, Thrown, Value, Vm};

use crate::running::warn;
use crate::xml::binding::Node;

/// By their numbers.
pub(super) const CONSTANTS: [&str; 17] = [
    "DOM_PHP_ERR",
    "DOM_INDEX_SIZE_ERR",
    "DOMSTRING_SIZE_ERR",
    "DOM_HIERARCHY_REQUEST_ERR",
    "DOM_WRONG_DOCUMENT_ERR",
    "DOM_INVALID_CHARACTER_ERR",
    "DOM_NO_DATA_ALLOWED_ERR",
    "DOM_NO_MODIFICATION_ALLOWED_ERR",
    "DOM_NOT_FOUND_ERR",
    "DOM_NOT_SUPPORTED_ERR",
    "DOM_INUSE_ATTRIBUTE_ERR",
    "DOM_INVALID_STATE_ERR",
    "DOM_SYNTAX_ERR",
    "DOM_INVALID_MODIFICATION_ERR",
    "DOM_NAMESPACE_ERR",
    "DOM_INVALID_ACCESS_ERR",
    "DOM_VALIDATION_ERR",
];

#[derive(Clone, Copy)]
pub(super) enum Fault {
    IndexSize = 1,
    HierarchyRequest = 3,
    WrongDocument = 4,
    InvalidCharacter = 5,
    NoModificationAllowed = 7,
    NotFound = 8,
    NotSupported = 9,
    InvalidState = 11,
    Syntax = 12,
    Namespace = 14,
}

pub(super) type OrFault<T> = std::result::Result<T, Fault>;

impl Fault {
    fn message(self) -> &'static str {
        match self {
            Self::IndexSize => "Index Size Error",
            Self::HierarchyRequest => "Hierarchy Request Error",
            Self::WrongDocument => "Wrong Document Error",
            Self::InvalidCharacter => "Invalid Character Error",
            Self::NoModificationAllowed => "No Modification Allowed Error",
            Self::NotFound => "Not Found Error",
            Self::NotSupported => "Not Supported Error",
            Self::InvalidState => "Invalid State Error",
            Self::Syntax => "Syntax Error",
            Self::Namespace => "Namespace Error",
        }
    }

    #[cold]
    pub fn throw(self, vm: &mut Vm) -> Thrown {
        let class = vm.builtin_class("DOMException");
        match vm.construct(class, [self.message().into(), (self as i64).into()]) {
            Ok(exception) => vm.throw(exception),
            Err(thrown) => thrown,
        }
    }

    /// Throws, or warns and gives false, as the node's document has it.
    #[cold]
    pub fn report(self, vm: &mut Vm, node: &Node) -> Result<Value> {
        if node.document().settings().borrow().is_strict {
            return Err(self.throw(vm));
        }
        warn(vm, self.message()).map(|()| Value::FALSE)
    }

    pub fn unless(self, is_fine: bool) -> OrFault<()> {
        if is_fine { Ok(()) } else { Err(self) }
    }
}

/// For a method that gives nothing.
pub(super) fn report_any(vm: &mut Vm, node: &Node, outcome: OrFault<()>) -> Result<()> {
    outcome.or_else(|fault| fault.report(vm, node).map(drop))
}

/// For a method that gives a node.
pub(super) fn wrap_or_report(vm: &mut Vm, node: &Node, outcome: OrFault<impl Into<Option<Node>>>) -> Result<Value> {
    match outcome {
        Ok(result) => super::objects::wrap(vm, result),
        Err(fault) => fault.report(vm, node),
    }
}
