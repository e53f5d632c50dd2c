use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::{collections::HashSet, thread};

use etherparse::{PacketBuilder, VlanId};
use ringway::Cause;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::process::Signal;

use super::network::{PATIENCE, Raw, await_up, elsewhere, ip, state_of, veth};
use super::station::{Station, frame};
use crate::harness::{Folder, wait_until};

/// Runs `work` on a host at the other end of a new veth called `name`, with default offloads.
fn host<T: Send>(name: &str, number: u8, work: impl FnOnce() -> T + Send) -> T {
    let made = elsewhere(|| {
        ip(&format!("link add eth up type veth peer name {name} netns {}", std::process::id()));
        ip(&format!("address add 10.0.0.{number}/24 dev eth"));
        ip(&format!("address add fd00::{number}/64 dev eth nodad"));
        work()
    });
    ip(&format!("link set dev {name} up"));
    made
}

/// A datagram with its right checksum, and where that is.
fn datagram(tags: usize, is_ipv6: bool, is_tcp: bool, payload: &[u8]) -> (Vec<u8>, usize) {
    let link = PacketBuilder::ethernet2([2; 6], [4; 6]).single_vlan(VlanId::try_new(7).unwrap());
    let network = match is_ipv6 {
        true => link.ipv6([0xfd; 16], [0xfc; 16], 64),
        false => link.ipv4([10, 0, 0, 1], [10, 0, 0, 2], 64),
    };
    let mut frame = Vec::new();
    match is_tcp {
        true => network.tcp(1, 2, 3, 4).write(&mut frame, payload).unwrap(),
        false => network.udp(1, 2).write(&mut frame, payload).unwrap(),
    }
    match tags {
        0 => drop(frame.drain(12..16)),
        1 => {}
        _ => drop(frame.splice(12..12, [0x88, 0xa8, 0, 9])),
    }
    let field = frame.len() - payload.len() - if is_tcp { 4 } else { 2 };
    frame.resize(frame.len().max(60), 0);
    (frame, field)
}

/// What Linux leaves in the field: the sum of that datagram's pseudo-header.
fn seed(is_ipv6: bool, is_tcp: bool, payload: usize) -> [u8; 2] {
    let addresses = if is_ipv6 { 8 * (0xfdfd + 0xfcfc) } else { 2 * 0x0a00 + 1 + 2 };
    let protocol_and_header = if is_tcp { 6 + 20 } else { 17 + 8 };
    (((addresses + protocol_and_header + payload) % 0xffff) as u16).to_be_bytes()
}

#[test]
fn every_length_crosses_in_copy_mode() {
    isolate!();
    veth("mtu 3500");
    let mut station = Station::open("xdp:near", |config| config.mtu = 3500);
    assert_eq!(ringway::unstable::remarks(&station.port), ["copy mode on 1 queue"]);
    assert_eq!(state_of("near")["address"], station.port.mac().to_string());
    assert_eq!(station.port.link().unwrap().megabits(), Some(10_000));
    station.check_every_length(&Raw::on("far"));
}

#[test]
fn every_length_crosses_an_interface_without_native_xdp() {
    isolate!();
    veth("");
    ip("link add plain link near up type macvlan mode passthru");
    let mut station = Station::open("xdp:plain", |_| {});
    let warning = "VLAN tags may be lost on their way through a macvlan";
    assert_eq!(ringway::unstable::remarks(&station.port), ["generic mode on 1 queue", warning]);
    station.check_every_length(&Raw::on("far"));
}

#[test]
fn every_lost_frame_is_counted_by_cause() {
    isolate!();
    veth("mtu 3000");
    let station = Station::open("xdp:near", |it| (it.ring_size, it.interrupts) = (64, true));
    station.check_drops(&Raw::on("far"));
}

#[test]
fn it_filters_by_address_and_wakes_a_sleeper() {
    isolate!();
    veth("");
    let mut station = Station::open("xdp:near", |config| config.interrupts = true);
    station.check_filter(&Raw::on("far"));
    station.check_descriptor(&Raw::on("far"));
}

#[test]
fn every_queue_is_served_and_counted() {
    isolate!();
    veth("numrxqueues 4 numtxqueues 4");
    ip("address add 10.0.0.1/24 dev far");
    ip("neighbor add 10.0.0.2 lladdr 02:00:00:00:00:02 dev far");
    let mut station = Station::open("xdp:near", |it| (it.ring_size, it.interrupts) = (64, true));
    assert_eq!(ringway::unstable::remarks(&station.port), ["copy mode on 4 queues"]);
    // The kernel spreads sockets over the queues by a hash.
    let send = |number: u16| {
        let socket = UdpSocket::bind(("10.0.0.1", 2000 + number)).unwrap();
        socket.send_to(&number.to_be_bytes(), "10.0.0.2:9").unwrap();
    };
    for number in 0..100 {
        send(number);
        assert!(station.is_readable(PATIENCE));
        assert_eq!(station.poll()[0][42..44], number.to_be_bytes());
    }
    (0..1000).for_each(send);
    wait_until("four full rings", || station.dropped(Cause::Missed) == 1000 - 4 * 64);
    assert_eq!(HashSet::<Vec<u8>>::from_iter(station.receive(4 * 64)).len(), 4 * 64);
}

#[test]
fn a_stalled_ring_keeps_its_frames_and_sends_them_unasked() {
    isolate!();
    veth("");
    let mut station = Station::open("xdp:near", |config| config.ring_size = 64);
    let (far, sent) = (Raw::on("far"), Vec::from_iter((0..100).map(|it| frame(it, 60))));
    ip("link set near down");
    assert!(!station.port.link().unwrap().is_up());
    assert_eq!(station.offer(&sent).unwrap(), 64);
    assert!(station.batch.iter().eq(&sent[64..]));
    let stall = station.tx.flush(&mut station.pool, Default::default()).unwrap_err();
    assert!(stall.fix().contains("the link is down"), "{stall}");

    ip("link set near up");
    ["near", "far"].into_iter().for_each(await_up);
    station.rx.recv(&mut station.pool, &mut station.batch).unwrap();
    sent[..64].iter().for_each(|frame| assert_eq!(far.receive(), *frame));
    assert_eq!(station.offer(&[]).unwrap(), 36);
    sent[64..].iter().for_each(|frame| assert_eq!(far.receive(), *frame));
}

#[test]
fn frames_that_the_kernel_throws_away_are_counted() {
    isolate!();
    veth("");
    let mut station = Station::open("xdp:near", |_| {});
    ip("link set far down");
    assert_eq!(station.offer(&vec![frame(0, 60); 50]).unwrap(), 50);
    station.tx.flush(&mut station.pool, PATIENCE).unwrap();
    assert_eq!(station.port.counters().tx_unsent, 50);
}

#[test]
fn only_unfinished_checksums_are_changed() {
    isolate!();
    veth("");
    let (mut station, far) = (Station::open("xdp:near", |_| {}), Raw::on("far"));
    let mut random = fastrand::Rng::with_seed(1);
    for case in 0..600 {
        let (tags, is_ipv6, is_tcp) = (case % 3, case & 4 != 0, case & 8 != 0);
        let len = if case < 300 { case / 12 } else { random.usize(..1400) };
        let payload: Vec<_> = (0..len).map(|_| random.u8(..)).collect();
        let (right, field) = datagram(tags, is_ipv6, is_tcp, &payload);
        let (mut unfinished, mut corrupt) = (right.clone(), right.clone());
        unfinished[field..field + 2].copy_from_slice(&seed(is_ipv6, is_tcp, len));
        corrupt[field - 5] ^= 1;
        [&right, &unfinished, &corrupt].into_iter().for_each(|frame| far.send(frame));
        assert_eq!(station.receive(3), [right.clone(), right, corrupt], "case {case}");
    }
}

#[test]
fn tcp_and_udp_cross_a_forwarder_between_two_hosts() {
    isolate!();
    let (listener, sink) =
        host("b", 2, || (TcpListener::bind("[::]:7").unwrap(), UdpSocket::bind("[::]:7").unwrap()));
    sink.set_read_timeout(Some(PATIENCE)).unwrap();
    let data: Vec<_> = (0..1_000_000_u32).map(|it| (it % 251) as u8).collect();
    let (folder, (go, may_go)) = (Folder::new(), std::sync::mpsc::channel());
    thread::scope(|scope| {
        let data = &data;
        let (client, _keeps_the_host) = host("a", 1, move || {
            // A new thread stays in its parent's namespace.
            let client = scope.spawn(move || {
                may_go.recv().unwrap();
                for server in ["10.0.0.2:7", "[fd00::2]:7"] {
                    let server = server.parse().unwrap();
                    let mut stream = TcpStream::connect_timeout(&server, PATIENCE).unwrap();
                    stream.set_write_timeout(Some(PATIENCE)).unwrap();
                    stream.write_all(data).unwrap();
                    UdpSocket::bind("[::]:0").unwrap().send_to(&data[..1001], server).unwrap();
                }
            });
            (client, UdpSocket::bind("[::]:0").unwrap())
        });
        let mut running = folder.start("forward xdp:a xdp:b --interrupts --duration 5m");
        running.wait_for("port 1  rx");
        go.send(()).unwrap();
        set_socket_timeout(&listener, Timeout::Recv, Some(PATIENCE)).unwrap();
        for _ in 0..2 {
            let (mut streamed, mut datagram) = (Vec::new(), [0; 2000]);
            listener.accept().unwrap().0.read_to_end(&mut streamed).unwrap();
            let len = sink.recv(&mut datagram).unwrap();
            assert!(streamed == *data && datagram[..len] == data[..1001]);
        }
        client.join().unwrap();
        running.signal(Signal::INT);
        running.ends_with(0);
    });
}
