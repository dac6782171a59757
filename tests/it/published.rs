//! The model beside the percentiles that Paquin, Stebila and Tamvada measured with netem on a kernel of 2019
//! ("Benchmarking Post-Quantum Cryptography in TLS", 2020).

use certflight::{Chain, Scenario, latency};

const PERCENTILES: [f64; 3] = [50.0, 75.0, 95.0];
const TOLERANCE: f64 = 0.15;

const P256: &str = "p256";
const DILITHIUM2: &str = "custom:pk=1184,sig=2044";
const QTESLA_P_I: &str = "custom:pk=14880,sig=2592";
const PICNIC_L1_FS: &str = "custom:pk=33,sig=34036";

/// The signature, the loss, and the published milliseconds at each percentile.
const TABLE: [(&str, &str, [f64; 3]); 16] = [
    (P256, "0%", [158.7, 159.1, 159.7]),
    (P256, "1%", [158.5, 158.8, 159.8]),
    (P256, "5%", [158.5, 159.2, 1189.2]),
    (P256, "10%", [158.9, 625.3, 1549.2]),
    (DILITHIUM2, "0%", [158.9, 159.3, 160.0]),
    (DILITHIUM2, "1%", [158.6, 158.9, 268.6]),
    (DILITHIUM2, "5%", [158.8, 267.6, 1292.0]),
    (DILITHIUM2, "10%", [159.3, 702.7, 1786.7]),
    (QTESLA_P_I, "0%", [237.3, 238.0, 239.4]),
    (QTESLA_P_I, "1%", [237.2, 237.6, 422.7]),
    (QTESLA_P_I, "5%", [237.7, 394.2, 1395.6]),
    (QTESLA_P_I, "10%", [316.4, 710.8, 2117.4]),
    (PICNIC_L1_FS, "0%", [317.4, 318.3, 321.9]),
    (PICNIC_L1_FS, "1%", [317.6, 319.9, 553.6]),
    (PICNIC_L1_FS, "5%", [397.6, 632.4, 1568.7]),
    (PICNIC_L1_FS, "10%", [692.8, 1192.6, 2771.7]),
];

#[test]
fn four_fifths_of_the_published_percentiles_are_within_15_percent() {
    let chain = Chain::parse(include_bytes!("../../chains/p256.pem")).unwrap();
    let path = ["--omit", "intermediates", "--kex", "custom:client=865,server=801", "--rtt", "78.623ms"];
    let mut misses = 0;
    for (signature, loss, published) in TABLE {
        let scenario = Scenario::default().flags(path).unwrap().flags(["--to", signature, "--loss", loss]).unwrap();
        let model = latency(&chain, &scenario, 4_000, 0).unwrap();
        for (percentile, published) in PERCENTILES.into_iter().zip(published) {
            let modelled = model.percentile(percentile).unwrap().as_secs_f64() * 1e3;
            if (modelled - published).abs() > TOLERANCE * published {
                println!("{signature} at {loss}, p{percentile}: published {published} ms, model {modelled:.0} ms");
                misses += 1;
            }
        }
    }
    assert!(misses * 5 <= TABLE.len() * PERCENTILES.len(), "{misses} differ");
}
