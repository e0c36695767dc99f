//! Runs a command in a container.

use futures::{SinkExt, StreamExt, TryStreamExt};
use serde_json::Value;
use tokio_tungstenite::tungstenite::{self, Message};
use trimtab_core::access::Request;
use trimtab_core::text::clip;
use trimtab_core::{Error, Result};

use super::{CHUNK_BYTES, message, open};
use crate::Api;

const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
const CLOSE: u8 = 255;

#[derive(Default)]
pub struct Output {
    pub exit_code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

fn broken(why: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("the exec broke off, and its command may still run: {why}"))
}

/// `request` names the command. `make_room` is asked before any output is kept.
pub async fn exec(
    api: &Api,
    request: Request,
    stdin: &[u8],
    mut make_room: impl FnMut(usize) -> Result<()>,
) -> Result<Output> {
    let request = request.with("stdin", !stdin.is_empty()).with("stdout", true).with("stderr", true);
    let (mut sender, mut receiver) = open(api, &request).await?.split();
    // A command need not read its input, so only what comes back says how it went.
    let feed = async {
        for chunk in stdin.chunks(CHUNK_BYTES) {
            sender.send(message(STDIN, chunk)).await?;
        }
        if !stdin.is_empty() {
            sender.send(message(CLOSE, &[STDIN])).await?;
        }
        std::future::pending::<tungstenite::Result<()>>().await
    };
    let collect = async {
        let mut output = Output::default();
        while let Some(message) = receiver.try_next().await.map_err(broken)? {
            let Message::Binary(bytes) = message else { continue };
            make_room(bytes.len().saturating_sub(1))?;
            match &bytes[..] {
                [STDOUT, data @ ..] => output.stdout.extend(data),
                [STDERR, data @ ..] => output.stderr.extend(data),
                [STATUS, status @ ..] if !status.is_empty() => {
                    return Ok(Output { exit_code: exit_code(status)?, ..output });
                }
                _ => {}
            }
        }
        Err(broken("the connection closed with no exit code"))
    };
    tokio::select! {
        Ok(()) = feed => Err(broken("its input ended")),
        output = collect => output,
    }
}

fn exit_code(status: &[u8]) -> Result<i32> {
    let status: Value = serde_json::from_slice(status).map_err(broken)?;
    if status["status"] == "Success" {
        return Ok(0);
    }
    let mut causes = status["details"]["causes"].as_array().into_iter().flatten();
    let code = causes.find(|cause| cause["reason"] == "ExitCode").and_then(|it| it["message"].as_str()?.parse().ok());
    let why = || clip(status["message"].as_str().unwrap_or_default(), 1000).into_owned();
    code.ok_or_else(|| Error::new("ExecFailed", format!("the command did not run: {}", why())))
}
