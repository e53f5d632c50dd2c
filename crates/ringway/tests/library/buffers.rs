//! Pools, batches, frames and packets, with no port.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringway::{Batch, Config, Context, ErrorKind, Packet, Pool, RxQueue, TxQueue};
use std::panic::{AssertUnwindSafe, catch_unwind};

fn pool_of(buffers: usize) -> Pool {
    Context::new().unwrap().pool(buffers, &Config::default()).unwrap()
}

fn batch_of(pool: &mut Pool, frames: &[&[u8]]) -> Batch {
    let mut batch = Batch::new(pool, 8).unwrap();
    for frame in frames {
        batch.push(pool, frame).unwrap().unwrap();
    }
    batch
}

#[test]
fn everything_can_move_to_another_thread() {
    fn is_send<T: Send>() {}
    is_send::<(Context, ringway::Port, Pool, Batch, Packet, RxQueue, TxQueue, ringway::Engine)>();

    let mut pool = pool_of(4);
    let batch = batch_of(&mut pool, &[b"one", b"two"]);
    assert_eq!(pool.available(), 2);
    std::thread::spawn(move || assert_eq!(batch.iter().last(), Some(&b"two"[..]))).join().unwrap();
    assert_eq!(pool.available(), 4);
}

#[test]
fn frames_outlive_their_pool_and_context() {
    let mut pool = pool_of(2);
    let mut batch = batch_of(&mut pool, &[b"kept", b"detached"]);
    let packet = batch.detach(1).unwrap();
    drop(pool);
    assert_eq!(batch.iter().collect::<Vec<_>>(), [b"kept"]);
    drop(batch);
    assert_eq!(&*packet, b"detached");
}

#[test]
fn a_frame_grown_to_the_full_changes_no_other() {
    let mut pool = pool_of(3);
    let mut batch = batch_of(&mut pool, &[&[1; 2048], &[2; 60], &[3; 2048]]);
    let mut middle = batch.frames().nth(1).unwrap();
    middle.reborrow().grow_front(128).unwrap();
    middle.resize(middle.capacity()).unwrap();
    middle.fill(9);
    assert!(middle.grow_front(1).is_err() && middle.resize(middle.capacity() + 1).is_err());
    assert!(middle.grow_front(usize::MAX).is_err() && middle.resize(usize::MAX).is_err());
    assert_eq!(batch.iter().collect::<Vec<_>>(), [&[1; 2048][..], &[9; 2176], &[3; 2048]]);
}

#[test]
fn another_pool_is_refused_and_nothing_moves() {
    let (mut own, mut other) = (pool_of(2), pool_of(2));
    let mut batch = batch_of(&mut own, &[b"mine"]);
    assert_eq!(batch.clear(&mut other).unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert_eq!(batch.push(&mut other, b"x").unwrap_err().kind(), ErrorKind::InvalidArgument);
    let stranger = batch_of(&mut other, &[b"theirs"]).detach(0).unwrap();
    assert_eq!(&*batch.attach(stranger).unwrap_err(), b"theirs");
    assert_eq!((batch.len(), own.available(), other.available()), (1, 1, 2));
}

#[test]
fn a_panic_while_retaining_frees_no_buffer_twice() {
    let mut pool = pool_of(3);
    let mut batch = batch_of(&mut pool, &[b"drop", b"keep", b"boom"]);
    let judge =
        |frame: ringway::Frame| if &*frame == b"boom" { panic!() } else { &*frame == b"keep" };
    assert!(catch_unwind(AssertUnwindSafe(|| batch.retain(&mut pool, judge))).is_err());
    assert_eq!(batch.iter().collect::<Vec<_>>(), [b"keep"]);
    drop(batch);
    assert_eq!(pool.available(), 2);
}

#[test]
fn sizes_out_of_range_name_the_range() {
    let (context, mut config) = (Context::new().unwrap(), Config::default());
    assert!(context.pool(0, &config).unwrap_err().fix().contains("from 1 to"));
    assert!(context.pool(usize::MAX, &config).unwrap_err().fix().contains("4194304"));
    let mut pool = pool_of(1);
    assert!(Batch::new(&pool, 0).is_err());
    assert!(Batch::new(&pool, 257).unwrap_err().fix().contains("256"));
    let mut batch = Batch::new(&pool, 1).unwrap();
    assert!(batch.push(&mut pool, &[0; 2049]).unwrap_err().fix().contains("MTU"));
    config.mtu = 9001;
    assert!(context.pool(1, &config).unwrap_err().fix().contains("9000"));
}

#[derive(Clone, Debug)]
enum Step {
    Push(usize),
    Resize(usize, usize),
    GrowFront(usize, usize),
    ShrinkFront(usize, usize),
    Detach(usize),
    Attach,
    DropPacket,
    Retain(u8),
}

fn step() -> impl Strategy<Value = Step> {
    let (index, size) = (0..8usize, prop_oneof![0..200usize, 0..2300usize]);
    prop_oneof![
        4 => (0..=2048usize).prop_map(Step::Push),
        2 => (index.clone(), size.clone()).prop_map(|(i, n)| Step::Resize(i, n)),
        2 => (index.clone(), size.clone()).prop_map(|(i, n)| Step::GrowFront(i, n)),
        2 => (index.clone(), size).prop_map(|(i, n)| Step::ShrinkFront(i, n)),
        1 => index.prop_map(Step::Detach),
        1 => Just(Step::Attach),
        1 => Just(Step::DropPacket),
        1 => any::<u8>().prop_map(Step::Retain),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_batch_behaves_like_a_list_of_vectors(steps in prop::collection::vec(step(), 0..120)) {
        const BUFFERS: usize = 10;
        let mut pool = pool_of(BUFFERS);
        let mut batch = Batch::new(&pool, 8).unwrap();
        let mut list: Vec<Vec<u8>> = Vec::new();
        let mut packets: Vec<(Packet, Vec<u8>)> = Vec::new();

        for (serial, step) in steps.into_iter().enumerate() {
            match step {
                Step::Push(len) => {
                    let bytes: Vec<u8> = (0..len).map(|i| (i + serial) as u8 | 1).collect();
                    let fits = list.len() < 8 && list.len() + packets.len() < BUFFERS;
                    prop_assert_eq!(batch.push(&mut pool, &bytes).unwrap().is_some(), fits);
                    list.extend(fits.then_some(bytes));
                }
                Step::Resize(i, len) => if let Some(mut frame) = batch.frames().nth(i) {
                    prop_assert_eq!(frame.resize(len).is_ok(), len <= frame.capacity());
                    if len <= frame.capacity() {
                        list[i].resize(len, 0);
                    }
                },
                Step::GrowFront(i, count) => if let Some(mut frame) = batch.frames().nth(i) {
                    let fits = frame.len() + count <= frame.capacity();
                    prop_assert_eq!(frame.grow_front(count).is_ok(), fits);
                    if fits {
                        list[i].splice(..0, vec![0; count]);
                    }
                },
                Step::ShrinkFront(i, count) => if let Some(mut frame) = batch.frames().nth(i) {
                    frame.shrink_front(count);
                    list[i] = list[i].iter().copied().skip(count).collect();
                },
                Step::Detach(i) => packets.extend(batch.detach(i).map(|p| (p, list.remove(i)))),
                Step::Attach => if let Some((packet, bytes)) = packets.pop() {
                    prop_assert_eq!(batch.attach(packet).is_ok(), list.len() < 8);
                    list.extend((list.len() < 8).then_some(bytes));
                },
                Step::DropPacket => drop(packets.pop()),
                Step::Retain(mask) => {
                    let mut keeps = (0..8).map(|bit| mask >> bit & 1 == 1);
                    let mut again = keeps.clone();
                    batch.retain(&mut pool, |_| keeps.next().unwrap()).unwrap();
                    list.retain(|_| again.next().unwrap());
                }
            }
            prop_assert!(batch.iter().eq(list.iter().map(Vec::as_slice)));
            prop_assert!(packets.iter().all(|(packet, bytes)| **packet == **bytes));
            prop_assert_eq!(pool.available(), BUFFERS - list.len() - packets.len());
        }
    }
}

/// Rustdoc leaves these item types out, so `api/check` cannot hold them.
#[test]
fn a_batch_yields_frames_and_slices() {
    let mut batch = batch_of(&mut pool_of(1), &[b"only"]);
    let frame: ringway::Frame<'_> = batch.frames().next().unwrap();
    assert_eq!(&*frame, b"only");
    let bytes: &[u8] = batch.iter().next().unwrap();
    assert_eq!(bytes, b"only");
}
