<?php
// A site that has only seen plain properties then meets hooks, which must not be folded away.

class Plain { public int $size = 1; }
class Doubled extends Plain { public int $size = 1 { get => parent::$size::get() * 2; set => $value + 1; } }
class Computed { public int $size { get => 7; } }

function grow(object $it): int { $it->size++; return $it->size; }

$plain = new Plain;
for ($n = 0; $n < 50; $n++) grow($plain);
$doubled = new Doubled;
echo grow($plain), ' ', grow($doubled), ' ', grow($doubled), "\n";
try { grow(new Computed); } catch (Error $error) { echo $error->getMessage(), "\n"; }
echo json_encode([$doubled, new Computed]), json_encode((array) $doubled), json_encode(get_object_vars(new Computed)), "\n";
foreach ($doubled as $name => $value) echo "$name=$value\n";
