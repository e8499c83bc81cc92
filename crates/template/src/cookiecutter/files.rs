//! Which files Cookiecutter renders, and which it copies.

use globset::{GlobBuilder, GlobSetBuilder};
use jigworks_harness::{Diagnostic, Result};

use crate::SourceFile;
use crate::foreign::{Loading, Options, Shelf, join};

/// Formats that may happen to be text, and whose braces are then not Jinja's.
const BINARY: &str = "3ds bin blend com dae db dbf dll doc dwf dwg dxb exe fbx fit fits fw img iso mat \
    o pak pdf raw rom sav shp shx sqlite sqlite3 step stl stp tar vmdk";

pub(super) fn project_folder(
    loading: &Loading<'_>,
    top: &str,
    options: &Options,
) -> Result<String> {
    let (opening, closing) = &options.syntax.variable;
    let mut folders = loading
        .shelf
        .below(top)
        .filter_map(|path| Some(path[join(top, "").len()..].split_once('/')?.0));
    let found = folders.find(|name| {
        ["cookiecutter", opening, closing]
            .iter()
            .all(|part| name.contains(part))
    });
    found.map(str::to_owned).ok_or_else(|| {
        Diagnostic::error(
            "tpl::resolve::missing_root",
            format!(
                "the template has no project folder at {}",
                loading.source.revision
            ),
        )
        .with_help(format!(
            "put the files to render in a folder such as `{opening}cookiecutter.name{closing}`"
        ))
    })
}

fn is_text(file: &SourceFile) -> bool {
    let extension = file
        .name
        .rsplit_once('.')
        .map_or("", |(_, extension)| extension);
    let is_listed = BINARY
        .split(' ')
        .any(|listed| listed.eq_ignore_ascii_case(extension));
    str::from_utf8(&file.bytes)
        .is_ok_and(|text| !text.contains('\0') && (!is_listed || text.contains("cookiecutter.")))
}

/// `copied` are patterns in which `*` crosses `/`. The names within a folder that matches stay too.
pub(super) fn read(
    shelf: &Shelf,
    root: &str,
    copied: &[String],
    options: &Options,
) -> Result<Vec<SourceFile>> {
    let mut patterns = GlobSetBuilder::new();
    for pattern in copied {
        let mut plain = pattern.replace('{', "[{]").replace('}', "[}]");
        while plain.contains("**") {
            plain = plain.replace("**", "*");
        }
        GlobBuilder::new(&plain)
            .backslash_escape(false)
            .build()
            .map(|glob| patterns.add(glob))
            .ok();
    }
    let patterns = patterns.build().unwrap_or_default();
    let mut files =
        shelf.source_files(&shelf.list(root, &|_| true, |is_folder| is_folder)?, root)?;
    for file in &mut files {
        let mut paths = file
            .name
            .match_indices('/')
            .map(|(end, _)| &file.name[..end])
            .chain([&*file.name]);
        match paths.position(|path| patterns.is_match(path)) {
            Some(depth) => file.templated_names = depth + 1,
            None if is_text(file) => {
                file.is_templated = options.line_end.is_some()
                    || !options
                        .syntax
                        .is_plain(&String::from_utf8_lossy(&file.bytes));
            }
            None => {}
        }
    }
    Ok(files)
}
