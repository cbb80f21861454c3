<?php
// XMLWriter, and the parser that calls handlers.
$w = new XMLWriter;
$w->openMemory();
$w->setIndent(true);
$w->startDocument('1.0', 'UTF-8');
$w->writeDtd('r', null, 'r.dtd');
$w->startElementNs('p', 'r', 'urn:p');
$w->writeAttribute('a', '"é<');
$w->writeElement('none');
$w->writeElement('blank', '');
xmlwriter_write_element_ns($w, null, 'text', 'urn:d', 'a & b');
$w->writeComment('c');
$w->writePi('go', 'on');
echo $w->outputMemory(false) === $w->flush(false) ? "kept\n" : "lost\n";
$w->writeCdata('<>');
$w->endDocument();
echo $w->flush(), json_encode([$w->flush(), $w->endElement()]), "\n";
try {
    xmlwriter_start_element($w, '1st');
} catch (ValueError $e) {
    echo $e->getMessage(), "\n";
}
$w = XMLWriter::toStream($stream = fopen('php://memory', 'w+'));
$w->writeElement('to', 'stream');
echo $w->flush(), ' ', stream_get_contents($stream, offset: 0), "\n";

function logger(string $event): Closure {
    return function (XMLParser $parser, ...$arguments) use ($event) {
        echo xml_get_current_line_number($parser), " $event ", json_encode($arguments), "\n";
        return true;
    };
}
$xml = '<!DOCTYPE r [<!ENTITY i "inner"><!ENTITY x SYSTEM "x.xml">]><r xmlns:p="urn:p" k="a&amp;b">
<p:e p:k="é">t&lt;&i;&x;</p:e><?go on?><!--c--><e/></r>';
foreach ([xml_parser_create(), xml_parser_create_ns(null, '|')] as $index => $parser) {
    xml_parser_set_option($parser, XML_OPTION_CASE_FOLDING, $index === 0);
    xml_set_element_handler($parser, logger('start'), logger('end'));
    xml_set_character_data_handler($parser, logger('text'));
    xml_set_processing_instruction_handler($parser, logger('instruction'));
    xml_set_start_namespace_decl_handler($parser, logger('namespace'));
    xml_set_external_entity_ref_handler($parser, logger('external'));
    if ($index === 1) xml_set_default_handler($parser, logger('default'));
    echo xml_parse($parser, substr($xml, 0, 70)), xml_parse($parser, substr($xml, 70), true), "\n";
}

xml_parse_into_struct(xml_parser_create(), '<a k="v">x<b>y&amp;z</b> <b/></a>', $values, $positions);
echo json_encode([$values, $positions]), "\n";
$parser = xml_parser_create();
echo xml_parse($parser, "<a>\n</b>", true), ' ', xml_error_string(xml_get_error_code($parser)), "\n";
$parser = xml_parser_create();
xml_set_element_handler($parser, fn($parser) => xml_parse($parser, '<b/>'), null);
try {
    xml_parse($parser, '<a/>', true);
} catch (Error $e) {
    echo $e->getMessage(), "\n";
}
