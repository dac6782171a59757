//! `--html`, as far as it can be checked without a browser.

use std::{fs, path::Path, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use pcap_file::pcap::{PcapPacket, PcapReader, PcapWriter};
use tempfile::{NamedTempFile, TempDir};

use crate::common::{refusal, text};

const CAPTURE: &str = "pcaps/stacks/openssl-large.pcap";
/// What a mail server takes, and a phone opens.
const LARGEST_PAGE: usize = 8 << 20;

fn page(words: &[&str]) -> String {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("page.html");
    text(&[words, &["--html", file.to_str().unwrap()]].concat());
    fs::read_to_string(file).unwrap()
}

fn page_of(command: &str) -> String {
    page(&command.split_whitespace().collect::<Vec<_>>())
}

fn page_with_markup_for_a_name(mut input: Vec<u8>, command: &[&str]) -> String {
    while let Some(name) = memchr::memmem::find(&input, b"www.example.com") {
        input[name..name + 15].copy_from_slice(b"<script>\"&x.com");
    }
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    page(&[command, &[file.path().to_str().unwrap()]].concat())
}

/// The figure with this id, as `docs/html.md` cuts it out.
fn figure<'a>(page: &'a str, id: &str) -> &'a str {
    let from = &page[page.find(&format!("\n<svg id=\"{id}\"")).unwrap_or_else(|| panic!("no figure {id}")) + 1..];
    from.split_inclusive("</svg>\n").next().unwrap()
}

fn project_file(path: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

#[test]
fn an_analysis_shows_before_and_after_with_its_fixes_and_assumptions() {
    let page = page_of("analyze chains/rsa2048.pem --to ml-dsa-65");
    for (id, content) in
        [("bytes", "signature 6,618 B"), ("bytes", "RSA-2048"), ("compression", "brotli"), ("ladder", "s13 ")]
    {
        assert!(figure(&page, id).contains(content), "{id} lacks {content}");
    }
    assert!(page.contains("<h3>initcwnd 13</h3>") && page.contains("MTU 1500"));
}

#[test]
fn the_picture_in_the_readme_is_what_its_command_draws() {
    let page = page_of("analyze chains/mldsa65.pem --rtt 80ms");
    let is_current = figure(&page, "ladder").as_bytes() == project_file("docs/images/handshake.svg");
    assert!(is_current, "draw docs/images/handshake.svg again with the command in docs/html.md");
}

#[test]
fn a_heat_map_has_the_round_trips_in_its_cells_and_a_line_where_they_change() {
    let page = page_of("sweep chains/mldsa65.pem --mtu 1280,1500 --initcwnd 12,13");
    let map = figure(&page, "grid-1");
    assert_eq!([">3</text>", ">2</text>"].map(|cell| map.matches(cell).count()), [3, 1]);
    assert_eq!(map.matches("class=\"halo\"").count(), 2);
}

#[test]
fn names_from_a_certificate_stay_text() {
    let pem = String::from_utf8(project_file("chains/p256.pem")).unwrap();
    let leaf: String = pem.lines().skip(1).take_while(|line| !line.starts_with('-')).collect();
    let page = page_with_markup_for_a_name(BASE64_STANDARD.decode(leaf).unwrap(), &["analyze"]);
    assert!(figure(&page, "bytes").contains("&lt;script&gt;&quot;&amp;") && !page.contains("<script"));
}

#[test]
fn names_from_a_capture_stay_text() {
    let page = page_with_markup_for_a_name(project_file(CAPTURE), &["replay", "--stream", "0"]);
    assert!(figure(&page, "ladder").contains("&lt;script&gt;&quot;&amp;") && !page.contains("<script"));
}

#[test]
fn a_replay_draws_the_capture_beside_the_model() {
    let page = page(&["replay", CAPTURE, "--stream", "0"]);
    let ladder = figure(&page, "ladder");
    assert!(ladder.contains(">Capture<") && ladder.contains(">Model<"));
    assert_eq!(ladder.matches("Flight received").count(), 2);
}

#[test]
fn a_large_grid_gives_a_page_that_says_what_it_left_out() {
    let page = page_of("sweep chains/p256.pem --mtu 1400..1429 --initcwnd 1..50 --rtt 10ms..19ms");
    for part in ["8 of 10 maps", "40 of 50 initcwnd values", "20 of 30 mtu values", "and 14,500 more rows"] {
        assert!(page.contains(part), "{part}");
    }
    assert!(page.len() < LARGEST_PAGE, "{}", page.len());
}

#[test]
fn a_capture_of_many_handshakes_gives_a_page_of_the_slowest() {
    const ADDRESS_ENDS: [usize; 2] = [14 + 15, 14 + 19];
    let capture = project_file(CAPTURE);
    let mut writer = PcapWriter::new(Vec::new()).unwrap();
    for host in 1..=100 {
        let mut reader = PcapReader::new(&capture[..]).unwrap();
        while let Some(packet) = reader.next_packet() {
            let packet = packet.unwrap();
            let mut frame = packet.data().to_vec();
            ADDRESS_ENDS.into_iter().for_each(|at| frame[at] = host);
            let time = packet.timestamp() + Duration::from_secs(u64::from(host) * 60);
            writer.write_packet(&PcapPacket::new(time, frame.len() as u32, frame).unwrap()).unwrap();
        }
    }
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("many.pcap");
    fs::write(&file, writer.into_inner()).unwrap();
    let page = page(&["replay", file.to_str().unwrap()]);
    assert!(page.contains("20 of 200 handshakes") && figure(&page, "ladder-20").contains(">Model<"));
    assert!(page.len() < LARGEST_PAGE, "{}", page.len());
}

#[test]
fn a_long_exchange_is_cut_and_says_so() {
    assert!(page_of("analyze chains/p256.pem --app https --response 1MB").contains("Shown here: 120 of"));
}

#[test]
fn a_page_does_not_replace_a_file_unasked() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("notes.html");
    fs::write(&file, "notes").unwrap();
    for command in [["analyze", "chains/p256.pem"], ["sweep", "chains/p256.pem"], ["replay", CAPTURE]] {
        assert!(refusal(&[&command[..], &["--html", file.to_str().unwrap()]].concat()).contains("--force"));
    }
    assert_eq!(fs::read_to_string(file).unwrap(), "notes");
}
