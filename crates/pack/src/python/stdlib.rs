//! Names that every Python from 3.10 to 3.13 has, or that one of them has.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

pub(crate) type Words = LazyLock<FxHashSet<&'static str>>;

static MODULES: Words = LazyLock::new(|| words(include_str!("../../data/python-modules.txt")));
static BUILTINS: Words = LazyLock::new(|| words(include_str!("../../data/python-builtins.txt")));

pub(crate) fn words(text: &'static str) -> FxHashSet<&'static str> {
    text.split_ascii_whitespace().collect()
}

pub(crate) fn is_module(dotted: &str) -> bool {
    MODULES.contains(super::top(dotted))
}

pub(crate) fn is_builtin(name: &str) -> bool {
    BUILTINS.contains(name)
}

/// The minor version of Python that dropped a module. `distutils` lives on in setuptools.
pub(crate) fn removed_in(module: &str) -> Option<u8> {
    match module {
        "asynchat" | "asyncore" | "imp" | "smtpd" => Some(12),
        "aifc" | "audioop" | "cgi" | "cgitb" | "chunk" | "crypt" | "imghdr" | "lib2to3"
        | "nntplib" | "pipes" | "sndhdr" | "sunau" | "telnetlib" | "uu" | "xdrlib" => Some(13),
        _ => None,
    }
}
