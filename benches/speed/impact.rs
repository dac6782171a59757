//! A million visitors beside merely splitting their lines.

use std::{
    fs::File,
    io::{BufWriter, Write},
};

use crate::timing::{certflight, command_time, fastest, peak_memory, row};

const ROWS: u64 = 1_000_000;

pub fn run() {
    measure("a million lines of a combined log, with 100,000 agents", b' ', "", |draw| {
        let request = format!("\"GET /page/{} HTTP/2.0\" 200 612", draw % 5_000);
        format!("192.0.2.{} - - [02/Mar/2026:10:00:00 +0000] {request} \"-\" \"{}\"", draw % 250, agent(draw, 100_000))
    });
    measure("a million rows of CSV, with 2,000 agents and 3 MSS", b',', "rtt_ms,user_agent,mss", |draw| {
        format!("{:.3},\"{}\",{}", rtt_ms(draw), agent(draw, 2_000), [1_448, 1_388, 1_228][(draw / 11 % 3) as usize])
    });
    measure("the same with 900 MSS and 50 rates of loss", b',', "rtt_ms,user_agent,mss,loss", |draw| {
        let (mss, loss) = (560 + draw / 11 % 900, (draw / 13_331 % 50) as f64 / 10.0);
        format!("{:.3},\"{}\",{mss},{loss}", rtt_ms(draw), agent(draw, 2_000))
    });
}

fn measure(what: &str, separator: u8, header: &str, line: fn(u64) -> String) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = folder.path().join("visitors");
    let mut file = BufWriter::new(File::create(&path).expect("a new file"));
    // Knuth's multiplicative hash stands in for chance.
    let lines = (0..ROWS).map(|number| line(number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16));
    let written = [header.into()].into_iter().chain(lines).try_for_each(|line| writeln!(file, "{line}"));
    written.and_then(|()| file.flush()).expect("room for the visitors");
    let split = fastest(3, || {
        let mut reader = csv::ReaderBuilder::new().delimiter(separator).from_path(&path).expect("the file");
        let mut record = csv::StringRecord::new();
        while reader.read_record(&mut record).expect("lines of fields") {}
    });
    let mut command = certflight(&["impact", "chains/rsa2048.pem", "--to", "ml-dsa-65", "--server", "nginx"]);
    let whole = command_time(3, command.arg("--visitors").arg(&path));

    row(what, format_args!("{whole:.2?}"));
    row("  impact / splitting them with the csv crate", format_args!("{:.2}", whole.div_duration_f64(split)));
    row("  peak memory (under 200 MB)", peak_memory(&mut command));
}

fn rtt_ms(draw: u64) -> f64 {
    2.0 * 200f64.powf((draw % 9_973) as f64 / 9_973.0)
}

fn agent(draw: u64, distinct: u64) -> String {
    let build = draw / 7 % distinct;
    let browser = match build % 10 {
        0..7 => format!("AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0.{build}.0 Safari/537.36", 149 + build % 8),
        _ => format!("Gecko/{build} Firefox/{}.0", 150 + build % 4),
    };
    format!("Mozilla/5.0 (Windows NT 10.0; Win64; x64) {browser}")
}
