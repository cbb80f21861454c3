//! The kinds of memory that cannot overlap.

use jitlab_lir::AliasClass;

pub const FRAME: AliasClass = AliasClass(0);
pub const COUNT: AliasClass = AliasClass(1);
/// The two words of an element, a property or a reference's value. A place may be any of them.
pub const PAYLOAD: AliasClass = AliasClass(2);
pub const TAG: AliasClass = AliasClass(3);
pub const ARRAY: AliasClass = AliasClass(4);
pub const STRING: AliasClass = AliasClass(5);
pub const PENDING: AliasClass = AliasClass(6);
/// What only the VM changes, such as a function's entry or a request's slots.
pub const ENGINE: AliasClass = AliasClass(7);
/// The list of free object ids.
pub const IDS: AliasClass = AliasClass(8);
/// The slots that say whether a name has fallen back to the global one.
pub const FALLBACKS: AliasClass = AliasClass(9);
/// The VM's position, which only a signal handler reads.
pub const POSITION: AliasClass = AliasClass(10);

/// The counters of checks.
pub const TALLIES: AliasClass = AliasClass(11);
