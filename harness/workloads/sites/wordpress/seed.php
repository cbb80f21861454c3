<?php
// Installs WordPress in ./www and fills it with 28 posts, 4 pages and their comments.

require getenv('COMMON') . '/Prose.php';

define('WP_INSTALLING', true);
$_SERVER += ['HTTP_HOST' => 'wordpress.test', 'REQUEST_URI' => '/', 'REMOTE_ADDR' => '127.0.0.1'];

/** Replaces the sample post and page, which would carry today's date. */
function wp_install_defaults(): void
{
    wp_insert_term('Uncategorized', 'category');
}

/** Replaces a hash that needs `crypt` and has a random salt. Nobody logs in. */
function wp_hash_password(): string
{
    return '*';
}

require getcwd() . '/www/wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

function block(string $name, string $html, array $attributes = []): string
{
    return get_comment_delimited_block_content("core/$name", $attributes, "\n$html\n") . "\n\n";
}

function article(Prose $prose, int $number): string
{
    $marks = ['<em>%s</em>', '<strong>%s</strong>', '<a href="/about/">%s</a>'];
    $paragraph = fn () => block('paragraph', "<p>{$prose->paragraph($marks)}</p>");
    $item = fn () => block('list-item', "<li>{$prose->sentence($marks)}</li>");
    $column = fn () => block('column', "<div class=\"wp-block-column\">{$paragraph()}</div>");
    $heading = fn (int $offset) => block('heading', '<h2>' . Prose::title($number + $offset) . '</h2>');
    $rows = implode(array_map(fn ($row) => '<tr><td>' . implode('</td><td>', $row) . '</td></tr>', $prose->readings(6)));

    return $paragraph() . $paragraph() . $heading(100) . $paragraph()
        . block('list', "<ul>{$item()}{$item()}{$item()}{$item()}</ul>")
        . block('quote', "<blockquote class=\"wp-block-quote\">{$paragraph()}<cite>{$prose->pick(Prose::PEOPLE)}</cite></blockquote>")
        . $heading(200)
        . block('table', "<figure class=\"wp-block-table\"><table><tbody>$rows</tbody></table></figure>")
        . block('columns', "<div class=\"wp-block-columns\">{$column()}{$column()}</div>", ['align' => 'wide'])
        . $paragraph();
}

function checked_id(int|false|WP_Error $result): int
{
    return is_int($result) && $result > 0 ? $result : throw new RuntimeException(print_r($result, true));
}

$wpdb->get_driver()->get_sqlite_pdo()->exec('PRAGMA synchronous = OFF');
wp_install('Notes from the Shore', 'admin', 'admin@wordpress.test', true, '', 'not a secret');
wp_set_current_user(1);
kses_remove_filters();
update_option('blogdescription', 'Tides, boats and weather');
update_option('default_pingback_flag', 0);
$wp_rewrite->set_permalink_structure('/%year%/%monthnum%/%postname%/');
create_initial_taxonomies();

$prose = new Prose(1);
$authors = array_map(
    fn ($n) => checked_id(wp_insert_user(['user_login' => "author$n", 'user_pass' => 'not a secret', 'display_name' => Prose::PEOPLE[$n], 'role' => 'author'])),
    [0, 1, 2],
);
$categories = array_map(fn ($topic) => wp_insert_term($topic, 'category')['term_id'], Prose::TOPICS);

foreach (['About', 'Tide tables', 'Walks', 'Contact'] as $n => $title) {
    checked_id(wp_insert_post(wp_slash([
        'post_type' => 'page',
        'post_status' => 'publish',
        'post_title' => $title,
        'post_content' => article($prose, 300 + $n),
        'post_date' => Prose::date(0, $n),
        'menu_order' => $n,
    ]), true));
}

for ($n = 0; $n < 28; $n++) {
    $id = checked_id(wp_insert_post(wp_slash([
        'post_status' => 'publish',
        'post_title' => Prose::title($n),
        'post_content' => article($prose, $n),
        'post_date' => Prose::date(4 * $n),
        'post_author' => $prose->pick($authors),
        'post_category' => [$prose->pick($categories), $prose->pick($categories)],
        'tags_input' => [$prose->pick(Prose::PLACES), $prose->pick(Prose::PLACES), $prose->pick(Prose::PLACES)],
    ]), true));
    $previous = 0;
    for ($c = 0; $c < ($n === 27 ? 12 : $n % 5); $c++) {
        $person = $prose->between(0, count(Prose::PEOPLE) - 1);
        $previous = checked_id(wp_insert_comment(wp_slash([
            'comment_post_ID' => $id,
            'comment_parent' => $c % 3 ? $previous : 0,
            'comment_author' => Prose::PEOPLE[$person],
            'comment_author_email' => "reader$person@example.org",
            'comment_content' => $prose->paragraph(['<em>%s</em>', '%s (see https://example.org/log)'], 3),
            'comment_date' => Prose::date(4 * $n, 45 * ($c + 1)),
        ])));
    }
}

flush_rewrite_rules(false);
