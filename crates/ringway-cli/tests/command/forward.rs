use std::{
    io::{Read, Write},
    path::Path,
    process::Stdio,
    thread,
};

use serde_json::json;

use crate::harness::{Folder, copiers, frame, frames, parse, pcap, record, wait_until};

#[test]
fn a_replay_is_byte_identical_for_every_batch_and_ring_size() {
    let folder = Folder::with_input(&frames(1500));
    let batches = (1..=256).map(|batch| format!("--batch {batch}"));
    let rings = [
        "--ring-size 64 --batch 256",
        "--ring-size 96",
        "--ring-size 4096 --engine pool",
        "--engine ring",
        "--engine ring --batch 1",
        "--engine ring --ring-size 96 --batch 256",
    ];
    for flags in batches.chain(rings.map(String::from)) {
        folder.run(&format!("forward sim:rx=in.pcap sim:tx=out.pcap {flags}"), 0);
        assert!(folder.read("out.pcap") == folder.read("in.pcap"), "{flags}");
    }
}

#[test]
fn json_has_exactly_the_promised_fields() {
    let folder = Folder::with_input(&[frame(1, 0, 100), frame(2, 1, 20)]);
    let outcome = folder.run("forward sim:rx=in.pcap sim --json", 0);
    let seconds = outcome.json()["seconds"].as_f64().unwrap();
    let expected = json!({"seconds": seconds, "ports": [
        {"name": "sim:rx=in.pcap", "rx_packets": 2, "rx_bytes": 160, "tx_packets": 0,
         "tx_bytes": 0, "tx_unsent": 0, "forwarded": 2, "generated": 0, "drops": {}},
        {"name": "sim", "rx_packets": 0, "rx_bytes": 0, "tx_packets": 2,
         "tx_bytes": 160, "tx_unsent": 0, "forwarded": 0, "generated": 0, "drops": {}},
    ]});
    assert_eq!(outcome.json(), expected);
    outcome.says("received 2 frames, 160 bytes");
    assert!(folder.run("forward sim:rx=in.pcap sim", 0).stdout.is_empty());
}

#[test]
fn ports_forward_in_pairs_both_ways() {
    let (folder, all) = (Folder::new(), frames(900));
    for (index, part) in all.chunks(300).enumerate() {
        folder.write(&format!("in{index}"), &pcap(part));
    }
    folder.run("forward sim:rx=in0,tx=out1 sim:rx=in1,tx=out0 sim:tx=out2 sim:rx=in2", 0);
    for index in 0..3 {
        assert!(folder.read(&format!("out{index}")) == folder.read(&format!("in{index}")));
    }
}

#[test]
fn inputs_merge_by_time_then_position_and_keep_their_own_order() {
    let folder = Folder::new();
    let file = |times: &[u64]| pcap(&times.iter().map(|&at| frame(at, 0, 60)).collect::<Vec<_>>());
    folder.write("a", &file(&[20, 30, 30, 5]));
    folder.write("b", &file(&[10, 30, 40]));
    // Where a count stops the run shows the order.
    for (index, from_a) in [0, 1, 2, 3, 4, 4, 4].into_iter().enumerate() {
        for batch in [1, 32] {
            let line =
                format!("forward sim:rx=a sim:rx=b --json --batch {batch} --count {}", index + 1);
            let outcome = folder.run(&line, 0);
            let received = [0, 1].map(|port| outcome.count(port, "rx_packets"));
            assert_eq!(received, [from_a, index + 1 - from_a], "{line}");
        }
    }
}

#[test]
fn touch_changes_byte_48_and_the_wire_pads() {
    let mut expected = [frame(1, 0x00ff_0000, 60), frame(2, 0xff00, 70), frame(3, 7, 15)];
    let folder = Folder::with_input(&expected);
    folder.run("forward sim:rx=in.pcap sim:tx=out.pcap --touch", 0);
    for (_, bytes) in &mut expected {
        bytes.resize(bytes.len().max(60), 0);
        bytes[48] = bytes[48].wrapping_add(1);
    }
    assert_eq!(parse(&folder.read("out.pcap")), expected);
}

#[test]
fn every_frame_is_forwarded_or_dropped_for_one_cause() {
    let whole = [1514, 1518, 2049, 60, 9014].map(|length| frame(length as u64, 0, length));
    let folder = Folder::new();
    folder.write("in.pcap", &[pcap(&whole), record(&frame(9999, 0, 96), 300)].concat());
    let line = "forward sim:rx=in.pcap sim:tx=out.pcap --json";

    let outcome = folder.run(line, 0);
    assert_eq!(outcome.count(0, "forwarded"), 2);
    assert_eq!(outcome.port(0)["drops"], json!({"too_long": 3, "truncated": 1}));
    outcome.says("3 frames: too_long").says("--mtu 9000 passes").says("snap length");

    let outcome = folder.run(&format!("{line} --mtu 9000"), 0);
    assert_eq!(outcome.port(0)["drops"], json!({"truncated": 1}));
    assert!(parse(&folder.read("out.pcap")) == whole);
}

#[test]
fn the_suggested_mtu_is_enough() {
    let folder = Folder::with_input(&[frame(1, 0, 3001), frame(2, 0, 2000)]);
    folder.run("forward sim:rx=in.pcap sim", 0).says("--mtu 2987 passes");
    let outcome = folder.run("forward sim:rx=in.pcap sim --mtu 2987 --json", 0);
    assert_eq!(outcome.count(0, "forwarded"), 2);
    folder.write("in.pcap", &pcap(&[frame(1, 0, 30_000)]));
    folder.run("forward sim:rx=in.pcap sim", 0).says("gro off");
}

#[test]
fn count_is_exact_and_all_of_it_is_sent() {
    let folder = Folder::new();
    for count in [1, 31, 10_007] {
        let line = format!("forward sim:gen,tx=a sim:gen,tx=b --count {count} --json");
        let outcome = folder.run(&line, 0);
        assert_eq!(outcome.count(0, "rx_packets") + outcome.count(1, "rx_packets"), count);
        assert_eq!(parse(&folder.read("a")).len() + parse(&folder.read("b")).len(), count);
    }
}

#[test]
fn pcapng_and_gzip_go_there_and_back() {
    let folder = Folder::with_input(&frames(700));
    folder.run("forward sim:rx=in.pcap sim:tx=middle.pcapng.gz --batch 1", 0);
    let packed = folder.read("middle.pcapng.gz");
    assert!(packed.starts_with(&[0x1f, 0x8b]));
    folder.run("forward sim:rx=in.pcap sim:tx=middle.pcapng.gz --batch 64", 0);
    assert!(folder.read("middle.pcapng.gz") == packed);
    assert!(
        folder.run("forward sim:rx=middle.pcapng.gz sim:tx=-", 0).stdout == folder.read("in.pcap")
    );
}

#[test]
fn pipes_lose_nothing_while_their_reader_stalls() {
    // With 200 frames the input ends, and only the last bytes wait.
    let inputs = [pcap(&frames(200)), pcap(&frames(6000))];
    thread::scope(|scope| {
        for (input, line) in
            inputs.iter().flat_map(|input| copiers("-", "-").map(|line| (input, line)))
        {
            scope.spawn(move || {
                let folder = Folder::new();
                let mut running = folder.start_with(&line, |command| {
                    command.stdin(Stdio::piped()).stdout(Stdio::piped())
                });
                let mut stdin = running.child.stdin.take().unwrap();
                scope.spawn(move || stdin.write_all(input).unwrap());
                // Longer than stopping would wait.
                running.wait_for("  4s port 0");
                let mut output = Vec::new();
                running.child.stdout.take().unwrap().read_to_end(&mut output).unwrap();
                running.ends_with(0);
                assert!(output == *input, "{line}");
            });
        }
    });
}

#[test]
fn a_frame_from_a_slow_pipe_is_passed_on_at_once() {
    let (folder, input) = (Folder::new(), pcap(&frames(1)));
    for line in copiers("-", "-") {
        let mut running = folder.start_with(&line, |command| command.stdin(Stdio::piped()));
        running.child.stdin.as_ref().unwrap().write_all(&input).unwrap();
        wait_until(&line, || folder.read("stdout") == input);
        drop(running.child.stdin.take());
        running.ends_with(0);
    }
}

#[test]
fn a_public_capture_is_forwarded_whole() {
    let path = "../../../shared/captures/pcapplusplus/example.pcap";
    let Ok(example) = std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)) else {
        return eprintln!("skipped: there is no {path}");
    };
    let folder = Folder::new();
    folder.write("in.pcap", &example);
    let outcome = folder.run("forward sim:rx=in.pcap sim:tx=out.pcap --json", 0);
    assert_eq!(outcome.count(0, "forwarded"), 4631);
    let output = parse(&folder.read("out.pcap"));
    assert_eq!(output.len(), 4631);
    assert_eq!(
        output.iter().map(|(_, bytes)| bytes.len()).sum::<usize>(),
        outcome.count(1, "tx_bytes")
    );
}
