//! Receive-side scaling: the hash, its type and the queue.

use crate::driver::*;
use crate::offloads::{V4, V6, tcp, udp};
use ringway_sim::Part;

const RXCSUM: u32 = 0x5000;
const MRQC: u32 = 0x5818;
const RETA: u32 = 0x5C00;
const ERETA: u32 = 0xEE80;
const EVERY_WAY: u32 = 0xF3 << 16;

/// A card that hashes by `ways` with the key of Microsoft's verification suite, all to queue 0.
fn with_rss(part: Part, ways: u32) -> Driver {
    const KEY: [u32; 10] = [
        0x6d5a56da, 0x255b0ec2, 0x4167253d, 0x43a38fb0, 0xd0ca2bcb, 0xae7b30b4, 0x77cb2da3,
        0x8030f20c, 0x6a42b73b, 0xbeac01fa,
    ];
    let mut driver = Driver::of(part).started();
    (0..).zip(KEY).for_each(|(at, word)| driver.set(0x5C80 + 4 * at, word.swap_bytes()));
    driver.set(RXCSUM, 1 << 13);
    driver.set(MRQC, ways | 1);
    driver
}

/// The RSS type and the hash in a frame's descriptor.
fn report(driver: &mut Driver, frame: &[u8]) -> (u64, u64) {
    let word = driver.receive(frame).unwrap().0[0];
    (word & 0xF, word >> 32)
}

#[test]
fn the_hashes_are_those_of_the_published_verification_suite() {
    let vectors = [
        (V4, [0x323e8fc2, 0x51ccc178]),
        (["199.92.111.2:14230", "65.69.140.83:4739"], [0xd718262a, 0xc626b0ea]),
        (["24.19.198.95:12898", "12.22.207.184:38024"], [0xd2d0a5de, 0x5c2b394a]),
        (["38.27.205.30:48228", "209.142.163.6:2217"], [0x82989176, 0xafc7327f]),
        (["153.39.163.191:44251", "202.188.127.2:1303"], [0x5d1809c5, 0x10e828a2]),
        (V6, [0x2cc18cd5, 0x40207d3d]),
        (["[3ffe:501:8::260:97ff:fe40:efab]:14230", "[ff02::1]:4739"], [0x0f0c461c, 0xdde51bbf]),
        (
            ["[3ffe:1900:4545:3:200:f8ff:fe21:67cf]:44251", "[fe80::200:f8ff:fe21:67cf]:38024"],
            [0x4b61e985, 0x02d1feef],
        ),
    ];
    // TCP is hashed with its ports, and UDP here by addresses alone.
    let mut driver = with_rss(Part::I82599Sfp, 0x33 << 16);
    for (ends, hashes) in vectors {
        let packets = [udp(ends, &[]), tcp(ends, 0, 0, false, &[])];
        assert_eq!(packets.map(|packet| report(&mut driver, &packet).1), hashes);
    }
}

#[test]
fn each_way_to_hash_has_its_bit_and_its_type() {
    let [tcp4, tcp6] = [V4, V6].map(|ends| tcp(ends, 0, 0, false, &[]));
    let frames = [tcp4, udp(V4, &[]), tcp6, udp(V6, &[]), frame(60)];
    for (ways, types) in [
        (1 << 16, [1, 0, 0, 0, 0]),
        (1 << 17, [2, 2, 0, 0, 0]),
        (1 << 20, [0, 0, 5, 5, 0]),
        (1 << 21, [0, 0, 3, 0, 0]),
        (1 << 22, [0, 7, 0, 0, 0]),
        (1 << 23, [0, 0, 0, 8, 0]),
        (EVERY_WAY, [1, 7, 3, 8, 0]),
    ] {
        let mut driver = with_rss(Part::I82599Sfp, ways);
        assert_eq!(frames.each_ref().map(|frame| report(&mut driver, frame).0), types, "{ways:x}");
    }
}

#[test]
fn tags_and_options_are_skipped_fragments_have_no_ports_and_the_hash_needs_pcsd() {
    let mut driver = with_rss(Part::I82599Sfp, EVERY_WAY);
    let (v4, v6) = (udp(V4, &[]), udp(V6, &[]));
    let tagged = [&v4[..12], &[0x81, 0, 0, 7], &v4[12..]].concat();
    assert_eq!(report(&mut driver, &tagged), (7, 0x51ccc178));
    for flags_and_offset in [[0x20, 0], [0, 1]] {
        let fragment = [&v4[..20], &flags_and_offset, &v4[22..]].concat();
        assert_eq!(report(&mut driver, &fragment), (2, 0x323e8fc2));
    }
    let behind = |header| {
        [&v6[..18], &[0, 16, header], &v6[21..54], &[17, 0, 0, 0, 0, 0, 0, 0], &v6[54..]].concat()
    };
    assert_eq!(report(&mut driver, &behind(60)), (8, 0x40207d3d));
    assert_eq!(report(&mut driver, &behind(44)), (5, 0x2cc18cd5));
    driver.set(RXCSUM, 0);
    assert_eq!(report(&mut driver, &v4), (7, 0));
}

#[test]
fn an_x550_looks_up_nine_bits_of_the_hash_and_has_more_queues() {
    for (part, queue) in [(Part::X540, 3), (Part::X550, 35)] {
        let mut driver = with_rss(part, EVERY_WAY);
        // The hash ends in 0x178.
        driver.set(if part == Part::X550 { ERETA + 0x178 - 128 } else { RETA + 0x78 }, 35);
        assert_eq!(driver.card.queue_of(&udp(V4, &[])), queue);
    }
}

#[test]
fn a_frame_is_steered_to_its_queue_and_an_empty_queue_blocks_the_rest() {
    let mut driver = with_rss(Part::I82599Sfp, 1 << 16);
    driver.set(RETA + 0x78, 3);
    driver.enable_queue(RDBAL + 3 * 0x40, HEAD, 0);
    driver.incoming.is_lossy = true;
    let steered = tcp(V4, 0, 0, false, &frame(20));
    assert!(driver.receive(&steered).is_none() && driver.receive(&frame(60)).is_none());
    driver.describe(HEAD, 0, [TX_BUFFERS, 0]);
    driver.ring(RDT + 3 * 0x40, 1);
    driver.step();
    assert_eq!(driver.bytes(TX_BUFFERS, steered.len()), steered);
    assert_eq!(driver.take().unwrap().1, frame(60));
}
