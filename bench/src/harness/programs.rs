//! The bench programs: how each is built and started.

use std::ffi::OsString;
use std::io::stderr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use ringway_bench::functions::{Entry, FUNCTIONS, Kind};

use crate::languages::{Collector, LANGUAGES, Language, MayAllocate};
use crate::traffic::Shape;
use crate::vhost::Layout;

const NAMES: &str = "dpdk, rust-pool, rust-ring, rust-queues, rust-pool-checked, \
                     rust-ring-checked, c-dpdk-layer, virtio-split, virtio-packed, \
                     dpdk-virtio-split, dpdk-virtio-packed, vf2-pool, vf2-ring, vf16-pool, \
                     vf16-ring";
/// The functions that also have a row on DPDK's driver: those of table 4 in the TinyNF paper.
const ON_DPDK: [&str; 4] = ["noop", "mac-write", "mac-lookup", "police"];
const DPDK_LAYER: &str = "c-dpdk-layer";

pub const DEFAULT_FLOWS: u32 = 65_536;

/// A network function, and how it is run.
#[derive(Clone, Copy)]
pub struct Function {
    pub entry: Entry,
    pub engine: Kind,
    pub flows: usize,
}

impl Function {
    pub fn memory(&self, workers: u16) -> Result<usize> {
        (self.entry.memory)(self.flows, workers.into())
    }
}

#[derive(Clone)]
pub struct Program {
    pub name: String,
    pub function: Option<Function>,
    /// Its ports are virtio back ends with these rings, not cards.
    pub virtio: Option<Layout>,
    /// Its ports are this many virtual functions, not two cards.
    pub vfs: Option<u8>,
    pub has_jit: bool,
    pub may_allocate: MayAllocate,
    executable: PathBuf,
    arguments: Vec<&'static str>,
    /// The command that builds it, unless `bench/run` or the user has.
    recipe: Vec<OsString>,
    language: Option<&'static Language>,
    collector: Option<Collector>,
    /// A script that takes a directory to share and a command, and runs that in a sandbox.
    sandbox: Option<PathBuf>,
}

impl Program {
    pub fn named(name: &str) -> Result<Self> {
        let plain = |executable, arguments| Self {
            name: name.into(),
            function: None,
            virtio: None,
            vfs: None,
            has_jit: false,
            may_allocate: MayAllocate::Never,
            executable,
            arguments,
            recipe: Vec::new(),
            language: None,
            collector: None,
            sandbox: None,
        };
        let bench = Path::new(env!("CARGO_MANIFEST_DIR")).canonicalize()?;
        let rust = std::env::current_exe()?.with_file_name("bench-rust");
        let checked = |engine| {
            let options = ["--profile", "checked", "bench-rust"].map(OsString::from);
            let recipe = [bench.join("build").into()].into_iter().chain(options).collect();
            Self { recipe, ..plain(rust.with_file_name("../checked/bench-rust"), vec![engine]) }
        };
        let dpdk_loop = |executable, arguments| {
            let (sources, target) = (bench.join("dpdk"), format!("out/{executable}"));
            Self { recipe: make(&sources, &target), ..plain(sources.join(target), arguments) }
        };
        let dpdk = |executable, arguments| Self {
            sandbox: Some(bench.join("dpdk/enter")),
            ..dpdk_loop(executable, arguments)
        };
        let on = |layout, program| Self { virtio: Some(layout), ..program };
        let on_vfs = |count, program| Self { vfs: Some(count), ..program };
        let running = |entry, program| {
            let function = Function { entry, engine: Kind::Pool, flows: DEFAULT_FLOWS as usize };
            Self { function: Some(function), ..program }
        };
        if let Some(entry) = Entry::named(name) {
            return Ok(running(
                entry,
                plain(rust.with_file_name("bench-function"), vec![entry.name]),
            ));
        }
        let on_dpdk = name.strip_prefix("dpdk-").filter(|name| ON_DPDK.contains(name));
        if let Some(entry) = on_dpdk.and_then(Entry::named) {
            return Ok(running(entry, dpdk("bench-function", vec![entry.name])));
        }
        let collector = Collector::of_row(name);
        if let Some(language) = Language::named(collector.map_or(name, |_| "java")) {
            let program = plain(language.directory().join("out/bench"), language.arguments.into());
            let target = if language.has_meter_apart { "metered" } else { "all" };
            let recipe = make(&language.directory(), target);
            let Language { has_jit, may_allocate, .. } = *language;
            let language = Some(language);
            return Ok(Self { recipe, language, collector, has_jit, may_allocate, ..program });
        }
        Ok(match name {
            "dpdk" => dpdk("bench", vec![]),
            "dpdk-virtio-split" => on(Layout::Split, dpdk("bench-virtio", vec!["split"])),
            "dpdk-virtio-packed" => on(Layout::Packed, dpdk("bench-virtio", vec!["packed"])),
            "virtio-split" => on(Layout::Split, plain(rust, vec!["pool"])),
            "virtio-packed" => on(Layout::Packed, plain(rust, vec!["pool"])),
            "rust-pool" => plain(rust, vec!["pool"]),
            "rust-ring" => plain(rust, vec!["ring"]),
            "rust-queues" => plain(rust, vec!["queues"]),
            "rust-pool-checked" => checked("pool"),
            "rust-ring-checked" => checked("ring"),
            DPDK_LAYER => dpdk_loop("bench-layer", vec![]),
            "vf2-pool" => on_vfs(2, plain(rust, vec!["pool"])),
            "vf2-ring" => on_vfs(2, plain(rust, vec!["ring"])),
            "vf16-pool" => on_vfs(16, plain(rust, vec!["pool"])),
            "vf16-ring" => on_vfs(16, plain(rust, vec!["ring"])),
            path if path.contains('/') => {
                ensure!(Path::new(path).is_file(), "there is no program at {path}; build it first");
                plain(path.into(), vec![])
            }
            _ => {
                let languages = LANGUAGES.iter().map(|language| language.name.into());
                let functions = FUNCTIONS.iter().map(|entry| entry.name.into());
                let others = languages.chain(Collector::row_names()).chain(functions);
                let on_dpdk = ON_DPDK.map(|name| format!("dpdk-{name}"));
                let others = Vec::from_iter(others.chain(on_dpdk)).join(", ");
                bail!(
                    "nothing is named {name:?}; choose from {NAMES}, {others}, or give a \
                     program's path"
                )
            }
        })
    }

    /// A function once for each engine and size of table, or a driver once.
    pub fn variants(&self, engines: &[Kind], sizes: &[u32]) -> Vec<Self> {
        let Some(Function { entry, .. }) = self.function else { return vec![self.clone()] };
        let engines = if self.engine().is_some() { engines } else { &[Kind::Pool] };
        let variant = |engine, flows: u32| {
            let function = Some(Function { entry, engine, flows: flows as usize });
            Self { function, ..self.clone() }
        };
        let of_size = |&flows| engines.iter().map(move |&engine| variant(engine, flows));
        sizes.iter().flat_map(of_size).collect()
    }

    /// The engine of its function, unless DPDK's driver takes that place.
    pub fn engine(&self) -> Option<Kind> {
        self.function.filter(|_| !self.name.starts_with("dpdk-")).map(|function| function.engine)
    }

    /// The same program, but slower and counting its allocations, if it does not do so anyway.
    pub fn with_allocation_meter(&self) -> Option<Self> {
        let executable = self.executable.with_file_name("bench-metered");
        self.language?.has_meter_apart.then(|| Self { executable, ..self.clone() })
    }

    /// Why it cannot run so, if it cannot. Ask once it is built.
    pub fn obstacle(&self, traffic: Shape, batch: u16) -> Option<String> {
        if let Some(language) = self.language.filter(|language| batch > language.largest_batch) {
            return Some(format!("its batches hold at most {} frames", language.largest_batch));
        }
        if self.name == DPDK_LAYER && traffic == Shape::Bursts {
            return Some("it reads registers while a port is idle, which a round forbids".into());
        }
        let is_missing = self.collector?.is_missing(self.executable.parent()?);
        is_missing.then(|| "this JDK lacks that collector".into())
    }

    /// Whether it can run a worker on each of several queues.
    pub fn has_workers(&self) -> bool {
        self.engine().is_some() || ["rust-pool", "rust-ring"].contains(&self.name.as_str())
    }

    /// The names of DPDK's programs for the same devices, with the same function first.
    pub fn rivals(&self) -> Vec<String> {
        let forwarder = match self.virtio {
            None if self.vfs.is_some() => return Vec::new(),
            None => "dpdk",
            Some(Layout::Split) => "dpdk-virtio-split",
            Some(Layout::Packed) => "dpdk-virtio-packed",
        };
        let function = self.function.map(|function| format!("dpdk-{}", function.entry.name));
        function.into_iter().chain([forwarder.into()]).collect()
    }

    /// Tells it from the other programs of a run.
    pub fn title(&self) -> String {
        Vec::from_iter([self.name.clone()].into_iter().chain(self.settings())).join(" ")
    }

    /// A function's engine and size, as its program takes them.
    fn settings(&self) -> impl Iterator<Item = String> {
        let engine = self.engine().map(|engine| engine.to_string());
        engine.into_iter().chain(self.function.map(|function| function.flows.to_string()))
    }

    pub fn build(&self) -> Result<()> {
        let Some((tool, arguments)) = self.recipe.split_first() else { return Ok(()) };
        let status = Command::new(tool)
            .args(arguments)
            .stdout(stderr())
            .status()
            .with_context(|| format!("cannot run {}; install it", tool.display()))?;
        ensure!(status.success(), "building {} failed; the messages above say why", self.name);
        Ok(())
    }

    /// The command up to the ports, under `tool` if that is not empty. It may write to `directory`.
    pub fn command(&self, directory: &Path, tool: &[OsString]) -> Command {
        let sandbox = self.sandbox.iter().flat_map(|script| [script, directory]);
        let mut words = sandbox
            .map(Path::as_os_str)
            .chain(tool.iter().map(OsString::as_os_str))
            .chain([self.executable.as_os_str()]);
        let mut command = Command::new(words.next().expect("the executable is a word"));
        command.args(words).args(&self.arguments).args(self.settings());
        command.envs(self.collector.map(|collector| ("JAVA_OPTS", collector.options())));
        command
    }
}

fn make(directory: &Path, target: &str) -> Vec<OsString> {
    vec!["make".into(), "--silent".into(), "-C".into(), directory.into(), target.into()]
}
