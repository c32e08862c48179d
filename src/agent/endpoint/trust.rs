//! The certificate authorities that an endpoint is trusted by, beside the system's.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::tls::{Certificate, PemItem, parse_pem};

use super::Error;
use crate::agent::Environment;
use crate::config::{Endpoint, expand_home};
use crate::host::Host;

/// Node.js reads the first and Rust programs the second. Whichever the user has set, every CLI is given both.
const BUNDLE_VARIABLES: [&str; 2] = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"];
const MAX_BUNDLE: u64 = 4 << 20;

/// The endpoint's `ca_file` and the bundles that the host's environment names, as one PEM text. It has certificates
/// only, so that a private key in one of those files goes no further. Empty if there are none.
pub fn extra_certificates(endpoint: &Endpoint, host: &Host, env: &Environment) -> Result<String, Error> {
    if !endpoint.base_url.is_https() {
        return Ok(String::new());
    }
    let mut all = match &endpoint.ca_file {
        Some(path) => read_ca_file(&expand_home(path))?,
        None => Vec::new(),
    };
    for path in BUNDLE_VARIABLES.iter().filter_map(|name| env.get(*name)) {
        all.extend(certificates(&host.read(path.as_ref(), 0, MAX_BUNDLE)));
    }
    Ok(all.iter().map(to_pem).collect())
}

fn read_ca_file(path: &Path) -> Result<Vec<Certificate<'static>>, Error> {
    let failed = |cause: String| Error::CaFile { path: path.into(), cause };
    std::fs::File::open(path).map_err(|error| failed(error.kind().to_string()))?;
    let found = certificates(&Host::HERE.read(path, 0, MAX_BUNDLE));
    if found.is_empty() {
        return Err(failed("it has no certificate in PEM form".into()));
    }
    Ok(found)
}

pub(super) fn certificates(pem: &[u8]) -> Vec<Certificate<'static>> {
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
    let certificate = |item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    };
    parse_pem(pem).filter_map(certificate).collect()
}

fn to_pem(certificate: &Certificate) -> String {
    let lines: Vec<String> = certificate.der().chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk)).collect();
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bundle_saved_on_windows_gives_the_same_certificates_and_never_its_private_key() {
        let pem = to_pem(&Certificate::from_der(&[7; 100]));
        let key = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n";
        let saved = format!("\u{feff}{pem}\n# ours\n{key}{pem}").replace('\n', "\r\n");
        assert_eq!(certificates(saved.as_bytes()).iter().map(to_pem).collect::<String>(), pem.repeat(2));
    }
}
