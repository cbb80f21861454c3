//! The values of PHP's settings in this request. [`SETTINGS`] says which there are.

mod quantity;
mod table;

use std::borrow::Cow;

use rustc_hash::FxHashMap;

pub use quantity::Quantity;
pub use table::{Access, SETTINGS, Setting, Support, ValueType};

use crate::{Level, Vm};

struct Stored {
    setting: &'static Setting,
    /// None is PHP's null, which a few settings tell from the empty string.
    text: Option<Cow<'static, [u8]>>,
    /// What the text means for the setting's type.
    number: i64,
}

pub(crate) struct Settings(FxHashMap<&'static [u8], Stored>);

impl Default for Settings {
    fn default() -> Self {
        let stored = |setting: &'static Setting| {
            let text = setting.default.map(str::as_bytes);
            let number = setting.value_type.number(text.unwrap_or_default());
            (setting.name.as_bytes(), Stored { setting, text: text.map(Cow::Borrowed), number })
        };
        Self(SETTINGS.iter().map(stored).collect())
    }
}

impl ValueType {
    /// What `text` means as a number. A switch is 0 or 1.
    pub fn number(self, text: &[u8]) -> i64 {
        match self {
            Self::Switch => {
                let is_word = ["on", "yes", "true"].iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
                i64::from(is_word || leading_integer(text) != 0)
            }
            Self::Integer => leading_integer(text),
            Self::Quantity => Quantity::parse(text).value,
            Self::Destination if text.eq_ignore_ascii_case(b"stderr") || leading_integer(text) == STDERR => STDERR,
            Self::Destination if text.eq_ignore_ascii_case(b"stdout") => 1,
            Self::Destination => Self::Switch.number(text),
            Self::Text => 0,
        }
    }
}

/// The number of a [`ValueType::Destination`] that is standard error.
pub(crate) const STDERR: i64 = 2;

/// As C's `atol`.
fn leading_integer(text: &[u8]) -> i64 {
    let (sign, digits) = match text.trim_ascii_start() {
        [b'-', rest @ ..] => (-1, rest),
        [b'+', rest @ ..] | rest => (1, rest),
    };
    let digits = digits.iter().map_while(|&byte| char::from(byte).to_digit(10));
    digits.fold(0_i64, |total, digit| total.saturating_mul(10).saturating_add(sign * i64::from(digit)))
}

/// All but [`Vm::find_setting`] panic at a name that is not in the table.
impl Vm {
    pub fn find_setting(&self, name: &[u8]) -> Option<&'static Setting> {
        self.request.settings.0.get(name).map(|stored| stored.setting)
    }

    pub fn ini_or_null(&self, name: &str) -> Option<&[u8]> {
        self.request.settings.0[name.as_bytes()].text.as_deref()
    }

    pub fn ini(&self, name: &str) -> &[u8] {
        self.ini_or_null(name).unwrap_or_default()
    }

    pub fn ini_number(&self, name: &str) -> i64 {
        self.request.settings.0[name.as_bytes()].number
    }

    pub fn ini_is_on(&self, name: &str) -> bool {
        self.ini_number(name) != 0
    }

    /// What `error_reporting` is where no `@` applies.
    pub(crate) fn configured_error_reporting(&self) -> i64 {
        if self.ini_or_null("error_reporting").is_some() { self.ini_number("error_reporting") } else { Level::ALL }
    }

    /// Takes any value. Those from a user are checked first, by the library.
    pub fn set_ini(&mut self, name: &str, text: Option<&[u8]>) {
        let stored = self.request.settings.0.get_mut(name.as_bytes()).expect("the setting is in the table");
        stored.number = stored.setting.value_type.number(text.unwrap_or_default());
        stored.text = text.map(|text| Cow::Owned(text.to_vec()));
        self.request.ini_changes += 1;
        self.apply_setting(name);
    }

    pub(crate) fn apply_settings(&mut self) {
        SETTINGS.iter().for_each(|setting| self.apply_setting(setting.name));
    }

    /// Copies a setting to where the VM reads it.
    fn apply_setting(&mut self, name: &str) {
        match name {
            "error_reporting" => self.request.error_reporting = self.configured_error_reporting(),
            "ignore_user_abort" => self.request.output.ignores_failure = self.ini_is_on(name),
            "max_execution_time" => self.set_time_limit(self.ini_number(name).try_into().unwrap_or(0)),
            "memory_limit" => {
                super::memory_limit::set_memory_limit(self.ini_number(name).try_into().unwrap_or(usize::MAX))
            }
            "precision" => self.request.precision = self.ini_number(name) as i32,
            "realpath_cache_size" => self.engine.real_paths.room = self.ini_number(name).try_into().unwrap_or(0),
            "realpath_cache_ttl" => self.engine.real_paths.lifetime = self.ini_number(name),
            "short_open_tag" => self.request.allows_short_tags = self.ini_is_on(name),
            "zend.enable_gc" => self.request.collector_enabled = self.ini_is_on(name),
            _ => {}
        }
    }
}
