<?php

final class Child extends Base
{
    const DERIVED = parent::STEP * MODULUS;
    public static int $made = FIRST_TICKET;
    public $size = self::DERIVED + 1;
    public $tags = ['a', 'b'];

    public function weight(): int
    {
        $this->tags[] = 'c';
        return parent::weight() + count($this->tags);
    }
}
