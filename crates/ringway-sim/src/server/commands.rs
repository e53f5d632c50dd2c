//! What each vfio-user command does to the card.

use super::memory::SharedMemory;
use crate::card::{MSIX_VECTORS, Tracer};
use crate::{Access, CONFIG_BYTES, Card, DOORBELL_BYTES, MSIX_BAR_BYTES};
use ringway_core::{Space, Width};
use ringway_linux::now;
use ringway_linux::vfio_user::wire::{self, Body, DOORBELL_REGION, Fields, Message, command};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use std::{os::fd::OwnedFd, time::Duration};
use vfio_bindings::bindings::vfio::*;

/// The most that one read or write moves: all of configuration space.
const MAX_TRANSFER: u32 = 4096;
/// Unmapping this much is rare enough to look for files that can go.
const LARGE_UNMAP: u64 = 1 << 20;

/// Why a command failed: for the client, and for the person who runs the server.
pub struct Refusal(pub Errno, pub String);

impl Refusal {
    pub fn invalid(why: impl Into<String>) -> Self {
        Self(Errno::INVAL, why.into())
    }

    fn cut_off() -> Self {
        Self::invalid("its body is too short")
    }
}

pub struct Reply {
    pub body: Body,
    pub file: Option<OwnedFd>,
}

/// What one client has set up.
pub struct Session {
    pub memory: SharedMemory,
    /// By MSI-X vector.
    events: Vec<Option<OwnedFd>>,
    offers_doorbells: bool,
}

impl Session {
    pub fn new(offers_doorbells: bool) -> Self {
        let events = (0..MSIX_VECTORS).map(|_| None).collect();
        Self { memory: SharedMemory::default(), events, offers_doorbells }
    }

    pub fn handle(
        &mut self,
        card: &mut Card,
        tracer: Option<&mut Tracer>,
        Message { header, body, files }: Message,
    ) -> Result<Reply, Refusal> {
        let fields = Fields(&body);
        let body = match header.command {
            command::VERSION => version(fields)?,
            command::DMA_MAP => self.map(card, fields, &files)?,
            command::DMA_UNMAP => self.unmap(card, fields)?,
            command::DEVICE_GET_INFO => {
                let flags = VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET;
                Body::default().u32s(&[16, flags, DOORBELL_REGION + 1, VFIO_PCI_NUM_IRQS])
            }
            command::DEVICE_GET_REGION_INFO => return self.region_info(card, fields),
            command::DEVICE_GET_IRQ_INFO => {
                let [_, _, kind] = Fields(&body).u32s().ok_or_else(Refusal::cut_off)?;
                Body::default().u32s(&[16, VFIO_IRQ_INFO_EVENTFD, kind, vectors_of(card, kind)?])
            }
            command::DEVICE_SET_IRQS => self.set_interrupts(card, fields, files)?,
            command::REGION_READ => transfer(card, tracer, fields, false)?,
            command::REGION_WRITE => transfer(card, tracer, fields, true)?,
            command::DEVICE_RESET => {
                card.reset_function();
                Body::default()
            }
            _ => return Err(Refusal(Errno::NOTSUP, "it is not supported".to_owned())),
        };
        Ok(Reply { body, file: None })
    }

    /// Tells the client of each vector whose bit is set.
    pub fn signal(&self, vectors: u64) {
        let fired = self.events.iter().enumerate().filter(|(vector, _)| vectors >> vector & 1 != 0);
        for event in fired.filter_map(|(_, event)| event.as_ref()) {
            // A counter that is full would block the write, and has woken its reader already.
            if wire::wait(&mut [PollFd::new(event, PollFlags::OUT)], Duration::ZERO) {
                let _ = rustix::io::write(event, &1u64.to_ne_bytes());
            }
        }
    }

    fn map(
        &mut self,
        card: &mut Card,
        mut fields: Fields,
        files: &[OwnedFd],
    ) -> Result<Body, Refusal> {
        let ([_, flags], range @ [_, address, len]) =
            fields.u32s().zip(fields.u64s()).ok_or_else(Refusal::cut_off)?;
        if len == 0 || address.checked_add(len - 1).is_none() {
            return Err(Refusal::invalid(format!("{len} bytes at {address:#x} are no range")));
        }
        let is_writable = flags & VFIO_DMA_MAP_FLAG_WRITE != 0;
        let access = if is_writable { Access::ReadWrite } else { Access::Read };
        match files {
            // QEMU announces its ROMs like this.
            [] => card.unmap(address, len, now()),
            [file] => self.memory.map(card, file, range, access)?,
            _ => return Err(Refusal::invalid("it has more than one descriptor")),
        }
        Ok(Body::default())
    }

    fn unmap(&mut self, card: &mut Card, mut fields: Fields) -> Result<Body, Refusal> {
        let ([size, flags], range) =
            fields.u32s().zip(fields.u64s()).ok_or_else(Refusal::cut_off)?;
        let [address, len] = match flags {
            0 => range,
            VFIO_DMA_UNMAP_FLAG_ALL => [0, u64::MAX],
            _ => return Err(Refusal(Errno::NOTSUP, format!("flags {flags:#x} are not supported"))),
        };
        card.unmap(address, len, now());
        if len >= LARGE_UNMAP {
            self.memory.release_unused(card);
        }
        Ok(Body::default().u32s(&[size, flags]).u64s(&range))
    }

    fn region_info(&mut self, card: &mut Card, mut fields: Fields) -> Result<Reply, Refusal> {
        let [_, _, index] = fields.u32s().ok_or_else(Refusal::cut_off)?;
        let accessible = VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE;
        let (flags, size, file) = match region(card, index) {
            Some((_, size)) => (accessible, size.into(), None),
            None if index == DOORBELL_REGION && self.offers_doorbells => {
                let file = self.memory.doorbells(card).map_err(|why| {
                    Refusal(Errno::NOMEM, format!("the doorbells cannot be made: {why}"))
                })?;
                (accessible | VFIO_REGION_INFO_FLAG_MMAP, DOORBELL_BYTES as u64, Some(file))
            }
            None if index <= DOORBELL_REGION => (0, 0, None),
            None => return Err(Refusal::invalid(format!("there is no region {index}"))),
        };
        Ok(Reply { body: Body::default().u32s(&[32, flags, index, 0]).u64s(&[size, 0]), file })
    }

    fn set_interrupts(
        &mut self,
        card: &Card,
        mut fields: Fields,
        files: Vec<OwnedFd>,
    ) -> Result<Body, Refusal> {
        const CONNECT: u32 = VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD;
        const DISCONNECT_ALL: u32 = VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_NONE;
        let [_, flags, kind, first, count] = fields.u32s().ok_or_else(Refusal::cut_off)?;
        let silent = &mut [None];
        let events = if kind == VFIO_PCI_MSIX_IRQ_INDEX { &mut self.events[..] } else { silent };
        let events = &mut events[..vectors_of(card, kind)? as usize];
        let events = match flags {
            DISCONNECT_ALL if count == 0 => events,
            CONNECT => events.get_mut(first as usize..first as usize + count as usize).ok_or_else(
                || {
                    Refusal::invalid(format!(
                        "there are no {count} vectors from {first} of kind {kind}"
                    ))
                },
            )?,
            _ => return Err(Refusal(Errno::NOTSUP, format!("flags {flags:#x} are not supported"))),
        };
        if ![0, count as usize].contains(&files.len()) || !files.iter().all(may_be_eventfd) {
            return Err(Refusal::invalid(format!("it needs {count} eventfds, or none")));
        }
        let mut files = files.into_iter();
        events.fill_with(|| files.next());
        Ok(Body::default())
    }
}

/// Rules out pipes, sockets and files, which a write could block on or fill.
fn may_be_eventfd(file: &OwnedFd) -> bool {
    const ANONYMOUS_INODES: rustix::fs::FsWord = 0x0904_1934;
    rustix::fs::fstatfs(file).is_ok_and(|system| system.f_type == ANONYMOUS_INODES)
}

fn version(mut fields: Fields) -> Result<Body, Refusal> {
    let [version] = fields.u32s().ok_or_else(Refusal::cut_off)?;
    if version as u16 != 0 {
        return Err(Refusal(
            Errno::NOTSUP,
            format!("its major version is {}, not 0", version as u16),
        ));
    }
    // QEMU takes only version 0.0, and a reply no longer than its own message.
    let limits =
        format!(r#""max_msg_fds":{},"max_data_xfer_size":{MAX_TRANSFER}"#, wire::MAX_FILES);
    Ok(Body::default().u32s(&[0]).bytes(format!("{{\"capabilities\":{{{limits}}}}}\0").as_bytes()))
}

fn vectors_of(card: &Card, kind: u32) -> Result<u32, Refusal> {
    match kind {
        VFIO_PCI_MSIX_IRQ_INDEX => Ok(card.config().msix_vectors().into()),
        // It never fires, but QEMU warns of a PCIe device without it.
        VFIO_PCI_ERR_IRQ_INDEX => Ok(1),
        ..VFIO_PCI_NUM_IRQS => Ok(0),
        _ => Err(Refusal::invalid(format!("there is no interrupt kind {kind}"))),
    }
}

pub fn is_tail_write(card: &Card, message: &Message) -> bool {
    let mut fields = Fields(&message.body);
    message.header.command == command::REGION_WRITE
        && matches!(fields.u64s().zip(fields.u32s()), Some(([offset], [VFIO_PCI_BAR0_REGION_INDEX]))
            if offset.try_into().is_ok_and(|offset| card.is_doorbell(offset)))
}

/// The space and size of a region that messages can reach.
fn region(card: &Card, index: u32) -> Option<(Space, u32)> {
    let msix_bar = card.config().msix_bar();
    match index {
        VFIO_PCI_BAR0_REGION_INDEX => Some((Space::Bar(0), card.config().register_bytes())),
        VFIO_PCI_CONFIG_REGION_INDEX => Some((Space::Config, CONFIG_BYTES)),
        _ => (index == msix_bar.into()).then_some((Space::Bar(msix_bar), MSIX_BAR_BYTES)),
    }
}

fn transfer(
    card: &mut Card,
    mut tracer: Option<&mut Tracer>,
    mut fields: Fields,
    is_write: bool,
) -> Result<Body, Refusal> {
    let ([offset], [index, count]) =
        fields.u64s().zip(fields.u32s()).ok_or_else(Refusal::cut_off)?;
    let fits = |&(space, size): &(Space, u32)| {
        let is_one_access = space != Space::Bar(0) || matches!(count, 1 | 2 | 4);
        is_one_access && count <= MAX_TRANSFER && offset.saturating_add(count.into()) <= size.into()
    };
    let (space, _) = region(card, index).filter(fits).ok_or_else(|| {
        Refusal::invalid(format!("region {index} takes no access of {count} bytes at {offset:#x}"))
    })?;
    if is_write && fields.0.len() != count as usize {
        return Err(Refusal::invalid(format!(
            "it has {} bytes of data, not {count}",
            fields.0.len()
        )));
    }
    let width =
        [Width::U32, Width::U16].into_iter().find(|&width| count.is_multiple_of(width as u32));
    let width = width.unwrap_or(Width::U8);

    let mut reply = Body::default().u64s(&[offset]).u32s(&[index, count]);
    for done in (0..count as usize).step_by(width as usize) {
        let (at, mut value) = (offset as u32 + done as u32, [0; 4]);
        if is_write {
            value[..width as usize].copy_from_slice(&fields.0[done..][..width as usize]);
            card.write(space, at, width, u32::from_le_bytes(value), now());
        } else {
            value = card.read(space, at, width, now()).to_le_bytes();
            reply = reply.bytes(&value[..width as usize]);
        }
        if let Some(tracer) = &mut tracer {
            tracer.access(card, space, at, u32::from_le_bytes(value), is_write);
        }
    }
    Ok(reply)
}
