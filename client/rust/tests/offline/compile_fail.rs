//! Compiles each file in `tests/compile_fail`, where a comment under every error points at it with
//! `^` and gives the start of its message. It calls rustc on the library that cargo has just built,
//! so nothing is built twice.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

#[test]
fn mistakes_in_the_attribute_are_compile_errors_at_the_right_place() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/compile_fail");
    let files = files_in(&folder);
    assert!(!files.is_empty());
    for file in files {
        let (reported, expected) = (reported_errors(&file), expected_errors(&file));
        let agree = reported.len() == expected.len()
            && reported.iter().zip(&expected).all(|(error, start)| error.starts_with(start));
        assert!(agree, "{}: expected {expected:#?}, and got {reported:#?}", file.display());
    }
}

/// Each as `line:column: message`.
fn expected_errors(file: &Path) -> Vec<String> {
    let source = fs::read_to_string(file).unwrap();
    // Counted from 0, a comment's line has the number of the line above it.
    let marks = source.lines().enumerate().filter_map(|(line, text)| {
        let (indent, message) = text.split_once("^ ")?;
        (indent.trim() == "//").then(|| format!("{line}:{}: {message}", indent.len() + 1))
    });
    marks.collect()
}

fn reported_errors(file: &Path) -> Vec<String> {
    let built = env::current_exe().unwrap().parent().unwrap().to_owned();
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["--edition=2024", "--emit=metadata", "--error-format=short"])
        .args(["--out-dir", env!("CARGO_TARGET_TMPDIR")])
        .arg(format!("-Ldependency={}", built.display()))
        .arg(format!("--extern=soloist={}", newest_library(&built).display()))
        .arg(file)
        .output()
        .expect("run rustc");
    assert!(!output.status.success(), "{} compiles", file.display());
    let prefix = format!("{}:", file.display());
    let stderr = String::from_utf8_lossy(&output.stderr);
    let errors = stderr.lines().filter_map(|line| {
        let (place, rest) = line.strip_prefix(&prefix)?.split_once(": error")?;
        Some(format!("{place}: {}", rest.split_once(": ")?.1))
    });
    let mut errors: Vec<_> = errors.collect();
    errors.dedup();
    errors
}

/// Builds with other features leave older ones beside it.
fn newest_library(folder: &Path) -> PathBuf {
    let libraries = files_in(folder).into_iter().filter(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libsoloist-") && name.ends_with(".rlib")
    });
    libraries.max_by_key(|path| path.metadata().unwrap().modified().unwrap()).expect("a library")
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}
