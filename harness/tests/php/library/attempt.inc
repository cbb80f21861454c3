<?php
// Prints what a piece of work gives or throws, and each diagnostic without its place.
function attempt(callable $work): void {
    try {
        echo json_encode($work()), "\n";
    } catch (Throwable $e) {
        echo $e::class, ": ", $e->getMessage(), "\n";
    }
}
set_error_handler(function (int $level, string $message) { echo "[$message]\n"; });
