//! Reading a capture beside tshark.

use std::{
    fs,
    io::{self, BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
};

use serde_json::Value;

use crate::timing::{certflight, command_time, peak_memory, row};

/// An ML-DSA-65 handshake: a little-endian pcap of raw IPv4, timed in microseconds.
const SAMPLE: &[u8] = include_bytes!("../../tests/data/capture/mldsa65.pcap");
const FILE_HEADER: usize = 24;
const RECORD_HEADER: usize = 16;
const HANDSHAKES: u32 = 10_000;
const UNANSWERED: u32 = 250_000;
/// TCP's handshake and the ClientHello.
const UNTIL_HELLO: usize = 4;

pub fn run() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let sample = sample_packets();
    let captures = [(HANDSHAKES, &sample[..]), (10 * HANDSHAKES, &sample), (UNANSWERED, &sample[..UNTIL_HELLO])];
    let [small, large, flood] = captures.map(|(count, packets)| {
        let path = folder.path().join(format!("{count}.pcap"));
        write_capture(&path, packets, count).expect("room for the capture");
        path.to_str().expect("a UTF-8 path").to_owned()
    });
    let report = certflight(&["replay", &small, "--json"]).stdout(Stdio::piped()).output().expect("the binary starts");
    let report: Value = serde_json::from_slice(&report.stdout).expect("JSON");
    assert_eq!(report["handshakes"].as_array().map(Vec::len), Some(HANDSHAKES as usize));

    let ours = command_time(5, &mut certflight(&["replay", &small, "--json"]));
    let megabytes = fs::metadata(&small).expect("the capture").len() / 1_000_000;
    row(&format!("replay --json, {HANDSHAKES} handshakes in {megabytes} MB"), format!("{ours:.0?}"));
    let tenfold = command_time(2, &mut certflight(&["replay", &large, "--json"]));
    row("ten times the capture", format!("{:.1}x the time", tenfold.div_duration_f64(ours)));
    let memory = peak_memory(certflight(&["replay", &flood, "--json"]).stderr(Stdio::null()));
    row(&format!("memory for {UNANSWERED} unanswered ClientHellos"), memory);

    if tshark().arg("--version").status().is_err() {
        return row("against tshark", "skipped: tshark is not installed");
    }
    let hellos = ["-n", "-d", "tcp.port==4433,tls", "-Y", "tls.handshake.type==1", "-T", "fields", "-e", "ip.src"];
    let theirs = command_time(2, tshark().args(["-r", &small]).args(hellos));
    row("tshark listing the ClientHellos", format!("{theirs:.1?}"));
    row("against tshark", format!("{:.0}x as fast", theirs.div_duration_f64(ours)));
}

fn tshark() -> Command {
    let mut command = Command::new("tshark");
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Starts the sample once a millisecond, each time from another address, so that hundreds are under way at once.
fn write_capture(path: &Path, sample: &[(u64, &[u8])], count: u32) -> io::Result<()> {
    let (start, client) = (sample[0].0, &sample[0].1[12..16]);
    let copies =
        |number: u32| sample.iter().map(move |&(at, packet)| (at - start + u64::from(number) * 1_000, number, packet));
    let mut packets: Vec<_> = (0..count).flat_map(copies).collect();
    packets.sort_by_key(|&(at, ..)| at);

    let mut file = BufWriter::new(fs::File::create(path)?);
    file.write_all(&SAMPLE[..FILE_HEADER])?;
    for (at, number, packet) in packets {
        let header = [at / 1_000_000, at % 1_000_000, packet.len() as u64, packet.len() as u64];
        file.write_all(header.map(|field| (field as u32).to_le_bytes()).as_flattened())?;
        let (before, after) = packet.split_at(if &packet[12..16] == client { 12 } else { 16 });
        for part in [before, &(0x0a00_0000 + number).to_be_bytes(), &after[4..]] {
            file.write_all(part)?;
        }
    }
    file.flush()
}

/// Each with its time in microseconds.
fn sample_packets() -> Vec<(u64, &'static [u8])> {
    let (mut packets, mut rest) = (Vec::new(), &SAMPLE[FILE_HEADER..]);
    while let Some((header, body)) = rest.split_first_chunk::<RECORD_HEADER>() {
        let field = |index: usize| u64::from(u32::from_le_bytes(header.as_chunks().0[index]));
        let (packet, next) = body.split_at(field(2) as usize);
        packets.push((field(0) * 1_000_000 + field(1), packet));
        rest = next;
    }
    packets
}
