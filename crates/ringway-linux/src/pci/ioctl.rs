//! The VFIO requests in use, as functions.
#![allow(unsafe_code)]

use crate::vfio_user::wire::Fields;
use ringway_core::Mapping;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd};
use std::{ffi::CString, fs::File, io, ops::RangeInclusive, ptr};
use vfio_bindings::bindings::vfio::*;

/// Each is `_IO(VFIO_TYPE, VFIO_BASE + n)`.
#[derive(Clone, Copy)]
enum Request {
    SetIommu = 2,
    GroupGetStatus = 3,
    GroupSetContainer = 4,
    GroupGetDeviceFd = 6,
    DeviceGetRegionInfo = 8,
    DeviceGetIrqInfo = 9,
    DeviceSetIrqs = 10,
    IommuGetInfo = 12,
    IommuMapDma = 13,
    IommuUnmapDma = 14,
}

/// # Safety
///
/// `argument` is what `request` expects, and is as large as it says of itself.
unsafe fn call<T>(file: &File, request: Request, argument: *mut T) -> io::Result<i32> {
    let number = u32::from(VFIO_TYPE) << 8 | (VFIO_BASE + request as u32);
    // SAFETY: by the caller's word.
    match unsafe { libc::ioctl(file.as_raw_fd(), number as libc::Ioctl, argument) } {
        ..0 => Err(io::Error::last_os_error()),
        result => Ok(result),
    }
}

fn size<T>() -> u32 {
    size_of::<T>() as u32
}

/// Whether no device of the group has a kernel driver.
pub fn is_viable(group: &File) -> io::Result<bool> {
    let mut status = vfio_group_status { argsz: size::<vfio_group_status>(), flags: 0 };
    // SAFETY: the structure that the request takes.
    unsafe { call(group, Request::GroupGetStatus, &raw mut status) }?;
    Ok(status.flags & VFIO_GROUP_FLAGS_VIABLE != 0)
}

pub fn set_container(group: &File, container: &File) -> io::Result<()> {
    let mut container = container.as_raw_fd();
    // SAFETY: the request reads one descriptor number.
    unsafe { call(group, Request::GroupSetContainer, &raw mut container) }.map(drop)
}

pub fn set_iommu(container: &File) -> io::Result<()> {
    let kind = ptr::without_provenance_mut::<()>(VFIO_TYPE1v2_IOMMU as usize);
    // SAFETY: the request takes a number, not a pointer.
    unsafe { call(container, Request::SetIommu, kind) }.map(drop)
}

/// The device addresses that the container's IOMMUs translate, if the kernel says (since 5.4).
pub fn address_ranges(container: &File) -> io::Result<Option<Vec<RangeInclusive<u64>>>> {
    // Room for a thousand ranges; machines have two or three.
    let mut info = vec![0u8; 16384];
    let room = info.len() as u32;
    info[..4].copy_from_slice(&room.to_ne_bytes());
    // SAFETY: the buffer starts with its own size, and the kernel needs no alignment.
    unsafe { call(container, Request::IommuGetInfo, info.as_mut_ptr()) }?;
    Ok(parse_ranges(&info))
}

/// Follows the chain of capabilities after a `vfio_iommu_type1_info`.
fn parse_ranges(info: &[u8]) -> Option<Vec<RangeInclusive<u64>>> {
    let [_, _, _, _, mut at] = Fields(info).u32s()?;
    while at != 0 {
        let mut capability = Fields(info.get(at as usize..)?);
        let [id_and_version, next] = capability.u32s()?;
        if id_and_version & 0xFFFF == VFIO_IOMMU_TYPE1_INFO_CAP_IOVA_RANGE {
            let [count, _] = capability.u32s()?;
            return (0..count)
                .map(|_| capability.u64s().map(|[first, last]| first..=last))
                .collect();
        }
        at = if next > at { next } else { 0 };
    }
    None
}

/// # Safety
///
/// Devices may write the memory until it is unmapped.
pub unsafe fn map_dma(container: &File, mapping: &Mapping) -> io::Result<()> {
    let mut map = vfio_iommu_type1_dma_map {
        argsz: size::<vfio_iommu_type1_dma_map>(),
        flags: VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE,
        vaddr: mapping.start.expose_provenance().get() as u64,
        iova: mapping.device_address,
        size: mapping.len as u64,
    };
    // SAFETY: the structure that the request takes; the caller answers for the memory.
    unsafe { call(container, Request::IommuMapDma, &raw mut map) }.map(drop)
}

pub fn unmap_dma(container: &File, mapping: &Mapping) -> io::Result<()> {
    let mut unmap = vfio_iommu_type1_dma_unmap {
        argsz: size::<vfio_iommu_type1_dma_unmap>(),
        iova: mapping.device_address,
        size: mapping.len as u64,
        ..Default::default()
    };
    // SAFETY: the structure that the request takes.
    unsafe { call(container, Request::IommuUnmapDma, &raw mut unmap) }.map(drop)
}

pub fn open_device(group: &File, name: &str) -> io::Result<File> {
    let name = CString::new(name)?;
    // SAFETY: the request reads a C string, and returns a new descriptor that nothing else owns.
    unsafe {
        Ok(File::from_raw_fd(call(group, Request::GroupGetDeviceFd, name.as_ptr().cast_mut())?))
    }
}

pub fn region(device: &File, index: u32) -> io::Result<vfio_region_info> {
    let mut info =
        vfio_region_info { argsz: size::<vfio_region_info>(), index, ..Default::default() };
    // SAFETY: the structure that the request takes.
    unsafe { call(device, Request::DeviceGetRegionInfo, &raw mut info) }?;
    Ok(info)
}

/// A way in which a device interrupts.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Irq {
    Line = VFIO_PCI_INTX_IRQ_INDEX,
    Msi = VFIO_PCI_MSI_IRQ_INDEX,
    Msix = VFIO_PCI_MSIX_IRQ_INDEX,
}

pub fn vectors(device: &File, irq: Irq) -> io::Result<u32> {
    let index = irq as u32;
    let mut info = vfio_irq_info { argsz: size::<vfio_irq_info>(), index, ..Default::default() };
    // SAFETY: the structure that the request takes.
    unsafe { call(device, Request::DeviceGetIrqInfo, &raw mut info) }?;
    Ok(info.count)
}

/// Turns `irq` on with one vector for each of `events`, or off if there are none.
pub fn route(device: &File, irq: Irq, events: &[BorrowedFd<'_>]) -> io::Result<()> {
    let count = events.len() as u32;
    let data = if count == 0 { VFIO_IRQ_SET_DATA_NONE } else { VFIO_IRQ_SET_DATA_EVENTFD };
    let flags = data | VFIO_IRQ_SET_ACTION_TRIGGER;
    let mut set = vec![size::<vfio_irq_set>() + 4 * count, flags, irq as u32, 0, count];
    set.extend(events.iter().map(|event| event.as_raw_fd() as u32));
    // SAFETY: a `vfio_irq_set` with its descriptors, of the size that it states.
    match unsafe { call(device, Request::DeviceSetIrqs, set.as_mut_ptr()) }? {
        0 => Ok(()),
        // The kernel reports a shortage as the number that it could have had, and enables none.
        granted => Err(io::Error::other(format!("only {granted} vectors are left"))),
    }
}

pub fn unmask_line(device: &File) -> io::Result<()> {
    let flags = VFIO_IRQ_SET_DATA_NONE | VFIO_IRQ_SET_ACTION_UNMASK;
    let mut set = [size::<vfio_irq_set>(), flags, Irq::Line as u32, 0, 1];
    // SAFETY: a `vfio_irq_set` without data.
    unsafe { call(device, Request::DeviceSetIrqs, set.as_mut_ptr()) }.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vfio_user::wire::Body;

    #[test]
    fn ranges_are_found_behind_other_capabilities() {
        let info = Body::default()
            .u32s(&[88, 3, 4096, 0, 24, 0])
            .u32s(&[3 | 1 << 16, 40, 65535, 0])
            .u32s(&[1 | 1 << 16, 0, 2, 0])
            .u64s(&[0, 0xFEDF_FFFF, 0xFEF0_0000, (1 << 39) - 1]);
        assert_eq!(parse_ranges(&info.0), Some(vec![0..=0xFEDF_FFFF, 0xFEF0_0000..=(1 << 39) - 1]));
        assert_eq!(parse_ranges(&Body::default().u32s(&[24, 1, 4096, 0, 0, 0]).0), None);
    }
}
