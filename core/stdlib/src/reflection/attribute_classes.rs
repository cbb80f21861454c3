//! The attributes that PHP itself declares. What they do is up to the compiler and the VM.

use jitlab_vm::builtin::{BuiltinClass, Library, methods};
use jitlab_vm::{Object, Result, Value, Vm};

/// An attribute without arguments.
macro_rules! marker {
    ($name:literal, $targets:literal) => {
        BuiltinClass::new(
            $name,
            concat!("#[Attribute(", $targets, ")] final class ", $name, " { function __construct() {} }"),
        )
    };
}

/// Keeps its value in a hidden slot, where no dump or cast can show it.
struct SensitiveValue;

#[methods(METHODS)]
impl SensitiveValue {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, value: &Value) -> Result<()> {
        if !this.slots()[0].is_undef() {
            return Err(vm.error("Cannot modify readonly property SensitiveParameterValue::$value"));
        }
        this.replace_slot(0, value.clone());
        Ok(())
    }

    fn get_value(this: &Object) -> Value {
        this.slots()[0].clone()
    }
}

pub(super) static LIBRARY: Library = Library {
    classes: &[
        BuiltinClass::new(
            "Attribute",
            "#[Attribute(Attribute::TARGET_CLASS)] final class Attribute {
                const int TARGET_CLASS = 1, TARGET_FUNCTION = 2, TARGET_METHOD = 4, TARGET_PROPERTY = 8,
                    TARGET_CLASS_CONSTANT = 16, TARGET_PARAMETER = 32, TARGET_CONSTANT = 64, TARGET_ALL = 127,
                    IS_REPEATABLE = 128;
                public int $flags;
                function __construct(int $flags = Attribute::TARGET_ALL) { $this->flags = $flags; }
            }",
        ),
        marker!("AllowDynamicProperties", "Attribute::TARGET_CLASS"),
        marker!("DelayedTargetValidation", "Attribute::TARGET_ALL"),
        marker!("Override", "Attribute::TARGET_METHOD | Attribute::TARGET_PROPERTY"),
        marker!("ReturnTypeWillChange", "Attribute::TARGET_METHOD"),
        marker!("SensitiveParameter", "Attribute::TARGET_PARAMETER"),
        BuiltinClass::new(
            "Deprecated",
            "#[Attribute(Attribute::TARGET_METHOD | Attribute::TARGET_FUNCTION | Attribute::TARGET_CLASS_CONSTANT
                | Attribute::TARGET_CONSTANT | Attribute::TARGET_CLASS)]
            final class Deprecated {
                function __construct(public readonly ?string $message = null, public readonly ?string $since = null) {}
            }",
        ),
        BuiltinClass::new(
            "NoDiscard",
            "#[Attribute(Attribute::TARGET_METHOD | Attribute::TARGET_FUNCTION)] final class NoDiscard {
                function __construct(public readonly ?string $message = null) {}
            }",
        ),
        BuiltinClass {
            methods: SensitiveValue::METHODS,
            hidden_slots: 1,
            ..BuiltinClass::new(
                "SensitiveParameterValue",
                "final class SensitiveParameterValue { function __debugInfo(): array { return []; } }",
            )
        },
    ],
    ..Library::EMPTY
};
