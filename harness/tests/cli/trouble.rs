//! What the machine does to a tool is never a finding.

use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::support::{COPIES, LOOP, Ran, Sandbox};

fn check(sandbox: &Sandbox, body: &str) -> std::process::Command {
    sandbox.write("loop.spvasm", LOOP);
    let target = sandbox.script_target("tool", body);
    sandbox.command(&format!(
        "check loop.spvasm --target '{target}' --gpu off --timeout 1s"
    ))
}

#[test]
fn a_full_disk_is_an_error() {
    let ran = Ran::of(check(&Sandbox::new(), r#"cp "$1" /dev/full"#).env("LC_ALL", "C"));
    ran.exits(2).complains("No space left on device");
}

#[test]
fn a_tool_that_is_missing_for_a_moment_is_tried_again() {
    let once = format!("mkdir away 2>/dev/null && exec ./being-linked\n{COPIES}");
    Ran::of(&mut check(&Sandbox::new(), &once)).exits(0);
}

#[test]
fn a_tool_that_stays_missing_is_an_error() {
    let ran = Ran::of(&mut check(&Sandbox::new(), "exec ./never-built"));
    ran.exits(2).complains("cannot start");
}

#[test]
fn time_spent_suspended_is_no_hang() {
    let sandbox = Sandbox::new();
    let waits = format!("touch started; until [ -e resumed ]; do sleep 0.05; done\n{COPIES}");
    let mut command = check(&sandbox, &waits);
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !sandbox.path("started").exists() {
        sleep(Duration::from_millis(10));
    }
    let pid = Pid::from_raw(child.id() as i32);
    kill(pid, Signal::SIGSTOP).unwrap();
    sleep(Duration::from_secs(2));
    kill(pid, Signal::SIGCONT).unwrap();
    sleep(Duration::from_millis(100));
    sandbox.write("resumed", "");
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

#[test]
fn a_hang_names_its_limit_and_the_flag() {
    let ran = Ran::of(&mut check(&Sandbox::new(), "exec sleep 60")).exits(1);
    assert!(
        ran.text().contains("within 1s; --timeout"),
        "{}",
        ran.text()
    );
}

#[test]
fn a_crash_in_one_launch_of_three_is_recorded_as_that() {
    let sandbox = Sandbox::new();
    let moody =
        format!("echo >>count; [ $(($(wc -l <count) % 3)) = 0 ] && kill -SEGV $$\n{COPIES}");
    let target = sandbox.script_target("tool", &moody);
    let flags = "--seed 1 --cases 3 --jobs 1 --no-reduce --gpu off --out out";
    sandbox
        .spvtrip(&format!("run --target '{target}' {flags}"))
        .exits(1);
    let record: Value = serde_json::from_slice(&sandbox.read("out/campaign.json")).unwrap();
    let reruns = &record["groups"][0]["findings"][0]["reruns"];
    assert_eq!(
        (&reruns["failed"], &reruns["total"]),
        (&3.into(), &10.into())
    );
}
