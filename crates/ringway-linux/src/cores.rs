//! The cores that a thread may run on.

use ringway_core::{ErrorKind, Result, error};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// The cores in the calling thread's affinity mask, lowest first.
pub fn allowed() -> Result<Vec<usize>> {
    let mask = sched_getaffinity(None).map_err(|failure| {
        let cause = format!("cannot tell which cores this program may use: {failure}");
        error(ErrorKind::Host, cause, "let the sandbox allow `sched_getaffinity`")
    })?;
    Ok((0..CpuSet::MAX_CPU).filter(|&core| mask.is_set(core)).collect())
}

/// Refuses a core that is not [`allowed`].
pub fn check_core(core: usize) -> Result<()> {
    let allowed = allowed()?;
    if allowed.contains(&core) {
        return Ok(());
    }
    let runs = allowed.chunk_by(|one, next| one + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let cause = format!("core {core} is not one that this program may use");
    let runs = runs.collect::<Vec<_>>().join(",");
    let fix = format!("choose from {runs}, or start it with `taskset -c` and more cores");
    Err(error(ErrorKind::InvalidArgument, cause, fix))
}

/// Keeps the calling thread on `core`, and any thread that it starts later.
pub fn pin_to(core: usize) -> Result<()> {
    check_core(core)?;
    let mut mask = CpuSet::new();
    mask.set(core);
    sched_setaffinity(None, &mask).map_err(|failure| {
        let cause = format!("cannot keep a thread on core {core}: {failure}");
        error(ErrorKind::Host, cause, "let the sandbox allow `sched_setaffinity`")
    })
}
