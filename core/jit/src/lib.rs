//! Internal to jitlab: regions, lowering, exits and the CodeGen trait.
