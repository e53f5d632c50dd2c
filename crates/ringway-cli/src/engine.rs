//! What the commands that run a network function share.

use std::time::Duration;

use clap::{Args, ValueEnum};
use ringway::{
    Config, Counters, Engine, EngineConfig, EngineKind, Function, Port, PortSet, Result, Spread,
    Workers,
};

use crate::{
    options::{Shared, wrong_usage},
    report::PortReport,
    run::{self, Job},
};

#[derive(Args)]
pub struct EngineOptions {
    /// How frames are moved
    #[arg(long, value_enum, default_value_t = Kind::Pool)]
    engine: Kind,

    #[command(flatten)]
    shared: Shared,

    #[arg(skip)]
    is_hop: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    /// Buffers come from a pool; runs on every port
    Pool,
    /// TinyNF's closed ring: cheaper, but one stalled output stops its inputs
    Ring,
}

impl EngineOptions {
    /// For a function that tells senders when a packet is too big, so that its ports' MTUs may differ.
    pub fn for_a_hop(self) -> Self {
        Self { is_hop: true, ..self }
    }

    /// Lowering `--mtu` for one narrow link would drop the other links' full frames without a word.
    fn config_of(&self, name: &str, spread: Spread) -> Config {
        let mut config = self.shared.config();
        (config.queues, config.spread) = (self.workers() as u16, spread);
        let interface = name.strip_prefix("xdp:").filter(|_| self.is_hop);
        if let Some(mtu) = interface.and_then(ringway_linux::kernel::mtu_of) {
            config.mtu = config.mtu.min(mtu);
        }
        config
    }

    /// Runs a function on the ports called `names` until it is done or stopped.
    ///
    /// `make` builds one for each worker, from the open ports, a seed for its hash and the number
    /// of workers. There is a seed only if all input comes from files, so that a replay is repeatable.
    pub fn run<F: Function + Send + 'static>(
        &self,
        names: &[String],
        spread: Spread,
        make: impl FnOnce(&[Port], Option<u64>, usize) -> Result<Vec<F>>,
    ) -> Result<()> {
        if names.len() > PortSet::CAPACITY {
            let fix = format!("name at most {}", PortSet::CAPACITY);
            return Err(wrong_usage(format!("{} ports are too many", names.len()), fix));
        }
        let mut config = EngineConfig::default();
        config.kind = match self.engine {
            Kind::Pool => EngineKind::Pool,
            Kind::Ring => EngineKind::Ring,
        };
        config.batch = self.shared.batch;
        config.limit = self.shared.count;
        let (context, ports) =
            run::open_each(&self.shared, names, |name| self.config_of(name, spread))?;
        let seed = (!names.iter().any(|name| is_live(name))).then_some(0);
        let mut functions = make(&ports, seed, self.workers())?;
        if functions.len() > 1 {
            return run::drive(&self.shared, ports, |ports| {
                let mut workers = Workers::new(&context, ports, &config, functions)?;
                workers.start(self.shared.cores()).map(|()| workers)
            });
        }
        let function = functions.remove(0);
        run::drive(&self.shared, ports, |ports| {
            Ok(Running {
                engine: Engine::for_function(&context, ports, &config, &function)?,
                function,
            })
        })
    }

    fn workers(&self) -> usize {
        self.shared.cores().len().max(1)
    }
}

/// Whether frames that are not from a file can arrive on the port called `name`.
fn is_live(name: &str) -> bool {
    let Some(options) = name.strip_prefix("sim:") else { return name != "sim" };
    // Two commas stand for one in a file's name.
    options.replace(",,", "_").split(',').any(|it| it == "gen" || it.starts_with("cable="))
}

struct Running<F> {
    engine: Engine,
    function: F,
}

impl<F: Function> Job for Running<F> {
    fn work(&mut self, slice: Duration) -> Result<bool> {
        self.engine.run(&mut self.function, slice)?;
        Ok(self.engine.is_finished())
    }

    fn stop(&mut self) -> Result<()> {
        self.engine.stop()
    }

    fn ports(&self) -> &[Port] {
        self.engine.ports()
    }

    fn reports(&self) -> Vec<PortReport> {
        reports(self.ports(), self.engine.counters())
    }
}

impl<F: Function> Job for Workers<F> {
    fn work(&mut self, slice: Duration) -> Result<bool> {
        self.run(slice).map(|()| self.is_finished())
    }

    fn stop(&mut self) -> Result<()> {
        self.stop()
    }

    fn ports(&self) -> &[Port] {
        self.ports()
    }

    fn reports(&self) -> Vec<PortReport> {
        reports(self.ports(), self.counters())
    }
}

fn reports(ports: &[Port], counters: Vec<Counters>) -> Vec<PortReport> {
    ports.iter().zip(counters).map(|(port, counters)| PortReport::new(port, counters)).collect()
}

#[cfg(test)]
mod tests {
    use super::is_live;

    #[test]
    fn only_files_and_silence_are_not_live() {
        assert_eq!(["sim", "sim:tx=a", "sim:rx=a,,gen"].map(is_live), [false; 3]);
        assert_eq!(["03:00.0", "sim:tx=a,gen", "sim:cable=a"].map(is_live), [true; 3]);
    }
}
