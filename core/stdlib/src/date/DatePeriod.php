<?php
class DatePeriod implements IteratorAggregate {
    const int EXCLUDE_START_DATE = 1, INCLUDE_END_DATE = 2;

    public private(set) ?DateTimeInterface $start;
    public private(set) ?DateTimeInterface $current = null;
    public private(set) ?DateTimeInterface $end;
    public private(set) ?DateInterval $interval;
    // Counts the ends that are included, too.
    public private(set) int $recurrences;
    public private(set) bool $include_start_date;
    public private(set) bool $include_end_date;

    function __construct($start, $interval = null, $end = null, $options = null) {
        if (is_string($start)) {
            if (!preg_match('~^R(\d+)/([^/]+)/(P[^/]+)$~', $start, $parts)) {
                throw new DateMalformedPeriodStringException("Unknown or bad format ($start)");
            }
            $options = $interval;
            $end = (int) $parts[1];
            [$start, $interval] = [new DateTimeImmutable($parts[2]), new DateInterval($parts[3])];
            if (str_ends_with($parts[2], 'Z')) $start = $start->setTimezone(new DateTimeZone('+00:00'));
        }
        $hasEnd = $end instanceof DateTimeInterface;
        if (!$start instanceof DateTimeInterface || !$interval instanceof DateInterval || !($hasEnd || is_int($end))) {
            throw new TypeError(
                'DatePeriod::__construct() accepts (DateTimeInterface, DateInterval, int [, int]), or '
                . '(DateTimeInterface, DateInterval, DateTime [, int]), or (string [, int]) as arguments'
            );
        }
        if (!$hasEnd && $end < 1) {
            throw new DateMalformedPeriodStringException(
                'DatePeriod::__construct(): Recurrence count must be greater or equal to 1 and lower than 2147483640'
            );
        }
        $this->start = clone $start;
        $this->end = $hasEnd ? $start::createFromInterface($end) : null;
        $this->interval = clone $interval;
        $this->include_start_date = !($options & self::EXCLUDE_START_DATE);
        $this->include_end_date = (bool) ($options & self::INCLUDE_END_DATE);
        $this->recurrences = ($hasEnd ? 0 : $end) + $this->include_start_date + $this->include_end_date;
    }

    static function createFromISO8601String(string $specification, int $options = 0): static {
        return new static($specification, $options);
    }

    function getStartDate(): DateTimeInterface { return clone $this->start; }
    function getEndDate(): ?DateTimeInterface { return $this->end ? clone $this->end : null; }
    function getDateInterval(): DateInterval { return clone $this->interval; }

    function getRecurrences(): ?int {
        return $this->recurrences - $this->include_start_date - $this->include_end_date ?: null;
    }

    function getIterator(): Iterator { return new InternalIterator($this->walk(...)); }

    // `foreach` calls this.
    private function walk() {
        $class = $this->start instanceof DateTime ? DateTime::class : DateTimeImmutable::class;
        $date = DateTimeImmutable::createFromInterface($this->start);
        $end = $this->end ? DateTimeImmutable::createFromInterface($this->end) : null;
        $skipped = (int) !$this->include_start_date;
        // A period ignores the sign, and steps by the clock on the wall, as an interval that has `days` does.
        $step = clone $this->interval;
        $step->invert = 0;
        $step->days = 0;
        for ($index = 0; ; $index++, $date = $date->add($step)) {
            $isPast = $end && ($this->include_end_date ? $date > $end : $date >= $end);
            if ($end ? $isPast : $index >= $this->recurrences + $skipped) return;
            if ($index >= $skipped) yield $class::createFromInterface($date);
        }
    }
}
