<?php
class PhpToken implements Stringable {
    public int $id;
    public string $text;
    public int $line;
    public int $pos;

    final function __construct(int $id, string $text, int $line = -1, int $pos = -1) {
        $this->id = $id;
        $this->text = $text;
        $this->line = $line;
        $this->pos = $pos;
    }

    function is($kind): bool {
        if (is_int($kind)) return $this->id === $kind;
        if (is_string($kind)) return $this->text === $kind;
        $argument = 'PhpToken::is(): Argument #1 ($kind)';
        if (!is_array($kind)) throw new TypeError("$argument must be of type string|int|array");
        foreach ($kind as $one) {
            if (!is_int($one) && !is_string($one)) {
                throw new TypeError("$argument must only have elements of type string or int");
            }
            if ($one === $this->id || $one === $this->text) return true;
        }
        return false;
    }

    function isIgnorable(): bool {
        $id = $this->id;
        return $id === T_WHITESPACE || $id === T_COMMENT || $id === T_DOC_COMMENT || $id === T_OPEN_TAG;
    }

    function getTokenName(): ?string {
        if ($this->id < 256) return chr($this->id & 255);
        $name = token_name($this->id);
        return $name === 'UNKNOWN' ? null : $name;
    }

    function __toString(): string { return $this->text; }
}
