//! Runs PHP for this crate's tests.

/// What `code`, which has no opening tag, prints.
pub(crate) fn php(code: &str) -> String {
    jitlab_vm::testing::run(code, crate::libraries(), |_| {}).output
}

/// The values of a list of PHP expressions.
pub(crate) fn json_of(expressions: &str) -> String {
    php(&format!("echo json_encode([{expressions}]);"))
}
