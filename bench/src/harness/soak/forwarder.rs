//! The forwarders that users run, by the names of their bench programs.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::languages::LANGUAGES;
use crate::programs::Program;

/// The variants among the languages' rows that `forward` has too.
const VARIANTS: [&str; 3] = ["c-pool", "c-ring", "python-numpy"];
const RUST: [(&str, &str); 2] = [("rust-pool", "pool"), ("rust-ring", "ring")];

#[derive(Clone)]
pub struct Forwarder {
    /// It is built with this.
    bench_program: Program,
    executable: PathBuf,
    arguments: Vec<&'static str>,
}

impl Forwarder {
    pub fn named(name: &str) -> Result<Self> {
        let (executable, arguments) = if name.contains('/') {
            (name.into(), vec![])
        } else if let Some((_, engine)) = RUST.iter().find(|(known, _)| *known == name) {
            (
                std::env::current_exe()?.with_file_name("ringway"),
                vec!["forward", "--engine", engine],
            )
        } else {
            let languages = || {
                LANGUAGES.iter().filter(|it| !it.name.contains('-') || VARIANTS.contains(&it.name))
            };
            let language = languages().find(|it| it.name == name).with_context(|| {
                let names = RUST.iter().map(|it| it.0).chain(languages().map(|it| it.name));
                let names = Vec::from_iter(names).join(", ");
                format!("no forwarder is named {name:?}; choose from {names}, or give a path")
            })?;
            (language.directory().join("out/forward"), language.arguments.into())
        };
        Ok(Self { bench_program: Program::named(name)?, executable, arguments })
    }

    pub fn name(&self) -> &str {
        &self.bench_program.name
    }

    pub fn has_jit(&self) -> bool {
        self.bench_program.has_jit
    }

    pub fn usual_frames(&self) -> u64 {
        if RUST.iter().any(|(name, _)| *name == self.name()) { 1_000_000_000 } else { 100_000_000 }
    }

    pub fn build(&self) -> Result<()> {
        self.bench_program.build()?;
        let path = &self.executable;
        ensure!(path.is_file(), "there is no program at {}; build it first", path.display());
        Ok(())
    }

    /// The command up to the ports.
    pub fn command(&self, batch: u16) -> Command {
        let mut command = Command::new(&self.executable);
        command.args(&self.arguments).args(["--json", "--touch", "--batch", &batch.to_string()]);
        command
    }
}
