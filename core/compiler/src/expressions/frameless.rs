//! The built-in functions that PHP calls in a special way, as far as a program can tell.

use jitlab_bytecode::Bytes;

/// The numbers of arguments with which PHP calls this function without a frame, and so reads its variables last.
///
/// Those of a single argument are left out, since nothing is evaluated after it.
pub fn argument_counts(function: &str) -> &'static [usize] {
    match function.to_ascii_lowercase().as_str() {
        "array_key_exists" | "class_exists" | "dirname" | "implode" | "max" | "min" | "preg_match" => &[2],
        "property_exists" | "str_contains" | "str_starts_with" | "trim" => &[2],
        "in_array" | "strpos" | "strstr" | "strtr" | "substr" => &[2, 3],
        "preg_replace" | "str_replace" => &[3],
        _ => &[],
    }
}

/// Whether PHP compiles a call to opcodes, which no stack trace shows. `text` is the first argument, if it is constant.
pub fn is_opcode_in_php(function: &str, count: usize, text: impl FnOnce() -> Option<Bytes>) -> bool {
    match function.to_ascii_lowercase().as_str() {
        "array_key_exists" | "call_user_func_array" => count == 2,
        "call_user_func" => count >= 1,
        "get_called_class" => count == 0,
        "get_class" => count <= 1,
        "sprintf" => text().and_then(|format| plain_placeholders(&format)).is_some_and(|values| values + 1 == count),
        _ => false,
    }
}

/// Whether PHP holds the call's result as it does an operator's, which decides the order of commutative operands.
pub fn gives_temporary(lowercase_name: &str, count: usize) -> bool {
    match lowercase_name {
        "strlen" | "count" | "sizeof" | "gettype" | "intval" | "floatval" | "doubleval" | "boolval" => count == 1,
        "is_null" | "is_bool" | "is_int" | "is_integer" | "is_long" | "is_float" | "is_double" => count == 1,
        "is_string" | "is_array" | "is_object" | "is_resource" | "is_scalar" | "is_numeric" => count == 1,
        "strval" | "dechex" | "get_class" => count == 1,
        "class_exists" | "dirname" | "implode" | "trim" => count == 1 || count == 2,
        "func_num_args" | "func_get_args" | "get_called_class" => count == 0,
        _ => argument_counts(lowercase_name).contains(&count),
    }
}

/// How many `%s` and `%d` a short format has, if it has no other conversion.
fn plain_placeholders(format: &[u8]) -> Option<usize> {
    const MAX_LENGTH: usize = 255;
    if format.len() > MAX_LENGTH {
        return None;
    }
    let mut count = 0;
    let mut bytes = format.iter();
    while bytes.any(|&byte| byte == b'%') {
        match bytes.next()? {
            b's' | b'd' => count += 1,
            b'%' => {}
            _ => return None,
        }
    }
    Some(count)
}
