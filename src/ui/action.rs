//! Everything that a key can do, declared once. The keymap, hints, help and palette all read this table.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    RunMenu,
    RunAgain,
    NewShell,
    RunUnattended,
    AddEndpoint,
    Agents,
    McpServers,
    Skills,
    Runs,
    Tab(usize),
    NextTab,
    PreviousTab,
    LastTab,
    NextWaiting,
    Rename,
    MoveLeft,
    MoveRight,
    Restart,
    Close,
    ReopenClosed,
    Restore,
    Sessions,
    PastSessions,
    Timeline,
    Changes,
    Trash,
    ToggleSide,
    Split,
    Unsplit,
    FocusNext,
    FocusPrevious,
    Zoom,
    CopyMode,
    Search,
    Paste,
    Links,
    Palette,
    Help,
    Redraw,
    Detach,
}

pub struct Entry {
    pub action: Action,
    /// Its name under `[keys]` in the config.
    pub name: &'static str,
    pub keys: &'static [&'static str],
    pub title: &'static str,
}

const fn entry(action: Action, name: &'static str, keys: &'static [&'static str], title: &'static str) -> Entry {
    Entry { action, name, keys, title }
}

#[rustfmt::skip]
pub const GROUPS: &[(&str, &[Entry])] = {
    use Action::*;
    &[
        ("Run", &[
            entry(RunMenu, "run_menu", &["prefix r"], "Open the Run menu"),
            entry(RunAgain, "run_again", &["prefix enter"], "Launch again with the last choices"),
            entry(NewShell, "new_shell", &["prefix c"], "Open a shell in this tab's folder"),
            entry(RunUnattended, "run_unattended", &["ctrl+r"], "In the Run menu: run unattended"),
            entry(AddEndpoint, "add_endpoint", &[], "Add an endpoint"),
            entry(Agents, "agents", &["prefix i"], "Agents: see and install the CLIs"),
            entry(McpServers, "mcp_servers", &["prefix m"], "MCP servers: list and sync"),
            entry(Skills, "skills", &["prefix k"], "Skills: sync and check the sets"),
            entry(Runs, "runs", &["prefix j"], "Headless runs: start a task, or see results"),
        ]),
        ("Tabs", &[
            entry(Tab(0), "tab_1", &["alt+1", "prefix 1"], "Go to tab 1"),
            entry(Tab(1), "tab_2", &["alt+2", "prefix 2"], "Go to tab 2"),
            entry(Tab(2), "tab_3", &["alt+3", "prefix 3"], "Go to tab 3"),
            entry(Tab(3), "tab_4", &["alt+4", "prefix 4"], "Go to tab 4"),
            entry(Tab(4), "tab_5", &["alt+5", "prefix 5"], "Go to tab 5"),
            entry(Tab(5), "tab_6", &["alt+6", "prefix 6"], "Go to tab 6"),
            entry(Tab(6), "tab_7", &["alt+7", "prefix 7"], "Go to tab 7"),
            entry(Tab(7), "tab_8", &["alt+8", "prefix 8"], "Go to tab 8"),
            entry(Tab(8), "tab_9", &["alt+9", "prefix 9"], "Go to tab 9"),
            entry(NextTab, "next_tab", &["prefix n"], "Next tab"),
            entry(PreviousTab, "previous_tab", &["prefix p"], "Previous tab"),
            entry(LastTab, "last_tab", &["prefix l"], "Back to the tab before"),
            entry(NextWaiting, "next_waiting", &["prefix a"], "Go to the tab that has waited longest"),
            entry(Rename, "rename_tab", &["prefix ,"], "Rename the tab"),
            entry(MoveLeft, "move_tab_left", &["prefix <"], "Move the tab left"),
            entry(MoveRight, "move_tab_right", &["prefix >"], "Move the tab right"),
            entry(Restart, "restart_tab", &["prefix R"], "Restart an agent that has exited"),
            entry(Close, "close_tab", &["prefix x"], "Close the tab"),
            entry(ReopenClosed, "reopen_closed", &["prefix X"], "Reopen the tab closed last"),
            entry(Restore, "restore", &["prefix U"], "Restore the tabs that were lost"),
        ]),
        ("View", &[
            entry(Sessions, "sessions", &["prefix w"], "Sessions"),
            entry(PastSessions, "past_sessions", &["prefix s"], "Past Sessions"),
            entry(Timeline, "timeline", &["prefix t"], "This tab's timeline, CPU and memory"),
            entry(Changes, "changes", &["prefix g"], "Changes: this tab's diff, and finishing its worktree"),
            entry(Trash, "trash", &[], "Trash: restore a removed worktree"),
            entry(ToggleSide, "toggle_side_pane", &["prefix b"], "Show or hide the side pane"),
            entry(Split, "split", &["prefix v"], "Split: show another tab beside this one"),
            entry(Unsplit, "unsplit", &["prefix V"], "Take this tab out of the split"),
            entry(FocusNext, "focus_next", &["prefix o", "prefix right"], "Focus the next pane"),
            entry(FocusPrevious, "focus_previous", &["prefix O", "prefix left"], "Focus the previous pane"),
            entry(Zoom, "zoom", &["prefix z"], "Zoom this pane, or back"),
        ]),
        ("Text", &[
            entry(CopyMode, "copy_mode", &["prefix ["], "Copy mode: scroll and select"),
            entry(Search, "search", &["prefix /"], "Search the history"),
            entry(Paste, "paste", &["prefix ]"], "Paste the last copy"),
            entry(Links, "links", &["prefix u"], "Copy or open a link"),
        ]),
        ("codeman", &[
            entry(Palette, "palette", &["prefix space", "prefix :"], "Find a tab or an action"),
            entry(Help, "help", &["prefix ?"], "Help"),
            entry(Redraw, "redraw", &["prefix ctrl+l"], "Redraw the screen"),
            entry(Detach, "detach", &["prefix d"], "Detach: quit, and leave the agents running"),
        ]),
    ]
};

pub fn entries() -> impl Iterator<Item = &'static Entry> {
    GROUPS.iter().flat_map(|(_, entries)| *entries)
}

impl Action {
    /// Its key works only in the Run menu, and is the agent's everywhere else.
    pub fn is_for_run_menu(self) -> bool {
        self == Self::RunUnattended
    }
}
