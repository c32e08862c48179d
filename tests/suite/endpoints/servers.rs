//! Reaching any server, learning its window, and the one message for each thing that can be wrong with it.

use std::net::TcpStream;

use serde_json::{Value, json};

use super::{TELLER, told};
use crate::support::{Certificates, KEY, MODEL, Machine, Mock, Rules, UNLISTED_MODEL, World, is_root, until_equal};

fn world_with(mock: &Mock) -> World {
    let mut world = World::new();
    world.configure(&(mock.config() + TELLER));
    world.set("LOCAL_KEY", KEY);
    world
}

const LAUNCH: [&str; 5] = ["spawn", "-m", "tell", "--endpoint", "local"];

/// Both the test and a launch fail so, and no agent starts.
#[track_caller]
fn assert_refused(world: &World, cause: &str, next: &str) {
    for ran in [world.run(&["endpoint", "test", "local"]), world.agent(&LAUNCH)] {
        ran.fails(1, cause, next);
        assert!(!ran.err.contains(KEY) && ran.out.is_empty(), "{ran:?}");
    }
    assert_eq!(world.listed("id").len(), 0);
}

fn change(world: &World, args: &[&str]) {
    world.run(&[&["endpoint", "add", "local"], args].concat()).ok();
}

/// A server that has these pages, and gives `otherwise` for any other.
fn serve_pages(pages: Value, otherwise: (u16, Value)) -> String {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.server_addr());
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let page = pages.get(request.url().split('?').next().unwrap());
            let (status, body) = page.map_or(otherwise.clone(), |body| (200, body.clone()));
            let _ = request.respond(tiny_http::Response::from_string(body.to_string()).with_status_code(status));
        }
    });
    url
}

#[test]
fn a_wrong_url_key_model_or_window_is_refused_before_the_agent_starts_and_costs_no_token() {
    let mock = Mock::with(Rules { window: Some(32768), ..Rules::default() });
    let mut world = world_with(&mock);
    let held = TcpStream::connect(mock.url.trim_start_matches("http://")).unwrap();
    change(&world, &[&held.local_addr().unwrap().to_string()]);
    assert_refused(&world, "unreachable", "server is running");
    change(&world, &[&format!("{}/api", mock.url)]);
    assert_refused(&world, "HTTP 404", "path in the base URL");
    change(&world, &[&mock.url, "--model", "mock-codr"]);
    assert_refused(&world, "unknown model", "Did you mean mock-coder?");
    change(&world, &["--model", MODEL]);
    world.set("LOCAL_KEY", "sk-wrong");
    assert_refused(&world, "rejected the key", "Check the key");
    world.set("LOCAL_KEY", KEY);
    change(&world, &["--header-env", "api-key=TEAM_KEY"]);
    world.agent(&["spawn", "--endpoint", "local"]).fails(1, "header api-key should be in $TEAM_KEY", "Export TEAM_KEY");
    change(&world, &["--header-env", "API-KEY="]);
    world.spawn(&LAUNCH[1..]);
    world.agent(&["rm", "w1-myapp"]).ok();
    assert_eq!(mock.chats().len(), 0);

    change(&world, &["--context-tokens", "128k"]);
    assert_refused(&world, "128000, but the server takes only 32768", "Remove context_tokens");
    change(&world, &["--context-tokens", "", "--max-output-tokens", "32768"]);
    assert_refused(&world, "leaves nothing of a window", "Lower max_output_tokens");
    change(&world, &["--context-tokens", "8192", "--max-output-tokens", ""]);
    world.agent(&["spawn", "--endpoint", "local"]).fails(
        4,
        "needs a window of 23552 tokens, and this endpoint has 8192",
        "--ctx-size",
    );
}

#[test]
fn an_exact_url_its_query_and_headers_go_with_every_request_and_the_answer_decides_on_a_model() {
    let headers = &[("X-Team", "web"), ("api-key", "azure-secret")];
    let mock = Mock::with(Rules { prefix: Some("/llm"), query: Some("api-version=1"), headers, ..Rules::default() });
    let mut world = world_with(&mock);
    world.set("AZURE_KEY", "azure-secret");
    let url = format!("{}/llm/chat/completions?api-version=1", mock.url.replace("http://127.0.0.1", "localhost"));
    change(&world, &[&url, "--header", "X-Team: web", "--header-env", "api-key=AZURE_KEY", "--model", UNLISTED_MODEL]);
    assert!(world.read("cm/config.toml").contains("header_env = { api-key = \"AZURE_KEY\" }"));
    let report = world.json(&["endpoint", "test", "local"]);
    assert_eq!((&report["result"], &report["model"]), (&json!("ok"), &json!(UNLISTED_MODEL)));
    let fits = |mode: &str| {
        report["agents"].as_array().unwrap().iter().find(|agent| agent["mode"] == mode).unwrap()["ok"] == true
    };
    assert_eq!(["copilot", "codex", "claude", "grok", "tell"].map(fits), [true, true, false, false, false]);
    assert!(
        mock.seen().iter().all(|seen| seen.line.contains("api-version=1") && seen.headers.contains("azure-secret"))
    );
    world.agent(&LAUNCH).fails(4, "no way to send extra headers", "another agent");
    assert!(!world.run(&["endpoint", "ls", "--json"]).ok().contains("azure-secret"));
    assert!(!told(&world, &world.spawn(&["-m", "tell"])).contains("azure-secret"));
}

#[test]
fn a_200_with_an_error_is_a_failure_and_a_servers_words_never_show_the_key() {
    let world = world_with(&Mock::start());
    let lost = json!({ "error": format!("Unexpected endpoint or method for {KEY}. Returning 200 anyway") });
    change(&world, &[&serve_pages(json!({}), (200, lost))]);
    assert_refused(&world, "Unexpected endpoint or method for [hidden]", "path in the base URL");
}

#[test]
fn each_kind_of_server_tells_its_window_and_the_agent_is_told_it() {
    let world = world_with(&Mock::start());
    let listed = json!({ "data": [{ "id": MODEL, "meta": { "n_ctx_train": 262144 } }] });
    for (path, page) in [
        ("/v1/models", json!({ "data": [{ "id": MODEL, "max_model_len": 40960 }] })),
        ("/v1/models", json!({ "data": [{ "id": MODEL, "context_length": 40960 }] })),
        ("/props", json!({ "default_generation_settings": { "n_ctx": 40960 } })),
        (
            "/api/ps",
            json!({ "models": [{ "name": "other", "context_length": 8 }, { "name": MODEL, "context_length": 40960 }] }),
        ),
        (
            "/api/v0/models",
            json!({ "data": [{ "id": MODEL, "max_context_length": 262144, "loaded_context_length": 40960 }] }),
        ),
        ("/model/info", json!({ "data": [{ "model_name": MODEL, "model_info": { "max_input_tokens": 40960 } }] })),
    ] {
        let mut pages = json!({ "/v1/models": listed, "/v1/chat/completions": { "choices": [] } });
        pages[path] = page;
        change(&world, &[&serve_pages(pages, (404, json!({})))]);
        let report = world.run(&["endpoint", "test", "local"]).ok();
        assert!(
            report.contains("Window: 40960 tokens, with up to 5120") && report.contains("no streamed tool call"),
            "{report}"
        );
        assert!(told(&world, &world.spawn(&LAUNCH[1..])).contains("TELL_LIMITS=40960 5120"), "{path}");
    }
}

#[test]
fn a_tab_is_restored_with_its_window_while_the_server_is_still_loading() {
    let mock = Mock::with(Rules { window: Some(32768), ..Rules::default() });
    let world = world_with(&mock);
    let id = world.spawn(&LAUNCH[1..]);
    told(&world, &id);
    world.kill_everything();
    std::fs::remove_file(world.home.join(format!("env-{id}"))).unwrap();
    mock.fail_with(503, "Loading model");
    world.agent(&LAUNCH).fails(1, "is not ready", "loading its model");
    world.run(&["restore"]).ok();
    assert!(told(&world, &id).contains("TELL_LIMITS=32768 4096"));
}

#[test]
fn a_private_authority_is_trusted_from_any_of_its_places_and_each_mistake_with_tls_is_named() {
    let mock = Mock::start();
    let mut world = world_with(&mock);
    let certificates = Certificates::new(&world);
    let url = certificates.serve(&world, &mock.url);
    change(&world, &[&format!("https://{}", answer_anything("HTTP/1.1 400 Bad Request\r\n\r\n"))]);
    assert_refused(&world, "does not speak TLS", "http://");
    change(&world, &[&url.replace("https:", "http:")]);
    assert_refused(&world, "does not answer in plain HTTP", "https://");
    change(
        &world,
        &[&format!(
            "http://{}",
            answer_anything(
                "HTTP/1.1 308 Moved\r\nLocation: https://elsewhere/v1?a=b\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
            )
        )],
    );
    assert_refused(&world, "redirects to https://elsewhere/v1", "make it the base URL");
    change(&world, &[&url]);
    assert_refused(&world, "an authority that is not trusted", "ca_file");
    change(&world, &["--ca-file", "~/server.key"]);
    assert_refused(&world, "no certificate in PEM form", "BEGIN CERTIFICATE");
    change(&world, &["--ca-file", "~/ca.pem", &url.replace("127.0.0.1", "localhost")]);
    assert_refused(&world, "is for another host name", "that the certificate lists");

    let authority = world.read("ca.pem");
    for place in ["ca_file", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"] {
        change(&world, &[&url, "--ca-file", if place == "ca_file" { "../ca.pem" } else { "" }]);
        world.set(place, certificates.authority.to_str().unwrap());
        assert_eq!(world.json(&["endpoint", "test", "local"])["result"], "ok");
        let env = told(&world, &world.spawn(&LAUNCH[1..]));
        let given = env.lines().find_map(|line| line.strip_prefix("TELL_CA=")).unwrap();
        assert_eq!(std::fs::read_to_string(given).unwrap(), authority);
        world.env.remove(place);
    }
}

/// The address of a server that gives this response to whatever it is sent.
fn answer_anything(response: &'static str) -> std::net::SocketAddr {
    use std::io::{Read, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            // It is read to its end, because closing with unread bytes would reset the connection.
            std::thread::spawn(move || {
                let _ = stream.read(&mut [0; 1]).and_then(|_| stream.write_all(response.as_bytes()));
                stream.read_to_end(&mut Vec::new())
            });
        }
    });
    address
}

#[test]
fn another_hosts_own_loopback_is_asked_from_that_host() {
    if !is_root() {
        return;
    }
    let mut world = World::new();
    world.set("LOCAL_KEY", KEY);
    let far = Machine::start(&world, "far", World::new());
    let mock = Mock::with_on(&far.gateway, Rules { window: Some(32768), ..Rules::default() });
    // There, port 8081 leads to the mock. Here it leads nowhere.
    let forward = "net.createServer((outer) => stream.pipeline(outer, net.connect(new URL(process.argv[1]).port, \
        new URL(process.argv[1]).hostname), outer, () => {})).listen(8081, '127.0.0.1', () => console.log('listening'))";
    let config = format!("[agents.forward]\ncommand = ['node', '-e', {forward:?}, '{}']\n", mock.url);
    world.write("cm/config.toml", &format!("{}{}{TELLER}{config}", world.read("cm/config.toml"), mock.config()));
    change(&world, &["localhost:8081"]);
    let launch = |more: &[&str]| world.agent(&[&LAUNCH[..], &["far"], more].concat());
    launch(&[]).fails(1, "unreachable", "server is running");
    let forwarder = world.spawn(&["far", "-m", "forward"]);
    until_equal(|| far.tmux(&["capture-pane", "-p", "-t", &forwarder]).contains("listening"), true);
    launch(&["--model", "mock-codr"]).fails(1, "unknown model", "mock-coder");
    assert!(told(&far.world, &launch(&[]).ok()).contains("TELL_LIMITS=32768 4096"));
}
