//! Kernel captures, edited into situations whose truth is known: other vantages, slow hosts, hangs and odd names.

use serde_json::{Value, json};

use crate::{
    common::{self, number},
    frames::{Frame, MILLISECOND, frames, from_on, replay, write},
};

const WINDOW: &str = "lossless-mldsa65";
const SMALL: &str = "lossless-rsa2048";

/// The causes above 20 ms, each to the nearest 10 ms.
fn causes(handshake: &Value) -> Vec<(&str, u32)> {
    let large = handshake["causes"].as_array().unwrap().iter().filter(|cause| number(&cause["ms"]) > 20.0);
    large.map(|cause| (cause["code"].as_str().unwrap(), (number(&cause["ms"]) / 10.0).round() as u32 * 10)).collect()
}

fn server_data(frames: &[Frame], ordinal: usize) -> usize {
    let mut data = frames.iter().enumerate().filter(|(_, frame)| frame.is_from_server() && frame.payload() > 0);
    data.nth(ordinal - 1).unwrap().0
}

/// `count` connections, each from its own port and a second after the one before.
fn many(names: &[&str], count: u16) -> Vec<Frame> {
    let connection = |number: u16| {
        let mut frames = frames(names[usize::from(number) % names.len()]);
        let start = frames[0].at;
        for frame in &mut frames {
            frame.at = frame.at - start + u64::from(number) * 1_000 * MILLISECOND;
            let port = if frame.is_from_server() { 22 } else { 20 };
            frame.bytes[port..port + 2].copy_from_slice(&(10_000 + number).to_be_bytes());
        }
        frames
    };
    (0..count).flat_map(connection).collect()
}

#[test]
fn a_capture_between_the_hosts_gives_the_clients_time() {
    let mut frames = frames(WINDOW);
    for frame in &mut frames {
        frame.at = if frame.is_from_server() { frame.at - 15 * MILLISECOND } else { frame.at + 15 * MILLISECOND };
    }
    let got = replay(frames);
    assert_eq!((&got["path"]["vantage"], &got["path"]["initcwnd"]), (&json!("between"), &json!(10)));
    assert!((number(&got["observed"]["handshake_ms"]) - 303.5).abs() < 1.0);
    assert_eq!((causes(&got), &got["agrees"]), (vec![("initial-window", 100)], &json!(true)));
}

#[test]
fn a_slow_server_is_not_taken_for_a_loss_or_a_window() {
    // Before the flight, and between its writes for longer than a probe timer. The model copies both, and only the
    // first leaves its rules anything to show.
    for (name, ordinal, agrees) in [(SMALL, 1, json!(true)), ("lossless-mldsa44", 4, Value::Null)] {
        let mut frames = frames(name);
        let from = server_data(&frames, ordinal);
        from_on(&mut frames, from, |frame| frame.delay(398));
        let got = replay(frames);
        assert_eq!((causes(&got), &got["losses"], &got["agrees"]), (vec![("server-time", 400)], &json!([]), &agrees));
        assert_eq!(got["causes"][0]["fix"], Value::Null);
    }
}

#[test]
fn a_late_flight_is_not_the_servers_if_its_clock_or_its_kernel_says_otherwise() {
    let whole = frames(SMALL);
    let first = server_data(&whole, 1);
    let mut held_by_path = whole.clone();
    from_on(&mut held_by_path, first, |frame| frame.at += 90 * MILLISECOND);
    assert_eq!(causes(&replay(held_by_path)), [("jitter", 90)]);

    let mut with_late_ack = whole.clone();
    from_on(&mut with_late_ack, first - 1, |frame| frame.delay(398));
    assert_eq!(causes(&replay(with_late_ack)), [("unknown", 400)]);

    let mut without_ack = whole.clone();
    from_on(&mut without_ack, first, |frame| frame.delay(398));
    without_ack.remove(first - 1);
    assert_eq!(causes(&replay(without_ack)), [("unknown", 400)]);
}

#[test]
fn a_syn_that_an_old_connection_answers_is_no_loss() {
    let mut frames = frames(SMALL);
    let (syn, mut reset) = (frames[0].clone(), frames[2].clone());
    reset.bytes[33] = 0x04;
    frames.iter_mut().for_each(|frame| frame.delay(3_000));
    let got = replay([vec![syn, reset], frames].concat());
    assert_eq!(
        (causes(&got), &got["losses"], &got["ending"]),
        (vec![("port-reuse", 3_000)], &json!([]), &json!("completed"))
    );
}

#[test]
fn a_syn_ack_that_is_repeated_was_not_lost_if_each_copy_is_acknowledged() {
    let mut frames = frames(SMALL);
    for frame in &mut frames[1..] {
        // As from between the hosts.
        frame.delay(if frame.is_from_server() { -10 } else { 10 });
    }
    let [mut copy, mut ack] = [frames[1].clone(), frames[2].clone()];
    frames[2..].iter_mut().for_each(|frame| frame.delay(1_000));
    copy.delay(1_000);
    ack.delay(1_005);
    let lost = |more: &[Frame]| replay([&frames, more].concat())["losses"][0]["packet"].clone();
    assert_eq!([lost(std::slice::from_ref(&copy)), lost(&[copy, ack])], [json!("synack1"), Value::Null]);
}

#[test]
fn a_connection_on_both_sides_of_a_nat_counts_once() {
    let translated = |frame: &Frame| {
        let mut copy = frame.clone();
        let (address, hop) = if frame.is_from_server() { (19, 1) } else { (15, -1) };
        (copy.bytes[address], copy.bytes[8]) = (77, frame.bytes[8].wrapping_add_signed(hop));
        Frame { at: frame.at.wrapping_add_signed(-20 * i64::from(hop)), ..copy }
    };
    let inside = frames(WINDOW);
    let report = common::json(&["replay", write([inside.iter().map(translated).collect(), inside].concat()).path()]);
    assert_eq!(
        (&report["capture"]["handshakes"], &report["capture"]["warnings"][0]["code"]),
        (&json!(1), &json!("nat-copy"))
    );
    assert_eq!(causes(&report["handshakes"][0]), [("initial-window", 100)]);
}

#[test]
fn a_fatal_alert_after_the_finished_is_a_failure_unless_it_answers_a_close() {
    let whole = frames(SMALL);
    let finished = whole.iter().position(|frame| !frame.is_from_server() && frame.payload() == 80).unwrap();
    let after = |earlier: &Frame, flags: u8, payload: &[u8]| {
        let mut frame = Frame { at: whole[finished].at + MILLISECOND, bytes: [&earlier.bytes[..52], payload].concat() };
        frame.bytes[2..4].copy_from_slice(&(52 + payload.len() as u16).to_be_bytes());
        frame.bytes[24..28].copy_from_slice(&earlier.sequence().wrapping_add(earlier.payload() as u32).to_be_bytes());
        (frame.bytes[5], frame.bytes[33]) = (frame.bytes[5].wrapping_add(1), flags);
        frame
    };
    let alert = after(&whole[finished], 0x18, &[21, 3, 3, 0, 2, 2, 50]);
    let fin = after(whole[..finished].iter().rfind(|frame| frame.is_from_server()).unwrap(), 0x11, &[]);
    let ending = |more: &[Frame]| replay([&whole[..=finished], more].concat())["ending"].clone();
    assert_eq!([ending(std::slice::from_ref(&alert)), ending(&[fin, alert])], ["refused", "completed"]);
}

#[test]
fn a_tail_that_left_before_the_ack_came_did_not_wait_for_it() {
    let mut frames = frames("nagle-mldsa87-iw32");
    assert_eq!(causes(&replay(frames.clone())), [("nagle", 120)]);
    let tail = server_data(&frames, 16);
    let since = frames[tail].at - 10 * MILLISECOND;
    let acks = frames.iter_mut().filter(|frame| !frame.is_from_server() && frame.at > since);
    acks.skip(1).for_each(|ack| ack.at += 8 * MILLISECOND);
    let got = replay(frames);
    assert!(causes(&got).iter().all(|&(code, _)| code != "nagle"), "{}", got["causes"]);
}

#[test]
fn without_ip_ids_a_lost_last_segment_shows_by_its_pause() {
    let mut frames = frames("loss-p256-s2");
    frames.iter_mut().for_each(|frame| frame.bytes[4..6].fill(0));
    let got = replay(frames);
    assert_eq!(causes(&got), [("loss", 650)]);
    assert_eq!((&got["losses"][0]["packet"], &got["losses"][0]["shown_by"]), (&json!("s2"), &json!("probe-pause")));
}

#[test]
fn a_pause_that_fits_no_timer_is_unknown_and_rules_nothing_out() {
    let mut frames = frames("loss-p256-s2");
    frames.iter_mut().for_each(|frame| frame.bytes[4..6].fill(0));
    let last = server_data(&frames, 2);
    frames[last..].iter_mut().for_each(|frame| frame.delay(1_000));
    let got = replay(frames);
    assert_eq!((causes(&got), &got["ruled_out"]), (vec![("unknown", 1_650)], &json!(["hello-retry"])));
    assert_eq!(got["agrees"], false);
}

#[test]
fn a_packet_that_the_capture_missed_is_no_loss_and_no_match() {
    let mut frames = frames(WINDOW);
    frames.remove(server_data(&frames, 5));
    let got = replay(frames);
    assert_eq!((causes(&got), &got["losses"]), (vec![("initial-window", 100)], &json!([])));
    assert_eq!((&got["comparison"]["segments"][4], &got["agrees"]), (&json!("inferred"), &json!(true)));
}

#[test]
fn a_missed_syn_ack_changes_no_cause() {
    for name in [WINDOW, "nagle-mixed", "slow-link-p256-128kbit"] {
        let (whole, mut frames) = (replay(frames(name)), frames(name));
        frames.remove(1);
        let got = replay(frames);
        assert_eq!(
            (causes(&got), &got["losses"], &got["agrees"]),
            (causes(&whole), &json!([]), &json!(true)),
            "{name}"
        );
    }
}

#[test]
fn no_missed_segment_of_the_server_changes_a_cause() {
    let whole = frames("nagle-mldsa87-iw32");
    let expected = replay(whole.clone());
    for ordinal in 1..=expected["observed"]["server_segment_sizes"].as_array().unwrap().len() {
        let mut frames = whole.clone();
        frames.remove(server_data(&frames, ordinal));
        let got = replay(frames);
        assert_eq!((causes(&got), &got["path"]["rate_bps"]), (causes(&expected), &Value::Null), "s{ordinal}");
    }
}

#[test]
fn a_wait_for_acks_that_the_capture_lacks_is_unknown_and_clears_no_window() {
    let mut frames = frames(WINDOW);
    let opening = frames[1].at;
    frames.retain(|frame| frame.at <= opening || frame.payload() > 0);
    let got = replay(frames);
    assert_eq!((causes(&got), &got["ruled_out"]), (vec![("unknown", 100)], &json!(["hello-retry"])));
    assert_eq!(got["path"]["initcwnd_at_least"], 10);
}

#[test]
fn reordering_is_no_loss() {
    let mut frames = frames(WINDOW);
    let second = server_data(&frames, 2);
    frames[second].at = frames[second + 1].at + 1;
    let got = replay(frames);
    assert_eq!(
        (causes(&got), &got["losses"], &got["agrees"]),
        (vec![("initial-window", 100)], &json!([]), &json!(true))
    );
}

#[test]
fn a_capture_without_the_syns_has_causes_and_no_verdict() {
    let got = replay(frames(WINDOW).split_off(3));
    assert_eq!(causes(&got), [("initial-window", 100)]);
    assert_eq!((&got["observed"]["handshake_ms"], &got["agrees"]), (&Value::Null, &Value::Null));
}

#[test]
fn one_direction_gives_sizes_and_no_conclusion() {
    let got = replay(frames(WINDOW).into_iter().filter(|frame| !frame.is_from_server()).collect());
    assert_eq!((&got["client_hello_bytes"], &got["agrees"]), (&json!(1_408), &Value::Null));
    assert_eq!((&got["causes"], &got["ruled_out"], &got["losses"]), (&json!([]), &json!([]), &json!([])));
}

#[test]
fn an_unanswered_hello_has_failed_only_if_its_own_packets_show_it() {
    let mut frames = frames(SMALL);
    frames.truncate(server_data(&frames, 1));
    let mut later = many(&[WINDOW], 1);
    later.iter_mut().for_each(|frame| frame.at += frames[0].at + 60_000 * MILLISECOND);
    let cut = replay([frames.clone(), later].concat());
    assert_eq!((&cut["ending"], causes(&cut)), (&json!("unknown"), vec![]));

    let mut reset = frames[4].clone();
    reset.bytes[33] = 0x14;
    reset.delay(2_900);
    frames.push(reset);
    let got = replay(frames);
    assert_eq!((&got["ending"], causes(&got)), (&json!("unfinished"), vec![("no-reply", 2_950)]));
    assert_eq!(got["causes"][0]["message"], "the ClientHello of 1,408 B was not split; the connection was reset");
}

#[test]
fn many_connections_open_with_a_summary_by_server() {
    let file = write(many(&[WINDOW, SMALL, SMALL, SMALL], 200));
    let path = file.path();
    let report = common::json(&["replay", path]);
    let streams: Vec<f64> =
        report["handshakes"].as_array().unwrap().iter().map(|entry| number(&entry["stream"])).collect();
    assert_eq!(streams, (0..200).map(f64::from).collect::<Vec<_>>());
    let server = &report["servers"][0];
    assert_eq!((&server["name"], &server["handshakes"]), (&json!("www.example.com"), &json!(200)));
    assert_eq!(["p50", "p95"].map(|key| number(&server["handshake_ms"][key]).round()), [205.0, 303.0]);
    assert_eq!(
        (&server["causes"][0]["code"], &server["causes"][0]["handshakes"]),
        (&json!("initial-window"), &json!(50))
    );

    let text = common::text(&["replay", path]);
    assert!(text.starts_with("200 handshakes with 1 server.\nThe model agrees with 200 of the 200"), "{text}");
    let tested = json!({"compared": 200, "agree": 200, "round_trips_only": 150, "tested": {"initial-window": 50}});
    assert_eq!(report["summary"]["agreement"], tested);
    let fix = &report["summary"]["fixes"][0];
    assert_eq!((&fix["action"], &fix["handshakes"]), (&json!("raise the server's initcwnd to 13"), &json!(50)));
    assert!(text.lines().count() <= 40 && text.contains(" slowest\n"), "{text}");
    assert!(common::text(&["replay", path, "--verbose"]).contains("The 20 slowest"));
    assert_eq!(common::text(&["replay", path, "--all"]).matches("Inputs of the model").count(), 200);
    assert_eq!(common::text(&["replay", path, "--packets"]).matches("Packets observed").count(), 20);
}

#[test]
fn connections_are_picked_by_stream_address_or_name() {
    let file = write(many(&[SMALL], 5));
    let count = |flags: &[&str]| {
        let report = common::json(&[&["replay", file.path()], flags].concat());
        report["handshakes"].as_array().unwrap().len()
    };
    assert_eq!(count(&["--stream", "1,3,9"]), 2);
    assert_eq!(count(&["--address", "192.0.2.1:10002"]), 1);
    assert_eq!(count(&["--address", "192.0.2.2", "--sni", "*.EXAMPLE.com"]), 5);
    assert_eq!(count(&["--sni", "example.org"]), 0);
    assert_eq!(count(&["--transport", "quic"]), 0);
}

#[test]
fn a_name_from_the_wire_stays_text() {
    let mut frames = frames(SMALL);
    let hello = &mut frames[3].bytes;
    let at = hello.windows(15).position(|window| window == b"www.example.com").unwrap();
    hello[at..at + 15].copy_from_slice(b"=1+1,\"\x1b[2J<img>");
    let file = write(frames);
    let path = file.path();
    assert!(common::text(&["replay", path]).contains("(=1+1,\"\\u{1b}[2J<img>)"));
    assert!(common::text(&["replay", path, "--csv"]).contains(",\"'=1+1,\"\"\\u{1b}[2J<img>\","));
}

#[test]
fn no_change_of_times_or_headers_makes_the_study_fail() {
    let mut state = 1u64;
    let mut random = |below: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % below
    };
    let names =
        [WINDOW, "loss-mldsa44-s14-s2-s5-syn1", "slow-link-p256-1000kbit", "nagle-mldsa44-iw32", "loss-mldsa65-s12"];
    let mut frames = many(&names, 400);
    frames.retain(|_| random(25) > 0);
    for frame in &mut frames {
        match random(60) {
            0 => frame.at += random(3_000) as u64 * MILLISECOND,
            1 => frame.at = frame.at.saturating_sub(random(200) as u64 * MILLISECOND),
            2 => frame.bytes[4 + random(2)] = random(256) as u8,
            3 | 4 => frame.bytes[24 + random(28)] = random(256) as u8,
            _ => {}
        }
    }
    let report = common::json(&["replay", write(frames).path(), "--to", "ml-dsa-44"]);
    let timed =
        report["handshakes"].as_array().unwrap().iter().filter(|entry| entry["observed"]["handshake_ms"].is_number());
    assert!(timed.clone().count() > 130);
    for entry in timed {
        let sum: f64 = entry["causes"].as_array().unwrap().iter().map(|cause| number(&cause["ms"])).sum();
        let excess = (number(&entry["observed"]["handshake_ms"]) - number(&entry["least_ms"])).max(0.0);
        assert!((sum - excess).abs() < 0.02, "{entry}");
    }
}
