<?php
// At the end, plain globals go latest first. One that `global` has made a reference is still there for destructors.
class Service {
    function __construct(public string $name) {}
    function __destruct() { echo $this->name, ' ', $GLOBALS['log']?->name ?? 'gone', "\n"; }
}
function uses_log() { global $log; }
$first = new Service('first');
$log = new Service('log');
$last = new Service('last');
uses_log();
