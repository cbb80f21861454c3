<?php
require __DIR__ . '/attempt.inc';

$root = tempnam(sys_get_temp_dir(), 'spl');
unlink($root);
mkdir("$root/inner", recursive: true);
chdir($root);
file_put_contents('inner/table.csv', "1,\"x\ny\"\r\n\r\n2,z\n");
file_put_contents('notes.txt', "one\n\nthree");
symlink('inner', 'link');

$walk = fn($flags) => new RecursiveIteratorIterator(new RecursiveDirectoryIterator('.', $flags), 1);
foreach ([FilesystemIterator::SKIP_DOTS, FilesystemIterator::SKIP_DOTS | FilesystemIterator::FOLLOW_SYMLINKS] as $flags) {
    $found = [];
    foreach ($iterator = $walk($flags) as $path => $info) {
        $found[$path] = [$iterator->getSubPath(), $info->getType(), $info->getExtension(), $info->getPath()];
    }
    ksort($found);
    attempt(fn() => $found);
}
$matches = new GlobIterator('*/*.csv', FilesystemIterator::KEY_AS_FILENAME);
attempt(fn() => [count($matches), $matches->getPath(), array_map(strval(...), iterator_to_array($matches))]);
$directory = new DirectoryIterator('inner/');
$directory->seek(2);
attempt(fn() => [(clone $directory)->getFilename() === "$directory", $directory->key(), iterator_count($directory)]);
attempt(fn() => $directory->seek(9));
attempt(fn() => new DirectoryIterator('missing'));
attempt(fn() => (new SplFileInfo('missing'))->getSize());
attempt(fn() => new SplFileObject('inner'));
attempt(fn() => [(new SplFileInfo('link'))->getLinkTarget(), (string) (new SplFileInfo('a/b//'))->getPathInfo()]);

foreach (['notes.txt' => [0, 1, 7], 'inner/table.csv' => [8, 14, 15]] as $name => $modes) {
    foreach ($modes as $flags) {
        $file = (new SplFileInfo($name))->openFile();
        $file->setFlags($flags);
        attempt(fn() => [iterator_to_array($file), $file->seek(1), $file->key(), $file->current()]);
    }
}
$scratch = new SplTempFileObject;
attempt(fn() => $scratch->fputcsv(['a b', 7]));
$scratch->setCsvControl(';', "'", '');
attempt(fn() => [$scratch->fputcsv(['a b', 8]), $scratch->rewind(), $scratch->fscanf('"%s'), $scratch->fgetcsv()]);
attempt(fn() => [$scratch->fgetc(), $scratch->fgets()]);
print_r($scratch);

array_map(unlink(...), ['link', 'notes.txt', 'inner/table.csv']);
rmdir('inner');
chdir(__DIR__);
rmdir($root);
