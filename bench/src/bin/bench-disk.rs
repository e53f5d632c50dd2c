//! Reads a disk's first 64 MiB over and over, directly and one request at a time.
//!
//! usage: bench-disk DEVICE MILLISECONDS REQUEST_BYTES...
//!
//! For each size it prints MiB/s and the percentage of the time that the machine was not idle.
//! Every sector must start with its own number.

use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::time::{Duration, Instant};
use std::{env, error::Error, fs, fs::File};

const SECTOR: usize = 512;
const PAGE: usize = 4096;
const RANGE: usize = 64 << 20;
/// Long enough to use up the burst that a throttled disk allows.
const WARM_UP: Duration = Duration::from_millis(200);

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().collect();
    let [_, device, milliseconds, sizes @ ..] = &arguments[..] else {
        return Err("usage: bench-disk DEVICE MILLISECONDS REQUEST_BYTES...".into());
    };
    let direct = rustix::fs::OFlags::DIRECT.bits() as i32;
    let disk = File::options().read(true).custom_flags(direct).open(device)?;
    for size in sizes {
        let size: usize = size.parse()?;
        if !size.is_power_of_two() || !(SECTOR..=RANGE).contains(&size) {
            return Err(format!("{size} is not a power of two from {SECTOR} to {RANGE}").into());
        }
        let mut memory = vec![0; size + PAGE];
        let start = memory.as_ptr().align_offset(PAGE);
        let buffer = &mut memory[start..start + size];
        read_for(&disk, buffer, WARM_UP)?;

        let (idle_before, started) = (idle_seconds()?, Instant::now());
        let bytes = read_for(&disk, buffer, Duration::from_millis(milliseconds.parse()?))?;
        let (idle, seconds) = (idle_seconds()? - idle_before, started.elapsed().as_secs_f64());
        let busy = (1.0 - idle / seconds).max(0.0);
        println!("{} {}", bytes as f64 / seconds / f64::from(1 << 20), 100.0 * busy);
    }
    Ok(())
}

fn read_for(disk: &File, buffer: &mut [u8], time: Duration) -> Result<usize> {
    let (started, mut done) = (Instant::now(), 0);
    while started.elapsed() < time {
        let offset = done % RANGE;
        disk.read_exact_at(buffer, offset as u64)?;
        for at in [0, buffer.len() - SECTOR] {
            if !buffer[at..].starts_with(&((offset + at) / SECTOR).to_le_bytes()) {
                return Err(format!("the data at {} is wrong", offset + at).into());
            }
        }
        done += buffer.len();
    }
    Ok(done)
}

/// Time spent idle or waiting for I/O. A tickless kernel clocks that, where it only samples the rest.
fn idle_seconds() -> Result<f64> {
    let statistics = fs::read_to_string("/proc/stat")?;
    let ticks = statistics.split_whitespace().skip(4).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<std::result::Result<f64, _>>()? / rustix::param::clock_ticks_per_second() as f64)
}
