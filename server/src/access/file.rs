//! The auth file. No error quotes it: somebody may have pasted a token where its digest belongs.

use std::collections::{BTreeSet, HashMap};

use serde::Deserialize;
use toml::Spanned;

use super::{Digest, Entry, Namespaces, Role};
use crate::{
    key::is_namespace_char,
    limits::{LABEL_BYTES, NAMESPACE_BYTES},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    token: Option<Vec<Written>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[token]] table")]
struct Written {
    name: Spanned<String>,
    sha256: Spanned<String>,
    role: Spanned<String>,
    namespaces: Spanned<Vec<String>>,
}

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub(super) struct Mistake {
    line: usize,
    problem: String,
}

pub(super) fn parse(bytes: &[u8]) -> Result<HashMap<Digest, Entry>, Mistake> {
    let at = |offset: usize, problem: String| {
        let line = 1 + bytes.iter().take(offset).filter(|&&byte| byte == b'\n').count();
        Mistake { line, problem }
    };
    let file: File = toml::from_slice(bytes).map_err(|error| {
        at(error.span().unwrap_or_default().start, without_values(error.message()))
    })?;
    // A file that an editor has just emptied must not lock everybody out.
    let no_tokens = "there is no [[token]]; to let nobody in, write `token = []`";

    let mut entries = HashMap::new();
    for written in file.token.ok_or_else(|| at(0, no_tokens.into()))? {
        let Written { name, sha256, role, namespaces } = &written;
        let entry = Entry {
            name: parse_name(name.as_ref()).map_err(|why| at(name.span().start, why))?,
            role: parse_role(role.as_ref()).map_err(|why| at(role.span().start, why))?,
            namespaces: parse_namespaces(namespaces.as_ref())
                .map_err(|why| at(namespaces.span().start, why))?,
        };
        let mut digest = Digest::default();
        hex::decode_to_slice(sha256.as_ref().trim(), &mut digest).map_err(|_| {
            let problem = "sha256 must be the token's digest, in 64 hex digits";
            at(sha256.span().start, format!("{problem}; `soloist-server token` makes both"))
        })?;
        if let Some(other) = entries.insert(digest, entry) {
            return Err(at(sha256.span().start, format!("{:?} has the same sha256", other.name)));
        }
    }
    Ok(entries)
}

/// serde's messages read `invalid type: string "the value", expected …`.
fn without_values(message: &str) -> String {
    let kind = ["invalid type", "invalid value", "unknown field"]
        .into_iter()
        .find(|kind| message.starts_with(kind));
    match (kind, message.rsplit_once(", expected ")) {
        (Some(kind), Some((_, expected))) => {
            format!("{kind}, expected {}", expected.replace("a sequence", "a list"))
        }
        _ => message.to_owned(),
    }
}

pub(super) fn parse_name(name: &str) -> Result<String, String> {
    let name = name.trim();
    if name.is_empty() || name.len() > LABEL_BYTES || name.contains(char::is_control) {
        return Err(format!("name must be 1 to {LABEL_BYTES} bytes, with no control characters"));
    }
    Ok(name.to_owned())
}

pub(super) fn parse_role(role: &str) -> Result<Role, String> {
    let known = Role::ALL.into_iter().find(|known| role.trim().eq_ignore_ascii_case(known.name()));
    known.ok_or_else(|| "role must be worker, viewer or admin".to_owned())
}

pub(super) fn parse_namespaces(namespaces: &[impl AsRef<str>]) -> Result<Namespaces, String> {
    let mut namespaces: BTreeSet<_> =
        namespaces.iter().map(|namespace| namespace.as_ref().trim().to_owned()).collect();
    let has_all = namespaces.remove("*");
    let is_valid = |namespace: &String| {
        (1..=NAMESPACE_BYTES).contains(&namespace.len()) && namespace.chars().all(is_namespace_char)
    };
    match (has_all, namespaces.is_empty()) {
        (true, true) => Ok(Namespaces::All),
        (false, false) if namespaces.iter().all(is_valid) => Ok(Namespaces::Only(namespaces)),
        _ => Err(format!(
            "namespaces must be \"*\" alone, or names of 1 to {NAMESPACE_BYTES} of A-Z a-z 0-9 . _ -"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clean() -> String {
        let sha256 = "ab".repeat(32);
        format!(
            "[[token]]\nname = \"ci\"\nsha256 = \"{sha256}\"\nrole = \"worker\"\nnamespaces = [\"a\"]\n"
        )
    }

    #[test]
    fn case_spaces_and_line_ends_change_nothing() {
        let typed = clean().replace("ab", "AB").replace("worker", " Worker").replace("\"a", "\" a");
        let typed = format!("\u{feff}# ours\n{typed}").replace('\n', "\r\n");
        assert_eq!(parse(typed.as_bytes()).unwrap(), parse(clean().as_bytes()).unwrap());
    }

    #[test]
    fn a_mistake_names_its_line_and_never_quotes_the_file() {
        let with = |from: &str, to: &str| clean().replace(from, to);
        for (file, expected) in [
            (with(&"ab".repeat(32), "s3cret"), "line 3: sha256 must be"),
            (with("sha256 = \"", "sha256 = s3cret"), "line 3: "),
            (with("worker", "s3cret"), "line 4: role must be worker, viewer or admin"),
            (with("role", "s3cret"), "line 4: unknown field, expected one of `name`"),
            (with("[\"a\"]", "\"s3cret\""), "line 5: invalid type, expected a list"),
            (with("[\"a\"]", "[]"), "line 5: namespaces must be"),
            (with("\"a\"", "\"team-*\""), "line 5: namespaces must be"),
            (with("\"a\"", "\"a\", \"*\""), "line 5: namespaces must be"),
            (with("\"ci\"", "\" \""), "line 2: name must be"),
            (with("role = \"worker\"\n", ""), "line 1: missing field `role`"),
            (clean().repeat(2), "line 8: \"ci\" has the same sha256"),
            ("token = [\"s3cret\"]".into(), "line 1: invalid type, expected a [[token]] table"),
            (String::new(), "line 1: there is no [[token]]"),
        ] {
            let mistake = parse(file.as_bytes()).unwrap_err().to_string();
            assert!(mistake.starts_with(expected) && !mistake.contains("s3cret"), "{mistake}");
        }
    }

    #[test]
    fn an_explicitly_empty_list_lets_nobody_in() {
        assert!(parse(b"token = []").unwrap().is_empty());
    }
}
