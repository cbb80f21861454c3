//! The interfaces that the language itself gives a meaning to, and `stdClass`.

use crate::builtin::{BuiltinClass, Library};

pub(crate) static LIBRARY: Library = Library {
    classes: &[
        BuiltinClass::new("stdClass", "#[AllowDynamicProperties] class stdClass {}"),
        BuiltinClass::new("Traversable", "interface Traversable {}"),
        BuiltinClass::new(
            "Iterator",
            "interface Iterator extends Traversable {
                function current(): mixed;
                function next(): void;
                function key(): mixed;
                function valid(): bool;
                function rewind(): void;
            }",
        ),
        BuiltinClass::new(
            "IteratorAggregate",
            "interface IteratorAggregate extends Traversable { function getIterator(): Traversable; }",
        ),
        BuiltinClass::new(
            "ArrayAccess",
            "interface ArrayAccess {
                function offsetExists(mixed $offset): bool;
                function offsetGet(mixed $offset): mixed;
                function offsetSet(mixed $offset, mixed $value): void;
                function offsetUnset(mixed $offset): void;
            }",
        ),
        BuiltinClass::new("Countable", "interface Countable { function count(): int; }"),
        BuiltinClass::new("Stringable", "interface Stringable { function __toString(): string; }"),
        BuiltinClass::new(
            "Serializable",
            "interface Serializable { function serialize(); function unserialize(string $data); }",
        ),
        BuiltinClass::new("UnitEnum", "/** firm */ interface UnitEnum { static function cases(): array; }"),
        BuiltinClass::new(
            "BackedEnum",
            "/** firm */ interface BackedEnum extends UnitEnum {
                static function from(int|string $value): static;
                static function tryFrom(int|string $value): ?static;
            }",
        ),
    ],
    ..Library::EMPTY
};
