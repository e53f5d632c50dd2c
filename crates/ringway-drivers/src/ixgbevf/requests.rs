//! What a VF asks of its PF, and what to tell the user when the PF says no.

use super::mailbox::{Mailbox, nonsense};
use alloc::format;
use ringway_core::{ErrorKind, MacAddress, Result, error};

const RESET: u32 = 0x01;
const SET_ADDRESS: u32 = 0x02;
const SET_LARGEST_FRAME: u32 = 0x05;
const NEGOTIATE: u32 = 0x08;
const GET_QUEUES: u32 = 0x09;
const SET_REACH: u32 = 0x0C;

const MOST_QUEUES: u32 = 8;
const HEADER_AND_CRC: usize = 14 + 4;

/// The versions of the mailbox's protocol that matter here, by their numbers in a message.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Version {
    First = 0,
    WithQueues = 2,
    WithAllGroups = 3,
    WithPromiscuous = 4,
}

/// Which frames a VF gets besides its own and broadcasts, by the number in a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// The groups that it has listed. This driver lists none.
    ListedGroups = 1,
    AllGroups = 2,
    Everything = 3,
}

/// A PF that is listening, and what it has given the VF.
pub(super) struct Pf {
    pub mailbox: Mailbox,
    version: Version,
    address: Option<MacAddress>,
    pub tx_queues: u16,
    /// Whether the PF has put the VF into a VLAN, whose tags the VF is to strip.
    pub has_vlan: bool,
}

impl Pf {
    /// Resets the VF and makes contact (V1).
    pub fn meet(mailbox: Mailbox) -> Result<Self> {
        mailbox.reset_function()?;
        // A refusal means only that the VF has no address yet.
        let address = mailbox.introduce(RESET)?.map(|[low, high, ..]| {
            let [[a, b, c, d], [e, f, ..]] = [low, high].map(u32::to_le_bytes);
            MacAddress::new([a, b, c, d, e, f])
        });
        let address = address.filter(|address| address.is_unicast());
        let mut pf =
            Self { mailbox, version: Version::First, address, tx_queues: 1, has_vlan: false };
        for version in [Version::WithPromiscuous, Version::WithAllGroups, Version::WithQueues] {
            if pf.mailbox.ask(&[NEGOTIATE, version as u32])?.is_some() {
                pf.version = version;
                return pf.learn_queues().map(|()| pf);
            }
        }
        Ok(pf)
    }

    fn learn_queues(&mut self) -> Result<()> {
        let Some([tx, rx, classes, _]) = self.mailbox.ask(&[GET_QUEUES, 0, 0, 0, 0])? else {
            return Ok(());
        };
        if ![tx, rx].iter().all(|count| (1..=MOST_QUEUES).contains(count)) || classes > rx {
            let did = format!("gave it {rx} receive and {tx} transmit queues in {classes} classes");
            return Err(nonsense(&did));
        }
        if classes > 1 {
            let cause = format!("the VF's PF sorts frames into {classes} traffic classes");
            return Err(error(ErrorKind::Unsupported, cause, "on the host, turn the PF's DCB off"));
        }
        (self.tx_queues, self.has_vlan) = (tx as u16, classes == 1);
        Ok(())
    }

    pub fn given_address(&self) -> Result<MacAddress> {
        self.address.ok_or_else(|| {
            let fix = "on the host, run `ip link set PF vf N mac ADDRESS`";
            error(ErrorKind::Host, "the VF's PF has given it no address", fix)
        })
    }

    pub fn set_address(&self, address: MacAddress) -> Result<()> {
        let [a, b, c, d, e, f] = address.octets();
        let [low, high] = [[a, b, c, d], [e, f, 0, 0]].map(u32::from_le_bytes);
        self.mailbox.ask(&[SET_ADDRESS, low, high])?.map(drop).ok_or_else(|| {
            let cause = format!("the VF's PF refuses it the address {address}");
            let fix = format!(
                "on the host, run `ip link set PF vf N mac {address}` \
                 or `ip link set PF vf N trust on`"
            );
            error(ErrorKind::Host, cause, fix)
        })
    }

    /// An 82599's PF keeps receive off until it has granted this.
    pub fn set_mtu(&self, mtu: usize) -> Result<()> {
        let request = [SET_LARGEST_FRAME, (mtu + HEADER_AND_CRC) as u32];
        self.mailbox.ask(&request)?.map(drop).ok_or_else(|| {
            let cause = format!("the VF's PF refuses it an MTU of {mtu}");
            let fix = format!("on the host, run `ip link set PF mtu {mtu}` and look in dmesg");
            error(ErrorKind::Host, cause, fix)
        })
    }

    /// Goes back to the least reach. Linux's PF keeps a VF's reach over its reset, and after a
    /// reset of its own still takes a request for the old reach as one that changes nothing.
    pub fn forget_reach(&self) -> Result<()> {
        if self.version < Version::WithAllGroups {
            return Ok(());
        }
        self.mailbox.ask(&[SET_REACH, Reach::ListedGroups as u32]).map(drop)
    }

    /// Asks for `wanted`, then for less, and tells what the VF has now.
    pub fn set_reach(&self, wanted: Reach) -> Result<Reach> {
        for (reach, since) in [
            (Reach::Everything, Version::WithPromiscuous),
            (Reach::AllGroups, Version::WithAllGroups),
        ] {
            if reach as u32 > wanted as u32 || self.version < since {
                continue;
            }
            // An untrusted VF's request is granted too, but the answer names a lesser reach.
            let answer = self.mailbox.ask(&[SET_REACH, reach as u32])?;
            if answer.is_some_and(|[granted, ..]| granted == reach as u32) {
                return Ok(reach);
            }
        }
        Ok(Reach::ListedGroups)
    }
}
