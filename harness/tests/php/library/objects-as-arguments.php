<?php
require __DIR__ . '/attempt.inc';

enum Size: string { case Large = 'l'; }
enum Unbacked { case Only; }
attempt(fn() => http_build_query(['size' => Size::Large, 'all' => [Size::Large]]));
attempt(fn() => http_build_query([Unbacked::Only]));
attempt(fn() => http_build_query(Size::Large));
attempt(fn() => http_build_query((object) ['first'], 'prefix'));

class Base {
    private $secret = 1;
    function has(): bool { return property_exists($this, 'secret'); }
}
class Derived extends Base {}
attempt(fn() => [(new Derived)->has(), property_exists(new Derived, 'secret')]);
attempt(fn() => Closure::bind(closure: fn() => $this->secret, newThis: new Base, newScope: Base::class)());
attempt(fn() => (fn() => $this->secret)->call(newThis: new Base));

attempt(fn() => array_udiff([3, 1, 2], [2], fn($a, $b) => $a > $b));
attempt(fn() => array_map(basename(...), array_slice(glob(__DIR__ . '/.*'), 0, 2)));
attempt(fn() => in_array(__DIR__ . '/..', glob(__DIR__ . '/*.*')));
