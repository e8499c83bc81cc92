//! The user's own Git applies: identity, signing, hooks, drivers, rerere and filters.

use super::fixture::{Fixture, readme};
use crate::support::Ran;

#[test]
fn identity_comes_from_wherever_git_takes_it() {
    let fixture = Fixture::unattached();
    fixture.write("home/.gitconfig", "[user]\nuseConfigOnly = true\n");
    assert_eq!(
        fixture.code("p", "init ../t --defaults"),
        "tpl::git::no_identity"
    );
    let mut git = fixture.command("p", "git");
    git.env("GIT_AUTHOR_NAME", "Author").args([
        "-c",
        "user.name=bot",
        "-c",
        "user.email=bot@example.com",
        "tpl",
        "init",
        "../t",
        "--defaults",
    ]);
    Ran::of(&mut git).success();
    assert_eq!(
        fixture.git("p", "log --no-walk '--format=%an %cn' HEAD refs/tpl/t"),
        "Author bot\nAuthor bot"
    );
}

#[cfg(unix)]
#[test]
fn every_commit_is_signed() {
    let fixture = Fixture::unattached();
    let start = fixture.git("p", "rev-parse HEAD");
    fixture.script("sign", "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nx\\n-----END PGP SIGNATURE-----\\n'");
    fixture.git(
        "p",
        &format!("config gpg.program '{}'", fixture.path("sign").display()),
    );
    fixture.git("p", "config commit.gpgsign true");
    fixture.init();
    fixture.bump("v2");
    fixture.up("p");
    let commits = fixture.git("p", &format!("rev-list --header {start}..HEAD"));
    assert_eq!(
        (
            commits.matches("\ntree ").count(),
            commits.matches("\ngpgsig ").count()
        ),
        (5, 5)
    );
}

#[cfg(unix)]
#[test]
fn the_hooks_of_a_merge_run_and_may_refuse() {
    let fixture = Fixture::new();
    for hook in [
        "pre-commit",
        "pre-merge-commit",
        "prepare-commit-msg",
        "post-merge",
    ] {
        fixture.script(
            &format!("p/.git/hooks/{hook}"),
            &format!("echo {hook} $(git ls-files '*.md') >> ../ran"),
        );
    }
    fixture.script(
        "p/.git/hooks/commit-msg",
        "echo 'Ticket: 7' >> \"$1\"; test ! -e ../refuse",
    );
    fixture.bump("v2");
    fixture.up("p");
    assert_eq!(
        fixture.read("ran"),
        "pre-merge-commit README.md\nprepare-commit-msg README.md\npost-merge README.md\n"
    );
    assert!(
        fixture
            .git("p", "log -1 --format=%B")
            .ends_with("Ticket: 7")
    );
    fixture.write("refuse", "");
    fixture.bump("v3");
    assert_eq!(
        fixture.code("p", "update --merge"),
        "tpl::git::hook_refused"
    );
    fixture.git("p", "commit --no-verify --no-edit");
    fixture.tpl("p", "status").success();
}

#[test]
fn merge_drivers_conflict_style_and_rerere_apply() {
    let fixture = Fixture::new();
    for setting in [
        "merge.ours.driver true",
        "merge.conflictStyle zdiff3",
        "rerere.enabled true",
    ] {
        fixture.git("p", &format!("config {setting}"));
    }
    fixture
        .write("p/.gitattributes", "a.txt merge=ours\n")
        .write("p/a.txt", "mine\n");
    fixture.change("p/README.md", &readme("demo", "mine"));
    fixture.write("t/template/a.txt", "theirs\n");
    fixture.bump("v2");
    fixture.tpl("p", "update --merge").exits(1);
    assert_eq!(fixture.read("p/a.txt"), "mine\n");
    assert!(fixture.read("p/README.md").contains("\nv1\n=======\nv2\n"));
    fixture.change("p/README.md", &readme("demo", "both"));
    fixture.git("p", "reset -q --hard HEAD~");
    fixture.tpl("p", "merge").exits(1);
    assert_eq!(fixture.read("p/README.md"), readme("demo", "both"));
}

#[cfg(unix)]
#[test]
fn filters_and_line_end_rules_apply() {
    let fixture = Fixture::unattached();
    fixture.git("p", "config filter.shout.clean 'tr a-z A-Z'");
    fixture.git("p", "config filter.shout.smudge 'tr A-Z a-z'");
    fixture.change("p/.gitattributes", "a.txt filter=shout\n");
    fixture
        .write("t/.git/info/attributes", "* -text\n")
        .write("t/template/.keep/.gitattributes", "*.bat text eol=crlf\n");
    fixture.change("t/template/.keep/run.bat", "1\r\n2\r\n3\r\n4\r\n");
    fixture.init();
    fixture.change("p/.keep/run.bat", "mine\r\n2\r\n3\r\n4\r\n");
    fixture.write("t/template/a.txt", "a\nc\n");
    fixture.change("t/template/.keep/run.bat", "1\r\n2\r\n3\r\nfour\r\n");
    fixture.up("p");
    assert_eq!(
        fixture.git("p", "show HEAD:a.txt HEAD:.keep/run.bat"),
        "A\nC\nmine\n2\n3\nfour"
    );
    assert_eq!(
        fixture.read("p/a.txt") + &fixture.read("p/.keep/run.bat"),
        "a\nc\nmine\r\n2\r\n3\r\nfour\r\n"
    );
    fixture.git("p", "add --renormalize .");
    assert_eq!(fixture.git("p", "status --porcelain"), "");
}
