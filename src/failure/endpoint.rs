//! The next step for each thing that can be wrong with an endpoint.

use super::advice::choices;
use super::{Code, Failure};
use crate::agent::endpoint::{CertificateProblem, Error};

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use Error::*;
        let next = match &error {
            KeyUnset(name) => format!(
                "Export {name} before starting codeman, or type the key in the Run menu. Tabs do not inherit it; api_key_command works from anywhere."
            ),
            KeyCommand(_) => {
                "Run the command yourself to see why; it has to print the key without asking anything.".into()
            }
            KeyMalformed => "Copy the key again, without line breaks or typographic characters.".into(),
            HeaderUnset { variable, .. } => format!("Export {variable} before starting codeman."),
            CaFile { .. } => "Give ca_file the path of a file with a BEGIN CERTIFICATE block in it.".into(),
            BadProxy(_) | Unreachable { proxy: Some(_), .. } => {
                "Check the proxy, or add the endpoint's host to no_proxy to reach it directly.".into()
            }
            Unreachable { .. } => "Check that the server is running, and the host and port in its base URL.".into(),
            NotTls(_) => "Start the base URL with http://, or give the server's https port.".into(),
            NotHttp(_) => "Start the base URL with https:// if the server has TLS; otherwise check the port.".into(),
            Certificate { problem, .. } => match problem {
                CertificateProblem::UnknownIssuer => "Name that authority's certificate in the endpoint's ca_file.",
                CertificateProblem::WrongName => "Use a host name in the base URL that the certificate lists.",
                CertificateProblem::Expired => "Renew the certificate, or check this machine's clock.",
                CertificateProblem::IsAuthority => "Make it again with basicConstraints=CA:FALSE, and name it in ca_file.",
                CertificateProblem::Other(_) => "Check the server's certificate and the endpoint's ca_file.",
            }
            .into(),
            Redirect { .. } => "If that is the model server, make it the base URL. A key never follows a redirect.".into(),
            NotReady(_) => "It may still be loading its model. Try again shortly, or check its log.".into(),
            BadKey { .. } => {
                "Check the key, which comes from the endpoint's api_key_env or api_key_command, and any headers that the server needs.".into()
            }
            UnknownModel { known, .. } if known.is_empty() => "Check the model's name on the server.".into(),
            Unlisted { known, .. } if known.is_empty() => "Choose another agent for this server.".into(),
            UnknownModel { model, known, .. } | Unlisted { model, known, .. } => choices(model, known),
            WrongApi { .. } | CannotTake { .. } => {
                "Choose another agent or endpoint, or put a gateway that it can use in between.".into()
            }
            Unexpected { .. } => "Check the path in the base URL, and the server's log.".into(),
            WindowOverstated { .. } => "Remove context_tokens, or give the server a larger window.".into(),
            OutputTooLarge { .. } => "Lower max_output_tokens, or remove it.".into(),
            WindowTooSmall { .. } => {
                "Raise it (--ctx-size in llama.cpp, OLLAMA_CONTEXT_LENGTH in Ollama, --max-model-len in vLLM), or choose another agent.".into()
            }
            Overridden { .. } => "Remove that setting, or choose another agent for this endpoint.".into(),
            UnreadableSettings { .. } => "Correct that file, and try again.".into(),
        };
        let code = match error {
            WindowTooSmall { .. } | CannotTake { .. } | Overridden { .. } => Code::Refused,
            _ => Code::Error,
        };
        Self::caused_by(&error, next).with_code(code)
    }
}
