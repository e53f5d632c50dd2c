//! Opens a device through its sysfs files. Nothing confines its DMA.

use super::{Function, Hold, Registers, in_use, open_file};
use crate::Mmap;
use crate::host::{Host, PciAddress, lack, text};
use ringway_core::Result;
use std::{fs::TryLockError, path::Path, sync::Arc};

const IO_PORTS: u64 = 0x100;
const MEMORY: u64 = 0x200;

pub(super) fn open(host: &Host, address: PciAddress) -> Result<Function> {
    let directory = host.device_path(address);
    // Its configuration space lacks its ids, which only VFIO fills in.
    if directory.join("physfn").is_symlink() {
        let fix = format!("sudo ringway bind {address}, and leave out --sysfs");
        return Err(lack(format!("{address} is a virtual function, which needs VFIO"), fix));
    }
    let config = open_file(&directory.join("config"))?;
    // Before the UIO file is opened, since closing that would stop the other user's DMA.
    if let Err(TryLockError::WouldBlock) = config.try_lock() {
        return Err(in_use(&address.to_string()));
    }
    let uio = host.uio_path(address).ok_or_else(|| {
        let fix = format!("sudo ringway unbind {address} && sudo ringway bind {address} --sysfs");
        lack(format!("{address} has no UIO device"), fix)
    })?;
    // However the process ends, the kernel closes this and so turns bus mastering off.
    let hold = Hold::Uio { _file: open_file(&uio)? };

    let resources = text(directory.join("resource"));
    let bars = (0..6).zip(resources.lines());
    let bars = bars.map(|(bar, line)| open_bar(&directory.join(format!("resource{bar}")), line));
    let size = config.metadata().map_or(0, |metadata| metadata.len());
    let config = Registers::Called { file: Arc::new(config), start: 0, size };
    Ok(Function { bars: bars.collect::<Result<_>>()?, config, hold })
}

/// `line` has the BAR's first address, last address and flags.
fn open_bar(path: &Path, line: &str) -> Result<Option<Registers>> {
    let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
    let numbers: Vec<_> = line.split_whitespace().filter_map(hex).collect();
    let &[first, last, flags] = &numbers[..] else { return Ok(None) };
    // A BAR at 0 is one that the kernel found no room for.
    if flags & (IO_PORTS | MEMORY) == 0 || first == 0 || last < first {
        return Ok(None);
    }
    let (file, size) = (open_file(path)?, last - first + 1);
    if flags & IO_PORTS != 0 {
        return Ok(Some(Registers::Called { file: Arc::new(file), start: 0, size }));
    }
    let start = first as usize % rustix::param::page_size();
    let memory = Mmap::shared(&file, 0, start + size as usize).map_err(|why| {
        let fix = "use VFIO, or turn off Secure Boot, whose kernel lockdown forbids this";
        lack(format!("cannot map {}: {why}", path.display()), fix)
    })?;
    Ok(Some(Registers::Mapped { memory, start }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_virtual_function_is_sent_to_vfio() {
        let root = tempfile::tempdir().unwrap();
        let (host, address) = (Host::new(root.path()), "0000:03:10.0".parse().unwrap());
        let directory = host.device_path(address);
        std::fs::create_dir_all(&directory).unwrap();
        std::os::unix::fs::symlink("../0000:03:00.0", directory.join("physfn")).unwrap();
        assert!(open(&host, address).is_err_and(|why| why.reason().contains("needs VFIO")));
    }
}
