//! Completions and man pages, made from the definition of the command line.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{args::Cli, exit::Failure};

pub(crate) fn completions(shell: Shell) -> Result<(), Failure> {
    // The generator panics if it cannot write, so it gets a buffer and not a pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "soloist", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub(crate) fn man(dir: Option<&Path>) -> Result<(), Failure> {
    let command = Cli::command().disable_help_subcommand(true);
    let Some(dir) = dir else {
        return Ok(clap_mangen::Man::new(command).render(&mut io::stdout())?);
    };
    fs::create_dir_all(dir).and_then(|()| clap_mangen::generate_to(command, dir)).map_err(|error| {
        Failure::undecided(format!("cannot write man pages to {}: {error}", dir.display()))
    })
}
