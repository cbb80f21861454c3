//! Internal to jitlab: a sea-of-nodes back end.
