//! Running a function on plain bytes, for tests and fuzzing.

use crate::checksum::checksum;
use crate::headers::{Ethernet, Ipv4, ether_type, set16};
use ringway_core::{
    Batch, Config, Frame, Function, Heap, Pool, PortId, Time, Verdict, handed_to, new_pool,
};
use std::{cell::RefCell, time::Duration};

thread_local! {
    static BUFFER: RefCell<(Batch, Pool)> = {
        let pool = new_pool(&Heap, 1, &Config::default()).expect("one buffer fits in memory");
        RefCell::new((Batch::new(&pool, 1).expect("a batch may hold one frame"), pool))
    };
}

/// Gives `function` one frame without a `tick`, and returns its verdict and the frame afterwards.
///
/// # Panics
///
/// If `bytes` would not fit the default MTU.
pub fn run(
    function: &mut impl Function,
    port: usize,
    bytes: &[u8],
    now: Time,
) -> (Verdict, Vec<u8>) {
    BUFFER.with_borrow_mut(|(batch, pool)| {
        batch.clear(pool).expect("the batch is the pool's");
        let mut frame = batch.push(pool, bytes).ok().flatten().expect("the frame fits a buffer");
        function.prefetch(&frame);
        let verdict = function.process(PortId::new(port), frame.reborrow(), now);
        (verdict, frame.to_vec())
    })
}

/// Several workers' functions as one. Frames arrive at each in turn, and follow their hand-overs.
pub(crate) struct Team<F> {
    functions: Vec<F>,
    frames: usize,
}

impl<F> Team<F> {
    pub fn new(functions: ringway_core::Result<Vec<F>>) -> Self {
        Self { functions: functions.expect("the settings are valid"), frames: 0 }
    }
}

impl<F: Function> Function for Team<F> {
    fn process(&mut self, input: PortId, mut frame: Frame<'_>, now: Time) -> Verdict {
        self.frames += 1;
        let (mut worker, mut note) = (self.frames % self.functions.len(), 0);
        // A NAT's hairpin is the longest way.
        for _ in 0..4 {
            self.functions[worker].tick(now);
            let verdict = self.functions[worker].process_shared(input, frame.reborrow(), note, now);
            let Some(next) = handed_to(verdict) else { return verdict };
            assert_ne!(next.0, worker);
            (worker, note) = next;
        }
        panic!("a frame was handed over four times")
    }
}

/// Cuts a fuzzer's input into frames, each with one of `ports` ports and a time.
///
/// A frame follows three bytes: its port and whether to mend its IPv4 checksum, which a fuzzer
/// would seldom hit; the logarithm of the pause before it; and its length less 14.
pub fn arrivals(mut bytes: &[u8], ports: usize) -> impl Iterator<Item = (usize, Vec<u8>, Time)> {
    let mut now = Time::default();
    std::iter::from_fn(move || {
        let (&[choice, pause, len], rest) = bytes.split_first_chunk()?;
        let (frame, rest) = rest.split_at_checked(14 + usize::from(len))?;
        let mut frame = frame.to_vec();
        if choice < 0xf0 {
            mend_checksum(&mut frame);
        }
        (bytes, now) = (rest, now + Duration::from_nanos((1 << (pause % 48)) - 1));
        Some((usize::from(choice) % ports, frame, now))
    })
}

/// Corrects the IPv4 header's checksum, if the frame has one.
pub fn mend_checksum(frame: &mut [u8]) -> Option<()> {
    let ethernet = Ethernet::parse(frame).ok().filter(|it| it.ether_type == ether_type::IPV4)?;
    let packet = &mut frame[ethernet.payload..];
    let len = usize::from(packet.first()? & 0xf) * 4;
    let header = packet.get_mut(..len.max(Ipv4::LEN))?;
    set16(header, Ipv4::CHECKSUM, 0);
    set16(header, Ipv4::CHECKSUM, checksum(header));
    Some(())
}
