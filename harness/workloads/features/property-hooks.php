<?php
// Reads and writes properties with hooks and asymmetric visibility.
$n = 120000;
class Temperature
{
    public private(set) int $writes = 0;
    public float $celsius = 0.0 { set { $this->writes++; $this->celsius = max(-273.15, $value); } }
    public float $fahrenheit { get => $this->celsius * 1.8 + 32; set { $this->celsius = ($value - 32) / 1.8; } }
}
return function () use ($n) {
    $temperature = new Temperature();
    $sum = 0;
    for ($i = 0; $i < $n; $i++) {
        $temperature->fahrenheit = $i % 100;
        $sum += $temperature->fahrenheit + $temperature->celsius;
    }
    return (int) $sum + $temperature->writes;
};
