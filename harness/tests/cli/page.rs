//! `report.html`, in a browser.

use std::process::Command;

use serde_json::{Value, json};

use crate::report::{QUICK, campaign, refusing_with_hostile_text, text};
use crate::support::{COPIES, Ran, Sandbox, has_program};

/// What a user does and sees. `see` notes a value, and `settle` waits for the page's handlers.
const HELPERS: &str = r#"
    const seen = [], see = (...values) => seen.push(...values);
    const all = selector => [...document.querySelectorAll(selector)];
    const words = selector => document.querySelector(selector).textContent.trim();
    const ids = selector => all(selector).map(one => one.id);
    const settle = () => new Promise(resolve => setTimeout(resolve, 20));
    const visit = async hash => { location.hash = hash; await settle(); };
    const choose = (name, value) => {
        filters.elements[name].value = value;
        filters.elements[name].dispatchEvent(new Event("input", { bubbles: true }));
        return all(".finding:not([hidden])").length;
    };
    navigator.clipboard.writeText = async text => see(text);"#;

/// Opens the page of the campaign in `out` at `hash`, and gives what `script` saw.
fn browse(sandbox: &Sandbox, out: &str, hash: &str, script: &str) -> Vec<Value> {
    let user = format!(
        "<script>{HELPERS}\n(async () => {{ try {{ {script} }} catch (error) {{ see(`${{error}}`); }}
         document.body.dataset.seen = [...new TextEncoder().encode(JSON.stringify(seen))]; }})()</script>"
    );
    let page = format!("{out}/page.html");
    sandbox.write(&page, text(sandbox, &format!("{out}/report.html")) + &user);
    let mut chromium = Command::new("chromium");
    let is_root = Ran::of(Command::new("id").arg("-u")).text().trim() == "0";
    chromium.args(is_root.then_some("--no-sandbox"));
    chromium.args("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --virtual-time-budget=1500 --dump-dom".split(' '));
    chromium.arg(format!(
        "--user-data-dir={}",
        sandbox.path("profile").display()
    ));
    chromium.arg(format!("file://{}#{hash}", sandbox.path(page).display()));
    let ran = Ran::of(&mut chromium).exits(0);
    let (_, rest) = ran
        .text()
        .split_once("<body data-seen=\"")
        .expect("the script ran");
    let bytes = rest.split('"').next().unwrap().split(',');
    serde_json::from_slice(&Vec::from_iter(bytes.map(|it| it.parse().unwrap()))).unwrap()
}

/// A script's body that does one thing or the other, by the length of the module.
fn by_length(even: &str, odd: &str) -> String {
    format!("if [ $(($(wc -c <\"$1\") / 4 % 2)) = 0 ]; then {even}; else {odd}; fi")
}

#[test]
fn foreign_text_stays_text_and_the_copied_command_works_from_anywhere() {
    if !has_program("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    refusing_with_hostile_text(&sandbox);
    let script = r##"
        see(document.title, all("img, .what *").length, all("svg.graph").length, all(".legend").length);
        see(choose("q", "EVERYONE bad"), words("#shown"), location.hash);
        for (const button of all(".finding:not([hidden]) button")) button.click();"##;
    let seen = browse(&sandbox, "out", "", script);
    let expected = json!([
        "spvtrip: 2 new findings",
        0,
        2,
        2,
        1,
        "1 of 2",
        "#?q=EVERYONE+bad"
    ]);
    assert_eq!(json!(seen[..7]), expected);
    let [draft, command] = [7, 8].map(|it| seen[it].as_str().unwrap());
    assert!(draft.starts_with("# Translation refuses"), "{draft}");
    let mut shell = Command::new("sh");
    shell
        .args(["-c", command])
        .current_dir("/")
        .env("TMPDIR", sandbox.path(""));
    Ran::of(&mut shell).exits(1).complains("error: bad <img");
    assert!(!sandbox.path("pwned").exists());
}

#[test]
fn known_joined_and_driver_findings_of_several_targets_are_reached_by_their_addresses() {
    if !has_program("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    let tool = sandbox.script_target(
        "tool",
        &by_length("kill -SEGV $$", "echo 'error: no' >&2; exit 1"),
    );
    let others = "--target cmd:false --target 'cmd:env false'";
    sandbox
        .spvtrip(&format!(
            "run --target '{tool}' {others} --cases 8 {QUICK} --out out"
        ))
        .exits(1);
    sandbox
        .spvtrip(&format!(
            "run --target '{tool}' --cases 8 {QUICK} --out earlier"
        ))
        .exits(1);
    let mut record: Value = serde_json::from_slice(&sandbox.read("out/campaign.json")).unwrap();
    let mut known = Vec::new();
    for group in record["groups"].as_array_mut().unwrap() {
        let is_driver = group["target"] == "cmd:env false";
        group["is_driver_fault"] = is_driver.into();
        group["findings"][0]["is_driver_fault"] = is_driver.into();
        if group["target"] == tool {
            group["findings"][0]["known"] = "old-fault".into();
            known.push(group["findings"][0]["id"].clone());
        }
    }
    assert_eq!(known.len(), 2);
    sandbox.write("out/campaign.json", record.to_string());
    let summary = sandbox
        .spvtrip("report out --baseline earlier --json")
        .exits(0)
        .json();
    let bucket = (summary["findings"].as_array().unwrap().iter())
        .find(|it| it["known"] == true)
        .unwrap();
    let (id, joined) = (&bucket["id"], bucket["joined"][0]["id"].as_str().unwrap());
    let script = r##"
        see(ids(".finding[open]"), words(".headline"), words("#health b"), all("#verdict .tag").map(it => it.textContent));
        see(all(".finding .target").map(it => it.textContent), all("#driver-faults .finding").length);
        see(choose("status", "known"), location.hash, choose("status", "tonight"), location.hash);
        document.querySelector(".finding:not([hidden]) .what").click();
        await settle();
        see(location.hash.replace(/^#cmd-rejected-\w+/, "ID"));
        await visit("#?target=cmd%3Aenv+false");
        see(filters.elements.status.value, words("#shown"), all(".finding:not([hidden])").length);"##;
    let expected = json!([
        [id],
        "1 new finding",
        "The run was healthy.",
        ["0 regressions", "1 rejected", "1 known", "1 driver fault"],
        ["cmd:false", tool, "cmd:env false"],
        1,
        1,
        format!("#{joined}?status=known"),
        1,
        "#?status=tonight",
        "ID?status=tonight",
        "",
        "0 of 2",
        1,
    ]);
    assert_eq!(json!(browse(&sandbox, "out", joined, script)), expected);
}

#[test]
fn beside_a_base_every_report_leads_with_regressions_and_lists_the_rest_apart() {
    if !has_program("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    let by_third = |actions: [&str; 3]| {
        let [a, b, c] = actions;
        format!("case $(($(wc -c <\"$1\") / 4 % 3)) in 0) {a} ;; 1) {b} ;; 2) {c} ;; esac")
    };
    let refuse = |why: &str| format!("echo 'error: {why}' >&2; exit 1");
    let base = sandbox.script_target(
        "base",
        &by_third([COPIES, &refuse("old"), &refuse("mended")]),
    );
    let head = sandbox.script_target(
        "head",
        &by_third([&refuse("fresh"), &refuse("old"), COPIES]),
    );
    sandbox
        .spvtrip(&format!(
            "run --target '{head}' --against '{base}' --cases 24 {QUICK} --out out"
        ))
        .exits(1);
    let script = r##"
        see(words(".headline"), all(".finding[open] .what").map(it => it.textContent));
        see(all("#against + .panel details").map(it => it.querySelector("td + td").textContent.split(": ")[1]));"##;
    let expected = json!([
        format!("1 regression against {base}"),
        ["Translation refuses a valid module: fresh"],
        ["old", "mended"],
    ]);
    assert_eq!(json!(browse(&sandbox, "out", "", script)), expected);
    let summary = text(&sandbox, "out/summary.md");
    let places = [
        "### Regressions",
        "| Executed |",
        "Inherited from",
        "Repaired since",
    ]
    .map(|it| summary.find(it).expect(it));
    assert!(places.is_sorted(), "{summary}");
    let junit = text(&sandbox, "out/junit.xml");
    for words in [
        "A regression: ",
        "Inherited in ",
        "Repaired in ",
        " executed",
        "Steering changed",
    ] {
        assert!(junit.contains(words), "{junit}");
    }
}

#[test]
fn a_run_that_judged_too_little_is_not_called_healthy() {
    let sandbox = Sandbox::new();
    sandbox.script_target("shy", "echo 'error: unsupported' >&2; exit 1");
    campaign(&sandbox, "out", "exit 1", "--target 'cmd:sh shy'");
    let page = text(&sandbox, "out/report.html");
    assert!(page.contains("The run was not healthy") && page.contains("0 of 2 cases were judged"));
    assert!(!page.contains("The run was healthy"));
}
