//! Tells in words what a driver and the card say to each other, for someone who is learning.

use super::{Card, bits::*, queue::QueueId, vf};
use crate::{
    memory::Descriptor,
    registers::{Reg, Reg::*, Slot},
};
use ringway_core::Space;

const TX_FLAGS: &[(u64, &str)] =
    &[(TX_EOP, "EOP"), (TX_IFCS, "IFCS"), (TX_RS, "RS"), (TX_DEXT, "DEXT")];
const RX_FLAGS: &[(u64, &str)] = &[(RX_DD as u64, "DD"), (RX_EOP as u64, "EOP")];

#[derive(Default)]
pub(crate) struct Tracer {
    lines: Vec<String>,
    cursors: Vec<Cursor>,
}

/// How far an enabled queue's head and tail have been told.
struct Cursor {
    id: QueueId,
    head: u32,
    tail: u32,
}

impl Tracer {
    /// Notes an access that has just been made, and the descriptors that it handed over.
    pub fn access(&mut self, card: &Card, space: Space, offset: u32, value: u32, is_write: bool) {
        let named = match card.is_vf() {
            true => vf::name_at(offset),
            false => Slot::at(offset).map(|slot| (slot.to_string(), Some(slot.0))),
        };
        let (name, register) = match (space, named) {
            (Space::Config, _) => (format!("config+{offset:#x}"), None),
            (Space::Bar(0), Some(named)) => named,
            (Space::Bar(bar), _) => (format!("BAR{bar}+{offset:#x}"), None),
        };
        let (verb, arrow) = if is_write { ("write", "<-") } else { ("read ", "->") };
        let known = register.map_or(&[][..], flags_of);
        let set = known.iter().filter(|(bit, _)| value >> bit & 1 != 0);
        let bits: String = set.flat_map(|(_, name)| [" ", name]).collect();
        self.lines.push(format!("{verb} {name} {arrow} {value:#010x}{bits}"));
        self.descriptors(card);
    }

    /// Notes the descriptors that have changed hands.
    ///
    /// They come from the card's own copies, since the driver may have reused the ring by now.
    pub fn descriptors(&mut self, card: &Card) {
        self.cursors.retain(|cursor| card.queues[cursor.id].is_wanted);
        for &id in card.queues.used.iter().filter(|&&id| card.queues[id].is_wanted) {
            let queue = &card.queues[id];
            let known = self.cursors.iter().position(|cursor| cursor.id == id);
            let position = known.unwrap_or_else(|| {
                self.cursors.push(Cursor { id, head: queue.head, tail: queue.head });
                self.cursors.len() - 1
            });
            let cursor = &mut self.cursors[position];
            let direction = if id.is_rx() { "rx" } else { "tx" };
            let mut tell = |from: u32, to: u32, describe: &dyn Fn(Descriptor) -> String| {
                let indices = (from..queue.size()).chain(0..from.min(queue.size()));
                self.lines.extend(indices.take_while(|&index| index != to).map(|index| {
                    let text = describe(queue.snapshot[index as usize]);
                    format!("  {direction} queue {} descriptor {index}: {text}", id.index())
                }));
            };
            if id.is_rx() {
                tell(cursor.tail, queue.tail, &|[buffer, _]| {
                    format!("offers the buffer at {buffer:#x}")
                });
                tell(cursor.head, queue.head, &|words| {
                    received(words, card.receive_format(id).is_advanced)
                });
            } else {
                tell(cursor.tail, queue.tail, &to_send);
                tell(cursor.head, queue.head, &|_| "done".to_owned());
            }
            (cursor.head, cursor.tail) = (queue.head, queue.tail);
        }
    }

    pub fn take_lines(&mut self) -> impl Iterator<Item = String> {
        self.lines.drain(..)
    }
}

fn to_send([buffer, command]: Descriptor) -> String {
    if is_context(command) {
        return format!("sets a context, {buffer:#018x} {command:#018x}");
    }
    format!("sends {} bytes from {buffer:#x}{}", command as u16, flags(command, TX_FLAGS))
}

fn received([_, word]: Descriptor, is_advanced: bool) -> String {
    let (length, status) = if is_advanced { (word >> 32, word) } else { (word, word >> 32) };
    format!("received {} bytes{}", length as u16, flags(status, RX_FLAGS))
}

fn flags(word: u64, names: &[(u64, &str)]) -> String {
    names.iter().filter(|(bit, _)| word & bit != 0).flat_map(|(_, name)| [" ", name]).collect()
}

/// The bits that a driver cares about when it starts a card.
fn flags_of(register: Reg) -> &'static [(u32, &'static str)] {
    match register {
        CTRL => &[(2, "MASTER_DISABLE"), (3, "LRST"), (26, "RST")],
        STATUS => &[(7, "LINK_UP"), (19, "MASTER_ENABLED")],
        CTRL_EXT => &[(16, "NS_DIS"), (28, "DRV_LOAD")],
        EEC => &[(8, "PRES"), (9, "AUTO_RD")],
        EERD => &[(0, "START"), (1, "DONE")],
        SWSM => &[(0, "SMBI"), (1, "SWESMBI")],
        LINKS => &[(30, "LINK_UP")],
        HLREG0 => {
            &[(0, "TXCRCEN"), (1, "RXCRCSTRP"), (2, "JUMBOEN"), (10, "TXPADEN"), (15, "LPBK")]
        }
        RDRXCTL => &[(1, "CRCSTRIP"), (3, "DMAIDONE"), (25, "RSCACKC"), (26, "FCOE_WRFIX")],
        FCTRL => &[(8, "MPE"), (9, "UPE"), (10, "BAM")],
        SRRCTL => &[(25, "ADVANCED"), (28, "DROP_EN")],
        RXDCTL | TXDCTL => &[(25, "ENABLE"), (26, "SWFLSH")],
        SECRXCTRL => &[(1, "RX_DIS")],
        SECRXSTAT => &[(0, "SECRX_RDY")],
        RXCTRL => &[(0, "RXEN")],
        DMATXCTL => &[(0, "TE")],
        RTTDCS => &[(6, "ARBDIS")],
        _ => &[],
    }
}
