//! Rates are low and claims loose here. The command's own tests have a virtual clock.

use rustix::process::Signal;

use crate::harness::{Folder, parse};

const CABLE: &str = "measure sim:cable=x sim:cable=x --rate 20pps --trial 200ms --settle 50ms";

#[test]
fn a_cable_loses_nothing_either_way() {
    let outcome = Folder::new().run(&format!("{CABLE} --size 60,1514 --both-ways --json"), 0);
    let json = outcome.says("1514 bytes, trial 1 at 20 pps").json();
    for (index, line_rate) in [14_880_952, 812_743].into_iter().enumerate() {
        let size = &json["sizes"][index];
        assert_eq!(size["line_pps"], line_rate);
        assert!(size["limit"] == "rate" || size["limit"] == "tester", "{size}");
        for way in 0..2 {
            assert_eq!(size["trials"][0]["directions"][way]["lost"], 0);
            assert!(size["latency_ns"][way]["p99_9"].as_u64() > Some(0), "{size}");
        }
    }
}

#[test]
fn a_signal_gives_what_is_known() {
    let folder = Folder::new();
    let mut running = folder.start(&format!("{CABLE} --size {}124", "60,".repeat(500)));
    running.wait_for("passed");
    running.signal(Signal::INT);
    let table = String::from_utf8(running.ends_with(0).stdout).unwrap();
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert!(rows[2][..3] == ["60", "64", "A>B"] && rows[2][4] != "-", "{table}");
    assert_eq!(rows[502][..5], ["124", "128", "A>B", "unfinished", "-"]);
    assert!(table.contains("software timestamps"));
}

#[test]
fn a_dead_wire_is_a_failure_after_frames_and_arp_went_where_they_should() {
    let (router, own) = ([2, 0, 0, 0, 0, 0xa], [2, 0, 0, 0, 0, 0x11]);
    let arp = |to: &[u8], operation: u8, sender: &[u8], target: &[u8]| {
        let header = [8, 6, 0, 1, 8, 0, 6, 4, 0, operation];
        [to, &sender[..6], &header, sender, target, &[0; 18]].concat()
    };
    let asker = [&router[..], &[10, 0, 0, 1]].concat();
    let request = |host| (1, arp(&[0xff; 6], 1, &asker, &[0, 0, 0, 0, 0, 0, 10, 0, 0, host]));
    let folder = Folder::with_input(&[request(2), request(3)]);
    let line = "measure sim:rx=in.pcap,tx=out.pcap,mac=02:00:00:00:00:11 sim --patience 1s \
                --ip 10.0.0.2,10.0.1.2 --via 02:00:00:00:00:0a,02:00:00:00:00:0b --json";
    let outcome = folder.run(line, 1);
    outcome.says("no frame of 60 bytes got from port 0 to port 1 in 1s").says("--via");
    assert_eq!(outcome.json()["sizes"][0]["limit"], "unfinished");

    let sent = parse(&folder.read("out.pcap")).into_iter().map(|(_, bytes)| bytes);
    let (replies, learning): (Vec<_>, Vec<_>) = sent.partition(|bytes| bytes[13] == 6);
    assert_eq!(replies, [arp(&router, 2, &[&own[..], &[10, 0, 0, 2]].concat(), &asker)]);
    assert_eq!(learning[0][..12], [router, own].concat());
    assert_eq!(learning[0][26..34], [10, 0, 0, 2, 10, 0, 1, 2]);
}
