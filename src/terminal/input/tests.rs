use crossterm::event::{KeyCode, KeyEvent, KeyModifiers as Mods};

use super::*;

fn frame(chunks: &[&[u8]]) -> Vec<Input> {
    let (mut framer, now) = (Framer::default(), Instant::now());
    let mut inputs: Vec<Input> = chunks.iter().flat_map(|chunk| framer.push(chunk, now)).collect();
    inputs.extend(framer.expire());
    assert_eq!(framer.deadline(), None);
    inputs
}

fn key(bytes: &str) -> Key {
    match &frame(&[bytes.as_bytes()])[..] {
        [Input::Key(key)] => key.clone(),
        other => panic!("{bytes:?} gave {other:?}"),
    }
}

#[test]
fn classic_keys_pass_as_typed() {
    for typed in [
        "a",
        "é",
        "你",
        "\x1b",
        "\x1b\x7f",
        "\x16",
        "\x02",
        "\x1b[Z",
        "\x1bOP",
        "\x1b[15~",
        "\x1b[1;5A",
        "\x1b[",
        "\x1b]",
        "\x1bP",
        "\x1bé",
        "\x1b[[A",
        "\x1b[99;7X",
    ] {
        assert_eq!(key(typed).bytes, typed.as_bytes());
    }
}

#[test]
fn extended_keys_take_their_classic_form_where_they_have_one() {
    for (typed, sent) in [
        ("\x1b[99;5u", "\x03"),
        ("\x1b[27;5;99~", "\x03"),
        ("\x1b[1089::99;5u", "\x03"),
        ("\x1b[99;133u", "\x03"),
        ("\x1b[27u", "\x1b"),
        ("\x1b[127;3u", "\x1b\x7f"),
        ("\x1b[9;2u", "\x1b[Z"),
        ("\x1b[27;2;65~", "A"),
        ("\x1b[27;2;32~", " "),
        ("\x1b[44:60;4u", "\x1b<"),
        ("\x1b[57414;129u", "\r"),
        ("\x1b[57419u", "\x1b[A"),
        ("\x1b[1;129A", "\x1b[A"),
        ("\x1b[3;133~", "\x1b[3;5~"),
        ("\x1b[P", "\x1bOP"),
        ("\x1b[27;5;13~", "\x1b[13;5u"),
        ("\x1b[97;6u", "\x1b[97;6u"),
    ] {
        assert_eq!(String::from_utf8_lossy(&key(typed).bytes), sent, "{typed:?}");
    }
}

#[test]
fn our_keys_are_known_in_every_encoding() {
    for (forms, code, modifiers) in [
        (["\x1d", "\x1b[93;5u", "\x1b[27;5;93~"], KeyCode::Char(']'), Mods::CONTROL),
        (["\x1b1", "\x1b[49;3u", "\x1b[27;3;49~"], KeyCode::Char('1'), Mods::ALT),
        (["\x1b[13;130u", "\x1b[13;2u", "\x1b[27;2;13~"], KeyCode::Enter, Mods::SHIFT),
    ] {
        assert_eq!(forms.map(|form| key(form).event), [KeyEvent::new(code, modifiers); 3]);
    }
}

#[test]
fn events_are_the_same_however_the_stream_is_cut() {
    let units = [
        "a",
        "你",
        "😀",
        "\x1b[<35;7;9M",
        "\x1b[A",
        "\x1bOQ",
        "\x1bx",
        "\x1b[13;2u",
        "\x1b[I",
        "\x1b[M !!",
        "\x1b[?69;2$y",
        "\x1b[0n",
        "\x1b]11;rgb:ffff/f/00\x1b\\",
        "\x1b]4;1;rgb:12/34/56\x07",
        "\x1b[200~one\r\x1dtwo\x1b[A\x1b[201\x1b[201~",
    ];
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..2000 {
        let chosen: Vec<&str> = (0..6).map(|_| *rng.choice(&units).unwrap()).collect();
        let expected: Vec<Input> = chosen.iter().flat_map(|unit| frame(&[unit.as_bytes()])).collect();
        assert_eq!(expected.len(), chosen.len());
        let stream = chosen.concat();
        assert_eq!(frame(&stream.as_bytes().chunks(rng.usize(1..12)).collect::<Vec<_>>()), expected);
    }
}

#[test]
fn random_bytes_never_panic_or_stay_behind() {
    let mut rng = fastrand::Rng::with_seed(8);
    for _ in 0..5000 {
        let byte = |rng: &mut fastrand::Rng| {
            if rng.u8(..5) == 0 { rng.u8(..) } else { *rng.choice(b"\x1b\x1b[[]O<?;:0149Mu~$y\x07").unwrap() }
        };
        let bytes: Vec<u8> = (0..rng.usize(..24)).map(|_| byte(&mut rng)).collect();
        frame(&[&bytes]);
    }
}

#[test]
fn the_late_rest_of_a_report_is_not_typed() {
    let (mut framer, now) = (Framer::default(), Instant::now());
    assert_eq!(framer.push(b"\x1b", now), []);
    assert_eq!(framer.deadline(), Some(now + ESC_WAIT));
    assert_eq!(framer.expire(), [Input::Key(key("\x1b"))]);
    assert!(matches!(framer.push(b"[<35;7;9M", now + ALT_KEY_WAIT)[..], [Input::Mouse(_)]));
    framer.push(b"\x1b", now);
    framer.expire();
    assert_eq!(framer.push(b"[", now + ALT_KEY_WAIT), [Input::Key(key("["))]);
}

#[test]
fn a_paste_past_the_limit_is_refused_whole() {
    let inputs = frame(&[b"\x1b[200~", &vec![b'\r'; MAX_PASTE + 1], b"\x1b[201~x"]);
    assert_eq!(inputs, [Input::PasteTooLarge, Input::Key(key("x"))]);
}
