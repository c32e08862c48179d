//! Requests to an endpoint, made from the host that the agent runs on and by the route that it will take.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::{Credentials, Error, Route, curl, extra_certificates, http};
use crate::agent::{Environment, own_environment};
use crate::config::{BaseUrl, Endpoint};
use crate::host::Host;

const MAX_MESSAGE_CHARS: usize = 240;

pub struct Connection {
    pub(super) base: BaseUrl,
    credentials: Credentials,
    route: Route,
    transport: Transport,
}

enum Transport {
    Here(ureq::Agent),
    /// With the path there of the extra certificates.
    Curl(Host, Option<String>),
}

pub(super) struct Request {
    pub url: String,
    /// With one, it is a POST.
    pub body: Option<Value>,
    /// Where the key goes, if not in `Authorization`.
    pub key_header: Option<&'static str>,
    pub timeout: Duration,
}

impl Request {
    pub fn new(url: String, body: Option<Value>, timeout: Duration) -> Self {
        Self { url, body, key_header: None, timeout }
    }
}

pub(super) struct Response {
    pub status: u16,
    pub redirect: Option<String>,
    pub text: String,
}

impl Response {
    /// Null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }
}

/// Why a request got no response, in the same words for both transports.
pub(super) enum Fault {
    Unreachable(String),
    NotTls,
    NotHttp,
    Certificate(super::CertificateProblem),
}

impl Connection {
    /// From this machine, with the proxy and the certificates that our own environment names.
    pub fn open(endpoint: &Endpoint, credentials: Credentials) -> Result<Self, Error> {
        let env = own_environment();
        let certificates = extra_certificates(endpoint, &Host::HERE, &env)?;
        Self::from_here(&endpoint.base_url, credentials, &env, &certificates)
    }

    pub fn from_here(
        base: &BaseUrl,
        credentials: Credentials,
        env: &Environment,
        certificates: &str,
    ) -> Result<Self, Error> {
        let route = Route::of(base, env);
        let transport = Transport::Here(http::agent(&route, certificates, None)?);
        Ok(Self { base: base.clone(), credentials, route, transport })
    }

    /// Through the `curl` of another host. None if it has none.
    pub fn from_host(
        host: &Host,
        base: &BaseUrl,
        credentials: Credentials,
        env: &Environment,
        ca_file: Option<String>,
    ) -> Option<Self> {
        let transport = Transport::Curl(host.clone(), ca_file);
        curl::is_on(host).then(|| Self { base: base.clone(), credentials, route: Route::of(base, env), transport })
    }

    /// Fails for what any request can meet: no way there, a rejected key, a redirect, or a server that is starting.
    pub(super) fn send(&self, request: &Request) -> Result<Response, Error> {
        let (address, headers) = (self.base.with_query(&request.url), self.headers(request));
        let sent = match &self.transport {
            Transport::Here(agent) => http::send(agent, &address, &headers, request),
            Transport::Curl(host, ca_file) => {
                curl::send(host, &self.route, ca_file.as_deref(), &address, &headers, request)
            }
        };
        let url = request.url.clone();
        let response = sent.map_err(|fault| self.explain(fault, url.clone()))?;
        match (response.status, &response.redirect) {
            (status @ (401 | 403), _) => Err(self.bad_key(url, status)),
            (503, _) => Err(Error::NotReady(url)),
            (300..400, Some(to)) => Err(Error::Redirect { url, to: to.split('?').next().unwrap_or_default().into() }),
            // This is how nginx and Go's server say so.
            (400, _) if response.text.contains("HTTP request") && response.text.contains("HTTPS") => {
                Err(Error::NotHttp(url))
            }
            _ => Ok(response),
        }
    }

    pub(super) fn bad_key(&self, url: String, status: u16) -> Error {
        Error::BadKey { url, status, sent: self.credentials.secrets().next().is_some() }
    }

    fn headers(&self, request: &Request) -> Vec<(String, SecretString)> {
        let Credentials { key, headers } = &self.credentials;
        let mut all: Vec<_> = headers.iter().map(|header| (header.name.clone(), header.value.clone())).collect();
        match (key, request.key_header) {
            (Some(key), Some(name)) => all.push((name.into(), key.clone())),
            (Some(key), None) => all.push(("Authorization".into(), format!("Bearer {}", key.expose_secret()).into())),
            (None, _) => {}
        }
        if request.body.is_some() {
            all.push(("Content-Type".into(), "application/json".into()));
        }
        all
    }

    fn explain(&self, fault: Fault, url: String) -> Error {
        let proxy = match self.route {
            Route::Proxy { variable, .. } => Some(variable.to_owned()),
            Route::Direct => None,
        };
        match fault {
            Fault::Unreachable(cause) => Error::Unreachable { url, proxy, cause },
            Fault::NotTls => Error::NotTls(url),
            Fault::NotHttp => Error::NotHttp(url),
            Fault::Certificate(problem) => Error::Certificate { url, problem },
        }
    }

    /// A server's own words, fit to be shown. Servers quote the keys that they are sent.
    pub(super) fn quote(&self, message: &str) -> String {
        let hidden =
            self.credentials.secrets().fold(message.to_owned(), |text, secret| text.replace(secret, "[hidden]"));
        hidden.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(MAX_MESSAGE_CHARS).collect()
    }
}
