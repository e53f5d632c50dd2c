//! Ranges of the program's address space that unmap themselves.
#![allow(unsafe_code)]

use rustix::fs::{self, MemfdFlags, SealFlags};
use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use std::os::fd::{AsFd, OwnedFd};
use std::{io, ptr, ptr::NonNull, sync::Arc};

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// A file in memory, without a name, of `len` zero bytes.
///
/// Its size is fixed, so no process that shares it can make another fault by shrinking it.
pub fn sealed_file(name: &str, len: usize, flags: MemfdFlags) -> io::Result<OwnedFd> {
    let file = fs::memfd_create(name, flags | MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    fs::ftruncate(&file, len as u64)?;
    fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
    Ok(file)
}

/// A mapping. No reference to its bytes is ever made, since others write them too.
pub struct Mmap {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a mapping belongs to the process, and its bytes are reached only through raw pointers.
unsafe impl Send for Mmap {}
// SAFETY: as above.
unsafe impl Sync for Mmap {}

/// Asks for transparent huge pages under a table that has not been written to yet.
pub fn prefer_huge_pages<T>(items: &[T]) {
    let (start, page) = (items.as_ptr().cast::<u8>().cast_mut(), rustix::param::page_size());
    let skipped = start.addr().wrapping_neg() % page;
    let len = size_of_val(items).saturating_sub(skipped) / page * page;
    // SAFETY: this advice changes no contents. A refusal leaves small pages, which work too.
    unsafe { mm::madvise(start.wrapping_add(skipped).cast(), len, Advice::LinuxHugepage) }.ok();
}

impl Mmap {
    /// Maps `len` bytes of `file` from `offset`, which is a whole number of pages.
    pub fn shared(file: impl AsFd, offset: u64, len: usize) -> io::Result<Self> {
        let (anywhere, flags) = (ptr::null_mut(), MapFlags::SHARED);
        // SAFETY: the kernel picks unused addresses.
        Self::own(unsafe { mm::mmap(anywhere, len, READ_WRITE, flags, file, offset) }?, len)
    }

    /// Maps the first `len` bytes of a file that allows no writing.
    pub(crate) fn read_only(file: impl AsFd, len: usize) -> io::Result<Self> {
        let (anywhere, flags) = (ptr::null_mut(), MapFlags::SHARED);
        // SAFETY: the kernel picks unused addresses.
        Self::own(unsafe { mm::mmap(anywhere, len, ProtFlags::READ, flags, file, 0) }?, len)
    }

    /// Maps all of a file from another process, unless that could shrink it.
    ///
    /// Touching a page that its file no longer has kills the process with SIGBUS.
    pub(crate) fn if_sealed(file: impl AsFd) -> Option<Self> {
        if !fs::fcntl_get_seals(&file).ok()?.contains(SealFlags::SHRINK) {
            return None;
        }
        Self::shared(&file, 0, usize::try_from(fs::fstat(&file).ok()?.st_size).ok()?).ok()
    }

    /// Maps the first `len` bytes of `file` at a multiple of `align`. Both are whole pages.
    pub(crate) fn aligned(file: impl AsFd, len: usize, align: usize) -> io::Result<Self> {
        let spare = Self::reserve(len + align)?;
        let head = spare.start.addr().get().wrapping_neg() % align;
        let (_head, rest) = spare.split(head);
        let (mapping, _tail) = rest.split(len);
        let flags = MapFlags::SHARED | MapFlags::FIXED;
        // A failure may drop the reservation, and then those addresses can be another thread's.
        let mapping = std::mem::ManuallyDrop::new(mapping);
        // SAFETY: this replaces only the reservation that `mapping` owns.
        unsafe { mm::mmap(mapping.start.as_ptr().cast(), len, READ_WRITE, flags, file, 0) }?;
        Ok(std::mem::ManuallyDrop::into_inner(mapping))
    }

    /// Keeps `len` bytes of addresses from other use, without any memory behind them.
    pub(crate) fn reserve(len: usize) -> io::Result<Self> {
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the kernel picks unused addresses.
        let start = unsafe { mm::mmap_anonymous(ptr::null_mut(), len, ProtFlags::empty(), flags) }?;
        Self::own(start, len)
    }

    fn own(start: *mut libc::c_void, len: usize) -> io::Result<Self> {
        Ok(Self { start: NonNull::new(start.cast()).ok_or(io::ErrorKind::OutOfMemory)?, len })
    }

    fn split(mut self, at: usize) -> (Self, Self) {
        assert!(at <= self.len);
        // SAFETY: within the mapping, as just checked.
        let rest = Self { start: unsafe { self.start.add(at) }, len: self.len - at };
        self.len = at;
        (self, rest)
    }

    /// The first byte.
    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    /// The number of bytes.
    pub fn size(&self) -> usize {
        self.len
    }

    /// Where the `len` bytes at `offset` are, if all of them are within the mapping.
    pub(crate) fn at(&self, offset: usize, len: usize) -> Option<NonNull<u8>> {
        // SAFETY: the offset is within the mapping, as just checked.
        (offset.checked_add(len)? <= self.len).then(|| unsafe { self.start.add(offset) })
    }

    /// Gives every page its memory now, so that a shortage is an error and not a signal later.
    pub(crate) fn populate(&self) -> io::Result<()> {
        let start = self.start.as_ptr();
        // SAFETY: this advice changes no contents.
        match unsafe { mm::madvise(start.cast(), self.len, Advice::LinuxPopulateWrite) } {
            // Linux before 5.14. On a shared mapping a read allocates the page too.
            Err(rustix::io::Errno::INVAL) => self.touch_every(rustix::param::page_size()),
            result => result?,
        }
        Ok(())
    }

    /// Asks for transparent huge pages, which Linux 6.1 and later grant whatever the default is.
    pub(crate) fn collapse(&self, huge_page: usize) {
        const MADV_COLLAPSE: i32 = 25;
        // The kernel skips a stretch that has no page at all.
        self.touch_every(huge_page);
        // SAFETY: this advice changes no contents. A refusal leaves small pages, which work too.
        unsafe { libc::madvise(self.start.as_ptr().cast(), self.len, MADV_COLLAPSE) };
    }

    /// Has pages come from a NUMA node if it has any free, and moves those that are not pinned.
    pub(crate) fn prefer_node(&self, node: u32) {
        const MPOL_MF_MOVE: usize = 2;
        let mut nodes = [0u64; 16];
        let Some(word) = nodes.get_mut(node as usize / 64) else { return };
        *word = 1 << (node % 64);
        let (start, mode) = (self.start.as_ptr(), libc::MPOL_PREFERRED as usize);
        // The kernel reads one bit fewer than it is told.
        let bits = 64 * nodes.len() + 1;
        // SAFETY: this reads `nodes` and changes no contents. A refusal costs only speed.
        unsafe {
            libc::syscall(
                libc::SYS_mbind,
                start,
                self.len,
                mode,
                nodes.as_ptr(),
                bits,
                MPOL_MF_MOVE,
            )
        };
    }

    fn touch_every(&self, step: usize) {
        for offset in (0..self.len).step_by(step) {
            // SAFETY: within the mapping, which is readable.
            unsafe { self.start.add(offset).read_volatile() };
        }
    }
}

impl Drop for Mmap {
    fn drop(&mut self) {
        if self.len > 0 {
            // SAFETY: the range is this value's own, and pointers into it do not outlive it.
            let _ = unsafe { mm::munmap(self.start.as_ptr().cast(), self.len) };
        }
    }
}

/// A piece of a file, mapped inside a reservation until it is dropped.
pub(crate) struct Inlay {
    reservation: Arc<Mmap>,
    at: usize,
    len: usize,
}

impl Inlay {
    /// Maps `len` bytes of `file` from `offset`, `at` bytes into `reservation`.
    ///
    /// # Safety
    ///
    /// Nothing else uses that part of the reservation while the result lives. A failure may leave
    /// a hole there that is someone else's, so the reservation must then never be used or dropped.
    pub unsafe fn new(
        reservation: Arc<Mmap>,
        at: usize,
        len: usize,
        file: impl AsFd,
        offset: u64,
    ) -> io::Result<Self> {
        let start = reservation.at(at, len).ok_or(io::ErrorKind::AddrNotAvailable)?;
        let flags = MapFlags::SHARED | MapFlags::FIXED | MapFlags::POPULATE;
        // SAFETY: the range is within the reservation, and unused by the caller's word.
        unsafe { mm::mmap(start.as_ptr().cast(), len, READ_WRITE, flags, file, offset) }?;
        Ok(Self { reservation, at, len })
    }

    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: within the reservation, as `new` checked.
        unsafe { self.reservation.start.add(self.at) }
    }
}

impl Drop for Inlay {
    fn drop(&mut self) {
        // Unmapping would leave a hole that the kernel could give to someone else.
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE | MapFlags::FIXED;
        let start = self.start().as_ptr().cast();
        // SAFETY: the range is this value's own, and pointers into it do not outlive it.
        let _ = unsafe { mm::mmap_anonymous(start, self.len, ProtFlags::empty(), flags) };
    }
}
