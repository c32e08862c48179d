//! The models that an endpoint offers, as suggestions for a form's field.

use super::{Field, fuzzy_matches};
use crate::agent::endpoint::Model;
use crate::config::BaseUrl;
use crate::failure::Failure;

#[derive(Default)]
pub struct Models {
    asked: Option<BaseUrl>,
    /// None while the server is being asked.
    answer: Option<Result<Vec<Model>, Failure>>,
}

impl Models {
    /// Says whether the server has yet to be asked, and takes it that it now will be.
    pub fn need(&mut self, url: &BaseUrl) -> bool {
        let is_new = self.asked.as_ref() != Some(url);
        if is_new {
            *self = Self { asked: Some(url.clone()), answer: None };
        }
        is_new
    }

    pub fn receive(&mut self, url: &BaseUrl, answer: &Result<Vec<Model>, Failure>) {
        if self.asked.as_ref() == Some(url) {
            self.answer = Some(answer.clone());
        }
    }

    /// None until the server has answered.
    pub fn answer(&self) -> Option<Result<&[Model], &Failure>> {
        self.answer.as_ref().map(|answer| answer.as_deref())
    }

    /// Narrows to what is typed; once that is a whole name, offers the others.
    pub fn suggest(&self, field: &mut Field) {
        let models = self.answer().and_then(Result::ok).unwrap_or_default();
        let names: Vec<String> = models.iter().map(|model| model.id.clone()).collect();
        let typed = field.value().unwrap_or_default();
        let query = if names.contains(&typed) { "" } else { &typed };
        let matches = fuzzy_matches(query, &names).into_iter().map(|index| names[index].clone());
        field.suggestions = matches.filter(|name| *name != typed).collect();
        field.notes =
            models.iter().filter_map(|model| Some((model.id.clone(), window(model.context_tokens?)))).collect();
    }

    /// Why there are no suggestions, if the server was asked for some.
    pub fn excuse(&self) -> Option<String> {
        match &self.answer {
            None => self.asked.as_ref().map(|_| "Asking the endpoint for its models…".into()),
            Some(answer) => answer.as_ref().err().map(|failure| format!("No list of models: {}", failure.message)),
        }
    }
}

/// As models are advertised: both 32,768 and 32,000 tokens are `32k`.
fn window(tokens: u32) -> String {
    let thousand = if tokens.is_multiple_of(1000) { 1000 } else { 1024 };
    format!("{}k window", tokens / thousand)
}
