//! Typed indices. Each indexes a plain `Vec`, so a side table needs no type of its own.

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        jitlab_graph::id!($(#[$doc])* $name, $prefix);

        impl $name {
            pub fn new(index: usize) -> Self {
                jitlab_graph::Id::new(index)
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
