<?php
// Points the include path at the libraries under PHP_LIBS, and at nothing that the system has installed.

$libraries = getenv('PHP_LIBS') . '/usr/share/php';
if (!getenv('PHP_LIBS') || !is_dir($libraries)) {
    fwrite(STDERR, "set PHP_LIBS to the folder that `jitlab bench apps` unpacks libraries into\n");
    exit(2);
}
set_include_path(realpath($libraries));

// The libraries are older than the PHP that runs them.
error_reporting(E_ALL & ~E_DEPRECATED & ~E_USER_DEPRECATED);
