<?php
require __DIR__ . '/attempt.inc';
attempt(fn() => [posix_getpid() === getmypid(), posix_getcwd() === getcwd(), posix_kill(getmypid(), 0)]);
attempt(fn() => [posix_getpwuid(0)['name'], array_keys(posix_getpwnam('root')), posix_getpwnam('no such user')]);
attempt(fn() => [posix_getgrgid(0)['gid'], array_keys(posix_getgrnam('root'))]);
attempt(fn() => [array_keys(posix_uname()), array_keys(posix_times()), array_keys(posix_getrlimit())]);
attempt(fn() => [posix_access('/no/such/file'), posix_errno(), posix_strerror(posix_get_last_error())]);
attempt(fn() => [posix_setrlimit(POSIX_RLIMIT_CORE, 0, 0), posix_getrlimit(POSIX_RLIMIT_CORE), posix_getrlimit(999)]);
attempt(fn() => [posix_sysconf(POSIX_SC_PAGESIZE), posix_pathconf('/', POSIX_PC_PATH_MAX)]);

$path = tempnam(sys_get_temp_dir(), 'posix');
attempt(fn() => [posix_isatty(fopen($path, 'r')), posix_ttyname(fopen($path, 'r')), posix_isatty(12345)]);
attempt(fn() => posix_isatty(fopen('php://memory', 'r')));
attempt(fn() => [posix_mkfifo($path, 0600), unlink($path), posix_mkfifo($path, 0600), filetype($path), unlink($path)]);
