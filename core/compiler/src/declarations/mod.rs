//! Functions, classes and constants, with their types and attributes.

pub(crate) mod annotation;
pub(crate) mod class;
mod constant;
mod function;
pub(crate) mod property;
mod types;
