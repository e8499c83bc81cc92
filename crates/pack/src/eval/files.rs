//! Paths and the file system, which is the pack's listing and nothing else.

use globset::GlobBuilder;

use super::value::{Kind, Shape, Value};
use super::{Arguments, COMFYUI, Machine, Outcome, Raise, World};
use crate::source::read_bytes;
use crate::tree::{self, FileId, below, file_name, normalize};

pub(super) const OPEN_FILE: &str = "open";
pub(super) const DIRECTORY_ENTRY: &str = "os.DirEntry";

/// The largest data file that is read for its content.
const MAX_DATA: usize = 256 << 10;

pub(super) fn path(text: &str) -> Value {
    let normal = normalize(text);
    Value::Path(if normal.is_empty() {
        ".".into()
    } else {
        normal.into()
    })
}

/// `os.path.join`.
pub(super) fn joined(parts: &[Value]) -> Option<String> {
    let mut joined = String::new();
    for part in parts {
        let part = part.as_path()?;
        if part.starts_with('/') {
            joined.clear();
        } else if !joined.is_empty() && !joined.ends_with('/') {
            joined.push('/');
        }
        joined.push_str(part);
    }
    (joined.len() < 4096).then_some(joined)
}

fn absolute(path: &str) -> String {
    normalize(&if path.starts_with('/') {
        path.to_owned()
    } else {
        format!("{COMFYUI}/{path}")
    })
}

fn split_extension(path: &str) -> (&str, &str) {
    match tree::extension(path) {
        "" => (path, ""),
        extension => path.split_at(path.len() - extension.len() - 1),
    }
}

fn directory(path: &str) -> &str {
    match tree::parent(path) {
        "" if path.starts_with('/') => "/",
        parent => parent,
    }
}

impl<'a> Machine<'a> {
    /// The path from the pack's root, if it lies in the pack.
    pub fn inside(&self, path: &str) -> Option<String> {
        below(&absolute(path), &self.root).map(str::to_owned)
    }

    pub(super) fn file_at(&self, path: &str) -> Option<FileId> {
        self.pack.tree.file(&self.inside(path)?)
    }

    pub(super) fn entries_at(&self, path: &str) -> Option<&'a [String]> {
        self.pack.tree.entries(&self.inside(path)?)
    }

    pub(super) fn touch(&mut self, path: &str) {
        if path.starts_with(&*self.root) {
            self.touched
                .extend(self.inside(path).filter(|inside| !inside.is_empty()));
        }
    }

    /// Whether code that is not followed may have made this path of the pack.
    pub(super) fn is_touched(&self, inside: &str) -> bool {
        let mut places = std::iter::successors(Some(inside), |path| {
            (!path.is_empty()).then(|| tree::parent(path))
        });
        places.any(|place| self.touched.contains(place))
    }

    /// The place in the pack of a path or of an open file.
    fn place(&self, file: &Value) -> Option<String> {
        match self.heap.kind(file) {
            Some((_, Kind::Record(kind, path))) if &**kind == OPEN_FILE => self.place(&path[0]),
            _ => self.inside(file.as_path()?),
        }
    }

    pub(super) fn stored(&self, file: &Value) -> Option<&Value> {
        self.written.get(&self.place(file)?)
    }

    /// `json.dump`, or else a copy of a file: many packs make their settings from a default.
    pub(super) fn store(
        &mut self,
        content: &Value,
        target: Option<&Value>,
        is_json: bool,
    ) -> Outcome {
        if let Some(place) = target.and_then(|target| self.place(target)) {
            let content = match (is_json, content.as_path()) {
                (false, Some(source)) => Some(path(source)),
                (true, None) => Some(self.deep_copy(content)?),
                _ => None,
            };
            self.touched.insert(place.clone());
            match content.filter(|_| self.is_certain() && !self.pack.tree.is_folder(&place)) {
                Some(content) => self.written.insert(place, content),
                None => self.written.remove(&place),
            };
        }
        Ok(self.unknown())
    }

    pub(super) fn exists(&mut self, path: &Value) -> Option<bool> {
        let inside = self.inside(path.as_path()?)?;
        if self.pack.tree.file(&inside).is_some()
            || self.pack.tree.is_folder(&inside)
            || self.written.contains_key(&inside)
        {
            return Some(true);
        }
        self.trace.assumed = true;
        (self.world == World::Fresh && !self.is_touched(&inside)).then_some(false)
    }

    fn is_kind(&mut self, path: &Value, folder: bool) -> Value {
        let is_folder = path
            .as_path()
            .is_some_and(|path| self.entries_at(path).is_some());
        let exists = self.exists(path);
        self.answer(exists.map(|exists| exists && is_folder == folder))
    }

    pub(super) fn read(&self, path: &Value) -> Option<Value> {
        let file = self.file_at(self.stored(path).unwrap_or(path).as_path()?)?;
        let bytes = read_bytes(&self.pack.tree.root.join(self.pack.tree.path(file))).ok()?;
        String::from_utf8(bytes)
            .ok()
            .filter(|text| text.len() <= MAX_DATA)
            .map(Value::text)
    }

    pub(super) fn open(&mut self, arguments: &Arguments) -> Outcome {
        let path = self.or_unknown(arguments.get(0, "file").cloned());
        let mode = arguments.get(1, "mode").map_or(Some("r"), Value::as_str);
        if mode.is_none_or(|mode| !mode.starts_with('r')) {
            self.store(&self.unknown(), Some(&path), false)?;
            return Ok(self.record(OPEN_FILE, &Arguments::of([path])));
        }
        self.note_read(&path);
        match self.exists(&path) {
            Some(false) => self.fail(Raise::File),
            _ => Ok(self.record(OPEN_FILE, &Arguments::of([path]))),
        }
    }

    fn note_read(&mut self, path: &Value) {
        if self.is_exposed() {
            let file = path.as_path().and_then(|path| self.file_at(path));
            self.trace.opened.extend(file.map(|file| (self.here, file)));
        }
    }

    pub(super) fn os_path(&mut self, function: &str, arguments: &Arguments) -> Value {
        let Some((value, path)) = arguments
            .positional
            .first()
            .and_then(|value| Some((value, value.as_path()?)))
        else {
            return self.unknown();
        };
        match function {
            "join" => self.or_unknown(joined(&arguments.positional).map(Value::text)),
            "dirname" => Value::text(directory(path)),
            "basename" => Value::text(file_name(path)),
            "abspath" | "realpath" => Value::text(absolute(path)),
            "normpath" => Value::text(normalize(path)),
            "isabs" => Value::Bool(path.starts_with('/')),
            "split" => self.sequence(
                Shape::Tuple,
                [directory(path), file_name(path)].map(Value::text),
            ),
            "splitext" => self.sequence(
                Shape::Tuple,
                <[&str; 2]>::from(split_extension(path)).map(Value::text),
            ),
            "relpath" => {
                let start = arguments
                    .get(1, "start")
                    .map_or(Some(COMFYUI), Value::as_path)
                    .map(absolute);
                let path = absolute(path);
                let rest = start.and_then(|start| below(&path, &start));
                self.or_unknown(
                    rest.map(|rest| Value::text(if rest.is_empty() { "." } else { rest })),
                )
            }
            "exists" | "lexists" => {
                let exists = self.exists(value);
                self.answer(exists)
            }
            "isdir" | "isfile" => self.is_kind(value, function == "isdir"),
            _ => self.unknown(),
        }
    }

    /// Functions of `os`, `glob`, `pkgutil` and `pathlib`.
    pub(super) fn file_function(&mut self, function: &str, arguments: &Arguments) -> Outcome {
        let first = arguments
            .positional
            .first()
            .or_else(|| arguments.keyword("path"));
        let found = match (function, first.and_then(Value::as_path)) {
            ("Path" | "PurePath" | "PosixPath", _) => {
                return Ok(self.or_unknown(joined(&arguments.positional).map(|text| path(&text))));
            }
            ("fspath", Some(path)) => return Ok(Value::text(path)),
            ("getcwd", _) => return Ok(Value::text(COMFYUI)),
            ("listdir", Some(folder)) => self
                .entries_at(folder)
                .map(|names| names.iter().map(Value::text).collect()),
            ("scandir", Some(folder)) => self.entries_at(folder).map(|names| {
                names
                    .iter()
                    .map(|name| self.directory_entry(folder, name))
                    .collect()
            }),
            ("walk", Some(folder)) => self.walk(folder),
            ("glob" | "iglob", Some(pattern)) => {
                let root = arguments.keyword("root_dir").and_then(Value::as_path);
                let recursive = arguments.keyword("recursive") == Some(&Value::Bool(true));
                let pattern = if recursive {
                    pattern.to_owned()
                } else {
                    pattern.replace("**", "*")
                };
                let paths =
                    self.glob(&root.map_or(pattern.clone(), |root| format!("{root}/{pattern}")))?;
                let shown = |path: &String| {
                    Value::text(
                        root.and_then(|root| below(path, &absolute(root)))
                            .unwrap_or(path),
                    )
                };
                paths.map(|paths| paths.iter().map(shown).collect())
            }
            ("iter_modules" | "walk_packages", _) => match first {
                Some(folders) => self.list_modules(
                    folders,
                    arguments.get(1, "prefix"),
                    function == "walk_packages",
                )?,
                None => None,
            },
            _ => return self.escape(arguments),
        };
        self.spend(found.as_ref().map_or(0, Vec::len))?;
        Ok(match found {
            Some(values) => self.sequence(Shape::List, values),
            None => self.unknown(),
        })
    }

    /// `fnmatch` on one name, or `fnmatch.filter` on a list of them.
    pub(super) fn name_match(&mut self, subject: &Value, pattern: Option<&Value>) -> Outcome {
        self.spend(super::pattern::COST / 10)?;
        let pattern = pattern
            .and_then(Value::as_str)
            .filter(|pattern| !pattern.contains('{'));
        let Some(Ok(matcher)) = pattern.map(|pattern| GlobBuilder::new(pattern).build()) else {
            return Ok(self.unknown());
        };
        let matcher = matcher.compile_matcher();
        if let Some(name) = subject.as_path() {
            return Ok(Value::Bool(matcher.is_match(name)));
        }
        let mut names = self.members(subject)?;
        names.items.retain(|name| {
            name.value
                .as_path()
                .is_none_or(|name| matcher.is_match(name))
        });
        Ok(self.heap.list(names))
    }

    fn directory_entry(&mut self, folder: &str, name: &str) -> Value {
        let location = format!("{folder}/{name}");
        let entry = self.record(DIRECTORY_ENTRY, &Arguments::of([path(&location)]));
        self.set_attribute(&entry, "name", Value::text(name));
        self.set_attribute(&entry, "path", Value::text(location));
        entry
    }

    fn walk(&mut self, top: &str) -> Option<Vec<Value>> {
        let (mut rows, mut queue) = (
            Vec::new(),
            vec![(top.trim_end_matches('/').to_owned(), None)],
        );
        while let Some((folder, parent)) = queue.pop() {
            let entries = self.entries_at(&folder)?.iter();
            let (folders, files): (Vec<_>, Vec<_>) =
                entries.partition(|name| self.entries_at(&format!("{folder}/{name}")).is_some());
            let lists = [&folders, &files]
                .map(|names| self.sequence(Shape::List, names.iter().map(Value::text)));
            rows.push(self.sequence(
                Shape::Tuple,
                [Value::text(&folder)].into_iter().chain(lists),
            ));
            let row = self.heap.lists.len() - 1;
            self.walked
                .extend(parent.map(|parent| (row, (parent, Value::text(file_name(&folder))))));
            queue.extend(
                folders
                    .iter()
                    .map(|name| (format!("{folder}/{name}"), Some(row))),
            );
        }
        Some(rows)
    }

    /// Whether a row of `os.walk` is for a folder that the loop has taken off its list.
    pub(super) fn is_pruned(&self, row: &Value) -> bool {
        let Value::List(row) = row else { return false };
        self.walked.get(row).is_some_and(|(parent, name)| {
            let Some(Value::List(folders)) = self.heap.lists[*parent]
                .items
                .get(1)
                .map(|item| &item.value)
            else {
                return false;
            };
            let folders = &self.heap.lists[*folders];
            (folders.open.is_none() && folders.items.iter().all(|item| item.value != *name))
                || self.is_pruned(&Value::List(*parent))
        })
    }

    /// The absolute paths that match a pattern inside the pack.
    fn glob(&mut self, pattern: &str) -> Outcome<Option<Vec<String>>> {
        let Some(pattern) = self.inside(pattern) else {
            return Ok(None);
        };
        let Ok(matcher) = GlobBuilder::new(&pattern).literal_separator(true).build() else {
            return Ok(None);
        };
        let matcher = matcher.compile_matcher();
        let fixed = tree::parent(pattern.split(['*', '?', '[']).next().unwrap_or_default());
        let (mut found, mut queue) = (Vec::new(), vec![fixed.to_owned()]);
        while let Some(folder) = queue.pop() {
            for name in self.pack.tree.entries(&folder).unwrap_or_default() {
                self.spend(1)?;
                let path = tree::join(&folder, name);
                if !name.starts_with('.') && matcher.is_match(&path) {
                    found.push(format!("{}/{path}", self.root));
                }
                if pattern.contains("**")
                    || path.matches('/').count() < pattern.matches('/').count()
                {
                    queue.push(path);
                }
            }
        }
        Ok(Some(found))
    }

    /// `pkgutil.iter_modules`, or with `deep`, `walk_packages`.
    fn list_modules(
        &mut self,
        folders: &Value,
        prefix: Option<&Value>,
        deep: bool,
    ) -> Outcome<Option<Vec<Value>>> {
        let prefix = prefix.map_or(Some(""), Value::as_str);
        let folders = self
            .exact_members(folders)?
            .zip(prefix)
            .and_then(|(folders, prefix)| {
                folders
                    .iter()
                    .map(|folder| Some((folder.as_path()?.to_owned(), prefix.to_owned())))
                    .collect::<Option<Vec<_>>>()
            });
        let (Some(mut queue), mut rows) = (folders, Vec::new()) else {
            return Ok(None);
        };
        while let Some((folder, prefix)) = queue.pop() {
            let Some(entries) = self.entries_at(&folder) else {
                return Ok(None);
            };
            for entry in entries {
                let is_package = self
                    .file_at(&format!("{folder}/{entry}/__init__.py"))
                    .is_some();
                let name = if is_package {
                    Some(entry.as_str())
                } else {
                    entry.strip_suffix(".py")
                };
                let Some(name) = name.filter(|name| *name != "__init__") else {
                    continue;
                };
                if is_package && deep {
                    queue.push((format!("{folder}/{entry}"), format!("{prefix}{name}.")));
                }
                let row = [
                    self.unknown(),
                    Value::text(format!("{prefix}{name}")),
                    Value::Bool(is_package),
                ];
                rows.push(self.sequence(Shape::Tuple, row));
            }
        }
        Ok(Some(rows))
    }

    pub(super) fn path_attribute(&mut self, text: &str, name: &str) -> Option<Value> {
        Some(match name {
            "parent" => path(directory(text)),
            "name" => Value::text(file_name(text)),
            "stem" => Value::text(split_extension(file_name(text)).0),
            "suffix" => Value::text(split_extension(text).1),
            "parts" => {
                let root = text.starts_with('/').then_some("/");
                let parts = root
                    .into_iter()
                    .chain(text.split('/').filter(|part| !matches!(*part, "" | ".")));
                self.sequence(Shape::Tuple, parts.map(Value::text))
            }
            "parents" => {
                let parents = std::iter::successors(Some(text), |text| {
                    (!matches!(*text, "" | "/")).then(|| directory(text))
                });
                self.sequence(Shape::Tuple, parents.skip(1).map(path))
            }
            _ => return None,
        })
    }

    pub(super) fn path_method(&mut self, text: &str, name: &str, arguments: &Arguments) -> Outcome {
        let this = Value::Path(text.into());
        let value = match (name, arguments.positional.first().and_then(Value::as_path)) {
            ("resolve" | "absolute", _) => Some(path(&absolute(text))),
            ("as_posix", _) => Some(Value::text(text)),
            ("joinpath", _) => {
                joined(&arguments.clone().after(this).positional).map(|text| path(&text))
            }
            ("with_suffix", Some(suffix)) => {
                Some(path(&format!("{}{suffix}", split_extension(text).0)))
            }
            ("with_name", Some(name)) => Some(path(&tree::join(directory(text), name))),
            ("relative_to", Some(start)) => below(text, &normalize(start)).map(path),
            ("is_relative_to", Some(start)) => {
                Some(Value::Bool(below(text, &normalize(start)).is_some()))
            }
            ("exists", _) => self.exists(&this).map(Value::Bool),
            ("is_dir" | "is_file", _) => Some(self.is_kind(&this, name == "is_dir")),
            ("open", _) => Some(self.open(&arguments.clone().after(this))?),
            ("read_text", _) => {
                self.note_read(&this);
                self.read(&this)
            }
            ("iterdir" | "glob" | "rglob", pattern) if pattern.is_some() || name == "iterdir" => {
                let depth = if name == "rglob" { "**/" } else { "" };
                let paths = self.glob(&format!("{text}/{depth}{}", pattern.unwrap_or("*")))?;
                paths.map(|paths| self.sequence(Shape::List, paths.iter().map(|text| path(text))))
            }
            _ => Some(self.escape(&Arguments::of([this]))?),
        };
        Ok(self.or_unknown(value))
    }
}
