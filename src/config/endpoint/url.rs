//! An endpoint's base URL, and the addresses that follow from it.

use std::net::IpAddr;

use percent_encoding::percent_decode_str;
use ureq::http::Uri;

use super::BaseUrl;

/// A URL that ends in one of these is the whole address of a request, so what stands before it is the exact base.
const REQUEST_PATHS: [&str; 3] = ["/chat/completions", "/responses", "/messages"];
/// A URL is shown, saved and put on command lines, so a query may not carry a secret.
const SECRET_PARAMETERS: [&str; 6] = ["key", "token", "secret", "password", "sig", "signature"];

pub(super) fn check_url(text: &str) -> Result<String, &'static str> {
    const SCHEME: &str = "a base URL starts with http:// or https://";
    let Some((scheme, rest)) = text.split_once("://") else {
        // Any other host could as well want https, and the key must not go to it in the clear on a guess.
        let host = text.split(['/', '?']).next().unwrap_or_default();
        let name = if host.ends_with(']') { host } else { host.rsplit_once(':').map_or(host, |(name, _)| name) };
        let is_loopback = BaseUrl(format!("http://{name}")).is_loopback();
        return if is_loopback { check_url(&format!("http://{text}")) } else { Err(SCHEME) };
    };
    let scheme = scheme.to_ascii_lowercase();
    if scheme != "http" && scheme != "https" {
        return Err(SCHEME);
    }
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    let separator = if query.is_empty() { "" } else { "?" };
    let url = format!("{scheme}://{}{separator}{query}", address.trim_end_matches('/'));
    let uri: Option<Uri> = url.parse().ok();
    let authority = uri.as_ref().and_then(Uri::authority).filter(|authority| !authority.host().is_empty());
    let authority = authority.ok_or("the base URL is not a valid URL")?;
    if authority.as_str().contains('@') || rest.contains('#') {
        return Err("a base URL holds no password or fragment; give a key by variable or command");
    }
    if authority.as_str() != authority.host() && authority.port_u16().is_none() {
        return Err("the base URL's port is not a number up to 65535");
    }
    let is_secret = |name: &str| SECRET_PARAMETERS.iter().any(|word| name.to_ascii_lowercase().ends_with(word));
    if parameters(query).any(|(name, _)| is_secret(&name)) {
        return Err("a base URL's query holds no key; give one by variable or command, or in header_env");
    }
    Ok(url)
}

fn parameters(query: &str) -> impl Iterator<Item = (String, String)> {
    let decoded = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    pairs.map(move |(name, value)| (decoded(name), decoded(value)))
}

impl BaseUrl {
    fn without_query(&self) -> &str {
        self.0.split('?').next().unwrap_or_default()
    }

    /// Without the `?`.
    pub fn query(&self) -> Option<&str> {
        self.0.split_once('?').map(|(_, query)| query)
    }

    /// The query's names and values, decoded.
    pub fn parameters(&self) -> impl Iterator<Item = (String, String)> {
        parameters(self.query().unwrap_or_default())
    }

    /// The URL that `/models` and `/chat/completions` are under, without the query. `/v1` is added only to one that
    /// has no version, no query and no request's path.
    pub fn api(&self) -> String {
        let url = self.without_query();
        let has_path = |base: &&str| !base.ends_with('/');
        if let Some(base) = REQUEST_PATHS.iter().find_map(|path| url.strip_suffix(path)).filter(has_path) {
            return base.into();
        }
        let is_version =
            |part: &str| part.strip_prefix('v').is_some_and(|n| n.starts_with(|c: char| c.is_ascii_digit()));
        if self.query().is_some() || url.split('/').skip(3).any(is_version) { url.into() } else { format!("{url}/v1") }
    }

    /// [`Self::api`] without `/v1`.
    pub fn origin(&self) -> String {
        let api = self.api();
        match api.strip_suffix("/v1") {
            Some(origin) if !origin.ends_with('/') => origin.into(),
            _ => api,
        }
    }

    /// An address on this server, with the query that every request to it carries.
    pub fn with_query(&self, address: &str) -> String {
        match self.query() {
            Some(query) if address.contains('?') => format!("{address}&{query}"),
            Some(query) => format!("{address}?{query}"),
            None => address.into(),
        }
    }

    pub fn is_https(&self) -> bool {
        self.0.starts_with("https:")
    }

    /// On another host, such an address is that host's own.
    pub fn is_loopback(&self) -> bool {
        let name = self.host_name();
        // Servers print `0.0.0.0` as the address that they listen on, and it leads to this machine too.
        name == "localhost"
            || name.parse().is_ok_and(|address: IpAddr| address.is_loopback() || address.is_unspecified())
    }

    /// With its port.
    pub fn host(&self) -> &str {
        self.without_query().split('/').nth(2).unwrap_or_default()
    }

    /// In lower case, without the port or an IPv6 address's brackets.
    pub fn host_name(&self) -> String {
        let uri: Option<Uri> = self.0.parse().ok();
        uri.as_ref().and_then(Uri::host).unwrap_or_default().trim_matches(['[', ']']).to_ascii_lowercase()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> BaseUrl {
        url.parse().unwrap()
    }

    #[test]
    fn every_way_to_type_a_url_gives_the_same_api() {
        for url in
            ["http://h:80", "http://h:80/", " HTTP://h:80/v1 ", "http://h:80/v1//", "http://h:80/v1/chat/completions"]
        {
            assert_eq!((parse(url).api(), parse(url).origin()), ("http://h:80/v1".into(), "http://h:80".into()));
        }
        for (url, api) in [
            ("https://h/openai", "https://h/openai/v1"),
            ("https://h/api/paas/v4", "https://h/api/paas/v4"),
            ("https://h/v1beta/openai/", "https://h/v1beta/openai"),
            ("http://v1", "http://v1/v1"),
            ("http://messages", "http://messages/v1"),
            ("http://[::1]:8080", "http://[::1]:8080/v1"),
            ("localhost:8080", "http://localhost:8080/v1"),
            ("127.0.0.1:1234/v1", "http://127.0.0.1:1234/v1"),
            ("http://h/llm/chat/completions", "http://h/llm"),
            ("http://h/chat/completions", "http://h"),
            ("https://h/anthropic/v1/messages", "https://h/anthropic/v1"),
            ("https://h/openai/deployments/d/?api-version=1", "https://h/openai/deployments/d"),
        ] {
            assert_eq!(parse(url).api(), api);
        }
    }

    #[test]
    fn a_query_goes_with_every_request() {
        let url = parse("https://h/d/chat/completions?api-version=2024-10-21&team=a%2Fb+c");
        assert_eq!(url.with_query("https://h/x"), "https://h/x?api-version=2024-10-21&team=a%2Fb+c");
        assert_eq!(url.with_query("https://h/x?m=1"), "https://h/x?m=1&api-version=2024-10-21&team=a%2Fb+c");
        assert_eq!(url.parameters().last(), Some(("team".into(), "a/b c".into())));
        assert_eq!(parse("http://h?a=/b").host(), "h");
    }

    #[test]
    fn urls_that_could_hold_a_secret_or_cannot_work_are_refused() {
        let secrets = ["http://me:pw@h", "http://h?key=1", "http://h?a=1&API_Key=1", "http://h?access%5Ftoken=1"];
        for url in secrets.iter().chain(&["h:80", "http://", "http://h h", "http://h:99999", "file:///x", "http://h#a"])
        {
            assert!(url.parse::<BaseUrl>().is_err(), "{url}");
        }
    }

    #[test]
    fn without_a_scheme_only_the_loopback_is_taken() {
        assert!("localhost:99999".parse::<BaseUrl>().unwrap_err().contains("port"));
        assert!(["[::1]", "[::1]:80/v1", "localhost"].iter().all(|url| url.parse::<BaseUrl>().is_ok()));
        assert!(
            ["localhost:80@h", "localhost.example:80", "h/localhost"].iter().all(|url| url.parse::<BaseUrl>().is_err())
        );
    }

    #[test]
    fn a_name_that_only_begins_like_the_loopback_is_another_host() {
        let is_loopback = |host: &&str| parse(&format!("http://{host}/v1")).is_loopback();
        assert!(["localhost", "LocalHost:80", "127.0.0.2:1", "[::1]:80", "0.0.0.0:8000"].iter().all(is_loopback));
        assert!(!["localhost-gpu", "localhost.example:80", "127.example", "h/://localhost"].iter().any(is_loopback));
    }

    #[test]
    fn any_url_that_is_taken_is_read_back_the_same() {
        let pieces = ["h", "/", "/", "v1", ":", "80", "[::1]", "@", "?", "=", " ", "é", "/chat/completions"];
        let (mut rng, mut taken) = (fastrand::Rng::with_seed(33), 0);
        for _ in 0..3000 {
            let rest: String = (0..rng.usize(..6)).map(|_| *rng.choice(&pieces).unwrap()).collect();
            let Ok(url) = format!("http://{rest}").parse::<BaseUrl>() else { continue };
            assert_eq!(url.as_str().parse().as_ref(), Ok(&url));
            assert_eq!(parse(&url.api()).host(), url.host(), "{url}");
            taken += 1;
        }
        assert!(taken > 100, "{taken}");
    }
}
