//! A virtio device that another process serves over a socket. See docs/virtio.md.
//!
//! The only protocol feature in use is that for several queues, and only if the port has several.
//! So there is no device status or configuration.
#![allow(unsafe_code)]

mod connection;
mod shelf;
pub mod wire;

use crate::vfio_user::{dial, wire::Body};
use crate::{AddressSpace, interrupts};
use connection::Connection;
use ringway_core::{
    DmaAllocator, DmaRegion, ErrorKind, Notifier, QueueAreas, Result, Time, VirtioTransport, Width,
    error,
};
use shelf::Shelf;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::{cell::RefCell, collections::BTreeMap};
use std::{path::Path, sync::Arc, time::Duration};
use wire::request::*;

/// How long a reply may take: long enough for a back end on a crowded machine.
const PATIENCE: Duration = Duration::from_secs(10);

/// What every back end takes in one memory table.
const MAX_REGIONS: usize = 8;

const PACKED: u64 = 1 << 34;
/// Mergeable buffers, any layout, version 1 and packed rings: what a back end does by itself.
/// The others are a virtual machine monitor's job, or mean something else on this socket.
const RING_FEATURES: u64 = 1 << 15 | 1 << 27 | 1 << 32 | PACKED;
const MULTIQUEUE: u64 = 1 << 22;
/// With this feature, a ring runs only once it has been enabled.
const HAS_PROTOCOL_FEATURES: u64 = 1 << 30;
const PROTOCOL_MULTIQUEUE: u64 = 1 << 0;

/// Both positions in a new packed ring: the first descriptor, with the wrap counter set.
const PACKED_START: u32 = 0x8000_8000;

/// The layout of a port's rings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rings {
    /// Packed if the back end offers that.
    Any,
    /// Split.
    Split,
    /// Packed, or an error.
    Packed,
}

/// The transport of a `vhost-user:` port.
pub struct VhostUser {
    connection: Connection,
    space: Arc<AddressSpace>,
    rings: Rings,
    is_packed: bool,
    /// The pairs of queues in use.
    pairs: u16,
    /// Made for the first ring, if there are several pairs.
    shelf: RefCell<Option<Shelf>>,
    /// The back end's memory table.
    regions: Vec<Arc<DmaRegion>>,
    /// The queues that the back end has, each with its interrupt.
    queues: BTreeMap<u16, Option<u16>>,
    events: Vec<OwnedFd>,
    /// For queues without an interrupt, as some back ends cannot do without a descriptor to call.
    unheard: OwnedFd,
}

impl VhostUser {
    /// Connects to the back end that listens at `path`. Its rings will come from `space`.
    pub fn connect(path: &Path, space: Arc<AddressSpace>, rings: Rings) -> Result<Self> {
        if space.is_physical() {
            let cause = "this context's DMA memory cannot be shared with another process";
            let fix = "open the port in a context that does not use sysfs";
            return Err(error(ErrorKind::Unsupported, cause, fix));
        }
        let socket = dial(path, "start a vhost-user back end that listens there first")?;
        Self::over(socket, space, rings, PATIENCE)
    }

    /// The same over a connected socket, waiting at most `patience` for each reply.
    pub fn over(
        socket: OwnedFd,
        space: Arc<AddressSpace>,
        rings: Rings,
        patience: Duration,
    ) -> Result<Self> {
        let mut connection = Connection::new(socket, patience);
        connection.tell(SET_OWNER, &Body::default(), &[])?;
        let (shelf, regions, queues, events) = Default::default();
        let unheard = interrupts::new_event()?;
        Ok(Self {
            connection,
            space,
            rings,
            is_packed: false,
            pairs: 1,
            shelf,
            regions,
            queues,
            events,
            unheard,
        })
    }
}

impl VirtioTransport for VhostUser {
    fn model(&self, is_packed: bool) -> &'static str {
        if is_packed { "vhost-user (packed rings)" } else { "vhost-user (split rings)" }
    }

    fn reset(&mut self) -> Result<()> {
        match self.queues.clone().into_keys().try_for_each(|queue| self.stop_queue(queue).map(drop))
        {
            // A back end that has hung up has let go of its queues.
            Err(why) if why.kind() == ErrorKind::DeviceGone => Ok(()),
            outcome => outcome,
        }
    }

    fn offered_features(&mut self) -> Result<u64> {
        let all = self.connection.ask(GET_FEATURES, &Body::default())?;
        let several = if all & HAS_PROTOCOL_FEATURES == 0 { 0 } else { MULTIQUEUE };
        let offered = all & (RING_FEATURES | several);
        match self.rings {
            Rings::Split => Ok(offered & !PACKED),
            Rings::Packed if offered & PACKED == 0 => {
                let cause = "the back end does not offer packed rings";
                Err(error(ErrorKind::Unsupported, cause, "leave out ring=packed"))
            }
            _ => Ok(offered),
        }
    }

    fn accept_features(&mut self, features: u64) -> Result<()> {
        self.is_packed = features & PACKED != 0;
        let protocol = if features & MULTIQUEUE == 0 { 0 } else { HAS_PROTOCOL_FEATURES };
        self.connection.tell(SET_FEATURES, &Body::default().u64s(&[features | protocol]), &[])
    }

    fn queue_pairs(&mut self, wanted: u16) -> Result<u16> {
        let (connection, nothing) = (&mut self.connection, Body::default());
        if connection.ask(GET_PROTOCOL_FEATURES, &nothing)? & PROTOCOL_MULTIQUEUE == 0 {
            return Ok(1);
        }
        connection.tell(
            SET_PROTOCOL_FEATURES,
            &Body::default().u64s(&[PROTOCOL_MULTIQUEUE]),
            &[],
        )?;
        self.pairs = connection.ask(GET_QUEUE_NUM, &nothing)?.min(wanted.into()) as u16;
        Ok(self.pairs)
    }

    fn queue_size(&mut self, _: u16, wanted: u16) -> Result<u16> {
        Ok(wanted) // The protocol has no way to ask.
    }

    fn share(&mut self, regions: &[Arc<DmaRegion>]) -> Result<()> {
        let shelf = self.shelf.get_mut().as_ref();
        let mapped = regions.iter().map(|it| shelf.map_or(it, |shelf| shelf.around(it)));
        let mut regions = Vec::from_iter(mapped.cloned());
        regions.sort_by_key(|region| region.mapping().device_address);
        regions.dedup_by(|a, b| Arc::ptr_eq(a, b));
        if regions.iter().map(Arc::as_ptr).eq(self.regions.iter().map(Arc::as_ptr)) {
            return Ok(());
        }
        if regions.len() > MAX_REGIONS {
            let cause = format!(
                "a back end maps {MAX_REGIONS} regions of memory, and the port's rings and pools \
                 are {}",
                regions.len()
            );
            let fix = "use at most 7 cores, or let the port's queues share pools";
            return Err(error(ErrorKind::Unsupported, cause, fix));
        }
        let (mut table, mut files) = (Body::default().u32s(&[regions.len() as u32, 0]), Vec::new());
        for mapping in regions.iter().map(|region| region.mapping()) {
            let (file, offset) = mapping.file.ok_or_else(|| {
                let fix = "make ports and pools from one context";
                error(ErrorKind::InvalidArgument, "the pool's memory cannot be shared", fix)
            })?;
            // The device address also stands for this process's own, which is no one's business.
            let address = mapping.device_address;
            table = table.u64s(&[address, mapping.len as u64, address, offset]);
            // SAFETY: a region keeps its file open, and `regions` outlives `files`.
            files.push(unsafe { BorrowedFd::borrow_raw(file) });
        }
        self.connection.tell(SET_MEM_TABLE, &table, &files)?;
        self.regions = regions;
        self.connection.settle()
    }

    fn enable_interrupts(&mut self, count: u16) -> Result<Vec<i32>> {
        self.events = (0..count).map(|_| interrupts::new_event()).collect::<Result<_>>()?;
        Ok(self.events.iter().map(AsRawFd::as_raw_fd).collect())
    }

    fn add_queue(
        &mut self,
        queue: u16,
        at: QueueAreas,
        interrupt: Option<u16>,
    ) -> Result<Notifier> {
        let kick = interrupts::new_event()?;
        let with = |value| Body::default().u32s(&[queue.into(), value]);
        let start = if self.is_packed { PACKED_START } else { 0 };
        let addresses = with(0).u64s(&[at.descriptors, at.device, at.driver, 0]);
        self.queues.insert(queue, interrupt);
        self.connection.tell(SET_VRING_NUM, &with(at.size.into()), &[])?;
        self.connection.tell(SET_VRING_BASE, &with(start), &[])?;
        self.connection.tell(SET_VRING_ADDR, &addresses, &[])?;
        // For every queue: DPDK halts them all when one is stopped, and resumes those it hears of.
        for (&queue, interrupt) in &self.queues {
            let call = interrupt.and_then(|it| self.events.get(usize::from(it)));
            let files = [call.unwrap_or(&self.unheard).as_fd()];
            self.connection.tell(SET_VRING_CALL, &Body::default().u64s(&[queue.into()]), &files)?;
        }
        self.connection.tell(SET_VRING_KICK, &with(0), &[kick.as_fd()])?;
        if self.pairs > 1 {
            self.connection.tell(SET_VRING_ENABLE, &with(1), &[])?;
        }
        self.connection.settle()?;
        Ok(Box::new(move || {
            // It fails only if the count is full, and then the back end has been told already.
            let _ = rustix::io::write(&kick, &1_u64.to_ne_bytes());
            Ok(())
        }))
    }

    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    fn stop_queue(&mut self, queue: u16) -> Result<bool> {
        self.connection.ask(GET_VRING_BASE, &Body::default().u32s(&[queue.into(), 0]))?;
        self.queues.remove(&queue);
        Ok(true)
    }

    fn check(&self) -> Result<()> {
        self.connection.check()
    }

    fn read_config(&self, _: u32, _: Width) -> Result<u32> {
        let cause = "a vhost-user back end has no configuration";
        Err(error(ErrorKind::Unsupported, cause, "accept no feature that needs one"))
    }

    fn disconnect(&mut self) -> Result<()> {
        self.connection.hang_up();
        self.regions.clear();
        Ok(())
    }

    fn allocate(&self, bytes: usize) -> Result<Arc<DmaRegion>> {
        let mut shelf = self.shelf.borrow_mut();
        if self.pairs > 1 && shelf.is_none() {
            // A ring that stops is replaced before it is dropped, so each needs two places.
            *shelf = Some(Shelf::new(&*self.space, 4 * usize::from(self.pairs), bytes)?);
        }
        let place = shelf.as_mut().and_then(|shelf| shelf.take(bytes));
        place.map_or_else(|| self.space.allocate(bytes), Ok)
    }

    fn now(&self) -> Time {
        crate::now()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}
