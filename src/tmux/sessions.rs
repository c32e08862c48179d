//! Creates, lists, changes and ends the tmux sessions that hold agents.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Reply, Script, Version};
use crate::config::Rgb;
use crate::host::TabMark;

/// Runs in every pane, with the agent's argv as its arguments.
///
/// tmux replaces PATH and SHELL, and falls back to the home folder in silence, so those three travel apart.
/// Without TMUX, a `tmux kill-server` in a tab cannot reach our server. An agent that suspends itself on Ctrl+Z has no
/// shell to go back to, so it is resumed. The closing `sleep` holds the terminal open past the exit: a tmux built
/// with utempter often loses the exit status when the terminal closes first.
/// The limit on file locks, which is `-x` in bash and `-w` in dash, carries the [`TabMark`].
/// It is written for bash too, which leaves a loop when a job stops, and the script when one is interrupted.
const WRAPPER: &str = r#"export PATH="$CODEMAN_PATH" SHELL="$CODEMAN_SHELL"
{ ulimit -S -x "${CODEMAN_MARK-unlimited}" || ulimit -S -w "${CODEMAN_MARK-unlimited}"; } 2>/dev/null
trap : INT QUIT
trap 'set +m; trap "" HUP; sleep 1 2>/dev/null & exit ${CODEMAN_STATUS:-130}' EXIT
ended() { if [ $1 -gt 128 ] && kill -0 %% 2>/dev/null; then fg >/dev/null; ended $?; else CODEMAN_STATUS=$1; fi; }
set -m
cd -- "$CODEMAN_DIR" && unset CODEMAN_DIR CODEMAN_HANDOVER CODEMAN_MARK CODEMAN_PATH CODEMAN_SHELL &&
unset OLDPWD TMUX TMUX_PANE && "$@"
ended $?"#;

pub struct NewSession<'a> {
    pub id: &'a str,
    pub folder: &'a Path,
    pub argv: &'a [String],
    pub env: &'a BTreeMap<String, OsString>,
    pub mark: &'a TabMark,
    pub history_lines: u32,
}

/// One tmux session of ours.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SessionInfo {
    pub id: String,
    /// tmux's number for the pane, like `%3`.
    pub pane: String,
    pub pid: u32,
    pub tty: String,
    /// When the pane last printed, in seconds since 1970.
    pub printed: u32,
    pub exit: Option<Exit>,
    pub order: i64,
    pub name: String,
    pub record: String,
    /// The notes of `set_sent`, `set_draft` and `set_seen`.
    pub sent: String,
    pub draft: u64,
    pub seen: Option<SystemTime>,
    /// The notes of `set_report` and `set_conversation`.
    pub report: String,
    pub conversation: String,
    /// What the agent asked the terminal to show as its title.
    pub title: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// The terminal has closed, and tmux has no status yet.
    Unknown,
}

impl Exit {
    /// Whether the agent is known to have ended by itself. The pane's `sh` gives a code for any end of the agent, and
    /// is itself killed when the tab is being closed.
    pub fn is_agents_own(self) -> bool {
        !matches!(self, Self::Unknown | Self::Signal(9))
    }
}

#[derive(Debug, Clone)]
pub struct Listing {
    pub sessions: Vec<SessionInfo>,
    pub version: Version,
    pub view: String,
    /// The foreground and background in which tmux draws plain text.
    pub colors: Option<([u8; 3], [u8; 3])>,
}

const SERVER_FORMAT: &str = "#{version}|#{window-style}|#{CODEMAN_VIEW}";
// Free text is stored in base64: tmux versions differ in what they escape on the way out.
const SESSION_FORMAT: &str = "#{session_name}|#{pane_id}|#{pane_pid}|#{pane_dead}|#{pane_dead_status}|\
    #{pane_dead_signal}|#{@order}|#{@name}|#{@record}|#{CODEMAN_SENT}|#{CODEMAN_DRAFT}|#{CODEMAN_SEEN}|\
    #{CODEMAN_REPORT}|#{CODEMAN_CONVERSATION}|#{pane_tty}|#{window_activity}|#{pane_title}";

/// Matches the session by its whole name, and stands for its one window and pane too.
pub(super) fn target(id: &str) -> String {
    format!("={id}:")
}

fn wrapped(argv: &[String]) -> impl Iterator<Item = &[u8]> {
    ["--", "/bin/sh", "-c", WRAPPER, "codeman"].into_iter().chain(argv.iter().map(String::as_str)).map(str::as_bytes)
}

impl Script {
    pub fn new_session(self, new: &NewSession) -> Self {
        let carried = |name: &str| match name {
            "PATH" | "SHELL" => format!("CODEMAN_{name}"),
            _ => name.into(),
        };
        let mark = OsString::from(new.mark.number.to_string());
        let variables: Vec<Vec<u8>> = (new.env.iter())
            .map(|(name, value)| (carried(name), value.as_os_str()))
            .chain([("CODEMAN_DIR".into(), new.folder.as_os_str()), ("CODEMAN_MARK".into(), &mark)])
            .map(|(name, value)| [b"-e", name.as_bytes(), b"=", value.as_bytes()].concat())
            .collect();
        let words = ["new-session", "-d", "-n", "agent", "-s", new.id].map(str::as_bytes);
        self.command(["set", "-g", "history-limit", &new.history_lines.to_string()])
            .command(["if-shell", "-F", "#{@sized}", "", "set -g default-size 100x40"])
            .command(words.into_iter().chain(variables.iter().map(Vec::as_slice)).chain(wrapped(new.argv)))
    }

    /// Starts a dead pane again, with the environment that it had.
    pub fn restart(self, id: &str, argv: &[String]) -> Self {
        let target = target(id);
        self.set_report(id, "")
            .command(["respawn-pane", "-t", &target].map(str::as_bytes).into_iter().chain(wrapped(argv)))
            .announce(id)
    }

    /// Gives all that the pane prints to a shell command too.
    pub fn pipe(self, id: &str, command: &str) -> Self {
        // tmux expands formats and times in it.
        self.command(["pipe-pane", "-t", &target(id), &command.replace('#', "##").replace('%', "%%")])
    }

    /// Ends the window, not the session: the window is also linked into the UIs' hidden session.
    pub fn kill(self, id: &str) -> Self {
        self.command(["kill-window", "-t", &target(id)])
    }

    pub fn set_record(self, id: &str, record: &str) -> Self {
        self.command(["set", "-t", &target(id), "@record", &BASE64_STANDARD.encode(record)])
    }

    pub fn set_name(self, id: &str, name: &str) -> Self {
        self.command(["set", "-t", &target(id), "@name", &BASE64_STANDARD.encode(name)])
    }

    pub fn set_order(self, id: &str, order: i64) -> Self {
        self.command(["set", "-t", &target(id), "--", "@order", &order.to_string()])
    }

    /// Tells every open UI that something changed. tmux reports renames to control clients, but not options.
    pub fn announce(self, id: &str) -> Self {
        self.command(["rename-window", "-t", &target(id), "agent"])
    }

    /// Makes tmux collect exit statuses that it missed, by giving it a child to wait for.
    pub fn reap(self) -> Self {
        self.command(["run-shell", "-b", "true"])
    }

    /// Read with [`Reply::listing`].
    pub fn list(self) -> Self {
        self.query(["display-message", "-p", SERVER_FORMAT]).query(["list-sessions", "-F", SESSION_FORMAT])
    }

    /// The same, of only the sessions that have this id or this name. A whole listing costs tmux much more.
    pub fn list_called(self, query: &str) -> Self {
        let id: String = query.chars().filter(char::is_ascii_alphanumeric).collect();
        let name = BASE64_STANDARD.encode(query);
        let filter = ["#{||:#{==:#{session_name},", &id, "},#{==:#{@name},", &name, "}}"].concat();
        self.query(["display-message", "-p", SERVER_FORMAT]).query([
            "list-sessions",
            "-f",
            &filter,
            "-F",
            SESSION_FORMAT,
        ])
    }

    /// Read with [`Reply::session`].
    pub fn describe(self, id: &str) -> Self {
        self.query(["display-message", "-p", "-t", &target(id), SESSION_FORMAT])
    }

    /// One variable of a session's environment. Read with [`Reply::variable`].
    pub fn variable(self, id: &str, name: &str) -> Self {
        self.query(["show-environment", "-t", &target(id), name])
    }

    /// Read with [`Reply::folder`].
    pub fn current_folder(self, id: &str) -> Self {
        self.query(["display-message", "-p", "-t", &target(id), "#{pane_current_path}"])
    }
}

impl Reply {
    pub fn listing(&mut self) -> Listing {
        let server = self.next().trim_end().to_owned();
        let mut fields = server.splitn(3, '|');
        let mut field = || fields.next().unwrap_or_default();
        let (version, colors, view) = (Version::parse(field()), parse_colors(field()), field().into());
        Listing { version, colors, view, sessions: self.next().lines().filter_map(parse_session).collect() }
    }

    pub fn session(&mut self) -> Option<SessionInfo> {
        parse_session(self.next().trim_end())
    }

    pub fn variable(&mut self) -> Option<&str> {
        Some(self.next().trim_end_matches('\n').split_once('=')?.1)
    }

    pub fn folder(&mut self) -> Option<PathBuf> {
        Some(PathBuf::from(self.next().trim_end_matches('\n'))).filter(|folder| folder.is_absolute())
    }
}

fn parse_colors(style: &str) -> Option<([u8; 3], [u8; 3])> {
    let (foreground, background) = style.strip_prefix("fg=")?.split_once(",bg=")?;
    Some((parse_color(foreground)?, parse_color(background)?))
}

pub(super) fn parse_color(text: &str) -> Option<[u8; 3]> {
    Rgb::try_from(text.to_owned()).ok().map(|Rgb(rgb)| rgb)
}

/// Sessions without a record, such as the UIs' hidden one, are not agents.
fn parse_session(line: &str) -> Option<SessionInfo> {
    let [
        id,
        pane,
        pid,
        dead,
        code,
        signal,
        order,
        name,
        record,
        sent,
        draft,
        seen,
        report,
        conversation,
        tty,
        printed,
        title,
    ] = line.splitn(17, '|').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let text = |field: &str| String::from_utf8(BASE64_STANDARD.decode(field).ok()?).ok();
    let status = code.parse().map(Exit::Code).or_else(|_| signal.parse().map(Exit::Signal));
    Some(SessionInfo {
        id: id.into(),
        pane: pane.into(),
        pid: pid.parse().ok()?,
        exit: (dead == "1").then(|| status.unwrap_or(Exit::Unknown)),
        order: order.parse().ok()?,
        name: text(name)?,
        sent: text(sent).unwrap_or_default(),
        report: text(report).unwrap_or_default(),
        conversation: text(conversation).unwrap_or_default(),
        tty: tty.into(),
        printed: printed.parse().unwrap_or_default(),
        title: title.into(),
        draft: draft.parse().unwrap_or_default(),
        seen: seen.parse().ok().map(|nanos| SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos)),
        record: text(record).filter(|record| !record.is_empty())?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_and_record_come_back_from_a_listing() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let name: String = (0..rng.usize(1..20)).map(|_| rng.char('\0'..'\u{300}')).collect();
            let line = format!("a|%1|7|1|3||-2|{0}|{0}||||||||a | b", BASE64_STANDARD.encode(&name));
            let session = parse_session(&line).unwrap();
            assert_eq!((&session.name, &session.record), (&name, &name));
            assert_eq!((session.exit, session.order), (Some(Exit::Code(3)), -2));
            assert!(parse_session(&line[..rng.usize(..14)]).is_none());
        }
        assert!(parse_session("ui|%0|7|0|||||||||||||").is_none());
    }
}
