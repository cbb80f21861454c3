//! The tunables of `--set`.

use jitlab_jit::Settings;

use super::EngineOptions;

/// A name, the largest value allowed, and where the value goes.
type Tunable = (&'static str, u32, fn(&mut Settings) -> &mut u32);

const TUNABLES: [Tunable; 5] = [
    ("call-threshold", u32::MAX, |settings| &mut settings.thresholds.calls),
    ("loop-threshold", u32::MAX, |settings| &mut settings.thresholds.iterations),
    ("exit-threshold", u32::MAX, |settings| &mut settings.exit_threshold),
    ("max-recompiles", 1000, |settings| &mut settings.max_recompiles),
    ("inline-size", 1000, |settings| &mut settings.inline_size),
];

pub(super) fn parse(options: &EngineOptions) -> Result<Settings, String> {
    let mut settings = Settings { eager: options.eager, ..Settings::default() };
    for (name, value) in &options.settings {
        let Some((_, largest, field)) = TUNABLES.iter().find(|(known, ..)| known == name) else {
            return Err(format!(
                "no setting is named `{name}`; there are {}",
                TUNABLES.map(|(known, ..)| known).join(", ")
            ));
        };
        let number = value.parse().ok().filter(|number| number <= largest);
        *field(&mut settings) =
            number.ok_or_else(|| format!("`{name}` takes a whole number from 0 to {largest}, not `{value}`"))?;
    }
    Ok(settings)
}
