//! Changes endpoints and cases in the user's file and leaves the rest of it as they wrote it.

use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::{Case, Config, Endpoint, Error, Name, Paths};

/// Adds an endpoint, or rewrites the one named `replacing`.
pub fn save_endpoint(paths: &Paths, name: &Name, endpoint: &Endpoint, replacing: Option<&Name>) -> Result<(), Error> {
    edit(paths, |config, document| {
        if config.endpoint(name.as_str()).is_ok_and(|(existing, _)| Some(existing) != replacing) {
            return Err(Error::EndpointExists(name.clone()));
        }
        let Some(all) = section(document, "endpoints").as_table_like_mut() else { return Ok(()) };
        let saved = replacing.and_then(|old| all.remove(old.as_str()));
        let item = saved.unwrap_or_else(|| new_entry(document, "endpoints"));
        let Some(all) = section(document, "endpoints").as_table_like_mut() else { return Ok(()) };
        let entry = all.entry(name.as_str()).or_insert(item);
        if let Some(table) = entry.as_table_like_mut() {
            set(table, "base_url", Some(endpoint.base_url.as_str()));
            set(table, "model", endpoint.model.as_deref());
            set(table, "api_key_env", endpoint.api_key_env.as_ref().map(|variable| variable.as_str()));
            set(table, "api_key_command", endpoint.api_key_command.as_deref());
            set(table, "context_tokens", endpoint.context_tokens.map(i64::from));
            set(table, "max_output_tokens", endpoint.max_output_tokens.map(i64::from));
            // The path that was read from the file has been made absolute, so one that is unchanged is left as written.
            let old = replacing.and_then(|old| config.endpoint(old.as_str()).ok());
            if old.is_none_or(|(_, old)| old.ca_file != endpoint.ca_file) {
                set(table, "ca_file", endpoint.ca_file.as_ref().map(|path| path.to_string_lossy().into_owned()));
            }
            set_table(table, "headers", endpoint.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())));
            set_table(
                table,
                "header_env",
                endpoint.header_env.iter().map(|(name, from)| (name.as_str(), from.as_str())),
            );
        }
        Ok(())
    })
}

pub fn save_case(paths: &Paths, name: &Name, case: &Case) -> Result<(), Error> {
    edit(paths, |config, document| {
        if config.case(name.as_str()).is_ok() {
            return Err(Error::CaseExists(name.clone()));
        }
        let mut entry = new_entry(document, "cases");
        if let Some(table) = entry.as_table_like_mut() {
            set(table, "folder", Some(&*case.folder.to_string_lossy()));
            set(table, "ssh", case.ssh.as_deref());
            set(table, "image", case.image.as_deref());
            set(table, "engine", case.engine.map(|engine| engine.program()));
            if !case.run_args.is_empty() {
                table.insert("run_args", toml_edit::value(toml_edit::Array::from_iter(&case.run_args)));
            }
        }
        section(document, "cases").as_table_like_mut().map(|all| all.insert(name.as_str(), entry));
        Ok(())
    })
}

pub fn remove_endpoint(paths: &Paths, name: &str) -> Result<(), Error> {
    edit(paths, |config, document| {
        config.endpoint(name).map(|(name, _)| remove(section(document, "endpoints"), name.as_str()))
    })
}

pub fn remove_case(paths: &Paths, name: &str) -> Result<(), Error> {
    edit(paths, |config, document| config.case(name).map(|(name, _)| remove(section(document, "cases"), name)))
}

fn remove(section: &mut Item, name: &str) {
    let Some(all) = section.as_table_like_mut() else { return };
    let comments = all.get(name).and_then(Item::as_table).and_then(comments_above);
    all.remove(name);
    // What stands above a table is often about the whole file, so it stays.
    if let (Some((position, comments)), Some(table)) = (comments, section.as_table_mut()) {
        let mut holder = Table::new();
        holder.set_position(position);
        holder.decor_mut().set_prefix(comments);
        table.insert(REMOVED, Item::Table(holder));
    }
}

fn section<'a>(document: &'a mut DocumentMut, name: &str) -> &'a mut Item {
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    document.entry(name).or_insert(Item::Table(implicit))
}

/// An empty table that will be written at the very end, below the file's closing comments.
fn new_entry(document: &mut DocumentMut, within: &str) -> Item {
    if !section(document, within).is_table() {
        return InlineTable::new().into();
    }
    let closing = document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
    let mut table = Table::new();
    table.set_position(Some(isize::MAX));
    if !closing.is_empty() {
        table.decor_mut().set_prefix(closing + "\n\n");
        document.set_trailing("");
    }
    Item::Table(table)
}

/// Holds the place of a removed table or value, and its comments, until the text is written.
const REMOVED: &str = "-removed-";

fn comments_above(table: &Table) -> Option<(Option<isize>, String)> {
    let above = table.decor().prefix()?.as_str().filter(|text| text.contains('#'))?;
    Some((table.position(), above.into()))
}

/// Changes a table of texts in whichever form it is written, or adds it as an inline one.
fn set_table<'a>(table: &mut dyn TableLike, key: &str, entries: impl Iterator<Item = (&'a str, &'a str)>) {
    let entries: Vec<_> = entries.collect();
    if entries.is_empty() {
        table.remove(key);
        return;
    }
    let Some(inner) = table.entry(key).or_insert(InlineTable::new().into()).as_table_like_mut() else { return };
    let names: Vec<String> = inner.iter().map(|(name, _)| name.to_owned()).collect();
    for name in names.iter().filter(|name| entries.iter().all(|(kept, _)| kept != name)) {
        inner.remove(name);
    }
    for (name, text) in entries {
        set(inner, name, Some(text));
    }
}

fn set(table: &mut dyn TableLike, key: &str, new: Option<impl Into<Value>>) {
    match (table.get_mut(key).and_then(Item::as_value_mut), new.map(Into::into)) {
        (Some(old), Some(new)) if (old.as_str(), old.as_integer()) == (new.as_str(), new.as_integer()) => {}
        (Some(old), Some(new)) => {
            let decor = old.decor().clone();
            *old = new;
            *old.decor_mut() = decor;
        }
        (None, Some(new)) => drop(table.insert(key, Item::Value(new))),
        (Some(old), None) => {
            let mut holder = Value::from(REMOVED);
            *holder.decor_mut() = old.decor().clone();
            let above = table.key(key).and_then(|key| key.leaf_decor().prefix()?.as_str());
            if [above, holder.decor().suffix().and_then(|text| text.as_str())]
                .iter()
                .flatten()
                .any(|text| text.contains('#'))
            {
                table.get_mut(key).into_iter().for_each(|item| *item = holder.clone().into());
            } else {
                table.remove(key);
            }
        }
        (None, None) => {}
    }
}

fn edit(paths: &Paths, change: impl FnOnce(&Config, &mut DocumentMut) -> Result<(), Error>) -> Result<(), Error> {
    let _lock = paths.lock("config")?;
    let config = Config::load(&paths.config)?;
    let mut document = config.text().parse::<DocumentMut>().map_err(|error| config.invalid(0..0, error.message()))?;
    change(&config, &mut document)?;
    let mut text = document
        .to_string()
        .replace(&format!("[endpoints.{REMOVED}]\n"), "")
        .replace(&format!("[cases.{REMOVED}]\n"), "");
    let held = format!("\"{REMOVED}\"");
    let comment_only = |line: &str| line.split_once(&held).map_or(line, |(_, comment)| comment.trim_start()).to_owned();
    text = text.split_inclusive('\n').map(comment_only).collect();
    if config.text().contains("\r\n") {
        text = text.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    let checked = Config::parse(&paths.config, text)?;
    Paths::replace(&paths.config, checked.text().as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(text: &str, change: impl FnOnce(&Paths) -> Result<(), Error>) -> String {
        let folder = tempfile::tempdir().unwrap();
        let paths = Paths::in_home(folder.path());
        std::fs::write(&paths.config, text).unwrap();
        change(&paths).unwrap();
        std::fs::read_to_string(&paths.config).unwrap()
    }

    fn save(paths: &Paths, name: &str, replacing: Option<&str>) -> Result<(), Error> {
        let endpoint = Endpoint::new("http://new".parse().unwrap());
        save_endpoint(paths, &name.parse().unwrap(), &endpoint, replacing.map(|old| old.parse().unwrap()).as_ref())
    }

    const FILE: &str = "# mine\n[endpoints.a] # fast\nbase_url = 'http://a' # lab\n\n[ui]\nmouse = false\n# end\n";

    #[test]
    fn comments_survive_every_edit() {
        let edited = FILE.replace("'http://a'", "\"http://new\"");
        assert_eq!(after(FILE, |paths| save(paths, "a", Some("a"))), edited);
        assert_eq!(after(FILE, |paths| save(paths, "b", Some("a"))), edited.replace("endpoints.a", "endpoints.b"));
        assert_eq!(after(FILE, |paths| remove_endpoint(paths, "a")), "# mine\n\n[ui]\nmouse = false\n# end\n");
        let added = after(FILE, |paths| save(paths, "b", None));
        assert_eq!(added, format!("{FILE}\n[endpoints.b]\nbase_url = \"http://new\"\n"));
    }

    #[test]
    fn the_comments_of_a_value_that_is_removed_stay() {
        let file = "[endpoints.a]\nbase_url = \"http://new\"\n# why\nmodel = 'm'\napi_key_env = 'K' # from vault\n";
        assert_eq!(
            after(file, |paths| save(paths, "a", Some("a"))),
            "[endpoints.a]\nbase_url = \"http://new\"\n# why\n# from vault\n"
        );
    }

    #[test]
    fn a_first_endpoint_goes_below_what_is_there() {
        let new = "[endpoints.b]\nbase_url = \"http://new\"\n";
        assert_eq!(after("", |paths| save(paths, "b", None)), new);
        assert_eq!(after("# notes\n", |paths| save(paths, "b", None)), format!("# notes\n\n{new}"));
        assert_eq!(after("# n\r\n", |paths| save(paths, "b", None)), format!("# n\n\n{new}").replace('\n', "\r\n"));
    }

    #[test]
    fn inline_tables_are_edited_in_place() {
        let text = after("endpoints = { a = { base_url = 'http://a' } }\n", |paths| save(paths, "b", None));
        assert_eq!(Config::parse("c".as_ref(), text).unwrap().endpoints.len(), 2);
    }
}
