<?php
// Under plain `jitlab run`, the first worker's `exit` ends the process.

final class CoroutineExit extends Exception {}

function work(int $status, callable $leave): void
{
    $cache = [];
    for ($request = 0; $request < 1000; $request++) {
        $cache[$request % 7] = @$cache[$request % 7] + 1;
        Fiber::suspend();
    }
    $leave($status);
}

$workers = [];
foreach ([fn (int $status) => exit($status), 'exit'] as $index => $leave) {
    $workers[$index] = new Fiber(work(...));
    $workers[$index]->start($index + 3, $leave);
}
while ($workers) {
    foreach ($workers as $index => $worker) {
        try {
            $worker->resume();
        } catch (CoroutineExit $exit) {
            echo "worker $index left with {$exit->getMessage()}\n";
            unset($workers[$index]);
        }
    }
}
echo "the server is still running\n";
