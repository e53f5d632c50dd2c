//! The bench programs: how each is built and started.

use std::ffi::OsString;
use std::io::stderr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use ringway_bench::functions::{Entry, FUNCTIONS, Kind};

use crate::languages::{LANGUAGES, Language, MayAllocate};
use crate::vhost::Layout;

const NAMES: &str = "dpdk, rust-pool, rust-ring, rust-queues, virtio-split, virtio-packed, \
                     dpdk-virtio-split, dpdk-virtio-packed, vf2-pool, vf2-ring, vf16-pool, \
                     vf16-ring";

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
    /// A directory in which `make` builds the program.
    sources: Option<PathBuf>,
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
            sources: None,
            sandbox: None,
        };
        let rust = std::env::current_exe()?.with_file_name("bench-rust");
        if let Some(entry) = Entry::named(name) {
            let function =
                Some(Function { entry, engine: Kind::Pool, flows: DEFAULT_FLOWS as usize });
            let executable = rust.with_file_name("bench-function");
            return Ok(Self { function, ..plain(executable, vec![entry.name]) });
        }
        let dpdk = |executable, arguments| -> Result<Self> {
            let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("dpdk").canonicalize()?;
            Ok(Self {
                sandbox: Some(sources.join("enter")),
                sources: Some(sources.clone()),
                ..plain(sources.join("out").join(executable), arguments)
            })
        };
        let on = |layout, program| Self { virtio: Some(layout), ..program };
        let on_vfs = |count, program| Self { vfs: Some(count), ..program };
        if let Some(language) = LANGUAGES.iter().find(|language| language.name == name) {
            let program = plain(language.directory().join("out/bench"), language.arguments.into());
            let sources = Some(language.directory());
            let Language { has_jit, may_allocate, .. } = *language;
            return Ok(Self { sources, has_jit, may_allocate, ..program });
        }
        Ok(match name {
            "dpdk" => dpdk("bench", vec![])?,
            "dpdk-virtio-split" => on(Layout::Split, dpdk("bench-virtio", vec!["split"])?),
            "dpdk-virtio-packed" => on(Layout::Packed, dpdk("bench-virtio", vec!["packed"])?),
            "virtio-split" => on(Layout::Split, plain(rust, vec!["pool"])),
            "virtio-packed" => on(Layout::Packed, plain(rust, vec!["pool"])),
            "rust-pool" => plain(rust, vec!["pool"]),
            "rust-ring" => plain(rust, vec!["ring"]),
            "rust-queues" => plain(rust, vec!["queues"]),
            "vf2-pool" => on_vfs(2, plain(rust, vec!["pool"])),
            "vf2-ring" => on_vfs(2, plain(rust, vec!["ring"])),
            "vf16-pool" => on_vfs(16, plain(rust, vec!["pool"])),
            "vf16-ring" => on_vfs(16, plain(rust, vec!["ring"])),
            path if path.contains('/') => {
                ensure!(Path::new(path).is_file(), "there is no program at {path}; build it first");
                plain(path.into(), vec![])
            }
            _ => {
                let languages = LANGUAGES.iter().map(|language| language.name);
                let functions = FUNCTIONS.iter().map(|entry| entry.name);
                let others = Vec::from_iter(languages.chain(functions)).join(", ");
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
        let variant = |engine, flows: u32| {
            let function = Some(Function { entry, engine, flows: flows as usize });
            Self { function, ..self.clone() }
        };
        let of_size = |&flows| engines.iter().map(move |&engine| variant(engine, flows));
        sizes.iter().flat_map(of_size).collect()
    }

    /// Whether it can run a worker on each of several queues.
    pub fn has_workers(&self) -> bool {
        self.function.is_some() || ["rust-pool", "rust-ring"].contains(&self.name.as_str())
    }

    /// The name of DPDK's program for the same devices.
    pub fn rival(&self) -> &'static str {
        match self.virtio {
            None if self.vfs.is_some() => "", // There is none.
            None => "dpdk",
            Some(Layout::Split) => "dpdk-virtio-split",
            Some(Layout::Packed) => "dpdk-virtio-packed",
        }
    }

    /// Tells it from the other programs of a run.
    pub fn title(&self) -> String {
        match self.function {
            Some(Function { engine, flows, .. }) => format!("{} {engine} {flows}", self.name),
            None => self.name.clone(),
        }
    }

    pub fn build(&self) -> Result<()> {
        let Some(sources) = &self.sources else { return Ok(()) };
        let status = Command::new("make")
            .args(["--silent", "-C"])
            .arg(sources)
            .stdout(stderr())
            .status()
            .context("cannot run make; install it")?;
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
        command.args(words).args(&self.arguments);
        if let Some(Function { engine, flows, .. }) = self.function {
            command.args([engine.to_string(), flows.to_string()]);
        }
        command
    }
}
