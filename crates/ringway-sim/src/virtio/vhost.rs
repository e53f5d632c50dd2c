//! A vhost-user back end that moves frames on its first pair of queues when it is asked to.

use super::{Complaint, SharedMemory, Virtqueue};
use ringway_linux::vfio_user::wire::{Body, Channel, Fields, wait};
use ringway_linux::vhost_user::wire::{self, Message, request::*};
use rustix::event::{PollFd, PollFlags};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};
use std::{io, path::Path};

const RX: usize = 0;
const TX: usize = 1;
const PAIRS: usize = 16;
const MAX_REGIONS: usize = 8;
/// How long the rest of a message may take.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Vring {
    queue: Virtqueue,
    /// Its areas by the front end's own addresses.
    user_areas: [u64; 3],
    is_started: bool,
    call: Option<OwnedFd>,
    kick: Option<OwnedFd>,
}

/// Serves one front end after another.
pub struct Backend {
    listener: UnixListener,
    channel: Option<Channel>,
    offered: u64,
    features: u64,
    /// For each region, its device address, its length and the front end's own address.
    table: Vec<[u64; 3]>,
    vrings: [Vring; 2 * PAIRS],
    notifications: u64,
    /// The features that a front end must accept.
    pub required: u64,
    /// Whether it declines notifications, as it does at first.
    pub polls: bool,
    /// What the front end has shared.
    pub memory: SharedMemory,
    /// How many messages have come.
    pub messages: u64,
}

impl Backend {
    /// Listens at `path`, and will offer `features`.
    pub fn bind(path: &Path, features: u64) -> io::Result<Self> {
        let (table, vrings, memory) = Default::default();
        let listener = UnixListener::bind(path)?;
        let offered = features;
        Ok(Self {
            listener,
            channel: None,
            offered,
            features: 0,
            table,
            vrings,
            memory,
            messages: 0,
            notifications: 0,
            required: 0,
            polls: true,
        })
    }

    /// The features that the front end has accepted.
    pub fn features(&self) -> u64 {
        self.features
    }

    /// How often it has been notified.
    pub fn notifications(&mut self) -> u64 {
        for kick in self.vrings.iter().flat_map(|vring| &vring.kick) {
            let mut count = [0; 8];
            if wait(&mut [PollFd::new(kick, PollFlags::IN)], Duration::ZERO)
                && rustix::io::read(kick, &mut count).is_ok()
            {
                self.notifications = self.notifications.wrapping_add(u64::from_ne_bytes(count));
            }
        }
        self.notifications
    }

    /// Acts on every message that has come.
    pub fn answer(&mut self) -> Result<(), Complaint> {
        while wait(&mut [PollFd::new(self, PollFlags::IN)], Duration::ZERO) {
            let Some(channel) = &mut self.channel else {
                let (socket, _) = self.listener.accept().map_err(|why| why.to_string())?;
                self.channel = Some(Channel::new(socket.into()));
                continue;
            };
            match wire::receive(channel, Instant::now() + PATIENCE) {
                Ok(message) => self.act(message)?,
                Err(why) if why.kind() == io::ErrorKind::InvalidData => return Err(why.to_string()),
                Err(_) => (self.channel, self.table, self.vrings, self.memory) = Default::default(),
            }
        }
        Ok(())
    }

    /// Makes a frame arrive, unless the front end has no room for it.
    pub fn receive(&mut self, frame: &[u8]) -> Result<bool, Complaint> {
        let Vring { queue, is_started: true, call, .. } = &mut self.vrings[RX] else {
            return Ok(false);
        };
        let has_arrived = queue.receive(&mut self.memory, frame)?;
        if let Some(call) = call.as_ref().filter(|_| has_arrived)
            && queue.wants_interrupt(&self.memory)?
        {
            rustix::io::write(call, &1_u64.to_ne_bytes()).map_err(|why| why.to_string())?;
        }
        Ok(has_arrived)
    }

    /// The next frame that the front end has sent.
    pub fn transmit(&mut self) -> Result<Option<Vec<u8>>, Complaint> {
        let Vring { queue, is_started: true, .. } = &mut self.vrings[TX] else { return Ok(None) };
        let Some((buffer, frame)) = queue.take_frame(&self.memory)? else { return Ok(None) };
        queue.push(&mut self.memory, &buffer, 0)?;
        Ok(Some(frame))
    }

    fn act(&mut self, Message { request, body, mut files, .. }: Message) -> Result<(), Complaint> {
        self.messages += 1;
        let wrong = || format!("request {request} cannot have the body {body:02x?}");
        let mut fields = Fields(&body);
        let [low, high] = fields.u32s().unwrap_or_default();
        let (value, index) = (u64::from(low) | u64::from(high) << 32, low as usize & 0xFF);
        let is_acceptable = value & !self.offered == 0 && self.required & !value == 0;
        match (request, self.vrings.get_mut(index)) {
            (GET_FEATURES, _) => return self.reply(request, self.offered),
            (GET_PROTOCOL_FEATURES, _) => return self.reply(request, 1), // Several queues.
            (SET_PROTOCOL_FEATURES, _) if value <= 1 => {}
            (GET_QUEUE_NUM, _) => return self.reply(request, PAIRS as u64),
            (SET_FEATURES, _) if is_acceptable => self.features = value,
            (SET_OWNER | SET_VRING_ENABLE, _) => {}
            (SET_MEM_TABLE, _) if files.len() == low as usize && files.len() <= MAX_REGIONS => {
                (self.table, self.memory) = Default::default();
                for file in files {
                    let [address, len, user, offset] = fields.u64s().ok_or_else(wrong)?;
                    self.memory.map(file, [address, len, offset])?;
                    self.table.push([address, len, user]);
                }
            }
            (SET_VRING_NUM, Some(vring)) => vring.queue.size = high as u16,
            (SET_VRING_ADDR, Some(vring)) => {
                let [descriptors, used, available] = fields.u64s().ok_or_else(wrong)?;
                vring.user_areas = [descriptors, available, used];
            }
            (SET_VRING_BASE, Some(_)) if high & 0x7FFF == 0 => {} // Only a new ring is served.
            (GET_VRING_BASE, Some(vring)) => {
                *vring = Vring::default();
                return self.reply(request, low.into());
            }
            (SET_VRING_KICK, Some(_)) => return self.start(index, files.pop()),
            (SET_VRING_CALL, Some(vring)) => vring.call = files.pop(),
            _ => return Err(wrong()),
        }
        Ok(())
    }

    fn start(&mut self, index: usize, kick: Option<OwnedFd>) -> Result<(), Complaint> {
        let vring = &mut self.vrings[index];
        for (area, own) in vring.queue.areas.iter_mut().zip(vring.user_areas) {
            let translate = |&[address, len, user]: &[u64; 3]| {
                address.checked_add(own.checked_sub(user).filter(|&offset| offset < len)?)
            };
            *area = self.table.iter().find_map(translate).ok_or("a ring is not in the table")?;
        }
        (vring.queue.features, vring.is_started, vring.kick) = (self.features, true, kick);
        if self.polls { vring.queue.decline_notifications(&mut self.memory) } else { Ok(()) }
    }

    fn reply(&self, request: u32, value: u64) -> Result<(), Complaint> {
        let (body, deadline) = (Body::default().u64s(&[value]), Instant::now() + PATIENCE);
        let send = |channel| wire::send(channel, (request, true), &body, &[], deadline);
        self.channel.iter().try_for_each(send).map_err(|why| format!("cannot reply: {why}"))
    }
}

/// Readable when there is something to [answer](Backend::answer).
impl AsFd for Backend {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.channel.as_ref().map_or(self.listener.as_fd(), AsFd::as_fd)
    }
}
