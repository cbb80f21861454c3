//! Reads a suite file's `[[site]]`, each of whose requests is a workload.

use std::ops::Range;

use anyhow::Result;
use pcre2::bytes::Regex;
use toml::de::DeTable;

use super::{Reader, Value};
use crate::measure::sites::request::Request;
use crate::measure::sites::responses;
use crate::measure::workloads::{Origin, Source};

/// A site takes them all. A request takes all but the last.
pub(super) const SITE_KEYS: &[&str] = &[
    "name",
    "script",
    "uri",
    "method",
    "headers",
    "env",
    "ini",
    "body",
    "body_file",
    "volatile",
    "contains",
    "expected",
    "expected_file",
    "request",
];
const REQUEST_KEYS: &[&str] = SITE_KEYS.split_last().expect("there are keys").1;

impl<'a> Reader<'a> {
    /// Each request, with its place. A site without any is one itself.
    pub(super) fn site(&self, span: Range<usize>, site: &DeTable<'a>) -> Result<Vec<(Range<usize>, Source)>> {
        let name = self.name(site.get("name").ok_or_else(|| self.at(span.clone(), "this site needs a `name`"))?)?;
        let requests = self.entries(site, "site.request", REQUEST_KEYS)?;
        if requests.is_empty() {
            return Ok(vec![(span.clone(), self.request(span, name, &[site])?)]);
        }
        let mut sources = Vec::new();
        for (span, request) in requests {
            let own_name = request.get("name").ok_or_else(|| self.at(span.clone(), "this request needs a `name`"))?;
            let name = format!("{name}/{}", self.name(own_name)?);
            sources.push((span.clone(), self.request(span, name, &[site, request])?));
        }
        Ok(sources)
    }

    /// Each of `tables` adds to the lists and tables of those before it, and replaces their other values.
    fn request(&self, span: Range<usize>, name: String, tables: &[&DeTable]) -> Result<Source> {
        let script = tables.iter().rev().find_map(|table| table.get("script"));
        let script = script.ok_or_else(|| self.at(span, "this needs a `script`, such as \"public/index.php\""))?;
        let mut source = Source { name, ..Source::new(Origin::File(self.file(script)?)) };
        let mut request = Request::default();
        for table in tables {
            self.add_variables(table, &mut request)?;
            source.ini.extend(self.pairs(table, "ini")?);
            source.expected = self.text_or_file(table, "expected")?.or(source.expected);
            request.body = self.text_or_file(table, "body")?.or(request.body);
            for pattern in self.list(table, "volatile") {
                request.volatile.push(self.pattern(pattern)?);
            }
            for text in self.list(table, "contains") {
                request.contains.push(self.text(text)?);
            }
        }
        Ok(Source { request: Some(request), ..source })
    }

    /// `uri`, `method` and `headers` are other ways to write CGI variables.
    fn add_variables(&self, table: &DeTable, request: &mut Request) -> Result<()> {
        let variables = &mut request.variables;
        variables.extend(self.pairs(table, "env")?);
        variables.extend(self.pairs(table, "headers")?.into_iter().map(|(name, value)| (variable_of(&name), value)));
        if let Some(value) = table.get("uri") {
            variables.insert("REQUEST_URI".to_owned(), self.uri(value)?);
        }
        if let Some(value) = table.get("method") {
            variables.insert("REQUEST_METHOD".to_owned(), self.name(value)?.to_ascii_uppercase());
        }
        for key in ["env", "headers", "uri"] {
            let is_unfit = |(name, value): (&String, &String)| {
                name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
            };
            if let Some(value) = table.get(key).filter(|_| variables.iter().any(is_unfit)) {
                let rule = "a variable needs a name without `=`, and cannot hold a null byte";
                return Err(self.at(value.span(), rule));
            }
        }
        Ok(())
    }

    fn uri(&self, value: &Value) -> Result<String> {
        let uri = self.text(value)?.trim().to_owned();
        if !uri.starts_with('/') {
            let form =
                "a `uri` starts with `/`, as in \"/cart?id=3\"; for the host, write `headers = { Host = \"…\" }`";
            return Err(self.at(value.span(), form));
        }
        Ok(uri)
    }

    fn pattern(&self, value: &Value) -> Result<Regex> {
        let text = self.text(value)?;
        let pattern = responses::pattern(&text);
        let pattern = pattern.map_err(|error| self.at(value.span(), format!("`{text}` is not a pattern: {error}")))?;
        if pattern.is_match(b"")? {
            return Err(self.at(value.span(), format!("`{text}` matches where there is no text; use `+` for `*`")));
        }
        Ok(pattern)
    }

    /// The items under `key`. One may stand without brackets.
    fn list<'t>(&self, table: &'t DeTable<'t>, key: &str) -> &'t [Value<'t>] {
        match table.get(key) {
            Some(value) => value.get_ref().as_array().map_or(std::slice::from_ref(value), |items| items),
            None => &[],
        }
    }
}

/// `Accept-Language` is `HTTP_ACCEPT_LANGUAGE`.
fn variable_of(header: &str) -> String {
    let name = header.trim().to_ascii_uppercase().replace('-', "_");
    if ["CONTENT_TYPE", "CONTENT_LENGTH"].contains(&name.as_str()) { name } else { format!("HTTP_{name}") }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::measure::Selection;

    fn edited(from: &str, to: &str) -> Result<Selection> {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/site/suite.toml");
        let text = std::fs::read_to_string(&path).unwrap();
        assert!(text.contains(from), "{from}");
        Reader { path: &path, text: &text.replacen(from, to, 1) }.suite()
    }

    #[test]
    fn a_request_adds_to_what_its_site_gives() {
        let workloads = edited("", "").unwrap().workloads;
        assert_eq!(Vec::from_iter(workloads.iter().map(|each| &each.name)), ["shop/list", "shop/order"]);
        let order = workloads[1].request.as_ref().unwrap();
        assert_eq!(order.line(), "POST /order?step=2");
        assert_eq!([&order.variables["HTTP_HOST"], &order.variables["HTTP_COOKIE"]], ["shop.test", "user=ann"]);
        assert_eq!(order.contains, ["</html>", "ann orders 3 of tea"]);
    }

    #[test]
    fn a_mistake_in_a_site_gets_its_line_and_its_remedy() {
        let mistakes = [
            ("name = \"shop\"\n", "", ":1: this site needs a `name`"),
            ("script =", "file =", ":3: no key here is named `file`"),
            ("script = \"index.php\"\n", "", ":7: this needs a `script`"),
            ("'^X-Served: .*'", "'(a'", ":5: `(a` is not a pattern"),
            ("'^X-Served: .*'", r"'\d*'", ":5: `\\d*` matches where there is no text"),
            ("'^X-Served: .*'", r#""\d+""#, "in single quotes"),
            ("[[site.request]]", "[[request]]", ":8: write [[site.request]]"),
            ("\"/?page=2\"", "\"http://shop.test/\"", ":10: a `uri` starts with `/`"),
            ("\"order\"", "\"list\"", ":13: a second workload is named `shop/list`"),
            ("body =", "body_file = 'index.php'\nbody =", "give `body` or `body_file`, not both"),
            ("Cookie =", "'A=B' =", "a name without `=`"),
        ];
        for (from, to, message) in mistakes {
            let error = edited(from, to).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}
