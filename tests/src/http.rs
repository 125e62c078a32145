//! HTTP by `curl`, as an operator would use it.

use std::process::Stdio;

use tokio::process::Command;

use crate::{PATIENCE, programs::installed};

/// What a server answered.
#[derive(Debug, Default)]
pub struct Http {
    /// 0 if there was no answer.
    pub status: u16,
    /// In lower case.
    pub headers: String,
    /// Or curl's complaint, if there was no answer.
    pub body: String,
}

/// Requests `url`, with more of curl's arguments.
pub async fn curl(url: &str, args: &[&str]) -> Http {
    let output = Command::new(installed("curl", Vec::new(), "curl"))
        .args(["--disable", "--silent", "--show-error", "--include", "--globoff", "--noproxy", "*"])
        .args(["--header", "Expect:", "--max-time", &PATIENCE.as_secs().to_string(), url])
        .args(args)
        .stdin(Stdio::null())
        .output();
    let output = output.await.expect("run curl");
    let text = String::from_utf8_lossy(&output.stdout);
    let Some((headers, body)) = text.split_once("\r\n\r\n") else {
        return Http { body: String::from_utf8_lossy(&output.stderr).into(), ..Http::default() };
    };
    let status = headers.split(' ').nth(1).and_then(|status| status.parse().ok());
    Http { status: status.expect("a status"), headers: headers.to_lowercase(), body: body.into() }
}
