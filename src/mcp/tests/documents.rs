use serde_json::{Value, json};

use super::*;
use crate::mcp::document::Format;

const JSON: Format = Format::Json { comments: true, trailing_commas: true };

fn add(format: Format, text: &str) -> Result<String, String> {
    set(format, text, "new", Some(json!({ "url": "u" })))
}

fn set(format: Format, text: &str, name: &str, entry: Option<Value>) -> Result<String, String> {
    format.set("f".as_ref(), text, &["s", name], entry.as_ref()).map_err(|error| error.to_string())
}

#[test]
fn json_keeps_its_comments_order_indent_and_line_ends() {
    let old = "\u{feff}// top\n{\n\t\"z\": 1.50,\n\t\"s\": {\n\t\t\"old\": {} // why\n\t},\n\t\"a\": 2\n}\n";
    let new = old.replace("{} // why\n", "{}, // why\n\t\t\"new\": {\n\t\t\t\"url\": \"u\"\n\t\t}\n");
    assert_eq!(add(JSON, old), Ok(new.clone()));
    assert_eq!(add(JSON, &old.replace('\n', "\r\n")), Ok(new.replace('\n', "\r\n")));
}

#[test]
fn toml_gains_text_and_loses_none() {
    let old = "\u{feff}a.x = 1\nb = 2\na.y = 3\n\n[s.old] # why\nurl = 'o'\n\n[z]\n# end";
    let new = format!("{old}\n\n[s.new]\nurl = \"u\"\n");
    assert_eq!(add(Format::Toml, old), Ok(new.clone()));
    assert_eq!(add(Format::Toml, &old.replace('\n', "\r\n")), Ok(new.replace('\n', "\r\n")));
    assert_eq!(add(Format::Toml, "s = { old = {} } # c\n").unwrap(), "s = { new = { url = \"u\" }, old = {} } # c\n");
    assert_eq!(add(Format::Toml, "s.old.url = 'o'\n").unwrap(), "s.old.url = 'o'\n\n[s.new]\nurl = \"u\"\n");
}

#[test]
fn a_file_with_nothing_in_it_is_an_empty_one() {
    let blank = ["", "\u{feff}", "\r\n\r\n", " \n"];
    let json = blank.into_iter().chain(["// c", "{}", "null", "{\"s\": null}"]).map(|text| (JSON, text));
    for (format, text) in json.chain(blank.into_iter().chain(["# c", "s = {}", "[s]"]).map(|text| (Format::Toml, text)))
    {
        let new = add(format, text).unwrap();
        assert_eq!(format.parse("f".as_ref(), &new).unwrap(), json!({ "s": { "new": { "url": "u" } } }), "{text:?}");
        assert_eq!(new.contains(" c"), text.contains(" c"));
    }
}

#[test]
fn a_bad_file_is_refused_at_its_line_and_not_quoted() {
    let strict = Dialect::of(Claude).format;
    for (format, text, start) in [
        (JSON, "{\n\"key\": hush}", "f:2: "),
        (JSON, "{\"a\": \"hush\" \"b\": 1}", "f:1: "),
        (JSON, "[\"hush\"]", "f: it does not hold an object"),
        (JSON, "{\"s\": {}, \"s\": {\"hush\": 1}}", "f: `s` is written twice"),
        (JSON, &"[".repeat(100_000), "f:1: "),
        (strict, "{\n// hush\n}", "f:2: comments are not allowed"),
        (Format::Toml, "\n\nkey = hush", "f:3: "),
        (Format::Toml, "key =\u{a0}'hush'", "f:1: there is a no-break space"),
        (JSON, "{\n“key”: “hush”}", "f:2: there are curly quotes"),
        (JSON, "```json\n{}\n```", "f:1: ``` is Markdown"),
        (Format::Toml, "s = 'hush'", "f: `s` is"),
    ] {
        let error = add(format, text).unwrap_err();
        assert!(error.starts_with(start) && !error.contains("hush"), "{error}");
    }
}

#[test]
fn any_name_and_value_can_be_written() {
    const PIECES: [&str; 13] = ["a", ".", " ", "\"", "'", "\\", "\n", "\r", "\x1b", "\x7f", "\0", "😀", "#"];
    let mut rng = Rng::with_seed(7);
    for _ in 0..500 {
        let (name, text) = (jumble(&mut rng, &PIECES, 4), jumble(&mut rng, &PIECES, 6));
        let entry = json!({ "args": [text], "env": { &name: text } });
        for format in [Dialect::of(Claude).format, Format::Toml] {
            let new = set(format, "", &name, Some(entry.clone())).unwrap();
            let parsed = match format {
                Format::Toml => toml::from_str(&new).unwrap(),
                Format::Json { .. } => serde_json::from_str::<serde_json::Value>(&new).unwrap(),
            };
            assert_eq!(parsed["s"][&name]["env"][&name], text);
        }
    }
}

#[test]
fn any_text_is_refused_or_kept_whole() {
    let json = ["\"s\":{}", "\"s\":{\"o\":1,}", "\"a\":[1]", ",", "\n", "\r\n", "// c\n", "/* d */", "\t", "}", "\""];
    let toml = ["[s]\n", "[s.o]\n", "[[t]]\n", "s={o=1}\n", "s.o=1\n", "a='''\n'''\n", "# c", "\r\n", "\n", "[", "é"];
    let (mut rng, mut added) = (Rng::with_seed(7), 0);
    for _ in 0..1500 {
        let texts = [(JSON, format!("{{{}}}", jumble(&mut rng, &json, 5))), (Format::Toml, jumble(&mut rng, &toml, 5))];
        for (format, old) in texts {
            let Ok(new) = add(format, &old) else { continue };
            let mut rest = new.chars();
            assert!(old.chars().filter(|c| !c.is_whitespace()).all(|c| rest.any(|kept| kept == c)), "{old:?} {new:?}");
            added += 1;
        }
    }
    assert!(added > 1000, "{added}");
}

#[test]
fn a_change_touches_only_the_values_that_differ() {
    let entry = json!({ "url": "u", "env": { "KEY": "new", "LOG": "on" } });
    for (format, old) in [
        (JSON, "{\"s\": {\"x\": {\n\"url\": \"u\", // why\n\"env\": { /* a */ \"KEY\": \"old\", \"LOG\": \"on\" }}}}"),
        (Format::Toml, "[s.x] # why\r\nurl = 'u'\r\n\r\n[s.x.env]\r\n# a\r\nKEY = \"old\" # b\r\nLOG = 'on'\r\n"),
        (Format::Toml, "[s.x]\nurl = 'u' # why\nenv = { KEY = \"old\", LOG = \"on\" } # a\n"),
        (Format::Toml, "s.x.url = 'u'\nb = 1\ns.x.env.KEY = \"old\"\ns.x.env.LOG = 'on'"),
    ] {
        assert_eq!(set(format, old, "x", Some(entry.clone())), Ok(old.replace("old", "new")));
    }
}

#[test]
fn removing_what_was_added_gives_the_file_back() {
    for (format, old) in [
        (JSON, "\u{feff}{\r\n\t\"s\": {\r\n\t\t\"old\": {} // why\r\n\t}\r\n}\r\n"),
        (Format::Toml, "# mine\nmodel = 'm'\n"),
        (Format::Toml, "[s.old]\r\nurl = 'o'\r\n# end\r\n"),
    ] {
        assert_eq!(set(format, &add(format, old).unwrap(), "new", None).as_deref(), Ok(old));
    }
}

#[test]
fn any_entry_in_any_style_can_be_changed_or_removed_and_its_neighbours_keep_their_text() {
    let toml = [
        "[s.x]\ncommand = 'c'\nargs = [\n'a', # one\n'b',\n]\n",
        "[s.x]\ncommand = 'c'\n[between]\n[s.x.env]\nA = '''\n[a]\n'''\n",
        "[s.x]\nenv.A = 'a'\nenv.B = 'b'\n",
        "[s]\nx = { command = 'c', env = { A = 'a' } }\n",
        "[s]\nx.command = 'c'\nx.env.A = 'a'\n",
        "  [ s . \"x\" ]\n",
    ];
    let json = ["{}", "{ \"command\": \"c\", /* c */ \"env\": { \"A\": \"a\", }, }", "7"];
    let values = [json!("v"), json!(["a"]), json!({ "A": "b" }), json!({ "C": "c", "A": "a" })];
    let mut rng = Rng::with_seed(8);
    for _ in 0..1500 {
        let (format, before, entry, after) = if rng.bool() {
            (Format::Toml, "top = 1 # first\n", rng.choice(toml).unwrap(), "[s.y] # last\nurl = 'y'\n")
        } else {
            (JSON, "// first\n{ \"s\": {\n\"x\": ", rng.choice(json).unwrap(), ",\n\"y\": {} // last\n} }")
        };
        let line_end = rng.choice(["\n", "\r\n"]).unwrap();
        let old = [before, entry, after].concat().replace('\n', line_end);
        let mut fields = serde_json::Map::new();
        for _ in 0..rng.usize(..4) {
            fields.insert(rng.choice(["command", "args", "env"]).unwrap().into(), rng.choice(&values).unwrap().clone());
        }
        let wanted = if fields.is_empty() { None } else { Some(Value::from(fields)) };
        let new = set(format, &old, "x", wanted.clone()).unwrap_or_else(|error| panic!("{old} {wanted:?}: {error}"));
        assert_eq!(format.parse("f".as_ref(), &new).unwrap()["s"].get("x"), wanted.as_ref());
        assert!(new.contains(" first") && new.contains(" last"), "{new}");
    }
}
