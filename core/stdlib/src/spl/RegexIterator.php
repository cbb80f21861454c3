<?php
class RegexIterator extends FilterIterator {
    const int USE_KEY = 1, INVERT_MATCH = 2, MATCH = 0, GET_MATCH = 1, ALL_MATCHES = 2, SPLIT = 3, REPLACE = 4;

    public ?string $replacement = null;

    function __construct(
        Iterator $iterator,
        private string $pattern,
        private int $mode = RegexIterator::MATCH,
        private int $flags = 0,
        private int $pregFlags = 0,
    ) {
        self::setMode($mode);
        parent::__construct($iterator);
    }

    function getMode(): int { return $this->mode; }
    function getFlags(): int { return $this->flags; }
    function setFlags(int $flags): void { $this->flags = $flags; }
    function getPregFlags(): int { return $this->pregFlags; }
    function setPregFlags(int $pregFlags): void { $this->pregFlags = $pregFlags; }
    function getRegex(): string { return $this->pattern; }

    function setMode(int $mode): void {
        if ($mode < self::MATCH || $mode > self::REPLACE) {
            throw new ValueError(
                'RegexIterator::setMode(): Argument #1 ($mode) must be RegexIterator::MATCH, RegexIterator::GET_MATCH, '
                . 'RegexIterator::ALL_MATCHES, RegexIterator::SPLIT, or RegexIterator::REPLACE'
            );
        }
        $this->mode = $mode;
    }

    function accept(): bool {
        [$key, $value, $usesKey] = [parent::key(), parent::current(), $this->flags & self::USE_KEY];
        if (!parent::valid() || (!$usesKey && is_array($value))) return false;
        $subject = (string) ($usesKey ? $key : $value);
        if ($this->mode === self::REPLACE) {
            $replaced = preg_replace($this->pattern, (string) $this->replacement, $subject, -1, $matches);
            if ($usesKey) $key = $replaced;
            else $value = $replaced;
        } else {
            $matches = match ($this->mode) {
                self::MATCH => preg_match($this->pattern, $subject),
                self::GET_MATCH => preg_match($this->pattern, $subject, $value, $this->pregFlags),
                self::ALL_MATCHES => preg_match_all($this->pattern, $subject, $value, $this->pregFlags),
                self::SPLIT => count($value = preg_split($this->pattern, $subject, -1, $this->pregFlags)) > 1,
            };
        }
        $this->replaceFetched($key, $value);
        return $matches xor $this->flags & self::INVERT_MATCH;
    }
}
