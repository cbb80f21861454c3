<?php
// Runs the workload JITLAB_WORKLOAD: a file that does its set-up and returns one iteration as a closure.
// Calls it JITLAB_WARMUP and then JITLAB_ITERATIONS times, prints its result, and gives each call's
// nanoseconds on stderr, with those that jitlab spent compiling during it. The settings are in the environment
// so that the arguments are the workload's own.

// The numbers are those of src/phases.rs.
const JITLAB_SETUP = 1;
const JITLAB_WARMUP = 2;
const JITLAB_WARM = 3;

function jitlab_enter(int $phase): void
{
    if (function_exists('jitlab_phase_begin')) {
        jitlab_phase_begin($phase);
    }
}

function jitlab_leave(int $phase): void
{
    if (function_exists('jitlab_phase_end')) {
        jitlab_phase_end($phase);
    }
}

function jitlab_drive(Closure $iteration): int
{
    $counts = [
        JITLAB_WARMUP => (int) getenv('JITLAB_WARMUP'),
        JITLAB_WARM => (int) getenv('JITLAB_ITERATIONS'),
    ];
    $first = null;
    $times = $jitTimes = $phpTimes = [];
    $knowsCompileTime = function_exists('jitlab_jit_compile_ns');
    foreach ($counts as $phase => $count) {
        jitlab_enter($phase);
        for ($i = 0; $i < $count; $i++) {
            if ($knowsCompileTime) {
                $jitBefore = jitlab_jit_compile_ns();
                $phpBefore = jitlab_php_compile_ns();
            }
            $start = hrtime(true);
            $result = $iteration();
            $times[] = hrtime(true) - $start;
            if ($knowsCompileTime) {
                $jitTimes[] = jitlab_jit_compile_ns() - $jitBefore;
                $phpTimes[] = jitlab_php_compile_ns() - $phpBefore;
            }
            if (count($times) === 1) {
                $first = $result;
            } elseif ($result !== $first) {
                fwrite(STDERR, 'iteration ' . count($times) . " returned another result than the first\n");
                return 1;
            }
        }
        jitlab_leave($phase);
    }
    print_r($first);
    echo "\n";
    fwrite(STDERR, "\njitlab-times " . implode(' ', $times) . "\n");
    if ($knowsCompileTime) {
        fwrite(STDERR, 'jitlab-jit-compile-times ' . implode(' ', $jitTimes) . "\n");
        fwrite(STDERR, 'jitlab-php-compile-times ' . implode(' ', $phpTimes) . "\n");
    }
    return 0;
}

// Required at top level, so that the workload's variables are globals as they are when it runs alone.
jitlab_enter(JITLAB_SETUP);
$jitlab_iteration = require getenv('JITLAB_WORKLOAD');
jitlab_leave(JITLAB_SETUP);

if ($jitlab_iteration instanceof Closure) {
    exit(jitlab_drive($jitlab_iteration));
}
