//! The tunables of a back end, declared once so that the command line can list and set them without naming any.
//!
//! A back end declares a struct with [`options!`](crate::options!). Its user needs only the [`Options`] trait:
//!
//! ```
//! use jitlab_machine::Options as _;
//!
//! jitlab_machine::options! {
//!     /// What may be tuned.
//!     pub struct Options {
//!         /// Fold constants
//!         "toy-fold" fold: bool = true,
//!     }
//! }
//!
//! let listed = Options::default().describe();
//! assert_eq!((listed[0].name, listed[0].help, listed[0].value), ("toy-fold", "Fold constants", "on"));
//!
//! let mut options = Options::default();
//! assert_eq!(options.set("toy-fold", "off"), Ok(true));
//! assert_eq!(options.set("of-another-back-end", "1"), Ok(false));
//! assert_eq!(options.set("toy-fold", "no"), Err("`toy-fold` takes one of on, off, not `no`".to_owned()));
//! assert!(!options.fold);
//! ```

/// One tunable, as a user sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tunable {
    pub name: &'static str,
    /// One line, with no full stop.
    pub help: &'static str,
    pub allowed: Vec<&'static str>,
    /// What it is set to in the options that were described.
    pub value: &'static str,
}

/// All the tunables of one back end. The default is the back end at its best for the speed of its code.
pub trait Options {
    fn describe(&self) -> Vec<Tunable>;

    /// Returns whether `name` is one of these options. A value that it does not allow is an error, and changes nothing.
    fn set(&mut self, name: &str, value: &str) -> Result<bool, String>;
}

/// The type of a tunable: a few values, each with a name.
pub trait Choice: Copy + PartialEq + 'static {
    const NAMES: &[(&str, Self)];

    fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, value)| *value == self).expect("every value has a name").0
    }

    fn names() -> Vec<&'static str> {
        Self::NAMES.iter().map(|&(name, _)| name).collect()
    }

    fn parse(tunable: &str, text: &str) -> Result<Self, String> {
        let found = Self::NAMES.iter().find(|&&(name, _)| name == text).map(|&(_, value)| value);
        found.ok_or_else(|| format!("`{tunable}` takes one of {}, not `{text}`", Self::names().join(", ")))
    }
}

impl Choice for bool {
    const NAMES: &[(&str, Self)] = &[("on", true), ("off", false)];
}

/// Declares a struct of [`Choice`]s, with its `Default` and its [`Options`]. A field's doc comment is its help line.
#[macro_export]
macro_rules! options {
    (
        $(#[$doc:meta])*
        pub struct $options:ident {
            $(#[doc = $help:literal] $name:literal $field:ident: $choice:ty = $default:expr,)+
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $options {
            $(#[doc = $help] pub $field: $choice,)+
        }

        impl $options {
            pub const DEFAULT: Self = Self { $($field: $default,)+ };
        }

        impl Default for $options {
            fn default() -> Self {
                Self::DEFAULT
            }
        }

        impl $crate::Options for $options {
            fn describe(&self) -> Vec<$crate::Tunable> {
                vec![$($crate::Tunable {
                    name: $name,
                    help: $help.trim(),
                    allowed: <$choice as $crate::Choice>::names(),
                    value: $crate::Choice::name(self.$field),
                },)+]
            }

            fn set(&mut self, name: &str, value: &str) -> Result<bool, String> {
                match name {
                    $($name => self.$field = $crate::Choice::parse(name, value)?,)+
                    _ => return Ok(false),
                }
                Ok(true)
            }
        }
    };
}
