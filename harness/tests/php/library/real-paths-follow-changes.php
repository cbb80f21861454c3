<?php
// Real paths are cached, and what the script itself moves or removes is seen at once.
$root = realpath(sys_get_temp_dir()) . '/' . uniqid('jitlab-paths-', true);
mkdir("$root/a/inner", recursive: true);
mkdir("$root/b");
file_put_contents("$root/a/f.php", '<?php return "a";');
file_put_contents("$root/b/f.php", '<?php return "b";');
symlink("$root/a", "$root/current");
symlink("$root/a/inner", "$root/deep");
chdir($root);
$show = fn (string $path) => print "$path: " . json_encode(str_replace($root, '', realpath($path) ?: 'none'), 64) . "\n";

array_map($show, ['current/f.php', 'current/', './a//./f.php', 'a/f.php/', 'deep/../f.php', 'a/inner/..', 'b/g.php']);
echo require 'current/f.php', "\n";
symlink("$root/b", "$root/next");
rename("$root/next", "$root/current");
echo require 'current/f.php', "\n";
touch('b/g.php');
$show('b/g.php');
chdir('b');
$show('f.php');
chdir('..');
array_map('unlink', ['a/f.php', 'b/f.php', 'b/g.php', 'current', 'deep']);
$show('b/f.php');
$show('a/inner');
rmdir('a/inner');
$show('a/inner');
array_map('rmdir', ['a', 'b', $root]);
