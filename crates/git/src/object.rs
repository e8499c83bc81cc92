//! Git's object formats: ids, commits and packs.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use rayon::prelude::*;
use sha1::{Digest, Sha1};
use sha2::Sha256;

/// The numbers are those of the pack format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Commit = 1,
    Tree = 2,
    Blob = 3,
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
        let name = match kind {
            Kind::Commit => "commit",
            Kind::Tree => "tree",
            Kind::Blob => "blob",
        };
        hex::encode(self.digest(format!("{name} {}\0", bytes.len()).as_bytes(), bytes))
    }

    fn digest(self, head: &[u8], body: &[u8]) -> Vec<u8> {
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

    /// A pack without deltas. Compressing on every core makes this several times quicker than `fast-import`.
    pub fn pack(self, objects: &[(Kind, &[u8])]) -> std::io::Result<Vec<u8>> {
        let count = u32::try_from(objects.len()).map_err(std::io::Error::other)?;
        let parts = objects.par_chunks(64).map(|objects| {
            // One encoder serves many objects: making one costs more than a small file does.
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
            let mut part = Vec::new();
            for (kind, bytes) in objects {
                part.extend(entry_header(*kind, bytes.len()));
                encoder.write_all(bytes)?;
                part.extend(encoder.reset(Vec::new())?);
            }
            Ok(part)
        });
        let mut pack = [&b"PACK\0\0\0\x02"[..], &count.to_be_bytes()].concat();
        for part in parts.collect::<std::io::Result<Vec<_>>>()? {
            pack.extend(part);
        }
        pack.extend(self.digest(&[], &pack));
        Ok(pack)
    }
}

/// The kind and four bits of the size, then seven bits a byte; a high bit means that more follows.
fn entry_header(kind: Kind, size: usize) -> Vec<u8> {
    let mut header = Vec::new();
    let (mut byte, mut rest) = ((kind as u8) << 4 | size.to_le_bytes()[0] & 0x0f, size >> 4);
    while rest > 0 {
        header.push(byte | 0x80);
        (byte, rest) = (rest.to_le_bytes()[0] & 0x7f, rest >> 7);
    }
    header.push(byte);
    header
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
