<?php
interface DateTimeInterface {
    const string ATOM = DATE_ATOM;
    const string COOKIE = DATE_COOKIE;
    const string ISO8601 = DATE_ISO8601;
    const string ISO8601_EXPANDED = DATE_ISO8601_EXPANDED;
    const string RFC822 = DATE_RFC822;
    const string RFC850 = DATE_RFC850;
    const string RFC1036 = DATE_RFC1036;
    const string RFC1123 = DATE_RFC1123;
    #[Deprecated(since: '8.5', message: 'as this format ignores the associated timezone and always uses GMT')]
    const string RFC7231 = 'D, d M Y H:i:s \G\M\T';
    const string RFC2822 = DATE_RFC2822;
    const string RFC3339 = DATE_RFC3339;
    const string RFC3339_EXTENDED = DATE_RFC3339_EXTENDED;
    const string RSS = DATE_RSS;
    const string W3C = DATE_W3C;

    function format(string $format): string;
    function getTimezone(): DateTimeZone|false;
    function getOffset(): int;
    function getTimestamp(): int;
    /** firm */
    function getMicrosecond(): int;
    function diff(DateTimeInterface $targetObject, bool $absolute = false): DateInterval;
    #[Deprecated(
        since: '8.5',
        message: 'this method is obsolete, as serialization hooks are provided by __unserialize() and __serialize()',
    )]
    function __wakeup(): void;
    /** firm */
    function __serialize(): array;
    /** firm */
    function __unserialize(array $data): void;
}
