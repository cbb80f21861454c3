//! Finds out what the response to a site's request must be.

use std::fs;

use anyhow::{Context, Result, anyhow, bail};

use super::{Expected, Origin, Preparation, Program, Source, compare, libraries, update_note};
use crate::measure::configuration::Configuration;
use crate::measure::host;
use crate::measure::process::launch::{Input, Length};
use crate::measure::sites::cache::Versions;
use crate::measure::sites::recipe::{Page, Recipe};
use crate::measure::sites::request::Request;
use crate::measure::sites::responses;
use crate::results::Kind;

const VOLATILE_ADVICE: &str = "if that varies by itself, give the site a `volatile` pattern for it";

impl Preparation<'_> {
    /// `source` is a request. Unless `uses_stored`, `reference` alone says what is right.
    pub(crate) fn request(&mut self, reference: &Configuration, source: &Source, uses_stored: bool) -> Result<Program> {
        let input = self.input_of(source);
        let request = source.request.as_ref().expect("the source is a request");
        let (expected, note) = match (&source.origin, &source.expected) {
            (&Origin::Site(recipe, page), _) => {
                let versions = self.tools.sites.provide(recipe, self.launcher)?;
                let response = self.steady_response(reference, &input, request)?;
                let mut note = None;
                if uses_stored && host::digest(&response) != page.digest {
                    let updates = self.explain_digest(recipe, page, &versions, reference, &response)?;
                    note = Some(update_note(&source.name, &updates, reference));
                }
                (Expected::Always(response), note)
            }
            (_, Some(written)) if uses_stored => {
                self.fill_caches(reference, &input)?;
                (Expected::Written(request.masked(written)?), None)
            }
            _ => {
                tell!("sending {} to {}, to see what it answers", source.name, reference.name);
                self.fill_caches(reference, &input)?;
                let response = self.steady_response(reference, &input, request)?;
                let note = unasked_status(request, &response);
                (Expected::Always(response), note)
            }
        };
        let may_vary = matches!(source.origin, Origin::File(_));
        Ok(Program { input, kind: Kind::Closure, expected, note, advice: may_vary.then_some(VOLATILE_ADVICE) })
    }

    /// A site's very first request may write files, and answer otherwise than the rest.
    fn fill_caches(&self, reference: &Configuration, input: &Input) -> Result<()> {
        self.run(reference, input, Some(Length { warmup: 0, measured: 1 })).map(drop)
    }

    /// The response, masked, which must be the same twice running.
    fn steady_response(&self, reference: &Configuration, input: &Input, request: &Request) -> Result<Vec<u8>> {
        let output = self.run(reference, input, Some(Length { warmup: 0, measured: 2 }))?.stdout;
        let read = || responses::split(&output, 2)?.iter().map(|each| request.comparable(each.text)).collect();
        let both: Result<Vec<_>> = read();
        let mut both = both.with_context(|| format!("the response on {}", reference.name))?;
        compare(&both[1], &both[0]).map_err(|difference| {
            anyhow!("on {}, the second response is not the first: {difference}; {VOLATILE_ADVICE}", reference.name)
        })?;
        Ok(both.remove(0))
    }

    /// The package updates that may have changed a response. Without any, the response is wrong.
    fn explain_digest(
        &self,
        recipe: &Recipe,
        page: &Page,
        versions: &Versions,
        reference: &Configuration,
        response: &[u8],
    ) -> Result<String> {
        if let Some(updates) = libraries::updates(recipe.known_versions(versions)) {
            return Ok(updates);
        }
        let folder = self.tools.sites.folder_of(recipe);
        let kept = folder.join(format!("{}.wrong", page.name));
        fs::write(&kept, response).with_context(|| format!("could not write {}", kept.display()))?;
        bail!(
            "on {}, the response is not stock PHP's, and is kept in {}; `jitlab check sites --php PATH` shows where \
             they differ. If they do not, the site was built wrongly: delete that file's folder",
            reference.name,
            kept.display()
        )
    }
}

/// An error page passes every check, so it is pointed out unless the suite says what the response holds.
fn unasked_status(request: &Request, response: &[u8]) -> Option<String> {
    let status = responses::status_line(response).filter(|_| request.contains.is_empty())?;
    Some(format!("its response has `{status}`; if that is meant, say so in `contains`"))
}
