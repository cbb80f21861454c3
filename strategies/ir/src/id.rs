//! Typed indices. Each indexes a plain `Vec`, so a side table needs no type of its own.

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl From<$name> for usize {
            fn from(id: $name) -> usize {
                id.index()
            }
        }

        impl<T> std::ops::Index<$name> for Vec<T> {
            type Output = T;

            fn index(&self, id: $name) -> &T {
                &self[id.index()]
            }
        }

        impl<T> std::ops::IndexMut<$name> for Vec<T> {
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.index()]
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }
    };
}

id!(
    /// A node of the graph.
    NodeId, "n"
);
id!(
    /// A virtual register. Only the nodes whose value some instruction asks for get one.
    ValueId, "v"
);
id!(
    /// A basic block. Ids follow the order that [`crate::cfg::Cfg`] gives the blocks.
    BlockId, "b"
);
id!(
    /// One mention of a value by a machine instruction.
    OperandId, "o"
);

impl NodeId {
    pub const NONE: Self = Self(u32::MAX);
}

impl ValueId {
    pub const NONE: Self = Self(u32::MAX);
}

impl BlockId {
    pub const ENTRY: Self = Self(0);
}

/// A list for each index, all in one allocation.
pub struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Lists<T> {
    /// Sorts `pairs` by their index, which is below `count`, and keeps the order of each index's items.
    pub fn group(count: usize, pairs: &[(impl Into<usize> + Copy, T)]) -> Self {
        let mut starts = vec![0; count + 1];
        for &(index, _) in pairs {
            starts[index.into()] += 1;
        }
        for index in 0..count {
            starts[index + 1] += starts[index];
        }
        let mut items: Vec<T> = pairs.iter().map(|pair| pair.1).collect();
        for &(index, item) in pairs.iter().rev() {
            starts[index.into()] -= 1;
            items[starts[index.into()] as usize] = item;
        }
        Self { starts, items }
    }

    pub fn of_mut(&mut self, index: usize) -> &mut [T] {
        &mut self.items[self.starts[index] as usize..self.starts[index + 1] as usize]
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn of(&self, index: impl Into<usize>) -> &[T] {
        let index = index.into();
        &self.items[self.starts[index] as usize..self.starts[index + 1] as usize]
    }
}

impl<T: Copy> std::ops::Index<BlockId> for Lists<T> {
    type Output = [T];

    fn index(&self, block: BlockId) -> &[T] {
        self.of(block)
    }
}
