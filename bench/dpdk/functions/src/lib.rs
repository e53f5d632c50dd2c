//! Runs the functions of the Rust rows on DPDK's mbufs, a burst at a time. See `functions.h`.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::hint::{black_box, cold_path};
use std::time::Instant;

use anyhow::{Result, bail};
use ringway_bench::functions::{MacLookup, MacWrite, Noop, Police, Setup};
use ringway_core::{Config, Function, Heap, PortId, Time, Verdict, new_pool, with_foreign_frame};

/// The start of `struct rte_mbuf`, which `functions.h` holds to this layout.
#[repr(C)]
pub struct Mbuf {
    buf_addr: *mut u8,
    _device_address: u64,
    data_off: u16,
    _others: [u8; 22],
    data_len: u16,
}

type Bursts = Box<dyn FnMut(PortId, &mut [&Mbuf]) -> u16>;

/// DPDK's bench program has one thread, and a lock would be counted against it.
static mut CHOSEN: Option<Bursts> = None;

/// Takes each burst through the steps of an engine: tick, prefetch, process.
fn bursts<S: Setup>(flows: usize) -> Result<Bursts> {
    let mut function = black_box(S::functions(flows, 1)?).remove(0);
    let (like, origin) = (new_pool(&Heap, 1, &Config::default())?, Instant::now());
    Ok(Box::new(move |input, mbufs| {
        let mut now = Time::default();
        if function.needs_time() {
            now = now + origin.elapsed();
        }
        function.tick(now);
        let start = |mbuf: &Mbuf| mbuf.buf_addr.wrapping_add(mbuf.data_off.into());
        for mbuf in &*mbufs {
            // SAFETY: the caller of `process_burst` owns these mbufs, and vouches for their room.
            unsafe {
                with_foreign_frame(&like, start(mbuf), mbuf.data_len, |it| function.prefetch(&it));
            }
        }
        let (onward, mut dropped) = (Verdict::send(PortId::new(input.index() ^ 1)), 0);
        for position in 0..mbufs.len() {
            let mbuf = mbufs[position];
            // SAFETY: as above.
            let verdict = unsafe {
                with_foreign_frame(&like, start(mbuf), mbuf.data_len, |frame| {
                    function.process(input, frame, now)
                })
            };
            if verdict != onward {
                cold_path();
                dropped += 1;
            } else if dropped > 0 {
                cold_path();
                mbufs.swap(position - dropped, position);
            }
        }
        (mbufs.len() - dropped) as u16
    }))
}

fn named(name: &CStr, flows: usize) -> Result<Bursts> {
    match name.to_str()? {
        "noop" => bursts::<Noop>(flows),
        "mac-write" => bursts::<MacWrite>(flows),
        "mac-lookup" => bursts::<MacLookup>(flows),
        "police" => bursts::<Police>(flows),
        other => {
            bail!("{other:?} does not run on DPDK; choose noop, mac-write, mac-lookup or police")
        }
    }
}

/// Sets up the function of a row. If it cannot, it prints why.
///
/// # Safety
///
/// `name` is a C string, and only one thread uses this library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn choose_function(name: *const c_char, flows: usize) -> bool {
    // SAFETY: the caller vouches for the string.
    let chosen = named(unsafe { CStr::from_ptr(name) }, flows);
    // SAFETY: and for there being no other thread.
    let outcome = chosen.map(|chosen| unsafe { CHOSEN = Some(chosen) });
    outcome.inspect_err(|error| eprintln!("error: {error:#}")).is_ok()
}

/// Moves the frames that the function sends to the other port to the front, and counts them.
///
/// # Safety
///
/// The caller owns `count` mbufs of the default size at `mbufs`, as they were received, and only
/// one thread uses this library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn process_burst(input: u16, mbufs: *mut &Mbuf, count: u16) -> u16 {
    let chosen = &raw mut CHOSEN;
    // SAFETY: the caller vouches for both.
    let (chosen, mbufs) =
        unsafe { (&mut *chosen, std::slice::from_raw_parts_mut(mbufs, count.into())) };
    chosen.as_mut().map_or(0, |chosen| chosen(PortId::new(input.into()), mbufs))
}
