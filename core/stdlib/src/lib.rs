//! PHP's built-in functions and classes, a module a family.
//!
//! A built-in that is not here is undefined, as in a PHP built without it. This crate is internal to jitlab.

/// A built-in class that is declared in the PHP file of its name, beside the file that says this.
macro_rules! php_class {
    ($name:literal) => {
        jitlab_vm::builtin::BuiltinClass::new($name, include_str!(concat!($name, ".php")).split_at("<?php".len()).1)
    };
}

mod collections;
mod date;
mod reflection;
mod running;
mod settings;
mod system;
#[cfg(test)]
mod testing;
mod text;
mod tokenizer;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Value, Vm};

pub fn libraries() -> Vec<&'static Library> {
    [
        collections::LIBRARIES,
        system::LIBRARIES,
        text::LIBRARIES,
        text::multibyte::LIBRARIES,
        reflection::LIBRARIES,
        date::LIBRARIES,
        tokenizer::LIBRARIES,
        &[&settings::LIBRARY],
    ]
    .concat()
}

fn define_all(vm: &mut Vm, constants: &[(&str, i64)]) {
    for &(name, value) in constants {
        vm.define(name, value);
    }
}

/// An array of named fields.
fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Array {
    let mut array = Array::new();
    fields.into_iter().for_each(|(name, value)| array.insert_named(name, value));
    array
}
