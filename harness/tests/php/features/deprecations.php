<?php
// A deprecation is raised at every use, however hot the site is.

#[Deprecated('use NEW_LIMIT', since: '2.0')] const LIMIT = 3;
#[Deprecated] function old(): int { return 1; }
#[NoDiscard('it is the point')] function precious(): int { return 1; }
class Flags { #[Deprecated] const ALL = 7; }

function uses(string $name): int { precious(); (void) precious(); return LIMIT + old() + Flags::ALL + Flags::{$name} + E_STRICT; }

$heard = [];
set_error_handler(function (int $level, string $message) use (&$heard) { $heard["$level $message"] ??= 0; $heard["$level $message"]++; });
for ($n = 0; $n < 50; $n++) uses('ALL');
print_r($heard);
