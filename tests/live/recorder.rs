//! Checks a status at several widths, and saves what showed it.

use std::path::{Path, PathBuf};

use codeman::agent::Registry;
use codeman::config::Paths;
use codeman::session::{Finder, Instance, find};
use codeman::tmux::Script;
use serde_json::{Value, json};

use crate::support::{World, until};

pub struct Recorder<'a> {
    world: &'a World,
    id: String,
    instance: Instance,
    /// None unless recordings were asked for.
    folder: Option<PathBuf>,
}

impl<'a> Recorder<'a> {
    pub fn new(world: &'a World, mode: &str, id: &str) -> Self {
        let home = world.home.join("cm");
        let instance = Instance::load(Paths::in_home(&home));
        let folder = std::env::var_os("CODEMAN_RECORD")
            .map(|_| Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings").join(mode));
        Self { world, id: id.into(), instance: instance.unwrap(), folder }
    }

    /// One scenario makes the recordings, and the others only check.
    pub fn saving_only_if(mut self, is_wanted: bool) -> Self {
        if !is_wanted {
            self.folder = None;
        }
        self
    }

    fn save(&self, name: impl AsRef<Path>, text: &str) {
        // The scratch home's name differs from run to run.
        let home = self.world.home.file_name().unwrap().to_str().unwrap();
        let steady = |text: &str| text.replace(home, "codeman-sample");
        if let Some(path) = self.folder.as_ref().map(|folder| folder.join(steady(name.as_ref().to_str().unwrap()))) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, steady(text)).unwrap();
        }
    }

    #[track_caller]
    pub fn at_each_width(&self, status: &str, name: &str) {
        for (columns, rows) in [(40, 30), (160, 45), (100, 40)] {
            let size = [columns, rows].map(|count: usize| count.to_string());
            self.world.tmux(&["resize-window", "-t", &self.id, "-x", &size[0], "-y", &size[1]]);
            // It has drawn itself anew once the shape of its screen stays the same for some looks.
            let mut shapes = Vec::new();
            let look = || {
                let (seen, screen) = (self.look(), self.world.screen_of(&self.id));
                shapes.push(screen.lines().map(|row| row.chars().count() / 20).collect::<Vec<_>>());
                let is_still = shapes.iter().rev().take_while(|shape| Some(*shape) == shapes.last()).count() > 20
                    && screen.lines().any(|row| row.chars().count() > columns / 2 || status == "blocked");
                (
                    is_still && seen["status"] == status,
                    seen["status"].clone(),
                    seen["title"].clone(),
                    screen,
                    Hidden(seen),
                )
            };
            let (.., Hidden(seen)) = until(&format!("{status} at {columns} columns"), look, |(is_right, ..)| *is_right);
            self.save(format!("{status}-{name}-{columns}.json"), &format!("{seen:#}\n"));
        }
        self.world.tmux(&["set", "-wu", "-t", &self.id, "window-size"]);
    }

    /// All that the rules go by, and the status that they give without the log.
    fn look(&self) -> Value {
        let session = find(self.instance.sessions().unwrap(), &self.id).unwrap();
        let mut reply =
            self.instance.server().unwrap().run(&Script::new().screen(&self.id).styled_screen(&self.id)).unwrap();
        let (screen, styled) = (reply.screen().to_owned(), reply.screen().to_owned());
        let report = Finder::default().sight(&self.instance, &session, &screen).report.unwrap_or(session.info.report);
        let registry: &Registry = &self.instance.registry;
        let rules = codeman::agent::Screen::new(registry.get(&session.record.mode).unwrap(), &screen);
        let status = rules.rule(&session.info.title, &report).map(|rule| rule.is);
        let hinting = registry.get(&session.record.mode).unwrap().screen.placeholder.is_some();
        let rows = |text: &str| text.lines().map(String::from).collect::<Vec<_>>();
        let styled = rows(if hinting && status.is_some_and(|status| status.word() == "idle") { &styled } else { "" });
        json!({ "status": status, "title": session.info.title, "report": report, "screen": rows(&screen), "styled": styled })
    }

    /// Saves the conversation's files, without the makers' long instructions to the model.
    pub fn store(&self) {
        let session = find(self.instance.sessions().unwrap(), &self.id).unwrap();
        let transcript = Finder::default().transcript(&self.instance, &session, None).unwrap();
        let _ = self.folder.as_ref().map(|folder| std::fs::remove_dir_all(folder.join("store")));
        let root = &transcript.store.root;
        if root.join("opencode.db").exists() {
            return self.save("store/opencode.sql", &dump(&root.join("opencode.db")));
        }
        let folder = transcript.path.parent().unwrap();
        let beside =
            [folder.join("summary.json"), folder.with_file_name(".project_root"), root.join("session_index.jsonl")];
        for path in [&transcript.path].into_iter().chain(&beside).filter(|path| path.exists()) {
            let text = std::fs::read_to_string(path).unwrap();
            let rows: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(&text).into_iter().collect();
            let is_kept =
                |row: &&Value| !["api-request", "attachment"].iter().any(|kind| row["type"].to_string().contains(kind));
            let short =
                rows.map(|rows| rows.iter().filter(is_kept).map(|row| format!("{}\n", shortened(row))).collect());
            self.save(Path::new("store").join(path.strip_prefix(root).unwrap()), &short.unwrap_or(text));
        }
    }
}

/// Left out of a failure's message.
struct Hidden(Value);

impl std::fmt::Debug for Hidden {
    fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result {
        Ok(())
    }
}

fn shortened(value: &Value) -> Value {
    match value {
        Value::String(text) if text.len() > 160 && !text.starts_with(['{', 'r']) && !text.contains("Output:") => {
            text.chars().take(20).collect::<String>().into()
        }
        Value::Array(items) => items.iter().map(shortened).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), shortened(value))).collect(),
        other => other.clone(),
    }
}

fn dump(database: &Path) -> String {
    let connection =
        rusqlite::Connection::open_with_flags(database, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    let tables = [
        ("session", "id, parent_id, directory, title, time_updated"),
        ("message", "id, session_id, time_created, time_updated, data"),
        ("part", "id, message_id, data"),
    ];
    let table = |(name, columns): (&str, &str)| {
        let quoted =
            columns.split(", ").map(|column| format!("quote({column})")).collect::<Vec<_>>().join(" || ', ' || ");
        let mut query = connection.prepare(&format!("SELECT {quoted} FROM {name}")).unwrap();
        let rows = query.query_map([], |row| row.get::<_, String>(0)).unwrap();
        let inserts: String = rows.map(|row| format!("INSERT INTO {name} VALUES ({});\n", row.unwrap())).collect();
        format!("CREATE TABLE {name} ({columns});\n{inserts}")
    };
    tables.map(table).concat()
}
