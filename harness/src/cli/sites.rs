//! How `check`, `dump` and `explain` are told which requests of which sites to serve.

use std::path::Path;

use clap::{Args, value_parser};

use crate::measure::{self, sites};

#[derive(Debug, Args)]
#[command(next_help_heading = "Sites")]
pub(crate) struct SiteFlags {
    /// Only these sites or requests, as in `symfony` or `symfony/post`
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub(crate) only: Vec<String>,
    /// How many times one process serves each request
    #[arg(long, value_name = "N", default_value_t = sites::REQUESTS_TO_WARM_UP)]
    #[arg(value_parser = value_parser!(u32).range(1..=super::measuring::MAX_ITERATIONS))]
    pub(crate) requests: u32,
}

impl SiteFlags {
    /// Whether an argument stands for sites. A path that is there keeps its meaning, unless `--only` rules that out.
    pub(crate) fn is_suite(&self, word: &Path) -> bool {
        if word.as_os_str() == sites::SUITE {
            return !word.exists() || !self.only.is_empty();
        }
        // The name of a site is answered with how to choose it.
        let is_site = !word.exists() && sites::recipe::all().iter().any(|recipe| word.starts_with(&recipe.name));
        is_site || measure::is_suite_file(word) && !word.is_dir()
    }
}
