<?php
class PDOStatement implements IteratorAggregate {
    public string $queryString {
        set => isset($this->queryString) ? throw new Error('Property queryString is read only') : $value;
    }
}
