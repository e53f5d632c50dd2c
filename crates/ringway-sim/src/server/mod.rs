//! The card as a vfio-user device. See docs/vfio-user.md.
//!
//! A [`Server`] does nothing by itself: its caller says when messages are served and when the card
//! steps, so one thread can run several in lock-step. [`serve`] is the loop for everything else.

mod commands;
mod fuzz;
mod listener;
mod memory;
mod serve;

pub use fuzz::fuzz_requests;
pub use serve::{Surroundings, serve};

use crate::{Card, Fault, Sink, Source, Violation, Written, card::Tracer};
use commands::{Refusal, Reply, Session, is_tail_write};
use listener::Listener;
use ringway_core::Result;
use ringway_linux::now;
use ringway_linux::vfio_user::wire::{self, Body, Channel, Header, Message, command};
use rustix::event::{PollFd, PollFlags};
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};
use std::{io, mem, path::Path};

/// How long a second client waits for the first to go, which may be dying at that moment.
const QUEUE_TIME: Duration = Duration::from_secs(1);
/// So that a client that never pauses does not keep the caller from its other work.
const MESSAGES_PER_CALL: usize = 64;
/// Beyond this many, events that nobody takes are forgotten.
const MOST_EVENTS: usize = 1024;

/// How a [`Server`] treats its clients.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether to offer the doorbell region. Without it the card sees every tail write.
    pub doorbells: bool,
    /// Whether to report accesses and descriptors. This withholds the doorbell region too.
    pub trace: bool,
    /// How long a client may take to introduce itself, to finish a message or to take a reply.
    pub patience: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { doorbells: true, trace: false, patience: Duration::from_secs(5) }
    }
}

/// Something that happened at a server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A client has introduced itself.
    Arrived,
    /// That client is gone.
    Left,
    /// A client did something wrong outside the card: what, and what came of it.
    Complaint(String),
    /// A line of the trace.
    Trace(String),
    /// A rule was broken. Only [`serve`] reports this; others ask the server.
    Violation(Violation),
}

/// How many commands a server has had, from all its clients.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Messages {
    /// Writes to a tail register, whether or not they moved it.
    pub tail_writes: u64,
    /// All the rest.
    pub others: u64,
}

/// One card at one socket, for one client at a time.
pub struct Server {
    // Dropped before the client's memory, which it points into.
    card: Card,
    client: Option<Client>,
    queued: Option<(OwnedFd, Instant)>,
    listener: Listener,
    options: Options,
    tracer: Option<Tracer>,
    events: Vec<Event>,
    clients_served: u64,
    messages: Messages,
    was_left_running: bool,
}

struct Client {
    channel: Channel,
    session: Session,
    is_introduced: bool,
    /// When it must have finished what it has begun.
    deadline: Option<Instant>,
}

impl Server {
    /// Listens at `path`, which only this user can reach, and which goes when the server does.
    pub fn bind(path: impl AsRef<Path>, card: Card, options: Options) -> Result<Self> {
        Ok(Self {
            card,
            client: None,
            queued: None,
            listener: Listener::bind(path.as_ref())?,
            options,
            tracer: options.trace.then(Tracer::default),
            events: Vec::new(),
            clients_served: 0,
            messages: Messages::default(),
            was_left_running: false,
        })
    }

    /// The card, whose clock is [`ringway_linux::now`].
    ///
    /// It is never lent for changing: swapped out, it would outlive the memory that it points into.
    ///
    /// ```compile_fail,E0594
    /// fn swap(server: &mut ringway_sim::server::Server, other: ringway_sim::Card) {
    ///     *server.card() = other;
    /// }
    /// ```
    pub fn card(&self) -> &Card {
        &self.card
    }

    /// [`Card::take_violations`].
    pub fn take_violations(&mut self) -> Vec<Violation> {
        self.card.take_violations()
    }

    /// [`Card::record_writes`].
    pub fn record_writes(&mut self, is_on: bool) {
        self.card.record_writes(is_on);
    }

    /// [`Card::take_written`].
    pub fn take_written(&mut self) -> impl Iterator<Item = Written> {
        self.card.take_written()
    }

    /// [`Card::inject`].
    pub fn inject(&mut self, fault: Fault) {
        self.card.inject(fault);
    }

    /// [`Card::heal`].
    pub fn heal(&mut self, fault: Fault) {
        self.card.heal(fault);
    }

    /// Closes the client's connection, as a server that dies does.
    pub fn hang_up(&mut self) {
        self.dismiss(&io::ErrorKind::ConnectionAborted.into());
    }

    /// Whether a client has introduced itself and is still there.
    pub fn has_client(&self) -> bool {
        self.client.as_ref().is_some_and(|client| client.is_introduced)
    }

    /// Whether the card [was running](Card::is_running) when its last client left.
    pub fn was_left_running(&self) -> bool {
        self.was_left_running
    }

    /// Admits a client and answers the messages that have come, and says whether any had.
    ///
    /// It does not step the card, and waits only for a client that does not take its replies.
    pub fn answer(&mut self) -> bool {
        self.answer_after(|_| {})
    }

    /// Lets the card transmit and receive, and says whether it did anything.
    pub fn step(&mut self, source: &mut dyn Source, sink: &mut dyn Sink) -> bool {
        let is_busy = self.card.step(now(), source, sink);
        if let Some(tracer) = self.tracer.as_mut().filter(|_| is_busy) {
            tracer.descriptors(&self.card);
        }
        self.deliver_interrupts();
        is_busy
    }

    /// What to poll, with a time-out, to learn when [`answer`](Self::answer) has work.
    pub fn poll_fds(&self) -> impl Iterator<Item = PollFd<'_>> {
        let listener = self.queued.is_none().then(|| self.listener.as_fd());
        let client = self.client.as_ref().map(|client| client.channel.as_fd());
        listener.into_iter().chain(client).map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN))
    }

    /// Whether the client has the doorbell region, and so can give the card work in silence.
    pub fn needs_polling(&self) -> bool {
        self.client.as_ref().is_some_and(|client| client.session.memory.has_doorbells())
    }

    /// How many clients have introduced themselves and left again.
    pub fn clients_served(&self) -> u64 {
        self.clients_served
    }

    /// The commands so far.
    pub fn messages(&self) -> Messages {
        self.messages
    }

    /// What has happened since the last call.
    pub fn take_events(&mut self) -> Vec<Event> {
        self.collect_trace();
        mem::take(&mut self.events)
    }

    /// Calls `prepare` between a message's arrival, or the client's leaving, and its effect.
    fn answer_after(&mut self, mut prepare: impl FnMut(&mut Self)) -> bool {
        self.admit();
        for answered in 0..MESSAGES_PER_CALL {
            let patience = self.options.patience;
            let next = self.client.as_mut().and_then(|client| client.next(patience).transpose());
            let Some(next) = next else { return answered > 0 };
            prepare(self);
            if let Err(why) = next.and_then(|message| self.reply_to(message)) {
                self.dismiss(&why);
            }
        }
        true
    }

    fn admit(&mut self) {
        // Polling is much cheaper than an `accept` that finds nobody.
        let knock = &mut [PollFd::new(&self.listener, PollFlags::IN)];
        if self.queued.is_none() && wire::wait(knock, Duration::ZERO) {
            self.queued = self.listener.accept().map(|socket| (socket, Instant::now()));
        }
        if self
            .queued
            .take_if(|(_, since)| self.client.is_some() && since.elapsed() > QUEUE_TIME)
            .is_some()
        {
            self.note(Event::Complaint("turned a second client away".to_owned()));
        }
        if let Some((socket, _)) = self.queued.take_if(|_| self.client.is_none()) {
            self.client = Some(Client {
                channel: Channel::new(socket),
                session: Session::new(self.options.doorbells && !self.options.trace),
                is_introduced: false,
                deadline: None,
            });
        }
    }

    fn reply_to(&mut self, message: Message) -> io::Result<()> {
        let Some(client) = &mut self.client else { return Ok(()) };
        let request = message.header;
        match is_tail_write(&self.card, &message) {
            true => self.messages.tail_writes += 1,
            false => self.messages.others += 1,
        }
        let outcome = client.session.handle(&mut self.card, self.tracer.as_mut(), message);
        let arrives = outcome.is_ok() && !mem::replace(&mut client.is_introduced, true);
        let mut header = Header { flags: wire::REPLY, error: 0, ..request };
        let Reply { body, file } = outcome.unwrap_or_else(|Refusal(errno, why)| {
            (header.flags, header.error) = (wire::REPLY | wire::ERROR, errno.raw_os_error() as u32);
            self.note(Event::Complaint(format!("refused command {}: {why}", request.command)));
            Reply { body: Body::default(), file: None }
        });
        if arrives {
            self.note(Event::Arrived);
        }
        self.deliver_interrupts();
        match &self.client {
            Some(client) if request.flags & wire::NO_REPLY == 0 => {
                let file = file.as_ref().map(AsFd::as_fd);
                client.channel.send(
                    header,
                    &body,
                    file.as_slice(),
                    Instant::now() + self.options.patience,
                )
            }
            _ => Ok(()),
        }
    }

    fn deliver_interrupts(&mut self) {
        let vectors = self.card.take_interrupts();
        if let Some(client) = self.client.as_ref().filter(|_| vectors != 0) {
            client.session.signal(vectors);
        }
    }

    fn dismiss(&mut self, why: &io::Error) {
        self.was_left_running = self.card.is_running();
        self.card.detach();
        let Some(client) = self.client.take() else { return };
        let complaint = match why.kind() {
            io::ErrorKind::InvalidData => Some(why.to_string()),
            io::ErrorKind::TimedOut => Some(format!("a stall of over {:?}", self.options.patience)),
            _ => None,
        };
        if let Some(complaint) = complaint {
            self.note(Event::Complaint(format!("disconnected a client for {complaint}")));
        }
        if client.is_introduced {
            self.clients_served += 1;
            self.note(Event::Left);
        }
    }

    fn note(&mut self, event: Event) {
        self.collect_trace();
        if self.options.trace || self.events.len() < MOST_EVENTS {
            self.events.push(event);
        }
    }

    fn collect_trace(&mut self) {
        self.events.extend(self.tracer.iter_mut().flat_map(Tracer::take_lines).map(Event::Trace));
    }
}

impl Client {
    /// Its next command, if that has come, or the reason to part with it.
    fn next(&mut self, patience: Duration) -> io::Result<Option<Message>> {
        if self.session.memory.is_lost() {
            return Err(wire::nonsense("shrinking a file that the card was using".to_owned()));
        }
        let Some(message) = self.channel.try_receive()? else {
            let is_due = !self.is_introduced || self.channel.is_mid_message();
            if is_due
                && *self.deadline.get_or_insert_with(|| Instant::now() + patience) < Instant::now()
            {
                return Err(io::ErrorKind::TimedOut.into());
            }
            return Ok(None);
        };
        let Header { command, flags, .. } = message.header;
        if flags & wire::TYPE != 0 {
            return Err(wire::nonsense(format!(
                "a message with flags {flags:#x}, which is no command"
            )));
        }
        if !self.is_introduced && command != command::VERSION {
            return Err(wire::nonsense(format!("sending command {command} before VERSION")));
        }
        self.deadline = None;
        Ok(Some(message))
    }
}
