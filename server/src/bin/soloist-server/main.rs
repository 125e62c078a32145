//! `soloist-server`: reads the flags, starts the log, and serves until a signal.

mod flags;

use std::{
    error::Error,
    io::{self, IsTerminal},
    process::ExitCode,
};

use clap::Parser;
use soloist_server::Server;
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::{
    Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};

use self::flags::{Flags, LogFormat};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    let flags = Flags::parse();
    start_log(&flags);
    let Err(error) = serve(&flags).await else { return ExitCode::SUCCESS };
    match flags.log_format {
        LogFormat::Text => eprintln!("soloist-server: {error}"),
        LogFormat::Json => tracing::error!("{error}"),
    }
    ExitCode::FAILURE
}

async fn serve(flags: &Flags) -> Result<(), Box<dyn Error>> {
    let server = Server::bind(flags.config()).await?;
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shutdown = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("shutting down");
    };
    server.serve(shutdown).await;
    Ok(())
}

fn start_log(flags: &Flags) {
    // Libraries' debug output can hold headers and commands, and with them secrets.
    let filter = Targets::new()
        .with_default(flags.log_level.min(Level::WARN))
        .with_target("soloist_server", flags.log_level);
    let layer = fmt::layer().with_writer(io::stderr).with_target(false);
    let layer = match flags.log_format {
        LogFormat::Text => layer
            .with_ansi(io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none())
            .boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(filter).init();
}
