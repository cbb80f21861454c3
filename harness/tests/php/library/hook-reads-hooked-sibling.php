<?php
// Only a property's own hooks reach its stored value.
class Person {
    public string $first = 'ada' { get => ucfirst($this->first); set => trim($value); }
    public string $greeting {
        get => "Hello, $this->first";
        set { $this->first = $value; }
    }
}
$person = new Person;
for ($i = 0; $i < 3; $i++) {
    echo $person->greeting, "\n";
    $person->greeting = " grace $i ";
}
