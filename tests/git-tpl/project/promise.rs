//! Whatever a team does to its history, an update is the three-way merge of the two renderings.
//!
//! The model knows what each step took, since it gave the commands. Its renderings come from string
//! replacement, and its merge is a plain `git merge` of three snapshots in a repository of their own.

use std::collections::BTreeMap;
use std::fs;

use jigworks_harness::files;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::fixture::{Fixture, MANIFEST};

type Files = BTreeMap<String, String>;

#[derive(Clone, Debug)]
enum Edit {
    Line(usize, usize),
    Remove(usize),
    Rename(usize),
    Add,
}

/// What becomes of the branch that an update was merged on.
#[derive(Clone, Copy, Debug)]
enum Landing {
    Merge,
    Squash,
    Rebase,
    RebaseThenSquash,
    Revert,
    Abandon,
    /// A plain `git merge` of the ref, which records nothing.
    Unrecorded,
}

#[derive(Clone, Debug)]
enum Step {
    Template(Edit),
    /// The template goes back to its previous files.
    TemplateReverts,
    User(Edit),
    Clone(&'static str),
    Update(Landing, Option<u8>),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    use Landing::{Abandon, Merge, Rebase, RebaseThenSquash, Revert, Squash, Unrecorded};
    let edit = || {
        prop_oneof![
            6 => (0..9usize, 0..12usize).prop_map(|(file, line)| Edit::Line(file, line)),
            1 => (0..9usize).prop_map(Edit::Remove),
            1 => (0..9usize).prop_map(Edit::Rename),
            1 => Just(Edit::Add),
        ]
    };
    let landing = prop::sample::select(vec![
        Merge,
        Squash,
        Rebase,
        RebaseThenSquash,
        Revert,
        Abandon,
        Unrecorded,
    ]);
    let round = (
        prop_oneof![5 => edit().prop_map(Step::Template), 1 => Just(Step::TemplateReverts)],
        prop::option::weighted(0.7, edit().prop_map(Step::User)),
        prop::option::weighted(
            0.4,
            prop::sample::select(vec!["", "--depth=1", "--filter=blob:none"]).prop_map(Step::Clone),
        ),
        prop::option::weighted(
            0.9,
            (landing, prop::option::weighted(0.2, 0..2u8))
                .prop_map(|(landing, name)| Step::Update(landing, name)),
        ),
    );
    let rounds = prop::collection::vec(round, 2..7);
    rounds.prop_map(|rounds| {
        rounds
            .into_iter()
            .flat_map(|(first, second, third, last)| [Some(first), second, third, last])
            .flatten()
            .collect()
    })
}

struct World {
    fixture: Fixture,
    /// The clone in use.
    project: String,
    templates: Vec<Files>,
    name: String,
    taken: Files,
    /// Makes each new line and file unlike any other.
    serial: usize,
    is_unrecorded: bool,
}

impl World {
    fn new() -> Self {
        let mut world = Self {
            fixture: Fixture::empty(),
            project: "p".into(),
            templates: Vec::new(),
            name: "demo".into(),
            taken: Files::new(),
            serial: 0,
            is_unrecorded: false,
        };
        let files = (0..3).fold(Files::new(), |files, _| world.edited(files, &Edit::Add));
        world.fixture.write("t/template.toml", MANIFEST);
        world.publish(files);
        world.fixture.change("p/own", "own\n");
        world.fixture.init();
        world.taken = world.rendering("demo");
        world
    }

    fn edited(&mut self, mut files: Files, edit: &Edit) -> Files {
        self.serial += 1;
        let serial = self.serial;
        let paths: Vec<_> = files.keys().cloned().collect();
        let path = |index: &usize| &paths[index % paths.len()];
        match edit {
            Edit::Line(file, line) => {
                let mut lines: Vec<_> = files[path(file)]
                    .lines()
                    .map(|line| format!("{line}\n"))
                    .collect();
                let index = line % lines.len();
                lines[index] = format!("edit {serial}\n");
                files.insert(path(file).clone(), lines.concat());
            }
            Edit::Remove(file) if paths.len() > 1 => drop(files.remove(path(file))),
            Edit::Rename(file) => {
                let text = files.remove(path(file)).unwrap();
                files.insert(format!("f{serial}"), text);
            }
            Edit::Add | Edit::Remove(_) => {
                let lines: Vec<_> = (1..12)
                    .map(|line| format!("line {line} of file {serial}\n"))
                    .collect();
                files.insert(
                    format!("f{serial}"),
                    format!("{serial} {{{{ name }}}}\n{}", lines.concat()),
                );
            }
        }
        files
    }

    fn publish(&mut self, files: Files) {
        let sources = files
            .iter()
            .map(|(path, text)| (format!("{path}.jinja"), text.clone()));
        self.put("t/template", &sources.collect());
        self.fixture.commit("t");
        self.templates.push(files);
    }

    fn rendering(&self, name: &str) -> Files {
        let files = self.templates.last().unwrap().iter();
        files
            .map(|(path, text)| (path.clone(), text.replace("{{ name }}", name)))
            .collect()
    }

    fn get(&self, folder: &str) -> Files {
        let names = fs::read_dir(self.fixture.path(folder))
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names
            .filter(|name| !name.starts_with('.'))
            .map(|name| (name.clone(), self.fixture.read(format!("{folder}/{name}"))))
            .collect()
    }

    fn put(&self, folder: &str, files: &Files) {
        for name in self.get(folder).keys() {
            fs::remove_file(self.fixture.path(folder).join(name)).unwrap();
        }
        for (name, text) in files {
            self.fixture.write(format!("{folder}/{name}"), text);
        }
    }

    /// The merged files and the conflicted paths, by plain Git.
    fn expected(&self, theirs: &Files) -> (Files, Vec<String>) {
        let fixture = &self.fixture;
        fs::remove_dir_all(fixture.path("model")).ok();
        let commit = |files: &Files| {
            self.put("model", files);
            fixture.commit("model")
        };
        let base = commit(&self.taken);
        let theirs = commit(theirs);
        fixture.git("model", &format!("reset -q --hard {base}"));
        commit(&self.get(&self.project));
        fixture.try_git("model", &format!("merge {theirs}"));
        self.outcome("model")
    }

    fn outcome(&self, folder: &str) -> (Files, Vec<String>) {
        let conflicts: Vec<_> = self
            .fixture
            .git(folder, "diff --name-only --diff-filter=U")
            .lines()
            .map(str::to_owned)
            .collect();
        let mut files = self.get(folder);
        // The markers name each side differently.
        let is_marker = |line: &&str| line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>");
        for text in files.values_mut() {
            *text = text
                .split_inclusive('\n')
                .filter(|line| !is_marker(line))
                .collect();
        }
        (files, conflicts)
    }

    fn update(&mut self, landing: Landing, name: Option<u8>) {
        let project = self.project.clone();
        let git = |arguments: &str| self.fixture.git(&project, arguments);
        let name = name.map_or(self.name.clone(), |number| format!("name{number}"));
        let theirs = self.rendering(&name);
        let expected = self.expected(&theirs);
        let start = git("rev-parse HEAD");
        git("switch -q -C topic");
        let answer = if name == self.name {
            String::new()
        } else {
            format!("--answer name={name}")
        };
        self.fixture
            .tpl(&project, &format!("update --defaults {answer}"))
            .success();
        let is_plain = matches!(landing, Landing::Unrecorded)
            && answer.is_empty()
            && self.merges_plainly(&expected);
        if !is_plain {
            self.fixture
                .tpl(&project, "merge")
                .exits(i32::from(!expected.1.is_empty()));
            assert_eq!(self.outcome(&project), expected);
            self.put(&project, &expected.0);
            git("add -A");
            self.fixture.try_git(&project, "commit -qm resolved");
        }
        let is_new = git("rev-parse HEAD") != start;
        git("switch -q main");
        if self.land(if is_new { landing } else { Landing::Merge }, &expected.0) {
            self.is_unrecorded = if is_new && theirs != self.taken {
                is_plain
            } else {
                self.is_unrecorded || is_plain
            };
            (self.taken, self.name) = (theirs, name);
        }
    }

    /// Git's own base may be another; where that changes the result, the user would not go on.
    fn merges_plainly(&self, expected: &(Files, Vec<String>)) -> bool {
        let is_new = self.fixture.json(&self.project, "diff")["changes"] != serde_json::json!([]);
        let start = self.fixture.git(&self.project, "rev-parse HEAD");
        let is_merged = is_new
            && self
                .fixture
                .try_git(&self.project, "merge --no-edit refs/tpl/t")
                .code
                == Some(0);
        let is_right = is_merged && self.outcome(&self.project) == *expected;
        if !is_right {
            self.fixture
                .git(&self.project, &format!("reset -q --hard {start}"));
        }
        is_right
    }

    /// Brings `topic` to `main`, and gives whether its update stands.
    fn land(&self, landing: Landing, merged: &Files) -> bool {
        let (fixture, project) = (&self.fixture, &self.project);
        let git = |arguments: &str| fixture.git(project, arguments);
        if matches!(landing, Landing::Rebase | Landing::RebaseThenSquash) {
            git("commit -q --allow-empty -m meanwhile");
            let mut rebase = fixture.try_git(project, "rebase main topic");
            while rebase.code != Some(0) {
                assert!(rebase.stdout.contains("CONFLICT"), "{rebase:?}");
                self.put(project, merged);
                git("add -A");
                rebase = fixture.try_git(project, "-c core.editor=true rebase --continue");
            }
            git("switch -q main");
        }
        match landing {
            Landing::Abandon => return false,
            Landing::Squash | Landing::RebaseThenSquash => {
                git("merge -q --squash topic");
                git("commit -q --allow-empty -m squashed")
            }
            _ => git("merge -q --ff-only topic"),
        };
        if matches!(landing, Landing::Revert) {
            git("revert --no-edit -m1 HEAD");
            return false;
        }
        true
    }

    fn step(&mut self, step: &Step) {
        let latest = self.templates.last().unwrap().clone();
        match step {
            Step::Template(edit) => {
                let files = self.edited(latest, edit);
                self.publish(files);
            }
            Step::TemplateReverts => {
                self.publish(self.templates[self.templates.len().saturating_sub(2)].clone());
            }
            Step::User(edit) => {
                let files = self.edited(self.get(&self.project), edit);
                self.put(&self.project, &files);
                self.fixture.commit(&self.project);
            }
            // One commit cannot show what nothing recorded.
            Step::Clone("--depth=1") if self.is_unrecorded => {}
            Step::Clone(options) => self.clone(options),
            Step::Update(landing, name) => self.update(*landing, *name),
        }
    }

    /// Through `p`, the server, which always has the whole history.
    fn clone(&mut self, options: &str) {
        if self.project != "p" {
            self.fixture
                .git("p", "config receive.denyCurrentBranch updateInstead");
            self.fixture.git(&self.project, "push -q origin main");
        }
        self.serial += 1;
        self.project = format!("clone{}", self.serial);
        self.fixture.clone_to(&self.project, options);
        assert!(files::list(&self.fixture.path(&self.project).join(".git/refs/tpl")).is_err());
    }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(std::env::var("PROMISE_SEED").map_or(1, |seed| seed.parse().unwrap())),
        cases: std::env::var("PROPTEST_CASES").map_or(6, |cases| cases.parse().unwrap()),
        max_shrink_iters: 30,
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn an_update_is_the_three_way_merge_of_the_two_renderings(steps in steps()) {
        let mut world = World::new();
        for step in &steps {
            world.step(step);
        }
        world.update(Landing::Merge, None);
        world.fixture.tpl(&world.project, "status").success();
    }
}
