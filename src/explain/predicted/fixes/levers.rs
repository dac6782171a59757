//! Which changes are worth trying on a handshake.

use crate::{
    base::units::Bytes,
    explain::{Change, Code, predicted::Case},
    model::network::{Side, TcpStack, Transport},
    pki::{
        algorithm::{Family, Group, Signature},
        chain::{Chain, KeyType, Level},
        issue::Target,
    },
    scenario::Prediction,
    tls::{Refusal, compress::Compression, program::Problem},
};

/// Changes that do the same thing, the mildest first. Only one of them is reported.
pub(super) type Lever = Vec<Change>;

/// The largest Initial that a browser sends: Firefox's.
const BROWSER_INITIAL: Bytes = Bytes(1_350);

/// The first change without which no other works: one that meets the policy, installs a root that is known to be missing,
/// or settles a doubt.
pub(super) fn prerequisite(prediction: &Prediction) -> Option<Change> {
    let for_policy = prediction.scenario.policy.and_then(|policy| {
        let changes = [
            (!prediction.keys_below_policy(Side::Server).is_empty(), Change::Reissue(Level::ALL, policy.signature())),
            (!prediction.keys_below_policy(Side::Client).is_empty(), Change::ReissueClient(policy.signature())),
            (prediction.is_group_below_policy(), Change::OnlyGroup(policy.group())),
        ];
        changes.into_iter().find_map(|(applies, change)| applies.then_some(change))
    });
    let for_trust = || Side::BOTH.into_iter().find(|&side| prediction.untrusted_chain(side).is_some());
    for_policy.or_else(|| for_trust().map(Change::TrustRoot)).or_else(|| against_doubt(prediction))
}

/// Where the version or the library decides, the least one that is certain.
fn against_doubt(prediction: &Prediction) -> Option<Change> {
    let is_certain = |change: &Change| {
        let after = change.setting_for(prediction).and_then(|setting| prediction.plan.with([&setting]).ok());
        after.is_some_and(|it| it.refusals.is_empty() && it.doubts.len() < prediction.doubts.len())
    };
    let upgrade = || upgrades(prediction).flatten().filter(|_| prediction.connects().is_none()).find(is_certain);
    prediction.unprobed_key().map(|_| Change::CheckServer).or_else(upgrade)
}

/// Installing each new root that its verifier is only assumed to hold.
pub(super) fn assumed_roots(prediction: &Prediction) -> impl Iterator<Item = Change> {
    Side::BOTH.into_iter().filter(|&side| prediction.assumed_new_root(side).is_some()).map(Change::TrustRoot)
}

/// For a live server that was seen without it.
pub(super) fn post_quantum_group(prediction: &Prediction) -> Option<Vec<Change>> {
    let is_due = prediction.subject.probes.is_some() && !prediction.agreed.group.is_post_quantum();
    let version = prediction.agreed.is_tls12().then_some(Change::Tls13);
    is_due.then(|| version.into_iter().chain([Change::AddGroup(Group::X25519_MLKEM768)]).collect())
}

/// Leaving out what no client needs.
pub(super) fn tidying(case: &Case) -> Vec<Lever> {
    let chain = &case.prediction.chains.server;
    let has_duplicate = (0..chain.certificates().len()).any(|index| chain.duplicate_of(index).is_some());
    let changes = [(has_duplicate, Change::OmitDuplicates), (has_level(chain, Level::Root), Change::OmitRoot)];
    changes.into_iter().filter(|(applies, _)| *applies).map(|(_, change)| vec![change]).collect()
}

/// Each end's `TCP_NODELAY`, where the handshake or the response waits for want of it.
pub(super) fn no_delay(case: &Case) -> Vec<Lever> {
    let is_held = case.waits.has(Code::Nagle) || case.waits.held_response.is_some();
    Side::BOTH.into_iter().rev().filter(|_| is_held).map(|side| vec![Change::NoDelay(side)]).collect()
}

/// Smaller fragments at each end of EAP-TLS whose packets IP splits. They cost requests, and get through firewalls.
pub(super) fn unsplit(case: &Case) -> Vec<Lever> {
    let prediction = case.prediction;
    // Where they are dropped, the sizes are among the remedies.
    let split = Side::BOTH.into_iter().filter(|&side| prediction.split_by_ip(side).is_some() && prediction.finishes());
    split
        .filter_map(|side| Some(vec![Change::FragmentSize(side, prediction.network().unfragmented_size(side)?)]))
        .collect()
}

/// Everything else, least disruptive first. With `smaller`, also the ways to send fewer bytes.
pub(super) fn remedies(case: &Case, smaller: bool) -> Vec<Lever> {
    let (prediction, options, agreed) = (case.prediction, &case.prediction.scenario.tls, &case.prediction.agreed);
    let network = prediction.network();
    let waits_for = |obstacle| case.waits.has(obstacle);
    // Every browser that compresses offers brotli or zlib.
    let codecs = [Compression::Brotli, Compression::Zlib, Compression::Zstd];
    let codecs = codecs.into_iter().filter(|&algorithm| agreed.ends[Side::Server].can_compress(algorithm));
    let is_browser = prediction.scenario.program(Side::Client).end(Side::Client, None).is_fixed;
    let has_window = |side| match network.transport {
        // Only Linux lets a route set it.
        Transport::Tcp => network.hosts[side].tcp.stack == TcpStack::Linux,
        Transport::Quic => network.quic.profile(side).has_window_setting,
        Transport::EapTls => false,
    };
    let initials = [BROWSER_INITIAL, network.largest_datagram()].into_iter();
    let initials =
        initials.filter(|&size| network.quic.datagram(Side::Client) < size && size <= network.largest_datagram());
    // EAP-TLS has fixes of its own in place of compression and a second chain.
    let (has_web_fixes, own) = match network.transport {
        Transport::Tcp | Transport::Quic => (true, Vec::new()),
        Transport::EapTls => (false, of_eap(case)),
    };
    let levers = [
        (waits_for(Code::PathMtu), network.path_mtu.map(Change::ClampMss).into_iter().collect()),
        (waits_for(Code::QuicRetry), vec![Change::NoRetry]),
        (waits_for(Code::InitialWindow) && has_window(Side::Server), vec![Change::Window(Side::Server)]),
        (
            smaller && agreed.compression.is_none() && !agreed.is_tls12() && has_web_fixes,
            codecs.map(Change::Compress).collect(),
        ),
        (waits_for(Code::AmplificationLimit) || waits_for(Code::QuicRetry), vec![Change::Token]),
        (smaller && !options.ca_names.is_empty(), vec![Change::NoCaList]),
        (smaller && options.staple.is_some(), vec![Change::NoStaple]),
        (waits_for(Code::ClientWindow) && has_window(Side::Client), vec![Change::Window(Side::Client)]),
        (waits_for(Code::HelloRetry), vec![Change::KeyShare]),
        (waits_for(Code::ReceiveWindow), vec![Change::ReceiveWindow]),
        (waits_for(Code::AmplificationLimit) && !is_browser, initials.map(Change::LargerInitials).collect()),
        (
            smaller && has_level(&prediction.chains.server, Level::Ca),
            vec![Change::OmitIntermediates { root: has_level(&prediction.chains.server, Level::Root) }],
        ),
    ];
    let mut levers: Vec<Lever> = levers.into_iter().filter(|(applies, _)| *applies).map(|(_, lever)| lever).collect();
    levers.splice(0..0, own.into_iter().map(|change| vec![change]));
    levers.extend(upgrades(prediction).filter(|_| prediction.is_refused()));
    if smaller {
        levers.extend(algorithms(&prediction.chains.server));
    }
    // The client's chain is what its window, a limit on it or a slow link has to carry.
    let is_refused_by_server = prediction.refusals.iter().any(|refusal| refusal.by == Side::Server);
    if let Some(chain) =
        prediction.chains.client.as_ref().filter(|_| smaller || is_refused_by_server || waits_for(Code::ClientWindow))
    {
        let smaller =
            |choice: &Signature| is_smaller(*choice, Target::present(chain), Level::Leaf) || is_refused_by_server;
        let choices =
            [Signature::ML_DSA_65, Signature::ML_DSA_44].into_iter().chain(classical_for(chain)).filter(smaller);
        levers.push(choices.map(Change::ReissueClient).collect());
    }
    if prediction.refusals.iter().any(Refusal::is_of_negotiation) && has_web_fixes {
        levers.insert(0, second_chains(case));
        let choices = [Signature::ML_DSA_65].into_iter().chain(classical_for(prediction.chains.held()[0]));
        levers.push(choices.map(|choice| Change::Reissue(Level::ALL, choice)).collect());
    }
    levers.splice(0..0, against_refusal(case));
    levers.extend(beyond_the_standards(case).into_iter().filter(|_| smaller).map(|change| vec![change]));
    levers.retain(|lever| !lever.is_empty());
    levers
}

/// Going back to classical keys throughout is no fix for a migration.
fn classical_for(chain: &Chain) -> Option<Signature> {
    (!chain.keys().iter().any(KeyType::is_post_quantum)).then_some(Signature::P256)
}

/// The groups that the client has a share for, then its others, if the server lacks them all or sends a HelloRetryRequest.
fn server_groups(prediction: &Prediction) -> Lever {
    let (client, agreed) = (&prediction.agreed.ends[Side::Client].groups, &prediction.agreed);
    let offered = prediction.scenario.tls.groups[Side::Client].as_ref().unwrap_or(client);
    let is_refused = prediction.refusals.iter().any(|refusal| refusal.problem == Some(Problem::Group));
    let groups =
        offered.shares.iter().copied().chain(offered.all().filter(|_| is_refused)).filter_map(Group::from_code_point);
    let is_due = is_refused || agreed.is_retried && prediction.scenario.tls.hello_retry.is_none();
    groups
        .filter(|group| is_due && group.is_post_quantum() >= agreed.group.is_post_quantum())
        .map(Change::AddGroup)
        .collect()
}

/// The settings that let the same chains through.
fn against_refusal(case: &Case) -> Vec<Lever> {
    let prediction = case.prediction;
    let changes = [
        (prediction.is_refused() && prediction.agreed.is_tls12()).then_some(Change::Tls13),
        // Buffers come in such sizes, and that leaves room for a longer certificate.
        prediction.needed_header_limit().map(|needed| Change::HeaderLimit(Bytes(needed.0.next_power_of_two()))),
    ];
    let too_large = prediction.refusals.iter().find(|refusal| refusal.problem == Some(Problem::Datagram));
    let singles = changes.into_iter().flatten().chain(too_large.map(|refusal| Change::SmallerDatagrams(refusal.by)));
    singles.map(|change| vec![change]).chain([server_groups(prediction)]).collect()
}

/// For each end, its upgrades from the smallest. Where the library decides, the first only names one that works.
fn upgrades(prediction: &Prediction) -> impl Iterator<Item = Lever> {
    let scenario = prediction.subject.scenario(&prediction.asked);
    let of = move |side| (0..scenario.program(side).upgrades().len()).map(|step| Change::Upgrade(side, step)).collect();
    Side::BOTH.into_iter().rev().map(of)
}

fn of_eap(case: &Case) -> Vec<Change> {
    /// With its headers it fills an EAPOL frame of 1,400 bytes, and is the default of hostapd and wpa_supplicant.
    const FULL_FRAGMENT: Bytes = Bytes(1_398);
    let (prediction, network) = (case.prediction, case.prediction.network());
    let larger = |side| {
        // Never so large that IP splits it.
        let mut full = network.clone();
        full.eap.fragment_sizes[side] = Some(FULL_FRAGMENT);
        Some(full.unfragmented_size(side).unwrap_or(FULL_FRAGMENT))
            .filter(|&size| size > network.eap.fragment_size(side))
    };
    let resized = |side| {
        let size = if prediction.finishes() { larger(side) } else { network.unfragmented_size(side) };
        size.map(|size| Change::FragmentSize(side, size))
    };
    let agreed = &prediction.agreed;
    let changes = [
        resized(Side::Server),
        resized(Side::Client),
        (agreed.group != Group::X25519 && !agreed.is_tls12()).then_some(Change::ClassicalGroup),
    ];
    changes.into_iter().flatten().collect()
}

/// The ways to a smaller chain that are not standards yet, as far as they apply and their inputs were given.
pub(in crate::explain::predicted) fn beyond_the_standards(case: &Case) -> Vec<Change> {
    let (scenario, chain) = (&case.prediction.scenario, &case.prediction.chains.server);
    let is_shared = scenario.abridges || scenario.has_dictionary;
    let has_new_key = chain.leaf().key_algorithm().is_some_and(Signature::is_post_quantum);
    let could_be_merkle = has_new_key && chain.leaf().signer_family() != Some(Family::MerkleTree);
    let changes = [
        (has_level(chain, Level::Ca) && !scenario.has_trust_anchor_ids, Change::TrustAnchorIds),
        (scenario.ca_bundle.is_some() && !is_shared, Change::Abridge),
        (scenario.samples.is_some() && !is_shared, Change::Dictionary),
        (could_be_merkle, Change::MerkleTree(Signature::MTC_STANDALONE)),
        (could_be_merkle, Change::MerkleTree(Signature::MTC_LANDMARK)),
    ];
    let applies = changes
        .into_iter()
        .filter(|&(applies, _)| applies && !case.prediction.agreed.is_tls12() && !scenario.tls.resume);
    applies.map(|(_, change)| change).collect()
}

/// A classical chain beside the first: the one that is in use today, or else a new one.
pub(super) fn second_chains(case: &Case) -> Lever {
    let scenario = &case.prediction.scenario;
    let choices = scenario.target.map(|_| None).into_iter().chain([Signature::P256, Signature::RSA_2048].map(Some));
    choices.filter(|_| scenario.second_chain.is_none()).map(Change::SecondChain).collect()
}

/// Smaller algorithms at one level, then at several. Giving up post-quantum security comes last.
fn algorithms(chain: &Chain) -> Vec<Lever> {
    use Level::{Ca, Leaf, Root};
    const SCOPES: [&[Level]; 5] = [&[Leaf], &[Ca], &[Root], &[Ca, Root], &[Leaf, Ca, Root]];
    let present = Target::present(chain);
    let is_classical = |level| present.at(level).is_some_and(|it| it.level.is_some() && !it.is_post_quantum());
    let lever = |levels: &'static [Level], choices: &[Signature]| -> Lever {
        let shrinks = |choice: &&Signature| levels.iter().all(|&level| is_smaller(**choice, present, level));
        choices.iter().filter(shrinks).map(|&choice| Change::Reissue(levels, choice)).collect()
    };
    let mut levers: Vec<Lever> = SCOPES
        .into_iter()
        .map(|levels| match levels.iter().all(|&level| is_classical(level)) {
            true => lever(levels, &[Signature::P256]),
            false => lever(levels, &[Signature::ML_DSA_65, Signature::ML_DSA_44]),
        })
        .collect();
    // Falcon is hard to sign with safely online, which a CA need not do.
    levers.push(lever(&[Ca, Root], &[Signature::FALCON_512]));
    if !is_classical(Leaf) && !is_classical(Ca) {
        levers.push(lever(&[Leaf], &[Signature::P256]));
    }
    levers
}

fn has_level(chain: &Chain, level: Level) -> bool {
    (0..chain.certificates().len()).any(|index| chain.level(index) == level)
}

/// A root's key does not travel, so only its signature counts.
fn is_smaller(choice: Signature, present: Target, level: Level) -> bool {
    let bytes = |it: Signature| if level == Level::Root { it.signature } else { it.public_key + it.signature };
    present.at(level).is_some_and(|it| bytes(choice) < bytes(it))
}
