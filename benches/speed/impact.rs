//! A million visitors beside merely parsing them.

use std::{
    fs::File,
    io::{BufWriter, Write},
};

use crate::timing::{certflight, command_time, fastest, peak_memory, row};

const ROWS: u64 = 1_000_000;

pub fn run() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = folder.path().join("visitors.csv");
    write_visitors(BufWriter::new(File::create(&path).expect("a new file"))).expect("room for the visitors");
    let parsed = fastest(3, || {
        let (mut reader, mut record) = (csv::Reader::from_path(&path).expect("the file"), csv::StringRecord::new());
        while reader.read_record(&mut record).expect("CSV") {}
    });
    let mut command = certflight(&["impact", "chains/rsa2048.pem", "--to", "ml-dsa-65", "--server", "nginx"]);
    let whole = command_time(3, command.arg("--visitors").arg(&path));

    row("a million rows of CSV, with 2,000 user agents and 3 MSS", format_args!("{whole:.2?}"));
    row("impact / the csv crate alone (at most 5)", format_args!("{:.2}", whole.div_duration_f64(parsed)));
    row("peak memory (under 200 MB)", peak_memory(&mut command));
}

fn write_visitors(mut file: impl Write) -> std::io::Result<()> {
    writeln!(file, "rtt_ms,user_agent,mss")?;
    for number in 0..ROWS {
        // Knuth's multiplicative hash stands in for chance.
        let draw = number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16;
        let (rtt, build) = (2.0 * 200f64.powf((draw % 9_973) as f64 / 9_973.0), draw / 7 % 1_000);
        let browser = match draw % 10 {
            0..7 => {
                format!("AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0.{build}.0 Safari/537.36", 149 + build % 8)
            }
            _ => format!("Gecko/{build} Firefox/{}.0", 150 + build % 4),
        };
        let mss = [1_448, 1_388, 1_228][(draw / 11 % 3) as usize];
        writeln!(file, "{rtt:.3},\"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {browser}\",{mss}")?;
    }
    file.flush()
}
