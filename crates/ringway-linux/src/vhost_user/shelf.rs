//! One region for all the rings of a port with several queues, as a back end maps only a few.
#![allow(unsafe_code)]

use ringway_core::{DmaAllocator, DmaRegion, Mapping, Result};
use std::sync::{Arc, Weak};

pub(super) struct Shelf {
    whole: Arc<DmaRegion>,
    place_bytes: usize,
    /// The ring in each place, while it lives.
    places: Vec<Weak<DmaRegion>>,
}

impl Shelf {
    /// Room for `count` rings of `bytes` each.
    pub fn new(allocator: &dyn DmaAllocator, count: usize, bytes: usize) -> Result<Self> {
        let place_bytes = bytes.next_multiple_of(rustix::param::page_size());
        let whole = allocator.allocate(count * place_bytes)?;
        Ok(Self { whole, place_bytes, places: (0..count).map(|_| Weak::new()).collect() })
    }

    /// A free place, if there is one and `bytes` fit it.
    pub fn take(&mut self, bytes: usize) -> Option<Arc<DmaRegion>> {
        let index = self.places.iter().position(|ring| ring.strong_count() == 0)?;
        let (whole, len) =
            (self.whole.mapping(), Some(self.place_bytes).filter(|&it| bytes <= it)?);
        // Whatever the place's last holder wrote comes before the zeros.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        let offset = index * len;
        // SAFETY: the place is whole pages within the region, which its owner keeps. Nothing holds
        // it any more, and a ring is dropped only after the back end has let go of it.
        let ring = Arc::new(unsafe {
            let (start, device_address) =
                (whole.start.add(offset), whole.device_address + offset as u64);
            start.write_bytes(0, len);
            let mapping = Mapping { start, len, device_address, file: None };
            DmaRegion::new(mapping, Box::new(Arc::clone(&self.whole)))
        });
        self.places[index] = Arc::downgrade(&ring);
        Some(ring)
    }

    /// What a back end has to map in order to reach `region`.
    pub fn around<'a>(&'a self, region: &'a Arc<DmaRegion>) -> &'a Arc<DmaRegion> {
        let is_here = self.places.iter().any(|ring| ring.as_ptr() == Arc::as_ptr(region));
        if is_here { &self.whole } else { region }
    }
}
