<?php
enum Suit { case Hearts; case Spades; case Clubs; }
$choices = [
    fn($value) => match ($value) {
        1 => 'one',
        2 => 'two',
    },
    fn($value) => match ($value) {
        Suit::Hearts => 'red',
        Suit::Spades =>
            'black',
    },
];
foreach ($choices as $choose) {
    try {
        $choose(Suit::Clubs);
    } catch (UnhandledMatchError $e) {
        echo $e->getLine(), "\n";
    }
}

set_error_handler(function ($level, $message, $file, $line) { echo "$line: $message\n"; });
[$user, $host] = explode(
    '@',
    'nobody',
);
