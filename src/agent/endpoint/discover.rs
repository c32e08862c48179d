//! Looks for a model server on this machine, at the port that each kind uses unless it is told another.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::time::Duration;

use super::{Connection, Credentials, Error, Model, list_models};
use crate::config::{BaseUrl, Endpoint};

/// Each with a name for the endpoint.
const USUAL_PORTS: [(&str, u16); 4] = [("llama.cpp", 8080), ("ollama", 11434), ("vllm", 8000), ("lmstudio", 1234)];
const CONNECT_TIMEOUT: Duration = Duration::from_millis(300);

#[derive(Debug, Clone)]
pub struct Discovered {
    pub name: &'static str,
    pub base_url: BaseUrl,
    /// Empty if it is still loading, or lists them only with a key.
    pub models: Vec<Model>,
    pub needs_key: bool,
}

/// No key is sent, since these ports may be anyone's.
pub fn discover() -> Vec<Discovered> {
    std::thread::scope(|scope| {
        let threads = USUAL_PORTS.map(|(name, port)| scope.spawn(move || look_at(name, port)));
        threads.into_iter().filter_map(|thread| thread.join().ok()?).collect()
    })
}

fn look_at(name: &'static str, port: u16) -> Option<Discovered> {
    let addresses = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()].map(|ip| SocketAddr::new(ip, port));
    let address = addresses.iter().find(|address| TcpStream::connect_timeout(address, CONNECT_TIMEOUT).is_ok())?;
    let base_url: BaseUrl = format!("http://{address}").parse().ok()?;
    let connection = Connection::open(&Endpoint::new(base_url.clone()), Credentials::default()).ok()?;
    let (models, needs_key) = match list_models(&connection) {
        Ok(models) => (models, false),
        Err(Error::NotReady(_)) => (Vec::new(), false),
        Err(Error::BadKey { .. }) => (Vec::new(), true),
        Err(_) => return None,
    };
    Some(Discovered { name, base_url, models, needs_key })
}
