<?php
// A built-in takes null for a scalar, with a deprecation, whether we wrote it in Rust or in PHP.
set_error_handler(function ($level, $message) { echo $message, "\n"; });
class Custom extends RuntimeException {
    public function __construct($message = null, $code = null) { parent::__construct($message, $code); }
}
foreach ([new Exception(null), new Error('text', null), new ErrorException(null), new Custom] as $error) {
    var_dump($error->getMessage(), $error->getCode());
}
var_dump((new SplFixedArray(null))->getSize());
try {
    eval('declare(strict_types=1); new Exception(null);');
} catch (TypeError $error) {
    echo $error->getMessage(), "\n";
}
