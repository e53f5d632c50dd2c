//! `ringway attach`: frames, offloads and privileges.
#![allow(unsafe_code)]

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{fs, thread};

use rustix::process::Signal;
use rustix::thread::{LinkNameSpaceType, gettid, move_into_link_name_space};
use serde_json::Value;

use super::network::{PATIENCE, Raw, await_up, elsewhere, ip, state_of, veth};
use super::supervision::signal;
use crate::harness::{Folder, Running, frames, parse, wait_until};

/// Another network namespace.
pub struct Far(fs::File);

impl Far {
    /// One that takes over `interface`, as 10.0.0.2 and fd00::2.
    pub fn with(interface: &str) -> Self {
        let outside = format!("--net=/proc/{}/ns/net", std::process::id());
        elsewhere(|| {
            let here = gettid().as_raw_nonzero().to_string();
            let moving = [&outside, "ip", "link", "set", interface, "netns", &here];
            assert!(Command::new("nsenter").args(moving).status().unwrap().success());
            ip(&format!("link set {interface} up"));
            ip(&format!("address add 10.0.0.2/24 dev {interface}"));
            ip(&format!("address add fd00::2/64 dev {interface} nodad"));
            Self(fs::File::open("/proc/thread-self/ns/net").unwrap())
        })
    }

    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let enter_and_work = || {
            move_into_link_name_space(self.0.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
            work()
        };
        thread::scope(|scope| scope.spawn(enter_and_work).join().unwrap())
    }

    /// Both ends of a connection to its `address`.
    pub fn connect(&self, address: &str) -> [TcpStream; 2] {
        let listener = self.run(|| TcpListener::bind((address, 0)).unwrap());
        let near = TcpStream::connect_timeout(&listener.local_addr().unwrap(), PATIENCE).unwrap();
        let ends = [near, listener.accept().unwrap().0];
        ends.iter().for_each(|end| end.set_read_timeout(Some(PATIENCE)).unwrap());
        ends
    }

    /// Sends `len` bytes each way at once.
    fn exchange(&self, address: &str, len: usize) {
        let (sent, ends) = (&noise(len), self.connect(address));
        thread::scope(|scope| {
            for mut end in &ends {
                scope
                    .spawn(move || end.write_all(sent).and(end.shutdown(Shutdown::Write)).unwrap());
                scope.spawn(move || {
                    let mut found = Vec::new();
                    end.read_to_end(&mut found).unwrap();
                    assert!(found == *sent);
                });
            }
        });
    }
}

pub fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

/// The far end is a plain TAP, so the kernel there checks every frame by itself.
fn attach_to_tap<'a>(
    folder: &'a Folder,
    adjust: impl FnOnce(&mut Command) -> &mut Command,
) -> (Running<'a>, Far) {
    let mut running = folder.start_with("attach tap:wire --tap card --json --patience 5m", adjust);
    running.wait_for("is running");
    let far = Far::with("wire");
    fs::write("/proc/sys/net/ipv6/conf/card/disable_ipv6", "0").unwrap();
    ip("address add 10.0.0.1/24 dev card");
    ip("address add fd00::1/64 dev card nodad");
    await_up("card");
    (running, far)
}

/// The kernel's count of an interface's packets, of which each may be many frames.
fn packets(direction: &str) -> usize {
    let shown: Value = serde_json::from_slice(&ip("-json -stats link show dev card")).unwrap();
    shown[0]["stats64"][direction]["packets"].as_u64().unwrap() as usize
}

fn check_traffic_and_offloads(running: Running<'_>, far: &Far) -> String {
    far.exchange("10.0.0.2", 2 << 20);
    far.exchange("fd00::2", 2 << 20);

    let (server, sent) = (far.run(|| UdpSocket::bind("10.0.0.2:7").unwrap()), noise(40_500));
    server.set_read_timeout(Some(PATIENCE)).unwrap();
    let (client, len) = (UdpSocket::bind("10.0.0.1:0").unwrap(), &1000_i32 as *const i32);
    // SAFETY: the kernel reads one `int`.
    unsafe {
        libc::setsockopt(client.as_raw_fd(), libc::SOL_UDP, libc::UDP_SEGMENT, len.cast(), 4)
    };
    client.send_to(&sent, "10.0.0.2:7").unwrap();
    for datagram in sent.chunks(1000) {
        let mut found = [0; 2000];
        let len = server.recv(&mut found).unwrap();
        assert!(found[..len] == *datagram);
    }

    let snmp = || fs::read_to_string("/proc/thread-self/net/snmp").unwrap();
    for table in [snmp(), far.run(snmp)] {
        let last_of_tcp = table.lines().rfind(|line| line.starts_with("Tcp:")).unwrap();
        assert!(last_of_tcp.ends_with(" 0"), "InCsumErrors: {last_of_tcp}");
    }
    let [from_kernel, to_kernel] = ["tx", "rx"].map(packets);
    running.signal(Signal::INT);
    let outcome = running.ends_with(0);
    assert!(outcome.count(0, "tx_packets") > from_kernel + 1000, "nothing was segmented");
    assert!(outcome.count(0, "rx_packets") > to_kernel + 500, "nothing was joined");
    assert_eq!(outcome.count(0, "forwarded"), outcome.count(0, "rx_packets"));
    assert_eq!(outcome.count(1, "forwarded"), outcome.count(0, "tx_packets"));
    outcome.stderr
}

#[test]
fn tcp_and_udp_cross_in_large_packets() {
    isolate!();
    let folder = Folder::new();
    let (running, far) = attach_to_tap(&folder, |command| command);
    check_traffic_and_offloads(running, &far);
}

#[test]
fn they_also_do_where_io_uring_is_forbidden() {
    isolate!();
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_io_uring_setup as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let forbid = move || {
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        let mode = libc::SECCOMP_MODE_FILTER as libc::c_ulong;
        // SAFETY: the kernel reads the program and its filter.
        unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program) };
        Ok(())
    };
    let folder = Folder::new();
    // SAFETY: `forbid` makes one system call.
    let (running, far) = attach_to_tap(&folder, |command| unsafe { command.pre_exec(forbid) });
    assert!(check_traffic_and_offloads(running, &far).contains("each packet costs a system call"));
}

#[test]
fn a_burst_waits_for_a_small_and_slow_ring_and_long_frames_are_counted() {
    isolate!();
    let (card, folder, sent) = (Folder::new(), Folder::new(), frames(900));
    let mut server =
        card.start("sim --socket nic.sock --once --tx out.pcap --fault late-completion");
    server.wait_for("listening");
    let port = card.path("nic.sock");
    let line = format!("attach vfio-user:{} --tap card --ring-size 64 --json", port.display());
    let mut running = folder.start(&format!("{line} --patience 5m"));
    running.wait_for("is running");
    await_up("card");
    ip("link set card mtu 2000");
    let raw = Raw::on("card");
    sent.iter().for_each(|(_, frame)| raw.send(frame));
    raw.send(&[2; 1519]);
    running.wait_for("too long for the port's MTU of 1500");
    running.signal(Signal::TERM);
    let outcome = running.ends_with(0);
    server.ends_with(0);
    assert!(parse(&card.read("out.pcap")).iter().map(|it| &it.1).eq(sent.iter().map(|it| &it.1)));
    assert_eq!(outcome.port(1)["drops"], serde_json::json!({ "too_long": 1 }));
    assert_eq!((outcome.count(0, "tx_packets"), &outcome.json()["restarts"]), (900, &0.into()));
}

#[test]
fn an_owner_without_privileges_gets_address_and_carrier_and_is_told_the_rest() {
    isolate!();
    ip(&format!("tuntap add own mode tap user {}", rustix::process::geteuid().as_raw()));
    ip("link set own mtu 4000");
    let (folder, ringway) = (Folder::new(), env!("CARGO_BIN_EXE_ringway"));
    let powerless = |line: &str| {
        let mut command = Command::new("setpriv");
        command.args(["--bounding-set=-all", ringway]).args(line.split(' '));
        command.stderr(fs::File::create(folder.path("said")).unwrap()).spawn().unwrap()
    };
    let says = |words| String::from_utf8(folder.read("said")).unwrap().contains(words);
    for (flags, fix) in [
        ("--tap new", "ip tuntap add dev new mode tap user"),
        ("--tap own --mtu 9000", "ip link set dev own mtu 9000"),
    ] {
        assert_eq!(powerless(&format!("attach sim {flags}")).wait().unwrap().code(), Some(1));
        assert!(says(fix));
    }

    let mut child = powerless("attach sim:mac=02:00:00:00:00:2a --tap own --duration 2m");
    wait_until("the driver", || says("is running"));
    assert!(says("until root runs `ip link set dev own up`"));
    ip("link set own up");
    await_up("own");
    let state = state_of("own");
    assert_eq!((&state["address"], &state["mtu"]), (&"02:00:00:00:00:2a".into(), &4000.into()));
    signal(child.id(), Signal::INT);
    assert!(child.wait().unwrap().success());
    wait_until("the carrier to go", || state_of("own")["operstate"] == "DOWN");
}

#[test]
fn refusals_name_the_fix() {
    isolate!();
    veth("");
    let folder = Folder::new();
    folder.run("attach sim --tap a/b", 2).says("1 to 15 bytes");
    folder.run("attach sim --tap near", 1).says("is not a TAP");
    folder.run("attach sim --tap card --mtu 9001", 2).says("68 to 9000");
    folder.run("attach sim --tap card --patience 10ms", 2).says("at least 1s");
    folder.run("attach tap:card --tap card", 2).says("to itself");
    folder.run("attach sim:tx=- --tap card --json", 2).says("standard output");
    let mut running = folder.start("attach sim --tap card");
    running.wait_for("is running");
    Folder::new().run("attach sim --tap card", 1).says("the TAP is in use");
    ip("link delete card");
    running.ends_with(1).says("card: the interface has been deleted");
}
