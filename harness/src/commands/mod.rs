//! A module for each command. `report`, which a cargo feature can leave out, stands apart.

pub(crate) mod ab;
pub(crate) mod bench;
pub(crate) mod bisect;
pub(crate) mod cgi;
pub(crate) mod check;
pub(crate) mod doctor;
pub(crate) mod dump;
pub(crate) mod explain;
pub(crate) mod opt_diff;
pub(crate) mod options;
pub(crate) mod run;
mod subject;
mod trial;
