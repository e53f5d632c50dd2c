//! The supervisor, as `ringway attach` uses it.

use std::io::{Read, Write};
use std::{fs, thread, time::Duration};

use rustix::process::{Pid, Signal, kill_process};

use super::attach::{Far, noise};
use super::network::{await_up, ip, state_of};
use crate::harness::{Folder, Running, wait_until};

/// The process id of the latest driver that came up.
fn driver_of(running: &Running<'_>) -> u32 {
    let stderr = running.stderr();
    let line = stderr.lines().rfind(|line| line.contains(" is running")).unwrap();
    line.split(' ').nth(1).unwrap().parse().unwrap()
}

pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

fn is_in_state(pid: u32, state: &str) -> Option<bool> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(status.contains(&format!("State:\t{state}")))
}

fn stop(pid: u32) {
    signal(pid, Signal::STOP);
    wait_until("a process to stop", || is_in_state(pid, "T") == Some(true));
}

fn serve<'a>(folder: &'a Folder, options: &str) -> Running<'a> {
    let mut server = folder.start(&format!("sim --socket nic.sock {options}"));
    server.wait_for("nic.sock: listening");
    server
}

fn attach<'a>(folder: &'a Folder, socket: &std::path::Path, flags: &str) -> Running<'a> {
    let mut running =
        folder.start(&format!("attach vfio-user:{} --json {flags}", socket.display()));
    running.wait_for("is running");
    running
}

#[test]
fn a_connection_the_interface_and_the_totals_outlive_crashes_and_a_hang() {
    isolate!();
    let [cards, here, there] = [(); 3].map(|()| Folder::new());
    let _server = serve(&cards, "--cable far.sock");
    let mut running = attach(&here, &cards.path("nic.sock"), "--tap card --patience 2s");
    let _other = attach(&there, &cards.path("far.sock"), "--tap other --patience 5m");
    let far = Far::with("other");
    ip("link set card address 02:00:00:00:00:77");
    ip("address add 10.0.0.1/24 dev card");
    ip("route add 10.9.0.0/16 via 10.0.0.2");
    await_up("card");
    let [mut near, mut far] = far.connect("10.0.0.2");
    let look = || {
        let statistics = ip("-json -stats -stats link show dev card");
        let statistics: serde_json::Value = serde_json::from_slice(&statistics).unwrap();
        let flaps = statistics[0]["stats64"]["tx"]["carrier_changes"].as_u64().unwrap();
        (state_of("card"), ip("route"), ip("-4 address"), flaps)
    };
    let (before, sent) = (look(), noise(10_000));

    let blows = [
        (Signal::KILL, "killed by SIGKILL"),
        (Signal::ABORT, "killed by SIGABRT"),
        (Signal::STOP, "hung"),
    ];
    for (blow, verdict) in blows {
        let victim = driver_of(&running);
        signal(victim, blow);
        near.write_all(&sent).unwrap();
        running.wait_for(verdict);
        wait_until("another driver", || driver_of(&running) != victim);
        assert_eq!(is_in_state(victim, ""), None);
        let mut found = vec![0; sent.len()];
        far.read_exact(&mut found).unwrap();
        assert!(found == sent);
        // A report follows a heartbeat, which brings the count of those bytes.
        let reports = running.stderr().matches("port 0  rx").count();
        wait_until("a report", || running.stderr().matches("port 0  rx").count() > reports);
    }
    assert_eq!(look(), before);
    running.signal(Signal::TERM);
    let outcome = running.ends_with(0);
    assert!(outcome.says("restart 3 took").json()["restarts"].as_u64() >= Some(3));
    assert!(outcome.count(0, "tx_bytes") > 2 * sent.len());
}

#[test]
fn a_stall_of_both_is_no_hang_and_the_driver_dies_with_its_supervisor() {
    isolate!();
    let folder = Folder::new();
    let mut running = folder.start("attach sim --tap card --patience 3s");
    running.wait_for("is running");
    let (supervisor, driver) = (running.child.id(), driver_of(&running));
    [supervisor, driver].into_iter().for_each(stop);
    thread::sleep(Duration::from_millis(3200));
    signal(supervisor, Signal::CONT);
    thread::sleep(Duration::from_millis(100));
    signal(driver, Signal::CONT);
    running.wait_for("port 0  rx");
    assert!(!running.stderr().contains("is lost"));

    stop(driver);
    running.signal(Signal::KILL);
    wait_until("the driver to end", || is_in_state(driver, "Z") != Some(false));
}

#[test]
fn a_driver_that_never_comes_up_is_not_tried_again() {
    isolate!();
    let folder = Folder::new();
    for (port, status, words) in
        [("sim:nonsense", 2, "nonsense"), ("vfio-user:no.sock", 1, "no.sock")]
    {
        let outcome = folder.run(&format!("attach {port} --tap card --json"), status);
        assert_eq!(outcome.says(words).stderr.matches("error: ").count(), 1);
        assert!(!outcome.stderr.contains("restart") && outcome.stdout.is_empty());
    }
}

#[test]
fn it_gives_up_on_a_card_that_stays_away() {
    isolate!();
    let [card, folder] = [(); 2].map(|()| Folder::new());
    let server = serve(&card, "");
    let running = attach(&folder, &card.path("nic.sock"), "--tap card");
    drop(server);
    let outcome = running.ends_with(1);
    outcome.says("restarting in 800ms").says("8 drivers in a row failed").says("nic.sock");
    assert_eq!(outcome.json()["restarts"], 0);
}
