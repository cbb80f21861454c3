//! Text and tables for a terminal, Markdown, LaTeX and HTML.

pub(crate) mod document;
pub(crate) mod text;
