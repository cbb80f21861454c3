<?php // Messages keep the bytes of a name in Latin-1.
ob_start(fn ($text) => addcslashes($text, "\x80..\xff"));
set_error_handler(fn ($level, $message) => print "$message\n");
eval("class Caf\xe9 { private \$cl\xe9 = 1; function th\xe9(int \$\xe0) {} }");
$object = new ("Caf\xe9")();
print_r($object);
echo get_debug_type($object), "\n", ${"ind\xe9fini"}, [1]["cl\xe9"], fopen("n\xe9ant", 'r');
$mistakes = [
    fn () => "appel\xe9"(),
    fn () => new ("N\xe9ant")(),
    fn () => $object->{"cl\xe9"},
    fn () => $object->{"th\xe9"}('a'),
    fn () => $object + 1,
    fn () => constant("\xc9T\xc9"),
    fn () => new ReflectionClass("N\xe9ant"),
    fn () => constant("\xf4\x8a\x9f\xa9"),
];
foreach ($mistakes as $mistake) {
    try {
        $mistake();
    } catch (Throwable $error) {
        echo explode(', called in', $error->getMessage())[0], "\n";
    }
}
