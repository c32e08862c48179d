//! Copilot as a server on a pair of pipes. The SDK could start it, but not with a cleared environment.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use github_copilot_sdk::Client;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::time::timeout;

use super::processes;
use super::report::{Status, Stop};
use crate::host::Tree;
use crate::session::Prepared;

const SERVER_ARGS: [&str; 3] = ["--server", "--stdio", "--no-auto-update"];
/// For each step of an orderly end. A closed tab allows 1.5 s before its next signal.
pub const GRACE: Duration = Duration::from_millis(1000);

pub struct Copilot {
    pub client: Client,
    child: Child,
    last_complaint: watch::Receiver<String>,
}

impl Copilot {
    pub fn start(launch: &Prepared, workspace: &Path, run_id: &str) -> io::Result<Self> {
        let (program, args) = launch.record.argv.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        command.args(args).args(SERVER_ARGS).current_dir(workspace).env_clear().envs(&launch.env);
        // Without the ceiling, git would find a repository that holds our state folder, such as one of dotfiles.
        command.env(processes::MARK, run_id).env("GIT_CEILING_DIRECTORIES", workspace.parent().unwrap_or(workspace));
        for name in super::git::REDIRECTING_VARIABLES {
            command.env_remove(name);
        }
        // In a group of its own it does not get the terminal's Ctrl+C, and is ended in order.
        command.process_group(0).kill_on_drop(true).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let (Some(input), Some(output), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (complain, last_complaint) = watch::channel(String::new());
        tokio::spawn(async move {
            let mut lines = BufReader::new(errors).split(b'\n');
            while let Ok(Some(line)) = lines.next_segment().await {
                if !line.trim_ascii().is_empty() {
                    complain.send_replace(String::from_utf8_lossy(line.trim_ascii()).into());
                }
            }
        });
        let client = Client::from_streams(output, input, workspace.into()).map_err(io::Error::other)?;
        Ok(Self { client, child, last_complaint })
    }

    /// Waits for it to exit, which it should not do by itself.
    pub async fn crash(&mut self) -> Stop {
        let status = self.child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
        let _ = timeout(GRACE / 10, async { while self.last_complaint.changed().await.is_ok() {} }).await;
        let said = self.last_complaint.borrow();
        Status::Crashed.because(format!(
            "Copilot ended with {status}{}{}",
            if said.is_empty() { "" } else { ": " },
            *said
        ))
    }

    /// Ends it, and all that it started.
    pub async fn close(mut self, run_id: &str) {
        let find = || Tree::marked(processes::MARK, run_id);
        // Once it has gone, those of its children that dropped the mark can no longer be traced to it.
        let before = find();
        let _ = timeout(GRACE, self.client.stop()).await;
        self.client.force_stop();
        drop(self.client);
        let _ = timeout(GRACE, self.child.wait()).await;
        before.into_iter().for_each(Tree::end);
        processes::end(find);
    }
}
