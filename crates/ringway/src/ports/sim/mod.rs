//! `sim`: the real ixgbe or ixgbevf driver on a modelled card in this process.
//!
//! The card has no thread. It takes a step whenever the program uses the port, which makes a
//! replay repeatable.

mod closed;
mod device;
mod options;
mod rings;
mod sorted;
#[cfg(test)]
mod tests;
mod wired;

use super::Opened;
use crate::{Config, Context, ErrorKind, MacAddress, Result, Spread};
use options::{Incoming, Options};
use ringway_core::{error, rss};
use ringway_sim::{
    CableEnd, CardConfig, Generator, InProcess, Recording, Replay, Source, Vf, cable,
};
use sorted::Sorted;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use wired::{Input, Output, Wired};

/// What the modelled cards of one context share.
#[derive(Default)]
pub struct Rack {
    cards_made: AtomicU32,
    cables: Mutex<HashMap<String, Cable>>,
}

struct Cable {
    ends: [CableEnd; 2],
    cards: [Weak<Wired>; 2],
}

pub fn open(context: &Context, options: &str, config: &Config) -> Result<Opened> {
    let Options { incoming, tx, mac, part, vf, faults, seed } = options.parse()?;
    let mac = mac.unwrap_or_else(|| context.rack.next_address());
    let part = part.or(vf.map(|_| Vf::USUAL_PART)).unwrap_or_default();
    let card = CardConfig { part, vf, mac, faults, seed, ..CardConfig::default() };
    card.check()?;
    let card = Arc::new(InProcess::new(card, context.memory.clone()));
    let memory = context.memory.attach(card.clone())?;

    let to_file = |input| -> Result<_> {
        let recording = tx.as_deref().map(Recording::reserve).transpose()?;
        let output = recording.map_or(Output::Nowhere, |file| Output::File(Box::new(file)));
        Ok(Wired::new(card.clone(), input, output))
    };
    let wired = match incoming {
        Incoming::Nothing => to_file(Input::Silence)?,
        Incoming::Generated => to_file(Input::Generators(generators(config)))?,
        Incoming::File(path) if config.queues > 1 => {
            to_file(Input::Sorted(Box::new(Sorted::new(Replay::open(&path)?, config.queues))))?
        }
        Incoming::File(path) => to_file(Input::File(Box::new(Replay::open(&path)?)))?,
        Incoming::Cable(name) => context.rack.plug(name, card.clone())?,
    };
    let driver = ringway_drivers::open(card, config)?;
    Ok(Opened {
        device: Box::new(device::Simulated::new(driver, wired, config.queues)?),
        _memory: Some(memory),
    })
}

/// For each queue, the first flow that reaches it.
fn generators(config: &Config) -> Vec<Generator> {
    let by_destination = config.spread == Spread::Destination;
    let of_flow = if by_destination { Generator::to_destination } else { Generator::of_flow };
    let reaching = |queue| {
        (0..=u8::MAX).map(of_flow).find(|flow| {
            flow.clone().peek().is_some_and(|frame| rss::queue_of_frame(frame, config) == queue)
        })
    };
    (0..config.queues).map(|queue| reaching(queue).unwrap_or_default()).collect()
}

impl Rack {
    /// 02:00:00:00:00:01 for the first card, and so on.
    fn next_address(&self) -> MacAddress {
        let [a, b, c, d] = (self.cards_made.fetch_add(1, Ordering::Relaxed) + 1).to_be_bytes();
        MacAddress::new([0x02, 0, a, b, c, d])
    }

    fn plug(&self, name: String, card: Arc<InProcess>) -> Result<Arc<Wired>> {
        let mut cables = self.cables.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || Cable { ends: cable().into(), cards: Default::default() };
        let Cable { ends, cards } = cables.entry(name).or_insert_with(new);
        let Some(side) = cards.iter().position(|card| card.strong_count() == 0) else {
            let (cause, fix) =
                ("both ends of that cable are in use", "give this cable another name");
            return Err(error(ErrorKind::InvalidArgument, cause, fix));
        };
        let (input, output) = (Input::Cable(ends[side].clone()), Output::Cable(ends[side].clone()));
        let wired = Wired::new(card, input, output);
        cards[side] = Arc::downgrade(&wired);
        if let Some(other) = cards[1 - side].upgrade() {
            Wired::introduce(&wired, &other);
        }
        Ok(wired)
    }
}
