//! The charts as PDF figures, with their text kept as text and their fonts embedded.

use std::path::Path;

use anyhow::{Result, anyhow};
use svg2pdf::usvg::fontdb::{Family, Query};
use svg2pdf::usvg::{Options, Tree};
use svg2pdf::{ConversionOptions, PageOptions};

use super::charts::{Chart, TYPEFACES};

pub(super) fn write_all(charts: &[Chart], out: &Path) -> Result<()> {
    let mut options = Options::default();
    options.fontdb_mut().load_system_fonts();
    if options.fontdb.query(&Query { families: &TYPEFACES.map(Family::Name), ..Query::default() }).is_none() {
        tell!(
            "warning: no PDF figures: they need one of the fonts {} (on Debian: fonts-liberation)",
            TYPEFACES.join(", ")
        );
        return Ok(());
    }
    for chart in charts {
        let tree = Tree::from_str(&chart.svg, &options)?;
        let pdf = svg2pdf::to_pdf(&tree, ConversionOptions::default(), PageOptions::default());
        let name = format!("{}.pdf", chart.name);
        super::write(out, &name, pdf.map_err(|error| anyhow!("could not make {name}: {error}"))?)?;
    }
    Ok(())
}
