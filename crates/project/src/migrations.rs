//! The migrations that an update crosses, and their moves.

use std::collections::BTreeSet;

use globset::Glob;
use jigworks_git::Store;
use jigworks_harness::{Diagnostic, Result};
use jigworks_template::{Context, Migration, Move, Source};

use crate::{Crossing, Made, Origin, Rendered};

#[derive(Clone, Debug)]
pub struct Crossed {
    pub crossing: Crossing,
    pub message: Option<String>,
}

/// Those that the template has gained since a rendering.
pub(crate) fn crossed(context: &Context, since: &Origin) -> Result<Vec<Crossed>> {
    let template = context.template();
    if Migration::entries(&template.source().tree).next().is_none() {
        return Ok(Vec::new());
    }
    let known = match since.answers {
        Some(_) => since.migrations.clone(),
        None => paths_at(template.source(), since)?.ok_or_else(|| {
            let message = format!(
                "the template no longer has {}, so its new migrations cannot be told",
                since.revision()
            );
            Diagnostic::error("tpl::ops::missing_template_revision", message)
                .with_help("restore that commit in the template, or fetch its whole history")
        })?,
    };
    let migrations = template.migrations(|path| !known.iter().any(|known| known == path))?;
    let describe = |migration: Migration| {
        let message = context.migration_message(&migration)?;
        Ok(Crossed {
            crossing: Crossing {
                path: migration.path,
                moves: migration.moves,
            },
            message,
        })
    };
    migrations.into_iter().map(describe).collect()
}

/// The template's files when a rendering was made. `None` if that commit is gone.
fn paths_at(source: &Source, origin: &Origin) -> Result<Option<Vec<String>>> {
    let Some((repository, commit)) = source.repository.as_ref().zip(origin.commit.as_ref()) else {
        return Ok(Some(Vec::new()));
    };
    let output = repository
        .git([
            "ls-tree",
            "-r",
            "-z",
            "--name-only",
            &format!("{commit}:{}", repository.prefix),
        ])
        .output()?;
    Ok(output.succeeded().then(|| output.items()))
}

/// A rendering and the project that took it, after the moves. A file that is not there to be moved,
/// or whose new place the project already uses, is left to Git's merge.
pub(crate) fn moved(
    store: &Store,
    trees: [&str; 2],
    migrations: &[Crossing],
) -> Result<[String; 2]> {
    let mut trees = trees.map(str::to_owned);
    for Move { from, to } in migrations.iter().flat_map(|migration| &migration.moves) {
        let is_free = store.at(&trees[0], to)?.is_none() && store.at(&trees[1], to)?.is_none();
        if is_free && store.at(&trees[0], from)?.is_some() {
            for tree in &mut trees {
                let item = store.at(tree, from)?;
                *tree = store.edit(&store.edit(tree, [(from, None)])?, [(to, item)])?;
            }
        }
    }
    Ok(trees)
}

/// Refuses a move that can only be the author's slip. A file that these answers never gave is no slip.
pub(crate) fn check_moves(store: &Store, base: &Rendered, made: &Made) -> Result<()> {
    let mut tree = base.tree.clone();
    for Crossing { path, moves } in &made.rendered.migrations {
        for Move { from, to } in moves {
            let error = |code, message| {
                Err(Diagnostic::error(code, message)
                    .in_file(path)
                    .with_help("correct this migration in the template"))
            };
            match store.at(&tree, from)? {
                Some(_) if store.at(&tree, to)?.is_some() => {
                    return error(
                        "tpl::migration::move_target_exists",
                        format!("`{from}` cannot move to `{to}`, which the rendering already has"),
                    );
                }
                Some(item) => {
                    tree = store.edit(&store.edit(&tree, [(from, None)])?, [(to, Some(item))])?;
                }
                None if could_render(from, &base.origin, made)? => {}
                None => {
                    return error(
                        "tpl::migration::move_source_missing",
                        format!("the template never rendered a `{from}` to move"),
                    );
                }
            }
        }
    }
    Ok(())
}

/// Whether any file that the template has had since a rendering could have been given this name.
fn could_render(path: &str, since: &Origin, made: &Made) -> Result<bool> {
    let (source, origin) = (made.context.template().source(), &made.rendered.origin);
    let has_others = [since, origin]
        .iter()
        .any(|origin| !origin.extends.is_empty() || !origin.composed.is_empty() || origin.dirty);
    let (Some(repository), Some(old), Some(new), Some(mut paths), false) = (
        &source.repository,
        &since.commit,
        &origin.commit,
        paths_at(source, since)?,
        has_others,
    ) else {
        return Ok(true);
    };
    let log = repository.git([
        "log",
        "-z",
        "--format=",
        "--name-only",
        "--no-renames",
        &format!("{old}..{new}"),
        "--",
    ]);
    paths.extend(log.run()?.items());
    let name = path.rsplit('/').next().unwrap_or(path);
    let names: BTreeSet<_> = paths
        .iter()
        .filter_map(|path| path.rsplit('/').next())
        .collect();
    Ok(names
        .into_iter()
        .any(|source| could_become(source.trim_end_matches(".jinja"), name)))
}

/// Takes each tag for any text, and the text of a choice between names for any name.
fn could_become(source: &str, name: &str) -> bool {
    if !source.contains('{') || source.contains("else") || source.contains("elif") {
        return source == name || source.contains('{');
    }
    let texts = source
        .split('{')
        .map(|part| globset::escape(part.rsplit('}').next().unwrap_or_default()));
    let pattern = texts
        .filter(|text| !text.is_empty())
        .collect::<Vec<_>>()
        .join("*");
    Glob::new(&format!("*{pattern}*").replace("**", "*"))
        .map_or(true, |glob| glob.compile_matcher().is_match(name))
}
