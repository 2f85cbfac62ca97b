//! A list of engine objects that finds one app's among many in a time that does not depend on the others.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

pub trait Listed {
    /// Its id, its name and its owner's id.
    fn keys(&self) -> [&str; 3];
}

#[derive(Clone, Debug)]
pub struct Listing<T> {
    items: Vec<T>,
    positions: OnceLock<HashMap<String, Vec<usize>>>,
}

impl<T: Listed> Listing<T> {
    /// Those that have one of the keys, in the list's order. A name may look like an id, so these are only candidates.
    pub fn with<K: AsRef<str>>(&self, keys: impl IntoIterator<Item = K>) -> std::vec::IntoIter<&T> {
        let index = self.positions.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (position, item) in self.items.iter().enumerate() {
                item.keys().into_iter().for_each(|key| index.entry(key.into()).or_default().push(position));
            }
            index
        });
        let mut positions: Vec<_> = keys.into_iter().filter_map(|key| index.get(key.as_ref())).flatten().collect();
        positions.sort_unstable();
        positions.dedup();
        positions.into_iter().map(|position| &self.items[*position]).collect::<Vec<_>>().into_iter()
    }
}

impl<T> From<Vec<T>> for Listing<T> {
    fn from(items: Vec<T>) -> Self {
        Self { items, positions: OnceLock::new() }
    }
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> Deref for Listing<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.items
    }
}

impl<T> DerefMut for Listing<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        self.positions.take();
        &mut self.items
    }
}
