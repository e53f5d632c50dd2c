use super::*;
use std::collections::HashMap;

const fn at(nanos: u64) -> Time {
    Time::from_nanos(nanos)
}

#[test]
fn it_behaves_like_a_map_that_forgets_and_fills_up() {
    const STEP: u64 = LAP.0 / 16;
    for capacity in [1, 3, 16, 17, 100] {
        let dice = Secret::new(Some(capacity));
        let mut table = Table::<u64, u64>::new(capacity as usize, Some(1)).unwrap();
        let mut map = HashMap::new();
        for step in 0..20_000 {
            let roll = |which, sides: u64| dice.mix(step, which) % sides;
            let (key, now) = (roll(0, 3 * capacity), at(step * STEP));
            let deadline = at((step + roll(1, 6 * capacity)) * STEP);
            map.retain(|_, &mut (_, _, deadline)| deadline > now);
            if roll(2, 2) == 0 {
                table.tick(now);
            }
            let expected = map.get(&key).copied();
            let describe = |mut slot: Slot<u64, u64>| (slot.number, *slot.value(), slot.deadline());
            assert_eq!(table.find(&key, now).map(describe), expected);

            let has_room = expected.is_some() || map.len() < capacity as usize;
            let number = table.insert(key, step, deadline, now).map(|slot| slot.number);
            assert_eq!(number.is_some(), has_room);
            if let Some(number) = number {
                assert!(expected.is_none_or(|(old, ..)| old == number));
                map.insert(key, (number, step, deadline));
            }
        }
    }
}

#[test]
fn the_one_timed_out_entry_of_65_536_is_found() {
    let mut table = Table::<u32, ()>::new(65_536, Some(1)).unwrap();
    (0..65_536).for_each(|key| assert!(table.insert(key, (), at(10), at(0)).is_some()));
    assert!(table.insert(70_000, (), at(30), at(9)).is_none());
    (0..65_535).for_each(|key| table.find(&key, at(9)).unwrap().set_deadline(at(20)));
    assert_eq!(table.insert(70_000, (), at(30), at(10)).unwrap().number, 65_535);
}

#[test]
fn impossible_settings_are_refused_and_long_time_outs_do_not_wrap() {
    assert!(Table::<u32, ()>::new(0, None).is_err());
    assert!(Table::<u32, ()>::new(MAX_ENTRIES + 1, None).is_err());
    assert!(Timeout::new(Duration::ZERO).is_err());
    assert_eq!(Timeout::new(Duration::MAX).unwrap().after(at(5)), at(u64::MAX));
}
