//! How the names in a query string, a form or a cookie become nested arrays, within PHP's limits.

use jitlab_vm::{Array, Str, Value, Vm};

use crate::string::bytes::{cut, is_space, map_bytes};
use crate::string::escapes::urldecode;

pub(crate) struct Variables {
    pub array: Array,
    /// The setting `max_input_nesting_level`.
    deepest: usize,
    /// Whether a variable has been dropped for its depth.
    pub was_too_deep: bool,
}

impl Variables {
    pub fn new(vm: &Vm) -> Self {
        let deepest = vm.ini_number("max_input_nesting_level") as usize;
        Self { array: Array::new(), deepest, was_too_deep: false }
    }

    /// Adds the first `most` of the pairs in `a=1&b=2`, and tells whether that was all.
    pub fn add_encoded(&mut self, text: &[u8], separators: &[u8], most: usize) -> bool {
        let mut pairs = decoded_pairs(text, separators);
        for [name, value] in pairs.by_ref().take(most) {
            self.add(&key_path(&name), value.into());
        }
        pairs.next().is_none()
    }

    /// `path` is from [`key_path`]. One that is too deep takes the whole variable with it.
    pub fn add(&mut self, path: &[Str], value: Value) {
        if path[0].is_empty() {
            return;
        }
        if path.len() - 1 > self.deepest {
            self.array.remove(&path[0]);
            self.was_too_deep = true;
            return;
        }
        let mut array = &mut self.array;
        let (last, outer) = path.split_last().expect("a path has a name");
        for key in outer {
            let Some(slot) = place_for(array, key) else { return };
            if slot.as_array().is_none() {
                *slot = Array::new().into();
            }
            array = slot.as_array_mut().expect("it is an array by now");
        }
        if let Some(slot) = place_for(array, last) {
            *slot = value;
        }
    }
}

/// The names and the values in `a=1&b=2`.
pub(crate) fn decoded_pairs(text: &[u8], separators: &[u8]) -> impl Iterator<Item = [Str; 2]> {
    let pairs = text.split(|byte| separators.contains(byte)).filter(|pair| !pair.is_empty());
    pairs
        .map(|pair| cut(pair, b'='))
        .map(|(name, value)| [name, value.unwrap_or_default()].map(|it| urldecode(&it.into())))
}

/// Nothing if there is no next index.
fn place_for<'a>(array: &'a mut Array, key: &Str) -> Option<&'a mut Value> {
    if key.is_empty() { array.append() } else { Some(array.entry(key)) }
}

pub(crate) fn most_variables(vm: &Vm) -> usize {
    vm.ini_number("max_input_vars") as usize
}

pub(crate) fn too_many_variables(vm: &Vm) -> String {
    format!("Input variables exceeded {}. To increase the limit change max_input_vars in php.ini.", most_variables(vm))
}

/// The keys in `a[b][]`, of which an empty one appends.
pub(crate) fn key_path(name: &[u8]) -> Vec<Str> {
    let name = cut(name, 0).0;
    let name = &name[name.iter().take_while(|&&byte| byte == b' ').count()..];
    let (base, mut rest) = match cut(name, b'[') {
        (base, rest) if base.is_empty() || rest.is_some_and(|rest| rest.contains(&b']')) => (base, rest),
        _ => (name, None),
    };
    let plain = map_bytes(&base.into(), |byte| if b" .[".contains(&byte) { b'_' } else { byte });
    // Browsers guard cookies with these prefixes, so another name must not turn into one.
    if [&b"__Host-"[..], b"__Secure-"].iter().any(|prefix| plain.starts_with(prefix) && !base.starts_with(prefix)) {
        return vec![Str::empty()];
    }
    let mut path = vec![plain];
    while let Some((key, Some(after))) = rest.map(|rest| cut(rest, b']')) {
        // One space between the brackets is as none.
        path.push(if matches!(key, [byte] if is_space(*byte)) { Str::empty() } else { key.into() });
        rest = after.strip_prefix(b"[");
    }
    path
}
