//! Workers on threads of their own, each pinned to a core.

use super::worker::Worker;
use crate::engine::post::Bell;
use crate::engine::{CHECK_INTERVAL, LINGER, POLLS_PER_LOOK};
use crate::{Counters, Error, ErrorKind, Function, Result};
use ringway_core::error;
use ringway_linux::{Wakeup, cores::pin_to};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// How often a busy worker shows its counters.
const REPORT_INTERVAL: Duration = Duration::from_millis(10);

/// Dropping it stops the threads.
pub struct Threads<F> {
    control: Arc<Control>,
    /// A thread borrows its worker for as long as it runs.
    seats: Vec<Arc<Seat<F>>>,
    handles: Vec<JoinHandle<()>>,
}

struct Seat<F> {
    worker: Mutex<Worker<F>>,
    outcomes: Mutex<Vec<Counters>>,
}

/// Written only to end the run.
#[repr(align(128))]
struct Control {
    is_stopping: AtomicBool,
    first_failure: Mutex<Option<Error>>,
    bells: Vec<Arc<Bell>>,
    /// Fires for the caller of [`Threads::wait`].
    stopped: Wakeup,
}

impl Control {
    fn stop(&self, result: Result<()>) {
        if let Err(failure) = result {
            // A panic comes before all else, since that function must not be called again.
            let mut first = lock(&self.first_failure);
            first
                .take_if(|it| it.kind() != failure.kind() && failure.kind() == ErrorKind::Panicked);
            first.get_or_insert(failure);
        }
        self.is_stopping.store(true, Relaxed);
        self.bells.iter().for_each(|bell| bell.ring());
        self.stopped.fire();
    }

    fn is_stopping(&self) -> bool {
        self.is_stopping.load(Relaxed)
    }
}

impl<F: Function + Send + 'static> Threads<F> {
    /// Takes `workers`, unless it fails. A thread that cannot start is a failure of the run.
    pub fn start(workers: &mut Vec<Worker<F>>, cores: &[usize]) -> Result<Self> {
        let control = Arc::new(Control {
            is_stopping: false.into(),
            first_failure: None.into(),
            bells: workers.iter().map(|worker| Arc::clone(&worker.bell)).collect(),
            stopped: Wakeup::manual()?,
        });
        let seat = |worker: Worker<F>| {
            Arc::new(Seat { outcomes: worker.outcomes().into(), worker: worker.into() })
        };
        let seats: Vec<_> = workers.drain(..).map(seat).collect();
        let mut handles = Vec::new();
        for (index, (seat, &core)) in seats.iter().zip(cores).enumerate() {
            let (seat, own) = (Arc::clone(seat), Arc::clone(&control));
            let is_crowded = cores.iter().filter(|&&other| other == core).count() > 1;
            let spawned = thread::Builder::new().name(format!("worker {index}")).spawn(move || {
                own.stop(pin_to(core).and_then(|()| guarded(|| seat.work(&own, is_crowded))));
            });
            match spawned {
                Ok(handle) => handles.push(handle),
                Err(failure) => {
                    let cause = format!("cannot start a thread for core {core}: {failure}");
                    let fix = "raise the limit on threads with `ulimit -u`";
                    control.stop(Err(error(ErrorKind::Host, cause, fix)));
                }
            }
        }
        Ok(Self { control, seats, handles })
    }
}

impl<F> Threads<F> {
    /// Sleeps until the threads are ending, or for `timeout`.
    pub fn wait(&self, timeout: Duration) {
        Wakeup::sleep([&self.control.stopped], timeout);
    }

    pub fn are_ending(&self) -> bool {
        self.control.is_stopping()
    }

    /// Each worker's, as of a moment ago.
    pub fn outcomes(&self) -> Vec<Vec<Counters>> {
        self.seats.iter().map(|seat| lock(&seat.outcomes).clone()).collect()
    }

    /// Stops the threads, and gives back the workers and the first failure.
    pub fn join(mut self) -> (Vec<Worker<F>>, Result<()>) {
        self.end();
        let seats = self.seats.drain(..).filter_map(Arc::into_inner);
        let workers =
            seats.map(|it| it.worker.into_inner().unwrap_or_else(PoisonError::into_inner));
        (workers.collect(), lock(&self.control.first_failure).take().map_or(Ok(()), Err))
    }

    fn end(&mut self) {
        self.control.stop(Ok(()));
        // A panic has been caught already.
        self.handles.drain(..).for_each(|handle| drop(handle.join()));
    }
}

impl<F> Drop for Threads<F> {
    fn drop(&mut self) {
        self.end();
    }
}

impl<F: Function> Seat<F> {
    /// Polls until the run ends. A worker that `is_crowded` shares its core, and so takes turns.
    fn work(&self, control: &Control, is_crowded: bool) -> Result<()> {
        let worker = &mut *lock(&self.worker);
        let budget = worker.budget.clone();
        let is_over = || control.is_stopping() || budget.as_ref().is_some_and(|it| it.is_spent());
        let (mut last_frame, mut last_report) = (Instant::now(), Instant::now());
        let mut has_news = false;
        while !is_over() {
            let mut busy_polls = 0;
            while busy_polls < POLLS_PER_LOOK && worker.receive()? + worker.deliver(None)? > 0 {
                busy_polls += 1;
            }
            let now = Instant::now();
            if busy_polls > 0 {
                (last_frame, has_news) = (now, true);
            }
            let is_idle = now - last_frame >= LINGER;
            if (has_news && is_idle) || now - last_report >= REPORT_INTERVAL {
                // The reader may be waiting for a core, and the fast path waits for nobody.
                if let Ok(mut outcomes) = self.outcomes.try_lock() {
                    (*outcomes, last_report, has_news) = (worker.outcomes(), now, false);
                }
            }
            if is_idle && !has_news {
                worker.wait(CHECK_INTERVAL, is_over)?;
            }
            if is_crowded {
                thread::yield_now();
            }
        }
        Ok(())
    }
}

/// Turns a panic in `work` into an error. The function must not be called again then.
#[inline(always)]
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        let fix = "correct the function; RUST_BACKTRACE=1 shows where it was";
        Err(error(ErrorKind::Panicked, format!("a worker panicked: {text}"), fix))
    })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
