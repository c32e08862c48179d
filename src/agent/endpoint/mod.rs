//! Custom model endpoints: their secrets, the way to them, what they offer, and how a CLI is pointed at one.

mod check;
mod connection;
mod curl;
mod discover;
mod error;
mod http;
mod key;
mod limits;
mod models;
mod proxy;
mod requests;
mod settings;
mod trust;
mod wiring;

pub use check::{Checked, Fit, check, check_launch};
pub use connection::Connection;
pub use discover::{Discovered, discover};
pub use error::{CertificateProblem, Error};
pub use http::client;
pub use key::{Credentials, fetch_headers, fetch_key, typed_key};
pub use limits::Limits;
pub use models::{Model, list_models};
pub use proxy::Route;
pub use settings::{check_command, read_settings};
pub use trust::extra_certificates;
pub use wiring::{Target, Wired, check_abilities, fill};
