<?php
// A lazy object arrives at a site that has only seen ordinary ones.

class Point { function __construct(public int $x, public int $y) {} }
function length(Point $point): int { return $point->x + $point->y; }

for ($n = 0; $n < 50; $n++) length(new Point($n, 1));
$class = new ReflectionClass(Point::class);
$ghost = $class->newLazyGhost(function (Point $point) { echo "ghost\n"; $point->__construct(3, 4); });
$proxy = $class->newLazyProxy(function () { echo "proxy\n"; return new Point(5, 6); });
var_dump($class->isUninitializedLazyObject($ghost));
echo length($ghost), length($ghost), length($proxy), length($proxy), "\n";
$proxy->x = 10;
echo json_encode($proxy), serialize($ghost), "\n";

$failing = $class->newLazyGhost(function (Point $point) { $point->x = 1; throw new Exception('not yet'); });
try { length($failing); } catch (Exception $error) { echo $error->getMessage(), "\n"; }
var_dump($class->isUninitializedLazyObject($failing));
