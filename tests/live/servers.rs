//! Real model servers: llama.cpp and Ollama with a small model, and LiteLLM's proxy in front of the mock.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::start;
use crate::support::{Certificates, KEY, LivedIn, MODEL, Mock, Ran, Rules, Sshd, Viewer, World, until};

const MODES: [&str; 8] = ["copilot", "claude", "codex", "opencode", "gemini", "pi", "omp", "grok"];
const TEAM_TOKEN: &str = "team-4c5d6e7f";

fn tool(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("target/test-tools").join(path)
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// It has the world's home, and so ends with the world. It has none of the world's proxy or decoys.
fn serve(world: &World, port: u16, command: &mut Command) {
    let log = File::create(world.home.join("server.log")).unwrap();
    command.env("HOME", &world.home).env("PATH", "/usr/bin:/bin").current_dir(&world.home);
    let mut child = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    // LiteLLM can take longer to start than one wait lasts.
    while TcpStream::connect(("127.0.0.1", port)).is_err() {
        assert!(child.try_wait().unwrap().is_none(), "{}", world.read("server.log"));
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    std::thread::spawn(move || child.wait());
}

fn program(path: &str) -> Command {
    let mut command = Command::new(tool(path));
    command.env_clear();
    command
}

fn lived_in(mode: &str) -> (World, LivedIn) {
    let (mut world, _) = start(mode);
    let home = LivedIn::new(&mut world);
    home.settle(&mut world, mode);
    home.add_rival_sign_ins(&mut world, mode);
    (world, home)
}

fn report_on(world: &World) -> Value {
    let ran = until(
        "the model to load",
        || world.run(&["endpoint", "test", "local", "--json"]),
        |ran| !ran.out.contains("not_ready"),
    );
    serde_json::from_str(&ran.ok()).unwrap()
}

fn modes_that_fit(report: &Value) -> Vec<&str> {
    let fitting = report["agents"].as_array().unwrap().iter().filter(|agent| agent["ok"] == true);
    fitting.map(|agent| agent["mode"].as_str().unwrap()).filter(|mode| MODES.contains(mode)).collect()
}

/// Logs in over SSH, launches the CLI on `local` from the Run menu with a first prompt, and gives the reply.
fn launch_from_the_run_menu(world: &World, mode: &str, prompt: &str) -> String {
    let label = &codeman::agent::Registry::default().get(mode).unwrap().label.clone();
    let ui = Sshd::start(world).connect(Viewer::default(), 120, 50);
    ui.see("Its own sign-in");
    ui.click(ui.see(label));
    ui.click(ui.see("○ local"));
    // The Key field moves the prompt down as it comes.
    ui.see("for this launch");
    ui.click(ui.see("optional first prompt"));
    ui.send(format!("{prompt}\r"));
    ui.see("on local");
    let id = world.listed("id")[0].as_str().unwrap().to_owned();
    until(
        "the conversation",
        || (world.agent(&["read", &id, "--full"]).out, ui.text()),
        |(said, _)| said.contains(prompt),
    );
    let waited = world.agent(&["wait", &id, "--timeout", "10m"]);
    assert_eq!(waited.code, 0, "{waited:?}\n{}", ui.text());
    until("the reply", || (world.agent(&["read", &id]).ok(), ui.text()), |(reply, _)| !reply.is_empty()).0
}

pub fn it_gets_a_reply_from_llama_cpp(mode: &str) {
    let ((world, home), port) = (lived_in(mode), free_port());
    let mut server = program("llama/bin/llama-server");
    server.arg("--model").arg(tool("model/pruned.gguf")).args(["--port", &port.to_string(), "--api-key", KEY]);
    // One thread, because more of them spin while the CLI wants the processor.
    server.args("--alias smollm --ctx-size 32768 --parallel 2 --kv-unified --threads 1 --temp 0".split(' '));
    // What is left of the model would never end its reply.
    server.args(["--grammar", r#"root ::= [A-Za-z] [A-Za-z ]{4,30} ".""#]);
    serve(&world, port, server.args(["--flash-attn", "on"]).env("MKL_NUM_THREADS", "1"));
    world.configure(&format!("[endpoints.local]\nbase_url = 'localhost:{port}'\napi_key_env = 'LOCAL_KEY'"));
    until("the model to load", || world.read("server.log"), |log| log.contains("model loaded"));
    if mode == "gemini" {
        let report = report_on(&world);
        assert_eq!(report["context_tokens"], 32768);
        assert_eq!(modes_that_fit(&report), ["copilot", "claude", "codex", "opencode", "pi", "grok", "omp"]);
        let spawn = || world.command(env!("CARGO_BIN_EXE_codeman"));
        Ran::of(spawn().args(["agent", "spawn", "--endpoint", "local"]).env("LOCAL_KEY", "wrong")).fails(
            1,
            "rejected the key",
            "Check the key",
        );
        return world.agent(&["spawn", "-m", mode, "--endpoint", "local"]).fails(
            1,
            "needs the Gemini API",
            "another agent",
        );
    }
    assert!(launch_from_the_run_menu(&world, mode, "Say hello.").ends_with('.'));
    home.assert_nothing_went_elsewhere(&world, &format!(":{port}"), &[]);
}

#[test]
fn every_cli_gets_a_reply_through_litellm_with_a_private_authority_and_a_required_header() {
    const BEHIND: &str = "sk-behind-the-gateway";
    let (gateway, port) = (World::new(), free_port());
    let (certificates, mock) =
        (Certificates::new(&gateway), Mock::with(Rules { key: Some(BEHIND), ..Rules::default() }));
    let upstream =
        json!({ "model": format!("openai/{MODEL}"), "api_base": format!("{}/v1", mock.url), "api_key": BEHIND });
    let config = json!({
        "model_list": [{ "model_name": MODEL, "litellm_params": upstream, "model_info": { "max_input_tokens": 65536 } }],
        "general_settings": { "custom_auth": "auth.check", "master_key": format!("sk-{:032x}", fastrand::u128(..)) },
        // The mock streams too little of the Responses API for LiteLLM to translate from it.
        "litellm_settings": { "drop_params": true, "use_chat_completions_url_for_anthropic_messages": true },
    });
    gateway.write("litellm.yaml", &config.to_string());
    gateway.write("auth.py", include_str!("litellm_auth.py"));
    let mut server = program("litellm/bin/litellm");
    server.args(["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", &port.to_string()]);
    server.arg("--ssl_keyfile_path").arg(&certificates.server_key).arg("--ssl_certfile_path").arg(&certificates.server);
    serve(
        &gateway,
        port,
        server.envs([("LITELLM_LOCAL_MODEL_COST_MAP", "True"), ("KEY", KEY), ("TEAM_TOKEN", TEAM_TOKEN)]),
    );

    for mode in MODES {
        let (mut world, home) = lived_in(mode);
        world.set("TEAM_TOKEN", TEAM_TOKEN);
        let add = |more: &[&str]| world.run(&[&["endpoint", "add", "local"], more].concat()).ok();
        let refusal = || world.agent(&["spawn", "-m", mode, "--endpoint", "local"]);
        add(&[&format!("https://127.0.0.1:{port}")]);
        refusal().fails(1, "an authority that is not trusted", "ca_file");
        add(&["--ca-file", certificates.authority.to_str().unwrap()]);
        refusal().fails(1, "rejected the key", "headers");
        add(&["--header-env", "X-Team-Token=TEAM_TOKEN"]);
        if mode == MODES[0] {
            let report = report_on(&world);
            assert_eq!((&report["context_tokens"], &report["tool_calls"]), (&json!(65536), &json!(true)));
            assert_eq!(modes_that_fit(&report).len(), MODES.len(), "{report}");
            world.agent(&["spawn", "--endpoint", "local", "--model", "mock-codr"]).fails(
                1,
                "unknown model",
                "mock-coder",
            );
        }
        // LiteLLM can put messages of its own making after the prompt, which the mock then answers in its place.
        assert!(launch_from_the_run_menu(&world, mode, &format!("SAY hello {mode}")).starts_with("Answer: "), "{mode}");
        mock.turn_with(&format!("SAY hello {mode}"));
        home.assert_nothing_went_elsewhere(&world, &format!(":{port}"), &[TEAM_TOKEN]);
    }
    let headers = gateway.read("headers.log");
    assert!(headers.contains(TEAM_TOKEN) && !headers.contains("decoy"), "{headers}");
}

#[test]
fn ollamas_window_is_the_one_that_it_loads_a_model_with() {
    let ((world, home), port) = (lived_in("pi"), free_port());
    let address = format!("127.0.0.1:{port}");
    serve(
        &world,
        port,
        program("ollama/bin/ollama").arg("serve").env("OLLAMA_HOST", &address).env("OLLAMA_CONTEXT_LENGTH", "4096"),
    );
    // Ollama refuses a request with tools unless the template has a place for them.
    let template = "{{ if .Tools }}{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n";
    for (name, setting) in [("small:usual", ""), ("small:16k", "PARAMETER num_ctx 16384")] {
        let model = tool("model/small.gguf");
        let text = format!(
            "FROM {}\nTEMPLATE \"\"\"{template}\"\"\"\nPARAMETER num_thread 1\nPARAMETER temperature 0\n{setting}",
            model.display()
        );
        let mut create = program("ollama/bin/ollama");
        Ran::of(
            create
                .env("HOME", &world.home)
                .env("OLLAMA_HOST", &address)
                .args(["create", name, "-f"])
                .arg(world.write("Modelfile", &text)),
        )
        .ok();
    }
    world.configure(&format!("[endpoints.local]\nbase_url = '{address}'\nmodel = 'small:16k'"));
    let spawn = |more: &[&str]| world.agent(&[&["spawn", "--endpoint", "local"], more].concat());
    spawn(&["--model", "small:usual"]).fails(4, "and this endpoint has 4096", "OLLAMA_CONTEXT_LENGTH");
    spawn(&["--model", "smal"]).fails(1, "unknown model", "small:");
    let report = report_on(&world);
    assert_eq!((&report["context_tokens"], modes_that_fit(&report)), (&json!(16384), vec!["opencode", "pi"]));
    assert_ne!(launch_from_the_run_menu(&world, "pi", "Say hello."), "");
    home.assert_nothing_went_elsewhere(&world, &address, &[]);
}
