//! Asks a CopilotKit Intelligence registry for a container's skills.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use ureq::Body;
use ureq::http::Response;

use super::archive::{MAX_BYTES, invalid};
use super::{Cause, Exclude, Fault, Snapshot, manifest};
use crate::agent::endpoint;
use crate::config::BaseUrl;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const MAX_ERROR_BYTES: u64 = 64 * 1024;

pub struct Registry {
    pub url: BaseUrl,
    pub container: String,
    /// Only this one is accepted.
    pub revision: Option<String>,
    pub key: SecretString,
    pub limit: Duration,
}

impl Registry {
    /// `held` is returned if the registry says that it is still the latest.
    pub fn fetch(&self, held: Option<Snapshot>, exclude: Exclude) -> Result<Snapshot, Fault> {
        let held = held.filter(Snapshot::has_files);
        let encoded = |text: &str| utf8_percent_encode(text, RESERVED).to_string();
        let pin = self.revision.as_deref().map(|revision| format!("?revision={}", encoded(revision)));
        let path = format!("/api/v1/learning/containers/{}/skills", encoded(&self.container));
        let client =
            endpoint::client(&self.url, self.limit).map_err(|error| Cause::InvalidConfig.because(error.to_string()))?;
        let mut request = client
            .get(format!("{}{path}{}", self.url, pin.unwrap_or_default()))
            .header("Authorization", format!("Bearer {}", self.key.expose_secret()))
            .header("Accept", "application/zip");
        if let Some(etag) = held.as_ref().and_then(|held| held.etag.as_ref()) {
            request = request.header("If-None-Match", etag);
        }
        let mut response = request.call().map_err(|error| self.lost(error))?;
        match response.status().as_u16() {
            200 | 304 => {
                self.accept(&mut response, held, exclude).map_err(|fault| self.traced(fault, &response, &Value::Null))
            }
            status => {
                let body = response.body_mut().with_config().limit(MAX_ERROR_BYTES).read_json().unwrap_or_default();
                Err(self.traced(refusal(status, &body), &response, &body))
            }
        }
    }

    fn accept(
        &self,
        response: &mut Response<Body>,
        held: Option<Snapshot>,
        exclude: Exclude,
    ) -> Result<Snapshot, Fault> {
        let (revision, etag) = header(response, "X-CopilotKit-Skills-Revision")
            .zip(header(response, "ETag"))
            .ok_or_else(|| invalid("the registry named no revision or no ETag"))?;
        if self.revision.as_ref().is_some_and(|pinned| *pinned != revision) {
            return Err(invalid("the registry sent another revision than the pinned one"));
        }
        if response.status() == 304 {
            return held
                .filter(|held| held.revision == revision && held.etag.as_ref() == Some(&etag))
                .ok_or_else(|| invalid("the registry called a snapshot unchanged that is not the one held here"));
        }
        if !response.body().mime_type().is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/zip")) {
            return Err(invalid("the registry sent no ZIP archive"));
        }
        let bytes = response.body_mut().with_config().limit(MAX_BYTES + 1).read_to_vec();
        manifest::verify(&bytes.map_err(|error| self.lost(error))?, &revision, &etag, exclude)
    }

    fn lost(&self, error: ureq::Error) -> Fault {
        match error {
            ureq::Error::BodyExceedsLimit(_) => invalid("its archive is over 32 MiB"),
            ureq::Error::Timeout(_) => {
                Cause::Timeout.because(format!("{} did not answer in {} s", self.url, self.limit.as_secs()))
            }
            error => {
                let cause = error.into_io().to_string();
                let words = cause.split(" (os error ").next().unwrap_or_default();
                Cause::NetworkError.because(format!("cannot reach {}: {words}", self.url))
            }
        }
    }

    /// Adds the ids by which the registry's operators can find the request.
    fn traced(&self, fault: Fault, response: &Response<Body>, body: &Value) -> Fault {
        let id = |field: &str, name: &str| {
            let told = body[field].as_str().or(body["error"][field].as_str()).map(String::from);
            // They go to the telemetry sink, which must never see the key or the container.
            told.or_else(|| header(response, name)).filter(|id| {
                let is_plain = id.len() <= 128 && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
                is_plain && !id.contains(self.key.expose_secret()) && !id.contains(&self.container)
            })
        };
        Fault { request_id: id("requestId", "X-Request-Id"), trace_id: id("traceId", "X-Trace-Id"), ..fault }
    }
}

fn header(response: &Response<Body>, name: &str) -> Option<String> {
    let value = str::from_utf8(response.headers().get(name)?.as_bytes()).ok()?;
    (!value.is_empty()).then(|| value.into())
}

/// The status alone makes a denial, so that one stays a denial when its body cannot be read.
fn refusal(status: u16, body: &Value) -> Fault {
    let code = body["error"]["code"].as_str().unwrap_or_default();
    let named = serde_json::from_value::<Cause>(code.strip_prefix("LEARNING_").unwrap_or(code).into()).ok();
    let cause = match (status, named.filter(|cause| cause.is_denial())) {
        (401, _) => Cause::AuthenticationFailed,
        (_, Some(denial)) => denial,
        (403, _) => Cause::AuthorizationFailed,
        (404 | 410, _) => Cause::ContainerNotFound,
        (408 | 429 | 500.., _) => Cause::ServerError,
        _ => Cause::UnsupportedServer,
    };
    let words = serde_json::json!(cause).as_str().unwrap_or_default().replace('_', " ").to_lowercase();
    cause.because(format!("the registry answered HTTP {status}, {words}"))
}
