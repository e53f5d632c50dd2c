//! `--metrics`, what systemd is told, completions and the man page.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    os::unix::net::UnixDatagram,
    process::{Command, Stdio},
    time::Duration,
};

use rustix::process::Signal;

use crate::harness::{Folder, Running, frame, pcap, wait_until};

const PATIENCE: Duration = Duration::from_secs(120);

fn address_of(running: &mut Running) -> SocketAddr {
    running.wait_for("/metrics\n");
    let stderr = running.stderr();
    stderr.split("http://").nth(1).unwrap().split('/').next().unwrap().parse().unwrap()
}

fn ask(address: SocketAddr, request: &[u8]) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(request).unwrap();
    let mut answer = Vec::new();
    let _ = stream.read_to_end(&mut answer);
    String::from_utf8(answer).unwrap()
}

fn scrape(address: SocketAddr) -> String {
    ask(address, b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n")
}

#[test]
fn metrics_follow_the_traffic_and_agree_with_the_json() {
    let folder = Folder::new();
    let line = "forward sim:rx=- sim:tx=a\"b --metrics 0 --json";
    let mut running = folder.start_with(line, |command| command.stdin(Stdio::piped()));
    let address = address_of(&mut running);
    assert!(address.ip().is_loopback());
    let received =
        |count| format!("\nringway_rx_packets_total{{port=\"0\",name=\"sim:rx=-\"}} {count}\n");
    wait_until("a first page", || scrape(address).contains(&received(0)));

    let input = pcap(&[frame(1, 0, 100), frame(2, 1, 2000), frame(3, 2, 200)]);
    running.child.stdin.as_ref().unwrap().write_all(&input).unwrap();
    let sent = r#"ringway_tx_bytes_total{port="1",name="sim:tx=a\"b"} 300"#;
    wait_until("the frames", || scrape(address).contains(sent));
    let page = scrape(address);
    for line in [
        &received(2),
        r#"ringway_link_up{port="0",name="sim:rx=-"} 1"#,
        r#"ringway_forwarded_total{port="0",name="sim:rx=-"} 2"#,
        r#"ringway_drops_total{port="0",name="sim:rx=-",cause="too_long"} 1"#,
        r#"ringway_drops_total{port="0",name="sim:rx=-",cause="missed"} 0"#,
    ] {
        assert!(page.contains(line), "no {line} in:\n{page}");
    }
    running.signal(Signal::TERM);
    assert_eq!(running.ends_with(0).count(1, "tx_bytes"), 300);
}

#[test]
fn wrong_and_idle_clients_keep_nobody_out() {
    let folder = Folder::new();
    let mut running = folder.start("generate sim --rate 10pps --metrics localhost:0");
    let address = address_of(&mut running);
    let _idle: Vec<_> = (0..100).map(|_| TcpStream::connect(address).unwrap()).collect();
    let endless = [&b"GET /"[..], &[b'a'; 8187]].concat();
    for (request, status) in [
        (&b"GET / HTTP/1.0\r\n\r\n"[..], "404"),
        (b"DELETE /metrics HTTP/1.1\r\n\r\n", "405"),
        (b"\x16\x03\x01\x02\x00", "400"),
        (&endless, "400"),
    ] {
        let answer = ask(address, request);
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{answer}");
    }
    wait_until("a page", || scrape(address).contains("ringway_tx_packets_total"));
    let mut slow = TcpStream::connect(address).unwrap();
    slow.set_read_timeout(Some(PATIENCE)).unwrap();
    for piece in ["GET /met", "rics HTTP/1.1\r\n", "\r\n"] {
        slow.write_all(piece.as_bytes()).unwrap();
        std::thread::sleep(Duration::from_millis(30));
    }
    assert!(std::io::read_to_string(slow).unwrap().starts_with("HTTP/1.1 200"));
    assert!(ask(address, b"HEAD /metrics?a=b HTTP/1.1\r\n\r\n").ends_with("close\r\n\r\n"));

    let second = Folder::new();
    second.write("out.pcap", b"kept");
    second.run(&format!("generate sim:tx=out.pcap --metrics {address}"), 1).says("a free port");
    assert_eq!(second.read("out.pcap"), b"kept");
    second.run("generate sim --metrics nowhere", 2).says("0.0.0.0:9100");
}

#[test]
fn a_service_manager_hears_of_the_start_of_life_and_of_the_stop() {
    let folder = Folder::new();
    let manager = UnixDatagram::bind(folder.path("notify")).unwrap();
    manager.set_read_timeout(Some(PATIENCE)).unwrap();
    let next = || {
        let mut message = [0; 64];
        let length = manager.recv(&mut message).unwrap();
        String::from_utf8(message[..length].to_vec()).unwrap()
    };
    let running = folder.start_with("generate sim --rate 10pps", |command| {
        command.env("NOTIFY_SOCKET", folder.path("notify")).env("WATCHDOG_USEC", "9000000")
    });
    assert_eq!([next(), next()], ["READY=1", "WATCHDOG=1"]);
    running.signal(Signal::TERM);
    wait_until("the stop", || next() == "STOPPING=1");
    running.ends_with(0);
}

#[test]
fn bash_completes_commands_flags_and_their_values() {
    let folder = Folder::new();
    folder.write("script", &folder.run("completions bash", 0).stdout);
    let complete = r#"source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _ringway ringway "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}""#;
    for (typed, offered) in [
        ("ringway forw", "forward\n"),
        ("ringway nat --gate", "--gateway\n"),
        ("ringway forward --engine r", "ring\n"),
    ] {
        let mut bash = Command::new("bash");
        bash.args(["-c", complete]).arg(folder.path("script")).args(typed.split(' '));
        assert_eq!(String::from_utf8(bash.output().unwrap().stdout).unwrap(), offered);
    }
}

#[test]
fn the_man_page_has_every_flag_in_its_commands_section() {
    let folder = Folder::new();
    let text = |line: &str| String::from_utf8(folder.run(line, 0).stdout).unwrap();
    let (page, help) = (text("manual").replace("\\-", "-"), text("--help"));
    let commands = help.split("Commands:\n").nth(1).unwrap().lines();
    let commands = commands.map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = commands.filter(|&command| command != "help").collect();
    assert!(commands.contains(&"forward"));
    for command in commands {
        let title = format!("RINGWAY {}\n", command.to_uppercase());
        let section = page.split("\n.SH ").find(|it| it.starts_with(&title)).expect(command);
        for word in text(&format!("{command} -h")).split_whitespace() {
            let flag = word.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
            assert!(!flag.starts_with("--") || section.contains(flag), "{command} {flag}");
        }
    }
}
