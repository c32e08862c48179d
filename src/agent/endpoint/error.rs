//! What can be wrong with an endpoint, or with running a CLI on it.

use std::path::PathBuf;

use crate::config::Api;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("the endpoint's key should be in ${0}, which is not set")]
    KeyUnset(String),
    #[error("the endpoint's key command {0}")]
    KeyCommand(String),
    #[error("the key holds characters that cannot be sent in an HTTP header")]
    KeyMalformed,
    #[error("the endpoint's header {header} should be in ${variable}, which is not set to one line of ASCII text")]
    HeaderUnset { header: String, variable: String },
    #[error("cannot take certificates from {path}: {cause}")]
    CaFile { path: PathBuf, cause: String },
    #[error("${0} is not the URL of an http or https proxy")]
    BadProxy(String),
    #[error("{url} is unreachable{}: {cause}", .proxy.as_ref().map(|name| format!(" through the proxy in ${name}")).unwrap_or_default())]
    Unreachable { url: String, proxy: Option<String>, cause: String },
    #[error("{0} does not speak TLS")]
    NotTls(String),
    #[error("{0} does not answer in plain HTTP")]
    NotHttp(String),
    #[error("the certificate of {url} {problem}")]
    Certificate { url: String, problem: CertificateProblem },
    #[error("{url} redirects to {to}")]
    Redirect { url: String, to: String },
    #[error("{url} {} (HTTP {status})", if *.sent { "rejected the key" } else { "needs a key" })]
    BadKey { url: String, status: u16, sent: bool },
    #[error("unknown model {model:?} at {url}")]
    UnknownModel { url: String, model: String, known: Vec<String> },
    #[error("{url} did not answer as a model server does: {what}")]
    Unexpected { url: String, what: String },
    #[error("{0} is not ready (HTTP 503)")]
    NotReady(String),
    #[error("{label} needs the {} API, which this endpoint does not speak: {url} answers {what}", .api.name())]
    WrongApi { label: String, api: Api, url: String, what: String },
    #[error("{label} uses only the models that a server lists, and {model:?} is not among them")]
    Unlisted { label: String, model: String, known: Vec<String> },
    #[error("context_tokens is {configured}, but the server takes only {served} tokens for {model}")]
    WindowOverstated { model: String, configured: u32, served: u32 },
    #[error("max_output_tokens is {output}, which leaves nothing of a window of {window} tokens")]
    OutputTooLarge { output: u32, window: u32 },
    #[error("{label} needs a window of {needed} tokens, and this endpoint has {window}")]
    WindowTooSmall { label: String, needed: u32, window: u32 },
    #[error("{label} has no way to {what}, which this endpoint needs")]
    CannotTake { label: String, what: &'static str },
    #[error("{setting} in {place} would override the endpoint, and {label} has no way to leave it out")]
    Overridden { label: String, setting: String, place: String },
    #[error("cannot tell whether {path} would override the endpoint: {cause}")]
    UnreadableSettings { path: PathBuf, cause: &'static str },
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CertificateProblem {
    #[error("is signed by an authority that is not trusted")]
    UnknownIssuer,
    #[error("is for another host name")]
    WrongName,
    #[error("has expired, or is not valid yet")]
    Expired,
    #[error("is an authority's own, which a server may not present")]
    IsAuthority,
    #[error("was rejected: {0}")]
    Other(String),
}

impl Error {
    /// A stable word for scripts.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::KeyUnset(_) | Self::KeyCommand(_) | Self::KeyMalformed | Self::HeaderUnset { .. } => "no_key",
            Self::Unreachable { .. } | Self::BadProxy(_) | Self::NotTls(_) | Self::NotHttp(_) => "unreachable",
            Self::CaFile { .. } | Self::Certificate { .. } => "bad_certificate",
            Self::NotReady(_) => "not_ready",
            Self::BadKey { .. } => "bad_key",
            Self::UnknownModel { .. } | Self::Unlisted { .. } => "unknown_model",
            Self::WindowOverstated { .. } | Self::OutputTooLarge { .. } | Self::WindowTooSmall { .. } => "bad_window",
            Self::Unexpected { .. }
            | Self::Redirect { .. }
            | Self::WrongApi { .. }
            | Self::CannotTake { .. }
            | Self::Overridden { .. }
            | Self::UnreadableSettings { .. } => "unexpected",
        }
    }

    /// Whether the server may well be there a little later, as after a reboot.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::NotReady(_))
    }
}
