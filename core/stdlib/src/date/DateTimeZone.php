<?php
class DateTimeZone {
    const int AFRICA = 1, AMERICA = 2, ANTARCTICA = 4, ARCTIC = 8, ASIA = 16, ATLANTIC = 32, AUSTRALIA = 64;
    const int EUROPE = 128, INDIAN = 256, PACIFIC = 512, UTC = 1024, ALL = 2047, ALL_WITH_BC = 4095, PER_COUNTRY = 4096;

    function getTransitions(int $timestampBegin = PHP_INT_MIN, int $timestampEnd = 2147483647): array|false {
        return timezone_transitions_get($this, $timestampBegin, $timestampEnd);
    }

    static function listIdentifiers(int $timezoneGroup = DateTimeZone::ALL, ?string $countryCode = null): array {
        return timezone_identifiers_list($timezoneGroup, $countryCode);
    }
}
