<?php
// The first warning waits for the instruction to end. It must not be reported while the handler runs for the second.

set_error_handler(function ($level, $message) { echo "[$message]\n"; });
for ($t = 0; $t < 8; $t++) {
    $list = [];
    --$list[$t];
}
