//! Many chains beside their compressors alone.

use std::{fs, io::Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use rayon::prelude::*;

use crate::timing::{certflight, fastest, peak_memory, row};

const CHAINS: usize = 10_000;
const SAMPLES: [&str; 3] = [
    include_str!("../../chains/p256.pem"),
    include_str!("../../chains/rsa2048.pem"),
    include_str!("../../chains/mldsa65.pem"),
];

/// At OpenSSL's settings.
pub const CODECS: [(&str, Codec); 3] = [("zlib", zlib), ("brotli", brotli), ("zstd", zstd)];

type Codec = fn(&[u8]) -> usize;
type Chain = Vec<Vec<u8>>;

pub fn run() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let chains = distinct_chains();
    for (number, chain) in chains.iter().enumerate() {
        fs::write(folder.path().join(format!("{number}.pem")), pem(chain)).expect("room for the chains");
    }
    let bodies: Vec<Vec<u8>> = chains.iter().map(certificate_body).collect();
    let compressed = |body: &Vec<u8>| CODECS.map(|(_, codec)| codec(body));
    let alone = fastest(1, || bodies.par_iter().map(compressed).max());
    let mut peak = String::new();
    let whole = fastest(1, || peak = peak_memory(certflight(&["analyze", "--json"]).arg(folder.path())));

    row("10,000 chains, a third each P-256, RSA-2048 and ML-DSA-65", format_args!("{whole:.1?}"));
    row("zlib, brotli and zstd alone, on as many threads", format_args!("{alone:.1?}"));
    row("analyze / the compressors (at most 1.3)", format_args!("{:.2}", whole.div_duration_f64(alone)));
    row("peak memory (under 200 MB)", peak);
    let table = fastest(1, || certflight(&["analyze"]).arg(folder.path()).output().map(|output| output.status).ok());
    row(
        "--json, which has every compressed size / the table (at least 5)",
        format_args!("{:.1}", whole.div_duration_f64(table)),
    );
}

/// Equal chains would be compressed once, so each leaf's signature ends in its own number.
fn distinct_chains() -> Vec<Chain> {
    let decoded = |block: &str| BASE64_STANDARD.decode(block.replace(['\r', '\n'], "")).expect("a sample is PEM");
    let samples: [Chain; 3] = SAMPLES.map(|text| text.split("-----").skip(2).step_by(4).map(decoded).collect());
    let numbered = |number: usize| {
        let mut chain = samples[number % samples.len()].clone();
        chain[0].last_chunk_mut::<8>().expect("a signature").copy_from_slice(&(number as u64).to_be_bytes());
        chain
    };
    (0..CHAINS).map(numbered).collect()
}

fn pem(chain: &Chain) -> String {
    let block =
        |der| format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(der));
    chain.iter().map(block).collect()
}

/// RFC 8446, 4.4.2.
pub fn certificate_body(chain: &Chain) -> Vec<u8> {
    let counted = |content: &[u8]| [&(content.len() as u32).to_be_bytes()[1..], content].concat();
    let entries: Vec<u8> = chain.iter().flat_map(|der| [counted(der), vec![0, 0]].concat()).collect();
    [vec![0], counted(&entries)].concat()
}

fn zlib(body: &[u8]) -> usize {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::new(6));
    encoder.write_all(body).and_then(|()| encoder.finish()).expect("zlib compresses").len()
}

fn brotli(body: &[u8]) -> usize {
    let settings =
        brotli::enc::BrotliEncoderParams { quality: 11, lgwin: 22, size_hint: body.len(), ..Default::default() };
    brotli::BrotliCompress(&mut &*body, &mut Vec::new(), &settings).expect("brotli compresses")
}

fn zstd(body: &[u8]) -> usize {
    zstd::bulk::compress(body, 3).expect("zstd compresses").len()
}
