//! A repository's objects: read through one `cat-file`, made in memory, and written together.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jigworks_harness::{Diagnostic, OrDiagnostic, Result};

use crate::command::BACKEND;
use crate::object::{Hash, Kind};
use crate::write::{self, Object, Pack};
use crate::{Commit, Config, Repository};

/// Git's own `fetch.unpackLimit`: fewer objects than this are stored loose.
const FEWEST_PACKED: usize = 100;

const SPECIAL_SETTINGS: [&str; 4] = [
    "core.sharedRepository",
    "core.fsync",
    "core.fsyncObjectFiles",
    "extensions.compatObjectFormat",
];

type Bytes = Arc<Vec<u8>>;

/// What is made here stays in memory until [`Store::save`], so a dry run writes nothing.
#[derive(Debug)]
pub struct Store {
    pub(crate) repository: Repository,
    pub(crate) hash: Hash,
    /// No setting asks for more than the ordinary files. Otherwise Git does the writing.
    is_plain: bool,
    reader: Mutex<Reader>,
    memory: Mutex<Memory>,
}

#[derive(Debug, Default)]
pub(crate) struct Memory {
    pub made: HashMap<String, (Kind, Bytes)>,
    /// Ids that the repository is known to have, with all that they lead to.
    pub stored: HashSet<String>,
}

#[derive(Debug)]
struct Reader {
    child: Child,
    /// `None` only while it is dropped.
    questions: Option<ChildStdin>,
    answers: BufReader<ChildStdout>,
}

impl Store {
    pub fn open(repository: &Repository, config: &Config) -> Result<Self> {
        let streams = [Stdio::piped(), Stdio::piped(), Stdio::null()];
        let mut child = repository.git(["cat-file", "--batch"]).spawn(streams)?;
        let answers = (child.stdout.take().map(BufReader::new))
            .ok_or_else(|| Diagnostic::error(BACKEND, "`git cat-file` has no output"))?;
        Ok(Self {
            repository: repository.clone(),
            hash: if config.get("extensions.objectformat") == Some("sha256") {
                Hash::Sha256
            } else {
                Hash::Sha1
            },
            is_plain: SPECIAL_SETTINGS.iter().all(|key| config.get(key).is_none()),
            reader: Mutex::new(Reader {
                questions: child.stdin.take(),
                answers,
                child,
            }),
            memory: Mutex::default(),
        })
    }

    /// The id that stands for no object.
    pub fn null_id(&self) -> String {
        "00".repeat(self.hash.length())
    }

    pub fn empty_tree(&self) -> String {
        self.add(Kind::Tree, Arc::default())
    }

    /// The commit that an id or a full ref name leads to, if there is one.
    pub fn commit(&self, name: &str) -> Result<Option<Commit>> {
        let found = self.ask(&format!("{name}^{{commit}}"))?;
        let commit = found.map(|(id, bytes)| Commit::parse(id, &bytes));
        self.memory()
            .stored
            .extend(commit.iter().map(|commit| commit.tree.clone()));
        Ok(commit)
    }

    /// The content of an object that has to exist.
    pub fn read(&self, id: &str) -> Result<Bytes> {
        if let Some((_, bytes)) = self.memory().made.get(id) {
            return Ok(Arc::clone(bytes));
        }
        let (_, bytes) = self.ask(id)?.ok_or_else(|| self.repository.missing(id))?;
        Ok(Arc::new(bytes))
    }

    pub fn add_blob(&self, bytes: impl Into<Bytes>) -> String {
        self.add(Kind::Blob, bytes.into())
    }

    pub(crate) fn add(&self, kind: Kind, bytes: Bytes) -> String {
        let id = self.hash.id(kind, &bytes);
        self.memory().made.insert(id.clone(), (kind, bytes));
        id
    }

    /// Writes these objects, and what they lead to, unless the repository is known to have them.
    pub fn save(&self, ids: &[&str]) -> Result<()> {
        let mut pending: Vec<String> = ids.iter().map(|&id| id.to_owned()).collect();
        let (mut objects, mut seen) = (Vec::new(), HashSet::new());
        let mut memory = self.memory();
        while let Some(id) = pending.pop() {
            let Some((kind, bytes)) = memory.made.get(&id) else {
                continue;
            };
            if memory.stored.contains(&id) || !seen.insert(id.clone()) {
                continue;
            }
            if *kind == Kind::Tree {
                pending.extend(self.parse_tree(bytes).into_values().map(|item| item.id));
            }
            objects.push((id, *kind, Arc::clone(bytes)));
        }
        memory.stored.extend(seen);
        drop(memory);
        let objects = objects.iter().map(|(id, kind, bytes)| Object {
            id,
            kind: *kind,
            bytes,
        });
        self.write(&objects.collect::<Vec<_>>())
    }

    fn write(&self, objects: &[Object<'_>]) -> Result<()> {
        let folder = self.repository.common_dir().join("objects");
        let doing = || format!("cannot write to {}", folder.display());
        if objects.is_empty() || (self.is_plain && objects.len() < FEWEST_PACKED) {
            return write::loose(&folder, objects).or_diagnostic(BACKEND, doing);
        }
        let pack = Pack::new(self.hash, objects).or_diagnostic(BACKEND, doing)?;
        if self.is_plain && pack.is_small() {
            return pack.write(&folder).or_diagnostic(BACKEND, doing);
        }
        self.repository
            .git(["unpack-objects", "-q"])
            .input(pack.bytes)
            .run()
            .map(drop)
    }

    pub(crate) fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ask(&self, name: &str) -> Result<Option<(String, Vec<u8>)>> {
        if name.contains(char::is_control) {
            return Ok(None);
        }
        let mut reader = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        (reader
            .ask(name)
            .or_diagnostic(BACKEND, || format!("Git cannot read {name}")))
        .map_err(|error| {
            error.with_help("run `git fsck`; a partial clone also needs its remote to be reachable")
        })
    }
}

impl Reader {
    fn ask(&mut self, name: &str) -> io::Result<Option<(String, Vec<u8>)>> {
        if let Some(questions) = &mut self.questions {
            questions.write_all(format!("{name}\n").as_bytes())?;
        }
        let mut header = String::new();
        if self.answers.read_line(&mut header)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut words = header.split_whitespace();
        let (Some(id), Some(Ok(size))) = (words.next(), words.next_back().map(str::parse::<usize>))
        else {
            return Ok(None);
        };
        let mut bytes = vec![0; size + 1];
        self.answers.read_exact(&mut bytes)?;
        bytes.pop();
        Ok(Some((id.to_owned(), bytes)))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.questions = None;
        self.child.wait().ok();
    }
}

impl Repository {
    pub(crate) fn missing(&self, id: &str) -> Diagnostic {
        Diagnostic::error(
            BACKEND,
            format!("the object {id} is missing from {}", self.top.display()),
        )
        .with_help("run `git fsck` there, or clone it again")
    }
}
