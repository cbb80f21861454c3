<?php
class PDOStatement implements IteratorAggregate {
    public string $queryString {
        set => isset($this->queryString) ? throw new Error('Property queryString is read only') : $value;
    }

    /** firm */
    function getIterator(): Iterator {
        $hasMoved = false;
        $rows = (function ($row) use (&$hasMoved) {
            for (; $row !== false; $row = self::fetch()) {
                yield $row;
                $hasMoved = true;
            }
        })(self::fetch());
        return new InternalIterator(static function () use ($rows, &$hasMoved) {
            return $hasMoved ? throw new Error('Iterator does not support rewinding') : $rows;
        });
    }
}
