//! One web request, and how a CGI program is given it.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use pcre2::bytes::Regex;

use crate::cli::flags::IniSetting;
use crate::measure::configuration::Environment;
use crate::measure::process::child;

/// What a production server has, and what keeps the clock from changing the work. A workload's own settings win.
const SETTINGS: [(&str, &str); 6] = [
    ("expose_php", "0"),
    ("html_errors", "0"),
    ("max_execution_time", "0"),
    ("opcache.file_update_protection", "0"),
    ("opcache.validate_timestamps", "0"),
    ("realpath_cache_ttl", "1000000"),
];

const PREPEND_SETTING: &str = "auto_prepend_file";
/// Where the driver looks for the file whose place it has taken.
const DISPLACED_PREPEND_SETTING: &str = "jitlab.prepend_file";

/// What a web server would pass on from a browser.
const VARIABLES: [(&str, &str); 10] = [
    ("GATEWAY_INTERFACE", "CGI/1.1"),
    ("HTTP_ACCEPT", "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"),
    ("HTTP_ACCEPT_LANGUAGE", "en-GB,en;q=0.7"),
    ("HTTP_HOST", "localhost"),
    ("HTTP_USER_AGENT", "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"),
    ("REDIRECT_STATUS", "200"),
    ("REMOTE_ADDR", "127.0.0.1"),
    ("SERVER_PORT", "80"),
    ("SERVER_PROTOCOL", "HTTP/1.1"),
    ("SERVER_SOFTWARE", "jitlab"),
];

/// The only variables of ours that a request sees. Programs need them to start, or to find where they may write.
const INHERITED: [&str; 5] = ["LD_LIBRARY_PATH", "PATH", "TMPDIR", "VALGRIND_LIB", "XDG_CACHE_HOME"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Request {
    /// The CGI variables that were asked for. The rest follow from these.
    pub(crate) variables: Environment,
    pub(crate) body: Option<Vec<u8>>,
    /// What may differ from one response to the next.
    pub(crate) volatile: Vec<Regex>,
    /// What every response must hold.
    pub(crate) contains: Vec<String>,
}

impl Request {
    fn method(&self) -> &str {
        let implied = if self.body.is_some() { "POST" } else { "GET" };
        self.variables.get("REQUEST_METHOD").map_or(implied, String::as_str)
    }

    fn uri(&self) -> String {
        match (self.variables.get("REQUEST_URI"), self.variables.get("QUERY_STRING")) {
            (Some(uri), _) => uri.clone(),
            (None, Some(query)) => format!("/?{query}"),
            (None, None) => "/".to_owned(),
        }
    }

    /// As in `GET /?p=1`.
    pub(crate) fn line(&self) -> String {
        format!("{} {}", self.method(), self.uri())
    }

    /// The whole environment of a process that serves it with `script`, whose path is absolute.
    fn environment(&self, script: &Path) -> Vec<(OsString, OsString)> {
        let mut variables = Environment::from(VARIABLES.map(|(name, value)| (name.to_owned(), value.to_owned())));
        variables.extend(self.variables.clone());

        let uri = self.uri();
        let query = uri.split_once('?').map_or("", |(_, query)| query);
        let host = variables["HTTP_HOST"].clone();
        let server = host.rsplit_once(':').map_or(host.as_str(), |(name, _port)| name);
        let script_name = format!("/{}", script.file_name().unwrap_or_default().display());
        let mut implied = vec![
            ("QUERY_STRING", query),
            ("REQUEST_METHOD", self.method()),
            ("REQUEST_URI", &uri),
            ("SCRIPT_NAME", &script_name),
            ("SERVER_NAME", server),
        ];
        if let Some(body) = &self.body {
            implied.push(("CONTENT_TYPE", "application/x-www-form-urlencoded"));
            variables.insert("CONTENT_LENGTH".to_owned(), body.len().to_string());
        }
        for (name, value) in implied {
            variables.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }

        // The later of two values holds.
        let inherited = INHERITED.into_iter().filter_map(|name| Some((name.into(), env::var_os(name)?)));
        let paths = [("DOCUMENT_ROOT", script.parent().unwrap_or(script)), ("SCRIPT_FILENAME", script)];
        let paths = paths.map(|(name, path)| (name.into(), path.into()));
        inherited.chain(paths).chain(variables.into_iter().map(|(name, value)| (name.into(), value.into()))).collect()
    }

    /// Standard input for a process that serves it `count` times: `php-cgi` reads the body anew for each.
    fn input(&self, count: u32) -> Result<File> {
        let write = || {
            let mut file = tempfile::tempfile()?;
            if let Some(body) = &self.body {
                (0..count).try_for_each(|_| file.write_all(body))?;
            }
            file.rewind().map(|()| file)
        };
        write().context("could not write the request's body to a temporary file")
    }

    /// Replaces the environment and the input of `command`, which is to serve it `count` times.
    pub(crate) fn give_to(&self, command: &mut Command, script: &Path, count: u32) -> Result<()> {
        command.env_clear().envs(self.environment(script));
        child::feed_file(command, self.input(count)?);
        Ok(())
    }

    /// Replaces the environment and the input of this process, for an engine inside it.
    ///
    /// # Safety
    ///
    /// No other thread may be running.
    pub(crate) unsafe fn give_to_this_process(&self, script: &Path) -> Result<()> {
        child::replace_own_input(&self.input(1)?)?;
        let environment = self.environment(script);
        // SAFETY: as the caller promises, nothing reads the environment meanwhile.
        unsafe {
            libc::clearenv();
            for (name, value) in environment {
                env::set_var(name, value);
            }
        }
        Ok(())
    }
}

/// The php.ini settings of a site that has `own`. The later of two holds.
pub(crate) fn settings(own: &[IniSetting]) -> Vec<IniSetting> {
    let usual = SETTINGS.map(|(key, value)| (key.to_owned(), value.to_owned()));
    [&usual, own].concat()
}

/// As [`settings`], for a process in which `driver` runs before the script.
pub(crate) fn driven_settings(own: &[IniSetting], driver: &Path) -> Vec<IniSetting> {
    let mut settings = settings(own);
    for (key, _) in settings.iter_mut().filter(|(key, _)| key == PREPEND_SETTING) {
        *key = DISPLACED_PREPEND_SETTING.to_owned();
    }
    settings.push((PREPEND_SETTING.to_owned(), driver.display().to_string()));
    settings
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn variables<const N: usize>(given: &[(&str, &str)], body: Option<&str>, names: [&str; N]) -> [String; N] {
        let variables = given.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        let request = Request { variables, body: body.map(Vec::from), ..Request::default() };
        let all = BTreeMap::from_iter(request.environment(Path::new("/site/www/index.php")));
        names.map(|name| all.get(&OsString::from(name)).map_or("none".to_owned(), |it| it.display().to_string()))
    }

    #[test]
    fn the_variables_that_are_not_given_follow_from_those_that_are() {
        let given = [("REQUEST_URI", "/a?b=1?"), ("HTTP_HOST", "shop.test:8080")];
        let names = ["QUERY_STRING", "SERVER_NAME", "REQUEST_METHOD", "DOCUMENT_ROOT", "SCRIPT_NAME", "CONTENT_TYPE"];
        assert_eq!(variables(&given, None, names), ["b=1?", "shop.test", "GET", "/site/www", "/index.php", "none"]);
        let given = [("QUERY_STRING", "p=1"), ("DOCUMENT_ROOT", "/site")];
        assert_eq!(variables(&given, None, ["REQUEST_URI", "DOCUMENT_ROOT"]), ["/?p=1", "/site"]);
    }

    #[test]
    fn a_body_makes_a_post_of_its_own_length_in_bytes() {
        let names = ["REQUEST_METHOD", "CONTENT_LENGTH"];
        assert_eq!(variables(&[("CONTENT_LENGTH", "1")], Some("é=1"), names), ["POST", "4"]);
        assert_eq!(variables(&[("REQUEST_METHOD", "PUT")], Some(""), names), ["PUT", "0"]);
    }
}
