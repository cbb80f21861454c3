<?php
require __DIR__ . '/attempt.inc';

class Variable {
    public static array $files = [];
    public $context;
    private string $name;
    private int $position = 0;

    function stream_open($url, $mode) {
        $this->name = $url;
        if ($mode[0] === 'w') self::$files[$url] = '';
        return isset(self::$files[$url]);
    }
    function stream_read($count) {
        $piece = substr(self::$files[$this->name], $this->position, $count);
        $this->position += strlen($piece);
        return $piece;
    }
    function stream_write($data) { self::$files[$this->name] .= $data; return strlen($data); }
    function stream_eof() { return $this->position >= strlen(self::$files[$this->name]); }
    function stream_stat() { return []; }
    function stream_set_option() { return false; }
    function stream_close() { echo "closed $this->name\n"; }
    function url_stat($url) { return isset(self::$files[$url]) ? ['mode' => 0100644, 'size' => 7] : false; }
    function unlink($url) { unset(self::$files[$url]); return true; }
}
stream_wrapper_register('var', Variable::class);
attempt(fn() => stream_wrapper_register('var', Variable::class));
attempt(fn() => file_put_contents('var://a', "<?php\nreturn __FILE__;"));
attempt(fn() => [file('var://a'), include 'var://a', is_file('var://a'), filesize('var://a')]);
attempt(fn() => rename('var://a', 'var://b'));
attempt(fn() => [unlink('var://a'), file_exists('var://a'), fopen('var://a', 'r')]);

class Shout extends php_user_filter {
    function filter($in, $out, &$consumed, $closing): int {
        while ($bucket = stream_bucket_make_writeable($in)) {
            $consumed += $bucket->datalen;
            $bucket->data = strtoupper($bucket->data);
            stream_bucket_append($out, $bucket);
        }
        if ($closing) stream_bucket_append($out, stream_bucket_new($this->stream, "$this->params\n"));
        return PSFS_PASS_ON;
    }
}
stream_filter_register('shout.*', Shout::class);
$output = fopen('php://output', 'w');
$filter = stream_filter_append($output, 'shout.now', STREAM_FILTER_WRITE, '!');
fwrite($output, 'hello');
stream_filter_remove($filter);
fwrite($output, "quiet\n");
attempt(fn() => stream_filter_append($output, 'no.such'));
attempt(fn() => file_get_contents('php://filter/read=string.rot13|convert.base64-encode/resource=data:,abc'));

$page = '<meta name="a.b" content="it\'s"><META CONTENT=c NAME=D></head><meta name="late" content="e">';
attempt(fn() => get_meta_tags('data:,' . rawurlencode($page)));
attempt(fn() => array_map(fn($ip) => inet_ntop(inet_pton($ip)), ['::1.2.3.4', '::ffff:1.2.3.4', '::1', '::0.0.1.2']));
attempt(fn() => fgetcsv(fopen('data:,a', 'r'), null, '', '"', ''));
