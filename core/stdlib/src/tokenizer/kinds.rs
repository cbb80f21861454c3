//! The kinds of token, numbered as in PHP 8.5. A token of one character has that character's code instead.

pub(super) const FIRST: u16 = 260;

macro_rules! kinds {
    ($($name:ident)*) => {
        #[allow(non_camel_case_types)]
        enum Rank { $($name),* }
        $(pub(super) const $name: u16 = FIRST + Rank::$name as u16;)*
        pub(super) const NAMES: &[&str] = &[$(stringify!($name)),*];
    };
}

kinds! {
    T_LNUMBER T_DNUMBER T_STRING T_NAME_FULLY_QUALIFIED T_NAME_RELATIVE T_NAME_QUALIFIED T_VARIABLE T_INLINE_HTML
    T_ENCAPSED_AND_WHITESPACE T_CONSTANT_ENCAPSED_STRING T_STRING_VARNAME T_NUM_STRING T_INCLUDE T_INCLUDE_ONCE T_EVAL
    T_REQUIRE T_REQUIRE_ONCE T_LOGICAL_OR T_LOGICAL_XOR T_LOGICAL_AND T_PRINT T_YIELD T_YIELD_FROM T_INSTANCEOF T_NEW
    T_CLONE T_EXIT T_IF T_ELSEIF T_ELSE T_ENDIF T_ECHO T_DO T_WHILE T_ENDWHILE T_FOR T_ENDFOR T_FOREACH T_ENDFOREACH
    T_DECLARE T_ENDDECLARE T_AS T_SWITCH T_ENDSWITCH T_CASE T_DEFAULT T_MATCH T_BREAK T_CONTINUE T_GOTO T_FUNCTION
    T_FN T_CONST T_RETURN T_TRY T_CATCH T_FINALLY T_THROW T_USE T_INSTEADOF T_GLOBAL T_STATIC T_ABSTRACT T_FINAL
    T_PRIVATE T_PROTECTED T_PUBLIC T_PRIVATE_SET T_PROTECTED_SET T_PUBLIC_SET T_READONLY T_VAR T_UNSET T_ISSET T_EMPTY
    T_HALT_COMPILER T_CLASS T_TRAIT T_INTERFACE T_ENUM T_EXTENDS T_IMPLEMENTS T_NAMESPACE T_LIST T_ARRAY T_CALLABLE
    T_LINE T_FILE T_DIR T_CLASS_C T_TRAIT_C T_METHOD_C T_FUNC_C T_PROPERTY_C T_NS_C T_ATTRIBUTE T_PLUS_EQUAL
    T_MINUS_EQUAL T_MUL_EQUAL T_DIV_EQUAL T_CONCAT_EQUAL T_MOD_EQUAL T_AND_EQUAL T_OR_EQUAL T_XOR_EQUAL T_SL_EQUAL
    T_SR_EQUAL T_COALESCE_EQUAL T_BOOLEAN_OR T_BOOLEAN_AND T_IS_EQUAL T_IS_NOT_EQUAL T_IS_IDENTICAL T_IS_NOT_IDENTICAL
    T_IS_SMALLER_OR_EQUAL T_IS_GREATER_OR_EQUAL T_SPACESHIP T_SL T_SR T_INC T_DEC T_INT_CAST T_DOUBLE_CAST
    T_STRING_CAST T_ARRAY_CAST T_OBJECT_CAST T_BOOL_CAST T_UNSET_CAST T_VOID_CAST T_OBJECT_OPERATOR
    T_NULLSAFE_OBJECT_OPERATOR T_DOUBLE_ARROW T_COMMENT T_DOC_COMMENT T_OPEN_TAG T_OPEN_TAG_WITH_ECHO T_CLOSE_TAG
    T_WHITESPACE T_START_HEREDOC T_END_HEREDOC T_DOLLAR_OPEN_CURLY_BRACES T_CURLY_OPEN T_PAAMAYIM_NEKUDOTAYIM
    T_NS_SEPARATOR T_ELLIPSIS T_COALESCE T_POW T_POW_EQUAL T_PIPE T_AMPERSAND_FOLLOWED_BY_VAR_OR_VARARG
    T_AMPERSAND_NOT_FOLLOWED_BY_VAR_OR_VARARG T_BAD_CHARACTER
}

pub(super) fn of_word(word: &[u8]) -> u16 {
    let mut buffer = [0; "__halt_compiler".len()];
    let Some(lowercase) = buffer.get_mut(..word.len()) else { return T_STRING };
    lowercase.copy_from_slice(word);
    lowercase.make_ascii_lowercase();
    match &*lowercase {
        b"include" => T_INCLUDE,
        b"include_once" => T_INCLUDE_ONCE,
        b"eval" => T_EVAL,
        b"require" => T_REQUIRE,
        b"require_once" => T_REQUIRE_ONCE,
        b"print" => T_PRINT,
        b"yield" => T_YIELD,
        b"instanceof" => T_INSTANCEOF,
        b"new" => T_NEW,
        b"clone" => T_CLONE,
        b"exit" => T_EXIT,
        b"if" => T_IF,
        b"elseif" => T_ELSEIF,
        b"else" => T_ELSE,
        b"endif" => T_ENDIF,
        b"echo" => T_ECHO,
        b"do" => T_DO,
        b"while" => T_WHILE,
        b"endwhile" => T_ENDWHILE,
        b"for" => T_FOR,
        b"endfor" => T_ENDFOR,
        b"foreach" => T_FOREACH,
        b"endforeach" => T_ENDFOREACH,
        b"declare" => T_DECLARE,
        b"enddeclare" => T_ENDDECLARE,
        b"as" => T_AS,
        b"switch" => T_SWITCH,
        b"endswitch" => T_ENDSWITCH,
        b"case" => T_CASE,
        b"default" => T_DEFAULT,
        b"match" => T_MATCH,
        b"break" => T_BREAK,
        b"continue" => T_CONTINUE,
        b"goto" => T_GOTO,
        b"function" => T_FUNCTION,
        b"fn" => T_FN,
        b"const" => T_CONST,
        b"return" => T_RETURN,
        b"try" => T_TRY,
        b"catch" => T_CATCH,
        b"finally" => T_FINALLY,
        b"throw" => T_THROW,
        b"use" => T_USE,
        b"insteadof" => T_INSTEADOF,
        b"global" => T_GLOBAL,
        b"static" => T_STATIC,
        b"abstract" => T_ABSTRACT,
        b"final" => T_FINAL,
        b"private" => T_PRIVATE,
        b"protected" => T_PROTECTED,
        b"public" => T_PUBLIC,
        b"readonly" => T_READONLY,
        b"var" => T_VAR,
        b"unset" => T_UNSET,
        b"isset" => T_ISSET,
        b"empty" => T_EMPTY,
        b"class" => T_CLASS,
        b"trait" => T_TRAIT,
        b"interface" => T_INTERFACE,
        b"enum" => T_ENUM,
        b"extends" => T_EXTENDS,
        b"implements" => T_IMPLEMENTS,
        b"namespace" => T_NAMESPACE,
        b"list" => T_LIST,
        b"array" => T_ARRAY,
        b"callable" => T_CALLABLE,
        b"or" => T_LOGICAL_OR,
        b"xor" => T_LOGICAL_XOR,
        b"and" => T_LOGICAL_AND,
        b"die" => T_EXIT,
        b"__halt_compiler" => T_HALT_COMPILER,
        b"__line__" => T_LINE,
        b"__file__" => T_FILE,
        b"__dir__" => T_DIR,
        b"__class__" => T_CLASS_C,
        b"__trait__" => T_TRAIT_C,
        b"__method__" => T_METHOD_C,
        b"__function__" => T_FUNC_C,
        b"__property__" => T_PROPERTY_C,
        b"__namespace__" => T_NS_C,
        _ => T_STRING,
    }
}

/// The operator of several characters that `text` starts with, and its length.
pub(super) fn of_operator(text: &[u8]) -> Option<(u16, usize)> {
    Some(match text {
        [b'=', b'=', b'=', ..] => (T_IS_IDENTICAL, 3),
        [b'!', b'=', b'=', ..] => (T_IS_NOT_IDENTICAL, 3),
        [b'<', b'=', b'>', ..] => (T_SPACESHIP, 3),
        [b'<', b'<', b'=', ..] => (T_SL_EQUAL, 3),
        [b'>', b'>', b'=', ..] => (T_SR_EQUAL, 3),
        [b'*', b'*', b'=', ..] => (T_POW_EQUAL, 3),
        [b'?', b'?', b'=', ..] => (T_COALESCE_EQUAL, 3),
        [b'.', b'.', b'.', ..] => (T_ELLIPSIS, 3),
        [b'?', b'-', b'>', ..] => (T_NULLSAFE_OBJECT_OPERATOR, 3),
        [b'-', b'>', ..] => (T_OBJECT_OPERATOR, 2),
        [b'=', b'>', ..] => (T_DOUBLE_ARROW, 2),
        [b':', b':', ..] => (T_PAAMAYIM_NEKUDOTAYIM, 2),
        [b'=', b'=', ..] => (T_IS_EQUAL, 2),
        [b'!', b'=', ..] => (T_IS_NOT_EQUAL, 2),
        [b'<', b'>', ..] => (T_IS_NOT_EQUAL, 2),
        [b'<', b'=', ..] => (T_IS_SMALLER_OR_EQUAL, 2),
        [b'>', b'=', ..] => (T_IS_GREATER_OR_EQUAL, 2),
        [b'+', b'+', ..] => (T_INC, 2),
        [b'-', b'-', ..] => (T_DEC, 2),
        [b'+', b'=', ..] => (T_PLUS_EQUAL, 2),
        [b'-', b'=', ..] => (T_MINUS_EQUAL, 2),
        [b'*', b'=', ..] => (T_MUL_EQUAL, 2),
        [b'/', b'=', ..] => (T_DIV_EQUAL, 2),
        [b'.', b'=', ..] => (T_CONCAT_EQUAL, 2),
        [b'%', b'=', ..] => (T_MOD_EQUAL, 2),
        [b'&', b'=', ..] => (T_AND_EQUAL, 2),
        [b'|', b'=', ..] => (T_OR_EQUAL, 2),
        [b'^', b'=', ..] => (T_XOR_EQUAL, 2),
        [b'|', b'|', ..] => (T_BOOLEAN_OR, 2),
        [b'&', b'&', ..] => (T_BOOLEAN_AND, 2),
        [b'<', b'<', ..] => (T_SL, 2),
        [b'>', b'>', ..] => (T_SR, 2),
        [b'?', b'?', ..] => (T_COALESCE, 2),
        [b'*', b'*', ..] => (T_POW, 2),
        [b'|', b'>', ..] => (T_PIPE, 2),
        [b'#', b'[', ..] => (T_ATTRIBUTE, 2),
        _ => return None,
    })
}

pub(super) fn of_cast(name: &[u8]) -> Option<u16> {
    let casts = [
        ("int", T_INT_CAST),
        ("integer", T_INT_CAST),
        ("float", T_DOUBLE_CAST),
        ("double", T_DOUBLE_CAST),
        ("real", T_DOUBLE_CAST),
        ("string", T_STRING_CAST),
        ("binary", T_STRING_CAST),
        ("array", T_ARRAY_CAST),
        ("object", T_OBJECT_CAST),
        ("bool", T_BOOL_CAST),
        ("boolean", T_BOOL_CAST),
        ("unset", T_UNSET_CAST),
        ("void", T_VOID_CAST),
    ];
    casts.iter().find(|(word, _)| word.as_bytes().eq_ignore_ascii_case(name)).map(|&(_, kind)| kind)
}

pub(super) fn is_keyword(kind: u16) -> bool {
    (T_INCLUDE..=T_NS_C).contains(&kind)
}

/// Whether the parser never sees it.
pub(super) fn is_ignorable(kind: u16) -> bool {
    matches!(kind, T_WHITESPACE | T_COMMENT | T_DOC_COMMENT | T_OPEN_TAG)
}
