<?php
// A part that is joined to empty text, or that opens a string of three parts, is converted before the next one runs.
class Changer {
    public $text;
    public function change() { $this->text = 'late'; return '|'; }
}
class Loud {
    public function __toString() { echo '(converted)'; return 'loud'; }
    public function speak() { echo '(spoke)'; return '|'; }
}
$joins = [
    fn(&$a, $o) => ('' . $a) . $o->change(),
    fn(&$a, $o) => $a . '' . $o->change(),
    fn(&$a, $o) => '' . '' . $a . $o->change(),
    fn(&$a, $o) => $a . $o->change(),
    fn(&$a, $o) => $a . $o->change() . '',
    fn(&$a, $o) => "$a{$o->change()}",
    fn(&$a, $o) => "$a{$o->change()}!",
    fn(&$a, $o) => "$a{$o->change()}$a",
];
foreach ($joins as $join) {
    $changer = new Changer;
    $changer->text = 'early';
    echo $join($changer->text, $changer), "\n";
}
$loud = new Loud;
echo '' . $loud . $loud->speak(), "\n";
echo $loud . $loud->speak(), "\n";
echo "$loud{$loud->speak()}", "\n";
echo "$loud{$loud->speak()}!", "\n";
