//! What is particular to EAP-TLS.

use crate::{
    base::text::counted,
    explain::{Code, Finding, Severity},
    model::network::Side,
    scenario::Prediction,
};

/// Some access points give up after 40 to 50 round trips (RFC 9191, 3).
const RISKY_REQUESTS: u32 = 40;

pub(super) fn findings(prediction: &Prediction) -> Vec<Finding> {
    let Some(requests) = prediction.eap_requests() else { return Vec::new() };
    let network = prediction.network();
    let is_risky = requests > RISKY_REQUESTS && network.eap.most_requests.is_none();
    let many = is_risky.then(|| {
        let message = format!(
            "It takes {}, and some access points give up after 40 to 50. Give yours with --max-requests.",
            counted(requests.into(), "request")
        );
        Code::EapFragments.found(Severity::Warning, message)
    });
    let split = Side::BOTH.into_iter().filter_map(|side| {
        let (largest, size) = prediction.split_by_ip(side).zip(network.unfragmented_size(side))?;
        let (severity, fate) = match network.eap.drops_fragments {
            true => (Severity::Error, "the firewall drops"),
            false => (Severity::Warning, "some firewalls drop"),
        };
        let message = format!(
            "The {side}'s RADIUS packets of {largest} go in IP fragments, which {fate}. A fragment_size of {} at the \
             {side} avoids that.",
            size.0
        );
        Some(Code::IpFragments.found(severity, message))
    });
    split.chain(many).collect()
}
