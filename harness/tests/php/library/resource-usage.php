<?php
function microseconds(array $usage): int { return $usage['ru_utime.tv_sec'] * 1000000 + $usage['ru_utime.tv_usec']; }

echo implode(' ', array_keys(getrusage())), "\n";
$start = microseconds(getrusage());
for ($turns = 0; $turns < 1000000 && microseconds(getrusage()) === $start; $turns++);
var_dump(microseconds(getrusage()) > $start, getrusage()['ru_maxrss'] > 0, microseconds(getrusage(1)));
