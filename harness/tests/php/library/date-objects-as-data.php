<?php
// The properties of the date classes, and the forms in which they are dumped, exported and serialized.
set_error_handler(fn ($level, $message) => print "$message\n");
function attempt(Closure $work): void
{
    try {
        echo json_encode($work(), JSON_UNESCAPED_SLASHES), "\n";
    } catch (Error $error) {
        echo get_class($error), ': ', $error->getMessage(), "\n";
    }
}

class Stamp extends DateTimeImmutable
{
    protected $label = 'start';
    private $secret = 7;
}

class Span extends DateInterval
{
    function __set($name, $value) { echo "set $name\n"; }
}

class Schedule extends DatePeriod {}

class Unborn extends DateTime
{
    function __construct() {}
}

$start = new Stamp('2021-03-27 12:00:00.5 Europe/Paris');
$period = new Schedule($start, new DateInterval('P1D'), 2, DatePeriod::EXCLUDE_START_DATE);
$phrase = DateInterval::createFromDateString('next monday');
foreach ([$start, new DateTimeZone('-03:30'), $start->diff(new DateTime('2020-01-01 EST')), $phrase, $period] as $object) {
    $text = serialize($object);
    echo strtr($text, "\0", '~'), "\n", implode(' ', array_keys(get_object_vars($object))), "\n";
    var_dump(serialize(unserialize($text)) === $text, serialize(clone $object) === $text);
}
print_r($start);
$exported = var_export(new DateTime('1969-07-20 20:17 EDT'), true);
echo $exported, "\n", (eval("return $exported;"))->format('c T'), "\n";

$span = new Span('P1W2D');
$span->d++;
$span->h = '5 or so';
$span->f += 0.25;
$span->days = 3;
attempt(fn () => [$span->format('%d %h %F %a'), isset($span->y), empty($span->y), $span->days, $span == clone $span]);
$old = ['y' => 0, 'm' => 0, 'd' => 0, 'h' => 0, 'i' => 0, 's' => 0, 'have_special_relative' => 1, 'special_type' => 1];
echo $start->add(DateInterval::__set_state($old + ['special_amount' => 3]))->format('D j'), "\n";

foreach ($period as $index => $date) {
    echo $index, ' ', get_class($date), ' ', $date->format('c'), ' ', get_class($period->current), "\n";
}
attempt(fn () => array_keys(iterator_to_array($period->getIterator())));
attempt(fn () => $period->recurrences = 'many');
attempt(fn () => $period->interval->d = 2);
attempt(function () use ($period) { unset($period->start); });
attempt(fn () => [new Unborn, (new Unborn)->format('c')]);
attempt(fn () => new Unborn < $start);
attempt(fn () => DateTimeZone::__set_state(['timezone_type' => 3]));
$start->setTime(0, 0);
(void) $start->setTime(0, 0);
