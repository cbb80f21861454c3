//! PHP's built-in functions and classes, with a folder for each family.
//!
//! A built-in that is not here is undefined, as in a PHP built without it. This crate is internal to jitlab.

/// A built-in class that is declared in the PHP file of its name, beside the file that says this.
macro_rules! php_class {
    ($name:literal) => {
        jitlab_vm::builtin::BuiltinClass::new($name, include_str!(concat!($name, ".php")).split_at("<?php".len()).1)
    };
}

mod ancestors;
mod array;
mod date;
mod extensions;
mod file;
mod hash;
mod html;
mod image;
mod json;
mod language;
mod math;
mod multibyte;
mod password;
mod pcre;
#[cfg(feature = "sqlite")]
mod pdo;
mod posix;
mod process;
mod random;
mod reflection;
mod running;
mod serialize;
mod spl;
mod string;
#[cfg(test)]
mod testing;
mod tokenizer;
mod web;
#[cfg(feature = "xml")]
mod xml;
mod zlib;

use jitlab_vm::{Array, Engine, Value};

pub use extensions::libraries;
pub use process::settings::{INI_FILE, configure};
pub use web::cgi;

fn define_all(engine: &mut Engine, constants: &[(&str, i64)]) {
    for &(name, value) in constants {
        engine.define(name, value);
    }
}

/// An array of named fields.
fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Array {
    let mut array = Array::new();
    fields.into_iter().for_each(|(name, value)| array.insert_named(name, value));
    array
}
