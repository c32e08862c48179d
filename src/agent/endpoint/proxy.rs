//! Whether an endpoint is reached directly or through a proxy. The CLIs each read the proxy variables in their own
//! way, so the route is decided once, here, and written back in a form that they all read alike.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::agent::Environment;
use crate::config::BaseUrl;

const NO_PROXY: [&str; 2] = ["no_proxy", "NO_PROXY"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Route {
    Direct,
    Proxy {
        /// Messages name the variable, because its value may hold a password.
        variable: &'static str,
        url: String,
    },
}

fn first_set(env: &Environment, names: &[&'static str]) -> Option<(&'static str, String)> {
    let value = |name: &str| env.get(name).map(|value| value.to_string_lossy().trim().to_owned());
    names.iter().filter_map(|name| Some((*name, value(name)?))).find(|(_, value)| !value.is_empty())
}

fn scheme_variables(base: &BaseUrl) -> [&'static str; 2] {
    if base.is_https() { ["https_proxy", "HTTPS_PROXY"] } else { ["http_proxy", "HTTP_PROXY"] }
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ', '\t']).filter(|entry| !entry.is_empty())
}

/// curl's reading of `no_proxy`: a lone `*` for every host, an address or a CIDR range for an address, and otherwise a
/// domain with all the names under it.
pub fn is_exempt(no_proxy: &str, host: &str) -> bool {
    if no_proxy.trim() == "*" {
        return true;
    }
    if let Ok(address) = host.parse::<IpAddr>() {
        let covers =
            |entry: &str| entry.parse() == Ok(address) || entry.parse().is_ok_and(|net: IpNet| net.contains(&address));
        return entries(no_proxy).any(covers);
    }
    entries(no_proxy).any(|entry| is_under(host, entry))
}

fn is_under(host: &str, domain: &str) -> bool {
    let domain = domain.trim_matches('.').to_ascii_lowercase();
    host.trim_end_matches('.').strip_suffix(&domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// Whether some CLI might take an entry such as `*.corp` or `gpu:8000` to cover this host, although curl does not.
fn might_exempt(entry: &str, host: &str) -> bool {
    let name = entry.trim_start_matches('*').split(':').next().unwrap_or_default();
    entry == "*" || (!name.is_empty() && host.ends_with(&name.to_ascii_lowercase()))
}

impl Route {
    /// The loopback is never reached through a proxy, to which that address would mean another machine.
    pub fn of(base: &BaseUrl, env: &Environment) -> Self {
        let no_proxy = first_set(env, &NO_PROXY).unwrap_or_default().1;
        if base.is_loopback() || is_exempt(&no_proxy, &base.host_name()) {
            return Self::Direct;
        }
        let [lower, upper] = scheme_variables(base);
        match first_set(env, &[lower, upper, "all_proxy", "ALL_PROXY"]) {
            Some((variable, url)) if url.contains("://") => Self::Proxy { variable, url },
            Some((variable, address)) => Self::Proxy { variable, url: format!("http://{address}") },
            None => Self::Direct,
        }
    }

    /// The variables that put a session on this route. They are set even where `env` names no proxy, because a CLI's
    /// own settings can.
    pub fn variables(&self, base: &BaseUrl, env: &Environment) -> Vec<(String, String)> {
        let (host, no_proxy) = (base.host_name(), first_set(env, &NO_PROXY).unwrap_or_default().1);
        let mut exempt: Vec<&str> = entries(&no_proxy).collect();
        let mut variables = Vec::new();
        // Some CLIs talk to servers of their own on the loopback, and send them parts of the conversation.
        let mut direct = vec!["localhost".to_owned(), "127.0.0.1".into(), "::1".into()];
        match self {
            // Node.js compares an IPv6 address with its brackets on.
            Self::Direct if host.contains(':') => direct.extend([host.clone(), format!("[{host}]")]),
            Self::Direct => direct.push(host.clone()),
            Self::Proxy { url, .. } => {
                exempt.retain(|entry| !might_exempt(entry, &host));
                variables.extend(scheme_variables(base).map(|name| (name.to_owned(), url.clone())));
            }
        }
        for name in &direct {
            if exempt != ["*"] && !exempt.contains(&name.as_str()) {
                exempt.push(name);
            }
        }
        variables.extend(NO_PROXY.map(|name| (name.to_owned(), exempt.join(","))));
        variables
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn env(pairs: &[(&str, &str)]) -> Environment {
        pairs.iter().map(|(name, value)| (name.to_string(), value.into())).collect()
    }

    #[test]
    fn no_proxy_is_read_as_curl_reads_it() {
        for (list, host) in [
            ("*", "a.example"),
            ("example", "a.example"),
            ("x, .EXAMPLE.", "example"),
            ("x a.example", "b.a.example."),
            ("10.0.0.0/8", "10.1.2.3"),
            ("fd00::/8", "fd00::1"),
            ("10.1.2.3", "10.1.2.3"),
        ] {
            assert!(is_exempt(list, host), "{list} {host}");
        }
        for (list, host) in [
            ("", "a"),
            ("x,*", "a"),
            ("*.example", "a.example"),
            ("ample", "example"),
            ("a:80", "a"),
            ("2.3", "10.1.2.3"),
            ("10.0.0.0/8", "11.0.0.1"),
        ] {
            assert!(!is_exempt(list, host), "{list} {host}");
        }
    }

    #[test]
    fn a_proxy_is_taken_for_its_scheme_and_never_for_the_loopback() {
        let env = env(&[("http_proxy", "plain:1"), ("HTTPS_PROXY", "http://secure:1"), ("https_proxy", "")]);
        let route = |url: &str| Route::of(&url.parse().unwrap(), &env);
        assert_eq!(route("http://gpu"), Route::Proxy { variable: "http_proxy", url: "http://plain:1".into() });
        assert_eq!(route("https://gpu"), Route::Proxy { variable: "HTTPS_PROXY", url: "http://secure:1".into() });
        assert_eq!(route("http://localhost:1"), Route::Direct);
    }

    #[test]
    fn a_session_reads_the_same_route_back_and_keeps_its_other_exemptions() {
        let pieces = ["gpu.corp", ".corp", "*.corp", "corp:80", "10.0.0.0/8", "*", "u.corp", "/", ":"];
        let mut rng = fastrand::Rng::with_seed(41);
        for _ in 0..2000 {
            let list: Vec<&str> = (0..rng.usize(..3)).map(|_| *rng.choice(&pieces).unwrap()).chain(["mine"]).collect();
            let list = list.join(rng.choice([",", ", ", " "]).unwrap());
            let proxy = rng.choice(["http_proxy", "ALL_PROXY", "https_proxy"]).unwrap();
            let mut env = env(&[(rng.choice(NO_PROXY).unwrap(), &list), (proxy, "http://p:1")]);
            let host = rng.choice(["gpu.corp", "10.1.1.1", "[::1]", "localhost"]).unwrap();
            let base: BaseUrl = format!("http://{host}").parse().unwrap();
            let route = Route::of(&base, &env);
            env.extend(route.variables(&base, &env).into_iter().map(|(name, value)| (name, value.into())));
            let written: Vec<&str> = env["no_proxy"].to_str().unwrap().split(',').collect();
            assert_eq!(written.contains(&base.host_name().as_str()), route == Route::Direct, "{list} {host}");
            assert_eq!(Route::of(&base, &env) == Route::Direct, route == Route::Direct);
            assert!(written.contains(&"mine") && env["no_proxy"] == env["NO_PROXY"]);
        }
    }
}
