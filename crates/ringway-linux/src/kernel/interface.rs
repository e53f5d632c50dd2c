//! One of the kernel's interfaces: finding it, vetting it and following its state.

use super::netlink::{Facts, Losses, Netlink};
use super::{failure, gone, requests};
use ringway_core::{Config, ErrorKind, Link, Result, error, link_up};
use rustix::io::Errno;

pub struct Interface {
    pub netlink: Netlink,
    /// As they were when the port was opened. Only the index is sure to stay.
    pub facts: Facts,
}

impl Interface {
    pub fn find(name: &str) -> Result<Option<Self>> {
        check_name(name)?;
        let netlink = Netlink::open().map_err(|why| failure("open a netlink socket", why))?;
        match netlink.by_name(name) {
            Ok(facts) => Ok(Some(Self { netlink, facts })),
            Err(Errno::NODEV) => Ok(None),
            Err(why) => Err(failure("look the interface up", why)),
        }
    }

    /// Its name as one word of a shell command.
    pub fn word(&self) -> String {
        shell_word(&self.facts.name)
    }

    /// Refuses an interface that could not carry the frames that `config` allows.
    pub fn check(&self, config: &Config) -> Result<()> {
        let (name, own, wanted) = (self.word(), self.facts.mtu, config.mtu);
        if !self.facts.is_enabled() {
            let fix = format!("run `ip link set dev {name} up`");
            return Err(error(ErrorKind::Host, "the interface is down", fix));
        }
        if own < wanted {
            return Err(error(
                ErrorKind::Host,
                format!("an MTU of {wanted} does not fit the interface's, which is {own}"),
                format!("use `--mtu {own}`, or run `ip link set dev {name} mtu {wanted}`"),
            ));
        }
        Ok(())
    }

    pub fn link(&self) -> Result<Link> {
        let facts = self.now()?;
        let speed = || requests::speed(&self.netlink, &facts.name).unwrap_or(0);
        Ok(if facts.has_link() { link_up(speed()) } else { Link::DOWN })
    }

    pub fn transmit_queues(&self) -> Option<u32> {
        requests::transmit_queues(&self.netlink, &self.facts.name)
    }

    /// What it has lost since the port was opened.
    pub fn losses(&self) -> Result<Losses> {
        let (now, then) = (self.now()?.losses, self.facts.losses);
        Ok(Losses {
            tx_dropped: now.tx_dropped.saturating_sub(then.tx_dropped),
            rx_crc_errors: now.rx_crc_errors.saturating_sub(then.rx_crc_errors),
            rx_missed: now.rx_missed.saturating_sub(then.rx_missed),
        })
    }

    fn now(&self) -> Result<Facts> {
        self.netlink.by_index(self.facts.index).map_err(|why| match why {
            Errno::NODEV => gone(),
            why => failure("read the interface's state", why),
        })
    }
}

fn check_name(name: &str) -> Result<()> {
    // To a TAP, % would mean "any free number".
    let is_barred = |letter: char| "/:%".contains(letter) || letter <= ' ';
    if (1..libc::IFNAMSIZ).contains(&name.len())
        && !name.contains(is_barred)
        && ![".", ".."].contains(&name)
    {
        return Ok(());
    }
    Err(error(
        ErrorKind::InvalidArgument,
        format!("{name:?} cannot be the name of an interface"),
        "give it 1 to 15 bytes, without spaces, slashes, colons or percent signs",
    ))
}

pub fn shell_word(text: &str) -> String {
    if text.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
