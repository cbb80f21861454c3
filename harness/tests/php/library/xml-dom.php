<?php
// Building, changing, searching and saving a DOM tree, and how long its nodes live.
function attempt(callable $work): void {
    try {
        echo json_encode($work()), "\n";
    } catch (Throwable $e) {
        echo get_class($e), '(', $e->getCode(), '): ', $e->getMessage(), "\n";
    }
}
function parse(string $xml): DOMDocument {
    $document = new DOMDocument;
    $document->loadXML($xml);
    return $document;
}
function names(iterable $nodes): string {
    $names = [];
    foreach ($nodes as $key => $node) $names[] = "$key=$node->nodeName";
    return implode(' ', $names);
}

echo "-- building\n";
$d = new DOMDocument('1.0', 'UTF-8');
$d->formatOutput = true;
$root = $d->appendChild($d->createElementNS('urn:a', 'a:root'));
$item = $root->appendChild($d->createElementNS('urn:a', 'a:item', 'x &amp; é'));
$item->setAttribute('q', '"<é&');
$item->setAttributeNS('urn:b', 'b:k', 'v');
$item->setAttributeNS('urn:c', 'plain', 'w');
$item->setAttributeNS('http://www.w3.org/2000/xmlns/', 'xmlns:z', 'urn:z');
$item->setAttribute('xml:lang', 'en');
$root->appendChild(new DOMElement('made', 'by new'));
$root->append($d->createComment('c'), $d->createProcessingInstruction('p', 'i'));
$root->insertBefore($d->createElement('first'), $item)->appendChild($d->createCDATASection('<raw>'));
$root->setAttributeNodeNS($d->createAttributeNS('urn:d', 'd:at'));
echo $d->saveXML(), $d->saveXML($item), "\n", $root->C14N(true), "\n";
attempt(fn() => [$item->getAttributeNames(), $item->getAttributeNS('urn:b', 'k'), $item->getAttribute('xmlns:z')]);
attempt(fn() => [$item->lookupPrefix('urn:a'), $item->lookupNamespaceURI('b'), $item->getNodePath(), $item->prefix]);
attempt(fn() => [names($item->attributes), $item->attributes['q']->value, isset($item->attributes[9])]);
attempt(fn() => [$item->toggleAttribute('q'), $item->toggleAttribute('on'), $item->removeAttribute('b:k'), $d->saveXML($item)]);

echo "-- refusals\n";
attempt(fn() => $item->appendChild($root));
attempt(fn() => $item->appendChild(parse('<x/>')->documentElement));
attempt(fn() => $item->removeChild($root));
attempt(fn() => $d->createElement('a b'));
attempt(fn() => $d->createElementNS(null, 'p:a'));
attempt(fn() => (new DOMElement('a'))->appendChild(new DOMText('b')));
attempt(fn() => $item->append(1));
attempt(fn() => $item->nodeType = 2);
attempt(fn() => (new DOMNode)->nodeName);
attempt(fn() => serialize($d));

echo "-- lists\n";
$a = parse('<a><b/>t<c><b id="2"/></c><d/></a>')->documentElement;
[$children, $all] = [$a->childNodes, $a->getElementsByTagName('*')];
attempt(fn() => [count($children), $children[2]->nodeName, $all->length, names($all), names($all->getIterator())]);
$a->firstChild->remove();
$a->lastChild->before('u', $a->firstElementChild->firstChild);
attempt(fn() => [names($children), names($all), $all->item(7)]);
foreach ($all as $element) $element->remove();
$a->normalize();
echo $a->ownerDocument->saveXML($a), "\n";

echo "-- text\n";
$p = parse('<p>héllo wörld</p>')->documentElement;
$rest = $p->firstChild->splitText(6);
$rest->replaceData(1, 1, 'o');
attempt(fn() => [$rest->data, $rest->length, $rest->wholeText, $p->firstChild->substringData(1, 2)]);
attempt(fn() => $rest->deleteData(9, 1));
$fragment = $p->ownerDocument->createDocumentFragment();
$fragment->appendXML('<i>1</i>2');
$p->replaceChild($fragment, $rest);
$p->insertAdjacentText('afterbegin', '<');
attempt(fn() => [$p->C14N(), $rest->parentNode, $p->isEqualNode($p->cloneNode(true)), $p->compareDocumentPosition($p->lastChild)]);
echo preg_replace('/(baseURI\] =>).*/', '$1', print_r($rest, true));

echo "-- lifetimes\n";
$leaf = parse('<a xmlns:n="urn:n"><n:b><n:c n:k="v">t</n:c></n:b></a>')->getElementsByTagName('c')[0];
attempt(fn() => [$leaf->parentNode === $leaf->parentNode, $leaf->ownerDocument->documentElement->nodeName]);
$leaf->ownerDocument->documentElement->textContent = 'gone';
attempt(fn() => [$leaf->parentNode, $leaf->namespaceURI, $leaf->ownerDocument->saveXML($leaf)]);
$other = parse('<other/>');
$other->documentElement->append($other->importNode($leaf, true), $other->adoptNode($leaf));
$old = $other->documentElement;
$other->loadXML('<new/>');
echo $old->ownerDocument->saveXML(), (clone $other)->saveXML();

echo "-- DTDs and IDs\n";
class Tagged extends DOMElement {}
$d = parse('<!DOCTYPE r [<!ENTITY e "v"><!NOTATION n SYSTEM "s"><!ATTLIST i k ID #IMPLIED d CDATA "z">]><r>&e;<i k="one"/></r>');
$d->registerNodeClass(DOMElement::class, Tagged::class);
$d->documentElement->firstChild->normalize();
$i = $d->getElementById('one');
$i->setAttribute('k', 'two');
attempt(fn() => [get_class($i), $i->getAttribute('d'), $d->getElementById('one'), $d->getElementById('two') === $i]);
attempt(fn() => [names($d->doctype->entities), $d->doctype->notations['n']->systemId, $d->documentElement->textContent]);

echo "-- XPath\n";
$x = new DOMXPath(parse('<r xmlns:p="urn:p"><p:i n="1">a</p:i><p:i n="2">b</p:i></r>'));
$x->registerNamespace('php', 'http://php.net/xpath');
$x->registerPhpFunctions(['strtoupper', 'last' => fn(array $nodes) => end($nodes)]);
attempt(fn() => [names($x->query('//p:i[not(@n = 1)] | //@n')), $x->evaluate('sum(//@n)'), names($x->query('namespace::p'))]);
attempt(fn() => $x->evaluate('concat(php:functionString("strtoupper", p:i), php:function("last", p:i))'));
attempt(fn() => $x->evaluate('php:function("strlen", "a")'));
attempt(fn() => [@$x->query('//['), DOMXPath::quote('a\'b"c')]);

echo "-- HTML\n";
$d = new DOMDocument;
$d->loadHTML('<div id="x"><p>One<br>two &amp; <b>three</div>', LIBXML_HTML_NOIMPLIED | LIBXML_HTML_NODEFDTD | LIBXML_NOERROR);
echo $d->saveHTML(), $d->saveHTML($d->getElementById('x')->firstChild), "\n";
