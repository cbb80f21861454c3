//! Adjacency lists: a list of items for each key, all in one allocation.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use crate::Id;

pub struct Lists<K, T> {
    /// Where each key's list starts in `items`, and then where the last one ends.
    starts: Vec<u32>,
    items: Vec<T>,
    key: PhantomData<K>,
}

impl<K: Id, T: Copy> Lists<K, T> {
    /// A counting sort, so each list keeps the order of `pairs`.
    pub fn group(key_count: usize, pairs: impl Iterator<Item = (K, T)> + Clone) -> Self {
        // Counting two places to the right lets the same array serve as cursors, and end up as the starts.
        let mut starts = vec![0; key_count + 2];
        for (key, _) in pairs.clone() {
            starts[key.index() + 2] += 1;
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut items = match pairs.clone().next() {
            Some((_, filler)) => vec![filler; total as usize],
            None => Vec::new(),
        };
        for (key, item) in pairs {
            let cursor = &mut starts[key.index() + 1];
            items[*cursor as usize] = item;
            *cursor += 1;
        }
        starts.pop();
        Self { starts, items, key: PhantomData }
    }
}

impl<K: Id, T> Lists<K, T> {
    pub fn key_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = K> + Clone + use<K, T> {
        (0..self.key_count()).map(K::new)
    }

    fn range(&self, key: K) -> Range<usize> {
        self.starts[key.index()] as usize..self.starts[key.index() + 1] as usize
    }
}

impl<K: Id, T> Index<K> for Lists<K, T> {
    type Output = [T];

    fn index(&self, key: K) -> &[T] {
        &self.items[self.range(key)]
    }
}

impl<K: Id, T> IndexMut<K> for Lists<K, T> {
    fn index_mut(&mut self, key: K) -> &mut [T] {
        let range = self.range(key);
        &mut self.items[range]
    }
}
