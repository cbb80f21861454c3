//! Whether the processor can run what the back ends generate.

/// Refuses a processor without all of x86-64-v3, on which generated code would die of an illegal instruction.
pub(crate) fn check() -> Result<(), String> {
    macro_rules! missing {
        ($($name:tt),*) => { [$((!is_x86_feature_detected!($name)).then_some($name)),*] };
    }
    let missing = missing!("avx2", "bmi1", "bmi2", "f16c", "fma", "lzcnt", "movbe");
    let missing = Vec::from_iter(missing.into_iter().flatten());
    if missing.is_empty() {
        return Ok(());
    }
    Err(format!("this processor lacks {}, so only `--backend interp` can run", missing.join(", ")))
}
