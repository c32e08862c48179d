//! A string in a server's definition, with the references in it. Each CLI has its own way to write those.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde::Serialize;

use crate::agent::Environment;

/// One thing that a CLI expands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `${NAME}`
    Braces,
    /// `${NAME:-default}`
    Default,
    /// `$NAME`
    Dollar,
    /// `$NAME`, which stays as it is if there is no such variable, so that `pa$word` is a password.
    DollarIfSet,
    /// `$$` for a dollar sign.
    DoubleDollar,
    /// Expands twice, so `$$` becomes a dollar sign but does not protect what follows.
    Twice,
    /// `{env:NAME}` and `{file:PATH}`
    Tagged,
    /// The name of a variable that is set, as the whole value.
    Name,
    /// `!command`, as the whole value.
    Command,
    /// `~/` at the start.
    Home,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub enum Part {
    Literal(String),
    Variable { name: String, default: Option<String> },
    File(String),
    Command(String),
}

/// No literal in it is empty or follows another, so texts that mean the same are equal.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Text(Vec<Part>);

/// What a CLI has no way to write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Lack {
    #[error("a variable cannot be used")]
    Variable,
    #[error("a variable cannot have a default")]
    Default,
    #[error("a file cannot be read")]
    File,
    #[error("a command cannot be run")]
    Command,
    #[error("plain text would be expanded")]
    Literal,
}

/// What a CLI expands in one place of its file.
#[derive(Clone, Copy)]
pub struct Syntax<'a> {
    pub forms: &'a [Form],
    pub env: &'a Environment,
}

static REFERENCE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let braces = r"\$\{(?<braces>[A-Za-z_]\w*)(?::-(?<default>[^}]*))?\}";
    let tagged = r"\{env:(?<env>[A-Za-z_]\w*)\}|\{file:(?<file>[^}]+)\}";
    Regex::new(&format!(r"\$\$|{braces}|\$(?<dollar>[A-Za-z_]\w*)|{tagged}")).ok()
});

impl Part {
    pub fn variable(name: &str) -> Self {
        Self::Variable { name: name.into(), default: None }
    }
}

impl FromIterator<Part> for Text {
    fn from_iter<Parts: IntoIterator<Item = Part>>(parts: Parts) -> Self {
        let mut joined = Vec::new();
        for part in parts {
            match (joined.last_mut(), part) {
                (Some(Part::Literal(last)), Part::Literal(next)) => last.push_str(&next),
                (_, Part::Literal(next)) if next.is_empty() => {}
                (_, part) => joined.push(part),
            }
        }
        Self(joined)
    }
}

impl Text {
    /// A variable, after some plain text or none.
    pub fn variable_after(prefix: &str, name: &str) -> Self {
        Self::from_iter([Part::Literal(prefix.into()), Part::variable(name)])
    }

    /// The variable's name, if this is what [`Self::variable_after`] makes of it.
    pub fn as_variable_after(&self, prefix: &str) -> Option<&str> {
        let Some(Part::Variable { name, .. }) = self.0.last() else { return None };
        (*self == Self::variable_after(prefix, name)).then_some(name)
    }

    /// All that the file itself holds, with `…` for each reference.
    pub fn spelled_out(&self) -> String {
        let spelled = self.0.iter().map(|part| match part {
            Part::Literal(text) | Part::Command(text) | Part::Variable { default: Some(text), .. } => text.as_str(),
            Part::Variable { .. } | Part::File(_) => "…",
        });
        spelled.collect()
    }
}

impl Syntax<'_> {
    fn has(self, form: Form) -> bool {
        self.forms.contains(&form)
    }

    fn is_set(self, name: &str) -> bool {
        self.env.get(name).is_some_and(|value| !value.is_empty())
    }

    pub fn read(self, written: &str) -> Text {
        if let Some(command) = written.strip_prefix('!').filter(|_| self.has(Form::Command)) {
            return Text(vec![Part::Command(command.into())]);
        }
        if self.has(Form::Name) && self.is_set(written) {
            return Text(vec![Part::variable(written)]);
        }
        let written = if self.has(Form::Twice) { &written.replace("$$", "$").replace("$$", "$") } else { written };
        let (mut parts, mut at) = (Vec::new(), 0);
        if self.has(Form::Home) && written.starts_with("~/") {
            (parts, at) = (vec![Part::variable("HOME")], 1);
        }
        while let Some(found) = REFERENCE.as_ref().and_then(|reference| reference.captures_at(written, at))
            && let Some(whole) = found.get(0)
        {
            let (part, end) = match self.reference(&found, &written[..whole.start()]) {
                Some(part) => (part, whole.end()),
                // One that this CLI does know may start inside it.
                None => (Part::Literal(whole.as_str()[..1].into()), whole.start() + 1),
            };
            parts.extend([Part::Literal(written[at..whole.start()].into()), part]);
            at = end;
        }
        parts.into_iter().chain([Part::Literal(written[at..].into())]).collect()
    }

    fn reference(self, found: &Captures, before: &str) -> Option<Part> {
        let group = |name| found.name(name).map(|group| group.as_str());
        if let Some(name) = group("braces") {
            let default = group("default").map(String::from);
            let form = if default.is_some() { Form::Default } else { Form::Braces };
            self.has(form).then(|| Part::Variable { name: name.into(), default })
        } else if let Some(name) = group("dollar") {
            // A token's variable may be set where the CLI runs and not here, so its looks count too.
            let looks_meant = !name.contains(char::is_lowercase) && !before.ends_with(char::is_alphanumeric);
            let is_meant = self.has(Form::DollarIfSet) && (looks_meant || self.is_set(name));
            (is_meant || self.has(Form::Dollar)).then(|| Part::variable(name))
        } else if let Some(part) = group("env").map(Part::variable).or(group("file").map(|at| Part::File(at.into()))) {
            self.has(Form::Tagged).then_some(part)
        } else {
            self.has(Form::DoubleDollar).then(|| Part::Literal("$".into()))
        }
    }

    pub fn write(self, text: &Text) -> Result<String, Lack> {
        let part = |(index, part): (usize, &Part)| match part {
            Part::Literal(plain) if self.has(Form::DoubleDollar) => Ok(plain.replace('$', "$$")),
            Part::Literal(plain) => Ok(plain.clone()),
            Part::Variable { name, default: Some(default) } if self.has(Form::Default) => {
                Ok(format!("${{{name}:-{default}}}"))
            }
            Part::Variable { default: Some(_), .. } => Err(Lack::Default),
            Part::Variable { name, .. } if self.has(Form::Braces) => Ok(format!("${{{name}}}")),
            Part::Variable { name, .. } if self.has(Form::Tagged) => Ok(format!("{{env:{name}}}")),
            Part::Variable { name, .. } if self.has(Form::Home) && (index, &name[..]) == (0, "HOME") => Ok("~".into()),
            Part::Variable { .. } => Err(Lack::Variable),
            Part::File(path) => self.has(Form::Tagged).then(|| format!("{{file:{path}}}")).ok_or(Lack::File),
            Part::Command(command) => self.has(Form::Command).then(|| format!("!{command}")).ok_or(Lack::Command),
        };
        let written = text.0.iter().enumerate().map(part).collect::<Result<String, _>>()?;
        let is_plain = text.0.iter().all(|part| matches!(part, Part::Literal(_)));
        let lack = if is_plain { Lack::Literal } else { Lack::Variable };
        (self.read(&written) == *text).then_some(written).ok_or(lack)
    }
}
