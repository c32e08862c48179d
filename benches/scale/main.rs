//! Times the commands and the views at a usual size and at ten times that. Linux only.
//!
//!     cargo bench --bench scale -- [tabs] [past] [turns]
#![allow(clippy::unwrap_used)]

mod stores;
#[path = "../../tests/suite/support/mod.rs"]
mod support;

use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use support::{KEY, Mock, Screen, World, until};

/// Stands in for Copilot where a hundred are needed: it has Copilot's screen and Copilot's files, and does nothing.
const STAND_IN: &str = r#"[ "$1" = --version ] && exec echo GitHub Copilot CLI 1.0.0
own=~/.copilot/session-state/$CODEMAN_SESSION_ID; mkdir -p $own; cat ~/log > $own/events.jsonl; touch $own/inuse.$$.lock
printf 'id: %s\ncwd: %s\n' $CODEMAN_SESSION_ID $PWD > $own/workspace.yaml; cat ~/screen; exec cat"#;

fn main() {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let is_wanted = |part: &str| args.is_empty() || args.iter().any(|arg| arg == part);
    if is_wanted("tabs") {
        print(["10 tabs, 10 MB", "100 tabs, 100 MB"], [10, 100].map(tabs));
    }
    if is_wanted("past") {
        print(["1,000 past", "10,000 past"], [1_000, 10_000].map(past));
    }
    if is_wanted("turns") {
        print(["real Copilot"], [turns()]);
    }
}

type Rows = Vec<(&'static str, f64)>;

fn print<const SIZES: usize>(headings: [&str; SIZES], columns: [Rows; SIZES]) {
    println!("\n{:40}{}", "", headings.map(|heading| format!("{heading:>18}")).concat());
    for (index, (name, _)) in columns[0].iter().enumerate() {
        println!("{name:40}{}", columns.iter().map(|rows| format!("{:18.1}", rows[index].1)).collect::<String>());
    }
}

fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

fn percentile(times: impl Iterator<Item = f64>, share: usize) -> f64 {
    let mut times: Vec<f64> = times.collect();
    times.sort_by(f64::total_cmp);
    times[(times.len() - 1) * share / 100]
}

fn command(world: &World, rounds: usize, args: &[&str]) -> f64 {
    percentile((0..rounds).map(|_| timed(|| drop(world.run(args).ok()))), 50)
}

/// From the keys until the screen has the text.
fn answer(screen: &Screen, keys: &str, text: &str) -> f64 {
    timed(|| {
        let (start, mut seen) = (Instant::now(), screen.state().callbacks().received.len());
        screen.send(keys);
        loop {
            let received = screen.state().callbacks().received.len();
            if std::mem::replace(&mut seen, received) != received && screen.text().contains(text) {
                return;
            }
            assert!(start.elapsed().as_secs() < 300, "no {text} in {}", screen.text());
            std::thread::sleep(Duration::from_micros(100));
        }
    })
}

fn view(screen: &Screen, key: &str, text: &str) -> f64 {
    let open = |_| {
        let taken = answer(screen, &format!("\x1d{key}"), text);
        screen.send("\x03");
        screen.see_no(text);
        // For what it may still be doing, such as sampling the CPU.
        std::thread::sleep(Duration::from_millis(400));
        taken
    };
    percentile((0..5).map(open), 50)
}

fn tabs(count: usize) -> Rows {
    let world = World::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let rule = "─".repeat(100);
    let rows = (0..34).map(|_| format!(" ● {:.95}\n", stores::text(&mut rng, 20))).collect::<String>();
    world.write(
        "screen",
        &format!("{rows} ~/myapp\n{rule}\n❯ \n{rule}\n Interactive · Manual Approval{:>69}", "mock-coder"),
    );
    world.write("log", &stores::copilot_log(&mut rng, 200_000));
    world.script("bin/copilot", STAND_IN);
    let mut ids = Vec::new();
    let spawn = percentile((0..count).map(|_| timed(|| ids.push(world.spawn(&["--no-ready"])))), 50);
    ids.iter().for_each(|id| drop(world.agent(&["wait", id]).ok()));
    world.write(
        &format!(".copilot/session-state/{}/events.jsonl", ids[0]),
        &stores::copilot_log(&mut rng, count * 1_000_000),
    );
    let active = percentile(
        (0..5).map(|_| {
            ids.iter().for_each(|id| drop(world.tmux(&["send-keys", "-t", id, "x", "BSpace"])));
            command(&world, 1, &["agent", "ls"])
        }),
        50,
    );
    std::thread::sleep(Duration::from_secs(3));
    let bare = percentile((0..31).map(|_| timed(|| drop(world.tmux(&["list-sessions"])))), 50);
    let mut rows = vec![
        ("tmux list-sessions, ms", bare),
        ("agent ls, ms", command(&world, 31, &["agent", "ls"])),
        ("the same, all tabs just active, ms", active),
        ("agent read, ms", command(&world, 31, &["agent", "read", &ids[0]])),
        ("agent wait, ms", command(&world, 11, &["agent", "wait", &ids[0]])),
        ("agent spawn --no-ready, ms", spawn),
        ("agent read --full, ms", command(&world, 3, &["agent", "read", "--full", &ids[0]])),
        ("timeline --markdown, ms", command(&world, 3, &["timeline", "--markdown", &ids[0]])),
        ("doctor, ms", command(&world, 5, &["doctor"])),
        ("mcp ls, ms", command(&world, 5, &["mcp", "ls"])),
    ];
    world.run(&["past"]).ok();
    let screen = world.open(200, 50);
    screen.see("w1-myapp ○");
    let views = [
        ("Run menu, ms", "r", "Run unattended"),
        ("palette, ms", " ", "Tabs and actions"),
        ("help, ms", "?", "Every other key"),
        ("Agents, ms", "i", "Runs on endpoints"),
        ("MCP servers, ms", "m", "─ MCP"),
        ("timeline, ms", "t", "tokens in"),
    ];
    rows.extend(views.map(|(name, key, text)| (name, view(&screen, key, text))));
    drop(screen);
    world.kill_everything();
    rows.push(("restore, ms", command(&world, 1, &["restore"])));
    ids.iter().for_each(|id| drop(world.agent(&["wait", id]).ok()));
    rows.push(("agent rm, ms", percentile(ids[..5].iter().map(|id| command(&world, 1, &["agent", "rm", id])), 50)));
    rows
}

/// The most that the UI has held so far.
fn peak_megabytes(world: &World) -> f64 {
    let pid = world.processes(|process| (process.cmd() == [env!("CARGO_BIN_EXE_codeman")]).then(|| process.pid()))[0];
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1e3
}

fn past(count: usize) -> Rows {
    let world = World::new();
    world.spawn(&["-m", "shell"]);
    let echo = |screen: &Screen| {
        let keys = (0..150).map(|round| {
            std::thread::sleep(Duration::from_millis(10));
            answer(screen, &format!("\x15{round}!"), &format!("$ {round}!"))
        });
        percentile(keys, 95)
    };
    let screen = world.open(200, 50);
    screen.see("│$");
    let (quiet_echo, quiet_memory) = (echo(&screen), peak_megabytes(&world));
    drop(screen);
    stores::fill(&world, count);

    let screen = world.open(200, 50);
    let mut busy_echo = 0.0;
    let indexing = timed(|| {
        screen.see("Task ");
        busy_echo = echo(&screen);
        answer(&screen, "\x1ds", &format!(" {count} in all folders"));
    });
    screen.send("\x03");
    let first_rows = view(&screen, "s", &format!(" {count} in all folders"));
    // Each key changes the count, and the time is until the new one is shown.
    let mut keys = Vec::new();
    for word in [3, 40, 700, 9_000, 45_000].map(stores::word) {
        screen.command("s");
        screen.see(&format!(" {count} in all folders"));
        let mut before = count;
        for end in 1..=word.len() {
            let total = world.json(&["past", &word[..end]]).as_array().unwrap().len();
            let taken = answer(&screen, &word[end - 1..end], &format!(" {total} in all folders"));
            keys.extend((std::mem::replace(&mut before, total) != total).then_some(taken));
        }
        screen.send("\x03");
    }
    let size = world.home.join("cm/state/past-2.db").metadata().unwrap().len();
    vec![
        ("first indexing, s", indexing / 1e3),
        ("echo p95 with nothing to index, ms", quiet_echo),
        ("echo p95 while indexing, ms", busy_echo),
        ("first rows in the UI, ms", first_rows),
        ("search key, median, ms", percentile(keys.iter().copied(), 50)),
        ("search key, worst, ms", percentile(keys.into_iter(), 100)),
        ("more memory at the peak, MB", peak_megabytes(&world) - quiet_memory),
        ("index, MB", size as f64 / 1e6),
        ("past, ms", command(&world, 7, &["past"])),
        ("past QUERY, ms", command(&world, 7, &["past", &stores::word(700)])),
    ]
}

fn turns() -> Rows {
    let (mut world, mock) = (World::with_copilot(), Mock::start());
    world.configure(&mock.config());
    world.set("LOCAL_KEY", KEY);
    world.spawn(&["-m", "shell"]);
    let id = world.spawn(&["--endpoint", "local", "-n", "worker"]);
    let log = format!(".copilot/session-state/{}/events.jsonl", world.listed("conversation")[1].as_str().unwrap());
    // Copilot may write the row after we have acted on its screen.
    let since_row = |kind: &str, index: usize| {
        let now = SystemTime::now();
        let row = || world.read(&log).lines().filter(|line| line.contains(kind)).nth(index).map(serde_json::from_str);
        let row: Value = until(kind, || row().and_then(Result::ok), Option::is_some).unwrap();
        now.duration_since(humantime::parse_rfc3339(row["timestamp"].as_str().unwrap()).unwrap()).unwrap().as_secs_f64()
            * 1e3
    };
    let round = |index| {
        world.agent(&["send", &id, "SAY hello", "--wait"]).ok();
        since_row("\"assistant.turn_end\"", index)
    };
    let ends: Vec<f64> = (0..40).map(round).collect();
    let screen = world.open(200, 50);
    screen.send("\x1b2");
    let watched_round = |round| {
        std::thread::scope(|scope| {
            let sender = scope.spawn(|| {
                (world.agent(&["send", &id, &format!("SAY round {round}."), "--wait"]).ok(), Instant::now()).1
            });
            let is_shown =
                |text: String| text.contains(&format!("Answer: round {round}.")) && !text.contains("Working");
            while !is_shown(screen.text()) {
                std::thread::sleep(Duration::from_millis(1));
            }
            let shown = Instant::now();
            sender.join().unwrap().saturating_duration_since(shown).as_secs_f64() * 1e3
        })
    };
    let shown_ends: Vec<f64> = (0..40).map(watched_round).collect();
    screen.send("\x1b1");
    let approval = |index| {
        screen.see_no("worker !");
        std::thread::scope(|scope| {
            scope.spawn(|| world.agent(&["send", &id, "RUN touch a"]).ok());
            answer(&screen, "", "worker !");
            let taken = since_row("\"permission.requested\"", index);
            world.agent(&["interrupt", &id]).ok();
            taken
        })
    };
    let blocks: Vec<f64> = (0..15).map(approval).collect();
    vec![
        ("turn's end to send --wait, median, ms", percentile(ends.iter().copied(), 50)),
        ("the same, worst of 40, ms", percentile(ends.into_iter(), 100)),
        ("its end on screen to send --wait, ms", percentile(shown_ends.iter().copied(), 50)),
        ("the same, worst of 40, ms", percentile(shown_ends.into_iter(), 100)),
        ("approval to a hidden tab's mark, ms", percentile(blocks.iter().copied(), 50)),
        ("the same, worst of 15, ms", percentile(blocks.into_iter(), 100)),
    ]
}
