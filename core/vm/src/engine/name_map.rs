//! A map from long names, such as paths, that uses a string's cached hash and so need not read its bytes.

use hashbrown::HashTable;
use jitlab_runtime::{Interned, Str};

pub(crate) struct NameMap<T>(HashTable<(Interned, T)>);

impl<T> Default for NameMap<T> {
    fn default() -> Self {
        Self(HashTable::new())
    }
}

/// The table uses the highest bits as well as the lowest.
fn hash_of(name: &Str) -> u64 {
    let hash = u64::from(name.hash_code());
    hash << 33 | hash
}

impl<T> NameMap<T> {
    #[inline]
    pub fn get(&self, name: &Str) -> Option<&T> {
        self.0.find(hash_of(name), |(key, _)| **key == *name).map(|(_, value)| value)
    }

    /// Gives the value that it replaces.
    pub fn insert(&mut self, name: Interned, value: T) -> Option<T> {
        if let Some((_, old)) = self.0.find_mut(hash_of(&name), |(key, _)| *key == name) {
            return Some(std::mem::replace(old, value));
        }
        self.0.insert_unique(hash_of(&name), (name, value), |(key, _)| hash_of(key));
        None
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
