<?php
// Points the include path at the libraries under PHP_LIBS, and at nothing that the system has installed.
// Returns that folder.

if (!getenv('PHP_LIBS') || !is_dir(getenv('PHP_LIBS') . '/usr/share')) {
    fwrite(STDERR, "set PHP_LIBS to the folder that `jitlab bench apps` unpacks libraries into\n");
    exit(2);
}
$libraries = realpath(getenv('PHP_LIBS'));
set_include_path("$libraries/usr/share/php");

// The libraries are older than the PHP that runs them.
error_reporting(E_ALL & ~E_DEPRECATED & ~E_USER_DEPRECATED);

return $libraries;
