//! What a campaign says while it runs.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{COPIES, Sandbox};

#[test]
fn a_campaign_speaks_while_it_probes() {
    let sandbox = Sandbox::new();
    let target = sandbox.script_target("slow", &format!("sleep 1\n{COPIES}"));
    let mut command = sandbox.command(&format!(
        "run --target '{target}' --cases 100 --gpu off --jobs 1 --out out"
    ));
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    let first = lines.find(|line| line.as_ref().unwrap().contains(" s: "));
    child.kill().unwrap();
    child.wait().unwrap();
    let first = first.unwrap().unwrap();
    assert!(first.contains(" s: preparing, "), "{first}");
}
