//! Internal to jitlab: PHP's built-in functions and classes.
