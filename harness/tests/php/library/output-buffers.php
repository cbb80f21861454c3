<?php
require __DIR__ . '/attempt.inc';
ob_start(fn($text, $mode) => "<$mode:$text>", 4);
foreach (['ab', 'cd', 'e'] as $piece) echo $piece;
ob_flush();
echo 'f';
ob_clean();
ob_end_flush();
echo "\n";

ob_start(fn() => false);
echo "a handler that fails passes its input on\n";
ob_end_flush();

ob_start(null, 0, PHP_OUTPUT_HANDLER_FLUSHABLE);
attempt(fn() => [ob_clean(), ob_end_clean(), ob_flush(), ob_get_level(), ob_list_handlers()]);
