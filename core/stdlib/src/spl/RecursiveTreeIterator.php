<?php
class RecursiveTreeIterator extends RecursiveIteratorIterator {
    const int BYPASS_CURRENT = 4, BYPASS_KEY = 8;
    const int PREFIX_LEFT = 0, PREFIX_MID_HAS_NEXT = 1, PREFIX_MID_LAST = 2;
    const int PREFIX_END_HAS_NEXT = 3, PREFIX_END_LAST = 4, PREFIX_RIGHT = 5;

    private array $parts = ['', '| ', '  ', '|-', '\-', ''];
    private string $postfix = '';

    function __construct(
        $iterator,
        private int $flags = self::BYPASS_KEY,
        int $cachingIteratorFlags = CachingIterator::CATCH_GET_CHILD,
        int $mode = self::SELF_FIRST,
    ) {
        if ($iterator instanceof IteratorAggregate) $iterator = $iterator->getIterator();
        parent::__construct(new RecursiveCachingIterator($iterator, $cachingIteratorFlags), $mode, $flags);
    }

    function key(): mixed { return $this->flags & self::BYPASS_KEY ? parent::key() : $this->drawn(parent::key()); }
    function getEntry(): string { return is_array($entry = parent::current()) ? 'Array' : (string) $entry; }
    function getPostfix(): string { return $this->postfix; }
    function setPostfix(string $postfix): void { $this->postfix = $postfix; }

    function current(): mixed {
        return $this->flags & self::BYPASS_CURRENT ? parent::current() : $this->drawn(self::getEntry());
    }

    function getPrefix(): string {
        $prefix = $this->parts[self::PREFIX_LEFT];
        for ($level = 0; $level <= parent::getDepth(); $level++) {
            $ifMore = $level < parent::getDepth() ? self::PREFIX_MID_HAS_NEXT : self::PREFIX_END_HAS_NEXT;
            $prefix .= $this->parts[parent::getSubIterator($level)->hasNext() ? $ifMore : $ifMore + 1];
        }
        return $prefix . $this->parts[self::PREFIX_RIGHT];
    }

    function setPrefixPart(int $part, string $value): void {
        if (!isset($this->parts[$part])) {
            $argument = 'RecursiveTreeIterator::setPrefixPart(): Argument #1 ($part)';
            throw new ValueError("$argument must be a RecursiveTreeIterator::PREFIX_* constant");
        }
        $this->parts[$part] = $value;
    }

    private function drawn($text): string { return self::getPrefix() . $text . $this->postfix; }
}
