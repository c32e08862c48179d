//! Keeps running agents within reach while the config has a mistake in it, by using the rest of the file.

use super::Instance;
use crate::config::{self, Config, Paths};

/// Takes the place of each line that is left out, and ends the text, so that it never equals the corrected file.
const LEFT_OUT: &str = "# left out";
/// After this many mistakes, none of the file is used.
const MOST_MISTAKES: usize = 50;

impl Instance {
    /// Like [`Self::load`], but while there are tabs, a config with a mistake in it is used as far as it is right, and
    /// the mistake is returned too. Such an instance launches nothing. `check` finds the mistakes that loading does not.
    pub fn load_despite_mistakes(
        paths: Paths,
        check: impl Fn(&Config) -> Result<(), config::Error>,
    ) -> Result<(Self, Option<config::Error>), config::Error> {
        let load = |config: Config| {
            check(&config)?;
            Self::with_config(paths.clone(), config)
        };
        let mistake = match Config::load(&paths.config).and_then(load) {
            Ok(instance) => return Ok((instance, None)),
            Err(mistake) => mistake,
        };
        let text = String::from_utf8_lossy(&std::fs::read(&paths.config).unwrap_or_default()).into_owned();
        let instance = salvage(&text, |text| Config::parse(&paths.config, text).and_then(load))?;
        if instance.sessions().is_ok_and(|sessions| !sessions.is_empty()) {
            return Ok((Self { is_config_partial: true, ..instance }, Some(mistake)));
        }
        Err(mistake)
    }

    pub fn is_config_partial(&self) -> bool {
        self.is_config_partial
    }
}

/// Leaves out one mistake after another, until what is left can be loaded.
fn salvage<T>(text: &str, load: impl Fn(String) -> Result<T, config::Error>) -> Result<T, config::Error> {
    let mut lines: Vec<String> = text.trim_start_matches('\u{feff}').lines().map(String::from).collect();
    for _ in 0..MOST_MISTAKES {
        match load(format!("{}\n{LEFT_OUT}", lines.join("\n"))) {
            Ok(loaded) => return Ok(loaded),
            Err(config::Error::Invalid { line, .. }) => leave_out(&mut lines, line.saturating_sub(1)),
            Err(_) => break,
        }
    }
    load(LEFT_OUT.into())
}

/// Leaves out the setting at this index. If that is a table's heading, or no setting, the whole table goes.
fn leave_out(lines: &mut [String], index: usize) {
    let Some(last) = lines.len().checked_sub(1) else { return };
    let index = index.min(last);
    let is_heading = |line: &String| line.trim_start().starts_with('[');
    let is_setting = !matches!(lines[index].trim_start().chars().next(), None | Some('[' | '#'));
    let range = if is_setting {
        index..index + 1
    } else {
        let start = lines[..=index].iter().rposition(is_heading).unwrap_or(0);
        let end = lines[index + 1..].iter().position(is_heading).map_or(lines.len(), |offset| index + 1 + offset);
        start..end
    };
    lines[range].fill(LEFT_OUT.into());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn salvaged(text: &str) -> Config {
        salvage(text, |text| Config::parse("c.toml".as_ref(), text)).unwrap()
    }

    #[test]
    fn only_the_setting_or_the_table_with_the_mistake_is_left_out() {
        for mistake in
            ["thme = 'dark'", "theme = 'dark", "[uii]\ntheme = 'dark'", "[endpoints.a]\nmodel = 'm'", "[cases"]
        {
            let config = salvaged(&format!("[ui]\nmouse = false\n{mistake}\n[cases.a]\nfolder = '/a'"));
            assert!(!config.ui.mouse && config.cases.len() == 1, "{mistake}");
        }
    }

    #[test]
    fn any_damage_leaves_a_config() {
        let example = include_str!("../../config.example.toml").replace("\n# [", "\n[").into_bytes();
        let mut rng = fastrand::Rng::with_seed(74);
        for _ in 0..40 {
            let mut bytes = example[..rng.usize(1..example.len())].to_vec();
            for _ in 0..rng.usize(1..6) {
                let index = rng.usize(..bytes.len());
                bytes[index] = *rng.choice(b"\n\"[]=#.x0 \\\0\xff").unwrap();
            }
            assert!(salvaged(&String::from_utf8_lossy(&bytes)).text().ends_with(LEFT_OUT));
        }
    }
}
