//! What libraries remember: one value of each type that asks for it.

use std::any::{Any, TypeId};
use std::hash::BuildHasher;
use std::ptr::NonNull;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

pub(crate) struct States {
    all: IndexMap<TypeId, Box<dyn Any>, FxBuildHasher>,
    /// In front of `all`. A type's place here is a constant.
    recent: [Option<(TypeId, NonNull<()>)>; 64],
}

impl Default for States {
    fn default() -> Self {
        Self { all: IndexMap::default(), recent: [None; _] }
    }
}

impl States {
    #[inline(always)]
    pub fn get<T: Any + Default>(&mut self) -> &mut T {
        let place = FxBuildHasher.hash_one(TypeId::of::<T>()) as usize % self.recent.len();
        let state = match self.recent[place] {
            Some((id, state)) if id == TypeId::of::<T>() => state,
            _ => self.find::<T>(place),
        };
        // SAFETY: states are boxed, and are stored under their own type.
        unsafe { state.cast().as_mut() }
    }

    #[cold]
    fn find<T: Any + Default>(&mut self, place: usize) -> NonNull<()> {
        let state = self.all.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(T::default()));
        let state = NonNull::from(&mut **state).cast();
        self.recent[place] = Some((TypeId::of::<T>(), state));
        state
    }
}
