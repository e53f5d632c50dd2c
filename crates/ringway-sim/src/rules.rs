//! The hardware's rules, in one table. `docs/rules.md` is held equal to it by a test.

use core::fmt;

/// How much a rule weighs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    /// Something that the model does, and a driver must cope with. It is never reported.
    Behaviour,
    /// Documented, but working drivers break it or the sources disagree.
    Warning,
    /// A card may hang, lose frames or corrupt memory.
    Error,
}

impl fmt::Display for Grade {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Behaviour => "behaviour",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// A case in which Linux's or DPDK's driver trips a rule. `lab/run witnesses` fails on any other.
#[derive(Clone, Copy, Debug)]
pub struct Finding {
    /// The register that the report names, without its index.
    pub register: &'static str,
    /// `Linux`, `DPDK`, or both with a comma between.
    pub witnesses: &'static str,
    /// The chips on which it happens, or `all`.
    pub parts: &'static str,
    /// `always`, `by timing` if a slow machine can hide it, or `formerly` if the model was mended.
    pub when: &'static str,
    /// Who is wrong, and how.
    pub answer: &'static str,
}

/// Each entry is an id, a grade and a text, and then the fields of each [`Finding`] in brackets.
macro_rules! rules {
    ($($id:ident $grade:ident $text:literal
        $([$register:literal $witnesses:literal $parts:literal $when:literal $answer:literal])*
    )*) => {
        /// A rule of the hardware. It prints as its id.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule { $(#[doc = $text] $id,)* }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$(Self::$id,)*];

            /// Its grade. A few error rules also have a mild form, reported as a warning.
            pub fn grade(self) -> Grade {
                match self { $(Self::$id => Grade::$grade,)* }
            }

            /// What a driver has to do, or for a behaviour what the card does.
            pub fn text(self) -> &'static str {
                match self { $(Self::$id => $text,)* }
            }

            /// Where other people's drivers trip it.
            pub fn findings(self) -> &'static [Finding] {
                match self {
                    $(Self::$id => &[$(Finding {
                        register: $register,
                        witnesses: $witnesses,
                        parts: $parts,
                        when: $when,
                        answer: $answer,
                    },)*],)*
                }
            }
        }
    };
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

rules! {
    I1 Error "Put the function in D0 and enable memory space before touching a register, and enable bus mastering before handing over a descriptor."
    I2 Error "Before a reset, clear RXCTRL.RXEN, set master disable in CTRL, and poll STATUS until its master bit is clear."
    I3 Error "If the master bit stays set, read Transaction Pending, set HLREG0.LPBK with RXEN clear, hold the buffer clear of GCR_EXT for 20 us, then reset twice, more than 1 us apart."
    I4 Warning "Leave an 82599 alone for 1 ms after starting a reset."
        ["CTRL" "Linux, DPDK" "82599" "by timing" "The drivers, by the datasheet: both read STATUS at once, to flush the write that starts the reset."]
    I5 Error "After a reset, wait 10 ms and then poll for EEC.AUTO_RD and RDRXCTL.DMAIDONE before configuring anything. Waiting 50 ms (X540 and X550: 100 ms) does instead of polling."
    I6 Warning "Mask interrupts again after a reset, and leave the reserved bit 31 of EIMC clear."
        ["EIMC" "Linux, DPDK" "all" "always" "The drivers, harmlessly: both mask interrupts by writing all ones, the reserved bit among them."]
    I7 Warning "While the link is up use CTRL.RST, since a link reset can disturb a PHY that firmware shares."
        ["CTRL" "DPDK" "82599" "formerly" "The model. DPDK found the link down, and it came up just before the reset. The check now goes by what the driver saw."]
    I8 Behaviour "MTA, PFUTA, PFVLVF, PFVLVFB, MPSAR and FTQF hold junk until software writes them."
    I9 Error "On an 82599, set SECRXCTRL.RX_DIS and poll SECRXSTAT for ready before setting RXCTRL.RXEN. Nothing is received until RX_DIS is clear again."
    I10 Error "Give the CRC-strip bits of HLREG0 and RDRXCTL the same value before enabling receive."
        ["RDRXCTL" "DPDK" "X550, X552" "always" "Probably the rule, which is from the 82599's datasheet. DPDK sets RDRXCTL's bit on the 82599 and X540 only, and Linux on all parts. No X550 datasheet was at hand, so this is a mild form."]
    I11 Warning "Before enabling receive on an 82599, clear RSCFRSTSIZE and set RSCACKC and FCOE_WRFIX in RDRXCTL, set CTRL_EXT.NS_DIS, and clear bit 12 of each queue's DCA_RXCTRL."
        ["RDRXCTL" "DPDK" "82599" "always" "The sources disagree. The datasheet asks for RSCACKC and FCOE_WRFIX, and Linux sets both. DPDK sets the first only for coalescing, and never the second."]
        ["DCA_RXCTRL" "DPDK" "82599" "always" "DPDK, by the datasheet: it leaves bit 12 at its default."]
    I12 Warning "Change FCTRL and RXCSUM only while RXCTRL.RXEN is clear."
        ["FCTRL" "DPDK" "all" "always" "DPDK, by the datasheet: testpmd turns on promiscuous mode after starting the port, and the driver does not stop receive for that."]
    I13 Error "Set RTTDCS.ARBDIS before writing MTQC, and clear it again before transmitting."
    I14 Error "Set DMATXCTL.TE before enabling a transmit queue."
    I15 Warning "Program FCRTH before enabling receive, even without flow control."
        ["FCRTH" "Linux" "all" "always" "Only the order differs: Linux sets up flow control when the link comes up, after it has enabled receive."]
    I16 Warning "Set CTRL_EXT.DRV_LOAD, so that firmware knows that a driver has the port."
        ["CTRL_EXT" "Linux" "all" "always" "Only the order differs: Linux sets the bit just after it has enabled receive."]
        ["CTRL_EXT" "DPDK" "all" "always" "DPDK, if a reset clears the bit as it does in the model: it sets the bit when probing, and resets the card again when the port starts."]
    I17 Error "Use only registers that this part has, with aligned 32-bit accesses."
        ["ETAG_ETYPE" "DPDK" "X550, X552" "formerly" "The model, which lacked this register of the X550's MAC."]
    D1 Error "Give the card only addresses that are mapped for it, writable where it writes, for as long as it owns them."
    R1 Error "Align a ring to 128 bytes. The card ignores the low seven bits of its base."
    R2 Error "Make a ring's length a multiple of 128 bytes, from 8 to 8,192 descriptors."
    R3 Error "Write a ring's base, length and head only while its queue is disabled and ENABLE has read 0."
        ["RDH" "DPDK" "all" "always" "DPDK, harmlessly: after enabling the queue it writes 0 to a head that is 0."]
    R4 Error "After enabling a queue, poll until ENABLE reads 1 before moving its tail."
        ["TDT" "DPDK" "X540, X550, X552" "always" "DPDK, unless these parts need no poll: it polls transmit queues on the 82599 only, where Linux polls on all. Its first frame comes long after. A tail that moves before the queue is on stays an error."]
    R5 Error "Keep a tail below the ring's size, and never move it onto or past the head: one descriptor always stays with the driver."
    R6 Error "Move a transmit tail only to just after a descriptor with EOP."
    R7 Error "Leave a descriptor alone from the tail write that hands it over until the card has finished with it."
    R8 Error "Before unmapping a receive ring, disable its queue, poll until ENABLE reads 0 and wait 100 us more, or else stop bus mastering or reset the card."
    R9 Warning "Let a transmit queue drain, until its head equals its tail, before disabling it."
    R10 Error "Set a receive buffer size of 1 to 16 KB, and leave room behind each buffer address for that size or for the longest frame allowed, whichever is less."
    R11 Behaviour "A frame longer than a buffer spans descriptors, with EOP on the last only. Without SRRCTL.DROP_EN a queue that has no descriptors holds up every other."
    R12 Error "Rewrite both words of an advanced receive descriptor before handing it back, since the write-back replaced them."
    R13 Error "Use legacy or advanced one-buffer receive descriptors, not header split."
    R14 Error "Put a write barrier before each tail write, and a read barrier between seeing DD and using the descriptor."
    R16 Error "Clear relaxed ordering of write-backs, bit 11 of DCA_TXCTRL, when using head write-back."
    Q1 Error "Write the whole RSS table, which reset leaves undefined, before enabling RSS in MRQC: the 128 entries of RETA, and on an X550 or X552 the 384 of ERETA too."
    Q2 Error "Switch RSS on or off in MRQC only before enabling receive."
    Q3 Behaviour "RSS hashes a fragment by its addresses alone, and sends what MRQC gives it no way to hash to queue 0. A frame for a queue that is not enabled is dropped."
    Q4 Behaviour "A descriptor always has the RSS type, and the hash only while RXCSUM.PCSD is set."
    T1 Error "With WTHRESH 0, set RS on at least one of every 40 transmit descriptors."
    T2 Error "Set RS only on a descriptor that has EOP."
    T3 Error "Keep TXDCTL.WTHRESH at 0 when using RS or head write-back."
        ["TXDCTL" "Linux" "all" "always" "The rule is stricter than Linux needs: it sets WTHRESH to batch write-backs and RS on every packet, and then waits for DD on each packet's last descriptor, which WTHRESH only delays."]
    T4 Behaviour "With WTHRESH 0 only descriptors with RS get DD. Otherwise all do, once WTHRESH of them are finished or the queue's interrupt timer runs out."
    T5 Warning "Keep PTHRESH plus WTHRESH within the on-chip descriptors: 40, or 64 on an X550 or X552."
    T6 Error "Spread a packet over at most 40 minus WTHRESH descriptors."
    T7 Error "Send packets of 17 to 15,872 bytes, and give their size in PAYLEN."
    T8 Error "Set IFCS on a frame under 60 bytes while HLREG0.TXPADEN is set."
    T9 Warning "Reclaim transmit descriptors by DD or head write-back, not by reading TDH."
    C1 Error "Before asking for a checksum, a VLAN tag or segmentation, send a context descriptor whose lengths fit the packet. The model also needs an MSS of 8 or more."
    N1 Error "Put a descriptor of length zero only between packets, and give it EOP."
    N2 Behaviour "An advanced descriptor of length zero gets no DD, even with RS. Its RS does trigger head write-back, which no source confirms."
    N3 Error "Align the head write-back address to 16 bytes, or nothing is written."
    N4 Behaviour "Head write-back replaces DD. RS triggers it, several may be merged, and the head written may lie beyond the descriptor with RS."
    N5 Error "Use advanced descriptors while virtualisation is enabled."
    N6 Error "Leave head write-back off on a virtual function, where it hangs the queue."
    N7 Error "On a virtual function, send a context descriptor before the first packet, and set CC in each packet's first descriptor."
    V1 Error "Reset a virtual function, wait until RSTI reads 0, and have the PF answer the reset message before enabling a queue."
    V2 Error "Set VFU and read it back as set before writing a message or sending a request."
    V3 Behaviour "PFSTS, PFACK and RSTD clear when VFMAILBOX is read, and a notice from the PF may overwrite a request or an answer."
    V4 Behaviour "A reset of a virtual function disables its queues, but leaves their heads, tails and settings as they were."
    L1 Error "Take SWSM before changing SW_FW_SYNC, and hold the resource's bit there while using the PHY, I2C, CORECTL, the sideband, the firmware interface, flash, or AUTOC under link firmware."
        ["CTRL" "Linux, DPDK" "X540, X550, X552" "always" "The drivers, by their own intent: both mean to hold the PHY's semaphore, but choose its bit when they identify the PHY, which comes too late for the first reset."]
    L2 Behaviour "A reset does not free the semaphores, so those that a crashed process held stay taken until a driver forces them."
    L3 Warning "On an 82599 with an SFP+ module, replay the EEPROM's sequence for that module into CORECTL."
    L4 Behaviour "An 82599 has no link while ESDP.SDP3 turns the laser off, for 100 ms after that, or while AUTOC2 disables the link."
    L5 Behaviour "The link takes time, and the first read of LINKS after a change still shows the old state."
    S1 Behaviour "Counters clear when read. A 36-bit counter clears when its high half is read, so read the low half first."
    S2 Behaviour "Counters stop at their largest value, of 32 or 36 bits."
    S3 Behaviour "A virtual function's counters neither clear nor stop: they wrap at 32 or 36 bits."
    S4 Behaviour "GPRC includes missed frames. QPRC counts those delivered, and MPC and QPRDC those dropped."
    S5 Behaviour "GOTC and GORC include the CRC and padding."
    S6 Behaviour "An 82599 reports a checksum error for UDP over IPv4 with a checksum of zero."
}
