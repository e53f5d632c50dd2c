//! A virtual function, its mailbox and its PF.

use crate::driver::*;
use ringway_sim::{CardConfig, Fault, Part, Vf};

pub const MESSAGE: u32 = 0x200;
pub const MAILBOX: u32 = 0x2FC;
pub const CC: u64 = 1 << 39;
const VFTDBAL: u32 = 0x2000;
const VFTDT: u32 = 0x2018;
const GRANTED: u32 = 0b101 << 29;
const REFUSED: u32 = 0b011 << 29;

fn of(part: Part, vf: Vf) -> Driver {
    Driver::on(CardConfig { part, vf: Some(vf), ..CardConfig::default() })
}

pub fn new(part: Part) -> Driver {
    of(part, Vf::TRUSTED)
}

pub fn reset(driver: &mut Driver) {
    driver.set(CTRL, 1 << 26);
    assert!(driver.poll(MAILBOX, 0xC0, 0));
}

pub fn request(driver: &mut Driver, words: &[u32]) {
    driver.set(MAILBOX, 4);
    assert_ne!(driver.get(MAILBOX) & 4, 0);
    (MESSAGE..).step_by(4).zip(words).for_each(|(at, &word)| driver.set(at, word));
    driver.set(MAILBOX, 1);
}

fn ask(driver: &mut Driver, words: &[u32]) -> [u32; 3] {
    request(driver, words);
    assert!(driver.poll(MAILBOX, 0x30, 0x30));
    [0, 4, 8].map(|at| driver.get(MESSAGE + at))
}

fn introduced(mut driver: Driver) -> Driver {
    reset(&mut driver);
    assert_eq!(ask(&mut driver, &[1]), [1 << 31 | 1, 2, 0x100]);
    driver
}

pub fn started(mut driver: Driver) -> Driver {
    driver.enable_queue(VFTDBAL, TX_RING, 0);
    driver.set(DCA_RXCTRL, 0);
    driver.set(SRRCTL, 1 << 25 | 2);
    driver.enable_queue(RDBAL, RX_RING, 0);
    (0..RING).for_each(|index| driver.refill(index));
    driver.ring(RDT, RING - 1);
    driver
}

pub fn running(part: Part) -> Driver {
    started(introduced(new(part)))
}

pub fn with_context(mut driver: Driver) -> Driver {
    driver.push([14 << 9, 1 << 29 | 2 << 20]);
    driver
}

fn send(driver: &mut Driver, bytes: &[u8], command: u64) {
    driver.queue(bytes, command);
    driver.ring(VFTDT, driver.tx_next);
    driver.step();
}

pub fn sending(mut driver: Driver, command: u64) -> Driver {
    send(&mut driver, &frame(60), command);
    driver
}

fn takes(driver: &mut Driver, start: &[u8]) -> bool {
    driver.receive(&[start, &frame(60)[start.len()..]].concat()).is_some()
}

#[test]
fn news_clears_when_read_and_the_pf_owns_the_mailbox_while_it_works() {
    let mut driver = new(Part::X550);
    driver.set(CTRL, 1 << 26);
    assert_eq!([(); 3].map(|()| driver.get(MAILBOX)), [0x40, 0x80, 0]);
    request(&mut driver, &[1]);
    driver.set(MAILBOX, 4);
    assert_eq!([(); 3].map(|()| driver.get(MAILBOX)), [0x08, 0x30, 0]);
    driver.assert_clean();
}

#[test]
fn the_pf_refuses_what_comes_too_early_or_is_unknown() {
    let mut driver = new(Part::X550);
    reset(&mut driver);
    assert_eq!(ask(&mut driver, &[8, 2])[0], 1 << 30 | 8);
    let mut driver = introduced(driver);
    for words in [[9, 0], [8, 1], [8, 6], [0x0C, 2], [0x77, 0], [5, 10_000]] {
        assert_eq!(ask(&mut driver, &words)[0], REFUSED | words[0], "{words:?}");
    }
    assert_eq!(ask(&mut driver, &[8, 2])[0], GRANTED | 8);
    assert_eq!(ask(&mut driver, &[9]), [GRANTED | 9, 2, 2]);
}

#[test]
fn filters_follow_the_requests() {
    let mut driver = running(Part::X550);
    let (group, extra) = ([1, 0, 0x5E, 0, 0x30, 0x12], [2, 0, 0, 0, 0, 7]);
    let tagged = [&frame(12)[..], &[0x81, 0, 0, 9]].concat();
    for (start, words) in [
        (&group[..], &[1 << 16 | 3, 0x123][..]),
        (&extra, &[1 << 16 | 6, 2, 0x700]),
        (&tagged, &[1 << 16 | 4, 9]),
    ] {
        assert!(!takes(&mut driver, start));
        assert_eq!(ask(&mut driver, words)[0], GRANTED | words[0]);
        assert!(takes(&mut driver, start), "{words:?}");
    }
    driver.assert_clean();
}

#[test]
fn an_untrusted_vf_is_granted_less_and_cannot_send_from_another_address() {
    let mut driver = with_context(started(introduced(of(Part::X550, Vf::UNTRUSTED))));
    ask(&mut driver, &[8, 4]);
    assert_eq!(ask(&mut driver, &[0x0C, 3])[..2], [GRANTED | 0x0C, 1]);
    let mut own = frame(60);
    own[11] = 1;
    for bytes in [&frame(60), &own] {
        send(&mut driver, bytes, whole(60) | CC);
    }
    assert_eq!((driver.card.totals().tx_spoofed, &driver.outgoing.frames), (1, &[own].into()));
    driver.assert_clean();
}

#[test]
fn counters_wrap_and_outlast_reads_and_resets() {
    let mut driver = with_context(running(Part::X550));
    let registers = [0x101C, 0x1020, 0x1024, 0x201C, 0x2020, 0x2024];
    assert_eq!(registers.map(|at| driver.get(at))[..3], [u32::MAX - 2, u32::MAX - 2, 0xF]);
    for _ in 0..5 {
        driver.receive(&frame(60)).unwrap();
        driver = sending(driver, whole(60) | CC);
    }
    for _ in 0..2 {
        assert_eq!(registers.map(|at| driver.get(at)), [2, 317, 0, 2, 317, 0]);
        reset(&mut driver);
    }
    assert_eq!([RXDCTL, RDT, 0x2010].map(|at| driver.get(at)), [0, 4, 6], "rule V4");
}

#[test]
fn a_reset_of_the_pf_stops_the_queues_and_takes_back_clear_to_send() {
    let mut driver = running(Part::X540);
    driver.card.inject(Fault::PfReset);
    assert!(!takes(&mut driver, &[]));
    let seen = [MAILBOX, MAILBOX, MESSAGE, RXDCTL].map(|at| driver.get(at));
    assert_eq!(seen, [0x50, 0x80, 0x100, 0]);
    assert_eq!(ask(&mut driver, &[8, 2])[0], 1 << 30 | 8);
    driver.assert_clean();
}

#[test]
fn arbitrary_accesses_and_requests_cause_no_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    for part in Part::ALL {
        let mut driver = running(part);
        for _ in 0..3000 {
            let (offset, value) = (random.u32(..0x1000) * 4, random.u32(..));
            driver.get(offset);
            driver.set(offset, value >> random.u32(..32));
            driver.set(MAILBOX, 4);
            driver.get(MAILBOX);
            driver.set(MESSAGE, value & 0xFF_001F);
            driver.set(MESSAGE + 4, random.u32(..) >> random.u32(..32));
            driver.set(MAILBOX, 1);
            driver.sleep(1000);
            driver.receive(&frame(60));
        }
        assert!(driver.card.totals().rx_frames > 0);
    }
}
