//! Whether an endpoint works: the quick check before each launch, and the full one of `endpoint test`.

use super::models::{describe, fetch_list, names, unknown_model};
use super::requests::{
    Content, Verdict, describe_failure, has_streamed_tool_call, request, tool_call_request, verdict,
};
use super::{Connection, Error, Limits, Model, check_abilities, list_models};
use crate::config::{Agent, Api, Endpoint, EndpointWiring};

#[derive(Debug)]
pub struct Checked {
    pub models: Vec<Model>,
    /// The model that answered. None if the server lists none, and none was named.
    pub answered: Option<String>,
    pub limits: Limits,
    /// Whether a streamed tool call came back. None if the server has no chat API to ask.
    pub calls_tools: Option<bool>,
    /// One for each CLI that takes an endpoint.
    pub fits: Vec<Fit>,
}

#[derive(Debug)]
pub struct Fit {
    pub mode: String,
    pub label: String,
    /// What keeps it from using this server.
    pub obstacle: Option<Error>,
}

/// Checks the address, the key, the model and the API without spending a token, and learns the limits.
pub fn check_launch(
    connection: &Connection,
    endpoint: &Endpoint,
    label: &str,
    wiring: &EndpointWiring,
    model: &str,
) -> Result<Limits, Error> {
    let listed = list_if_any(fetch_list(connection))?;
    match probe(connection, wiring.api, model, &listed)? {
        // With no list either, nothing says that there is a model server at this address.
        Some((url, what)) if listed.is_empty() && wiring.api == Api::Chat => {
            return Err(Error::Unexpected { url, what });
        }
        Some((url, what)) => return Err(Error::WrongApi { label: label.into(), api: wiring.api, url, what }),
        None => check_listed(label, wiring, model, &listed)?,
    }
    Limits::of(endpoint, &describe(connection, &listed, model)?)
}

/// Asks a model for a token, because many servers list their models to anyone, and some serve more than they list.
pub fn check(connection: &Connection, endpoint: &Endpoint, agents: &[Agent]) -> Result<Checked, Error> {
    let models = match endpoint.model {
        Some(_) => list_if_any(list_models(connection))?,
        None => list_models(connection)?,
    };
    let Some(model) = endpoint.model.clone().or(models.first().map(|first| first.id.clone())) else {
        return Ok(Checked { models, answered: None, limits: Limits::default(), calls_tools: None, fits: Vec::new() });
    };
    let probes = std::thread::scope(|scope| {
        let (model, models) = (&model, &models);
        let threads = Api::ALL.map(|api| scope.spawn(move || (api, probe(connection, api, model, models))));
        threads.into_iter().filter_map(|thread| thread.join().ok()).collect::<Vec<_>>()
    });
    // An answer from the chat API settles it. Only a server without that one is asked through another.
    let lacks_chat = matches!(probes.first(), Some((_, Ok(Some(_)))));
    let spoken = probes.iter().find(|(_, missing)| lacks_chat && matches!(missing, Ok(None)));
    let api = spoken.map_or(Api::Chat, |(api, _)| *api);
    ask_for_a_token(connection, api, &model, &models)?;

    let limits = Limits::of(endpoint, &describe(connection, &models, &model)?)?;
    let calls_tools = (api == Api::Chat).then(|| {
        connection.send(&tool_call_request(&connection.base, &model)).is_ok_and(|sent| has_streamed_tool_call(&sent))
    });
    let check_fit = |label: &str, wiring: &EndpointWiring| {
        check_abilities(label, wiring, endpoint)?;
        for (_, missing) in probes.iter().filter(|(api, _)| *api == wiring.api) {
            if let Some((url, what)) = missing.clone()? {
                return Err(Error::WrongApi { label: label.into(), api: wiring.api, url, what });
            }
        }
        check_listed(label, wiring, &model, &models)?;
        limits.check_room(label, wiring, endpoint)
    };
    let fit = |agent: &Agent| {
        let obstacle = check_fit(&agent.label, agent.endpoint.as_ref()?).err();
        Some(Fit { mode: agent.mode.clone(), label: agent.label.clone(), obstacle })
    };
    let fits = agents.iter().filter_map(fit).collect();
    Ok(Checked { models, answered: Some(model), limits, calls_tools, fits })
}

/// Some servers have no list, or keep it from a key that may still use a model.
fn list_if_any(listed: Result<Vec<Model>, Error>) -> Result<Vec<Model>, Error> {
    match listed {
        Err(Error::Unexpected { .. } | Error::BadKey { .. } | Error::Redirect { .. }) => Ok(Vec::new()),
        other => other,
    }
}

fn check_listed(label: &str, wiring: &EndpointWiring, model: &str, listed: &[Model]) -> Result<(), Error> {
    if wiring.needs_listed_model && !listed.iter().any(|known| known.id == model) {
        return Err(Error::Unlisted { label: label.into(), model: model.into(), known: names(listed) });
    }
    Ok(())
}

/// If the server does not have this API, the address that was tried and what it answered.
fn probe(connection: &Connection, api: Api, model: &str, listed: &[Model]) -> Result<Option<(String, String)>, Error> {
    let is_listed = listed.iter().any(|known| known.is_named(model));
    let mut request = request(api, &connection.base, model, if is_listed { Content::Absent } else { Content::Empty });
    let response = match connection.send(&request) {
        // The server has just given its list, so it is only busy.
        Err(Error::Unreachable { .. }) if !listed.is_empty() => return Ok(None),
        // llama.cpp checks the key before the path, and does not look for one where the Gemini API has it.
        Err(rejected @ Error::BadKey { .. }) if request.key_header.is_some() => {
            request.key_header = None;
            match connection.send(&request) {
                Ok(response) if verdict(&response) == Verdict::NoSuchPath => response,
                _ => return Err(rejected),
            }
        }
        sent => sent?,
    };
    match verdict(&response) {
        Verdict::Answered | Verdict::Rejected => Ok(None),
        Verdict::NoSuchPath => Ok(Some((request.url, describe_failure(connection, &response)))),
        Verdict::NoSuchModel => Err(unknown_model(connection, model, listed)),
        Verdict::BadKey => Err(connection.bad_key(request.url, response.status)),
    }
}

fn ask_for_a_token(connection: &Connection, api: Api, model: &str, listed: &[Model]) -> Result<(), Error> {
    let request = request(api, &connection.base, model, Content::Greeting);
    let response = connection.send(&request)?;
    match verdict(&response) {
        Verdict::Answered => Ok(()),
        // Some models refuse `max_tokens` itself, which still shows that the key and the name were accepted.
        Verdict::Rejected if response.status == 400 && response.text.contains("max_tokens") => Ok(()),
        Verdict::NoSuchModel => Err(unknown_model(connection, model, listed)),
        Verdict::BadKey => Err(connection.bad_key(request.url, response.status)),
        Verdict::NoSuchPath | Verdict::Rejected => {
            Err(Error::Unexpected { url: request.url, what: describe_failure(connection, &response) })
        }
    }
}
