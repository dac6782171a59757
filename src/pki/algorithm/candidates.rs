//! NIST's additional signature candidates of the second round, with the sizes that PQShield's
//! `nist-sigs-zoo` gave in July 2026. MAYO's identifiers are oqs-provider's experimental ones.

use super::{Family, SecurityLevel::Nist, Signature};

const MAYO: Signature = Signature::series(Family::Candidate, "MAYO round 2, nist-sigs-zoo");
const CROSS: Signature = Signature::series(Family::Candidate, "CROSS v2.2, nist-sigs-zoo; not in round 3");
const FAEST: Signature = Signature::series(Family::Candidate, "FAEST v2.0, nist-sigs-zoo");
const HAWK: Signature =
    Signature::series(Family::Candidate, "HAWK v1.1, nist-sigs-zoo; broken and withdrawn").attacked();
const LESS: Signature = Signature::series(Family::Candidate, "LESS v2.0, nist-sigs-zoo; not in round 3");
const MIRATH: Signature = Signature::series(Family::Candidate, "Mirath v2.1.0, nist-sigs-zoo; not in round 3");
const MQOM: Signature = Signature::series(Family::Candidate, "MQOM v2.1, nist-sigs-zoo").attacked();
const PERK: Signature = Signature::series(Family::Candidate, "PERK v2.2.0, nist-sigs-zoo; not in round 3");
const QR_UOV: Signature = Signature::series(Family::Candidate, "QR-UOV round 2, nist-sigs-zoo");
const RYDE: Signature = Signature::series(Family::Candidate, "RYDE v2.1.0, nist-sigs-zoo; not in round 3");
const SDITH: Signature = Signature::series(Family::Candidate, "SDitH v2.0, nist-sigs-zoo");
const SNOVA: Signature = Signature::series(Family::Candidate, "SNOVA v2.3, nist-sigs-zoo");
const SQISIGN: Signature = Signature::series(Family::Candidate, "SQIsign v2.0.1, nist-sigs-zoo");
const UOV: Signature = Signature::series(Family::Candidate, "UOV v2.0, nist-sigs-zoo");

pub(super) const CANDIDATES: &[Signature] = &[
    MAYO.set("MAYO-1", Nist(1), 1_420, 454).oid("1.3.9999.8.1.3").scheme(0xff32).attacked(),
    MAYO.set("MAYO-2", Nist(1), 4_912, 186).oid("1.3.9999.8.2.3").scheme(0xff33).attacked(),
    MAYO.set("MAYO-3", Nist(3), 2_986, 681).oid("1.3.9999.8.3.3").scheme(0xff34),
    MAYO.set("MAYO-5", Nist(5), 5_554, 964).oid("1.3.9999.8.5.3").scheme(0xff35),
    CROSS.set("CROSS-RSDP-1-fast", Nist(1), 77, 18_432).placeholder(1),
    CROSS.set("CROSS-RSDP-1-small", Nist(1), 77, 12_432).placeholder(2),
    CROSS.set("CROSS-RSDPG-1-fast", Nist(1), 54, 11_980).placeholder(3),
    CROSS.set("CROSS-RSDPG-1-small", Nist(1), 54, 8_960).placeholder(4),
    CROSS.set("CROSS-RSDP-3-fast", Nist(3), 115, 41_406).placeholder(5),
    CROSS.set("CROSS-RSDP-3-small", Nist(3), 115, 28_391).placeholder(6),
    CROSS.set("CROSS-RSDPG-3-fast", Nist(3), 83, 26_772).placeholder(7),
    CROSS.set("CROSS-RSDPG-3-small", Nist(3), 83, 20_452).placeholder(8),
    CROSS.set("CROSS-RSDP-5-fast", Nist(5), 153, 74_590).placeholder(9),
    CROSS.set("CROSS-RSDP-5-small", Nist(5), 153, 50_818).placeholder(10),
    CROSS.set("CROSS-RSDPG-5-fast", Nist(5), 106, 48_102).placeholder(11),
    CROSS.set("CROSS-RSDPG-5-small", Nist(5), 106, 36_454).placeholder(12),
    FAEST.set("FAEST-128s", Nist(1), 32, 4_506).placeholder(13),
    FAEST.set("FAEST-128f", Nist(1), 32, 5_924).placeholder(14),
    FAEST.set("FAEST-EM-128s", Nist(1), 32, 3_906).placeholder(15),
    FAEST.set("FAEST-EM-128f", Nist(1), 32, 5_060).placeholder(16),
    FAEST.set("FAEST-192s", Nist(3), 48, 11_260).placeholder(17),
    FAEST.set("FAEST-192f", Nist(3), 48, 14_948).placeholder(18),
    FAEST.set("FAEST-EM-192s", Nist(3), 48, 9_340).placeholder(19),
    FAEST.set("FAEST-EM-192f", Nist(3), 48, 12_380).placeholder(20),
    FAEST.set("FAEST-256s", Nist(5), 48, 20_696).placeholder(21),
    FAEST.set("FAEST-256f", Nist(5), 48, 26_548).placeholder(22),
    FAEST.set("FAEST-EM-256s", Nist(5), 64, 17_984).placeholder(23),
    FAEST.set("FAEST-EM-256f", Nist(5), 64, 23_476).placeholder(24),
    HAWK.set("HAWK-512", Nist(1), 1_024, 555).placeholder(25),
    HAWK.set("HAWK-1024", Nist(5), 2_440, 1_221).placeholder(26),
    LESS.set("LESS-252-192", Nist(1), 13_940, 2_625).placeholder(27),
    LESS.set("LESS-252-68", Nist(1), 41_788, 1_825).placeholder(28),
    LESS.set("LESS-252-45", Nist(1), 97_484, 1_329).placeholder(29),
    LESS.set("LESS-400-220", Nist(3), 35_074, 6_329).placeholder(30),
    LESS.set("LESS-400-102", Nist(3), 105_174, 4_131).placeholder(31),
    LESS.set("LESS-548-345", Nist(5), 65_793, 10_680).placeholder(32),
    LESS.set("LESS-548-137", Nist(5), 197_315, 7_436).placeholder(33),
    MIRATH.set("Mirath-1a-short", Nist(1), 73, 3_182).placeholder(34),
    MIRATH.set("Mirath-1a-fast", Nist(1), 73, 3_728).placeholder(35),
    MIRATH.set("Mirath-3a-short", Nist(3), 107, 7_456).placeholder(36),
    MIRATH.set("Mirath-3a-fast", Nist(3), 107, 8_548).placeholder(37),
    MIRATH.set("Mirath-5a-short", Nist(5), 147, 13_091).placeholder(38),
    MIRATH.set("Mirath-5a-fast", Nist(5), 147, 15_440).placeholder(39),
    MQOM.set("MQOM-L1-gf16-short-5r", Nist(1), 60, 2_916).placeholder(40),
    MQOM.set("MQOM-L1-gf16-fast-5r", Nist(1), 60, 3_280).placeholder(41),
    MQOM.set("MQOM-L3-gf16-short-5r", Nist(3), 90, 6_496).placeholder(42),
    MQOM.set("MQOM-L3-gf16-fast-5r", Nist(3), 90, 7_738).placeholder(43),
    MQOM.set("MQOM-L5-gf16-short-5r", Nist(5), 122, 12_014).placeholder(44),
    MQOM.set("MQOM-L5-gf16-fast-5r", Nist(5), 122, 13_772).placeholder(45),
    PERK.set("PERK-1-short", Nist(1), 104, 3_473).placeholder(46),
    PERK.set("PERK-1-fast", Nist(1), 104, 4_312).placeholder(47),
    PERK.set("PERK-3-short", Nist(3), 151, 8_311).placeholder(48),
    PERK.set("PERK-3-fast", Nist(3), 151, 10_423).placeholder(49),
    PERK.set("PERK-5-short", Nist(5), 195, 14_830).placeholder(50),
    PERK.set("PERK-5-fast", Nist(5), 195, 18_216).placeholder(51),
    QR_UOV.set("QR-UOV-I", Nist(1), 24_255, 200).placeholder(52),
    QR_UOV.set("QR-UOV-III", Nist(3), 71_891, 292).placeholder(53),
    QR_UOV.set("QR-UOV-V", Nist(5), 173_676, 392).placeholder(54),
    RYDE.set("RYDE-1-short", Nist(1), 69, 3_115).placeholder(55),
    RYDE.set("RYDE-1-fast", Nist(1), 69, 3_597).placeholder(56),
    RYDE.set("RYDE-3-short", Nist(3), 101, 7_064).placeholder(57),
    RYDE.set("RYDE-3-fast", Nist(3), 101, 8_264).placeholder(58),
    RYDE.set("RYDE-5-short", Nist(5), 132, 12_607).placeholder(59),
    RYDE.set("RYDE-5-fast", Nist(5), 132, 14_779).placeholder(60),
    SDITH.set("SDitH-L1-gf2-short", Nist(1), 70, 3_705).placeholder(61),
    SDITH.set("SDitH-L1-gf2-fast", Nist(1), 70, 4_484).placeholder(62),
    SDITH.set("SDitH-L3-gf2-short", Nist(3), 98, 7_964).placeholder(63),
    SDITH.set("SDitH-L3-gf2-fast", Nist(3), 98, 9_916).placeholder(64),
    SDITH.set("SDitH-L5-gf2-short", Nist(5), 132, 14_121).placeholder(65),
    SDITH.set("SDitH-L5-gf2-fast", Nist(5), 132, 17_540).placeholder(66),
    SNOVA.set("SNOVA-24-5-16-4", Nist(1), 1_016, 248).placeholder(67).attacked(),
    SNOVA.set("SNOVA-28-5-19-4", Nist(1), 576, 298).placeholder(68),
    SNOVA.set("SNOVA-48-17-16-2", Nist(1), 9_842, 146).placeholder(69),
    SNOVA.set("SNOVA-48-16-19-2", Nist(1), 4_522, 153).placeholder(70),
    SNOVA.set("SNOVA-28-4-16-4x5", Nist(1), 656, 336).placeholder(71),
    SNOVA.set("SNOVA-28-4-19-4x5", Nist(1), 379, 358).placeholder(72),
    SNOVA.set("SNOVA-37-8-16-4", Nist(3), 4_112, 376).placeholder(73).attacked(),
    SNOVA.set("SNOVA-40-7-19-4", Nist(3), 1_532, 418).placeholder(74),
    SNOVA.set("SNOVA-72-25-16-2", Nist(3), 31_266, 210).placeholder(75),
    SNOVA.set("SNOVA-38-5-16-4x5", Nist(3), 1_416, 446).placeholder(76),
    SNOVA.set("SNOVA-38-5-19-4x5", Nist(3), 800, 475).placeholder(77),
    SNOVA.set("SNOVA-60-10-16-4", Nist(5), 8_016, 576).placeholder(78),
    SNOVA.set("SNOVA-50-9-19-4", Nist(5), 3_213, 520).placeholder(79),
    SNOVA.set("SNOVA-97-33-16-2", Nist(5), 71_890, 276).placeholder(80),
    SQISIGN.set("SQIsign-I", Nist(1), 65, 148).placeholder(81),
    SQISIGN.set("SQIsign-III", Nist(3), 97, 224).placeholder(82),
    SQISIGN.set("SQIsign-V", Nist(5), 129, 292).placeholder(83),
    UOV.set("UOV-Is-pkc", Nist(1), 66_576, 96).placeholder(84).attacked(),
    UOV.set("UOV-Ip-pkc", Nist(1), 43_576, 128).placeholder(85).attacked(),
    UOV.set("UOV-III-pkc", Nist(3), 189_232, 200).placeholder(86).attacked(),
    UOV.set("UOV-V-pkc", Nist(5), 446_992, 260).placeholder(87).attacked(),
];
