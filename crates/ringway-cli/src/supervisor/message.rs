//! What the supervisor and its driver say to each other: one JSON array in each datagram.

use std::{
    io::{IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::fd::{BorrowedFd, OwnedFd},
};

use ringway::{Error, ErrorKind};
use ringway_core::error;
use rustix::{
    io::{Errno, Result},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    },
};
use serde_json::{Value, json};

const MAX_LEN: usize = 16 << 10;
const MAX_DESCRIPTORS: usize = 16;
const CONTROL_LEN: usize = rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS));

pub enum Message {
    /// The supervisor's only message. It closes its half of the socket to stop the driver.
    Start(Value),
    Ready(Value),
    Beat {
        state: Value,
        counters: Value,
    },
    Note(String),
    Failed(Error),
    Done,
}

impl Message {
    fn encode(&self) -> Value {
        match self {
            Self::Start(setup) => json!(["start", setup]),
            Self::Ready(state) => json!(["ready", state]),
            Self::Beat { state, counters } => json!(["beat", state, counters]),
            Self::Note(line) => json!(["note", line]),
            Self::Failed(failure) => {
                // Of an error's kind, only this shows: it decides the exit status.
                let is_usage = failure.kind() == ErrorKind::InvalidArgument;
                json!(["failed", failure.reason(), failure.fix(), is_usage])
            }
            Self::Done => json!(["done"]),
        }
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let parts: Value = serde_json::from_slice(bytes).ok()?;
        Some(match parts[0].as_str()? {
            "start" => Self::Start(parts[1].clone()),
            "ready" => Self::Ready(parts[1].clone()),
            "beat" => Self::Beat { state: parts[1].clone(), counters: parts[2].clone() },
            "note" => Self::Note(parts[1].as_str()?.into()),
            "failed" => {
                let is_usage = parts[3].as_bool()?;
                let kind = if is_usage { ErrorKind::InvalidArgument } else { ErrorKind::Host };
                Self::Failed(error(kind, parts[1].as_str()?, parts[2].as_str()?))
            }
            "done" => Self::Done,
            _ => return None,
        })
    }

    pub fn send(&self, socket: &OwnedFd, files: &[BorrowedFd<'_>], flags: SendFlags) -> Result<()> {
        let mut space = [MaybeUninit::uninit(); CONTROL_LEN];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !files.is_empty() && !control.push(SendAncillaryMessage::ScmRights(files)) {
            return Err(Errno::TOOMANYREFS);
        }
        let (text, flags) = (self.encode().to_string(), flags | SendFlags::NOSIGNAL);
        let text = [IoSlice::new(text.as_bytes())];
        rustix::io::retry_on_intr(|| sendmsg(socket, &text, &mut control, flags)).map(drop)
    }

    /// The next message and its descriptors, or `None` at the end. It never waits.
    pub fn receive(socket: &OwnedFd) -> Result<Option<(Self, Vec<OwnedFd>)>> {
        let (mut bytes, mut space) = ([0; MAX_LEN], [MaybeUninit::uninit(); CONTROL_LEN]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        let len = recvmsg(socket, &mut [IoSliceMut::new(&mut bytes)], &mut control, flags)?.bytes;
        let mut files = Vec::new();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(received) = message {
                files.extend(received);
            }
        }
        if len == 0 {
            return Ok(None);
        }
        Ok(Some((Self::decode(&bytes[..len]).ok_or(Errno::PROTO)?, files)))
    }
}

/// Adds each whole number in `more`, at any depth of objects, to the one in its place in `sum`.
pub fn add(sum: &mut Value, more: &Value) {
    match (sum, more) {
        (_, Value::Null) => {}
        (Value::Object(sum), Value::Object(more)) => {
            more.iter().for_each(|(key, more)| add(sum.entry(key).or_insert(Value::Null), more));
        }
        (sum, more) => {
            let both = sum.as_u64().zip(more.as_u64());
            *sum = both.map_or_else(|| more.clone(), |(a, b)| a.saturating_add(b).into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_add_up_by_name() {
        let mut sum = Value::Null;
        add(&mut sum, &json!({ "frames": 2, "drops": { "missed": 1 } }));
        add(&mut sum, &Value::Null);
        add(&mut sum, &json!({ "frames": 3, "drops": { "damaged": 4, "missed": 1 } }));
        assert_eq!(sum, json!({ "frames": 5, "drops": { "missed": 2, "damaged": 4 } }));
    }
}
