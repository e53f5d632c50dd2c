//! Both rings against a device that writes anything into descriptors.

use super::descriptor::{Advanced, Codec, Format, Legacy, Portable, Virtual};
use super::{ReceiveLimits, RxRing, TxRing, tails_only::TailsOnly};
use alloc::{sync::Arc, vec::Vec};
use ringway_core::{
    Batch, Config, Counters, Descriptors, DmaAllocator, Doorbell, Platform, Result, Sender,
    max_frame, new_pool,
};

const BUFFERS: usize = 160;
const RING_SIZE: usize = 96;

/// Plays `script` on the portable rings and on the vector rings, which must behave alike.
///
/// Nothing may panic, no frame may be longer than the MTU allows, and no buffer may be lost.
pub fn fuzz_rings(memory: &Arc<dyn DmaAllocator>, script: &[u8]) {
    let mut config = Config::default();
    compare::<Advanced>(memory, &config, ReceiveLimits::exact(&config), script);
    compare::<Virtual>(memory, &config, ReceiveLimits::exact(&config), script);
    // Frames of over 2,048 bytes span two descriptors.
    config.mtu = 2600;
    compare::<Legacy>(
        memory,
        &config,
        ReceiveLimits { buffer: 2048, passes_long_frames: true, boundary: None },
        script,
    );
}

fn compare<F: Format>(
    memory: &Arc<dyn DmaAllocator>,
    config: &Config,
    limits: ReceiveLimits,
    script: &[u8],
) {
    let expected = play::<F>(Portable, memory, config, limits, script).expect("the rings failed");
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = super::avx2::Avx2::detect() {
        assert_eq!(
            play::<F>(avx2, memory, config, limits, script).expect("the rings failed"),
            expected
        );
    }
}

/// Returns all that a program or the device could have seen.
fn play<F: Format>(
    codec: impl Codec,
    memory: &Arc<dyn DmaAllocator>,
    config: &Config,
    limits: ReceiveLimits,
    script: &[u8],
) -> Result<(Vec<u64>, Counters)> {
    let platform: Arc<dyn Platform> =
        Arc::new(TailsOnly(Arc::clone(memory), |_, tail| assert!((tail as usize) < RING_SIZE)));
    let write_back = |fields: u64| fields.rotate_left(if F::IS_LEGACY { 32 } else { 0 });
    let mut pool = new_pool(&**memory, BUFFERS, config)?;
    let tail = || Doorbell::new(Arc::clone(&platform), 0, 0);
    let incoming = Descriptors::new(&*platform, RING_SIZE)?;
    let outgoing = Descriptors::new(&*platform, RING_SIZE)?;
    let (rx, rx_hold) = RxRing::<F>::new(incoming.clone(), tail(), &pool, config, limits)?;
    let (tx, tx_hold) = TxRing::<F>::new(outgoing.clone(), tail(), &pool, config)?;
    let (mut rx, tx) = (rx.with(codec), tx.with(codec));
    let tallies = (Arc::clone(rx.tally()), Arc::clone(tx.tally()));
    let mut tx = Sender::new(tx, &pool);
    let mut batch = Batch::new(&pool, 72)?;
    let (mut seen, mut rx_slots, mut tx_slots) =
        (Vec::new(), incoming.iter().cycle(), outgoing.iter().cycle());

    for &[action, count, low, high] in script.as_chunks().0 {
        let (count, number) = (usize::from(count % 64), u16::from_le_bytes([low, high]));
        match action % 8 {
            0 | 1 => {
                for (i, descriptor) in rx_slots.by_ref().take(count).enumerate() {
                    let length = 14 + (usize::from(number) + 37 * i) % 1505;
                    descriptor.set(
                        1,
                        write_back((u64::from(number) << 48) | (length as u64) << 32 | 0b11),
                    );
                }
            }
            2 if action & 8 != 0 => rx_slots.by_ref().take(1 + count % 2).for_each(|descriptor| {
                descriptor.set(1, write_back(u64::from(limits.buffer) << 32 | 0b01));
            }),
            2 => rx_slots.by_ref().take(1).for_each(|descriptor| {
                descriptor.set(0, u64::MAX);
                descriptor
                    .set(1, write_back(u64::from(number >> (action / 16)) << 32 | count as u64));
            }),
            3 => tx_slots.by_ref().take(count).for_each(|descriptor| descriptor.set(1, 1 << 32)),
            4 => {
                if let Some(mut frame) = batch.frames().nth(count) {
                    frame.shrink_front(usize::from(action / 8));
                    let _ = frame.resize(usize::from(number % 2300));
                }
            }
            5 | 6 => {
                let held = batch.len();
                seen.push(rx.receive(&mut pool, &mut batch)? as u64);
                assert!(
                    batch
                        .iter()
                        .skip(held)
                        .all(|frame| (14..=max_frame(config)).contains(&frame.len()))
                );
                seen.extend(batch.iter().map(|frame| frame.len() as u64));
            }
            _ => seen.push(tx.send(&mut pool, &mut batch)? as u64),
        }
        // Each play has its own pool, so only an address's place within it can be compared.
        let words = incoming.iter().chain(outgoing.iter());
        let words = words.flat_map(|descriptor| [descriptor.get(0) % 4096, descriptor.get(1)]);
        seen.push(words.fold(0, |hash: u64, word| hash.wrapping_mul(31).wrapping_add(word)));
    }

    rx_hold.release();
    tx_hold.release();
    drop((rx, tx, batch));
    assert_eq!(pool.available(), BUFFERS);
    let mut counters = Counters::default();
    tallies.0.add_as_received(&mut counters);
    tallies.1.add_as_sent(&mut counters);
    Ok((seen, counters))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn vector_and_portable_rings_agree_whatever_the_device_writes(
            script in prop::collection::vec(any::<u8>(), 0..1200),
        ) {
            let memory: Arc<dyn DmaAllocator> = ringway_linux::AddressSpace::new();
            fuzz_rings(&memory, &script);
        }
    }
}
