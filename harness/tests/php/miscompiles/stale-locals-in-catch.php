<?php
// A handler sees each variable as it was at the throw, though only the handler reads it.
function check(int $n, int $bad) { if ($n === $bad) { throw new Exception("bad $n"); } return $n; }
function work(int $bad, int $zero) {
    $stage = 'start'; $progress = 0; $scale = 1.0;
    try {
        for ($i = 0; $i < 50; $i++) {
            $progress = $i; $stage = 'checking';
            check($i, $bad);
            $scale *= 1.5; $stage = 'dividing'; $progress = -$i;
            intdiv(100, $i - $zero);
            $progress = 0;
        }
    } catch (Throwable $error) {
        return "$stage $progress $i $scale " . $error->getMessage();
    } finally {
        $stage = 'over';
    }
    return $stage;
}
for ($n = 0; $n < 100; $n++) { work(-1, -1); }
for ($n = 0; $n < 100; $n++) { $thrown = work(7, -1) . "\n" . work(-1, 9); }
echo $thrown, "\n", work(-1, -1), "\n";
