//! PHP source as PHP programs see it: tokens, and the highlighter built on them.

mod highlight;
mod kinds;
mod scanner;

use jitlab_compiler::{ErrorKind, SourceKind};
use jitlab_vm::builtin::{BuiltinClass, Library};
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins};
use kinds::*;
use scanner::Token;

use crate::running::called_class;

pub(crate) static LIBRARIES: &[&Library] = &[&LIBRARY, &highlight::LIBRARY];

static LIBRARY: Library = Library {
    functions: builtins![token_get_all, token_name],
    classes: &[BuiltinClass { methods: builtins![tokenize], ..php_class!("PhpToken") }],
    start: |engine| {
        for (kind, name) in (i64::from(FIRST)..).zip(NAMES) {
            engine.define(name, kind);
        }
        engine.define("T_DOUBLE_COLON", i64::from(T_PAAMAYIM_NEKUDOTAYIM));
        engine.define("TOKEN_PARSE", PARSE);
    },
    ..Library::EMPTY
};

const PARSE: i64 = 1;

fn tokens<'a>(vm: &mut Vm, code: &'a [u8], flags: i64) -> Result<Vec<Token<'a>>> {
    let mut tokens = scanner::scan(code, vm.ini_is_on("short_open_tag"));
    if flags & PARSE != 0 {
        if let Err(error) = jitlab_compiler::compile(code, b"", SourceKind::File)
            && error.kind == ErrorKind::Parse
        {
            let class = vm.builtin_class("ParseError");
            let exception = vm.construct(class, [Str::from(error.message).into()])?;
            for (name, value) in [("file", Value::from("")), ("line", i64::from(error.line).into())] {
                exception.replace_slot(class.properties[name.as_bytes()].slot, value);
            }
            return Err(vm.throw(exception));
        }
        demote_keywords(&mut tokens);
    }
    Ok(tokens)
}

/// Makes names of the keywords that name members or arguments. In code that parses, their neighbours tell which.
fn demote_keywords(tokens: &mut [Token]) {
    let mut significant: Vec<_> = tokens.iter_mut().filter(|token| !is_ignorable(token.kind)).collect();
    for at in 2..significant.len().saturating_sub(1) {
        let [earlier, before, token, after] = [at - 2, at - 1, at, at + 1].map(|at| *significant[at]);
        let is_modifier = |kind| (T_STATIC..=T_READONLY).contains(&kind);
        let is_name = match (before.kind, after.text) {
            _ if !is_keyword(token.kind) => false,
            (T_PAAMAYIM_NEKUDOTAYIM, _) | (_, b"=") => true,
            (T_FUNCTION, b"(") | (T_CASE, b";") | (T_NAMESPACE, b";" | b"{") => true,
            (T_AMPERSAND_NOT_FOLLOWED_BY_VAR_OR_VARARG, b"(") => earlier.kind == T_FUNCTION,
            (T_AS, b";") => !is_modifier(token.kind),
            (kind, b";") => is_modifier(kind) && earlier.kind == T_AS,
            (_, b":") => matches!(before.text, b"(" | b","),
            _ => after.kind == T_AS && matches!(before.text, b"{" | b";"),
        };
        if is_name {
            significant[at].kind = T_STRING;
        }
    }
}

#[builtin]
fn token_get_all(vm: &mut Vm, code: &Str, #[default(0_i64)] flags: i64) -> Result<Array> {
    let present = |token: &Token| match token.kind {
        ..FIRST => Value::from(token.text),
        kind => Array::from_iter([Value::from(i64::from(kind)), token.text.into(), token.line.into()]).into(),
    };
    Ok(tokens(vm, code, flags)?.iter().map(present).collect())
}

#[builtin]
fn token_name(id: i64) -> Str {
    if id == T_PAAMAYIM_NEKUDOTAYIM.into() {
        return "T_DOUBLE_COLON".into();
    }
    NAMES.get(id.wrapping_sub(FIRST.into()) as usize).copied().unwrap_or("UNKNOWN").into()
}

#[builtin("static tokenize")]
fn tokenize(vm: &mut Vm, code: &Str, #[default(0_i64)] flags: i64) -> Result<Array> {
    let class = called_class(vm);
    let to_object = |token: Token, vm: &mut Vm| {
        let object = vm.instantiate(class)?;
        let fields = [i64::from(token.kind).into(), token.text.into(), token.line.into(), token.offset.into()];
        for (slot, value) in fields.into_iter().enumerate() {
            object.replace_slot(slot, value);
        }
        Ok(object)
    };
    tokens(vm, code, flags)?.into_iter().map(|token| to_object(token, vm)).collect()
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    fn names(code: &str, flags: &str) -> String {
        php(&format!(
            "foreach (PhpToken::tokenize('<?php {code}', {flags}) as $token)
                if (!$token->isIgnorable()) echo $token->getTokenName(), ' ';"
        ))
    }

    #[test]
    fn a_string_with_variables_comes_in_pieces() {
        let expected = r#"" T_VARIABLE [ T_NUM_STRING ] T_ENCAPSED_AND_WHITESPACE T_CURLY_OPEN T_VARIABLE } " "#;
        assert_eq!(names(r#""$a[0] {$b}""#, "0"), expected);
    }

    #[test]
    fn a_keyword_that_names_a_member_is_a_name_only_when_parsing() {
        assert_eq!(names("A::list();", "0"), "T_STRING T_DOUBLE_COLON T_LIST ( ) ; ");
        assert_eq!(names("A::list();", "TOKEN_PARSE"), "T_STRING T_DOUBLE_COLON T_STRING ( ) ; ");
    }

    #[test]
    fn tokens_cover_any_source() {
        let code = r#"mt_srand(1);
            $pieces = ['<?php ', '"', "'", '$a', '[', ']', '{', '}', '$', '->', "<<<A\n", "\nA", '\\', '?>', '0',
            '.', ' ', '/*'];
            for ($round = 0; $round < 300; $round++) {
                for ($source = '<?php '; strlen($source) < 30;) $source .= $pieces[array_rand($pieces)];
                if (implode(PhpToken::tokenize($source)) !== $source) echo $source;
            }
            echo $round;"#;
        assert_eq!(php(code), "300");
    }
}
