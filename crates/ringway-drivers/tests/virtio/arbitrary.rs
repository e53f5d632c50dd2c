//! Devices and back ends whose replies are arbitrary. The fuzz targets include this file too.

use crate::device::{KINDS, RX, Scripted, TX};
use ringway_core::{Batch, Config, Device, MacAddress, Pool, Sender, new_pool};
use ringway_linux::AddressSpace;
use ringway_linux::vhost_user::{Rings, VhostUser};
use ringway_sim::virtio::feature::{MQ, RSS};
use std::collections::HashSet;
use std::{io::Write, net::Shutdown, os::unix::net::UnixStream, time::Duration};

const BUFFERS: usize = 100;

fn small() -> Config {
    let mut config = Config::default();
    config.ring_size = 64;
    config
}

/// Takes a port through its life, and tells how many frames it delivered if it opened.
///
/// The first byte picks the device. Each further four are a step: the device misreads a register,
/// scribbles on a ring or does its job, or the program does its own.
pub fn drive_device(bytes: &[u8]) -> Option<usize> {
    let [kind, early, steps @ ..] = bytes else { return None };
    let (space, mut config) = (AddressSpace::new(), small());
    config.queues = 1 + u16::from(kind >> 4 & 1);
    let offered = KINDS[usize::from(kind & 15) % KINDS.len()] | MQ | RSS;
    let card = Scripted::new(offered, space.clone());
    let _attachment = space.attach(card.clone()).unwrap();
    let steps = steps.as_chunks::<4>().0;
    if *early < 128 {
        let noise = steps.iter().take(2).map(|&step| u32::from_le_bytes(step));
        card.state().noise = vec![0; (*early).into()].into_iter().chain(noise).collect();
    }
    config.interrupts = *kind >= 224;
    let mut device = ringway_drivers::open(card.clone(), &config).ok()?;
    let mut pool = new_pool(&*space, BUFFERS, &config).unwrap();
    let delivered = take_steps(&mut *device, &card, &mut pool, steps);
    card.state().noise.clear();
    let _ = device.close();
    assert_eq!(pool.available(), BUFFERS, "a buffer was lost, or is owned twice");
    delivered
}

fn take_steps(
    device: &mut dyn Device,
    card: &Scripted,
    pool: &mut Pool,
    steps: &[[u8; 4]],
) -> Option<usize> {
    let mut rx = device.start_rx(0, pool).ok()?;
    let mut tx = Sender::new(device.start_tx(0, pool).ok()?, pool);
    let (mut batch, mut delivered) = (Batch::new(pool, 40).unwrap(), 0);
    for &[step, a, b, c] in steps {
        match step % 16 {
            0..=3 => delivered += rx.receive(pool, &mut batch).unwrap_or(0),
            4 | 5 => _ = tx.send(pool, &mut batch),
            6 => match a % 8 {
                0 => _ = device.set_promiscuous(b < 128),
                1 => _ = device.set_mac(MacAddress::new([2, 0, 0, 0, b, c])),
                2 => _ = (device.arm_interrupt(0), device.wait_for_link(Duration::from_secs(1))),
                3 => card.state().noise.push_back(u32::from_le_bytes([b, c, 0, 0])),
                4 => _ = (rx.has_work(pool), pool.available()),
                _ => batch.clear(pool).unwrap(),
            },
            _ => act_as_device(card, [step, a, b, c]),
        }
        assert!(batch.iter().all(|frame| (14..=1518).contains(&frame.len())));
        let places: HashSet<_> = batch.iter().map(<[u8]>::as_ptr).collect();
        assert_eq!(places.len(), batch.len(), "two frames share a buffer");
    }
    let _ = (device.stop_rx(0), device.stop_tx(0));
    Some(delivered)
}

fn act_as_device(card: &Scripted, [step, a, b, c]: [u8; 4]) {
    let (mut state, number) = (card.state(), u16::from_le_bytes([b, c]));
    let queue = if step % 16 < 13 { RX } else { TX };
    let Some((ring, memory)) = state.running(queue) else { return };
    match step % 16 {
        7..=10 => {
            (0..a % 16).for_each(|_| _ = ring.receive(memory, &vec![a; (number % 2200).into()]))
        }
        11 | 13 | 14 => {
            for _ in 0..a % 16 {
                let Ok(Some(mut buffer)) = ring.pop(memory) else { return };
                buffer.id ^= if a >= 240 { b.into() } else { 0 };
                let _ = ring.push(memory, &buffer, number.into());
            }
        }
        _ => {
            let area = ring.areas[if step < 128 { 0 } else { 2 }];
            let _ = memory.write(area + 2 * u64::from(a), &[b, c]);
        }
    }
}

/// Runs a port against a back end whose whole output is `bytes`, and tells whether it opened.
pub fn drive_back_end(bytes: &[u8]) -> bool {
    let (front, mut back) = UnixStream::pair().unwrap();
    // No more than the socket holds, since nobody reads yet.
    back.write_all(&bytes[..bytes.len().min(16384)]).unwrap();
    back.shutdown(Shutdown::Write).unwrap();
    let (space, mut config) = (AddressSpace::new(), small());
    config.queues = 1 + bytes.len() as u16 % 2;
    let transport =
        VhostUser::over(front.into(), space.clone(), Rings::Any, Duration::from_secs(1));
    let Ok(mut device) = ringway_drivers::open_virtio(Box::new(transport.unwrap()), &config) else {
        return false;
    };
    let mut pool = new_pool(&*space, 1, &config).unwrap();
    let _rings = (device.start_rx(0, &mut pool), device.start_tx(0, &mut pool));
    let _ = (device.link(), device.stop_rx(0), device.stop_tx(0), device.close());
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arbitrary_devices_cause_no_panic_and_no_loss() {
        let mut random = fastrand::Rng::with_seed(1);
        let run =
            |_| drive_device(&Vec::from_iter((0..random.usize(..1200)).map(|_| random.u8(..))));
        let delivered = Vec::from_iter((0..400).filter_map(run));
        let frames: usize = delivered.iter().sum();
        assert!(delivered.len() > 100 && frames > 2000, "little was tried: {frames} frames");
    }

    #[test]
    fn damaged_replies_of_a_back_end_cause_no_panic() {
        let reply = |request| [request, 5, 8, 1 << 15, 5].map(u32::to_le_bytes).concat();
        let good = [1, 1, 1, 1, 1, 11, 1, 1, 11, 1, 1, 11, 11].map(reply).concat();
        assert!(drive_back_end(&good));
        let damaged = |at: usize| {
            let mut script = good.clone();
            script[at] ^= 0x85;
            drive_back_end(&script) & drive_back_end(&good[..at])
        };
        let opened = (0..good.len()).step_by(4).filter(|&at| damaged(at)).count();
        assert!((1..good.len() / 4).contains(&opened));
    }
}
