//! A port's life: the order of start-up and teardown, and who holds DMA memory in between.

mod queues;
mod spread;

use super::control::{ALL_MULTICAST, Command, Control, PROMISCUOUS, SET_MAC};
use super::features::{CONTROL_MAC, CONTROL_QUEUE, Features, Layout, MAC, STATUS};
use super::ring::{Packed, Split};
use super::{filter::Filter, poll};
use alloc::{boxed::Box, format, string::String, sync::Arc, vec::Vec};
use core::{mem, time::Duration};
use queues::{Queue, RX, TX};
use ringway_core::{
    Config, Device, Drops, ErrorKind, Link, MacAddress, Pool, Receive, Result, TableHold, Transmit,
    VirtioTransport, Width, check_config, error, link_up,
};

// The device's configuration (5.1.4).
const CONFIG_MAC: u32 = 0;
const CONFIG_STATUS: u32 = 6;
const STATUS_LINK_UP: u32 = 1;
const CONFIG_MTU: u32 = 10;

const DRAIN_TIME: Duration = Duration::from_millis(100);

pub(crate) struct VirtioNet {
    transport: Box<dyn VirtioTransport>,
    config: Config,
    features: Features,
    /// The address that the device has after a reset.
    own_mac: Option<MacAddress>,
    mac: MacAddress,
    filter: Arc<Filter>,
    events: Vec<i32>,
    /// All that the device knows of: the pairs by number, then the control queue.
    queues: Vec<Queue>,
    /// The control queue comes after all the pairs that the device has, used or not.
    control_number: u16,
    /// Whether the device has taken Ringway's key and table.
    has_rss: bool,
    control: Option<Control>,
    remarks: Vec<String>,
    is_closed: bool,
}

impl VirtioNet {
    pub fn open(transport: Box<dyn VirtioTransport>, config: &Config) -> Result<Self> {
        let mut port = Self {
            mac: config.mac.unwrap_or_else(|| made_up_mac(transport.now().as_nanos())),
            transport,
            config: config.clone(),
            features: Features(0),
            own_mac: None,
            filter: Arc::default(),
            events: Vec::new(),
            queues: Vec::new(),
            control_number: 0,
            has_rss: false,
            control: None,
            remarks: Vec::new(),
            is_closed: false,
        };
        port.reset()?;
        port.negotiate()?;
        port.mac = config.mac.or(port.own_mac).unwrap_or(port.mac);
        if config.interrupts {
            port.events = port.transport.enable_interrupts(config.queues)?;
        }
        port.start()?;
        Ok(port)
    }

    /// Releases all memory once the device has confirmed the reset.
    fn reset(&mut self) -> Result<()> {
        self.transport.reset()?;
        self.control = None;
        self.queues.drain(..).filter_map(|queue| queue.hold).for_each(TableHold::release);
        Ok(())
    }

    /// The steps of 3.1.1 up to the queues.
    fn negotiate(&mut self) -> Result<()> {
        let offered = self.transport.offered_features()?;
        self.features = Features::choose(offered, self.config.queues);
        self.transport.accept_features(self.features.0)?;
        self.control_number = self.count_pairs()?;
        if Features::states_mtu(offered) {
            let (most, mtu) =
                (self.transport.read_config(CONFIG_MTU, Width::U16)?, self.config.mtu);
            if mtu > most as usize {
                let cause = format!("an MTU of {mtu} is over the device's {most}");
                let fix = format!("pass --mtu {most}, or raise it on the host (QEMU: host_mtu)");
                return Err(error(ErrorKind::Unsupported, cause, fix));
            }
        }
        if self.features.has(MAC) {
            let mut octets = [0; 6];
            for (offset, octet) in (CONFIG_MAC..).zip(&mut octets) {
                *octet = self.transport.read_config(offset, Width::U8)? as u8;
            }
            self.own_mac = Some(MacAddress::new(octets)).filter(|mac| mac.is_unicast());
        }
        Ok(())
    }

    /// The rest of 3.1.1, then the filter.
    fn start(&mut self) -> Result<()> {
        let frame_queues = 2 * self.config.queues;
        let control = self.features.has(CONTROL_QUEUE).then_some(self.control_number);
        for number in (0..frame_queues).chain(control) {
            let queue = self.new_queue(number)?;
            self.queues.push(queue);
        }
        self.share()?;
        (0..self.queues.len()).try_for_each(|index| self.hand_over(index))?;
        self.transport.start()?;
        if let Some(queue) = self.queues.get_mut(usize::from(frame_queues))
            && let Some(notify) = queue.notify.take()
        {
            self.control = Some(Control::new(&queue.memory, notify));
        }
        self.spread()?;
        if Some(self.mac) != self.own_mac {
            self.command(SET_MAC, &self.mac.octets())?;
        }
        self.filter.set((!self.config.promiscuous).then_some(self.mac));
        // A host may forbid these, and the port is still of use then.
        self.remarks.clear();
        let multicast = self.command(ALL_MULTICAST, &[1]);
        self.tolerate(multicast)?;
        let promiscuous = self.apply_filter(self.mac, self.config.promiscuous);
        self.tolerate(promiscuous)
    }

    fn tolerate(&mut self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(why) if why.kind() == ErrorKind::Unsupported => {
                self.remarks.push(why.reason().into())
            }
            other => other?,
        }
        Ok(())
    }

    /// Does nothing on a device without a control queue, or without the command's feature.
    fn command(&mut self, command: Command, data: &[u8]) -> Result<()> {
        self.check_open()?;
        let control = self.control.as_mut().filter(|_| self.features.has(command.2));
        control.map_or(Ok(()), |control| control.run(&*self.transport, command, data))
    }

    fn check_open(&self) -> Result<()> {
        if self.is_closed {
            return Err(error(ErrorKind::InvalidArgument, "the port is closed", "open it again"));
        }
        Ok(())
    }

    fn read_link(&self) -> Result<Link> {
        self.check_open()?;
        self.transport.check()?;
        let is_up = !self.features.has(STATUS)
            || self.transport.read_config(CONFIG_STATUS, Width::U16)? & STATUS_LINK_UP != 0;
        Ok(if is_up { link_up(0) } else { Link::DOWN })
    }

    fn apply_filter(&mut self, mac: MacAddress, promiscuous: bool) -> Result<()> {
        let knows_mac = self.features.has(CONTROL_MAC) || Some(mac) == self.own_mac;
        self.command(PROMISCUOUS, &[u8::from(promiscuous || !knows_mac)])?;
        self.filter.set((!promiscuous).then_some(mac));
        (self.mac, self.config.promiscuous) = (mac, promiscuous);
        Ok(())
    }
}

/// A local address for a device that has none (5.1.4.2).
fn made_up_mac(seed: u64) -> MacAddress {
    let [a, b, c, d, e, ..] = seed.wrapping_mul(0x9E37_79B9_7F4A_7C15).to_be_bytes();
    MacAddress::new([0x02, a, b, c, d, e])
}

impl Device for VirtioNet {
    fn model(&self) -> &'static str {
        self.transport.model(self.features.layout() == Layout::Packed)
    }

    fn mac(&self) -> MacAddress {
        self.mac
    }

    fn set_mac(&mut self, mac: MacAddress) -> Result<()> {
        let mut config = self.config.clone();
        config.mac = Some(mac);
        check_config(&config)?;
        self.command(SET_MAC, &mac.octets())?;
        self.apply_filter(mac, self.config.promiscuous)
    }

    fn set_promiscuous(&mut self, promiscuous: bool) -> Result<()> {
        self.apply_filter(self.mac, promiscuous)
    }

    fn link(&mut self) -> Result<Link> {
        self.read_link()
    }

    fn wait_for_link(&mut self, timeout: Duration) -> Result<Link> {
        let is_up = poll(&*self.transport, timeout, || Ok(self.read_link()?.is_up()))?;
        Ok(if is_up { link_up(0) } else { Link::DOWN })
    }

    /// A device does not tell: it holds frames back while the ring is empty, or drops them unseen.
    fn drops(&mut self) -> Result<Drops> {
        Ok(Drops::default())
    }

    fn follows_spread(&self) -> bool {
        self.has_rss || self.config.queues == 1
    }

    fn start_rx(&mut self, pair: u16, pool: &mut Pool) -> Result<Box<dyn Receive>> {
        let number = self.number(pair, RX)?;
        match self.features.layout() {
            Layout::Split => self.start_rx_on(number, Split::<false>::new, pool),
            Layout::SplitHeader => self.start_rx_on(number, Split::<true>::new, pool),
            Layout::Packed => self.start_rx_on(number, Packed::new, pool),
        }
    }

    fn start_tx(&mut self, pair: u16, pool: &mut Pool) -> Result<Box<dyn Transmit>> {
        let number = self.number(pair, TX)?;
        match self.features.layout() {
            Layout::Split => self.start_tx_on(number, Split::<false>::new, pool),
            Layout::SplitHeader => self.start_tx_on(number, Split::<true>::new, pool),
            Layout::Packed => self.start_tx_on(number, Packed::new, pool),
        }
    }

    fn stop_rx(&mut self, pair: u16) -> Result<()> {
        self.stop(self.number(pair, RX)?)
    }

    fn stop_tx(&mut self, pair: u16) -> Result<()> {
        let number = self.number(pair, TX)?;
        poll(&*self.transport, DRAIN_TIME, || Ok(self.queues[number].memory.is_drained()))?;
        self.stop(number)
    }

    fn interrupt(&self, pair: u16) -> Option<i32> {
        self.events.get(usize::from(pair)).copied()
    }

    fn arm_interrupt(&mut self, pair: u16) -> Result<()> {
        let number = self.number(pair, RX)?;
        if self.events.is_empty() {
            let fix = "set `interrupts` in its configuration";
            return Err(error(ErrorKind::InvalidArgument, "the port has no interrupts", fix));
        }
        self.queues[number].memory.interrupt_switch().on();
        self.transport.check() // Nothing would wake whoever sleeps on a device that has gone.
    }

    fn remarks(&self) -> Vec<String> {
        self.remarks.clone()
    }

    fn close(&mut self) -> Result<()> {
        if mem::replace(&mut self.is_closed, true) {
            return Ok(());
        }
        let stopped = self.reset();
        let disconnected = self.transport.disconnect();
        self.control = None;
        self.queues.drain(..).for_each(mem::forget); // What the device may still be using.
        stopped.and(disconnected)
    }
}

impl Drop for VirtioNet {
    fn drop(&mut self) {
        let _ = self.close(); // Whoever wants to know calls `close` first.
    }
}
