//! Writing objects as Git stores them: loose, or as a pack with its index.
//!
//! Git would inflate and hash each object again, on one core, which doubles the time of an `init`.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};
use jigworks_harness::platform;
use rayon::prelude::*;

use crate::object::{Hash, Kind};

/// Objects for one encoder: making one costs more than a small file does.
const BATCH: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct Object<'a> {
    pub id: &'a str,
    pub kind: Kind,
    pub bytes: &'a [u8],
}

/// Each object compressed, after the head that `head` gives it.
fn compress(
    objects: &[Object<'_>],
    head: impl Fn(&Object<'_>) -> String + Sync,
) -> io::Result<Vec<Vec<u8>>> {
    let batches = objects.par_chunks(BATCH).map(|objects| {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        let one = |object: &Object<'_>| {
            encoder.write_all(head(object).as_bytes())?;
            encoder.write_all(object.bytes)?;
            encoder.reset(Vec::new())
        };
        objects.iter().map(one).collect::<io::Result<Vec<_>>>()
    });
    Ok(batches
        .collect::<io::Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect())
}

/// `folder` is the repository's `objects`.
pub(crate) fn loose(folder: &Path, objects: &[Object<'_>]) -> io::Result<()> {
    let contents = compress(objects, |object| object.kind.header(object.bytes.len()))?;
    objects
        .par_iter()
        .zip(contents)
        .with_min_len(8)
        .try_for_each(|(object, bytes)| {
            let (first, rest) = object.id.split_at(2);
            put(&folder.join(first), rest, &bytes, false)
        })
}

/// Appears whole or not at all. Git itself syncs packs, and not loose objects.
fn put(folder: &Path, name: &str, bytes: &[u8], syncs: bool) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    // `git gc` clears away what has this prefix.
    let mut file = tempfile::Builder::new()
        .prefix("tmp_obj_")
        .make_in(folder, |path| platform::create(path, false))?;
    file.write_all(bytes)?;
    if syncs {
        file.as_file().sync_all()?;
    }
    let path = folder.join(name);
    match file.persist(&path) {
        Err(error) if !path.exists() => Err(error.error),
        _ => Ok(()),
    }
}

/// A pack without deltas.
pub(crate) struct Pack {
    hash: Hash,
    pub bytes: Vec<u8>,
    /// Each object's id, checksum and offset.
    entries: Vec<(Vec<u8>, u32, usize)>,
}

impl Pack {
    pub fn new(hash: Hash, objects: &[Object<'_>]) -> io::Result<Self> {
        let mut bytes = [&b"PACK\0\0\0\x02"[..], &number(objects.len())?].concat();
        let mut entries = Vec::new();
        for (object, compressed) in objects.iter().zip(compress(objects, |_| String::new())?) {
            let offset = bytes.len();
            bytes.extend(entry_header(object.kind, object.bytes.len()));
            bytes.extend(compressed);
            let mut checksum = Crc::new();
            checksum.update(&bytes[offset..]);
            entries.push((
                hex::decode(object.id).map_err(io::Error::other)?,
                checksum.sum(),
                offset,
            ));
        }
        bytes.extend(hash.digest(&[], &bytes));
        entries.sort_unstable();
        Ok(Self {
            hash,
            bytes,
            entries,
        })
    }

    /// Beyond this, offsets need a part of the index that only Git writes.
    pub fn is_small(&self) -> bool {
        i32::try_from(self.bytes.len()).is_ok()
    }

    /// The index comes last, since Git sees a pack by it.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let checksum = &self.bytes[self.bytes.len() - self.hash.length()..];
        let mut index = b"\xfftOc\0\0\0\x02".to_vec();
        for first in 0..=u8::MAX {
            index.extend(number(
                self.entries.partition_point(|(id, ..)| id[0] <= first),
            )?);
        }
        index.extend(self.entries.iter().flat_map(|(id, ..)| id));
        index.extend(
            self.entries
                .iter()
                .flat_map(|(_, checksum, _)| checksum.to_be_bytes()),
        );
        for (.., offset) in &self.entries {
            index.extend(number(*offset)?);
        }
        index.extend(checksum);
        index.extend(self.hash.digest(&[], &index));
        let (folder, name) = (folder.join("pack"), hex::encode(checksum));
        put(&folder, &format!("pack-{name}.pack"), &self.bytes, true)?;
        put(&folder, &format!("pack-{name}.idx"), &index, true)
    }
}

fn number(value: usize) -> io::Result<[u8; 4]> {
    u32::try_from(value)
        .map(u32::to_be_bytes)
        .map_err(io::Error::other)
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
