//! Gathering items that belong together.

use std::collections::HashMap;
use std::hash::Hash;

/// Gathers the items that have the same key, in order of first appearance.
pub fn grouped<K: Clone + Eq + Hash, V>(
    items: impl IntoIterator<Item = (K, V)>,
) -> Vec<(K, Vec<V>)> {
    let mut groups = Vec::new();
    let mut indexes = HashMap::new();
    for (key, item) in items {
        let index = *indexes.entry(key.clone()).or_insert_with(|| {
            groups.push((key, Vec::new()));
            groups.len() - 1
        });
        groups[index].1.push(item);
    }
    groups
}
