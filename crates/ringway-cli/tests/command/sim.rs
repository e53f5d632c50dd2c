//! `ringway sim`, with the other commands as its clients.

use std::{fs::File, io::Write, os::unix::net::UnixStream};

use ringway_core::{Platform, Space, Width};
use ringway_linux::{AddressSpace, VfioUser};
use rustix::process::Signal;

use crate::harness::{Folder, Frame, Running, frames, parse, pcap, wait_until};

fn serve<'a>(folder: &'a Folder, options: &str) -> Running<'a> {
    let mut server = folder.start(&format!("sim --socket nic.sock {options}"));
    server.wait_for("nic.sock: listening");
    server
}

fn port(folder: &Folder) -> String {
    format!("vfio-user:{}", folder.path("nic.sock").display())
}

fn contents(frames: Vec<Frame>) -> Vec<Vec<u8>> {
    frames.into_iter().map(|(_, bytes)| bytes).collect()
}

#[test]
fn frames_cross_two_served_cards_whole_and_in_order() {
    let (from, to) = (Folder::with_input(&frames(3000)), Folder::new());
    let servers =
        [serve(&from, "--rx in.pcap --once"), serve(&to, "--tx out.pcap --once --part x550")];
    Folder::new().run(&format!("forward {} {} --count 3000", port(&from), port(&to)), 0);
    let [first, second] = servers.map(|server| server.ends_with(0));
    first.says("received 3000 frames, sent 0");
    second.says("received 0 frames, sent 3000");
    assert!(contents(parse(&to.read("out.pcap"))) == contents(frames(3000)));
    assert!(!from.path("nic.sock").exists());
}

#[test]
fn a_cable_joins_two_cards() {
    let (folder, sender, receiver) =
        (Folder::new(), Folder::with_input(&frames(2000)), Folder::new());
    let server = serve(&folder, "--cable far.sock --once --fault late-completion --seed 3");
    let far = folder.path("far.sock");
    let capture = receiver
        .start(&format!("capture vfio-user:{} --write out.pcap --count 2000", far.display()));
    sender.run(&format!("generate {} --read in.pcap", port(&folder)), 0);
    capture.ends_with(0);
    server.ends_with(0);
    assert!(contents(parse(&receiver.read("out.pcap"))) == contents(frames(2000)));
}

#[test]
fn a_trace_shows_registers_and_descriptors_by_name() {
    let folder = Folder::with_input(&frames(1));
    let server = serve(&folder, "--rx in.pcap --trace --once --mac 02:00:00:00:00:2a");
    Folder::new().run(&format!("capture {} --write out.pcap --count 1", port(&folder)), 0);
    let traced = server.ends_with(0);
    traced.says("read  RAH[0] -> 0x80002a00").says("write RDT[0] <- ");
    traced.says("rx queue 0 descriptor 0: offers the buffer at 0x1");
    traced.says("rx queue 0 descriptor 0: received 60 bytes DD EOP");
}

#[test]
fn a_broken_rule_is_reported_at_once_and_fails_the_run() {
    let folder = Folder::new();
    let mut server = serve(&folder, "");
    let card = VfioUser::connect(folder.path("nic.sock"), AddressSpace::new()).unwrap();
    for _ in 0..3 {
        card.read(Space::Bar(0), 0, Width::U32).unwrap();
    }
    server.wait_for("rule I1");
    server.signal(Signal::INT);
    let outcome = server.ends_with(1);
    assert_eq!(outcome.says("(3x)").stderr.matches("rule I1").count(), 1);
}

#[test]
fn the_server_outlives_nonsense_and_a_driver_that_is_killed_under_traffic() {
    let (folder, client) = (Folder::new(), Folder::new());
    let mut server = serve(&folder, "--tx out.pcap");
    UnixStream::connect(folder.path("nic.sock")).unwrap().write_all(&[0xAB; 99]).unwrap();
    server.wait_for("disconnected a client");

    let victim = client.start(&format!("generate {} --rate 1000pps", port(&folder)));
    wait_until("traffic", || folder.size("out.pcap") > 1000);
    drop(victim);
    client.run(&format!("generate {} --size 333 --count 700", port(&folder)), 0);
    server.signal(Signal::TERM);
    server.ends_with(0);
    let sent = parse(&folder.read("out.pcap"));
    assert_eq!(sent.iter().filter(|(_, bytes)| bytes.len() > 300).count(), 700);
    assert!(!folder.path("nic.sock").exists());
}

#[test]
fn a_driver_notices_that_its_server_died_and_the_socket_can_be_used_again() {
    let (folder, client) = (Folder::new(), Folder::new());
    let server = serve(&folder, "--tx out.pcap");
    let driver = client.start(&format!("generate {} --rate 1000pps", port(&folder)));
    wait_until("traffic", || folder.size("out.pcap") > 1000);
    drop(server);
    driver.ends_with(1).says("connection to the server is lost");
    serve(&folder, "");
}

/// With `--trace` each doorbell is a message, so the loss shows in the middle of a batch.
#[test]
fn every_frame_is_counted_when_the_server_of_the_input_ends() {
    let (folder, client) = (Folder::with_input(&frames(20_000)), Folder::new());
    let server = serve(&folder, "--rx in.pcap --trace");
    let driver = client.start(&format!("forward --json {} sim:tx=out.pcap", port(&folder)));
    wait_until("traffic", || client.size("out.pcap") > 1000);
    server.signal(Signal::TERM);
    let outcome = driver.ends_with(1);
    let stopped = outcome.port(0)["drops"]["stopped"].as_u64().unwrap_or(0) as usize;
    let counted = outcome.count(0, "forwarded") + stopped;
    server.ends_with(0).says(&format!("received {counted} frames"));
}

#[test]
fn a_server_that_dies_before_the_first_frame_is_an_error() {
    let (folder, client) = (Folder::new(), Folder::new());
    let server = serve(&folder, "--trace");
    client.fifo("in");
    let mut pipe = File::options().read(true).write(true).open(client.path("in")).unwrap();
    let capture = pcap(&frames(3));
    let (header, records) = capture.split_at(pcap(&[]).len());
    pipe.write_all(header).unwrap();
    let mut driver = client.start(&format!("forward sim:rx=in {}", port(&folder)));
    driver.wait_for("port 1  rx");
    drop(server);
    pipe.write_all(records).unwrap();
    driver.ends_with(1).says("connection to the server is lost");
}

#[test]
fn a_cut_capture_gives_its_frames_and_then_fails() {
    let (folder, whole) = (Folder::new(), pcap(&frames(10)));
    folder.write("in.pcap", &whole[..whole.len() - 1]);
    let server = serve(&folder, "--rx in.pcap --once");
    Folder::new().run(&format!("capture {} --write out.pcap --count 9", port(&folder)), 0);
    server.ends_with(1).says("received 9 frames").says("in.pcap");
}

#[test]
fn a_refused_start_changes_no_file() {
    let folder = Folder::with_input(&frames(3));
    folder.write("taken", b"keep");
    folder.run("sim --socket taken --tx in.pcap", 1).says("not a socket");
    for wrong in
        ["--rx in.pcap --tx in.pcap", "--part x999", "--fault x", "--mac 01:00:00:00:00:00"]
    {
        folder.run(&format!("sim --socket nic.sock {wrong}"), 2);
    }
    assert_eq!(
        (folder.read("taken"), folder.read("in.pcap")),
        (b"keep".to_vec(), pcap(&frames(3)))
    );
    assert!(!folder.path("nic.sock").exists());
}

#[test]
fn an_interrupt_crosses_the_socket_to_its_own_vector() {
    let folder = Folder::new();
    let _server = serve(&folder, "");
    let card = VfioUser::connect(folder.path("nic.sock"), AddressSpace::new()).unwrap();
    assert!(card.enable_interrupts(65).unwrap_err().reason().contains("has 64"));
    let events = card.enable_interrupts(2).unwrap();
    card.write(Space::Config, 4, Width::U16, 6).unwrap();
    // GPIE in MSI-X mode, then EIMS and EICS for vector 1.
    for (offset, value) in [(0x898, 0x10), (0x880, 2), (0x808, 2)] {
        card.write(Space::Bar(0), offset, Width::U32, value).unwrap();
    }
    let count = |event: &i32| {
        let state = std::fs::read_to_string(format!("/proc/self/fdinfo/{event}")).unwrap();
        state.lines().find_map(|line| line.strip_prefix("eventfd-count:")?.trim().parse().ok())
    };
    assert_eq!(events.iter().map(count).collect::<Vec<_>>(), [Some(0), Some(1)]);
}

#[test]
fn a_card_can_have_another_device_id() {
    let folder = Folder::new();
    let server = serve(&folder, "--device-id 1234 --once");
    Folder::new().run(&format!("generate {} --count 1", port(&folder)), 1).says("8086:1234");
    server.ends_with(0);
    folder.run("sim --socket nic.sock --device-id 12345", 2).says("four hexadecimal digits");
}
