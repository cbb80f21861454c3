<?php
class SplFileObject extends SplFileInfo implements RecursiveIterator, SeekableIterator {
    const int DROP_NEW_LINE = 1, READ_AHEAD = 2, SKIP_EMPTY = 4, READ_CSV = 8;

    private $stream;
    private int $flags = 0;
    private int $maxLength = 0;
    // The escape is null until it is chosen, which the CSV functions complain of.
    private array $control = [',', '"', null];
    private int $number = 0;
    // Null until the line at this number has been read.
    private string|array|null $line = null;

    function __construct(string $filename, string $mode = "r", bool $useIncludePath = false, $context = null) {
        if (is_dir($filename)) throw new LogicException('Cannot use SplFileObject with directories');
        $open = fn() => fopen($filename, $mode, $useIncludePath, $context);
        $this->stream = self::orThrow('SplFileObject::__construct', RuntimeException::class, $open);
        parent::__construct($filename);
    }

    function getFlags(): int { return $this->flags; }
    function setFlags(int $flags): void { $this->flags = $flags; }
    function getMaxLineLen(): int { return $this->maxLength; }
    function getCsvControl(): array { return [$this->control[0], $this->control[1], $this->control[2] ?? '\\']; }
    function hasChildren(): false { return false; }
    function getChildren(): null { return null; }

    function setMaxLineLen(int $maxLength): void {
        $argument = 'SplFileObject::setMaxLineLen(): Argument #1 ($maxLength)';
        if ($maxLength < 0) throw new ValueError("$argument must be greater than or equal to 0");
        $this->maxLength = $maxLength;
    }

    function setCsvControl(string $separator = ",", string $enclosure = "\"", string $escape = "\\"): void {
        $complaint = match (true) {
            strlen($separator) !== 1 => '#1 ($separator) must be one character',
            strlen($enclosure) !== 1 => '#2 ($enclosure) must be one character',
            strlen($escape) > 1 => '#3 ($escape) must be empty or one character',
            default => null,
        };
        if ($complaint) throw new ValueError("SplFileObject::setCsvControl(): Argument $complaint");
        $this->control = [$separator, $enclosure, $escape];
    }

    function eof(): bool { return feof($this->stream); }
    function fread(int $length): string|false { return fread($this->stream, $length); }
    function flock(int $operation, &$wouldBlock = null): bool { return flock($this->stream, $operation, $wouldBlock); }
    function fflush(): bool { return fflush($this->stream); }
    function ftell(): int|false { return ftell($this->stream); }
    function fpassthru(): int { return fpassthru($this->stream); }
    function fstat(): array { return fstat($this->stream); }
    function ftruncate(int $size): bool { return ftruncate($this->stream, $size); }
    function fwrite(string $data, ?int $length = null): int|false { return fwrite($this->stream, $data, $length); }

    function fscanf(string $format, mixed &...$vars): array|int|null {
        return sscanf(self::fgets(), $format, ...$vars);
    }

    function getCurrentLine(): string { return self::fgets(); }
    function __toString(): string { return is_string($this->line) ? $this->line : $this->line = $this->readText(); }

    function fseek(int $offset, int $whence = SEEK_SET): int {
        $this->line = null;
        return fseek($this->stream, $offset, $whence);
    }

    function fgetc(): string|false {
        [$this->line, $character] = [null, fgetc($this->stream)];
        if ($character === "\n") $this->number++;
        return $character;
    }

    function fgets(): string {
        $this->line = $this->readText();
        $this->number++;
        return $this->line;
    }

    function fgetcsv(?string $separator = null, ?string $enclosure = null, ?string $escape = null): array|false {
        [$comma, $quote, $backslash] = $this->control;
        do {
            if (feof($this->stream)) return false;
            if ($this->line !== null) $this->number++;
            $row = fgetcsv($this->stream, null, $separator ?? $comma, $enclosure ?? $quote, $escape ?? $backslash);
            $this->line = $row ?: [null];
        } while ($this->flags & self::SKIP_EMPTY && (!$row || $row === [null] && $this->flags & self::DROP_NEW_LINE));
        return $this->line;
    }

    function fputcsv(
        array $fields,
        ?string $separator = null,
        ?string $enclosure = null,
        ?string $escape = null,
        string $eol = "\n",
    ): int|false {
        [$comma, $quote, $backslash] = $this->control;
        return fputcsv($this->stream, $fields, $separator ?? $comma, $enclosure ?? $quote, $escape ?? $backslash, $eol);
    }

    function key(): int { return $this->number; }
    function current(): string|array|false { return $this->line ?? ($this->readLine() ? $this->line : false); }
    function valid(): bool { return $this->flags & self::READ_AHEAD ? $this->line !== null : !feof($this->stream); }

    function rewind(): void {
        if (!rewind($this->stream)) throw new RuntimeException('Cannot rewind file ' . parent::getPathname());
        [$this->line, $this->number] = [null, 0];
        if ($this->flags & self::READ_AHEAD) $this->readLine();
    }

    function next(): void {
        $this->line = null;
        if ($this->flags & self::READ_AHEAD) $this->readLine();
        $this->number++;
    }

    function seek(int $line): void {
        if ($line < 0) {
            throw new ValueError('SplFileObject::seek(): Argument #1 ($line) must be greater than or equal to 0');
        }
        self::rewind();
        for ($done = 0; $done < $line; $done++) if (!$this->readLine()) return;
        if ($line > 0 && !($this->flags & self::READ_AHEAD)) self::next();
    }

    private function readText(): string {
        if (feof($this->stream)) throw new RuntimeException('Cannot read from file ' . parent::getPathname());
        $text = (string) fgets($this->stream, $this->maxLength ? $this->maxLength + 1 : null);
        if (!($this->flags & self::DROP_NEW_LINE) || !str_ends_with($text, "\n")) return $text;
        return substr($text, 0, str_ends_with($text, "\r\n") ? -2 : -1);
    }

    private function readLine(): bool {
        if ($this->flags & self::READ_CSV) {
            if (self::fgetcsv(escape: self::getCsvControl()[2])) return true;
        } else {
            if ($this->line !== null && !feof($this->stream)) $this->number++;
            while (!feof($this->stream)) {
                $this->line = $this->readText();
                if ($this->line !== '' || !($this->flags & self::SKIP_EMPTY)) return true;
            }
        }
        $this->line = null;
        return false;
    }
}
