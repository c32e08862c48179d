//! Sends a request from another host, whose loopback and network cannot be reached from here.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

use super::connection::{Fault, Request, Response};
use super::http::{CONNECT_TIMEOUT, MAX_BODY};
use super::{CertificateProblem, Route};
use crate::host::{Host, quote};

/// A host's shell is given up after 40 seconds of silence.
const MAX_TIMEOUT: Duration = Duration::from_secs(35);
const TRAILER: &str = "\ncodeman-status ";

pub fn is_on(host: &Host) -> bool {
    matches!(host.shell("command -v curl"), Some(Ok((0, _))))
}

pub fn send(
    host: &Host,
    route: &Route,
    ca_file: Option<&str>,
    address: &str,
    headers: &[(String, SecretString)],
    request: &Request,
) -> Result<Response, Fault> {
    let mut options = vec![
        ("url", address.to_owned()),
        ("connect-timeout", CONNECT_TIMEOUT.as_secs().to_string()),
        ("max-time", request.timeout.min(MAX_TIMEOUT).as_secs().to_string()),
        ("max-filesize", MAX_BODY.to_string()),
        ("write-out", format!("{TRAILER}%{{http_code}} %{{redirect_url}}")),
    ];
    match route {
        Route::Direct => options.push(("noproxy", "*".into())),
        Route::Proxy { url, .. } => options.extend([("proxy", url.clone()), ("noproxy", String::new())]),
    }
    options.extend(headers.iter().map(|(name, value)| ("header", format!("{name}: {}", value.expose_secret()))));
    options.extend(request.body.iter().map(|body| ("data-raw", body.to_string())));
    let Some(ca_file) = ca_file else { return run(host, &options) };
    // curl's `cacert` takes the place of the system's authorities, where a CLI's adds to them.
    match run(host, &[&options[..], &[("cacert", ca_file.into())]].concat()) {
        Err(Fault::Certificate(CertificateProblem::UnknownIssuer)) => run(host, &options),
        result => result,
    }
}

/// The options travel on standard input, so the key is in no command line.
fn run(host: &Host, options: &[(&str, String)]) -> Result<Response, Fault> {
    let escaped = |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let config: String = options.iter().map(|(name, value)| format!("{name} = \"{}\"\n", escaped(value))).collect();
    let script = format!("printf %s {} | curl -q --silent --show-error --globoff --config - 2>&1", quote(config));
    let ran = host.shell(&script).transpose().map_err(|error| Fault::Unreachable(error.to_string()))?;
    let (code, output) = ran.unwrap_or_default();
    read_output(code, &String::from_utf8_lossy(&output))
}

fn read_output(code: i32, output: &str) -> Result<Response, Fault> {
    let (text, trailer) = output.rsplit_once(TRAILER).unwrap_or((output, ""));
    if code == 0 {
        let (status, redirect) = trailer.split_once(' ').unwrap_or_default();
        let redirect = (!redirect.is_empty()).then(|| redirect.into());
        return Ok(Response { status: status.parse().unwrap_or_default(), redirect, text: text.into() });
    }
    let complaint = output.rsplit_once("curl: (").and_then(|(_, rest)| rest.lines().next()?.split_once(") "));
    let complaint = complaint.map_or(format!("curl ended with {code}"), |(_, words)| words.into());
    Err(match code {
        35 if complaint.contains("wrong version") => Fault::NotTls,
        1 | 52 => Fault::NotHttp,
        51 | 60 if complaint.contains("subject name") => Fault::Certificate(CertificateProblem::WrongName),
        60 if complaint.contains("expired") => Fault::Certificate(CertificateProblem::Expired),
        60 => Fault::Certificate(CertificateProblem::UnknownIssuer),
        _ => Fault::Unreachable(complaint),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_body_is_told_from_the_status_that_follows_it() {
        let mut rng = fastrand::Rng::with_seed(42);
        for _ in 0..300 {
            let pieces = ["{}", "\n", TRAILER, "200 ", "curl: (7) no", "é"];
            let body: String = (0..rng.usize(..6)).map(|_| *rng.choice(&pieces).unwrap()).collect();
            let Ok(response) = read_output(0, &format!("{body}{TRAILER}404 ")) else { panic!("{body}") };
            assert_eq!((response.status, response.redirect, response.text), (404, None, body.clone()));
            assert!(read_output(7, &body).is_err());
        }
    }
}
