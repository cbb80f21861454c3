<?php
class FilesystemIterator extends DirectoryIterator {
    const int CURRENT_MODE_MASK = 240, CURRENT_AS_PATHNAME = 32, CURRENT_AS_FILEINFO = 0, CURRENT_AS_SELF = 16;
    const int KEY_MODE_MASK = 3840, KEY_AS_PATHNAME = 0, FOLLOW_SYMLINKS = 16384, KEY_AS_FILENAME = 256;
    const int NEW_CURRENT_AND_KEY = 256, OTHER_MODE_MASK = 28672, SKIP_DOTS = 4096, UNIX_PATHS = 8192;

    private int $flags = 0;

    function __construct(string $directory, int $flags = self::SKIP_DOTS) {
        self::setFlags($flags);
        parent::__construct($directory);
    }

    function getFlags(): int { return $this->flags; }

    function setFlags(int $flags): void {
        $this->flags = $flags & (self::CURRENT_MODE_MASK | self::KEY_MODE_MASK | self::OTHER_MODE_MASK);
    }

    function key(): string {
        return $this->flags & self::KEY_AS_FILENAME ? SplFileInfo::getFilename() : parent::getPathname();
    }

    function current(): string|SplFileInfo|FilesystemIterator {
        if ($this->flags & self::CURRENT_AS_PATHNAME) return parent::getPathname();
        return $this->flags & self::CURRENT_AS_SELF ? $this : parent::getFileInfo();
    }

    protected function listNames(string $directory): array {
        $names = parent::listNames($directory);
        return $this->flags & self::SKIP_DOTS ? array_values(array_diff($names, ['.', '..'])) : $names;
    }
}
