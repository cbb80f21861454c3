//! Lets whoever embeds the engine put a frame of their own around a piece of its work, to time or count it.

/// Must call the work that it is given, once.
pub type Around = Box<dyn Fn(&mut dyn FnMut())>;

pub fn within<T>(around: Option<&Around>, work: impl FnOnce() -> T) -> T {
    let (mut work, mut result) = (Some(work), None);
    let mut perform = || result = work.take().map(|work| work());
    match around {
        Some(around) => around(&mut perform),
        None => perform(),
    }
    result.expect("the work was called once")
}
