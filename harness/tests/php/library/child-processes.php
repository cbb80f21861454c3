<?php
require __DIR__ . '/attempt.inc';
attempt(fn() => [exec('echo a; echo "b  "; exit 3', $lines, $status), $lines, $status]);
attempt(fn() => [shell_exec('true'), system('echo c'), passthru('echo d')]);
attempt(fn() => shell_exec('printf %s ' . escapeshellarg("it's \$HOME; `x`")));
attempt(fn() => exec(''));

$child = proc_open(['/bin/sh', '-c', 'cat; echo $WORD >&2; exit 5'], [['pipe', 'r'], ['pipe', 'w'], ['pipe', 'w']], $pipes,
    '/', ['WORD' => 'done']);
fwrite($pipes[0], "line\n");
[$readable, $none] = [['out' => $pipes[1], 'err' => $pipes[2]], null];
attempt(fn() => [stream_select($readable, $none, $none, 60), array_keys($readable), proc_get_status($child)['running']]);
fclose($pipes[0]);
attempt(fn() => [stream_get_contents($pipes[1]), stream_get_contents($pipes[2]), proc_close($child)]);

$pipe = popen('echo e; exit 2', 'r');
attempt(fn() => [fgets($pipe), pclose($pipe)]);
