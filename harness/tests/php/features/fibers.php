<?php
// Compiled code is suspended in the middle of a call, resumed, thrown into, and destroyed.

function step(int $n): int { return $n + Fiber::suspend($n); }
function total(int $count): int
{
    try {
        for ($n = $sum = 0; $n < $count; $n++) $sum += step($n);
        return $sum;
    } finally {
        echo "left at $n\n";
    }
}

$fiber = new Fiber(total(...));
for ($given = $fiber->start(50); !$fiber->isTerminated();) $given = $fiber->resume($given * 2);
echo $fiber->getReturn(), "\n";

$fiber = new Fiber(total(...));
for ($given = $fiber->start(50); $given < 30;) $given = $fiber->resume(0);
try { $fiber->throw(new RuntimeException('thrown in')); } catch (RuntimeException $error) { echo $error->getMessage(), "\n"; }
try { $fiber->resume(); } catch (FiberError $error) { echo $error->getMessage(), "\n"; }

$fiber = new Fiber(total(...));
for ($given = $fiber->start(50); $given < 20;) $given = $fiber->resume(0);
unset($fiber);

$outer = new Fiber(function () use (&$outer) {
    new Fiber(fn () => var_dump($outer->isRunning(), Fiber::getCurrent() === $outer))->start();
});
$outer->start();
try { Fiber::suspend(); } catch (FiberError $error) { echo $error->getMessage(), "\n"; }
