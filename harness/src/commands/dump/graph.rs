//! Control-flow graphs whose blocks are lines of text, and their form for Graphviz.

use std::collections::HashSet;

use jitlab_optimizer::listing::ListedBlock;

use super::Section;
use crate::render::text::printable;

pub(super) struct Block {
    pub(super) label: String,
    pub(super) lines: Vec<String>,
    /// The label of each block that may come next, and a word for the edge, if it needs one.
    pub(super) successors: Vec<(String, &'static str)>,
}

impl Block {
    pub(super) fn labelled(block: &ListedBlock, prefix: &str) -> Self {
        let label = |number: usize| format!("{prefix}b{number}");
        let successors = block.successors.iter().map(|&(number, kind)| (label(number), kind)).collect();
        Self { label: label(block.number), lines: block.lines.clone(), successors }
    }
}

impl From<&ListedBlock> for Block {
    fn from(block: &ListedBlock) -> Self {
        Self::labelled(block, "")
    }
}

pub(super) fn text(blocks: &[Block]) -> String {
    let lines = |block: &Block| block.lines.iter().map(|line| printable(line) + "\n").collect::<String>();
    blocks.iter().map(|block| format!("{}:\n{}", block.label, lines(block))).collect()
}

/// Finds the blocks in the text of an IR. In LIR and in each back end's own, a label starts a line, the instructions
/// under it are indented, and they name the labels that they go to.
pub(super) fn blocks_of(listing: &str) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for line in listing.lines().filter(|line| !line.is_empty()) {
        if !line.starts_with(' ') {
            let label = words(line).next().unwrap_or_default().to_owned();
            blocks.push(Block { label, lines: Vec::new(), successors: Vec::new() });
        }
        if let Some(block) = blocks.last_mut() {
            block.lines.push(line.to_owned());
        }
    }
    blocks.retain(|block| block.lines.len() > 1);
    let labels: HashSet<_> = blocks.iter().map(|block| block.label.clone()).collect();
    for block in &mut blocks {
        // LLVM's phis name the blocks that they come from, and its labels may be numbers, which it marks with `%`.
        let code = block.lines[1..].iter().filter(|line| !line.contains(" = phi "));
        let named = code.flat_map(|line| words(line)).filter(|word| !word.starts_with(|c: char| c.is_ascii_digit()));
        let targets = named.map(|word| word.trim_start_matches('%')).filter(|&word| labels.contains(word));
        block.successors = targets.map(|label| (label.to_owned(), "")).collect();
    }
    blocks
}

/// The names and numbers of a line, up to its comment.
pub(crate) fn words(line: &str) -> impl Iterator<Item = &str> {
    let code = line.split(';').next().unwrap_or_default();
    code.split(|c: char| !c.is_alphanumeric() && !"_.%".contains(c)).filter(|word| !word.is_empty())
}

/// One graph, with a cluster for each section.
pub(super) fn dot(sections: &[Section]) -> String {
    let quoted = |text: &str| printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    let mut dot = "digraph {\n  node [shape=box, fontname=monospace];\n".to_owned();
    for (number, section) in sections.iter().enumerate() {
        let node = |label: &str| format!("\"{number}:{}\"", quoted(label));
        dot += &format!("  subgraph cluster_{number} {{\n    label=\"{}\";\n", quoted(&section.title));
        for block in &section.blocks {
            let heading =
                (!block.lines.first().is_some_and(|line| line.starts_with(&block.label))).then_some(&block.label);
            let lines: String = heading.into_iter().chain(&block.lines).map(|line| quoted(line) + "\\l").collect();
            dot += &format!("    {} [label=\"{lines}\"];\n", node(&block.label));
            for (successor, kind) in &block.successors {
                let style = if *kind == "throw" { ", style=dashed" } else { "" };
                dot += &format!("    {} -> {} [label=\"{kind}\"{style}];\n", node(&block.label), node(successor));
            }
        }
        dot += "  }\n";
    }
    dot + "}\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edges(listing: &str) -> Vec<String> {
        let blocks = blocks_of(listing);
        blocks.iter().flat_map(|from| from.successors.iter().map(|(to, _)| format!("{}>{to}", from.label))).collect()
    }

    #[test]
    fn the_edges_of_an_ir_are_the_labels_that_its_instructions_name() {
        let lir = "function \"f\"\nb0(v0: i64):\n    guard.true v0, exit0\n    jump b1\nb1:\n    jump b1 ; b0\n\
                   exit0: status 16 []";
        assert_eq!(edges(lir), ["b0>b1", "b1>b1"]);
        let llvm = "define i64 @f() {\n  br label %2\n\n2:  ; preds = %2\n  %3 = phi i64 [ 2, %2 ]\n  \
                    %4 = add i64 %3, 2\n  br label %.end\n\n.end:\n  ret i64 2\n}";
        assert_eq!(edges(llvm), ["define>2", "2>.end"]);
    }
}
