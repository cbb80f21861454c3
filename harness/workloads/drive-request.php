<?php
// Runs before a site's script in every request, as its `auto_prepend_file`. It writes a stamp past PHP's output layer,
// which parts one response from the next and holds the clocks: the time, and in jitlab the time spent compiling.
// It defines nothing, and its work does not depend on the clocks' values.

if (function_exists('jitlab_jit_compile_ns')) {
    file_put_contents(
        'php://stdout',
        "\njitlab-request " . bin2hex(pack('J*', hrtime(true), jitlab_jit_compile_ns(), jitlab_php_compile_ns())) . "\n",
    );
    // The number is that of `BETWEEN_REQUESTS` in src/engine/callgrind_marks.rs.
    jitlab_phase_end(4);
} else {
    file_put_contents('php://stdout', "\njitlab-request " . bin2hex(pack('J', hrtime(true))) . "\n");
}

// The site's own `auto_prepend_file`.
if (get_cfg_var('jitlab.prepend_file')) {
    require get_cfg_var('jitlab.prepend_file');
}
