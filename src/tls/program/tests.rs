//! The catalogue, and files of a user's own. tests/it/programs.rs holds the programs against captures.

use super::*;
use crate::model::network::Transport;

fn own(text: &str) -> std::result::Result<Catalogue, String> {
    let file = format!("programs_version = 1\n{text}");
    Catalogue::built_in().clone().with(file.as_bytes()).map_err(|error| error.to_string())
}

#[test]
fn every_built_in_program_and_stack_is_found() {
    let catalogue = Catalogue::built_in();
    for description in catalogue.descriptions() {
        assert_eq!(catalogue.fault_of(description), Ok(()), "{}", description.spelling());
        assert_eq!(catalogue.find(&description.spelling()).map(|it| it.notes), Ok(Vec::new()));
    }
    for platform in catalogue.platforms() {
        for name in platform.packages.keys() {
            assert!(catalogue.find(&format!("{name}@{}", platform.name)).is_ok(), "{name}@{}", platform.name);
        }
    }
    assert!(catalogue.stacks().all(|stack| catalogue.find(&stack.name).unwrap().behaviour(None).stack == *stack));
    assert_eq!(Program::generic().to_string(), "OpenSSL 3.6 with every algorithm");
    let default = |transport| Side::BOTH.map(|side| Program::default_for(transport, side).name.as_str());
    assert_eq!(
        [default(Transport::Tcp), default(Transport::EapTls)],
        [["openssl"; 2], ["wpa-supplicant", "freeradius"]]
    );
}

#[test]
fn a_version_finds_the_description_that_holds_for_it() {
    let found = |spelling| Catalogue::built_in().find(spelling).map(|it| (it.to_string(), it.notes.join(" ")));
    assert_eq!(found("Go"), Ok(("Go 1.27".into(), String::new())));
    assert_eq!(found("go@1.26.3"), Ok(("Go 1.26".into(), String::new())));
    assert_eq!(found("chrome@140"), Ok(("Chrome 142".into(), String::new())));
    assert!(found("go@1.2").unwrap().1.contains("older than any that is known, so 1.20"));
    assert_eq!(found("nginx@debian12").unwrap().0, "nginx 1.22 on OpenSSL 3.0 (Debian 12)");
    assert!(found("chrome@999").unwrap().1.contains("newer than any that is known, so 156"));
    assert_eq!(found("nginx+openssl@3.0.2").unwrap().0, "nginx 1.31 on OpenSSL 3.0");
    for (spelling, cause) in [
        ("ngnix", "nearest: nginx"),
        ("go@latest", "is no version"),
        ("nginx+caddy", "no TLS library"),
        ("go+openssl", "linked to no other library"),
    ] {
        assert!(found(spelling).unwrap_err().contains(cause), "{spelling}");
    }
}

#[test]
fn a_users_program_builds_on_a_known_one() {
    let text = "[[program]]\nname = 'meter'\nversion = '2'\nroles = ['client']\nlike = 'mbedtls@4.1'\n\
                [[program.facts]]\nsource = 'ours'\ngroups = '*P-256'";
    let meter = own(text).unwrap().find("meter").unwrap();
    assert_eq!(meter.behaviour(None).groups, GroupList::only(0x0017));
    assert_eq!(meter.behaviour(None).limits[0].owner, "meter 2");
}

#[test]
fn a_fault_in_a_file_gets_its_line() {
    let head = "[[program]]\nname = 'x'\nversion = '1'\nroles = ['client']\n";
    let facts = "like = 'go'\n[[program.facts]]\nsource = 's'\n";
    for (rest, expected) in [
        (String::new(), "line 2: it has no `cipher_suites`"),
        ("like = 'x'".into(), "line 2: x@1 is like itself"),
        ("like = 'og'".into(), "line 2: no program is named `og`"),
        (format!("{facts}group = 'X25519'"), "line 9: unknown field `group`"),
        (format!("{facts}groups = 'X25518'"), "line 9: no key exchange group"),
        (format!("{facts}stack = 'nginx'"), "line 2: nginx has no `[program.stack]`"),
        (format!("{facts}recipes.reboot.setting = 'now'"), "line 9: expected one of chain_file"),
        ("like = 'go'\n[program.stack]\nframing.fragment_bytes = 0".into(), "line 8: a record holds from 64 B"),
        (format!("{facts}verifies = ['RSB']"), "line 9: no signature algorithm"),
    ] {
        let error = own(&format!("{head}{rest}")).err().unwrap();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn a_record_with_its_padding_must_fit_the_limit() {
    let with = |padding: u32| {
        own(&format!(
            "[[program]]\nname = 'a'\nversion = '1'\nroles = []\n\
             [program.stack]\nsource = ''\nrequest_extensions = []\ntls12 = {{}}\n\
             tickets = {{ format = 'go', count = 0, nonce_bytes = 0 }}\n[program.stack.framing]\nhellos = 'each-record'\n\
             handshake = 'each-record'\ntraffic = 'each-record'\nfragment_bytes = 16000\npadding_bytes = {padding}"
        ))
    };
    assert!(with(384).is_ok());
    assert!(with(385).unwrap_err().contains("exceed 16,384 B together"));
}
