//! Signals, kills, full disks and folders in use.

use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStderr, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

use crate::support::{Ran, Sandbox};

/// Refuses three modules in four, with one of twelve messages that the module's checksum picks.
const MOODY: &str = r#"sum=$(cksum <"$1"); n=$((${sum%% *} % 16))
[ $n -ge 12 ] || { echo "error: fault $(echo $n | tr 0-9 a-j)" >&2; exit 1; }
cp "$1" "$2""#;

struct Running {
    child: Child,
    log: Lines<BufReader<ChildStderr>>,
}

impl Running {
    /// Its temporary files go to `tmp`, which marks its processes too.
    fn start(sandbox: &Sandbox, line: &str) -> Self {
        fs::create_dir_all(sandbox.path("tmp")).unwrap();
        let mut command = sandbox.command(line);
        let mut child = command
            .env("TMPDIR", sandbox.path("tmp"))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            log: BufReader::new(child.stderr.take().unwrap()).lines(),
            child,
        }
    }

    fn wait_for(&mut self, words: &str) {
        assert!(
            self.log.any(|line| line.unwrap().contains(words)),
            "the run ended before `{words}`"
        );
    }

    /// The rest of what it printed.
    fn end_with(self, signal: Signal) -> Ran {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
        let stderr = self.log.map(|line| line.unwrap() + "\n").collect();
        let output = self.child.wait_with_output().unwrap();
        Ran {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr,
        }
    }
}

fn eventually(what: &str, condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "never happened: {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn assert_nothing_outlives(sandbox: &Sandbox) {
    let mark = format!("TMPDIR={}", sandbox.path("tmp").display());
    let is_ours = |process: fs::DirEntry| {
        String::from_utf8_lossy(&fs::read(process.path().join("environ")).unwrap_or_default())
            .contains(&mark)
    };
    eventually("every process ends", || {
        !fs::read_dir("/proc").unwrap().flatten().any(is_ours)
    });
    assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);
}

fn announced(log: &str) -> impl Iterator<Item = String> {
    let lines = log.lines().filter(|line| line.starts_with("new finding"));
    lines.filter_map(|line| Some(line.rsplit_once('(')?.1.strip_suffix(')')?.to_owned()))
}

#[test]
fn ctrl_c_and_sigterm_end_with_a_full_report() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let sandbox = Sandbox::new();
        let target = sandbox.script_target("moody", MOODY);
        let mut running = Running::start(
            &sandbox,
            &format!(
                "run --target builtin --target '{target}' --seed 1 --cases 99 --size 60 --gpu off --out o --json"
            ),
        );
        running.wait_for("new finding");
        let summary = running.end_with(signal).exits(1).json();
        assert_eq!(summary["finished"], false);
        assert_ne!(summary["findings"], serde_json::json!([]));
        assert!(sandbox.path("o/report.html").exists());
        assert_nothing_outlives(&sandbox);
    }
}

#[test]
fn a_kill_takes_hung_targets_and_temporary_files_with_it() {
    let sandbox = Sandbox::new();
    let target = sandbox.script_target("stuck", "sleep 900 & touch started; wait");
    let running = Running::start(
        &sandbox,
        &format!(
            "run --target builtin --target '{target}' --cases 9 --timeout 15m --gpu off --out o"
        ),
    );
    eventually("the target starts", || sandbox.path("started").exists());
    running.end_with(Signal::SIGKILL);
    assert_nothing_outlives(&sandbox);
}

#[test]
fn kills_at_random_moments_lose_no_finding() {
    let sandbox = Sandbox::new();
    let target = sandbox.script_target("moody", MOODY);
    let run = format!(
        "run --target '{target}' --seed 2 --cases 60 --size 60 --no-reduce --gpu off --json"
    );
    let mut random = SplitMix64::seed_from_u64(1);
    let mut reproducers = Vec::new();
    for _ in 0..10 {
        let mut running = Running::start(&sandbox, &format!("{run} --out o"));
        let mut log: String = running
            .log
            .by_ref()
            .skip_while(|line| !line.as_ref().unwrap().contains("replaying known issues"))
            .take(1 + random.next_u32() as usize % 3)
            .map(|line| line.unwrap() + "\n")
            .collect();
        std::thread::sleep(Duration::from_micros(random.next_u64() % 30_000));
        log += &running.end_with(Signal::SIGKILL).stderr;
        reproducers.extend(announced(&log));
        for reproducer in &reproducers {
            sandbox
                .spvtrip(&format!("check {reproducer} --target '{target}' --gpu off"))
                .exits(1);
        }
    }
    assert!(!reproducers.is_empty());
    let outline = |out: &str| -> Vec<String> {
        let summary = sandbox
            .spvtrip(&format!("{run} --out {out}"))
            .exits(1)
            .json();
        let findings = summary["findings"].as_array().unwrap().iter();
        findings
            .map(|finding| format!("{} {}", finding["reproducer"], finding["hits"]))
            .collect()
    };
    let resumed = outline("o");
    assert_eq!(resumed, outline("undisturbed"));
    assert!(
        reproducers
            .iter()
            .all(|path| resumed.iter().any(|finding| finding.contains(&path[2..])))
    );
    assert_nothing_outlives(&sandbox);
}

/// A limit on the size of files fails writes just as a full disk does, and needs no privilege.
#[test]
fn a_full_disk_leaves_what_was_announced_and_the_run_carries_on() {
    let sandbox = Sandbox::new();
    let target = sandbox.script_target("moody", MOODY);
    let run = format!(
        "run --target '{target}' --seed 2 --cases 60 --size 60 --no-reduce --gpu off --out o --json"
    );
    let mut limited = std::process::Command::new("sh");
    limited.args([
        "-c",
        &format!("trap '' XFSZ; ulimit -f 60; exec \"$0\" {run}"),
        env!("CARGO_BIN_EXE_spvtrip"),
    ]);
    let ran = Ran::of(limited.current_dir(sandbox.path("")))
        .exits(2)
        .complains("File too large");
    for reproducer in announced(&ran.complains("new finding").stderr) {
        sandbox
            .spvtrip(&format!("check {reproducer} --target '{target}' --gpu off"))
            .exits(1);
    }
    assert_eq!(sandbox.spvtrip(&run).exits(1).json()["cases"], 60);
}

#[test]
fn a_folder_that_is_busy_or_holds_something_else_is_refused() {
    let sandbox = Sandbox::new();
    let run = "run --target builtin --seed 1 --gpu off";
    let mut first = Running::start(&sandbox, &format!("{run} --time 10m --jobs 1 --out o"));
    first.wait_for("seed 1");
    sandbox
        .spvtrip(&format!("{run} --cases 1 --out o"))
        .exits(2)
        .complains("another spvtrip");
    first.end_with(Signal::SIGTERM);
    let before = sandbox.read("o/campaign.json");
    sandbox
        .spvtrip("run --target builtin --seed 2 --cases 1 --gpu off --out o")
        .exits(2)
        .complains("different campaign (seed");
    assert_eq!(sandbox.read("o/campaign.json"), before);

    for (folder, file) in [("notes", "report.html"), ("adverts", "campaign.json")] {
        sandbox.write(&format!("{folder}/{file}"), "{}");
        sandbox
            .spvtrip(&format!("{run} --cases 1 --out {folder}"))
            .exits(2)
            .complains("spvtrip campaign");
        assert_eq!(fs::read_dir(sandbox.path(folder)).unwrap().count(), 1);
        assert_eq!(sandbox.read(&format!("{folder}/{file}")), b"{}");
    }
}
