//! The folders and files of a package. Names that differ only in letter case are merged.

use std::collections::HashMap;

use super::names::fold_case;

#[derive(Default)]
pub(super) struct Layout {
    /// The nodes are keyed by the parent's id and the case-folded name. The top folder's id is 0.
    nodes: HashMap<(usize, Box<str>), Node>,
}

struct Node {
    id: usize,
    spelling: Box<str>,
    is_folder: bool,
}

/// The path that the package holds both as a file and as a folder.
pub(super) struct Clash(pub String);

impl Layout {
    /// Counts the files and folders, including folders that have no zip entry of their own.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Adds a path if it is new, and returns it as it was first spelled, with `/` between names.
    pub fn insert(&mut self, names: &[&str], is_folder: bool) -> Result<String, Clash> {
        let mut path = String::new();
        let mut parent = 0;
        for (depth, name) in names.iter().enumerate() {
            let is_folder = is_folder || depth + 1 < names.len();
            let id = self.nodes.len() + 1;
            let key = (parent, fold_case(name).into());
            let node = self.nodes.entry(key).or_insert_with(|| Node {
                id,
                spelling: (*name).into(),
                is_folder,
            });
            if depth > 0 {
                path.push('/');
            }
            path.push_str(&node.spelling);
            if node.is_folder != is_folder {
                return Err(Clash(path));
            }
            parent = node.id;
        }
        Ok(path)
    }
}
