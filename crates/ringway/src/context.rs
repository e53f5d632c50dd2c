//! The context: what ports and pools share.

use crate::{Config, Pool, Port, Result, port_state::Shared, ports};
use ringway_core::{check_config, in_context, new_pool};
use ringway_linux::{AddressSpace, PciBus, host::Host};
use std::{fmt, sync::Arc};

/// The source of ports and pools. Every port of a context can reach every pool of it, so frames
/// move between them without a copy.
///
/// Ports and pools keep alive what they need, so the context may be dropped before them.
pub struct Context {
    pub(crate) memory: Arc<AddressSpace>,
    pub(crate) pci: PciBus,
    #[cfg(feature = "sim")]
    pub(crate) rack: ports::sim::Rack,
}

impl Context {
    /// A context with no ports and no memory yet. It needs no privileges.
    pub fn new() -> Result<Self> {
        Ok(Self::on(AddressSpace::new()))
    }

    /// A context for a machine without an IOMMU, which opens PCI ports through sysfs, not VFIO.
    ///
    /// Nothing then keeps a faulty card out of the machine's other memory. Its ports and pools
    /// need root and reserved huge pages, and its cards must be bound to `uio_pci_generic`.
    pub fn with_sysfs() -> Result<Self> {
        AddressSpace::physical().map(Self::on)
    }

    fn on(memory: Arc<AddressSpace>) -> Self {
        Self {
            pci: PciBus::new(Host::new("/"), Arc::clone(&memory)),
            memory,
            #[cfg(feature = "sim")]
            rack: Default::default(),
        }
    }

    /// Resets and sets up the port called `name`. No frame moves until a queue is started.
    ///
    /// | Name | Port |
    /// |---|---|
    /// | `0000:03:00.0`, `03:00.0` | a card that `ringway bind` has taken from the kernel |
    /// | `sim`, `sim:OPTION,OPTION` | the ixgbe driver on a modelled card in this process |
    /// | `vfio-user:SOCKET` | a device served by another process |
    /// | `vhost-user:SOCKET` | a virtio back end in another process; add `,ring=split` or `,ring=packed` to choose |
    /// | `xdp:INTERFACE` | an Ethernet interface of Linux, through AF_XDP |
    /// | `tap:NAME` | a TAP device, which is made if there is none |
    ///
    /// | Option of `sim` | Meaning |
    /// |---|---|
    /// | `gen` | 60-byte frames arrive without end |
    /// | `rx=FILE` | the frames of a capture arrive, without loss; `-` is standard input |
    /// | `tx=FILE` | frames that leave are written to a capture; `-` is standard output |
    /// | `cable=NAME` | wired to the other port of this context with that cable |
    /// | `mac=ADDRESS` | the card's own address |
    /// | `vf`, `vf=untrusted` | the ixgbevf driver on a modelled virtual function |
    /// | `part=NAME` | the part that the model plays |
    /// | `fault=NAME`, `seed=N` | a way in which the card misbehaves, and its random seed |
    ///
    /// Write a comma in a file's name twice.
    ///
    /// A `tx` file is emptied only when the port's transmit queue starts. Open all ports first, and
    /// an output that is also an input is refused before anything is written.
    pub fn open(&self, name: &str, config: &Config) -> Result<Port> {
        check_config(config)?;
        let opened = ports::open(self, name, config).map_err(|error| in_context(name, error))?;
        Ok(Port::new(Shared::new(name, config, Arc::clone(&self.memory), opened)))
    }

    /// Makes a pool of `buffers` buffers, up to 4,194,304, that fit frames of `config`'s MTU.
    ///
    /// To never run short, allow `ring_size` for each queue, and whatever your batches hold.
    pub fn pool(&self, buffers: usize, config: &Config) -> Result<Pool> {
        new_pool(&*self.memory, buffers, config)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").finish_non_exhaustive()
    }
}
