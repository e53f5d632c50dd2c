//! The ixgbe driver's control path, on the model and on a device that talks nonsense.

mod arbitrary;
mod counters;
mod faults;
mod frames;
mod interrupts;
mod life_cycle;
mod link;
mod mailbox;
mod rig;
mod rss;
mod rss_agreement;
mod vf;

#[test]
fn arbitrary_answers_of_a_pf_cause_no_panic_and_no_hang() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut bytes = || Vec::from_iter((0..random.usize(..300)).map(|_| random.u8(..)));
    let opened = (0..2000).filter(|_| mailbox::drive(&bytes())).count();
    assert!((50..1950).contains(&opened), "{opened} of 2000 got past start-up");
}

#[test]
fn arbitrary_register_values_cause_no_panic_and_no_hang() {
    let mut state = 0x2545_F491_4F6C_DD1Du64;
    let mut next = move || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state
    };
    let mut opened = [0; arbitrary::IDS.len()];
    for _ in 0..4000 {
        // Short inputs repeat, which makes bits stick. Runs of ones end lists and remove the card.
        let len = 1 << (next() % 11);
        let ones = next() % 4;
        let byte = |_| if next() % 8 < ones { 0xFF } else { next() as u8 };
        let bytes = Vec::from_iter((0..len).map(byte));
        opened[usize::from(bytes[0]) % opened.len()] += usize::from(arbitrary::drive(&bytes));
    }
    let by_driver =
        [&opened[..9], &opened[9..12], &opened[12..]].map(|it| it.iter().sum::<usize>());
    assert!(by_driver.iter().all(|&count| count > 10), "too few got past start-up: {opened:?}");
}
