//! What can be made to go wrong with a card, and when it strikes.

use core::{fmt, str::FromStr};
use fastrand::Rng;
use ringway_core::{Error, ErrorKind, error};

macro_rules! faults {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// A way in which the card misbehaves. The card's seed decides when.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Fault { $($(#[$doc])* $variant,)* }

        impl Fault {
            /// Every fault.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name that selects it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

faults! {
    /// Each step completes only a few descriptors, often none.
    LateCompletion "late-completion",
    /// Transmit now and then stands still for twice as many steps as its ring has descriptors.
    TxPause "tx-pause",
    /// The master bit of STATUS does not clear.
    StuckMaster "stuck-master",
    /// The ENABLE bit of every queue keeps the value that it has.
    StuckEnable "stuck-enable",
    /// The card is pulled out: DMA stops and every read gives all ones.
    Removal "removal",
    /// About one received frame in 64 is reported as 60,000 bytes long.
    BadLength "bad-length",
    /// Head registers, and about one head write-back in 64, lie outside the ring.
    BadHead "bad-head",
    /// About one received frame in 64 lacks its end-of-packet bit.
    MissingEop "missing-eop",
    /// A process that crashed has left the semaphores taken.
    HeldSemaphore "held-semaphore",
    /// Firmware holds every shared resource and never lets go.
    FirmwareLock "firmware-lock",
    /// An earlier driver left queues and bus mastering on, with rings at stale addresses.
    LeftRunning "left-running",
    /// The link takes 8 s to come up.
    LateLink "late-link",
    /// The link never comes up.
    NoLink "no-link",
    /// The link goes down under traffic and stays down.
    LinkDrop "link-drop",
    /// LINKS says that the link is up although the cage is empty.
    FalseLink "false-link",
    /// A VF's PF is down, so its reset never ends.
    PfDown "pf-down",
    /// A VF's PF never answers.
    PfSilent "pf-silent",
    /// A VF's PF refuses every request but the reset message.
    PfRefuses "pf-refuses",
    /// A VF's PF answers with random words.
    PfNonsense "pf-nonsense",
    /// A VF's PF resets the card under traffic, once.
    PfReset "pf-reset",
}

impl Fault {
    /// Whether only a virtual function can have it.
    pub fn is_of_a_pf(self) -> bool {
        self.name().starts_with("pf-")
    }
}

impl FromStr for Fault {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|fault| fault.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|fault| fault.name()).collect();
            let cause = format!("{name:?} is not a fault of the model");
            error(ErrorKind::InvalidArgument, cause, format!("use one of {}", names.join(", ")))
        })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// The faults of one card.
pub(crate) struct Faults {
    active: u32,
    /// Occasional faults that strike at their next chance.
    due: u32,
    /// Faults that begin once this many frames have crossed the wire.
    scheduled: Vec<(u64, Fault)>,
    paused_steps: u32,
    pub random: Rng,
}

fn bit(fault: Fault) -> u32 {
    1 << fault as u32
}

impl Faults {
    pub fn new(seed: u64) -> Self {
        let random = Rng::with_seed(seed);
        Self { active: 0, due: 0, scheduled: Vec::new(), paused_steps: 0, random }
    }

    #[inline]
    pub fn has(&self, fault: Fault) -> bool {
        self.active & bit(fault) != 0
    }

    #[inline]
    pub fn is_quiet(&self) -> bool {
        self.active == 0
    }

    pub fn begin(&mut self, fault: Fault) {
        self.active |= bit(fault);
        self.due |= bit(fault);
    }

    pub fn end(&mut self, fault: Fault) {
        self.active &= !bit(fault);
        self.scheduled.retain(|&(_, scheduled)| scheduled != fault);
    }

    pub fn schedule(&mut self, fault: Fault) {
        self.scheduled.push((self.random.u64(100..1000), fault));
    }

    /// A scheduled fault whose moment has come.
    #[inline]
    pub fn take_scheduled(&mut self, frames: u64) -> Option<Fault> {
        let position = self.scheduled.iter().position(|&(after, _)| frames >= after)?;
        Some(self.scheduled.swap_remove(position).1)
    }

    /// Whether an occasional fault strikes now. Each takes its first chance.
    #[inline]
    pub fn strikes(&mut self, fault: Fault) -> bool {
        if !self.has(fault) {
            return false;
        }
        let is_due = self.due & bit(fault) != 0;
        self.due &= !bit(fault);
        is_due || self.random.u8(..64) == 0
    }

    /// How many of `wanted` descriptors or frames this step may complete.
    #[inline]
    pub fn allowance(&mut self, wanted: u32) -> u32 {
        if !self.has(Fault::LateCompletion) {
            return wanted;
        }
        wanted.min(self.random.u32(..48).saturating_sub(24))
    }

    /// Whether a transmit queue with work to do sits this step out.
    #[inline]
    pub fn pauses_transmit(&mut self, ring_size: u32) -> bool {
        if !self.has(Fault::TxPause) {
            return false;
        }
        if self.paused_steps == 0 && self.strikes(Fault::TxPause) {
            self.paused_steps = 2 * ring_size + 1;
        }
        self.paused_steps = self.paused_steps.saturating_sub(1);
        self.paused_steps > 0
    }
}
