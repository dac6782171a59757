//! File formats, compression and damage.

use std::io::Write;

use super::*;

/// A pcapng writer for either byte order.
struct Blocks {
    big_endian: bool,
    file: Vec<u8>,
}

impl Blocks {
    fn new(big_endian: bool) -> Self {
        let mut blocks = Self { big_endian, file: Vec::new() };
        blocks.block(0x0a0d_0d0a, &[0x1a2b_3c4d, blocks.halves(1, 0), u32::MAX, u32::MAX], &[]);
        blocks
    }

    fn word(&self, word: u32) -> [u8; 4] {
        if self.big_endian { word.to_be_bytes() } else { word.to_le_bytes() }
    }

    fn halves(&self, first: u32, second: u32) -> u32 {
        if self.big_endian { first << 16 | second } else { second << 16 | first }
    }

    fn block(&mut self, kind: u32, words: &[u32], bytes: &[u8]) {
        let mut body: Vec<u8> = words.iter().flat_map(|&word| self.word(word)).chain(bytes.iter().copied()).collect();
        body.resize(body.len().next_multiple_of(4), 0);
        let length = self.word(body.len() as u32 + 12);
        self.file.extend([&self.word(kind)[..], &length, &body, &length].concat());
    }

    /// With a name that is not UTF-8.
    fn interface(&mut self, link_type: u32, resolution: u8) {
        self.block(
            1,
            &[self.halves(link_type, 0), 0, self.halves(2, 4), 0xffff_fefe, self.halves(9, 1)],
            &[resolution],
        );
    }

    fn packet(&mut self, interface: u32, ticks: u64, bytes: &[u8]) {
        self.block(6, &[interface, (ticks >> 32) as u32, ticks as u32, bytes.len() as u32, bytes.len() as u32], bytes);
    }

    fn keys(&mut self) {
        self.block(10, &[0x544c_534b, KEYS.len() as u32], KEYS);
    }
}

fn pcapng(big_endian: bool) -> Blocks {
    let mut blocks = Blocks::new(big_endian);
    blocks.interface(RAW_IP, 9);
    frames().iter().for_each(|frame| blocks.packet(0, frame.at * 1_000, &frame.bytes));
    blocks
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

fn refusal(content: &[u8]) -> String {
    read(content, KeyLog::default(), |_| panic!("a connection")).unwrap_err().to_string()
}

#[test]
fn pcapng_reads_alike_in_either_byte_order_with_keys_after_the_packets() {
    for big_endian in [false, true] {
        let mut blocks = pcapng(big_endian);
        blocks.keys();
        assert_eq!(only(&blocks.file, b""), original());
    }
}

#[test]
fn interfaces_may_differ_in_link_type_and_clock_and_be_written_in_batches() {
    let mut blocks = Blocks::new(false);
    blocks.interface(RAW_IP, 6);
    blocks.interface(0, 0x80 | 30);
    let (from_server, from_client): (Vec<Raw>, Vec<Raw>) = frames().into_iter().partition(Raw::is_from_server);
    from_client.iter().for_each(|frame| blocks.packet(0, frame.at, &frame.bytes));
    for frame in from_server {
        let ticks = (u128::from(frame.at) << 30) / 1_000_000;
        blocks.packet(1, ticks as u64, &[&[2, 0, 0, 0], &frame.bytes[..]].concat());
    }
    let connection = only(&blocks.file, KEYS);
    assert_same_handshake(&connection);
    let millis =
        |connection: &Connection| connection.packets.iter().map(|seen| seen.at().as_millis()).collect::<Vec<_>>();
    assert_eq!(millis(&connection), millis(&original()));
}

#[test]
fn other_blocks_are_passed_over_and_numbered_as_wireshark_does() {
    let mut blocks = Blocks::new(true);
    blocks.block(4, &[0], &[]);
    blocks.block(0xbad, &[32_473], b"custom");
    blocks.block(0x1234_5678, &[], b"unknown");
    // A second section, in the other byte order.
    blocks.file.extend(pcapng(false).file);
    let connection = only(&blocks.file, KEYS);
    assert_same_handshake(&connection);
    assert_eq!(connection.first_frame, 2);
}

#[test]
fn simple_and_obsolete_packet_blocks_are_read() {
    let mut blocks = Blocks::new(false);
    blocks.interface(RAW_IP, 6);
    for (index, Raw { at, bytes }) in frames().iter().enumerate() {
        let length = bytes.len() as u32;
        match index % 2 {
            0 => blocks.block(2, &[0, (at >> 32) as u32, *at as u32, length, length], bytes),
            _ => blocks.block(3, &[length], bytes),
        }
    }
    assert_same_handshake(&only(&blocks.file, KEYS));
}

#[test]
fn gzip_and_zstd_are_told_by_their_content() {
    let (first, second) = CAPTURE.split_at(5_000);
    assert_eq!(only(&[gzip(first), gzip(second)].concat(), KEYS), original());
    assert_eq!(only(&zstd::encode_all(CAPTURE, 1).unwrap(), KEYS), original());
}

#[test]
fn a_pipe_that_gives_one_byte_at_a_time_reads_alike() {
    struct Trickle<'a>(&'a [u8]);
    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.read(&mut buffer[..1])
        }
    }
    let mut found = Vec::new();
    read(Trickle(&gzip(CAPTURE)), KeyLog::parse(KEYS).unwrap(), |connection| found.push(connection)).unwrap();
    assert_eq!(found, [original()]);
}

#[test]
fn files_joined_with_cat_are_one_capture() {
    let frames = frames();
    assert_eq!(only(&[raw_pcap(&frames[..9]), raw_pcap(&frames[9..])].concat(), KEYS), original());
}

#[test]
fn a_cut_file_gives_its_results_and_a_warning() {
    let forms = [(CAPTURE.to_vec(), "cut-file"), (pcapng(false).file, "cut-file"), (gzip(CAPTURE), "damaged-archive")];
    for (whole, code) in forms {
        let (connections, summary) = read_all(&whole[..whole.len() - 20], KEYS);
        assert_eq!(connections[0].handshake.bytes_of(FlightKind::Server), SERVER_FLIGHT);
        assert!(warning_codes(&summary).contains(&code), "{summary:?}");
    }
}

#[test]
fn reading_goes_on_after_a_damaged_length() {
    let third_pcap_record = raw_pcap(&frames()[..2]).len();
    let mut start = Blocks::new(false);
    start.interface(RAW_IP, 9);
    frames()[..2].iter().for_each(|frame| start.packet(0, 0, &frame.bytes));
    for (mut file, length_field) in
        [(raw_pcap(&frames()), third_pcap_record + 8), (pcapng(false).file, start.file.len() + 4)]
    {
        file[length_field + 3] = 0x7f;
        let (connections, summary) = read_all(&file, KEYS);
        assert_same_handshake(&connections[0]);
        assert_eq!(warning_codes(&summary), ["damaged-file"]);
    }
}

#[test]
fn other_files_are_refused_by_name() {
    assert_eq!(refusal(b""), "the file is empty");
    assert!(refusal(b"-----BEGIN CERTIFICATE-----\n").contains("PEM file"));
    assert!(refusal(KEYS).contains("--keylog"));
    assert!(refusal(b"\xfd7zXZ\0").contains("xz"));
    assert!(refusal(&CAPTURE[..10]).contains("header is cut short"));
    assert!(refusal(&gzip(CAPTURE)[..15]).contains("compressed data is cut short"));
    assert_eq!(refusal(&gzip(b"hello")), "this is not a pcap or pcapng capture");
}

#[test]
fn a_capture_without_a_handshake_says_what_it_holds() {
    let contents = |capture: Vec<u8>| read_all(&capture, b"").1.contents();
    let frames = frames();
    assert_eq!(contents(raw_pcap(&[])), "0 frames");
    assert_eq!(contents(raw_pcap(&frames[..3])), "3 frames: 1 TCP connection without data");
    assert_eq!(contents(raw_pcap(&frames[32..])), "3 frames: 1 TLS connection that began before the capture did");
    assert_eq!(
        contents(raw_pcap(&[frames[3].with_payload(b"GET / HTTP/1.1\r\n\r\n")])),
        "1 frame: 1 TCP connection without TLS"
    );
    assert!(contents(pcap(&frames, RAW_IP, 52)).contains("the snap length cut off"));
    assert_eq!(contents(pcap(&frames, 147, 99)), "35 frames: 35 frames of an unsupported link type");
}

#[test]
fn a_key_log_reads_alike_however_it_was_saved() {
    let text = std::str::from_utf8(KEYS).unwrap();
    let others =
        format!("SERVER_HANDSHAKE_TRAFFIC_SECRET {0} {0}\nCLIENT_RANDOM {0} 00\nSERVER_TRAFF", "ab".repeat(32));
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [text.replace('\n', "\r\n"), text.to_uppercase(), format!("\u{feff}{others}\n{text}{others}")];
    for keys in forms.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(only(CAPTURE, &keys), original());
    }
    assert_eq!(warning_codes(&read_all(CAPTURE, others.as_bytes()).1), ["keys-missing"]);
    assert!(KeyLog::parse(CAPTURE).is_err());
}
