//! eapol_test against real RADIUS servers, beside the model.

use libtest_mimic::Trial;
use serde_json::Value;

use crate::{
    common::{self, number},
    namespace::{self, Folder},
    needs::{self, test},
};

/// Debian 12's, which the script loads with a newer OpenSSL.
const FREERADIUS: &str = "freeradius@3.2.1+openssl@3.5";

pub fn tests() -> Vec<Trial> {
    let tools = needs::openssl().and(needs::all(&["eapol_test", "dumpcap"])).and(namespace::need());
    let [hostapd, freeradius] = ["hostapd", "freeradius"].map(|name| tools.clone().and(needs::all(&[name])));
    vec![
        test("eap::hostapd_takes_the_requests_that_the_model_says", &hostapd, |()| each_size("hostapd@2.10", "=")),
        test("eap::freeradius_does_too", &freeradius, |()| each_size(FREERADIUS, " = ")),
        test("eap::freeradius_fails_on_a_long_flight_with_the_predicted_words", &freeradius, |()| cut_flight()),
    ]
}

/// The real authentication as `replay` reads it, and the model's report. `sizes` are the two `fragment_size`s.
fn both(folder: &Folder, server: &str, equals: &str, sizes: [&str; 2]) -> (Value, Value) {
    let (program, [own, peer]) = (server.split('@').next().unwrap(), sizes);
    let settings = format!("'fragment_size{equals}{own}' fragment_size={peer}");
    let real = folder.run(&format!("source \"$TESTS/eap/authenticate.sh\" {program} server device {settings}"));
    let flags =
        format!("--transport eap-tls --tls 1.3 --server {server} --fragment-size {own} --client-fragment-size {peer}");
    let chains = ["analyze", &folder.path("server/chain.pem"), "--client-chain", &folder.path("device/chain.pem")];
    let model = common::json(&[&chains[..], &common::words(&flags, &[])].concat());
    (serde_json::from_str::<Value>(&real).unwrap()["handshakes"][0].take(), model)
}

fn each_size(server: &str, equals: &str) {
    let folder = Folder::with_chains(&[("server", "ML-DSA-44"), ("device", "leaf=P-256,ca=ML-DSA-65,root=ML-DSA-65")]);
    for sizes in [["1024", "1398"], ["700", "1398"], ["1300", "900"]] {
        let (real, model) = both(&folder, server, equals, sizes);
        assert_eq!((&real["ending"], &model["connects"]), (&"completed".into(), &true.into()), "{sizes:?}");
        assert_eq!(real["eap"]["requests"], model["eap"]["requests"], "{sizes:?}");
        for (side, key) in [("client", "largest_request_bytes"), ("server", "largest_reply_bytes")] {
            let largest = model["eap"][side]["radius_sizes"].as_array().unwrap().iter().map(number).fold(0.0, f64::max);
            assert_eq!(number(&real["eap"][key]), largest, "{sizes:?}");
        }
    }
}

fn cut_flight() {
    let folder = Folder::with_chains(&[("server", "ML-DSA-87"), ("device", "P-256")]);
    let (real, model) = both(&folder, FREERADIUS, " = ", ["1024", "1398"]);
    assert_eq!((&real["ending"], &model["connects"]), (&"refused".into(), &false.into()));
    let words = "Cannot continue, as the peer is misbehaving";
    assert!(model["findings"].to_string().contains(words));
    assert!(folder.run("cat server.log").contains(words));
}
