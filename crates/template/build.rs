//! Embeds the built-in templates: each folder of `templates/`, less its tests.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let top = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../../templates");
    println!("cargo::rerun-if-changed={}", top.display());
    let mut files = Vec::new();
    collect(&top, "", &mut files)?;
    files.sort();
    let mut code = String::from("&[\n");
    for (name, path) in files {
        if let Some((template, name)) = name
            .split_once('/')
            .filter(|(_, name)| !name.starts_with("tests/"))
        {
            writeln!(
                code,
                "({template:?}, {name:?}, include_bytes!({:?})),",
                path.to_string_lossy()
            )?;
        }
    }
    Ok(fs::write(
        Path::new(&env::var("OUT_DIR")?).join("builtin.rs"),
        code + "]",
    )?)
}

fn collect(folder: &Path, prefix: &str, files: &mut Vec<(String, PathBuf)>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.file_type()?.is_file() {
            files.push((name, entry.path()));
        } else if entry.file_name() != "__pycache__" {
            collect(&entry.path(), &format!("{name}/"), files)?;
        }
    }
    Ok(())
}
