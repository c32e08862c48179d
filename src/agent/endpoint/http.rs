//! Sends a request from this machine.

use std::io::{ErrorKind, Read};
use std::time::Duration;

use rustls::CertificateError;
use secrecy::{ExposeSecret, SecretString};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Proxy, ProxyProtocol};

use super::connection::{Fault, Request, Response};
use super::{CertificateProblem, Error, Route, extra_certificates, trust};
use crate::agent::own_environment;
use crate::config::{BaseUrl, Endpoint};
use crate::host::Host;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The longest list of models, OpenRouter's, is under a megabyte.
pub const MAX_BODY: u64 = 16 << 20;

/// For requests that carry a key to another kind of server, by the route and with the trust that an endpoint has.
pub fn client(base: &BaseUrl, timeout: Duration) -> Result<ureq::Agent, Error> {
    let env = own_environment();
    let certificates = extra_certificates(&Endpoint::new(base.clone()), &Host::HERE, &env)?;
    agent(&Route::of(base, &env), &certificates, Some(timeout))
}

/// It follows no redirect, which would take the key along.
pub fn agent(route: &Route, certificates: &str, timeout: Option<Duration>) -> Result<ureq::Agent, Error> {
    let proxy = match route {
        Route::Direct => None,
        Route::Proxy { variable, url } => match Proxy::new(url) {
            Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => Some(proxy),
            _ => return Err(Error::BadProxy(variable.to_string())),
        },
    };
    // ring has no post-quantum key exchange, but the default provider adds megabytes for a few small requests.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider().into();
    let tls = TlsConfig::builder().root_certs(roots(certificates)).unversioned_rustls_crypto_provider(provider);
    let config = ureq::config::Config::builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(proxy)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(timeout)
        .tls_config(tls.build());
    Ok(config.build().new_agent())
}

fn roots(extra: &str) -> RootCerts {
    if extra.is_empty() {
        return RootCerts::PlatformVerifier;
    }
    let system = rustls_native_certs::load_native_certs().certs;
    let system = system.iter().map(|der| Certificate::from_der(der).to_owned());
    system.chain(trust::certificates(extra.as_bytes())).into()
}

pub fn send(
    agent: &ureq::Agent,
    address: &str,
    headers: &[(String, SecretString)],
    request: &Request,
) -> Result<Response, Fault> {
    let mut builder = ureq::http::Request::builder().uri(address);
    for (name, value) in headers {
        builder = builder.header(name, value.expose_secret());
    }
    let timeout = Some(request.timeout);
    let sent = match &request.body {
        Some(body) => (builder.method("POST").body(body.to_string()))
            .map(|built| agent.run(agent.configure_request(built).timeout_global(timeout).build())),
        None => builder.body(()).map(|built| agent.run(agent.configure_request(built).timeout_global(timeout).build())),
    };
    let mut response = match sent {
        Ok(Ok(response)) => response,
        Ok(Err(error)) => return Err(classify(error, address)),
        Err(error) => return Err(Fault::Unreachable(error.to_string())),
    };
    let redirect = response.headers().get("location").and_then(|to| to.to_str().ok()).map(String::from);
    let mut body = Vec::new();
    let read = response.body_mut().as_reader().take(MAX_BODY).read_to_end(&mut body);
    read.map_err(|error| Fault::Unreachable(error.to_string()))?;
    Ok(Response { status: response.status().as_u16(), redirect, text: String::from_utf8_lossy(&body).into() })
}

fn classify(error: ureq::Error, address: &str) -> Fault {
    let is_plain = address.starts_with("http:");
    match error {
        ureq::Error::Rustls(error) => classify_tls(&error),
        ureq::Error::Protocol(_) if is_plain => Fault::NotHttp,
        ureq::Error::Timeout(_) => Fault::Unreachable("no answer in time".into()),
        ureq::Error::Io(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(tls) => classify_tls(tls),
            // A server that expects TLS hangs up on a plain request.
            None if is_plain && matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset) => {
                Fault::NotHttp
            }
            None => Fault::Unreachable(error.to_string()),
        },
        other => Fault::Unreachable(other.to_string()),
    }
}

fn classify_tls(error: &rustls::Error) -> Fault {
    use CertificateError::*;
    let problem = match error {
        rustls::Error::InvalidMessage(_) => return Fault::NotTls,
        rustls::Error::InvalidCertificate(problem) => problem,
        other => return Fault::Unreachable(other.to_string()),
    };
    Fault::Certificate(match problem {
        UnknownIssuer | BadSignature => CertificateProblem::UnknownIssuer,
        NotValidForName | NotValidForNameContext { .. } => CertificateProblem::WrongName,
        Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => CertificateProblem::Expired,
        other if other.to_string().contains("CaUsedAsEndEntity") => CertificateProblem::IsAuthority,
        other => CertificateProblem::Other(other.to_string()),
    })
}
