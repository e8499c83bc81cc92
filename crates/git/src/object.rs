//! Git's object formats: ids and commits.

use sha1::{Digest, Sha1};
use sha2::Sha256;

/// The numbers are those of the pack format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Commit = 1,
    Tree = 2,
    Blob = 3,
}

impl Kind {
    /// What comes before an object's content, in its id and in a loose file.
    pub fn header(self, size: usize) -> String {
        let name = match self {
            Self::Commit => "commit",
            Self::Tree => "tree",
            Self::Blob => "blob",
        };
        format!("{name} {size}\0")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hash {
    Sha1,
    Sha256,
}

impl Hash {
    pub fn of_id(id: &str) -> Self {
        if id.len() == 40 {
            Self::Sha1
        } else {
            Self::Sha256
        }
    }

    /// Bytes in an id.
    pub fn length(self) -> usize {
        match self {
            Self::Sha1 => 20,
            Self::Sha256 => 32,
        }
    }

    pub fn id(self, kind: Kind, bytes: &[u8]) -> String {
        hex::encode(self.digest(kind.header(bytes.len()).as_bytes(), bytes))
    }

    pub fn digest(self, head: &[u8], body: &[u8]) -> Vec<u8> {
        match self {
            Self::Sha1 => Sha1::new()
                .chain_update(head)
                .chain_update(body)
                .finalize()
                .to_vec(),
            Self::Sha256 => Sha256::new()
                .chain_update(head)
                .chain_update(body)
                .finalize()
                .to_vec(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub id: String,
    pub tree: String,
    pub parents: Vec<String>,
    pub message: String,
}

impl Commit {
    pub(crate) fn parse(id: String, bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let (head, message) = text.split_once("\n\n").unwrap_or((&text, ""));
        let field = |name| {
            head.lines()
                .filter_map(move |line| line.strip_prefix(name))
                .map(str::to_owned)
        };
        Self {
            id,
            tree: field("tree ").next().unwrap_or_default(),
            parents: field("parent ").collect(),
            message: message.to_owned(),
        }
    }
}
