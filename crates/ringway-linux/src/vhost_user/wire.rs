//! The vhost-user message format, shared by the front end and the model's back end.
//!
//! The `vhost` crate would do, but it blocks without a deadline.

use crate::vfio_user::wire::{Body, Channel, Fields, nonsense};
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Instant;

/// The numbers of the requests in use, under the protocol's names.
#[allow(missing_docs)]
pub mod request {
    pub const GET_FEATURES: u32 = 1;
    pub const SET_FEATURES: u32 = 2;
    pub const SET_OWNER: u32 = 3;
    pub const SET_MEM_TABLE: u32 = 5;
    pub const SET_VRING_NUM: u32 = 8;
    pub const SET_VRING_ADDR: u32 = 9;
    pub const SET_VRING_BASE: u32 = 10;
    pub const GET_VRING_BASE: u32 = 11;
    pub const SET_VRING_KICK: u32 = 12;
    pub const SET_VRING_CALL: u32 = 13;
    pub const GET_PROTOCOL_FEATURES: u32 = 15;
    pub const SET_PROTOCOL_FEATURES: u32 = 16;
    pub const GET_QUEUE_NUM: u32 = 17;
    pub const SET_VRING_ENABLE: u32 = 18;
}

const VERSION: u32 = 1;
const VERSION_BITS: u32 = 0b11;
const REPLY: u32 = 1 << 2;
const HEADER_BYTES: usize = 12;
/// More than any message of these requests has.
const MAX_BODY: u32 = 1024;

/// A message as it arrived.
pub struct Message {
    /// One of [`request`].
    pub request: u32,
    /// Whether it answers that request.
    pub is_reply: bool,
    /// The bytes after the header.
    pub body: Vec<u8>,
    /// The descriptors that came with it.
    pub files: Vec<OwnedFd>,
}

/// Sends one message, or gives `TimedOut`.
pub fn send(
    channel: &Channel,
    (request, is_reply): (u32, bool),
    body: &Body,
    files: &[BorrowedFd<'_>],
    deadline: Instant,
) -> io::Result<()> {
    let flags = VERSION | if is_reply { REPLY } else { 0 };
    let message = Body::default().u32s(&[request, flags, body.0.len() as u32]).bytes(&body.0);
    channel.send_bytes(&message.0, files, deadline)
}

/// The next message, or `TimedOut`.
pub fn receive(channel: &mut Channel, deadline: Instant) -> io::Result<Message> {
    let (header, files) = channel.receive_bytes(HEADER_BYTES, deadline)?;
    let [request, flags, size] = Fields(&header).u32s().expect("a whole header");
    if flags & VERSION_BITS != VERSION || size > MAX_BODY {
        return Err(nonsense(format!("a message of {size} bytes with the flags {flags:#x}")));
    }
    let (body, _) = channel.receive_bytes(size as usize, deadline)?;
    Ok(Message { request, is_reply: flags & REPLY != 0, body, files })
}
