<?php
class GlobIterator extends FilesystemIterator implements Countable {
    private int $count = 0;

    function __construct(string $pattern, int $flags = 0) { parent::__construct($pattern, $flags); }
    function count(): int { return $this->count; }
    function getPath(): string { return SplFileInfo::getPath(); }
    function getFilename(): string { return SplFileInfo::getFilename(); }

    protected function listNames(string $directory): array {
        $this->count = count($paths = glob($directory));
        return $paths;
    }
}
