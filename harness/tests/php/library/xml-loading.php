<?php
// What libxml2 may read, how its errors arrive, and validation.
set_error_handler(function ($level, $message) { echo "[$level] $message\n"; });
$folder = sys_get_temp_dir() . '/jitlab xml ' . getmypid();
mkdir($folder);
$files = [
    'secret.txt' => 'secret',
    'entity.xml' => '<!DOCTYPE r [<!ENTITY e SYSTEM "secret.txt">]><r>&e;</r>',
    'outer.xml' => '<r xmlns:x="http://www.w3.org/2001/XInclude"><x:include href="inner.xml"/></r>',
    'inner.xml' => '<n>7</n>',
    'types.xsd' => '<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="n" type="int"/></schema>',
    'main.xsd' => '<schema xmlns="http://www.w3.org/2001/XMLSchema"><include schemaLocation="types.xsd"/></schema>',
];
foreach ($files as $name => $text) file_put_contents("$folder/$name", $text);

$d = new DOMDocument;
foreach ([0, LIBXML_NOENT] as $options) {
    $d->load("$folder/entity.xml", $options);
    var_dump($d->documentElement->textContent);
}
$d->load("$folder/outer.xml");
$include = $d->documentElement->firstChild;
var_dump($d->xinclude(), $d->textContent, $d->save("$folder/saved.xml") === filesize("$folder/saved.xml"));

$d->loadXML('<n>seven</n>');
var_dump($d->schemaValidate("$folder/main.xsd"));
$d->documentElement->nodeValue = '7';
var_dump($d->schemaValidate("$folder/main.xsd"));
var_dump($d->relaxNGValidateSource('<element name="n" xmlns="http://relaxng.org/ns/structure/1.0"><text/></element>'));

libxml_set_external_entity_loader(function ($public, $system) {
    echo "asked for $public\n";
    return fopen('data:,<!ELEMENT r EMPTY>', 'r');
});
$d->loadXML('<!DOCTYPE r PUBLIC "-//r" "r.dtd"><r/>');
var_dump($d->validate());
libxml_set_external_entity_loader(fn() => throw new Exception('refused'));
try {
    $d->load("$folder/inner.xml");
} catch (Exception $e) {
    echo $e->getMessage(), "\n";
}
libxml_set_external_entity_loader(null);

$d->loadHTML('<section>known to HTML 5</section>');
var_dump($d->loadXML('<a b="1" b="2"/>'), simplexml_load_string("<a>\n <p:b/></a>")->getName());
var_dump(libxml_use_internal_errors(true), $d->loadXML("<a>\n&nope;</a>"));
foreach (libxml_get_errors() as $error) echo "$error->level $error->code $error->line $error->message";
libxml_clear_errors();
var_dump(libxml_get_errors(), libxml_get_last_error());

foreach (array_diff(scandir($folder), ['.', '..']) as $name) unlink("$folder/$name");
rmdir($folder);
