//! `phpinfo`, with the parts that are as true of jitlab as of PHP. It has no credits or licence of PHP's to show.

use jitlab_vm::builtin::Library;
use jitlab_vm::request::settings::SETTINGS;
use jitlab_vm::{Array, Result, Str, Vm, builtin, builtins};

use super::settings::{INI_FILE, configured, starting_value};
use super::{VERSION, getenv, php_uname};
use crate::extensions::get_loaded_extensions;
use crate::string::bytes::escape_bytes;
use crate::web::cgi::is_cgi;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![phpinfo],
    start: |engine| {
        let parts = ["GENERAL", "CREDITS", "CONFIGURATION", "MODULES", "ENVIRONMENT", "VARIABLES", "LICENSE"];
        for (bit, name) in parts.iter().enumerate() {
            engine.define(format!("INFO_{name}"), 1_i64 << bit);
        }
        engine.define("INFO_ALL", ALL);
    },
    ..Library::EMPTY
};

const ALL: i64 = u32::MAX as i64;

type Rows = Vec<Vec<Str>>;
type Section = (i64, &'static str, fn(&mut Vm) -> Result<Rows>);

/// The bit that asks for each, its heading and its rows.
const SECTIONS: [Section; 5] = [
    (1, "", general),
    (4, "Configuration", configuration),
    (8, "Modules", |_| {
        Ok(get_loaded_extensions(false).values().map(|name| Vec::from_iter(name.as_str().cloned())).collect())
    }),
    (16, "Environment", environment),
    (32, "PHP Variables", variables),
];

fn general(vm: &mut Vm) -> Result<Rows> {
    let rows = [
        ("PHP Version", VERSION.into()),
        ("Implementation", concat!("jitlab ", env!("CARGO_PKG_VERSION")).into()),
        ("System", php_uname(vm, &"a".into())?),
        ("Server API", if is_cgi(vm) { "CGI/FastCGI" } else { "Command Line Interface" }.into()),
        ("Loaded Configuration File", configured(vm, INI_FILE.as_bytes()).unwrap_or_else(|| "(none)".into())),
        ("PHP Integer Size", "64 bits".into()),
        ("Thread Safety", "disabled".into()),
    ];
    Ok(rows.into_iter().map(|(name, value)| vec![name.into(), value]).collect())
}

fn configuration(vm: &mut Vm) -> Result<Rows> {
    let shown = |value: Str| if value.is_empty() { "no value".into() } else { value };
    let mut rows = vec![["Directive", "Local Value", "Master Value"].map(Str::from).to_vec()];
    for setting in SETTINGS {
        let first = starting_value(vm, setting).unwrap_or_default();
        rows.push(vec![setting.name.into(), shown(vm.ini(setting.name).into()), shown(first)]);
    }
    Ok(rows)
}

fn named_rows(vm: &mut Vm, array: &Array, name: impl Fn(Str) -> Str) -> Result<Rows> {
    let scalars = array.iter().filter(|(_, value)| value.copied().as_array().is_none());
    scalars.map(|(key, value)| Ok(vec![name(key.to_str()), vm.to_str(&value.copied())?])).collect()
}

fn environment(vm: &mut Vm) -> Result<Rows> {
    let variables = getenv(vm, None, false).into_array().unwrap_or_default();
    named_rows(vm, &variables, |name| name)
}

fn variables(vm: &mut Vm) -> Result<Rows> {
    let mut rows = Vec::new();
    for global in ["_GET", "_POST", "_COOKIE", "_SERVER"] {
        let array = vm.request.globals.get(&global.into()).and_then(|value| value.copied().into_array().ok());
        rows.extend(named_rows(vm, &array.unwrap_or_default(), |name| format!("${global}['{name}']").into())?);
    }
    Ok(rows)
}

fn as_text(heading: &str, rows: &Rows) -> Vec<u8> {
    let heading = if heading.is_empty() { String::new() } else { format!("\n{heading}\n\n") };
    let lines = rows.iter().flat_map(|row| [row.join(&b" => "[..]), b"\n".to_vec()]);
    heading.bytes().chain(lines.flatten()).collect()
}

fn as_html(heading: &str, rows: &Rows) -> Vec<u8> {
    let write = |byte, out: &mut Str| out.push_bytes(format!("&#{byte};").as_bytes());
    let cell = |text| [b"<td>", &escape_bytes(text, |byte| b"<>&".contains(&byte), write)[..], b"</td>"].concat();
    let lines =
        rows.iter().flat_map(|row| [b"<tr>", &row.iter().flat_map(cell).collect::<Vec<_>>()[..], b"</tr>\n"].concat());
    format!("<h2>{heading}</h2>\n<table>\n").bytes().chain(lines).chain(*b"</table>\n").collect()
}

#[builtin]
#[returns("true")]
fn phpinfo(
    vm: &mut Vm,
    #[default(ALL)]
    #[spelled("INFO_ALL")]
    flags: i64,
) -> Result<bool> {
    let is_page = is_cgi(vm);
    let title = if is_page { "<!DOCTYPE html>\n<title>phpinfo()</title>\n" } else { "phpinfo()\n" };
    vm.request.output.write(title.as_bytes());
    for (_, heading, rows) in SECTIONS.into_iter().filter(|(bit, ..)| flags & bit != 0) {
        let rows = rows(vm)?;
        vm.request.output.write(&if is_page { as_html(heading, &rows) } else { as_text(heading, &rows) });
    }
    Ok(true)
}
