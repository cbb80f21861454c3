<?php
class SplTempFileObject extends SplFileObject {
    function __construct(int $maxMemory = 2 * 1024 * 1024) {
        $limit = func_num_args() ? "/maxmemory:$maxMemory" : '';
        parent::__construct($maxMemory < 0 ? 'php://memory' : "php://temp$limit", 'wb');
    }

    function getPath(): string { return ''; }
    function getFilename(): string { return parent::getPathname(); }
}
