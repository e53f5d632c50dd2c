use std::{path::PathBuf, time::Duration};

use clap::Args;
use ringway::{Config, ErrorKind, MacAddress, Result};
use ringway_core::{check_config, error};
use ringway_sim::{
    CableEnd, Card, CardConfig, Discard, Recording, Replay, Silence, Sink, Source, Vf, Violation,
    server::{Event, Options, Server, Surroundings, serve},
};

use crate::{console::tell, signals::is_interrupted};

const EXAMPLES: &str = "\
Examples:
  ringway sim --socket a.sock --rx in.pcap --once &
  ringway capture vfio-user:a.sock --write out.pcap --duration 1s

  ringway sim --socket a.sock --trace
  ringway sim --socket a.sock --cable b.sock

The exit status is 1 if a client broke a hardware rule that counts as an error.";

/// Serve a modelled card over vfio-user, to a driver in another process or to QEMU
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The socket to make; only you can connect to it
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,

    /// A capture whose frames arrive, without loss, once receive is enabled
    #[arg(long, value_name = "FILE")]
    rx: Option<PathBuf>,

    /// A capture for the frames that leave
    #[arg(long, value_name = "FILE")]
    tx: Option<PathBuf>,

    /// Serve a second card at this socket, joined to the first by a cable
    #[arg(long, value_name = "PATH", conflicts_with_all = ["rx", "tx"])]
    cable: Option<PathBuf>,

    /// End when the first client has left (of each card)
    #[arg(long)]
    once: bool,

    /// Print every register access and descriptor on standard error
    #[arg(long)]
    trace: bool,

    /// The part that the model plays, such as x540 or x550 [default: 82599, or x550 with --vf]
    #[arg(long, value_name = "NAME")]
    part: Option<String>,

    /// Play one virtual function of the part, trusted or untrusted by its PF
    #[arg(long, value_name = "KIND", num_args = 0..=1, default_missing_value = "trusted")]
    vf: Option<String>,

    /// A PCI device id other than the part's own, such as 154d
    #[arg(long, value_name = "HEX", value_parser = device_id)]
    device_id: Option<u16>,

    /// A way in which the first card misbehaves, such as late-completion; may be repeated
    #[arg(long, value_name = "NAME")]
    fault: Vec<String>,

    /// Decides when faults strike
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// The card's own address; the second card's is one higher in its last byte
    #[arg(long, value_name = "ADDRESS", default_value_t = CardConfig::default().mac.to_string())]
    mac: String,
}

fn device_id(text: &str) -> std::result::Result<u16, &'static str> {
    let digits = text.strip_prefix("0x").unwrap_or(text);
    u16::from_str_radix(digits, 16).map_err(|_| "write four hexadecimal digits, such as 154d")
}

impl Arguments {
    /// Each card's socket and make.
    fn cards(&self) -> Result<Vec<(&PathBuf, CardConfig)>> {
        let mut port = Config::default();
        let mac: MacAddress = *port.mac.insert(self.mac.parse()?);
        check_config(&port)?;
        let vf = self.vf.as_deref().map(str::parse).transpose()?;
        let part = self.part.as_deref().map(str::parse).transpose()?;
        let sound = CardConfig {
            part: part.or(vf.map(|_| Vf::USUAL_PART)).unwrap_or_default(),
            vf,
            device_id: self.device_id,
            mac,
            seed: self.seed,
            ..CardConfig::default()
        };
        let faults = self.fault.iter().map(|name| name.parse()).collect::<Result<_>>()?;
        let mut cards = vec![(&self.socket, CardConfig { faults, ..sound.clone() })];
        cards[0].1.check()?;
        if let Some(socket) = &self.cable {
            let mut next = mac.octets();
            next[5] = next[5].wrapping_add(1).max(1);
            cards.push((socket, CardConfig { mac: MacAddress::new(next), ..sound }));
        }
        Ok(cards)
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    let cards = arguments.cards()?;
    let mut desk = Desk {
        names: cards.iter().map(|(socket, _)| socket.display().to_string()).collect(),
        rx: arguments.rx.as_deref().map(Replay::open).transpose()?,
        tx: arguments.tx.as_deref().map(Recording::reserve).transpose()?,
        cable: arguments
            .cable
            .is_some()
            .then(|| <[_; 2]>::from(ringway_sim::cable()).map(|end| [end.clone(), end])),
        unplugged: (Silence, Discard),
        written: Ok(()),
    };
    let options = Options { trace: arguments.trace, ..Options::default() };
    let servers =
        cards.into_iter().map(|(socket, card)| Server::bind(socket, Card::new(card), options));
    let mut servers = servers.collect::<Result<Vec<_>>>()?;
    // Only now, so that a socket that is taken leaves the file as it was.
    desk.tx.as_mut().map(Recording::start).transpose()?;
    desk.names.iter().for_each(|name| tell(&format!("{name}: listening\n")));

    let violations = serve(&mut servers, arguments.once, &mut desk);
    for (name, server) in desk.names.iter().zip(&servers) {
        tell(&format!("{name}: {}\n", summary(server.card())));
    }
    desk.close().and(verdict(&violations.concat()))
}

/// The cards' wires, and the terminal.
struct Desk {
    names: Vec<String>,
    rx: Option<Replay>,
    tx: Option<Recording>,
    /// Each card's end twice: as its source and as its sink.
    cable: Option<[[CableEnd; 2]; 2]>,
    unplugged: (Silence, Discard),
    written: Result<()>,
}

impl Desk {
    fn close(mut self) -> Result<()> {
        let finished = self.tx.as_mut().map_or(Ok(()), Recording::finish);
        // A damaged file has given its frames up to the damage, and fails from there on.
        let read = self.rx.as_mut().map(|replay| replay.upcoming(Duration::ZERO)).transpose();
        if let Some(count @ 1..) = self.rx.as_ref().map(Replay::truncated) {
            tell(&format!(
                "warning: {count} frames were left out, as the capture has only their start\n"
            ));
        }
        self.written.and(finished).and(read).map(drop)
    }
}

impl Surroundings for Desk {
    fn wires(&mut self, position: usize) -> (&mut dyn Source, &mut dyn Sink) {
        if let Some(ends) = &mut self.cable {
            let [source, sink] = &mut ends[position];
            return (source, sink);
        }
        let (silence, discard) = &mut self.unplugged;
        (
            self.rx.as_mut().map_or(silence as &mut dyn Source, |replay| replay),
            self.tx.as_mut().map_or(discard as &mut dyn Sink, |recording| recording),
        )
    }

    fn report(&mut self, position: usize, event: Event) {
        let text = match event {
            Event::Arrived => "a client has connected".to_owned(),
            Event::Left => "the client has left".to_owned(),
            Event::Complaint(text) | Event::Trace(text) => text,
            Event::Violation(violation) => violation.to_string(),
        };
        tell(&format!("{}: {text}\n", self.names[position]));
    }

    fn should_stop(&mut self) -> bool {
        self.written = self.tx.as_mut().map_or(Ok(()), Recording::tend);
        self.written.is_err() || is_interrupted()
    }
}

fn summary(card: &Card) -> String {
    let totals = card.totals();
    let losses = [
        (totals.rx_filtered, "for another address"),
        (totals.rx_too_long, "too long"),
        (totals.rx_missed + totals.rx_no_descriptor, "without a buffer"),
        (totals.rx_while_off, "while receive was off"),
        (totals.tx_spoofed, "sent from another address"),
    ];
    let losses = losses.iter().filter(|(count, _)| *count > 0);
    let losses: String = losses.map(|(count, why)| format!(", dropped {count} {why}")).collect();
    format!("received {} frames, sent {}{losses}", totals.rx_delivered, totals.tx_frames)
}

fn verdict(violations: &[Violation]) -> Result<()> {
    let errors = violations.iter().filter(|violation| violation.is_error());
    let errors = errors
        .map(|Violation { rule, register, count, .. }| format!("{rule} at {register} ({count}x)"));
    let errors = errors.collect::<Vec<_>>().join(", ");
    if errors.is_empty() {
        return Ok(());
    }
    let cause = format!("the driver broke hardware rules: {errors}");
    Err(error(ErrorKind::RuleBroken, cause, "follow the reports above; --trace shows each access"))
}
