//! The window and the output limit that a CLI is told.

use super::{Error, Model};
use crate::config::{Endpoint, EndpointWiring};

/// Servers such as vLLM count the whole output limit against the window, so by default it is a small part of that.
const WINDOW_PER_OUTPUT: u32 = 8;
/// The most that any of the CLIs asks for by itself.
const MAX_DEFAULT_OUTPUT: u32 = 32_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
pub struct Limits {
    pub context_tokens: Option<u32>,
    pub max_output_tokens: Option<u32>,
}

impl Limits {
    /// The config has the last word, unless the server is known to take less.
    pub fn of(endpoint: &Endpoint, served: &Model) -> Result<Self, Error> {
        if let (Some(configured), Some(window)) = (endpoint.context_tokens, served.context_tokens)
            && configured > window
        {
            return Err(Error::WindowOverstated { model: served.id.clone(), configured, served: window });
        }
        let context_tokens = endpoint.context_tokens.or(served.context_tokens);
        if let (Some(output), Some(window)) = (endpoint.max_output_tokens, context_tokens)
            && output >= window
        {
            return Err(Error::OutputTooLarge { output, window });
        }
        let most = served.max_output_tokens.unwrap_or(u32::MAX);
        let usual = context_tokens.map(|window| default_output(window).min(most));
        Ok(Self { context_tokens, max_output_tokens: endpoint.max_output_tokens.or(usual) })
    }

    /// What is left of the window for the prompt.
    pub fn input_tokens(self) -> Option<u32> {
        Some(self.context_tokens?.saturating_sub(self.max_output_tokens?))
    }

    /// Refuses a CLI whose own instructions would leave it no room to work.
    pub fn check_room(self, label: &str, wiring: &EndpointWiring, endpoint: &Endpoint) -> Result<(), Error> {
        let (Some(window), Some(input)) = (self.context_tokens, self.input_tokens()) else { return Ok(()) };
        if input >= wiring.min_input_tokens {
            return Ok(());
        }
        // The default output limit grows with the window.
        let with_default = (wiring.min_input_tokens / (WINDOW_PER_OUTPUT - 1) + 1).min(MAX_DEFAULT_OUTPUT);
        let needed = wiring.min_input_tokens.saturating_add(endpoint.max_output_tokens.unwrap_or(with_default));
        Err(Error::WindowTooSmall {
            label: label.into(),
            needed: needed.checked_next_multiple_of(1024).unwrap_or(needed),
            window,
        })
    }
}

fn default_output(window: u32) -> u32 {
    (window / WINDOW_PER_OUTPUT).clamp(1, MAX_DEFAULT_OUTPUT)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(context_tokens: Option<u32>, max_output_tokens: Option<u32>) -> Endpoint {
        Endpoint { context_tokens, max_output_tokens, ..Endpoint::new("http://h".parse().unwrap()) }
    }

    fn served(window: u32) -> Model {
        Model { context_tokens: Some(window), ..Model::default() }
    }

    #[test]
    fn the_config_may_ask_for_less_than_the_server_takes_and_not_for_more() {
        let limits = |configured: Endpoint, model: Model| {
            Limits::of(&configured, &model).map(|limits| (limits.context_tokens, limits.max_output_tokens)).ok()
        };
        assert_eq!(limits(endpoint(None, None), Model::default()), Some((None, None)));
        assert_eq!(limits(endpoint(None, None), served(32768)), Some((Some(32768), Some(4096))));
        assert_eq!(limits(endpoint(None, None), served(1 << 20)), Some((Some(1 << 20), Some(32_000))));
        assert_eq!(limits(endpoint(Some(16384), Some(900)), served(32768)), Some((Some(16384), Some(900))));
        assert_eq!(limits(endpoint(Some(65536), None), served(32768)), None);
        assert_eq!(limits(endpoint(None, Some(32768)), served(32768)), None);
    }

    #[test]
    fn the_window_that_a_refusal_asks_for_is_enough() {
        let mut rng = fastrand::Rng::with_seed(44);
        for _ in 0..500 {
            let wiring = EndpointWiring { min_input_tokens: rng.u32(5_000..400_000), ..EndpointWiring::default() };
            let endpoint = endpoint(None, rng.bool().then(|| rng.u32(1..4000)));
            let room = |window| Limits::of(&endpoint, &served(window)).unwrap().check_room("", &wiring, &endpoint);
            let Err(Error::WindowTooSmall { needed, .. }) = room(4096) else { panic!() };
            assert!(room(needed).is_ok() && room(needed - 2048).is_err(), "{needed}");
        }
    }
}
