//! `sim:vf`: many virtual functions from one thread, and what a PF can do to them.

use crate::harness::{Folder, frame, frames, parse, pcap};

#[test]
fn sixteen_forward_byte_for_byte_on_both_engines() {
    let folder = Folder::new();
    // Each port has frames of its own, enough to go round its rings several times.
    let traffic = |port: usize| -> Vec<_> {
        let numbers = (0..300 + port).map(|number| 1000 * port + number);
        let time = |number| 1_700_000_000_000_000_000 + number as u64 % 1000 / 45;
        numbers.map(|number| frame(time(number), number, 60 + number * 37 % 1455)).collect()
    };
    (0..16).for_each(|port| folder.write(&format!("in{port}"), &pcap(&traffic(port))));
    let ports: String = (0..16).map(|port| format!("sim:vf,rx=in{port},tx=out{port} ")).collect();
    for engine in ["pool", "ring"] {
        let outcome =
            folder.run(&format!("forward {ports} --engine {engine} --ring-size 64 --json"), 0);
        for port in 0..16 {
            let is_same = parse(&folder.read(&format!("out{}", port ^ 1))) == traffic(port);
            assert!(is_same, "the {engine} engine changed the frames of port {port}");
            assert_eq!(outcome.count(port, "forwarded"), 300 + port);
        }
    }
}

#[test]
fn one_closed_ring_feeds_a_card_and_a_virtual_function() {
    let folder = Folder::new();
    folder.write("in", &pcap(&frames(1000)));
    folder.run("bridge sim:vf,rx=in sim:tx=card sim:vf,tx=vf --engine ring --ring-size 64", 0);
    assert!([folder.read("card"), folder.read("vf")] == [(); 2].map(|()| folder.read("in")));
}

#[test]
fn a_replay_accounts_for_frames_that_are_too_long() {
    let folder = Folder::new();
    folder.write("in", &pcap(&[frame(1, 0, 60), frame(2, 1, 3000)]));
    let outcome = folder.run("forward sim:vf,rx=in sim:vf --json", 0);
    assert_eq!(outcome.count(0, "forwarded"), 1);
    assert_eq!(outcome.port(0)["drops"]["too_long"], 1);
}

#[test]
fn an_untrusted_one_says_what_to_run_on_the_host() {
    let folder = Folder::new();
    folder.write("in", &pcap(&frames(10)));
    let outcome = folder.run("forward sim:rx=in sim:vf=untrusted,tx=out", 0);
    outcome.says("vf N trust on").says("vf N spoofchk off");
    assert_eq!(parse(&folder.read("out")), []);
}

#[test]
fn what_it_lacks_is_refused() {
    let folder = Folder::new();
    folder
        .run("bridge sim:vf sim:vf sim:vf sim:vf --engine ring", 1)
        .says("the Intel X550 VF has only 2")
        .says("use the pool engine");
    folder.run("forward sim:vf sim:vf --engine ring --ring-size 8192", 1).says("at most 8160");
    folder.run("forward sim:vf=maybe sim", 2).says("trusted or untrusted");
    folder.run("forward sim:fault=pf-reset sim", 2).says("only a virtual function");
}

#[test]
fn a_reset_of_the_pf_ends_the_run_with_its_cause() {
    let folder = Folder::new();
    for engine in ["pool", "ring"] {
        for ports in ["sim:vf,gen,fault=pf-reset sim:vf", "sim:vf,gen sim:vf,fault=pf-reset"] {
            let outcome = folder.run(&format!("forward {ports} --engine {engine}"), 1);
            outcome.says("PF was reset").says("open the port again");
        }
    }
}
