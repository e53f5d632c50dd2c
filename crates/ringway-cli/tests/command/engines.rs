//! Every function gives the same bytes and counts on both engines, whatever the batch size.

use etherparse::PacketBuilder;
use fastrand::Rng;

use crate::harness::{Folder, Frame, pcap};

const PORTS: &str = "sim:rx=in0,tx=out0,mac=02:00:00:00:00:01 \
                     sim:rx=in1,tx=out1,mac=02:00:00:00:01:01";
const NEIGHBORS: &str =
    "--neighbor 10.0.0.2=02:00:00:00:00:02 --neighbor 10.0.1.2=02:00:00:00:01:02";
const FRAMES: usize = 3000;

/// Traffic from network `near` in bursts of one timestamp, a part of it damaged or cut off.
fn traffic(near: u8) -> Vec<Frame> {
    let (mut random, mut nanos) = (Rng::with_seed(near.into()), 1_700_000_000_000_000_000);
    let mut frame = || {
        let (host, peer) = (random.u8(2..6), random.u8(1..6));
        let ttl = if random.u8(..20) == 0 { 1 } else { 64 };
        let ethernet = PacketBuilder::ethernet2([2, 0, 0, 0, near, host], [2, 0, 0, 0, near, 1]);
        let ip = ethernet.ipv4([10, 0, near, host], [10, 0, 1 - near, peer], ttl);
        let (from, to) = (random.u16(5000..5020), random.u16(5000..5020));
        let (payload, mut bytes) = (vec![host; random.usize(..1400)], Vec::new());
        match random.u8(..3) {
            0 => ip.udp(from, to).write(&mut bytes, &payload),
            1 => ip.tcp(from, to, 1, 1000).syn().write(&mut bytes, &payload),
            _ => ip.icmpv4_echo_request(from, 1).write(&mut bytes, &payload),
        }
        .unwrap();
        match random.u8(..12) {
            0 => bytes[random.usize(..42)] = random.u8(..),
            1 => bytes.truncate(random.usize(14..100)),
            _ => {}
        }
        nanos += if random.u8(..40) == 0 { random.u64(..500_000_000) } else { 0 };
        (nanos, bytes)
    };
    (0..FRAMES).map(|_| frame()).collect()
}

fn agree(command: &str, flags: &str) {
    let folder = Folder::new();
    folder.write("in0", &pcap(&traffic(0)));
    folder.write("in1", &pcap(&traffic(1)));
    let run = |settings: &str| {
        let outcome = folder.run(&format!("{command} {PORTS} {flags} --json {settings}"), 0);
        (outcome.json()["ports"].clone(), folder.read("out0"), folder.read("out1"))
    };
    let expected = run("");
    let mut totals = [0, 0];
    for port in expected.0.as_array().unwrap() {
        let drops =
            port["drops"].as_object().unwrap().values().map(|count| count.as_u64().unwrap());
        let (forwarded, dropped) = (port["forwarded"].as_u64().unwrap(), drops.sum::<u64>());
        assert_eq!(forwarded + dropped, FRAMES as u64);
        totals = [totals[0] + forwarded, totals[1] + dropped];
    }
    assert!(totals[0] > 100 && totals[1] > 0, "the traffic is too dull: {}", expected.0);
    // The same on virtual functions, whose closed ring leaves out what an output skips.
    for settings in ["--engine ring", "--engine ring --batch 100 --ring-size 64"] {
        let ports = PORTS.replace("sim:", "sim:vf,");
        folder.run(&format!("{command} {ports} {flags} {settings}"), 0);
        let is_same = folder.read("out0") == expected.1 && folder.read("out1") == expected.2;
        assert!(is_same, "{settings} gave other bytes on VFs");
    }
    for settings in ["--batch 1", "--engine ring", "--engine ring --batch 7 --ring-size 64"] {
        let (counts, back, onward) = run(settings);
        assert_eq!(counts, expected.0, "{settings}");
        assert!(back == expected.1 && onward == expected.2, "{settings} gave other bytes");
    }
}

#[test]
fn bridge() {
    agree("bridge", "--timeout 2s");
}

#[test]
fn police() {
    agree("police", "--rate 100kbit --burst 5000 --flows 4");
}

#[test]
fn firewall() {
    agree("firewall", "--allow tcp/5001 --flows 300 --timeout 3s");
}

#[test]
fn route() {
    agree("route", &format!("--address 0=10.0.0.1/24 --address 1=10.0.1.1/24 {NEIGHBORS}"));
}

#[test]
fn nat() {
    let addresses = "--inside 10.0.0.1/24 --outside 10.0.1.1/24 --gateway 10.0.1.2";
    agree("nat", &format!("{addresses} {NEIGHBORS} --flows 300 --timeout 3s"));
}

#[test]
fn balance() {
    let backends = "--backend 10.0.1.7=02:00:00:00:01:07 --backend 10.0.1.8=02:00:00:00:01:08";
    agree("balance", &format!("--vip 10.0.1.3 {backends} --flows 100"));
}
