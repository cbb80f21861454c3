<?php
class DirectoryIterator extends SplFileInfo implements SeekableIterator {
    private string $directory = '';
    private array $names = [];
    private int $index = 0;

    function __construct(string $directory) {
        if ($directory === '') {
            throw new ValueError('DirectoryIterator::__construct(): Argument #1 ($directory) must not be empty');
        }
        $this->directory = $directory !== '/' && $directory[-1] === '/' ? substr($directory, 0, -1) : $directory;
        self::rewind();
    }

    function getPath(): string { return $this->directory; }
    function getFilename(): string { return $this->names[$this->index] ?? ''; }
    function __toString(): string { return self::getFilename(); }
    function isDot(): bool { return in_array(self::getFilename(), ['.', '..'], true); }

    function valid(): bool { return isset($this->names[$this->index]); }
    function key(): mixed { return $this->index; }
    function current(): mixed { return $this; }
    function next(): void { $this->moveTo($this->index + 1); }

    function rewind(): void {
        $this->names = $this->listNames($this->directory);
        $this->moveTo(0);
    }

    function seek(int $offset): void {
        if ($this->index > $offset) $this->rewind();
        while ($this->index < $offset) {
            if (!$this->valid()) throw new OutOfBoundsException("Seek position $offset is out of range");
            $this->next();
        }
    }

    protected function listNames(string $directory): array {
        $method = match (true) {
            $this instanceof RecursiveDirectoryIterator => RecursiveDirectoryIterator::class,
            $this instanceof FilesystemIterator => FilesystemIterator::class,
            default => self::class,
        } . '::__construct';
        $folder = self::orThrow($method, UnexpectedValueException::class, fn() => opendir($directory));
        for ($names = []; ($name = readdir($folder)) !== false;) $names[] = $name;
        return $names;
    }

    private function moveTo(int $index): void {
        $name = $this->names[$this->index = $index] ?? null;
        parent::__construct($name === null || $this instanceof GlobIterator ? $name ?? '' : "$this->directory/$name");
    }
}
