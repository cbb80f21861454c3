<?php
// Parses by trying alternatives, each of which throws when it fails.
$n = 500;
class NoMatch extends Exception {}
class Parser
{
    private int $at = 0;
    public function __construct(private string $text) {}
    private function expect(string $chars): string
    {
        $char = $this->text[$this->at] ?? "\0";
        if (strpos($chars, $char) === false) throw new NoMatch("unexpected $char");
        $this->at++;
        return $char;
    }
    private function term(): int
    {
        try {
            return (int) $this->expect('0123456789');
        } catch (NoMatch) {
            $this->expect('(');
            try { return $this->sum(); } finally { $this->expect(')'); }
        }
    }
    public function sum(): int
    {
        for ($value = $this->term(); true; $value += $this->term()) {
            try { $this->expect('+'); } catch (NoMatch) { return $value; }
        }
    }
}
return function () use ($n) {
    $sum = 0;
    for ($i = 0; $i < $n; $i++) $sum += new Parser('1+(2+(3+4)+((5)))+(6+7)+(((8+9)))')->sum();
    return $sum;
};
