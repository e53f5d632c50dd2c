//! Receive-side scaling: a Toeplitz hash of a frame's addresses and ports picks its queue.

use super::{
    Card, SHORTEST_FRAME,
    bits::RXCTRL_RXEN,
    inspect::{Datagram, Findings, TCP, UDP},
};
use crate::{
    Rule,
    registers::{Reg::*, Slot},
};

const MRQC_MODE: u32 = 0xF;
const MRQC_MODE_RSS: u32 = 1;
const RXCSUM_REPORT_HASH: u32 = 1 << 13;
const RETA_REGISTERS: usize = 32;

/// The Toeplitz hash of at most 36 bytes.
fn toeplitz(key: &[u8; 40], input: impl Iterator<Item = u8>) -> u32 {
    let mut hash = 0;
    for (byte, window) in input.zip(key.windows(5)) {
        let window = window.iter().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
        for bit in (0..8).filter(|bit| byte << bit & 0x80 != 0) {
            hash ^= (window >> (8 - bit)) as u32;
        }
    }
    hash
}

/// The protocol and its bytes, behind any IPv6 options and routing headers.
fn transport(datagram: Datagram<'_>) -> Option<(u8, &[u8])> {
    let (mut protocol, mut bytes) = (datagram.protocol, datagram.payload);
    while !datagram.is_ipv4 && matches!(protocol, 0 | 43 | 60) {
        let length = (usize::from(*bytes.get(1)?) + 1) * 8;
        (protocol, bytes) = (bytes[0], bytes.get(length..)?);
    }
    Some((protocol, bytes))
}

impl Card {
    /// The queue that the card would choose for `frame` now.
    pub fn queue_of(&self, frame: &[u8]) -> usize {
        if frame.len() >= SHORTEST_FRAME {
            return self.inspect(frame).queue;
        }
        let mut padded = [0; SHORTEST_FRAME];
        padded[..frame.len()].copy_from_slice(frame);
        self.inspect(&padded).queue
    }

    #[inline(always)]
    pub(super) fn uses_rss(&self) -> bool {
        self.registers[MRQC] & MRQC_MODE == MRQC_MODE_RSS
    }

    /// The entries of the indirection table, and how many queues an entry can name.
    fn table_shape(&self) -> (usize, usize) {
        if self.config.part.has_x550_mac() { (512, 64) } else { (128, 16) }
    }

    pub(super) fn write_rss_register(&mut self, slot: Slot, value: u32) {
        let used_rss = self.uses_rss();
        self.registers[slot] = value;
        match slot.0 {
            RETA => self.receiver.written_table |= 1 << slot.1,
            ERETA => self.receiver.written_table |= 1 << (RETA_REGISTERS + slot.1),
            _ if self.uses_rss() != used_rss => self.check_rss_switch(),
            _ => {}
        }
    }

    fn check_rss_switch(&mut self) {
        let (written, entries) = (self.receiver.written_table, self.table_shape().0);
        let first_unwritten = 4 * written.trailing_ones() as usize;
        if self.uses_rss() && first_unwritten < entries {
            let did =
                format_args!("enabled RSS with entry {first_unwritten} of {entries} unwritten");
            self.log.report(Rule::Q1, MRQC, did);
        }
        if self.registers.has(RXCTRL, RXCTRL_RXEN) {
            self.log.report(Rule::Q2, MRQC, "switched RSS while receive was enabled");
        }
    }

    /// Picks a queue by receive-side scaling.
    #[inline(never)]
    pub(super) fn steer(&self, datagram: Datagram<'_>, mut found: Findings) -> Findings {
        // Each way to hash is a bit of MRQC, an RSS type, and the ports if they count.
        let by_ports = transport(datagram).and_then(|(protocol, header)| {
            let (bit, rss_type) = match (datagram.is_ipv4, protocol, header.len()) {
                (true, TCP, 20..) => (16, 1),
                (true, UDP, 8..) => (22, 7),
                (false, TCP, 20..) => (21, 3),
                (false, UDP, 8..) => (23, 8),
                _ => return None,
            };
            Some((bit, rss_type, &header[..4]))
        });
        let by_addresses = if datagram.is_ipv4 { (17, 2, &[][..]) } else { (20, 5, &[][..]) };
        let mut ways = by_ports.into_iter().chain([by_addresses]);
        let Some((_, rss_type, ports)) = ways.find(|way| self.registers.has(MRQC, 1 << way.0))
        else {
            return found;
        };
        let key =
            core::array::from_fn(|at| self.registers[Slot(RSSRK, at / 4)].to_le_bytes()[at % 4]);
        let hash = toeplitz(&key, datagram.addresses.iter().chain(ports).copied());
        let (entries, queues) = self.table_shape();
        let entry = hash as usize % entries;
        let table = match (entry / 4).checked_sub(RETA_REGISTERS) {
            None => Slot(RETA, entry / 4),
            Some(extended) => Slot(ERETA, extended),
        };
        found.queue = usize::from(self.registers[table].to_le_bytes()[entry % 4]) % queues;
        found.kind |= rss_type;
        found.hash = if self.registers.has(RXCSUM, RXCSUM_REPORT_HASH) { hash } else { 0 };
        found
    }
}
