//! A bench program's side of the protocol in docs/benchmark.md, for programs in Rust.

mod allocations;
pub mod functions;

use std::fs::File;
use std::hint::black_box;
use std::io::{ErrorKind, Read, Write, stdin, stdout};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use ringway::{Config, Context, Engine, EngineConfig, Function, Port, Spread, Workers};

pub use allocations::CountingAllocator;

/// The request that calls the function on which callgrind ends one count and starts the next.
pub const MARK: i64 = -1;
/// The byte of each frame to which a bench program adds one.
pub const TOUCHED_BYTE: usize = 48;
const RING_SIZE: usize = 512;

/// The end of every bench program's command line.
#[derive(clap::Args)]
pub struct Arguments {
    /// The ports, in pairs
    #[arg(num_args = 2.., required = true)]
    pub ports: Vec<String>,
    /// The most frames to take from a port at a time
    #[arg(long)]
    pub batch: usize,
    /// How many queues each port has, and so how many workers there are
    #[arg(long, default_value_t = 1)]
    pub queues: u16,
}

impl Arguments {
    /// Opens the ports, and waits for their links.
    pub fn open(&self, context: &Context, spread: Spread) -> ringway::Result<Vec<Port>> {
        let config = port_config(self.queues, spread);
        let ports: Vec<_> =
            self.ports.iter().map(|name| context.open(name, &config)).collect::<Result<_, _>>()?;
        for port in &ports {
            port.wait_for_link(Duration::from_secs(10))?;
        }
        Ok(ports)
    }
}

/// How a bench program opens its ports.
pub fn port_config(queues: u16, spread: Spread) -> Config {
    let mut config = Config::default();
    (config.ring_size, config.queues, config.spread) = (RING_SIZE, queues, spread);
    config
}

/// Answers the harness as the command would run `functions`: one on an engine, more on workers.
///
/// The workers take turns on this thread. Threads of their own would poll between rounds too.
pub fn serve_functions(
    context: &Context,
    ports: Vec<Port>,
    config: &EngineConfig,
    functions: Vec<impl Function>,
) -> anyhow::Result<()> {
    // A command learns its settings at run time, so the compiler is not told them here.
    let mut functions = black_box(functions);
    if functions.len() > 1 {
        let mut workers = Workers::new(context, ports, config, functions)?;
        serve(|| workers.poll())?;
        return Ok(workers.stop()?);
    }
    let mut function = functions.remove(0);
    let mut engine = Engine::for_function(context, ports, config, &function)?;
    serve(|| engine.poll(&mut function))?;
    Ok(engine.stop()?)
}

/// Answers the harness until it closes standard input. `poll` forwards one batch each way, and
/// says how many frames it received.
pub fn serve(mut poll: impl FnMut() -> ringway::Result<usize>) -> anyhow::Result<()> {
    // The standard streams' buffers would make the cost of a reply depend on its bytes.
    let mut requests = File::from(stdin().as_fd().try_clone_to_owned()?);
    let mut replies = File::from(stdout().as_fd().try_clone_to_owned()?);
    loop {
        let mut request = [0; 8];
        match requests.read_exact(&mut request) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            other => other?,
        }
        let frames = i64::from_le_bytes(request);
        if frames == MARK {
            bench_mark();
        }
        let allocated = allocations::bytes_ever();
        let start = Instant::now();
        forward_round(frames, &mut poll)?;
        let nanoseconds = start.elapsed().as_nanos() as u64;
        let reply = [nanoseconds, allocations::bytes_ever() - allocated];
        replies.write_all(reply.map(u64::to_le_bytes).as_flattened())?;
    }
}

#[inline(never)]
fn forward_round(
    mut frames: i64,
    poll: &mut impl FnMut() -> ringway::Result<usize>,
) -> ringway::Result<()> {
    while frames > 0 {
        frames -= poll()? as i64;
    }
    Ok(())
}

#[inline(never)]
fn bench_mark() {
    // A body of its own keeps the compiler from dropping the call, or merging two functions.
    black_box("bench_mark");
}
