//! Answers Copilot's requests for approval, since nobody is there to ask.

use std::path::{Component, PathBuf};

use async_trait::async_trait;
use github_copilot_sdk::handler::{PermissionHandler, PermissionResult};
use github_copilot_sdk::{PermissionRequestData, RequestId, SessionId};
use tokio::sync::{mpsc, oneshot};

pub type Question = (PermissionRequestData, oneshot::Sender<PermissionResult>);

/// Hands each request to the loop that keeps the limits, so that nothing is approved once one is passed.
pub struct Relay(pub mpsc::UnboundedSender<Question>);

#[async_trait]
impl PermissionHandler for Relay {
    async fn handle(&self, _: SessionId, _: RequestId, request: PermissionRequestData) -> PermissionResult {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.send((request, reply));
        answer.await.unwrap_or_else(|_| PermissionResult::reject(None))
    }
}

pub struct Policy {
    pub allow_all: bool,
    /// Real paths, the workspace first. In a tab Copilot reads its own folder without asking; as a server it asks
    /// about that too.
    pub readable: [PathBuf; 3],
}

impl Policy {
    /// A file that is not there is judged by its folder, so that the agent hears that it is missing. Where `..` leads
    /// from a folder that is not there depends on who reads it.
    fn real(&self, path: &str) -> Option<PathBuf> {
        let path = self.readable[0].join(path);
        let (known, real) = path.ancestors().find_map(|known| Some((known, known.canonicalize().ok()?)))?;
        let rest = path.strip_prefix(known).ok()?;
        rest.components().all(|part| part != Component::ParentDir).then(|| real.join(rest))
    }

    /// The real path of the new file that this request is for. Of one that is there, a write may be a removal.
    pub fn file_to_create(&self, request: &PermissionRequestData) -> Option<PathBuf> {
        let asked = &request.extra["permissionRequest"];
        let name = asked["fileName"].as_str().filter(|_| self.allow_all && asked["kind"] == "write")?;
        self.real(name).filter(|_| self.readable[0].join(name).symlink_metadata().is_err())
    }

    pub fn decide(&self, request: &PermissionRequestData) -> PermissionResult {
        let asked = &request.extra["permissionRequest"];
        let real = asked["path"].as_str().filter(|_| asked["kind"] == "read").and_then(|path| self.real(path));
        let is_own = real.is_some_and(|real| self.readable.iter().any(|folder| real.starts_with(folder)));
        // Copilot's managed settings can reserve a decision for a person.
        if (self.allow_all || is_own) && request.managed_approval_required != Some(true) {
            return PermissionResult::approve_once();
        }
        PermissionResult::reject("Denied: this needs approval, and nobody is there to give it.".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_is_not_there_is_no_way_out_of_the_workspace() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let policy = Policy { allow_all: false, readable: [root.clone(), root.clone(), root.clone()] };
        assert_eq!(policy.real("absent/file"), Some(root.join("absent/file")));
        assert_eq!(policy.real("absent/../../private"), None);
        assert!(!policy.real("../private").unwrap().starts_with(&root));
    }
}
