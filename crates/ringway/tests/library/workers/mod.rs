//! Several workers do what one engine does.

mod control;
mod live;
mod replays;
mod traffic;

use crate::support::*;
use ringway::{Config, Context, Counters, EngineConfig, EngineKind, Function, Spread, Workers};

/// Up to the point where threads start.
#[derive(Clone, Copy, Debug)]
struct Plan {
    kind: EngineKind,
    spread: Spread,
    batch: usize,
    limit: Option<u64>,
    interrupts: bool,
}

impl Plan {
    fn of(kind: EngineKind) -> Self {
        Self { kind, spread: Spread::Addresses, batch: 32, limit: None, interrupts: false }
    }

    fn settings(self) -> EngineConfig {
        let mut settings = EngineConfig::default();
        (settings.kind, settings.batch, settings.limit) = (self.kind, self.batch, self.limit);
        settings
    }

    fn config(self, queues: usize) -> Config {
        let mut config = small_rings();
        (config.queues, config.spread) = (queues as u16, self.spread);
        config.interrupts = self.interrupts;
        config
    }

    fn build<F: Function>(
        self,
        context: &Context,
        names: &[&str],
        functions: Vec<F>,
    ) -> ringway::Result<Workers<F>> {
        let config = self.config(functions.len());
        let ports = names.iter().map(|name| context.open(name, &config).unwrap()).collect();
        Workers::new(context, ports, &self.settings(), functions)
    }

    /// The workers take the machine's cores in turn, however few those are.
    fn start<F: Function + Send + 'static>(
        self,
        context: &Context,
        names: &[&str],
        functions: Vec<F>,
    ) -> Workers<F> {
        let cores = cores(functions.len());
        let mut workers = self.build(context, names, functions).unwrap();
        workers.start(&cores).unwrap();
        workers
    }
}

fn cores(count: usize) -> Vec<usize> {
    ringway_linux::cores::allowed().unwrap().into_iter().cycle().take(count).collect()
}

/// Runs to the end, and gives the counters.
fn finish(mut workers: Workers<impl Function>) -> Vec<Counters> {
    workers.run(LONG).unwrap();
    assert!(workers.is_finished());
    workers.stop().unwrap();
    workers.counters()
}

#[track_caller]
fn assert_accounted_for(counters: &[Counters]) {
    for port in counters {
        assert_eq!(port.rx_packets, port.forwarded + port.drops.total(), "{port:?}");
    }
}
