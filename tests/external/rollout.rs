//! A plan carried out on real programs, with the very settings that it prints.

use std::{fs, path::PathBuf};

use libtest_mimic::Trial;
use serde_json::Value;

use crate::{
    catalogue::SCRIPT,
    common::json,
    namespace::{self, Folder},
    needs::{self, test},
};

/// `rollout/estate.sh` runs these.
const ESTATE: &str = r#"estate_version = 1
service = [
    { name = "web", program = "nginx@1.22+openssl@3.0", chain = "old-chain.pem" },
    { name = "api", program = "python@3.11+openssl@3.0", chain = "old-chain.pem" },
    { name = "desk", program = "curl@7.88+openssl@3.0" },
    { name = "batch", program = "python@3.11+openssl@3.0", chain = "old-chain.pem" },
    { name = "ledger", program = "jdk@17", fixed = true },
]
link = [
    { from = "desk", to = "web" },
    { from = "ledger", to = "web" },
    { from = "ledger", to = "api" },
    { from = "web", to = "api", mutual = true },
    { from = "batch", to = "web", mutual = true },
]"#;

pub fn tests() -> Vec<Trial> {
    let programs = needs::catalogue(&["nginx@1.22", "python@3.11", "curl@7.88", "jdk@17"]);
    let need = namespace::need().and(needs::openssl()).and(programs);
    vec![test("rollout::every_link_connects_after_every_action_and_not_with_two_steps_swapped", &need, a_plan)]
}

/// What makes `action` so for `rollout/estate.sh`.
fn carried_out(action: &Value) -> String {
    let settings = action["settings"].as_array().unwrap().iter().map(|it| it["setting"].as_str().unwrap());
    let (title, settings) = (action["title"].as_str().unwrap(), settings.collect::<Vec<_>>().join("\n"));
    let part = match action["action"].as_str().unwrap() {
        "upgrade" if ESTATE.contains(&action["program"].as_str().unwrap().replace("@3.5", "@3.0")) => "upgraded",
        "configure" if title.ends_with("as a client") => "client-settings",
        "configure" => "server-settings",
        "trust-root" | "remove-root" => "roots",
        "replace-chain" if title.contains("client chain") => "client-chain",
        "add-chain" | "replace-chain" => "chain",
        _ => panic!("{title} cannot be carried out here"),
    };
    format!("cat > {}.{part} <<'END'\n{settings}\nEND\ntry_links\n", action["service"].as_str().unwrap())
}

fn a_plan(cache: PathBuf) {
    let folder = Folder::with_chains(&[]);
    folder.run(
        "for pki in old:p256 new:ml-dsa-65; do
            name=${pki%:*}; certflight build --alg ${pki#*:} --name localhost --organization $name --out $name
            cp $name/chain.pem $name-chain.pem; cp $name/leaf.key $name.key; cp $name/root.pem $name-root.pem
        done; cat old-root.pem new-root.pem > both-roots.pem",
    );
    fs::write(folder.path("estate.toml"), ESTATE).unwrap();
    let plan = json(&["rollout", &folder.path("estate.toml"), "--to", "ml-dsa-65"]);
    let actions = |step: &Value| step["actions"].as_array().unwrap().iter().map(carried_out).collect::<String>();
    let steps = Vec::from_iter(plan["steps"].as_array().unwrap().iter().map(actions));
    let run = |steps: &[String]| {
        let start =
            format!("export XDG_CACHE_HOME={cache:?}; catalogue={SCRIPT:?}; source \"$TESTS/rollout/estate.sh\"");
        folder.run(&format!("{start}\ntry_links\n{}", steps.concat()))
    };

    let tried = run(&steps);
    assert_eq!(tried.lines().count(), 1 + steps.concat().matches("try_links").count());
    assert!(tried.lines().all(|line| line == "ok ok ok ok ok "), "{tried}");
    // The clients end up with only the new root, so they are given the new chains.
    assert_eq!(fs::read_to_string(folder.path("desk.roots")).unwrap().trim(), "curl --cacert new-root.pem");
    let swapped = run(&[steps[1].clone(), steps[0].clone()]);
    assert!(swapped.contains("fails") && swapped.ends_with("ok ok ok ok ok \n"), "{swapped}");
}
