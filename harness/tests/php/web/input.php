<?php
// Prints what the request has brought. The names of temporary files vary, so their contents stand in.
function uploads(mixed $facts, bool $areNames = false): mixed
{
    if (!is_array($facts)) {
        return $areNames && $facts !== '' ? [is_uploaded_file($facts), file_get_contents($facts)] : $facts;
    }
    foreach ($facts as $key => $fact) {
        $facts[$key] = uploads($fact, $areNames || $key === 'tmp_name');
    }
    return $facts;
}

$shown = ['PHP_SELF', 'PHP_AUTH_USER', 'PHP_AUTH_PW', 'PHP_AUTH_DIGEST', 'HTTP_PROXY', 'argv', 'argc'];
$all = [
    'get' => $_GET,
    'post' => $_POST,
    'cookie' => $_COOKIE,
    'request' => $_REQUEST,
    'files' => uploads($_FILES),
    'input' => file_get_contents('php://input'),
    'server' => array_intersect_key($_SERVER, array_flip($shown)),
    'warning' => error_get_last()['message'] ?? null,
];
foreach (array_filter($all) as $name => $value) {
    echo $name, ': ', json_encode($value, JSON_UNESCAPED_SLASHES | JSON_INVALID_UTF8_SUBSTITUTE), "\n";
}
