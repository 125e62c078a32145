//! What reaches the user's terminal. All text passes through [`escape`] on its way.

pub(crate) mod json;
pub(crate) mod table;
mod text;
pub(crate) mod time;

use std::{
    fmt::Display,
    io::{self, Write},
};

pub(crate) use text::{escape, plural, shell_word};

/// Writes one line of Soloist's own to standard error.
pub(crate) fn say(message: impl Display) {
    write_stderr(&format!("soloist: {}\n", escape(&message.to_string())));
}

/// One write, so that it does not mix with a command's output. A closed standard error is no reason
/// to abandon a running command, so errors are dropped.
pub(crate) fn write_stderr(text: &str) {
    let _ = crate::os::even_in_background(|| io::stderr().write_all(text.as_bytes()));
}

/// Writes one line of the answer to standard output.
pub(crate) fn print(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", escape(&line.to_string()))
}
