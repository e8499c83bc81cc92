//! Expected outputs: images are compared by their pixels, and all else by content.

use std::io::Cursor;

use image::{ImageFormat, Rgba, RgbaImage};
use jigworks_harness::files::FileRef;
use jigworks_harness::snapshot::{Damage, FOLDER, Store};
use jigworks_harness::{Mode, diff, text};

use super::Pass;
use super::outputs::{Produced, kind_of};
use crate::problem::{Fallible, OnDisk, Problem};
use crate::results::{Comparison, Likeness, OutputKind};

const DIFFERS: &str = "comfy::snapshot::differs";
const RECORD: &str = "run `comfy-test run --write`, look at tests/__snapshots__ and commit it";

/// How two files differ: in words, and as a picture or a diff.
#[derive(Debug, PartialEq, Eq)]
struct Difference {
    remark: String,
    shown: Option<(&'static str, Vec<u8>)>,
}

/// Compares with the workflow's snapshot, or records it. Gives the words for its step.
pub fn check(
    pass: &mut Pass<'_>,
    workflow: &str,
    produced: &[Produced],
    problems: &mut Vec<Problem>,
) -> Fallible<&'static str> {
    if produced.is_empty() {
        let problem = Problem::error(
            "comfy::snapshot::nothing_produced",
            "it is to have a snapshot, but produced nothing to compare",
        );
        problems.push(problem.help(
            "add a node that saves or previews its result, or take it off the `snapshot` list",
        ));
        return Ok("");
    }
    let store = Store::in_tests(&pass.job.folder.join("tests"));
    let folder = format!("tests/{FOLDER}/{workflow}");
    let (comparisons, found) = match recorded(&store, workflow) {
        Ok(Some(recorded)) => compare(pass, workflow, &recorded, produced)?,
        Ok(None) => (
            Vec::new(),
            vec![
                Problem::error(
                    "comfy::snapshot::not_recorded",
                    "its outputs were never recorded",
                )
                .help(RECORD),
            ],
        ),
        Err(damage) => {
            let problem = Problem::error(
                "comfy::snapshot::damaged",
                format!("its snapshot is damaged: {damage}"),
            );
            (
                Vec::new(),
                vec![problem.at(&pass.job.folder, &folder, None).help(RECORD)],
            )
        }
    };
    // What still matches is left alone, so that recording again changes nothing in Git.
    if !pass.job.request.write || found.is_empty() {
        problems.extend(found);
        pass.record(workflow, |record| record.comparisons = comparisons);
        return Ok(", snapshot compared");
    }
    let files: Vec<_> = produced
        .iter()
        .map(|file| FileRef {
            path: &file.output.name,
            mode: Mode::Regular,
            bytes: &file.bytes,
        })
        .collect();
    store.write(workflow, &files).on(folder.as_ref())?;
    pass.record(workflow, |record| {
        record.comparisons = produced
            .iter()
            .map(|file| outline(file, Likeness::Written))
            .collect();
    });
    Ok(", snapshot written")
}

type Recorded = Vec<(String, Vec<u8>)>;

fn recorded(store: &Store, workflow: &str) -> Result<Option<Recorded>, Damage> {
    let Some(snapshot) = store.open(workflow)? else {
        return Ok(None);
    };
    let files = snapshot
        .entries()
        .iter()
        .map(|entry| Ok((entry.path.clone(), snapshot.read(entry)?)));
    files.collect::<Result<_, _>>().map(Some)
}

fn outline(file: &Produced, status: Likeness) -> Comparison {
    let (name, kind, actual) = (
        file.output.name.clone(),
        file.output.kind,
        Some(file.output.path.clone()),
    );
    Comparison {
        name,
        kind,
        status,
        expected: None,
        actual,
        difference: None,
        remark: None,
    }
}

fn compare(
    pass: &Pass<'_>,
    workflow: &str,
    recorded: &Recorded,
    produced: &[Produced],
) -> Fallible<(Vec<Comparison>, Vec<Problem>)> {
    let (mut comparisons, mut problems) = (Vec::new(), Vec::new());
    let help = format!("if the change is meant, {RECORD}");
    for file in produced {
        let name = &file.output.name;
        let mut comparison = outline(file, Likeness::Unexpected);
        let mut problem = Some(Problem::error(
            DIFFERS,
            format!("produced {name}, which was not recorded"),
        ));
        if let Some((_, expected)) = recorded.iter().find(|(path, _)| path == name) {
            comparison.expected = Some(
                pass.output
                    .write(format!("expected/{workflow}/{name}"), expected)?,
            );
            (comparison.status, problem) = (Likeness::Same, None);
            if let Some(Difference { remark, shown }) =
                difference(expected, &file.bytes, pass.job.config.tolerance)
            {
                let mut differs =
                    Problem::error(DIFFERS, format!("{name} is not as recorded: {remark}"));
                if let Some((ending, bytes)) = shown {
                    differs = differs.detail(str::from_utf8(&bytes).unwrap_or_default());
                    comparison.difference = Some(
                        pass.output
                            .write(format!("differences/{workflow}/{name}.{ending}"), bytes)?,
                    );
                }
                (comparison.status, comparison.remark, problem) =
                    (Likeness::Different, Some(remark), Some(differs));
            }
        }
        problems.extend(problem.map(|mut problem| {
            problem.about.node_type.clone_from(&file.output.node_type);
            problem.about.node_id.clone_from(&file.output.node_id);
            problem.value(name).help(&help)
        }));
        comparisons.push(comparison);
    }
    for (name, bytes) in recorded
        .iter()
        .filter(|(name, _)| !produced.iter().any(|file| file.output.name == *name))
    {
        let expected = Some(
            pass.output
                .write(format!("expected/{workflow}/{name}"), bytes)?,
        );
        let (kind, status) = (kind_of(bytes), Likeness::Missing);
        comparisons.push(Comparison {
            name: name.clone(),
            kind,
            status,
            expected,
            actual: None,
            difference: None,
            remark: None,
        });
        problems.push(
            Problem::error(DIFFERS, format!("{name} was recorded, but not produced"))
                .value(name)
                .help(&help),
        );
    }
    Ok((comparisons, problems))
}

fn difference(expected: &[u8], actual: &[u8], tolerance: u8) -> Option<Difference> {
    if expected == actual {
        return None;
    }
    match (kind_of(expected), kind_of(actual)) {
        (OutputKind::Image, OutputKind::Image) => pixel_difference(expected, actual, tolerance),
        (OutputKind::Text, OutputKind::Text) => {
            // Python writes CRLF on Windows, and one snapshot serves every lane.
            let [old, new] = [expected, actual]
                .map(|bytes| String::from_utf8_lossy(bytes).replace("\r\n", "\n"));
            let shown = Some((
                "diff",
                diff::unified(&old, &new, ["recorded", "produced"]).into_bytes(),
            ));
            (old != new).then(|| Difference {
                remark: "the text differs".to_owned(),
                shown,
            })
        }
        _ => Some(Difference {
            remark: format!(
                "the content differs ({} bytes, and {} recorded)",
                actual.len(),
                expected.len()
            ),
            shown: None,
        }),
    }
}

fn pixel_difference(expected: &[u8], actual: &[u8], tolerance: u8) -> Option<Difference> {
    let in_words = |remark| {
        Some(Difference {
            remark,
            shown: None,
        })
    };
    let (old, new) = match [expected, actual].map(image::load_from_memory) {
        [Ok(old), Ok(new)] => (old.into_rgba16(), new.into_rgba16()),
        [Err(error), _] | [_, Err(error)] => {
            return in_words(format!("an image cannot be read: {error}"));
        }
    };
    if old.dimensions() != new.dimensions() {
        return in_words(format!(
            "it is {}x{}, not {}x{}",
            new.width(),
            new.height(),
            old.width(),
            old.height()
        ));
    }
    let (mut count, mut largest, mut first) = (0, 0, None);
    let marked = RgbaImage::from_fn(old.width(), old.height(), |x, y| {
        let (was, is) = (old.get_pixel(x, y).0, new.get_pixel(x, y).0);
        let gap = was
            .iter()
            .zip(is)
            .map(|(was, is)| was.abs_diff(is))
            .max()
            .unwrap_or_default()
            .div_ceil(257);
        if gap <= tolerance.into() {
            let grey = was[1].to_be_bytes()[0] / 4 + 176;
            return Rgba([grey, grey, grey, 255]);
        }
        (count, largest, first) = (count + 1, largest.max(gap), first.or(Some((x, y))));
        Rgba([230, 20, 60, 255])
    });
    let (x, y) = first?;
    let mut picture = Cursor::new(Vec::new());
    let shown = marked
        .write_to(&mut picture, ImageFormat::Png)
        .ok()
        .map(|()| ("png", picture.into_inner()));
    let remark = format!(
        "{} of {} changed by up to {largest} of 255 (tolerance {tolerance}), first at {x},{y}",
        text::count(count, "pixel"),
        old.pixels().len()
    );
    Some(Difference { remark, shown })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn png(width: u32, pixel: [u8; 4], trailer: &[u8]) -> Vec<u8> {
        let mut image = RgbaImage::new(width, 2);
        image.put_pixel(1, 1, Rgba(pixel));
        let mut bytes = Cursor::new(Vec::new());
        image.write_to(&mut bytes, ImageFormat::Png).unwrap();
        [&bytes.into_inner()[..], trailer].concat()
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn one_channel_of_one_pixel_decides(old: u8, new: u8, tolerance: u8, channel in 0..4usize) {
            let with = |value| std::array::from_fn(|index| if index == channel { value } else { 9 });
            let found = difference(&png(2, with(old), b""), &png(2, with(new), b"other metadata"), tolerance);
            prop_assert_eq!(found.is_some(), old.abs_diff(new) > tolerance);
            let words = format!("1 pixel of 4 changed by up to {} of 255", old.abs_diff(new));
            prop_assert!(found.is_none_or(|found| found.remark.starts_with(&words) && found.remark.ends_with("1,1")));
        }
    }

    #[test]
    fn sizes_text_and_other_files_ignore_the_tolerance() {
        assert_eq!(
            difference(&png(2, [0; 4], b""), &png(3, [0; 4], b""), 255)
                .unwrap()
                .remark,
            "it is 3x2, not 2x2"
        );
        assert_eq!(difference(b"a\n", b"a\r\n", 0), None);
        assert!(
            difference(b"a\n", b"b\n", 255).is_some() && difference(b"\0a", b"\0b", 255).is_some()
        );
    }
}
