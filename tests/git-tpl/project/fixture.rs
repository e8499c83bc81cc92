//! A template in `t`, and a project made from it in `p`.

use std::ops::Deref;

use jigworks_harness::platform;

use crate::support::{Ran, Sandbox};

pub const MANIFEST: &str = "name = 't'\n[questions.name]\ntype = 'string'\ndefault = 'demo'\n";
pub const CONFIG: &str = "p/.config/git.tpl.toml";

pub struct Fixture(Sandbox);

impl Deref for Fixture {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

/// A README with a title, eight lines that nobody changes, and a version.
pub fn readme(title: &str, version: &str) -> String {
    format!("# {title}\n1\n2\n3\n4\n5\n6\n7\n8\n{version}\n")
}

impl Fixture {
    pub fn empty() -> Self {
        Self(Sandbox::new())
    }

    /// The project has a commit of its own, and no template yet.
    pub fn unattached() -> Self {
        let fixture = Self::empty();
        fixture
            .write("t/template.toml", MANIFEST)
            .write("t/template/a.txt", "a\nb\n")
            .write("p/own", "x\n");
        fixture.bump("v1");
        fixture.commit("p");
        fixture
    }

    pub fn new() -> Self {
        let fixture = Self::unattached();
        fixture.init();
        fixture
    }

    #[track_caller]
    pub fn init(&self) {
        self.tpl("p", "init ../t --defaults").success();
    }

    /// Commits and tags a new last line of the README.
    pub fn bump(&self, version: &str) {
        self.write("t/template/README.md.jinja", readme("{{ name }}", version));
        self.commit("t");
        self.git("t", &format!("tag -f {version}"));
    }

    /// Writes a file and commits it, in the repository that its path starts with.
    pub fn change(&self, path: &str, content: &str) {
        self.write(path, content)
            .commit(path.split('/').next().unwrap());
    }

    pub fn replace(&self, path: &str, from: &str, to: &str) {
        let text = self.read(path);
        assert!(text.contains(from), "no {from:?} in {text}");
        self.write(path, text.replace(from, to));
    }

    #[cfg(unix)]
    pub fn script(&self, path: &str, body: &str) {
        use std::io::Write;
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        writeln!(
            platform::create(&self.path(path), true).unwrap(),
            "#!/bin/sh\n{body}"
        )
        .unwrap();
    }

    /// Updates and merges, which has to go cleanly and leave nothing pending.
    #[track_caller]
    pub fn up(&self, folder: &str) {
        self.tpl(folder, "update --defaults").success();
        self.tpl(folder, "merge").success();
        self.tpl(folder, "status").success();
        assert_eq!(self.git(folder, "status --porcelain -uno"), "");
    }

    /// Clones `p` as from a server.
    pub fn clone_to(&self, folder: &str, options: &str) {
        self.git("p", "config uploadpack.allowFilter true");
        self.git(
            "",
            &format!(
                "clone -q {options} 'file://{}' {folder}",
                self.path("p").display()
            ),
        );
    }

    pub fn try_git(&self, folder: &str, arguments: &str) -> Ran {
        Ran::of(
            self.command(folder, "git")
                .args(shlex::split(arguments).unwrap()),
        )
    }

    #[track_caller]
    pub fn json(&self, folder: &str, arguments: &str) -> serde_json::Value {
        self.tpl(folder, &format!("--json {arguments}"))
            .success()
            .json()
    }

    #[track_caller]
    pub fn code(&self, folder: &str, arguments: &str) -> String {
        self.tpl(folder, &format!("--json {arguments}"))
            .error_code()
    }
}
