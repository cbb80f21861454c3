//! A few kinds of block from which every report is made, and their form in a terminal, in Markdown and in LaTeX.
//!
//! Blocks hold plain text. Each form escapes all of it, so a name can never become markup.

use unicode_width::UnicodeWidthStr;

use crate::render::text::number;
use crate::statistics::Ratio;

#[derive(Clone)]
pub(crate) enum Block {
    Heading(String),
    List(Vec<String>),
    Table(Table),
}

impl Block {
    /// A heading and a list, unless the list is empty.
    pub(crate) fn titled_list(title: &str, items: Vec<String>) -> Vec<Self> {
        if items.is_empty() { Vec::new() } else { vec![Self::Heading(title.to_owned()), Self::List(items)] }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Align {
    Left,
    Right,
}

pub(crate) type Line = Vec<String>;

#[derive(Clone)]
pub(crate) struct Table {
    pub(crate) caption: String,
    pub(crate) columns: Vec<(String, Align)>,
    /// Lines that belong together.
    pub(crate) groups: Vec<Vec<Line>>,
}

/// As many as fit in LaTeX's `article`, below a caption and with a rule between each two.
const LINES_ON_A_PAGE: usize = 28;

/// The cell of a figure that there is none of.
pub(crate) const NO_FIGURE: &str = "-";

/// The cell of a ratio's interval.
pub(crate) fn interval(ratio: Ratio, decimals: usize) -> String {
    ratio.interval().map_or_else(|| NO_FIGURE.to_owned(), |ends| ends.map(|end| number(end, decimals)).join("–"))
}

impl Table {
    /// Leaves out the columns that have no figure, and is nothing if only `names` remain. Lines may stop short.
    pub(crate) fn new(caption: &str, names: &[&str], figures: &[&str], mut groups: Vec<Vec<Line>>) -> Option<Self> {
        let mut columns = Vec::from_iter(names.iter().map(|&title| (title.to_owned(), Align::Left)));
        columns.extend(figures.iter().map(|&title| (title.to_owned(), Align::Right)));
        groups.retain(|group| !group.is_empty());
        groups.iter_mut().flatten().for_each(|line| line.resize(columns.len(), String::new()));
        for index in (names.len()..columns.len()).rev() {
            if groups.iter().flatten().all(|line| ["", NO_FIGURE].contains(&line[index].as_str())) {
                columns.remove(index);
                groups.iter_mut().flatten().for_each(|line| drop(line.remove(index)));
            }
        }
        // A name is given once for all the lines of a group that share it.
        for group in &mut groups {
            for index in (1..group.len()).rev() {
                let shared = (0..names.len() - 1).take_while(|&at| group[index][at] == group[index - 1][at]).count();
                group[index][..shared].fill(String::new());
            }
        }
        (columns.len() > names.len()).then(|| Self { caption: caption.to_owned(), columns, groups })
    }

    /// The header and then each group, with every cell escaped and as wide as its column.
    fn padded(&self, escape: fn(&str) -> String) -> Vec<Vec<Line>> {
        let header = vec![Vec::from_iter(self.columns.iter().map(|(title, _)| title.clone()))];
        let mut groups = [&[header], &self.groups[..]].concat();
        groups.iter_mut().flatten().flatten().for_each(|cell| *cell = escape(cell));
        for (index, (_, align)) in self.columns.iter().enumerate() {
            let width = groups.iter().flatten().map(|line| line[index].width()).max().unwrap_or(0);
            for line in groups.iter_mut().flatten() {
                let cell = &mut line[index];
                let at = if *align == Align::Left { cell.len() } else { 0 };
                cell.insert_str(at, &" ".repeat(width - cell.width()));
            }
        }
        groups
    }

    fn terminal(&self) -> String {
        let groups = self.padded(str::to_owned);
        let line = |cells: &Line| cells.join("  ").trim_end().to_owned() + "\n";
        let mut blocks: Vec<String> = groups.iter().map(|group| group.iter().map(line).collect()).collect();
        let header = blocks.remove(0);
        format!("{}\n\n{header}{}\n{}", self.caption, "-".repeat(header.trim_end().width()), blocks.join("\n"))
    }

    fn markdown(&self) -> String {
        let mut groups = self.padded(escape_markdown);
        let rule = groups[0][0].iter().zip(&self.columns).map(|(title, (_, align))| {
            "-".repeat(title.width().max(2) - 1) + if *align == Align::Left { "-" } else { ":" }
        });
        let rule = rule.collect();
        groups[0].push(rule);
        let lines: String = groups.iter().flatten().map(|cells| format!("| {} |\n", cells.join(" | "))).collect();
        format!("{}\n\n{lines}", escape_markdown(&self.caption))
    }

    /// The table in pieces that each fit on a page, since LaTeX cannot break a float.
    fn pages(&self) -> Vec<Self> {
        let name_columns = self.columns.iter().take_while(|(_, align)| *align == Align::Left).count();
        let mut names = vec![String::new(); name_columns];
        let mut pages = Vec::<Self>::new();
        let lines = self.groups.iter().flat_map(|group| group.iter().enumerate());
        for (number, (place_in_group, line)) in lines.enumerate() {
            // A line leaves out the first names, where they are those of the line above.
            let left_out = line[..name_columns].iter().take_while(|cell| cell.is_empty()).count();
            names[left_out..].clone_from_slice(&line[left_out..name_columns]);
            if number % LINES_ON_A_PAGE == 0 {
                let caption = if number == 0 { self.caption.clone() } else { format!("{} (continued)", self.caption) };
                let named_line = [&names, &line[name_columns..]].concat();
                pages.push(Self { caption, columns: self.columns.clone(), groups: vec![vec![named_line]] });
                continue;
            }
            let groups = &mut pages.last_mut().expect("the first line starts a page").groups;
            match groups.last_mut() {
                Some(group) if place_in_group > 0 => group.push(line.clone()),
                _ => groups.push(vec![line.clone()]),
            }
        }
        pages
    }

    fn latex(&self) -> String {
        let layout: String =
            self.columns.iter().map(|(_, align)| if *align == Align::Left { 'l' } else { 'r' }).collect();
        let lines = |group: &Vec<Line>| group.iter().map(|cells| cells.join(" & ") + " \\\\\n").collect::<String>();
        let body = Vec::from_iter(self.padded(escape_latex).iter().map(lines)).join("\\midrule\n");
        let caption = escape_latex(&self.caption);
        format!(
            "\\begin{{table}}\n\\centering\n\\caption{{{caption}}}\n\\smallskip\n\
             \\resizebox{{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}}{{!}}{{%\n\
             \\begin{{tabular}}{{{layout}}}\n\\toprule\n{body}\\bottomrule\n\\end{{tabular}}}}\n\\end{{table}}\n"
        )
    }
}

pub(crate) fn terminal(blocks: &[Block]) -> String {
    let text = |block: &Block| match block {
        Block::Heading(_) => None,
        Block::List(items) => Some(items.iter().map(|item| format!("{item}\n")).collect()),
        Block::Table(table) => Some(table.terminal()),
    };
    blocks.iter().filter_map(text).map(|text: String| format!("\n{text}")).collect()
}

pub(crate) fn markdown(blocks: &[Block]) -> String {
    let text = |block: &Block| match block {
        Block::Heading(title) => format!("### {}\n", escape_markdown(title)),
        Block::List(items) => items.iter().map(|item| format!("- {}\n", escape_markdown_item(item))).collect(),
        Block::Table(table) => table.markdown(),
    };
    Vec::from_iter(blocks.iter().map(text)).join("\n")
}

/// The tables, for a paper to `\input`. The rest becomes comments.
pub(crate) fn latex(blocks: &[Block]) -> String {
    let text = |block: &Block| match block {
        Block::Heading(_) => None,
        Block::List(items) => Some(items.iter().map(|item| format!("% {}\n", escape_latex(item))).collect()),
        Block::Table(table) => Some(Vec::from_iter(table.pages().iter().map(Table::latex)).join("\n")),
    };
    let preamble = "% Needs \\usepackage{booktabs,graphicx}.\n".to_owned();
    Vec::from_iter(std::iter::once(preamble).chain(blocks.iter().filter_map(text))).join("\n")
}

fn escape_markdown(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if r"\`*_[]<>|&~$#".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// At the start of an item, a name could also open a list of its own.
fn escape_markdown_item(text: &str) -> String {
    let mut escaped = escape_markdown(text.trim_start());
    let digits = escaped.bytes().take_while(u8::is_ascii_digit).count();
    if ["- ", "+ ", ". ", ") "].iter().any(|marker| escaped[digits..].starts_with(marker)) {
        escaped.insert(digits, '\\');
    }
    escaped
}

fn escape_latex(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        escaped += &match character {
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{character}"),
            // After a line's end, these would be read as its options.
            '[' | '*' => format!("{{{character}}}"),
            // Two would join into a dash.
            '-' if characters.peek() == Some(&'-') => "-{}".to_owned(),
            '\\' => r"\textbackslash{}".to_owned(),
            '^' => r"\textasciicircum{}".to_owned(),
            '~' => r"\textasciitilde{}".to_owned(),
            '`' => r"\textasciigrave{}".to_owned(),
            '<' => r"\textless{}".to_owned(),
            '>' => r"\textgreater{}".to_owned(),
            '|' => r"\textbar{}".to_owned(),
            _ => character.to_string(),
        };
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(lines: &[&[&str]]) -> Option<Table> {
        let lines = lines.iter().map(|line| line.iter().map(|&cell| cell.to_owned()).collect()).collect();
        Table::new("Caption", &["name", "kind"], &["one", "two"], vec![lines])
    }

    #[test]
    fn columns_without_figures_and_repeated_names_are_left_out() {
        let blocks = [Block::Table(table(&[&["é", "x", "-", "1"], &["é", "x", "", "22"], &["other"]]).unwrap())];
        assert_eq!(
            terminal(&blocks),
            "\nCaption\n\nname   kind  two\n----------------\né      x       1\n       x      22\nother\n"
        );
        assert!(table(&[&["a", "x", "-"]]).is_none());
    }

    #[test]
    fn a_long_table_goes_on_in_another_float_that_names_its_first_line() {
        let text = latex(&[Block::Table(table(&[&["group", "x", "1", "2"][..]; 60]).unwrap())]);
        let floats = Vec::from_iter(text.split("\\begin{table}").skip(1));
        assert_eq!(Vec::from_iter(floats.iter().map(|float| float.matches("& x ").count())), [28, 28, 4]);
        assert!(floats.iter().all(|float| float.matches("group").count() == 1), "{text}");
        assert!(floats[2].contains("Caption (continued)"));
    }

    #[test]
    fn names_stay_text() {
        assert_eq!(escape_markdown("<b>|*_`[x](y)"), r"\<b\>\|\*\_\`\[x\](y)");
        assert_eq!(["1. a", "- a", "1.5 a"].map(escape_markdown_item), [r"1\. a", r"\- a", "1.5 a"]);
        assert_eq!(escape_latex(r"[\input{x}&5%^--a"), r"{[}\textbackslash{}input\{x\}\&5\%\textasciicircum{}-{}-a");
    }
}
