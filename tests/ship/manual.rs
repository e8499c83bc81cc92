//! `man --install`, after an install that gave only the programs.

#![cfg(unix)]

use jigworks_harness::platform;

use crate::support::{Ran, Sandbox};

#[test]
fn the_pages_go_beside_the_folder_on_path_where_git_help_finds_them() {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.path("local/bin")).unwrap();
    let link = sandbox.path("local/bin/git-tpl");
    platform::symlink(env!("CARGO_BIN_EXE_git-tpl").as_ref(), &link).unwrap();
    let mut path = sandbox.path("local/bin:").into_os_string();
    path.push(std::env::var_os("PATH").unwrap());
    let git = |arguments: &[&str]| {
        Ran::of(
            sandbox
                .command("", "git")
                .args(arguments)
                .env("PATH", &path),
        )
    };
    git(&["tpl", "man", "--install"]).success();
    assert!(sandbox.exists("local/share/man/man1/git-tpl-init.1"));
    // Small containers have no `man`, or one that only says so.
    if platform::find_program("manpath").is_some() {
        assert!(
            git(&["tpl", "--help"])
                .success()
                .stdout
                .contains("SYNOPSIS")
        );
    }
}
