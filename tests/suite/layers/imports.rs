//! Finds every path that a source file uses, and resolves it as the compiler would, or wider.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree};

pub type Path = Vec<String>;

/// The module of a file: `a/b/mod.rs` and `a/b.rs` are both `crate::a::b`.
pub fn module_of(file: &str) -> Path {
    let names = file.trim_end_matches(".rs").trim_end_matches("/mod");
    let names = ["crate"].into_iter().chain(names.split('/'));
    names.map(str::to_owned).collect()
}

/// Each file and a path that it uses outside of tests. A path starts with `crate` or an outside
/// crate, or is a macro such as `println!`. A re-export counts under each of its names.
pub fn imports(sources: &[(String, String)]) -> BTreeSet<(String, Path)> {
    let mut index = Index::default();
    for (file, text) in sources {
        index.file = file.clone();
        index.module = module_of(file);
        index.visit_file(&syn::parse_file(text).unwrap_or_else(|error| panic!("{file}: {error}")));
    }
    let mut imports = BTreeSet::new();
    for (file, module, path) in &index.written {
        if !index.tests.iter().any(|test| module.starts_with(test)) {
            let paths = index.resolve(module, path, &[]);
            imports.extend(paths.into_iter().map(|path| (file.clone(), path)));
        }
    }
    imports
}

#[derive(Default)]
struct Index {
    file: String,
    module: Path,
    /// File, module, and a path as it is written there.
    written: BTreeSet<(String, Path, Path)>,
    /// Each name in a module, and the paths that `use` binds it to. Globs are bound to `*`.
    names: BTreeMap<Path, Vec<Path>>,
    /// The items under `#[cfg(test)]`, which may be modules in other files.
    tests: Vec<Path>,
}

fn join(path: &[String], name: impl ToString) -> Path {
    [path, &[name.to_string()]].concat()
}

fn is_test(attributes: &[Attribute]) -> bool {
    let mut lists = attributes.iter().flat_map(|it| it.meta.require_list());
    lists.any(|list| {
        let condition = list.tokens.to_string().replace(' ', "");
        list.path.is_ident("cfg") && (condition == "test" || condition.starts_with("all(test,"))
    })
}

impl Index {
    /// `followed` holds the names that led here, since `use a::a` would lead on for ever.
    fn resolve(&self, module: &[String], path: &[String], followed: &[Path]) -> Vec<Path> {
        let is_bound = |name: &Path| self.names.contains_key(name) && !followed.contains(name);
        let full = match path[0].as_str() {
            "crate" | "vpod" => [&module[..1], &path[1..]].concat(),
            "self" => [module, &path[1..]].concat(),
            "super" => {
                let up = path.iter().take_while(|name| *name == "super").count();
                [&module[..module.len() - up], &path[up..]].concat()
            }
            _ => [module, path].concat(),
        };
        let mut found = vec![full.clone()];
        let is_relative = ["crate", "vpod", "self", "super"].contains(&path[0].as_str());
        let is_variable = path.len() == 1 && !path[0].ends_with('!');
        if !is_relative && !is_variable && !is_bound(&join(module, &path[0])) {
            found.push(path.to_vec());
        }
        for at in (if is_relative { 1 } else { module.len() })..full.len() {
            let (name, rest) = if self.names.contains_key(&full[..=at]) {
                (full[..=at].to_vec(), &full[at + 1..])
            } else {
                (join(&full[..at], "*"), &full[at..])
            };
            if is_bound(&name) {
                let followed = [followed, std::slice::from_ref(&name)].concat();
                for target in &self.names[&name] {
                    found.extend(self.resolve(&full[..at], &[target, rest].concat(), &followed));
                }
            }
        }
        found
    }

    fn record(&mut self, path: Path) {
        (self.written).insert((self.file.clone(), self.module.clone(), path));
    }

    fn bind(&mut self, name: impl ToString, mut path: Path) {
        path.pop_if(|last| last == "self");
        let name = Some(name.to_string()).filter(|name| name != "self");
        let name = join(&self.module, name.as_ref().or(path.last()).unwrap());
        self.names.entry(name).or_default().push(path.clone());
        self.record(path);
    }

    fn bind_tree(&mut self, prefix: &[String], tree: &UseTree) {
        match tree {
            UseTree::Path(it) => self.bind_tree(&join(prefix, &it.ident), &it.tree),
            UseTree::Name(it) => self.bind(&it.ident, join(prefix, &it.ident)),
            UseTree::Rename(it) => self.bind(&it.rename, join(prefix, &it.ident)),
            UseTree::Glob(_) => self.bind("*", prefix.to_vec()),
            UseTree::Group(it) => it.items.iter().for_each(|it| self.bind_tree(prefix, it)),
        }
    }

    /// Macros and attributes have no syntax tree, so each run of `a::b::c` counts as a path.
    fn scan(&mut self, prefix: &[String], tokens: TokenStream) {
        let (mut path, mut colons) = (Path::new(), 0);
        for token in tokens {
            let head = if colons == 2 { &path } else { prefix }.to_vec();
            colons = if token.to_string() == ":" {
                colons + 1
            } else {
                0
            };
            match token {
                TokenTree::Ident(name) => {
                    path = join(&head, name);
                    self.record(path.clone());
                }
                TokenTree::Group(group) => self.scan(&head, group.stream()),
                TokenTree::Punct(it) if it.as_char() == '!' && path.len() == 1 => {
                    self.record(vec![format!("{}!", path[0])]);
                }
                _ if colons == 0 => path.clear(),
                _ => {}
            }
            // In `field: ::a::b`, the path starts afresh.
            if colons == 3 {
                (path, colons) = (Path::new(), 0);
            }
        }
    }
}

impl Visit<'_> for Index {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, name) = match item {
            Item::Const(it) => (&it.attrs, Some(&it.ident)),
            Item::Enum(it) => (&it.attrs, Some(&it.ident)),
            Item::Fn(it) => (&it.attrs, Some(&it.sig.ident)),
            Item::Mod(it) => (&it.attrs, Some(&it.ident)),
            Item::Static(it) => (&it.attrs, Some(&it.ident)),
            Item::Struct(it) => (&it.attrs, Some(&it.ident)),
            Item::Trait(it) => (&it.attrs, Some(&it.ident)),
            Item::Type(it) => (&it.attrs, Some(&it.ident)),
            Item::Impl(it) => (&it.attrs, None),
            Item::Macro(it) => (&it.attrs, None),
            Item::Use(it) => (&it.attrs, None),
            _ => return visit::visit_item(self, item),
        };
        let name = name.map(|name| join(&self.module, name));
        if is_test(attributes) {
            return self.tests.extend(name);
        }
        let outer = self.module.clone();
        match (item, name) {
            (Item::Use(it), _) => self.bind_tree(&[], &it.tree),
            (Item::Mod(_), Some(name)) => {
                self.names.entry(name.clone()).or_default();
                self.module = name;
            }
            // A function does not hide a crate of its name.
            (Item::Fn(_), _) | (_, None) => {}
            (_, Some(name)) => _ = self.names.entry(name).or_default(),
        }
        visit::visit_item(self, item);
        self.module = outer;
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !is_test(&method.attrs) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.record(Vec::from_iter(
            path.segments.iter().map(|it| it.ident.to_string()),
        ));
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        if let Some(name) = call.path.get_ident() {
            self.record(vec![format!("{name}!")]);
        }
        self.visit_path(&call.path);
        self.scan(&[], call.tokens.clone());
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.visit_path(&list.path);
        self.scan(&[], list.tokens.clone());
    }
}
