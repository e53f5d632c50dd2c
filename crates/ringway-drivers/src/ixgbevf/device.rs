//! The order of start-up and teardown, and the VF's own registers.

use super::{
    Part,
    mailbox::Mailbox,
    requests::{Pf, Reach},
};
use crate::{
    intel::{Block, Chip, DCTL, PATIENCE, Port, Queue, ReceiveLimits, Registers, Virtual},
    ixgbe::queues,
};
use alloc::{boxed::Box, format, string::String, sync::Arc, vec::Vec};
use core::cell::Cell;
use ringway_core::{
    Config, Descriptors, Device, Drops, Error, ErrorKind, MacAddress, Platform, Result, error,
    receive_buffer_size,
};

const VFLINKS: u32 = 0x010;
const VFLINKS_UP: u32 = 1 << 30;
const VFLINKS_SPEED_SHIFT: u32 = 28;
const VTEIMS: u32 = 0x108;
const VTEIMC: u32 = 0x10C;
const VTEIAC: u32 = 0x110;
const VTEIAM: u32 = 0x114;
const ALL_VECTORS: u32 = 0b111;
const FIRST_VECTOR: u32 = 1 << 0;
const VTIVAR0: u32 = 0x120;
const VTIVAR_VALID: u32 = 1 << 7;
const VFPSRTYPE: u32 = 0x300;
const VTEITR0: u32 = 0x820;
/// At most one interrupt in 20 us, as on the PF.
const VTEITR_INTERVAL: u32 = 10 << 3;
const RX_BLOCKS: u32 = 0x1000;
const TX_BLOCKS: u32 = 0x2000;
const BLOCK_BYTES: u32 = 0x40;
const RXDCTL_STRIP_VLAN: u32 = 1 << 30;
const VFMRQC: u32 = 0x3000;

const TRUST: &str = "on the host, run `ip link set PF vf N trust on`";

pub(super) struct Ixgbevf {
    part: &'static Part,
    pf: Pf,
    /// Whether promiscuous mode was asked for last, and what the PF granted.
    filter: Cell<(bool, Reach)>,
}

impl Ixgbevf {
    /// Resets the VF and meets its PF. [`Port::open`] continues.
    pub fn open(
        platform: Arc<dyn Platform>,
        part: &'static Part,
        config: &Config,
    ) -> Result<Box<dyn Device>> {
        let pf = Pf::meet(Mailbox::new(Registers::wake(platform)?))?;
        Port::open(Self { part, pf, filter: Cell::new((false, Reach::ListedGroups)) }, config)
    }

    fn not_promiscuous(&self) -> Error {
        if self.part.can_be_promiscuous {
            let fix = format!("{TRUST} and `ip link set PF promisc on`");
            error(
                ErrorKind::Unsupported,
                "the VF's PF keeps frames for other addresses from it",
                fix,
            )
        } else {
            let cause = "an 82599's VF gets no frames for other addresses";
            error(ErrorKind::Unsupported, cause, "have the senders use its own address")
        }
    }
}

impl Chip for Ixgbevf {
    type Format = Virtual;
    const HAS_CLOSED_RING: bool = true;
    const HAS_HEAD_WRITE_BACK: bool = false; // N5, N6

    fn registers(&self) -> &Registers {
        &self.pf.mailbox.card
    }

    fn model(&self) -> &'static str {
        self.part.name
    }

    fn queues(&self) -> (u16, u16) {
        (1, self.pf.tx_queues)
    }

    fn factory_address(&self) -> Result<MacAddress> {
        self.pf.given_address()
    }

    fn configure(&mut self, config: &Config) -> Result<()> {
        let card = self.registers();
        card.write(VTEIMC, ALL_VECTORS)?;
        // The last driver may have had frames spread over several queues (V4).
        card.write(VFPSRTYPE, 0)?;
        if self.part.has_own_rss {
            card.write(VFMRQC, 0)?;
        }
        self.pf.set_mtu(config.mtu)?;
        self.pf.forget_reach()
    }

    fn set_address(&self, address: MacAddress) -> Result<()> {
        self.pf.set_address(address)
    }

    fn set_promiscuous(&self, on: bool) -> Result<()> {
        let may_ask = on && self.part.can_be_promiscuous;
        let reach =
            self.pf.set_reach(if may_ask { Reach::Everything } else { Reach::AllGroups })?;
        self.filter.set((on, reach));
        if on && reach != Reach::Everything { Err(self.not_promiscuous()) } else { Ok(()) }
    }

    fn remarks(&self) -> Vec<String> {
        let (is_promiscuous, reach) = self.filter.get();
        let mut remarks = Vec::new();
        if is_promiscuous && reach != Reach::Everything {
            let refusal = self.not_promiscuous();
            remarks.push(format!("{}; {}", refusal.reason(), refusal.fix()));
        }
        if reach == Reach::ListedGroups {
            remarks.push(format!("the VF's PF keeps multicast from it; {TRUST}"));
        }
        // A VF can neither ask about this check nor see what it drops.
        remarks.extend(is_promiscuous.then(|| {
            "frames that the VF sends from other addresses are dropped, unless the host has run \
             `ip link set PF vf N spoofchk off`"
                .into()
        }));
        remarks
    }

    /// A VF has no counter of drops: its card counts them for the PF.
    fn collect_drops(&mut self, _: &mut Drops) -> Result<()> {
        Ok(())
    }

    /// Sending a message clears its cause and masks its vector, as on the PF.
    fn enable_interrupts(&self) -> Result<Vec<i32>> {
        let card = self.registers();
        let events = card.platform.enable_interrupts(1)?;
        card.write(VTEITR0, VTEITR_INTERVAL)?;
        card.write(VTIVAR0, VTIVAR_VALID)?;
        card.write(VTEIAC, FIRST_VECTOR)?;
        card.write(VTEIAM, FIRST_VECTOR).map(|()| events)
    }

    fn speed(&mut self) -> Result<Option<u32>> {
        self.pf.mailbox.check_pf()?;
        self.registers().read(VFLINKS)?; // L5
        let links = self.registers().read(VFLINKS)?;
        let speed = [0, 100, 1000, 10_000][(links >> VFLINKS_SPEED_SHIFT & 3) as usize];
        Ok((links & VFLINKS_UP != 0).then_some(speed))
    }

    fn block(&self, queue: Queue) -> Block<'_> {
        let (first, index) = match queue {
            Queue::Rx(index) => (RX_BLOCKS, index),
            Queue::Tx(index) => (TX_BLOCKS, index),
        };
        Block { card: self.registers(), queue, start: first + BLOCK_BYTES * u32::from(index) }
    }

    /// The limit on frames is the whole port's, and another function may have raised it.
    fn receive_limits(&self, config: &Config) -> ReceiveLimits {
        ReceiveLimits { passes_long_frames: true, ..ReceiveLimits::exact(config) }
    }

    fn prepare_rx(&self, index: u16, config: &Config) -> Result<()> {
        self.pf.mailbox.check_pf()?;
        let queue = self.block(Queue::Rx(index));
        queue.write(DCTL, if self.pf.has_vlan { RXDCTL_STRIP_VLAN } else { 0 })?; // V4
        queues::prepare_rx(queue, receive_buffer_size(config))
    }

    fn prepare_tx(&self, index: u16, _: Option<&Descriptors>) -> Result<()> {
        self.pf.mailbox.check_pf()?;
        queues::prepare_tx(self.block(Queue::Tx(index)), None)
    }

    fn arm(&self, _: u16) -> Result<()> {
        self.registers().write(VTEIMS, FIRST_VECTOR)
    }

    /// A VF has no master disable. Its reset needs no PF.
    fn shut_down(&mut self, _: bool) -> Result<()> {
        self.registers().write(VTEIMC, ALL_VECTORS)?;
        // For the VF's next user. A PF that has gone must not keep DMA running.
        if self.filter.get().1 != Reach::ListedGroups && self.pf.mailbox.check_pf().is_ok() {
            self.pf.forget_reach().ok();
        }
        self.pf.mailbox.reset_function()?;
        (0..self.pf.tx_queues).map(Queue::Tx).chain([Queue::Rx(0)]).try_for_each(|queue| {
            let is_off = || Ok(!self.block(queue).is_enabled()?);
            self.registers().wait(&format!("stop {queue} at a reset"), PATIENCE, is_off)
        })
    }
}
