//! An auth file, filled by `soloist-server token`.

use std::{fs, io::Write, path::Path};

use tempfile::NamedTempFile;

use crate::command;

/// Empty at first, and removed when it is dropped.
#[derive(Debug)]
pub struct AuthFile(NamedTempFile);

impl Default for AuthFile {
    fn default() -> Self {
        Self(NamedTempFile::with_prefix("soloist-auth-").expect("create a file"))
    }
}

impl AuthFile {
    /// For `--auth-file`.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Appends a new token's entry, and returns the token.
    pub fn add(&self, name: &str, role: &str, namespaces: &str) -> String {
        let arguments = ["token", name, "--role", role, "--namespace", namespaces];
        let output = command("soloist-server").args(arguments).output().expect("make a token");
        assert!(output.status.success(), "{output:?}");
        let mut file = fs::File::options().append(true).open(self.path()).expect("open a file");
        file.write_all(&output.stdout).expect("append to the auth file");
        String::from_utf8_lossy(&output.stderr).trim().to_owned()
    }
}
