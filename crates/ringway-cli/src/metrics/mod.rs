//! `--metrics`: counters in Prometheus' text format, served by a thread of their own.

mod address;
mod page;
mod server;

use std::{
    net::{SocketAddr, TcpListener},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

use clap::Args;
use ringway::{ErrorKind, Result};
use ringway_core::error;

use crate::console;
pub use page::Page;

/// The flag, for every command that has counters.
#[derive(Args)]
pub struct MetricsOption {
    /// Serve the counters to Prometheus: a port on loopback, or IP:PORT
    #[arg(long, value_name = "ADDRESS", value_parser = address::parse)]
    metrics: Option<SocketAddr>,
}

impl MetricsOption {
    /// Listens from now until the process ends, if the flag was given.
    pub fn serve(&self) -> Result<Metrics> {
        let exchange = Arc::<Exchange>::default();
        if let Some(address) = self.metrics {
            let bound = listen(address, Arc::clone(&exchange)).map_err(|failure| {
                let cause = format!("cannot serve metrics at {address}: {failure}");
                let fix = "give --metrics a free port from 1024 up, on an address of this machine";
                error(ErrorKind::Host, cause, fix)
            })?;
            console::tell(&format!("metrics are at http://{bound}/metrics\n"));
        }
        Ok(Metrics(exchange))
    }
}

fn listen(address: SocketAddr, exchange: Arc<Exchange>) -> std::io::Result<SocketAddr> {
    let listener = TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    let bound = listener.local_addr()?;
    let serve = move || server::serve(&listener, &exchange);
    thread::Builder::new().name("metrics".into()).spawn(serve)?;
    Ok(bound)
}

/// The side of the command's main loop.
pub struct Metrics(Arc<Exchange>);

impl Metrics {
    /// Calls `fill` if a client waits. Call it several times a second: it costs one load otherwise.
    pub fn offer(&self, fill: impl FnOnce(&mut Page)) {
        if !self.0.is_wanted.load(Relaxed) {
            return;
        }
        // The caller may be moving frames, so it never waits for the server.
        if let Ok(mut slot) = self.0.page.try_lock() {
            fill(slot.insert(Page::default()));
            self.0.is_wanted.store(false, Relaxed);
        }
    }
}

#[derive(Default)]
struct Exchange {
    is_wanted: AtomicBool,
    page: Mutex<Option<Page>>,
}

impl Exchange {
    /// Asks for a page that is newer than this call.
    fn ask(&self) {
        let mut slot = self.page.lock().unwrap_or_else(PoisonError::into_inner);
        *slot = None;
        self.is_wanted.store(true, Relaxed);
    }

    fn take(&self) -> Option<Page> {
        self.page.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}
