<?php
class RecursiveDirectoryIterator extends FilesystemIterator implements RecursiveIterator {
    private string $subPath = '';

    function __construct(string $directory, int $flags = self::KEY_AS_PATHNAME | self::CURRENT_AS_FILEINFO) {
        parent::__construct($directory, $flags);
    }

    function getSubPath(): string { return $this->subPath; }

    function getSubPathname(): string {
        return ($this->subPath === '' ? '' : "$this->subPath/") . parent::getFilename();
    }

    function hasChildren(bool $allowLinks = false): bool {
        $followsLinks = $allowLinks || parent::getFlags() & self::FOLLOW_SYMLINKS;
        return !parent::isDot() && parent::isDir() && ($followsLinks || !parent::isLink());
    }

    function getChildren(): RecursiveDirectoryIterator {
        $children = new static(parent::getPathname(), parent::getFlags());
        $children->subPath = self::getSubPathname();
        return $children;
    }
}
