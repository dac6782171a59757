//! The rate of a slow link, from how it spreads out packets that were sent together (packet-pair dispersion).

use super::{
    sighting::Sightings,
    thresholds::{NOISE, RATE_ERROR, REACTION, TIMER_LATENESS},
};
use crate::{
    base::units::{BitRate, Bytes, Nanos},
    capture::{Novelty, Sighting},
    model::{
        network::{BySide, Side, TcpProfile, Transport, UNPACED_SEGMENTS},
        trace::PacketKind,
    },
};

/// Hosts put gaps of up to this length between packets themselves.
const HOST_GAP: Nanos = Nanos::micros(200);
/// A link that took less for all the packets measured cannot be told from the jitter of hosts and path.
const MIN_TOTAL: Nanos = TIMER_LATENESS;
/// One gap is a pause, and two may be alike by chance.
const MIN_SIGNS: usize = 3;
/// Linux's shortest and longest timers, which other stacks have too.
const ACK_TIMERS: [Nanos; 2] = [TcpProfile::LINUX.min_ack_delay, TcpProfile::LINUX.max_ack_delay];
/// Two ticks of the kernel stretch the shorter timer by one part in this many.
const ACK_TIMER_PARTS: u64 = 5;
/// Without the sender's clock, fewer gaps may as well be waits for an ACK or a signature.
const MIN_UNCLOCKED_SAMPLES: usize = 3;

/// A slow link.
#[derive(Clone, Copy, Debug)]
pub(super) struct SlowLink {
    pub(super) bits: BitRate,
    /// The end between which and the capture point it lies.
    pub(super) leg: Side,
}

/// Bytes that followed others through the link, and how much later they came out.
#[derive(Clone, Copy, Debug)]
struct Dispersion {
    ip_bytes: Bytes,
    gap: Nanos,
}

/// The model has one rate for both directions. The server's packets are the ones that matter, so they come first.
pub(super) fn infer(seen: &Sightings<'_>, transport: Transport, ticks: BySide<Nanos>) -> Option<SlowLink> {
    let data = BySide::from_fn(|side| spread_data(&seen[side], transport, ticks[side]));
    let acks = spread_acks(&seen[Side::Server], &seen[Side::Client]);
    // `others` are the gaps of the opposite direction, which may be as slow. `passed` is what came through this one.
    let rate = |samples: &[Dispersion], others: &[Dispersion], leg, passed: &dyn Fn() -> Vec<(Nanos, Bytes)>| {
        let (bits, gaps) = agreed_rate(samples)?;
        let signs = count_signs(&gaps) + count_alike(others, bits) + usize::from(delays_answers(seen, leg, bits));
        (signs >= MIN_SIGNS && !is_outrun(&passed(), bits)).then_some(SlowLink { bits, leg })
    };
    let (client, server) = (&seen[Side::Client], &seen[Side::Server]);
    let has_train = data[Side::Server].len() > 1;
    rate(&data[Side::Server], &[], Side::Server, &|| arrivals(server))
        .or_else(|| rate(&acks, &data[Side::Client], Side::Client, &|| acknowledged(server, client)))
        .or_else(|| (!has_train).then(|| rate(&data[Side::Client], &acks, Side::Client, &|| arrivals(client)))?)
}

fn is_near(took: Nanos, expected: Nanos) -> bool {
    expected >= REACTION && took.0.abs_diff(expected.0) <= RATE_ERROR.of(expected).0
}

/// Each gap is a sign. That gaps grow with the size of their packets is another, as no pause does that.
fn count_signs(gaps: &[Dispersion]) -> usize {
    let sizes = || gaps.iter().map(|gap| gap.ip_bytes);
    gaps.len() + usize::from(sizes().max() >= sizes().min().map(|least| least * 2))
}

/// The gaps that fit `rate`, if most of the bytes are in them. Among many gaps, some fit any rate by chance.
fn count_alike(gaps: &[Dispersion], rate: BitRate) -> usize {
    let alike = || gaps.iter().filter(|other| is_near(other.gap, rate.time_for(other.ip_bytes)));
    let all: Bytes = gaps.iter().map(|gap| gap.ip_bytes).sum();
    if alike().map(|gap| gap.ip_bytes).sum::<Bytes>() * 2 > all { alike().count() } else { 0 }
}

/// Whether the end behind the link took longer to acknowledge a large packet than to answer the opening, and by
/// what this rate gives.
fn delays_answers(seen: &Sightings<'_>, far: Side, rate: BitRate) -> bool {
    let (questions, answers) = (&seen[far.peer()], &seen[far]);
    let exchange = |question: &Sighting, is_answer: &dyn Fn(&Sighting) -> bool| {
        let answer = answers.iter().find(|answer| answer.at() >= question.at() && is_answer(answer))?;
        Some((answer.at() - question.at(), rate.time_for(question.packet.ip_bytes + answer.packet.ip_bytes)))
    };
    let small = questions.first().filter(|first| first.packet.spans.is_empty()).and_then(|it| exchange(it, &|_| true));
    let data = questions.iter().find(|question| !question.packet.spans.is_empty());
    let large = data.and_then(|question| exchange(question, &|answer| answer.acknowledges(question)));
    small
        .zip(large)
        .is_some_and(|(small, large)| is_near(large.0.saturating_sub(small.0), large.1.saturating_sub(small.1)))
}

/// When each packet passed. Receive offload joins only packets that came together, so its frames are bursts too.
fn arrivals(own: &[&Sighting]) -> Vec<(Nanos, Bytes)> {
    let timed = own.iter().filter(|seen| seen.packet.frame.is_some());
    timed.map(|seen| (seen.at(), seen.packet.ip_bytes)).collect()
}

/// Each bare ACK with the last packet that it covers. The others may have arrived long before.
fn acknowledged(data: &[&Sighting], peer: &[&Sighting]) -> Vec<(Nanos, Bytes)> {
    let mut data = data.iter().filter(|seen| !seen.packet.spans.is_empty()).peekable();
    let covered = |ack: &&Sighting| {
        let last = std::iter::from_fn(|| data.next_if(|sent| ack.acknowledges(sent))).last()?;
        (ack.packet.kind == PacketKind::Ack).then_some((ack.at(), last.packet.ip_bytes))
    };
    peer.iter().filter_map(covered).collect()
}

/// Whether any burst came through at twice this rate. A token bucket lets one packet through at once (tc-tbf).
fn is_outrun(passed: &[(Nanos, Bytes)], rate: BitRate) -> bool {
    let largest = passed.iter().map(|&(_, bytes)| bytes).max().unwrap_or_default();
    let (mut lead, bucket) = (Nanos::ZERO, rate.time_for(largest) / 2);
    passed.windows(2).any(|pair| {
        lead = (lead + rate.time_for(pair[1].1) / 2 + pair[0].0).saturating_sub(pair[1].0);
        lead > bucket + REACTION
    })
}

/// Gaps between one side's packets that the sender did not make.
fn spread_data(own: &[&Sighting], transport: Transport, tick: Nanos) -> Vec<Dispersion> {
    let mut samples = Vec::with_capacity(own.len());
    let mut ordinal = 0;
    for (before, seen) in own.iter().zip(own.iter().skip(1)) {
        ordinal += u32::from(!before.packet.spans.is_empty());
        let gap = seen.at().saturating_sub(before.at());
        // A repair after an ICMP message keeps an old timestamp.
        let is_real = |seen: &Sighting| seen.packet.frame.is_some() && !seen.offloaded && seen.novelty == Novelty::New;
        let follows_data = !before.packet.spans.is_empty();
        let sent_together = match seen.sender_time_since(before, tick) {
            // Less than a tick proves little after a bare ACK: the sender was computing.
            Some(elapsed) => elapsed + tick * u64::from(!follows_data) <= gap / 2,
            // Without the sender's clock, only the first burst will do; over TCP, only inside a write.
            None => {
                let inside_write = match transport {
                    Transport::Tcp | Transport::EapTls => before.tcp().is_some_and(|tcp| !tcp.push),
                    Transport::Quic => true,
                };
                follows_data && inside_write && ordinal < UNPACED_SEGMENTS
            }
        };
        if sent_together && is_real(before) && is_real(seen) && !seen.packet.spans.is_empty() {
            samples.push(Dispersion { ip_bytes: seen.packet.ip_bytes, gap });
        }
    }
    let has_clock = own.iter().any(|seen| seen.timestamps().is_some());
    if has_clock || samples.len() >= MIN_UNCLOCKED_SAMPLES { samples } else { Vec::new() }
}

/// Gaps between the ACKs of data that passed the capture point back to back.
fn spread_acks(data: &[&Sighting], peer: &[&Sighting]) -> Vec<Dispersion> {
    let is_pure_ack = |seen: &&&Sighting| seen.packet.kind == PacketKind::Ack && seen.packet.frame.is_some();
    let mut data = data.iter().filter(|seen| seen.tcp().is_some() && !seen.packet.spans.is_empty()).peekable();
    let mut samples = Vec::new();
    let mut previous: Option<(Nanos, Nanos)> = None;
    for ack in peer.iter().filter(is_pure_ack) {
        let (mut ip_bytes, mut last_sent) = (Bytes::ZERO, None);
        while let Some(seen) = data.next_if(|seen| ack.acknowledges(seen)) {
            ip_bytes += seen.packet.ip_bytes;
            last_sent = Some(seen.at());
        }
        if ack.tcp().is_some_and(|tcp| !tcp.sack.is_empty()) {
            break;
        }
        let Some(last_sent) = last_sent else { continue };
        if let Some((sent, acked)) = previous.replace((last_sent, ack.at())) {
            let gap = ack.at().saturating_sub(acked);
            // The last ACK of a train is the one that a receiver may hold back.
            let may_be_delayed = data.peek().is_none_or(|next| next.at() > ack.at());
            let is_slow_throughout = ack.at().saturating_sub(last_sent) >= gap && is_queued(last_sent, sent, gap);
            if is_slow_throughout && !(may_be_delayed && is_delayed_ack(gap)) {
                samples.push(Dispersion { ip_bytes, gap });
            }
        }
    }
    samples
}

fn is_queued(sent: Nanos, sent_before: Nanos, gap: Nanos) -> bool {
    sent.saturating_sub(sent_before) <= gap / 2
}

pub(super) fn is_delayed_ack(gap: Nanos) -> bool {
    ACK_TIMERS.iter().any(|&timer| gap + NOISE.of(timer) >= timer && gap <= timer + timer / ACK_TIMER_PARTS)
}

/// The rate on which most of the bytes agree to within a quarter, and the gaps that do.
fn agreed_rate(samples: &[Dispersion]) -> Option<(BitRate, Vec<Dispersion>)> {
    let pace = |sample: &Dispersion| sample.gap.0 / sample.ip_bytes.0.max(1);
    if samples.iter().all(|sample| sample.gap <= HOST_GAP) {
        return None;
    }
    let mut samples = samples.to_vec();
    samples.sort_unstable_by_key(pace);
    let total: Bytes = samples.iter().map(|sample| sample.ip_bytes).sum();
    let mut passed = Bytes::ZERO;
    let median = *samples.iter().find(|sample| {
        passed += sample.ip_bytes;
        passed * 2 >= total
    })?;
    samples.retain(|sample| pace(sample).abs_diff(pace(&median)) <= RATE_ERROR.of(Nanos(pace(&median))).0);
    let ip_bytes: Bytes = samples.iter().map(|sample| sample.ip_bytes).sum();
    let time: Nanos = samples.iter().map(|sample| sample.gap).sum();
    let is_clear = median.gap > HOST_GAP && time >= MIN_TOTAL && ip_bytes * 2 > total;
    is_clear
        .then(|| three_digits(u128::from(ip_bytes.0) * 8_000_000_000 / u128::from(time.0)))
        .filter(|rate| rate.0 >= 100)
        .map(|rate| (rate, samples))
}

/// The measurement is no finer than that.
fn three_digits(rate: u128) -> BitRate {
    let step = 10u128.pow(rate.max(1).ilog10().saturating_sub(2));
    BitRate(((rate + step / 2) / step * step) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_gaps_that_fit_among_many_are_no_sign() {
        let gaps = |millis: &[u64]| {
            Vec::from_iter(millis.iter().map(|&gap| Dispersion { ip_bytes: Bytes(1_250), gap: Nanos::millis(gap) }))
        };
        let rate = BitRate(1_000_000);
        assert_eq!(count_alike(&gaps(&[10, 11, 40]), rate), 2);
        assert_eq!(count_alike(&gaps(&[10, 11, 40, 0, 30]), rate), 0);
    }
}
