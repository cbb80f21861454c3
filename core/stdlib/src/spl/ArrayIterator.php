<?php
class ArrayIterator implements SeekableIterator, ArrayAccess, Countable {
    const int STD_PROP_LIST = 1, ARRAY_AS_PROPS = 2;

    private $storage = [];
}
