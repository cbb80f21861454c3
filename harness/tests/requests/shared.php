<?php
// Code that stays the same, and so stays compiled, while all that it names changes from one request to the next.

namespace {
    spl_autoload_register(function ($name) {
        echo "loading $name\n";
        require __DIR__ . '/' . strtolower($name) . ($name === 'Base' ? BASE_VERSION : '') . '.php';
    });

    function next_ticket()
    {
        static $ticket = FIRST_TICKET;
        return $ticket++;
    }

    function weigh(Base $item): int
    {
        return $item->weight() + $item->size;
    }

    function accepts_alias(Alias $item)
    {
        return 1;
    }

    function is_alias($item)
    {
        return $item instanceof Alias;
    }

    function work(int $turns)
    {
        $total = 0;
        for ($turn = 0; $turn < $turns; $turn++) {
            $child = new Child();
            $total += scale($turn) % MODULUS + weigh($child) + Base::STEP + Child::DERIVED + next_ticket();
            $total += Child::$made + Base::describe() + strlen(LABEL) + count(TABLE) + (is_alias($child) ? 1000 : 0);
            $total += (Mood::Calm === Mood::from(MOOD) ? 7 : 0) + Library\measure('four') + edited($turn);
            Child::$made++;
        }
        return $total;
    }

    function churn(int $turns)
    {
        $kept = [];
        for ($turn = 0; $turn < $turns; $turn++) {
            $node = new stdClass();
            $node->self = $node;
            $node->text = str_repeat('x', 40 * $turn);
            $node->stream = $turn % 16 ? null : fopen('php://memory', 'w+');
            $node->rest = (fn() => yield $node)();
            $kept[preg_replace('/\d/', 'n$0', "$turn")] = $node;
        }
        return $kept;
    }
}

namespace Library {
    function measure($text)
    {
        return strlen($text) + ord($text[0]) + PHP_INT_SIZE;
    }
}
