//! MSI-X: no frame waits for a later one.

use crate::rig::*;
use ringway_core::{Config, ErrorKind};
use ringway_sim::Part;
use std::{os::fd::BorrowedFd, time::Duration};

fn start(rig: &Rig) -> Port {
    rig.start(&config(|c| c.interrupts = true)).unwrap()
}

/// How often a queue's vector has fired since the last call.
#[allow(unsafe_code)]
pub fn fired(port: &Port, queue: u16) -> u64 {
    // SAFETY: the model keeps the descriptor open, and the port keeps the model alive.
    let event = unsafe { BorrowedFd::borrow_raw(port.device.interrupt(queue).unwrap()) };
    let mut count = [0; 8];
    rustix::io::read(event, &mut count).map_or(0, |_| u64::from_ne_bytes(count))
}

/// Lets time pass with nothing on the wire.
pub fn idle(rig: &Rig, micros: u64) {
    rig.model.advance(Duration::from_micros(micros));
    rig.flood([]);
}

#[test]
fn a_vector_fires_once_each_time_it_is_armed() {
    for part in Part::ALL {
        let rig = Rig::of(part, &[]);
        let mut port = start(&rig);
        port.device.arm_interrupt(0).unwrap();
        idle(&rig, 100);
        assert_eq!(fired(&port, 0), 0);
        for expected in [1, 0, 0] {
            rig.flood(traffic(3));
            idle(&rig, 100);
            assert_eq!(fired(&port, 0), expected, "{part:?}");
        }
        drop(port);
        rig.check_rules(&[]);
    }
}

#[test]
fn a_frame_between_the_last_poll_and_arming_still_wakes() {
    let rig = Rig::plain();
    let mut port = start(&rig);
    for _ in 0..3 {
        assert_eq!(port.take_batch(), 0);
        rig.flood(traffic(1));
        idle(&rig, 100);
        assert_eq!(fired(&port, 0), 0);
        port.device.arm_interrupt(0).unwrap();
        idle(&rig, 0);
        assert_eq!((fired(&port, 0), port.take_batch()), (1, 1));
    }
}

#[test]
fn moderation_delays_an_interrupt_and_does_not_lose_it() {
    let rig = Rig::plain();
    let mut port = start(&rig);
    for expected in [1, 0] {
        port.device.arm_interrupt(0).unwrap();
        rig.flood(traffic(1));
        assert_eq!(fired(&port, 0), expected);
    }
    idle(&rig, 15);
    assert_eq!(fired(&port, 0), 0);
    idle(&rig, 10);
    assert_eq!(fired(&port, 0), 1);
}

#[test]
fn a_burst_larger_than_a_batch_is_delivered_without_a_further_frame() {
    let rig = Rig::plain();
    let mut port = start(&rig);
    port.device.arm_interrupt(0).unwrap();
    rig.flood(traffic(100));
    let mut received = 0;
    while fired(&port, 0) > 0 || port.rx.has_work(&mut port.pool) {
        received += port.take_batch();
        port.device.arm_interrupt(0).unwrap();
        idle(&rig, 100);
    }
    assert_eq!(received, 100);
}

#[test]
fn each_queue_has_its_own_vector() {
    for queue in [1, 2, 15] {
        let rig = Rig::plain();
        let mut port = rig.start(&config(|c| (c.interrupts, c.queues) = (true, 16))).unwrap();
        let _ring = port.device.start_rx(queue, &mut port.pool).unwrap();
        rig.steer_to(queue);
        (0..16).for_each(|queue| port.device.arm_interrupt(queue).unwrap());
        rig.flood(traffic(1));
        assert_eq!(Vec::from_iter((0..16).filter(|&other| fired(&port, other) > 0)), [queue]);
    }
}

#[test]
fn a_port_without_interrupts_says_so() {
    let mut port = Rig::plain().start(&Config::default()).unwrap();
    assert_eq!(port.device.interrupt(0), None);
    assert_eq!(port.device.arm_interrupt(0).unwrap_err().kind(), ErrorKind::InvalidArgument);
}
