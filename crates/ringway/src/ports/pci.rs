//! `0000:03:00.0`: a PCI device of this machine.

use super::Opened;
use crate::{Config, Context, ErrorKind, Result};
use ringway_core::error;
use ringway_drivers::check_supported;

/// Whether a name is meant as a PCI address, even if it is a faulty one.
pub fn is_meant(name: &str) -> bool {
    name.contains(':') && name.bytes().all(|byte| byte.is_ascii_hexdigit() || b":.".contains(&byte))
}

pub fn open(context: &Context, address: &str, config: &Config) -> Result<Opened> {
    let platform = context.pci.open(address.parse()?, |card| {
        if card.is_sata() {
            let cause = "it is a SATA controller, and has no frames";
            return Err(error(ErrorKind::Unsupported, cause, "serve its disk with `ringway disk`"));
        }
        check_supported(card.vendor_id, card.device_id, config)
    })?;
    Ok(Opened { device: ringway_drivers::open(platform, config)?, _memory: None })
}

#[cfg(test)]
mod tests {
    use crate::{Config, Context, ErrorKind};
    use ringway_linux::{PciBus, host::Host};
    use std::fs;

    #[test]
    fn an_id_is_judged_before_anything_else_is_asked_of_the_machine() {
        let root = tempfile::tempdir().unwrap();
        let card = root.path().join("sys/bus/pci/devices/0000:03:00.0");
        fs::create_dir_all(&card).unwrap();
        let mut context = Context::new().unwrap();
        context.pci = PciBus::new(Host::new(root.path()), context.memory.clone());
        let refusal = |name, id| {
            for (file, text) in [("vendor", "0x8086"), ("device", id), ("class", "0x020000")] {
                fs::write(card.join(file), text).unwrap();
            }
            context.open(name, &Config::default()).unwrap_err()
        };
        assert_eq!(refusal("03:00.0", "0x1234").kind(), ErrorKind::Unsupported);
        assert!(refusal("0000:03:00.0", "0x154d").reason().contains("not behind an IOMMU"));
        assert!(refusal("03:00", "0x154d").reason().contains("not a PCI address"));
    }
}
