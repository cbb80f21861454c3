//! The template back end, tested by running PHP on it.

mod engines;
mod programs;
mod surprises;
