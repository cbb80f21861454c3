<?php
class DatePeriod implements IteratorAggregate {
    const int EXCLUDE_START_DATE = 1, INCLUDE_END_DATE = 2;

    public ?DateTimeInterface $start, $current, $end;
    public ?DateInterval $interval;
    public int $recurrences;
    public bool $include_start_date, $include_end_date;
}
