//! Internal to jitlab: the #[builtin] attribute.
