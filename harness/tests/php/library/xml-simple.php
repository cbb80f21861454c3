<?php
// SimpleXML: reading, writing, conversions, and the truth of an object in hot code.
function show(...$values): void { echo json_encode($values), "\n"; }
$x = simplexml_load_string(<<<XML
<shop xmlns:p="urn:p" open="1" p:tax="20">
  <item id="a"><name>Tea</name><price>2.5</price></item>
  <item id="b"><name>Jam</name><price>4</price><p:note>new</p:note></item>
  <tag>x</tag><tag>y</tag><empty/><zero>0</zero><flag on="1"/><raw><![CDATA[<b>]]></raw><!-- c -->
</shop>
XML);
show($x, $x->item, $x->tag, $x->item[1]->children('p', true), $x->attributes(), $x->children(), $x->nothing, $x['open']);
show((string) $x->item[1]['id'], $x->item->price * 2, (int) $x->item[1]->price, "$x->raw", count($x), count($x->tag));
show(isset($x->empty), isset($x->nothing), isset($x->item[2]), isset($x['open']), $x->nothing->deeper ?? 'none');
show(empty($x->empty), empty($x->zero), empty($x->flag), empty($x->tag), empty($x['open']), empty($x->item[0]));
show((bool) $x->empty, (bool) $x->empty[0], (bool) $x->nothing, $x->tag == 'x', $x->item[0] == $x->item[0], $x->zero == 0);
show($x->getNamespaces(true), $x->getDocNamespaces(), "{$x->attributes('urn:p')->tax}", array_keys(get_object_vars($x)));
show(array_map('strval', $x->xpath('//@id | //p:note | //tag/text()')));
foreach ($x->item as $name => $item) {
    foreach ($item->attributes() as $key => $value) echo "$name $key=$value $item->name\n";
}
print_r($x->item[0]);

function count_true(array $values): int {
    $count = 0;
    foreach ($values as $value) {
        if ($value) $count++;
        $count += !$value ? 0 : 10;
    }
    return $count;
}
$total = 0;
for ($i = 0; $i < 300; $i++) $total += count_true($i < 200 ? [$x, $x->tag] : [$x->nothing, $x->empty[0], $x]);
show($total);

$y = new SimpleXMLElement('<r/>');
$y->a = 'one & two';
$y->a['k'] = 1;
$y->b->c = true;
$y->list[] = 'first';
$y->list[] = 'second';
$y->list[2] = 'third';
$y->list[0] .= '!';
$y->addChild('n:e', 'x &amp; y', 'urn:n')->addAttribute('n:at', '<', 'urn:n');
$y->addChild('gone')->addChild('too');
$copy = clone $y;
$kept = $y->gone->too[0];
unset($y->gone, $y->list[1], $y->a['missing']);
echo $y->asXML(), $copy->gone->asXML(), $kept->asXML(), "\n";
try {
    $y->a = [];
} catch (TypeError $e) {
    echo $e->getMessage(), "\n";
}
dom_import_simplexml($y->b)->setAttribute('via', 'dom');
show(simplexml_import_dom(dom_import_simplexml($y)->ownerDocument)->b);
$tree = new RecursiveIteratorIterator(new SimpleXMLIterator('<a><b><c>1</c></b><d>2</d></a>'), RecursiveIteratorIterator::SELF_FIRST);
foreach ($tree as $name => $node) echo $tree->getDepth(), " $name ", get_class($node), "\n";
