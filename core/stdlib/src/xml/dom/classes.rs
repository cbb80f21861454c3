//! The declarations of the DOM's classes.

use jitlab_vm::builtin::{Builtin, BuiltinClass};
use jitlab_vm::class::handlers::{Accessor, Handlers};

use super::creation::{self, Implementation};
use super::document::{DomDocument, Fragment};
use super::element::{Attribute, Element};
use super::insertion::{Child, Parent};
use super::node::{DomNode, Unserializable};
use super::text::{CharacterData, Text};
use super::{lists, properties, xpath};

/// One table of methods out of several.
macro_rules! joined {
    ($($table:expr),+) => {
        &const { join::<{ 0 $(+ $table.len())+ }>(&[$($table),+]) }
    };
}

const fn join<const COUNT: usize>(tables: &[&[Builtin]]) -> [Builtin; COUNT] {
    let mut all = [tables[0][0]; COUNT];
    let (mut table, mut filled) = (0, 0);
    while table < tables.len() {
        let (_, rest) = all.split_at_mut(filled);
        rest.split_at_mut(tables[table].len()).0.copy_from_slice(tables[table]);
        filled += tables[table].len();
        table += 1;
    }
    all
}

pub(super) const fn with_accessors(accessors: &'static [Accessor]) -> Handlers {
    Handlers { accessors, to_array: Some(properties::dump), ..Handlers::NONE }
}

/// A class with these methods and computed properties.
macro_rules! class {
    ($name:literal, $methods:expr, $accessors:expr, $source:literal) => {
        BuiltinClass {
            methods: $methods,
            handlers: Some(&with_accessors($accessors)),
            ..BuiltinClass::new($name, $source)
        }
    };
}

const fn with_state(class: BuiltinClass) -> BuiltinClass {
    BuiltinClass { hidden_slots: 1, ..class }
}

pub(super) const ALL: &[BuiltinClass] = &[
    BuiltinClass::new("DOMException", "final class DOMException extends Exception { public $code = 0; }"),
    BuiltinClass::new(
        "DOMParentNode",
        "interface DOMParentNode {
            function append(...$nodes): void;
            function prepend(...$nodes): void;
            function replaceChildren(...$nodes): void;
        }",
    ),
    BuiltinClass::new(
        "DOMChildNode",
        "interface DOMChildNode {
            function remove(): void;
            function before(...$nodes): void;
            function after(...$nodes): void;
            function replaceWith(...$nodes): void;
        }",
    ),
    BuiltinClass {
        methods: Implementation::METHODS,
        ..BuiltinClass::new("DOMImplementation", "class DOMImplementation {}")
    },
    with_state(class!(
        "DOMNode",
        joined!(DomNode::METHODS, Unserializable::METHODS),
        properties::NODE,
        "class DOMNode {
            const int DOCUMENT_POSITION_DISCONNECTED = 1;
            const int DOCUMENT_POSITION_PRECEDING = 2;
            const int DOCUMENT_POSITION_FOLLOWING = 4;
            const int DOCUMENT_POSITION_CONTAINS = 8;
            const int DOCUMENT_POSITION_CONTAINED_BY = 16;
            const int DOCUMENT_POSITION_IMPLEMENTATION_SPECIFIC = 32;

            public string $nodeName;
            public ?string $nodeValue;
            public int $nodeType;
            public ?DOMNode $parentNode;
            public ?DOMElement $parentElement;
            public DOMNodeList $childNodes;
            public ?DOMNode $firstChild, $lastChild, $previousSibling, $nextSibling;
            public ?DOMNamedNodeMap $attributes;
            public bool $isConnected;
            public ?DOMDocument $ownerDocument;
            public ?string $namespaceURI;
            public string $prefix;
            public ?string $localName, $baseURI;
            public string $textContent;
        }"
    )),
    with_state(class!(
        "DOMNameSpaceNode",
        Unserializable::METHODS,
        properties::DECLARATION,
        "class DOMNameSpaceNode {
            public string $nodeName;
            public ?string $nodeValue;
            public int $nodeType;
            public string $prefix;
            public ?string $localName, $namespaceURI;
            public bool $isConnected;
            public ?DOMDocument $ownerDocument;
            public ?DOMNode $parentNode;
            public ?DOMElement $parentElement;
        }"
    )),
    class!(
        "DOMDocumentFragment",
        joined!(Fragment::METHODS, Parent::METHODS),
        properties::FRAGMENT,
        "class DOMDocumentFragment extends DOMNode implements DOMParentNode {
            public ?DOMElement $firstElementChild, $lastElementChild;
            public int $childElementCount;
        }"
    ),
    class!(
        "DOMDocument",
        joined!(DomDocument::METHODS, creation::Factory::METHODS, Parent::METHODS, lists::Searched::METHODS),
        properties::DOCUMENT,
        "class DOMDocument extends DOMNode implements DOMParentNode {
            public ?DOMDocumentType $doctype;
            public DOMImplementation $implementation;
            public ?DOMElement $documentElement;
            public ?string $actualEncoding, $encoding, $xmlEncoding;
            public bool $standalone, $xmlStandalone;
            public ?string $version, $xmlVersion;
            public bool $strictErrorChecking;
            public ?string $documentURI;
            public mixed $config;
            public bool $formatOutput, $validateOnParse, $resolveExternals, $preserveWhiteSpace, $recover;
            public bool $substituteEntities;
            public ?DOMElement $firstElementChild, $lastElementChild;
            public int $childElementCount;
        }"
    ),
    with_state(BuiltinClass {
        methods: joined!(lists::List::LIST_METHODS, lists::List::METHODS),
        handlers: Some(&lists::LIST_HANDLERS),
        ..BuiltinClass::new(
            "DOMNodeList",
            "class DOMNodeList implements IteratorAggregate, Countable {
            public int $length;
        }",
        )
    }),
    with_state(BuiltinClass {
        methods: joined!(lists::List::MAP_METHODS, lists::List::METHODS),
        handlers: Some(&lists::MAP_HANDLERS),
        ..BuiltinClass::new(
            "DOMNamedNodeMap",
            "class DOMNamedNodeMap implements IteratorAggregate, Countable {
            public int $length;
        }",
        )
    }),
    class!(
        "DOMCharacterData",
        joined!(CharacterData::METHODS, Child::METHODS),
        properties::CHARACTER_DATA,
        "class DOMCharacterData extends DOMNode implements DOMChildNode {
            public string $data;
            public int $length;
            public ?DOMElement $previousElementSibling, $nextElementSibling;
        }"
    ),
    class!(
        "DOMAttr",
        Attribute::METHODS,
        properties::ATTRIBUTE,
        "class DOMAttr extends DOMNode {
            public string $name;
            public bool $specified;
            public string $value;
            public ?DOMElement $ownerElement;
            public mixed $schemaTypeInfo;
        }"
    ),
    class!(
        "DOMElement",
        joined!(Element::METHODS, Child::METHODS, Parent::METHODS, lists::Searched::METHODS),
        properties::ELEMENT,
        "class DOMElement extends DOMNode implements DOMParentNode, DOMChildNode {
            public string $tagName, $className, $id;
            public mixed $schemaTypeInfo;
            public ?DOMElement $firstElementChild, $lastElementChild;
            public int $childElementCount;
            public ?DOMElement $previousElementSibling, $nextElementSibling;
        }"
    ),
    class!(
        "DOMText",
        Text::METHODS,
        properties::TEXT,
        "class DOMText extends DOMCharacterData { public string $wholeText; }"
    ),
    class!("DOMComment", creation::Comment::METHODS, &[], "class DOMComment extends DOMCharacterData {}"),
    class!("DOMCdataSection", creation::Cdata::METHODS, &[], "class DOMCdataSection extends DOMText {}"),
    class!(
        "DOMDocumentType",
        &[],
        properties::DOCUMENT_TYPE,
        "class DOMDocumentType extends DOMNode {
            public string $name;
            public DOMNamedNodeMap $entities, $notations;
            public string $publicId, $systemId;
            public ?string $internalSubset;
        }"
    ),
    class!(
        "DOMNotation",
        &[],
        properties::NOTATION,
        "class DOMNotation extends DOMNode { public string $publicId, $systemId; }"
    ),
    class!(
        "DOMEntity",
        &[],
        properties::ENTITY,
        "class DOMEntity extends DOMNode {
            public ?string $publicId, $systemId, $notationName, $actualEncoding, $encoding, $version;
        }"
    ),
    class!("DOMEntityReference", creation::Reference::METHODS, &[], "class DOMEntityReference extends DOMNode {}"),
    class!(
        "DOMProcessingInstruction",
        creation::Instruction::METHODS,
        properties::INSTRUCTION,
        "class DOMProcessingInstruction extends DOMNode { public string $target, $data; }"
    ),
    with_state(BuiltinClass {
        methods: xpath::XPath::METHODS,
        handlers: Some(&Handlers { is_cloneable: false, ..with_accessors(xpath::PROPERTIES) }),
        ..BuiltinClass::new(
            "DOMXPath",
            "class DOMXPath { public DOMDocument $document; public bool $registerNodeNamespaces; }",
        )
    }),
];
