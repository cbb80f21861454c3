<?php
class SplFileInfo implements Stringable {
    private string $pathName = '';
    private string $fileClass = SplFileObject::class;
    private string $infoClass = SplFileInfo::class;

    function __construct(string $filename) {
        $this->pathName = rtrim($filename, '/') ?: ($filename === '' ? '' : $filename[0]);
    }

    function getPathname(): string { return $this->pathName; }
    function __toString(): string { return $this->pathName; }
    function getPath(): string { return substr($this->pathName, 0, (int) strrpos($this->pathName, '/')); }
    function getBasename(string $suffix = ""): string { return basename($this->pathName, $suffix); }
    function getExtension(): string { return pathinfo($this->pathName, PATHINFO_EXTENSION); }
    function getRealPath(): string|false { return realpath($this->pathName); }

    function getFilename(): string {
        $slash = strrpos($this->pathName, '/');
        return $slash ? substr($this->pathName, $slash + 1) : $this->pathName;
    }

    function getPerms(): int|false { return $this->status('getPerms')['mode']; }
    function getInode(): int|false { return $this->status('getInode')['ino']; }
    function getSize(): int|false { return $this->status('getSize')['size']; }
    function getOwner(): int|false { return $this->status('getOwner')['uid']; }
    function getGroup(): int|false { return $this->status('getGroup')['gid']; }
    function getATime(): int|false { return $this->status('getATime')['atime']; }
    function getMTime(): int|false { return $this->status('getMTime')['mtime']; }
    function getCTime(): int|false { return $this->status('getCTime')['ctime']; }

    function isWritable(): bool { return is_writable($this->pathName); }
    function isReadable(): bool { return is_readable($this->pathName); }
    function isExecutable(): bool { return is_executable($this->pathName); }
    function isFile(): bool { return is_file($this->pathName); }
    function isDir(): bool { return is_dir($this->pathName); }
    function isLink(): bool { return is_link($this->pathName); }

    function getType(): string|false {
        if (is_link($this->pathName) || file_exists($this->pathName)) return filetype($this->pathName);
        throw new RuntimeException("SplFileInfo::getType(): Lstat failed for $this->pathName");
    }

    function getLinkTarget(): string|false {
        if (is_link($this->pathName)) return readlink($this->pathName);
        $reason = file_exists($this->pathName) ? 'Invalid argument' : 'No such file or directory';
        throw new RuntimeException("Unable to read link $this->pathName, error: $reason");
    }

    function getFileInfo(?string $class = null): SplFileInfo { return $this->infoFor($this->pathName, $class); }

    function getPathInfo(?string $class = null): ?SplFileInfo {
        return $this->pathName === '' ? null : $this->infoFor(dirname($this->pathName), $class);
    }

    function openFile(string $mode = "r", bool $useIncludePath = false, $context = null): SplFileObject {
        return new $this->fileClass($this->pathName, $mode, $useIncludePath, $context);
    }

    function setFileClass(string $class = SplFileObject::class): void {
        $this->fileClass = self::derived($class, SplFileObject::class, 'setFileClass');
    }

    function setInfoClass(string $class = SplFileInfo::class): void {
        $this->infoClass = self::derived($class, SplFileInfo::class, 'setInfoClass');
    }

    function __debugInfo(): array {
        return ["\0SplFileInfo\0pathName" => $this->pathName, "\0SplFileInfo\0fileName" => self::getFilename()];
    }

    // Runs a function that opens something, and makes an exception of its warning.
    final protected static function orThrow(string $method, string $exception, Closure $open) {
        set_error_handler(fn($level, $message) => throw new $exception($method . strstr($message, '(')));
        try {
            return $open();
        } finally {
            restore_error_handler();
        }
    }

    private function status(string $method): array {
        if (file_exists($this->pathName)) return stat($this->pathName);
        throw new RuntimeException("SplFileInfo::$method(): stat failed for $this->pathName");
    }

    private function infoFor(string $path, ?string $class): SplFileInfo {
        $info = new ($class ?? $this->infoClass)($path);
        [$info->fileClass, $info->infoClass] = [$this->fileClass, $this->infoClass];
        return $info;
    }

    private static function derived(string $class, string $base, string $method): string {
        if (is_a($class, $base, true)) return $class;
        $argument = "SplFileInfo::$method(): Argument #1 (\$class)";
        throw new TypeError("$argument must be a class name derived from $base, $class given");
    }
}
