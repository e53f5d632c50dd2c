//! The checks. Each opens the ports anew.

use crate::station::{BUFFERS, PATIENCE, Station, compare, config, frame, frames, until};
use crate::{Options, queues};
use anyhow::{Context as _, Result, bail, ensure};
use ringway::{Batch, Cause, Config, ErrorKind};
use std::time::Instant;

type Check = fn(&Options) -> Result<()>;

pub const ALL: [(&str, Check); 11] = [
    ("every length crosses whole each way, and both ends count the same", every_length),
    ("long frames are delivered whole or counted", long_frames),
    ("what a full ring does not take stays with the caller, in order", full_ring),
    ("traffic resumes when the program gives its buffers back", held_buffers),
    ("a pool of 16 that was all in flight allocates again", small_pool),
    ("frames of another pool are sent", other_pool),
    ("frames that grow into their headroom leave whole, and change no other", headroom),
    ("dropped queues give their buffers back, and start again", restart),
    ("without promiscuous mode, own and broadcast frames arrive", own_address),
    ("a sleeper wakes for a single frame, and for all of a burst", interrupts),
    ("several queues each get their own flows and interrupts, or are refused", queues::several),
];

fn tagged(number: usize, len: usize) -> Vec<u8> {
    let mut frame = frame(number, len - 4);
    frame.splice(12..12, [0x81, 0x00, 0x20, 0x07]);
    frame
}

fn every_length(options: &Options) -> Result<()> {
    let (mut near, mut far) = options.pair()?;
    let plain = (14..=1514).map(|len| frame(len, len));
    let all: Vec<_> = plain.chain([64, 1515, 1518].map(|len| tagged(len, len))).collect();
    let mut bytes = 0;
    for sent in all.chunks(101) {
        let mut padded = sent.to_vec();
        padded.iter_mut().for_each(|frame| frame.resize(frame.len().max(60), 0));
        bytes += padded.iter().map(|frame| frame.len() as u64).sum::<u64>();
        near.send(sent)?;
        far.expect(&padded)?;
        far.send(sent)?;
        near.expect(&padded)?;
    }
    for counters in [near.port.counters(), far.port.counters()] {
        let found =
            [(counters.rx_packets, counters.rx_bytes), (counters.tx_packets, counters.tx_bytes)];
        let expected = [(all.len() as u64, bytes); 2];
        ensure!(found == expected && counters.drops.total() == 0, "{counters:?}, not {expected:?}");
    }
    Ok(())
}

fn long_frames(options: &Options) -> Result<()> {
    let (mut near, mut far) = options.pair()?;
    near.send(&[frame(0, 100), frame(1, 1519), frame(2, 100)])?;
    far.expect(&[frame(0, 100), frame(2, 100)])?;
    ensure!(near.port.counters().tx_too_long == 1, "a frame too long to send was not counted");
    drop((near, far));

    let jumbo = config(|config| config.mtu = options.largest_mtu);
    if jumbo.mtu < 9000 {
        let opened = options.context()?.open(&options.near, &config(|config| config.mtu = 9000));
        let Err(refusal) = opened else { bail!("an MTU of 9000 was accepted") };
        ensure!(refusal.to_string().contains("MTU"), "the refusal names no MTU: {refusal}");
    }
    let mut sent = vec![frame(0, 1514), tagged(1, 1518)];
    let lengths = [2049, jumbo.mtu + 14].into_iter();
    sent.extend(
        lengths.filter(|len| (1519..=jumbo.mtu + 14).contains(len)).map(|len| frame(2, len)),
    );
    sent.push(frame(3, 60));
    for receiver in [&jumbo, &Config::default()] {
        let (mut near, mut far) = options.pair_with(&jumbo, receiver)?;
        let mut fitting = sent.clone();
        fitting.retain(|frame| frame.len() <= receiver.mtu + 18);
        near.send(&sent)?;
        far.expect(&fitting)?;
        let (drops, too_long) = (far.port.counters().drops, (sent.len() - fitting.len()) as u64);
        let is_counted = drops.get(Cause::TooLong) == too_long && drops.total() == too_long;
        ensure!(is_counted || options.silent_drops, "{too_long} too long, and {drops:?} counted");
    }
    Ok(())
}

fn full_ring(options: &Options) -> Result<()> {
    let small = config(|config| config.ring_size = 64);
    let (mut near, mut far) = options.pair_with(&small, &Config::default())?;
    let sent = frames(0..200, 60);
    near.load(&sent)?;
    let taken = near.tx.send(&mut near.pool, &mut near.batch)?;
    compare(&near.batch.iter().map(<[u8]>::to_vec).collect::<Vec<_>>(), &sent[taken..])?;
    until("all frames", || {
        near.tx.send(&mut near.pool, &mut near.batch)?;
        far.rx.recv(&mut far.pool, &mut far.batch)?;
        Ok(far.batch.len() >= sent.len())
    })?;
    near.tx.flush(&mut near.pool, PATIENCE)?;
    far.expect(&sent)
}

fn held_buffers(options: &Options) -> Result<()> {
    let small = config(|config| config.ring_size = 64);
    let (mut near, mut far) = options.pair_with(&Config::default(), &small)?;
    let mut held = Vec::new();
    let mut hoard = |far: &mut Station| -> Result<()> {
        while far.batch.push(&mut far.pool, &[])?.is_some() || !far.batch.is_empty() {
            held.extend(far.batch.detach(0));
        }
        Ok(())
    };
    // More frames than the ring has buffers, in lots that any cable holds.
    hoard(&mut far)?;
    for _ in 0..8 {
        near.load(&frames(0..16, 60))?;
        near.hand_over()?;
        std::thread::sleep(PATIENCE / 2000);
        far.rx.recv(&mut far.pool, &mut far.batch)?;
        hoard(&mut far)?;
    }
    drop(held);
    // A device may drop the rest or keep it, so frames are offered until one gets through.
    let mut offered = 1000;
    until("traffic to resume", || {
        offered += 1;
        near.load(&[frame(offered, 61)])?;
        near.hand_over()?;
        std::thread::sleep(PATIENCE / 2000);
        far.rx.recv(&mut far.pool, &mut far.batch)?;
        Ok(far.take()?.iter().any(|frame| frame.len() == 61))
    })?;
    // This leaves nothing on the cable for the next check.
    near.load(&[frame(0, 62)])?;
    near.hand_over()?;
    until("the last frame", || {
        far.rx.recv(&mut far.pool, &mut far.batch)?;
        Ok(far.take()?.contains(&frame(0, 62)))
    })
}

fn small_pool(options: &Options) -> Result<()> {
    let (context, config) = (options.context()?, Config::default());
    let (near, far) = (context.open(&options.near, &config)?, context.open(&options.far, &config)?);
    let mut far = Station::start(far, context.pool(BUFFERS, &config)?)?;
    let mut pool = context.pool(16, &config)?;
    let (mut tx, mut batch) = (near.tx_queue(0, &mut pool)?, Batch::new(&pool, 16)?);
    near.wait_for_link(PATIENCE)?;
    far.port.wait_for_link(PATIENCE)?;
    for round in 0..3 {
        let sent = frames(round * 16..round * 16 + 16, 60);
        for frame in &sent {
            until("a buffer", || Ok(batch.push(&mut pool, frame)?.is_some()))?;
        }
        ensure!(tx.send(&mut pool, &mut batch)? == 16, "an empty ring did not take 16 frames");
        far.expect(&sent)?;
    }
    Ok(())
}

fn other_pool(options: &Options) -> Result<()> {
    let (mut near, mut far) = options.pair()?;
    let sent = frames(0..40, 200);
    near.send(&sent)?;
    far.gather(sent.len())?;
    let is_refused = near.tx.send(&mut far.pool, &mut far.batch).is_err();
    ensure!(is_refused, "a queue was used with a pool that is not its own");
    let mut foreign = std::mem::replace(&mut far.batch, Batch::new(&far.pool, 256)?);
    until("room", || {
        Ok(near.tx.send(&mut near.pool, &mut foreign).map(|_| foreign.is_empty())?)
    })?;
    near.tx.flush(&mut near.pool, PATIENCE)?;
    far.expect(&sent)
}

fn headroom(options: &Options) -> Result<()> {
    let (mut near, mut far) = options.pair()?;
    // Enough rounds for every buffer in the rings to come round again.
    for growth in [128, 0, 117, 4, 128, 1, 0] {
        let mut expected = frames(0..200, 200);
        near.send(&expected)?;
        far.gather(expected.len())?;
        for (number, (mut made, expected)) in far.batch.frames().zip(&mut expected).enumerate() {
            let front = frame(number, 14 + growth);
            if number % 3 == 0 {
                made.grow_front(growth).ok().context("a received frame lacks its headroom")?;
                made[..front.len()].copy_from_slice(&front);
                expected.splice(..14, front);
            } else if number % 3 == 1 {
                made.shrink_front(growth);
                made[..14].copy_from_slice(&front[..14]);
                expected.drain(14..front.len());
            }
        }
        far.send_batch()?;
        near.expect(&expected)?;
    }
    Ok(())
}

fn restart(options: &Options) -> Result<()> {
    let (mut near, mut far) = options.pair()?;
    for round in 0..2 {
        near.send(&[frame(round, 60)])?;
        far.expect(&[frame(round, 60)])?;
        let Station { rx, tx, batch, mut pool, port } = far;
        drop((rx, tx, batch));
        ensure!(pool.available() == BUFFERS, "{} of {BUFFERS} came back", pool.available());
        far = Station::start(port, pool)?;
        far.port.wait_for_link(PATIENCE)?;
        far.send(&[frame(round, 61)])?;
        near.expect(&[frame(round, 61)])?;
    }
    let Station { rx, tx, port, .. } = far;
    drop((rx, tx));
    Ok(port.close()?)
}

fn own_address(options: &Options) -> Result<()> {
    let choosy = config(|config| config.promiscuous = false);
    let (mut near, mut far) = options.pair_with(&Config::default(), &choosy)?;
    let mut sent = frames(0..2, 60);
    sent[0][..6].copy_from_slice(&far.port.mac().octets());
    sent[1][..6].fill(0xff);
    ensure!(sent[0][0] & 1 == 0 && sent[0][..6] != [0; 6], "{} is no address", far.port.mac());
    near.send(&sent)?;
    far.expect(&sent)
}

fn interrupts(options: &Options) -> Result<()> {
    let sleepy = config(|config| config.interrupts = true);
    if options.no_interrupts {
        let kind = options.context()?.open(&options.far, &sleepy).err().map(|why| why.kind());
        ensure!(kind == Some(ErrorKind::Unsupported), "asking for interrupts gave {kind:?}");
        return Ok(());
    }
    let (mut near, mut far) = options.pair_with(&Config::default(), &sleepy)?;
    far.batch.set_capacity(8)?;
    for count in [1, 100, 1, 200] {
        let (sent, mut arrived, start) = (frames(0..count, 60), Vec::new(), Instant::now());
        until("an idle queue", || {
            far.rx.recv(&mut far.pool, &mut far.batch)?;
            Ok(far.rx.arm(&mut far.pool)?)
        })?;
        std::thread::scope(|scope| {
            // The frames come once the receiver sleeps, so only an interrupt can wake it in time.
            let sender = scope.spawn(|| {
                std::thread::sleep(PATIENCE / 1000);
                near.send(&sent)
            });
            while arrived.len() < count {
                far.rx.wait(&mut far.pool, PATIENCE)?;
                ensure!(start.elapsed() < PATIENCE, "asleep after {} of {count}", arrived.len());
                far.rx.recv(&mut far.pool, &mut far.batch)?;
                arrived.extend(far.take()?);
            }
            sender.join().ok().context("the sender panicked")?
        })?;
        compare(&arrived, &sent)?;
    }
    Ok(())
}
