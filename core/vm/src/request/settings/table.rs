//! Which settings there are, with the defaults of `php -n`.
//!
//! Those of a missing extension, such as `opcache.*` and `session.*`, are unknown, as in a PHP built without it.

use Access::{All, PerDir, PerDirOrSystem, System};
use Support::{Implemented, NoEffect, Only};
use ValueType::{Destination, Integer, Quantity, Switch, Text};

pub struct Setting {
    pub name: &'static str,
    pub value_type: ValueType,
    pub default: Option<&'static str>,
    pub access: Access,
    pub support: Support,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ValueType {
    /// `on`, `yes`, `true`, or a number other than zero.
    Switch,
    /// Decimal digits, and anything after them is ignored.
    Integer,
    /// A number in any base, with `K`, `M` or `G`.
    Quantity,
    /// A switch, `stdout` or `stderr`.
    Destination,
    Text,
}

/// Where a setting may be changed, as PHP's `INI_*` constants. Only [`All`] lets a program do so.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    PerDir = 2,
    System = 4,
    PerDirOrSystem = 6,
    All = 7,
}

#[derive(Clone, Copy)]
pub enum Support {
    Implemented,
    /// It tunes PHP's internals, or concerns a web server or built-ins that are missing here.
    NoEffect,
    /// It would change what a script does. Any value is refused but the default and these, which mean the same.
    Only(&'static [&'static str]),
}

impl Setting {
    pub fn supports(&self, value: &[u8]) -> bool {
        let Only(synonyms) = self.support else { return true };
        let default = self.default.unwrap_or_default();
        if self.value_type == Text {
            let is_same = |known: &&str| value.eq_ignore_ascii_case(known.as_bytes());
            value.is_empty() || is_same(&default) || synonyms.iter().any(is_same)
        } else {
            self.value_type.number(value) == self.value_type.number(default.as_bytes())
        }
    }
}

const fn setting(
    name: &'static str,
    value_type: ValueType,
    default: Option<&'static str>,
    access: Access,
    support: Support,
) -> Setting {
    Setting { name, value_type, default, access, support }
}

/// In order of name.
pub static SETTINGS: &[Setting] = &[
    setting("allow_url_fopen", Switch, Some("1"), System, Implemented),
    setting("allow_url_include", Switch, Some("0"), System, Implemented),
    setting("arg_separator.input", Text, Some("&"), PerDirOrSystem, Implemented),
    setting("arg_separator.output", Text, Some("&"), All, Implemented),
    setting("assert.active", Switch, Some("1"), All, Implemented),
    setting("assert.bail", Switch, Some("0"), All, Implemented),
    setting("assert.callback", Text, None, All, Implemented),
    setting("assert.exception", Switch, Some("1"), All, Implemented),
    setting("assert.warning", Switch, Some("1"), All, Implemented),
    setting("auto_append_file", Text, None, PerDirOrSystem, Implemented),
    setting("auto_detect_line_endings", Switch, Some("0"), All, Implemented),
    setting("auto_globals_jit", Switch, Some("1"), PerDirOrSystem, Implemented),
    setting("auto_prepend_file", Text, None, PerDirOrSystem, Implemented),
    setting("browscap", Text, None, System, NoEffect),
    setting("date.default_latitude", Text, Some("31.7667"), All, NoEffect),
    setting("date.default_longitude", Text, Some("35.2333"), All, NoEffect),
    setting("date.sunrise_zenith", Text, Some("90.833333"), All, NoEffect),
    setting("date.sunset_zenith", Text, Some("90.833333"), All, NoEffect),
    setting("date.timezone", Text, Some("UTC"), All, Implemented),
    setting("default_charset", Text, Some("UTF-8"), All, Implemented),
    setting("default_mimetype", Text, Some("text/html"), All, Implemented),
    setting("default_socket_timeout", Quantity, Some("60"), All, NoEffect),
    setting("disable_functions", Text, Some(""), System, Implemented),
    setting("display_errors", Destination, Some("1"), All, Implemented),
    setting("display_startup_errors", Switch, Some("1"), All, Implemented),
    setting("doc_root", Text, None, System, NoEffect),
    setting("docref_ext", Text, Some(""), All, NoEffect),
    setting("docref_root", Text, Some(""), All, Only(&["0"])),
    setting("enable_dl", Switch, Some("1"), System, NoEffect),
    setting("enable_post_data_reading", Switch, Some("1"), PerDirOrSystem, Implemented),
    setting("error_append_string", Text, None, All, Implemented),
    setting("error_log", Text, None, All, Implemented),
    setting("error_log_mode", Quantity, Some("0644"), All, Implemented),
    setting("error_prepend_string", Text, None, All, Implemented),
    setting("error_reporting", Integer, None, All, Implemented),
    setting("expose_php", Switch, Some("1"), System, Implemented),
    setting("fatal_error_backtraces", Switch, Some("1"), All, Implemented),
    setting("fiber.stack_size", Quantity, None, All, NoEffect),
    setting("file_uploads", Switch, Some("1"), System, Implemented),
    setting("filter.default", Text, Some("unsafe_raw"), PerDirOrSystem, Only(&[])),
    setting("filter.default_flags", Integer, None, PerDirOrSystem, Only(&[])),
    setting("from", Text, None, All, NoEffect),
    setting("hard_timeout", Quantity, Some("2"), System, Implemented),
    setting("highlight.comment", Text, Some("#FF8000"), All, Implemented),
    setting("highlight.default", Text, Some("#0000BB"), All, Implemented),
    setting("highlight.html", Text, Some("#000000"), All, Implemented),
    setting("highlight.keyword", Text, Some("#007700"), All, Implemented),
    setting("highlight.string", Text, Some("#DD0000"), All, Implemented),
    setting("html_errors", Switch, Some("0"), All, Implemented),
    setting("iconv.input_encoding", Text, Some(""), All, Implemented),
    setting("iconv.internal_encoding", Text, Some(""), All, Implemented),
    setting("iconv.output_encoding", Text, Some(""), All, Implemented),
    setting("ignore_repeated_errors", Switch, Some("0"), All, Implemented),
    setting("ignore_repeated_source", Switch, Some("0"), All, Implemented),
    setting("ignore_user_abort", Switch, Some("0"), All, Implemented),
    setting("implicit_flush", Switch, Some("1"), All, NoEffect),
    setting("include_path", Text, Some("."), All, Implemented),
    setting("input_encoding", Text, None, All, Implemented),
    setting("internal_encoding", Text, None, All, Implemented),
    setting("log_errors", Switch, Some("0"), All, Implemented),
    setting("max_execution_time", Integer, Some("0"), All, Implemented),
    setting("max_file_uploads", Integer, Some("20"), PerDirOrSystem, Implemented),
    setting("max_input_nesting_level", Quantity, Some("64"), PerDirOrSystem, Implemented),
    setting("max_input_time", Quantity, Some("-1"), PerDirOrSystem, NoEffect),
    setting("max_input_vars", Quantity, Some("1000"), PerDirOrSystem, Implemented),
    setting("max_memory_limit", Quantity, Some("-1"), System, Only(&[])),
    setting("max_multipart_body_parts", Integer, Some("-1"), PerDirOrSystem, Implemented),
    setting("mbstring.detect_order", Text, None, All, Implemented),
    setting("mbstring.encoding_translation", Switch, Some("0"), PerDirOrSystem, NoEffect),
    setting("mbstring.http_input", Text, None, All, Implemented),
    setting("mbstring.http_output", Text, None, All, Implemented),
    setting("mbstring.http_output_conv_mimetypes", Text, Some(r"^(text/|application/xhtml\+xml)"), All, Implemented),
    setting("mbstring.internal_encoding", Text, None, All, Implemented),
    setting("mbstring.language", Text, Some("neutral"), All, Implemented),
    setting("mbstring.regex_retry_limit", Quantity, Some("1000000"), All, NoEffect),
    setting("mbstring.regex_stack_limit", Quantity, Some("100000"), All, NoEffect),
    setting("mbstring.strict_detection", Switch, Some("0"), All, Implemented),
    setting("mbstring.substitute_character", Text, None, All, Implemented),
    setting("memory_limit", Quantity, Some("128M"), All, Implemented),
    setting("open_basedir", Text, None, All, Only(&[])),
    setting("output_buffering", Quantity, Some("0"), PerDirOrSystem, Implemented),
    setting("output_encoding", Text, None, All, Implemented),
    setting("output_handler", Text, None, PerDirOrSystem, Implemented),
    setting("pcre.backtrack_limit", Quantity, Some("1000000"), All, Implemented),
    setting("pcre.jit", Switch, Some("1"), All, Implemented),
    setting("pcre.recursion_limit", Quantity, Some("100000"), All, Implemented),
    setting("post_max_size", Quantity, Some("8M"), PerDirOrSystem, Implemented),
    setting("precision", Integer, Some("14"), All, Implemented),
    setting("realpath_cache_size", Quantity, Some("4096K"), System, Implemented),
    setting("realpath_cache_ttl", Quantity, Some("120"), System, Implemented),
    setting("register_argc_argv", Switch, Some("0"), PerDirOrSystem, Implemented),
    setting("report_memleaks", Switch, Some("1"), All, NoEffect),
    setting("request_order", Text, None, PerDirOrSystem, Implemented),
    setting("sendmail_from", Text, None, All, NoEffect),
    setting("serialize_precision", Integer, Some("-1"), All, Implemented),
    setting("short_open_tag", Switch, Some("1"), PerDirOrSystem, Implemented),
    setting("sys_temp_dir", Text, None, System, Implemented),
    setting("unserialize_callback_func", Text, None, All, Implemented),
    setting("unserialize_max_depth", Quantity, Some("4096"), All, Implemented),
    setting("upload_max_filesize", Quantity, Some("2M"), PerDirOrSystem, Implemented),
    setting("upload_tmp_dir", Text, None, System, Implemented),
    setting("user_agent", Text, None, All, NoEffect),
    setting("variables_order", Text, Some("EGPCS"), PerDirOrSystem, Implemented),
    setting("xmlrpc_errors", Switch, Some("0"), System, Only(&[])),
    setting("zend.assertions", Quantity, Some("1"), All, Implemented),
    setting("zend.detect_unicode", Switch, Some("1"), All, NoEffect),
    setting("zend.enable_gc", Switch, Some("1"), All, Implemented),
    setting("zend.exception_ignore_args", Switch, Some("0"), All, Implemented),
    setting("zend.exception_string_param_max_len", Integer, Some("15"), All, Implemented),
    setting("zend.max_allowed_stack_size", Quantity, Some("0"), System, NoEffect),
    setting("zend.multibyte", Switch, Some("0"), PerDir, Only(&[])),
    setting("zend.reserved_stack_size", Quantity, Some("0"), System, NoEffect),
    setting("zend.script_encoding", Text, None, All, NoEffect),
    setting("zlib.output_compression", Switch, Some("0"), All, Only(&[])),
    setting("zlib.output_compression_level", Integer, Some("-1"), All, Implemented),
    setting("zlib.output_handler", Text, Some(""), All, Only(&[])),
];
