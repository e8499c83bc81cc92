use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn file<'a>(path: &'a str, bytes: &'a [u8]) -> FileRef<'a> {
    FileRef {
        path,
        mode: Mode::Regular,
        bytes,
    }
}

fn recorded(files: &[FileRef<'_>]) -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::in_tests(folder.path());
    store.write("case", files).unwrap();
    (folder, store)
}

fn compare(store: &Store, files: &[FileRef<'_>]) -> Result<Vec<Change>, Damage> {
    store.open("case")?.unwrap().compare(files)
}

#[test]
fn reports_each_kind_of_change() {
    let (_folder, store) = recorded(&[file("a", b"1\n"), file("b", b""), file("c", b"")]);
    let executable = FileRef {
        mode: Mode::Executable,
        ..file("c", b"")
    };
    let changes = compare(&store, &[file("a", b"2\n"), executable, file("d", b"")]).unwrap();
    let kinds: Vec<_> = changes
        .iter()
        .map(|change| (change.kind, change.mode_only))
        .collect();
    let modified = ChangeKind::Modified;
    let expected = [
        (modified, false),
        (ChangeKind::Deleted, false),
        (modified, true),
        (ChangeKind::Added, false),
    ];
    assert_eq!(kinds, expected);
    assert!(changes[0].patch.as_ref().unwrap().ends_with("-1\n+2\n"));
}

#[test]
fn survives_what_git_does_but_still_sees_a_change_of_line_ends() {
    let files = [
        file(".gitignore", b"out/\n"),
        file("a", b"1\n2\n"),
        file("out/b", b"\0"),
    ];
    let (_folder, store) = recorded(&files);
    fs::write(store.folder.join("case/files/a"), "1\r\n2\r\n").unwrap();
    fs::remove_dir_all(store.folder.join("case/files/out")).unwrap();
    assert_eq!(compare(&store, &files), Ok(Vec::new()));
    let changed = [files[0], file("a", b"1\r\n2\r\n"), file("out/b", b"\x01")];
    assert_eq!(compare(&store, &changed).unwrap().len(), 2);
}

#[test]
fn an_edited_missing_or_extra_file_is_damage_that_writing_repairs() {
    let files = [file("a", b"1\n")];
    let (_folder, store) = recorded(&files);
    let path = |name| store.folder.join("case/files").join(name);
    let damages: [&dyn Fn() -> io::Result<()>; 3] = [
        &|| fs::write(path("a"), "2\n"),
        &|| fs::remove_file(path("a")),
        &|| fs::write(path("b"), ""),
    ];
    for damage in damages {
        damage().unwrap();
        assert!(compare(&store, &files).is_err());
        store.write("case", &files).unwrap();
        assert_eq!(compare(&store, &files), Ok(Vec::new()));
    }
    assert_eq!(store.names(), ["case"]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 64, ..Config::default() })]

    #[test]
    fn only_the_recorded_files_compare_equal(
        old in prop::collection::btree_map("[ab#][ é]?c", "[x\r\n\0]{0,4}", 0..3),
        new in prop::collection::btree_map("[ab#][ é]?c", "[x\r\n\0]{0,4}", 0..3),
    ) {
        let [old_files, new_files] = [&old, &new].map(|map| {
            map.iter().map(|(path, text)| file(path, text.as_bytes())).collect::<Vec<_>>()
        });
        let (_folder, store) = recorded(&old_files);
        prop_assert_eq!(compare(&store, &old_files), Ok(Vec::new()));
        prop_assert_eq!(compare(&store, &new_files).unwrap().is_empty(), old == new);
    }
}
