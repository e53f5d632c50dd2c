//! A controller and a disk that say anything. The fuzz target `ahci_replies` shares this.

use crate::controller::Controller;
use crate::rig::Rig;
use ringway_drivers::ahci::Request;

/// The driver may fail, but each request that it ends must end once, and DMA must stay in its
/// memory. Returns whether the disk was opened.
pub fn drive(bytes: &[u8]) -> bool {
    let controller = Controller::new();
    let mut lies = std::collections::VecDeque::new();
    for &[kind, place, low, high] in bytes.as_chunks().0.iter().take(64) {
        let (mut state, value) = (controller.state(), u16::from_le_bytes([low, high]));
        match kind % 8 {
            0 => state.drive().words[usize::from(place)] = value,
            1 => state.drive().bad_sector = Some(place.into()),
            2 => state.drive().stalls_at = place.into()..u64::from(place) + u64::from(low),
            3 => (state.drive().bad_crcs, state.drive().bad_flushes) = (low.into(), high.into()),
            _ => {
                let lie = if kind % 8 == 4 { u32::MAX } else { u32::from(value) << (kind >> 3) };
                lies.extend(std::iter::repeat_n(0, place.into()).chain([lie]));
            }
        }
    }
    controller.state().lies = Some(lies);
    let Ok(mut rig) = Rig::on(&controller) else { return false };
    let size = rig.disk.identity().sector_bytes;
    let request = |number: u64| match (number % 8, number * u64::from(size)) {
        (7, _) => Request::Flush,
        (0..4, offset) => Request::Write { offset, bytes: size },
        (_, offset) => Request::Read { offset, bytes: size },
    };
    let requests: Vec<_> = (0..256).map(request).collect();
    let _ = requests.chunks(rig.disk.depth().into()).try_for_each(|it| rig.run(it).map(drop));
    true
}

#[test]
fn no_reply_causes_a_panic_or_a_hang() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut input = || (0..random.usize(..64)).map(|_| random.u8(..)).collect::<Vec<_>>();
    let opened = (0..300).filter(|_| drive(&input())).count();
    assert!((100..300).contains(&opened), "{opened}");
}
