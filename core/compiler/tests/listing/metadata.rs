//! What declarations keep for Reflection and messages, property hooks, and the printed syntax tree.

use insta::assert_snapshot;
use jitlab_bytecode::{Annotations, Expression, Hook, Initializer, Literal, Modifiers, Opcode, Program};
use jitlab_compiler::SourceKind;

use crate::{declared, program, verified};

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

fn summary(annotations: &Annotations) -> String {
    let names = annotations.attributes.iter().map(|attribute| text(&attribute.name));
    annotations.doc_comment.as_deref().map(text).into_iter().chain(names).collect::<Vec<_>>().join(" ")
}

/// The description that `assert` is given.
fn exported(condition: &str) -> String {
    let program = program(&format!("assert({condition});"));
    let descriptions = program.function(Program::MAIN).literals.iter().filter_map(|literal| match literal {
        Literal::Str(bytes) => text(bytes).strip_prefix("assert(")?.strip_suffix(')'),
        _ => None,
    });
    descriptions.collect()
}

#[test]
fn each_declaration_keeps_its_doc_comment_and_attributes() {
    let program = program(
        "namespace N; /** a */ #[A] class C {
            /** b */ #[B] const K = 1;
            /** c */ #[C, \\D] function __construct(/** d */ #[E] public $p) {}
        }
        /** e */ $f = #[F] fn() => 1;
        #[G] const L = 1;",
    );
    let (class, [_, method, closure]) = (&program.classes[0], &program.functions[..]) else { panic!("{program}") };
    let all = [
        &class.annotations,
        &class.constants[0].annotations,
        &method.annotations,
        &method.signature.params[0].annotations,
        &class.properties[0].annotations,
        &closure.annotations,
        &program.constant_annotations[0],
    ];
    assert_snapshot!(all.map(summary).join("\n"), @r"
    /** a */ N\A
    /** b */ N\B
    /** c */ N\C D
    /** d */ N\E
    /** d */ N\E
    /** e */ N\F
    N\G
    ");
    assert_eq!((class.line, class.end_line, class.properties[0].modifiers), (1, 4, Modifiers::PROMOTED));
}

#[test]
fn a_declaration_starts_on_the_line_of_its_keyword() {
    let program = program("#[A]\nfinal\nclass\nC {}\n$f = #[B]\nstatic\nfn() => 1;");
    assert_eq!((program.classes[0].line, text(&program.functions[1].name)), (3, "{closure:/app/test.php:7}"));
}

#[test]
fn a_default_is_shown_with_its_names_resolved_and_its_constants_kept() {
    let program = program(
        "namespace N; function f($a = 1 + 1, $b = \\PHP_INT_MAX, $c = A::B, $d = [K, 1 + 2], $e = new A(x: NULL)) {}",
    );
    let defaults: Vec<&Expression> =
        program.functions[1].signature.params.iter().flat_map(|param| &param.default).collect();
    let shown: Vec<_> = defaults.iter().map(|it| (text(&it.text), it.is_constant_name)).collect();
    let expected =
        [("", false), ("PHP_INT_MAX", true), (r"\N\A::B", true), (r"[N\K, 3]", false), (r"new \N\A(x: null)", false)];
    assert_eq!(shown, expected);
    assert!(matches!(defaults[0].value, Initializer::Literal(Literal::Int(2))));
}

#[test]
fn hooks_are_functions_typed_by_their_property() {
    let code = "class A extends B { public int $p { get => parent::$p::get(); set => $value . __PROPERTY__; } }";
    assert_snapshot!(declared(code), @r#"
    f1: function $p::get(): int [hook]
       0  t0 = InitParentHook.0 "p"
       1  t0 = Call.0 t0
       2  t0 = CheckReturn t0
       3  Return t0
    f2: function $p::set(int $value): void [hook]
       0  CheckParam $value
       1  t0 = Concat $value, "p"
       2  SetProp $this, "p", t0
       3  Return null
    c0: Class A extends B
          Public int $p
    "#);
}

#[test]
fn a_property_is_virtual_unless_a_hook_itself_uses_it() {
    let program = program(
        "abstract class A {
            public $a { get => $this->b; }
            public $b { get => $this?->b; }
            public $c { set => 1; }
            public $d { get => fn() => $this->d; }
            abstract public $e { get; }
        }",
    );
    let properties = &program.classes[0].properties;
    let are_virtual: Vec<_> = properties.iter().map(|it| it.modifiers.contains(Modifiers::VIRTUAL)).collect();
    assert_eq!(are_virtual, [true, false, false, true, true]);
    assert_eq!(properties[4].hooks[Hook::Get as usize].as_ref().unwrap().modifiers, Modifiers::ABSTRACT);
}

#[test]
fn an_assertion_is_printed_with_only_the_parentheses_it_needs() {
    for (written, printed) in [
        ("(($a+1))*($b*2)", "($a + 1) * ($b * 2)"),
        ("($a**2)**($b**2) and !isset($a,$b)", "($a ** 2) ** $b ** 2 && !(isset($a) && isset($b))"),
        ("new A instanceof B", "new A() instanceof B"),
        (r#""a$b[c]\n"."it's"==1e14"#, r#""a{$b['c']}\n" . 'it\'s' == 1.0E+14"#),
        ("$a?->{'b'}(x: array(1,'k'=>&$c))?:die", r"$a?->b(x: [1, 'k' => &$c]) ?: \exit()"),
    ] {
        assert_eq!(exported(written), printed);
    }
}

#[test]
fn an_assertion_prints_statements_and_classes_indented() {
    let condition = "function($a)use(&$b):int{ if($a):echo 1,2;else:for(;;);endif; \
                     return new #[A]class{const X=1,Y=2; function f(){}}; }";
    assert_snapshot!(exported(condition), @r"
    function ($a) use(&$b): int {
        if ($a) {
            echo 1;
            echo 2;
        } else {
            for (;;) {
            }
        }
        return new #[A] class {
            public const X = 1, Y = 2;
            public function f() {
            }

        };
    }
    ");
}

#[test]
fn only_a_call_that_is_a_whole_statement_is_followed_by_free() {
    let discards = |code| {
        let program = program(code);
        let mut pairs = program.function(Program::MAIN).code.windows(2);
        pairs.any(|pair| (pair[0].op, pair[1].op) == (Opcode::Call, Opcode::Free))
    };
    assert_eq!(
        ["f();", "(void) f();", "$a && f();", "$a ? f() : g();", "$a ?? f();"].map(discards),
        [true, false, false, false, false]
    );
}

#[test]
fn anonymous_classes_of_different_evals_have_different_names() {
    let name = |code: &[u8]| verified(code, SourceKind::Eval).classes[0].name.clone();
    assert_ne!(name(b"new class { public $a; };"), name(b"new class { public $b; };"));
}
