//! `--cores`. The library's tests have many workers; these have as many as there are cores, up to two.

use std::fs;

use ringway_linux::cores::allowed;
use rustix::process::Signal;

use crate::harness::*;

const NETWORKS: &str = "--inside 198.18.0.254/16 --outside 192.0.2.2/24 --gateway 192.0.2.1";

fn cores() -> Vec<String> {
    allowed().unwrap().iter().take(2).map(usize::to_string).collect()
}

#[test]
fn every_function_counts_exactly_and_accounts_for_every_frame() {
    let (folder, cores) = (Folder::new(), cores().join(","));
    for command in [
        "forward",
        "bridge",
        "firewall",
        "police --rate 1mbit --burst 3000",
        &format!("nat {NETWORKS} --neighbor 192.0.2.1=02:00:00:00:00:09"),
        "balance --vip 198.19.0.1 --backend 10.0.0.2=02:00:00:00:00:09",
        "route --address 0=198.18.0.254/16 --address 1=198.19.0.254/16 \
         --neighbor 198.19.0.1=02:00:00:00:00:09",
    ] {
        for engine in ["pool", "ring"] {
            let ports = "sim:gen,mac=02:00:00:00:00:01 sim";
            let line =
                format!("{command} {ports} --cores {cores} --engine {engine} --count 3001 --json");
            let outcome = folder.run(&line, 0);
            let drops = outcome.port(0)["drops"].take();
            let dropped: u64 =
                drops.as_object().unwrap().values().map(|it| it.as_u64().unwrap()).sum();
            assert_eq!(outcome.count(0, "rx_packets"), 3001, "{line}");
            assert_eq!(outcome.count(0, "forwarded") + dropped as usize, 3001, "{line}");
            assert!(outcome.count(1, "tx_packets") > 0, "{line}");
        }
    }
}

#[test]
fn there_is_a_thread_on_each_core_until_a_signal_stops_them() {
    for cores in [cores(), cores()[..1].to_vec()] {
        let folder = Folder::new();
        let running =
            folder.start(&format!("forward sim:gen sim --json --cores {}", cores.join(",")));
        wait_until("the pinned threads", || {
            let threads = fs::read_dir(format!("/proc/{}/task", running.child.id())).unwrap();
            let status =
                |thread: fs::DirEntry| fs::read_to_string(thread.path().join("status")).ok();
            let all: String = threads.flatten().filter_map(status).collect();
            cores.iter().all(|core| all.contains(&format!("Cpus_allowed_list:\t{core}\n")))
        });
        running.signal(Signal::INT);
        let outcome = running.ends_with(0);
        assert_eq!(outcome.count(0, "rx_packets"), outcome.count(1, "tx_packets"));
    }
}

#[test]
fn a_stalled_output_holds_up_no_frame_of_the_other_direction() {
    let folder = Folder::new();
    folder.fifo("unread");
    let port = "sim:gen,mac=02:00:00:00:00:01";
    let line = format!(
        "nat {port} {port},tx=unread {NETWORKS} --neighbor 192.0.2.1=02:00:00:00:00:09 \
         --duration 500ms --json --cores {}",
        cores().join(",")
    );
    let outcome = folder.run(&line, 1);
    assert!(outcome.port(1)["drops"]["stopped"].is_null(), "{}", outcome.json());
}

#[test]
fn a_cut_replay_gives_all_that_is_before_the_cut() {
    let (folder, whole) = (Folder::new(), pcap(&frames(300)));
    folder.write("in.pcap", &whole[..whole.len() - 9]);
    folder.run(&format!("forward sim:rx=in.pcap sim:tx=out.pcap --cores {}", cores().join(",")), 1);
    assert!(parse(&folder.read("out.pcap")) == frames(299));
}

#[test]
fn wrong_cores_are_wrong_usage() {
    let (folder, cores) = (Folder::with_input(&frames(1)), cores());
    folder.run("forward sim sim --cores 99999", 2).says("core 99999 is not").says("choose from");
    folder.run("forward sim sim --cores 0,0", 2).says("named twice");
    folder.run(&format!("generate sim --count 1 --cores {}", cores[0]), 0);
    if let [first, second] = &cores[..] {
        let refusal = |line: &str| folder.run(&format!("{line} --cores {first},{second}"), 2);
        refusal("generate sim").says(&format!("--cores {first}"));
        refusal("capture sim --write out.pcap").says("one core");
        refusal("firewall sim sim --flows 1").says("at least 2");
        folder.write("out.pcap", b"precious");
        refusal("forward sim:rx=in.pcap sim:gen,tx=out.pcap").says("beside a live port");
        assert_eq!(folder.read("out.pcap"), b"precious");
    }
}
