//! For each rule, drivers that break it and nothing else.

use crate::{driver::*, vf};
use ringway_core::{Barrier, Space, Width};
use ringway_sim::{CardConfig, Fault, Grade, Module, Part, Rule, Rule::*};

const LINKS: u32 = 0x42A4;

type Mistake = (Rule, fn() -> Driver);

fn after(mut driver: Driver, mistake: impl FnOnce(&mut Driver)) -> Driver {
    mistake(&mut driver);
    driver
}

/// A correct start, then the mistake.
fn then(mistake: impl FnOnce(&mut Driver)) -> Driver {
    after(Driver::running(), mistake)
}

/// Sends one descriptor of 60 bytes for each command.
fn sending(driver: Driver, commands: &[u64]) -> Driver {
    after(driver, |driver| {
        commands.iter().for_each(|&command| driver.queue(&frame(60), command));
        driver.flush();
    })
}

fn sends(commands: &[u64]) -> Driver {
    sending(Driver::running(), commands)
}

/// One packet of `count` descriptors.
fn spread(count: usize) -> Vec<u64> {
    let piece = ADVANCED | IFCS | 60 | (60 * count as u64) << 46;
    (1..=count).map(|number| if number < count { piece } else { piece | EOP | RS }).collect()
}

fn unmap(driver: &mut Driver) {
    driver.card.unmap(MEMORY, MEMORY_BYTES as u64, driver.now);
}

fn disable_receive(driver: &mut Driver) {
    driver.set(RXDCTL, 0);
    driver.poll(RXDCTL, ENABLE, 0);
}

/// Lets a frame arrive, and hands its descriptor back as `rewrite` leaves it.
fn refilling(rewrite: impl FnOnce(&mut Driver, [u64; 2])) -> Driver {
    then(|d| {
        d.incoming.frames.extend([frame(60), frame(60)]);
        d.step();
        rewrite(d, d.descriptor(RX_RING, 0));
        d.ring(RDT, 1);
    })
}

#[rustfmt::skip]
const ERRORS: &[Mistake] = &[
    (I17, || after(vf::running(Part::X550), |driver| driver.set(FCTRL, 1 << 9))),
    (N5, || vf::sending(vf::running(Part::X550), 60 | EOP | IFCS)),
    (N5, || after(vf::running(Part::X550), |driver| driver.set(SRRCTL, 2))),
    (N6, || {
        let driver = after(vf::running(Part::X540), |driver| driver.set(0x2038, HEAD as u32 | 1));
        vf::sending(vf::with_context(driver), whole(60) | vf::CC)
    }),
    (N7, || vf::sending(vf::running(Part::X550), whole(60) | vf::CC)),
    (N7, || vf::sending(vf::with_context(vf::running(Part::X550)), whole(60))),
    (V1, || vf::started(vf::new(Part::X550))),
    (V1, || vf::started(after(vf::new(Part::X550), vf::reset))),
    (V1, || {
        after(vf::new(Part::X550), |driver| {
            driver.set(CTRL, 1 << 26);
            vf::request(driver, &[1]);
        })
    }),
    (V2, || after(vf::running(Part::X550), |driver| driver.set(vf::MESSAGE, 1))),
    (V2, || {
        after(vf::running(Part::X550), |driver| {
            driver.set(vf::MAILBOX, 4);
            driver.set(vf::MAILBOX, 1);
        })
    }),
    (I1, || after(Driver::new(), |d| { d.command(0); d.get(STATUS); })),
    (I1, || then(|d| { d.card.write(Space::Config, 0x44, Width::U16, 3, d.now); d.get(STATUS); })),
    (I1, || after(Driver::new(), |d| d.command(2)).started()),
    (I2, || Driver::forgetting(STATUS)),
    (I2, || then(|d| { d.forgotten = Some(RXCTRL); d.reset(); })),
    (I3, || after(Driver::with(Fault::StuckMaster), |d| d.forgotten = Some(GCR_EXT)).started()),
    (I3, || after(Driver::with(Fault::StuckMaster), reset_once_after_flush)),
    (I5, || Driver::forgetting(EEC)),
    (I9, || Driver::forgetting(SECRXSTAT)),
    (I10, || Driver::flipping(RDRXCTL, 2)),
    (I13, || Driver::forgetting(RTTDCS)),
    (I13, || sending(then(|d| d.set(RTTDCS, 1 << 6)), &[whole(60)])),
    (I14, || Driver::forgetting(DMATXCTL)),
    (I17, || then(|d| d.set(0x1_F000, 1))),
    (I17, || then(|d| { d.card.read(Space::Bar(0), STATUS, Width::U16, d.now); })),
    (I17, || after(Driver::of(Part::X540), |d| d.set(0x42A0, 0))),
    (I17, || after(Driver::of(Part::X550), |d| { d.get(0x28); })),
    (D1, || then(|d| { d.push([MEMORY - 8, whole(60)]); d.flush(); })),
    (D1, || then(|d| { d.card.unmap(MEMORY + 0x1_0020, 1, d.now); d.receive(&frame(60)); })),
    (D1, || Driver::forgetting(RDBAL + 4)),
    (R1, || Driver::flipping(RDBAL, 0x40)),
    (R2, || Driver::flipping(RDLEN, 0x10)),
    (R2, || Driver::flipping(RDLEN, 8192 * 16)),
    (R3, || then(|d| d.set(TDBAL, 0))),
    (R3, || then(|d| { d.set(RXDCTL, 0); d.sleep(1_000_000); d.set(RDLEN, 128); })),
    (R4, || then(|d| {
        d.set(TXDCTL, 0);
        d.poll(TXDCTL, ENABLE, 0);
        d.set(TXDCTL, ENABLE);
        d.sleep(1_000_000);
        d.send(&frame(60));
    })),
    (R4, || then(|d| { d.set(TDT + 0x40, 1); d.enable_queue(TDBAL + 0x40, TX_RING, 0); })),
    (R5, || then(|d| d.ring(RDT, 0))),
    (R5, || then(|d| d.ring(TDT, RING))),
    (R6, || sends(&[whole(60) & !EOP])),
    (R7, || then(|d| { d.describe(RX_RING, 0, [TX_BUFFERS, 0]); d.receive(&frame(60)); })),
    (R7, || then(|d| {
        d.queue(&frame(60), whole(60));
        d.ring(TDT, 1);
        d.describe(TX_RING, 0, [TX_BUFFERS, whole(60) | RS]);
        d.step();
    })),
    (R8, || then(unmap)),
    (R8, || then(|d| { d.set(RXDCTL, 0); d.sleep(1_000_000); unmap(d); })),
    (R8, || then(|d| { disable_receive(d); d.sleep(99); unmap(d); })),
    (R10, || Driver::flipping(SRRCTL, 2)),
    (R10, || after(Driver::new(), overlap_buffers)),
    (R12, || refilling(|d, [_, status]| { acquire(d); d.describe(RX_RING, 0, [TX_BUFFERS, status]); })),
    (R12, || refilling(|d, [kind, _]| { acquire(d); d.describe(RX_RING, 0, [kind, 0]); })),
    (R13, || Driver::flipping(SRRCTL, 3 << 25)),
    (R14, || then(|d| { d.queue(&frame(60), whole(60)); d.set(TDT, 1); })),
    (R14, || refilling(|d, _| d.refill(0))),
    (R16, || sending(then(|d| { d.set(DCA_TXCTRL, 1 << 11); d.use_head_write_back(HEAD); }), &[whole(60)])),
    (Q1, || then(|d| { d.set(RXCTRL, 0); d.set(0x5818, 1); })),
    (Q1, || after(Driver::of(Part::X550), |d| { d.reset(); (0..32).for_each(|at| d.set(0x5C00 + 4 * at, 0)); d.set(0x5818, 1); })),
    (Q2, || then(|d| { (0..32).for_each(|at| d.set(0x5C00 + 4 * at, 0)); d.set(0x5818, 1); })),
    (T1, || sends(&[whole(60); 40])),
    (T2, || sends(&[spread(2)[0] | RS, spread(2)[1]])),
    (T3, || sending(Driver::flipping(TXDCTL, 4 << 16), &[whole(60), whole(60) | RS])),
    (T3, || sending(after(Driver::flipping(TXDCTL, 4 << 16), |d| d.use_head_write_back(HEAD)), &[whole(60)])),
    (T6, || sending(Driver::flipping(TXDCTL, 8 << 16), &spread(33))),
    (T7, || sends(&[whole(16)])),
    (T7, || sends(&[whole(15_873)])),
    (T7, || sends(&[whole(60) ^ 1 << 46])),
    (T8, || sends(&[whole(59) & !IFCS])),
    (C1, || sends(&[whole(60) | 1 << 41])),
    (C1, || then(|d| { d.push([14 << 9 | 45, 1 << 29 | 2 << 20]); d.queue(&frame(60), whole(60) | 1 << 41); d.flush(); })),
    (N1, || sends(&[whole(60) & !EOP, whole(0)])),
    (N1, || sends(&[whole(0) & !EOP, whole(60)])),
    (N3, || sending(then(|d| d.use_head_write_back(HEAD + 8)), &[whole(60) | RS])),
    (N5, || sending(then(|d| d.set(0x51B0, 1)), &[60 | EOP | IFCS])),
    (L1, || Driver::forgetting(SWSM)),
    (L1, || Driver::forgetting(SW_FW_SYNC)),
    (L1, || then(|d| d.set(0x28, 0))),
    (L1, || then(|d| d.set(0x425C, 1 << 30))),
    (L1, || after(Driver::of(Part::X540), |d| { d.eeprom(0); })),
    (L1, || after(Driver::on(CardConfig { has_link_firmware: true, ..CardConfig::default() }), |d| d.or(0x42A0, 0))),
];

#[rustfmt::skip]
const WARNINGS: &[Mistake] = &[
    (N7, || vf::sending(vf::running(Part::X540), whole(60))),
    (I4, || then(|d| { d.reset(); d.set(CTRL, 1 << 26); d.sleep(999); d.get(CTRL); })),
    (I6, || Driver::forgetting(EIMC)),
    (I6, || Driver::flipping(EIMC, 1 << 31)),
    (I7, || then(|d| { d.reset(); d.set(CTRL, 8); })),
    (I11, || Driver::flipping(RDRXCTL, 1 << 26)),
    (I11, || Driver::forgetting(DCA_RXCTRL)),
    (I12, || then(|d| d.set(FCTRL, 0))),
    (I15, || Driver::forgetting(FCRTH)),
    (I16, || Driver::flipping(CTRL_EXT, 1 << 28)),
    (R3, || then(|d| d.set(0x1010, 0))),
    (R9, || then(|d| { d.outgoing.limit = Some(0); d.send(&frame(60)); d.set(TXDCTL, 0); })),
    (T1, || sending(then(|d| d.use_head_write_back(HEAD)), &[whole(60); 40])),
    (T3, || sending(Driver::flipping(TXDCTL, 1 << 16), &[whole(60) | RS])),
    (T5, || Driver::flipping(TXDCTL, 41)),
    (T9, || then(|d| { d.send(&frame(60)); d.get(0x6010); d.send(&frame(60)); })),
    (L3, || Driver::forgetting(CORECTL)),
];

fn acquire(driver: &mut Driver) {
    driver.card.observe_barrier(Barrier::Read);
}

fn reset_once_after_flush(driver: &mut Driver) {
    driver.set(CTRL, 4);
    driver.poll(STATUS, 1 << 19, 0);
    driver.card.read(Space::Config, 0xAA, Width::U16, driver.now);
    driver.or(HLREG0, 1 << 15);
    driver.set(GCR_EXT, 1 << 30);
    driver.sleep(20);
    driver.set(GCR_EXT, 0);
    driver.set(CTRL, 1 << 26);
    driver.sleep(50_000);
    driver.enable_queue(RDBAL, RX_RING, 0);
}

fn overlap_buffers(driver: &mut Driver) {
    driver.enable_queue(RDBAL, RX_RING, 0);
    driver.describe(RX_RING, 0, [TX_BUFFERS, 0]);
    driver.describe(RX_RING, 1, [TX_BUFFERS + 1024, 0]);
    driver.ring(RDT, 2);
}

#[test]
fn each_wrong_driver_breaks_its_error_rule_and_no_other() {
    for (position, (rule, mistake)) in ERRORS.iter().enumerate() {
        assert_eq!(mistake().broken(Grade::Error), [*rule], "mistake {position}");
    }
}

#[test]
fn each_careless_driver_gets_its_warning_and_nothing_else() {
    for (position, (rule, mistake)) in WARNINGS.iter().enumerate() {
        assert_eq!(mistake().broken(Grade::Warning), [*rule], "mistake {position}");
        assert_eq!(mistake().broken(Grade::Error), [], "mistake {position}");
    }
}

#[test]
fn every_error_and_warning_has_a_wrong_driver() {
    for &rule in Rule::ALL {
        let mistakes = match rule.grade() {
            Grade::Error => ERRORS,
            Grade::Warning => WARNINGS,
            Grade::Behaviour => continue,
        };
        assert!(mistakes.iter().any(|mistake| mistake.0 == rule), "{rule} has none");
    }
}

#[test]
fn a_correct_driver_breaks_nothing_on_any_part() {
    for part in Part::ALL {
        let mut driver = Driver::of(part).started();
        disable_receive(&mut driver);
        driver.sleep(100);
        unmap(&mut driver);
        driver.reset();
        driver.assert_clean();
    }
}

#[test]
fn drivers_at_the_edge_of_a_rule_break_nothing() {
    let sparse: Vec<_> = [whole(60); 39].into_iter().chain([whole(60) | RS]).collect();
    sends(&sparse).assert_clean();
    sends(&spread(40)).assert_clean();
    sends(&[whole(17), whole(15_872), whole(0)]).assert_clean();
    Driver::flipping(TXDCTL, 40).assert_clean();
    Driver::with(Fault::StuckMaster).started().assert_clean();
    after(then(|driver| driver.command(2)), unmap).assert_clean();
    after(then(Driver::reset), unmap).assert_clean();
    // As Linux does it: a new address, and DD left set beside a length of zero.
    let like_linux = refilling(|driver, [_, status]| {
        acquire(driver);
        driver.describe(RX_RING, 0, [TX_BUFFERS, status & 0xFFFF_FFFF]);
    });
    { like_linux }.assert_clean();
}

#[test]
fn a_long_wait_after_a_reset_does_instead_of_polling() {
    for (micros, expected) in [(49_999, &[I5][..]), (50_000, &[])] {
        let mut driver = then(Driver::reset);
        driver.set(CTRL, 1 << 26);
        driver.sleep(micros);
        driver.set(FCTRL, 0);
        assert_eq!(driver.broken(Grade::Error), expected);
    }
}

#[test]
fn differing_crc_bits_are_only_a_warning_on_the_x550s_mac() {
    for (part, grade) in [(Part::X540, Grade::Error), (Part::X550, Grade::Warning)] {
        let driver = after(Driver::of(part), |driver| driver.flipped = (RDRXCTL, 2));
        assert_eq!(driver.started().broken(grade), [I10], "{part:?}");
    }
}

#[test]
fn an_unpolled_queue_is_only_a_warning_if_it_transmits_on_a_later_part_and_had_come_on() {
    let cases = [
        (Part::X540, TXDCTL, 1000, Grade::Warning),
        (Part::X540, TXDCTL, 0, Grade::Error),
        (Part::X540, RXDCTL, 1000, Grade::Error),
        (Part::I82599Sfp, TXDCTL, 1000, Grade::Error),
    ];
    for (part, control, micros, grade) in cases {
        let mut driver = Driver::of(part).started();
        let tail = if control == TXDCTL { TDT } else { RDT };
        driver.set(control, 0);
        driver.poll(control, ENABLE, 0);
        driver.set(tail, 0);
        driver.set(control, ENABLE);
        driver.sleep(micros);
        driver.step();
        driver.queue(&frame(60), whole(60));
        driver.ring(tail, 1);
        assert_eq!(driver.broken(grade), [R4], "{part:?} {control:#x} {micros}");
    }
}

#[test]
fn a_link_that_comes_up_between_a_look_and_a_link_reset_is_not_the_drivers_fault() {
    for (looks_again, expected) in [(false, &[][..]), (true, &[I7])] {
        let mut driver = then(Driver::reset);
        driver.card.plug(Module::ShortReach);
        driver.get(LINKS);
        driver.sleep(1_000_000);
        driver.get(if looks_again { LINKS } else { STATUS });
        assert!(driver.card.is_link_up());
        driver.set(CTRL, 8);
        assert_eq!(driver.broken(Grade::Warning), expected);
    }
}

#[test]
fn only_the_x550s_mac_has_the_e_tag_register() {
    for (part, expected) in [(Part::X540, &[I17][..]), (Part::X550, &[]), (Part::X552Sfp, &[])] {
        let mut driver = Driver::of(part);
        driver.get(0x5084);
        assert_eq!(driver.broken(Grade::Error), expected, "{part:?}");
    }
}

#[test]
fn a_report_names_the_rule_the_register_and_the_fix_and_counts_repeats() {
    let mut driver = then(|driver| (0..3).for_each(|_| driver.ring(TDT, 70)));
    let [violation] = &driver.card.take_violations()[..] else { panic!("expected one") };
    let cause =
        "rule R5 at TDT[0]: the driver moved it from 0 to 70, with the head at 0 of 64 (3 times)";
    assert_eq!(violation.to_string(), format!("error: {cause}\n  fix: {}", R5.text()));
    assert_eq!(violation.to_error().reason(), cause);
}

#[test]
fn reports_are_bounded_but_no_rule_is_lost() {
    let mut driver = then(|driver| (0..1000).for_each(|word| driver.set(0x1_E000 + 4 * word, 0)));
    driver.ring(TDT, RING);
    let violations = driver.card.take_violations();
    assert_eq!(violations.len(), 65);
    assert_eq!(violations.iter().map(|violation| violation.count).sum::<u64>(), 1001);
    assert_eq!(violations[64].rule, R5);
}
