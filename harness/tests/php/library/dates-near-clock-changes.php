<?php // Each kind of date arithmetic, from times around a change of the clocks.
$changes = [
    ['Europe/Berlin', 1616893200],
    ['Europe/Berlin', 1635642000],
    ['America/New_York', 1615705200],
    ['America/New_York', 1636264800],
    ['Australia/Lord_Howe', 1617462000],
    ['America/Sao_Paulo', 1518919200],
];
$show = fn (DateTimeInterface $time) => $time->format('d H:iP');
foreach ($changes as [$zone, $change]) {
    $at = fn ($minutes) => new DateTimeImmutable('@' . $change + $minutes * 60)->setTimezone(new DateTimeZone($zone));
    foreach ([-1470, -1410, -20, 20, 1410] as $minutes) {
        $start = $at($minutes);
        echo $zone, ' ', $show($start), "\n";
        $differences = array_map(fn ($end) => $start->diff($at($end))->format('%R%d %h:%i %a'), [-10, 10, 90, 1500]);
        echo '  diff ', implode(', ', $differences), "\n";
        foreach (['PT1H' => '+1 hour', 'P1D' => '+1 day', 'PT24H' => '+24 hours'] as $duration => $phrase) {
            $interval = new DateInterval($duration);
            $ends = [$start->add($interval), $start->sub($interval), $start->modify($phrase)];
            $ends[] = $start->sub(DateInterval::createFromDateString($phrase));
            $ends[] = iterator_to_array(new DatePeriod($start, $interval, 2))[2];
            echo "  $duration ", implode(', ', array_map($show, $ends)), "\n";
        }
        $wall = $start->format('Y-m-d H:i');
        $ends = [$start->setTime(1, 45), $start->setTime(2, 30), $start->add($start->diff($at(10)))];
        array_push($ends, new DateTime($wall, $start->getTimezone()), new DateTime("$wall $zone"));
        echo '  set ', implode(', ', array_map($show, $ends)), "\n";
    }
}
