//! Each expected output is also what PHP 8.5 prints.

mod attributes;
mod functions;
mod lazy_objects;
mod members;

const PRELUDE: &str = r#"
    function show(...$values) { echo json_encode($values, JSON_UNESCAPED_SLASHES), "\n"; }
    function names($reflectors) { return implode(",", array_map(fn($each) => $each->name, $reflectors)); }
    function attempt($action) {
        try { show($action()); } catch (Throwable $e) { echo $e::class, ": ", $e->getMessage(), "\n"; }
    }
    set_error_handler(function ($level, $message) { echo "warned: $message\n"; });
"#;

fn run(code: &str) -> String {
    crate::testing::php(&format!("{PRELUDE}{code}"))
}
