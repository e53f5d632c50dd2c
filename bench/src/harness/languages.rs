//! The rows of the drivers in `languages/`. Each is that directory's `out/bench`, built by `make`.

use std::path::{Path, PathBuf};
use std::process::Command;

use MayAllocate::{Always, Never, WhileCold};

/// When a program may allocate without failing the run.
#[derive(Clone, Copy)]
pub enum MayAllocate {
    Never,
    WhileCold,
    Always,
}

pub struct Language {
    /// The directory's name, perhaps with a dash and a variant.
    pub name: &'static str,
    pub arguments: &'static [&'static str],
    /// An interpreter or a JIT runs it, so it gets a long warm-up and no count of instructions.
    pub has_jit: bool,
    pub may_allocate: MayAllocate,
    pub largest_batch: u16,
    /// Counting allocations would slow it, so `make metered` builds `out/bench-metered` for that.
    pub has_meter_apart: bool,
}

const COMPILED: Language = Language {
    name: "",
    arguments: &[],
    has_jit: false,
    may_allocate: Never,
    largest_batch: 256,
    has_meter_apart: false,
};
const JIT: Language = Language { has_jit: true, may_allocate: WhileCold, ..COMPILED };
const PYTHON: Language = Language { largest_batch: 128, has_meter_apart: true, ..JIT };

pub const LANGUAGES: &[Language] = &[
    Language { name: "c-pool", arguments: &["--engine", "pool"], ..COMPILED },
    Language { name: "c-ring", arguments: &["--engine", "ring"], ..COMPILED },
    Language { name: "go", may_allocate: WhileCold, ..COMPILED },
    Language { name: "csharp", ..JIT },
    Language { name: "csharp-pointers", arguments: &["--pointers"], ..JIT },
    Language { name: "java", may_allocate: Always, ..JIT },
    Language { name: "python", ..PYTHON },
    Language { name: "python-numpy", arguments: &["--numpy"], ..PYTHON },
    Language { name: "ocaml", ..COMPILED },
    Language { name: "haskell", may_allocate: WhileCold, ..COMPILED },
    Language { name: "swift", ..COMPILED },
    Language { name: "typescript", may_allocate: Always, ..JIT },
];

impl Language {
    pub fn named(name: &str) -> Option<&'static Self> {
        LANGUAGES.iter().find(|language| language.name == name)
    }

    pub fn directory(&self) -> PathBuf {
        let name = self.name.split_once('-').map_or(self.name, |(directory, _)| directory);
        Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("languages").join(name)
    }
}

/// Java's collectors: a row's name after `java-`, the JVM's flag, and the heap's megabytes.
///
/// At 20 bytes each, 3 million packets fill 32 MB nearly twice, and 768 MB last for 40 million.
const COLLECTORS: [(&str, &str, u32); 6] = [
    ("serial", "-XX:+UseSerialGC", 32),
    ("parallel", "-XX:+UseParallelGC", 32),
    ("g1", "-XX:+UseG1GC", 32),
    ("zgc", "-XX:+UseZGC", 32),
    ("shenandoah", "-XX:+UseShenandoahGC", 32),
    ("epsilon", "-XX:+UseEpsilonGC", 768),
];
const UNLOCK: &str = "-XX:+UnlockExperimentalVMOptions";

/// The row `java` with a chosen collector, such as `java-g1` or `java-g1-garbage`.
#[derive(Clone, Copy)]
pub struct Collector {
    flag: &'static str,
    megabytes: u32,
    has_garbage: bool,
}

impl Collector {
    pub fn of_row(name: &str) -> Option<Self> {
        let variant = name.strip_prefix("java-")?;
        let short = variant.strip_suffix("-garbage").unwrap_or(variant);
        let (_, flag, megabytes) = COLLECTORS.into_iter().find(|known| known.0 == short)?;
        Some(Self { flag, megabytes, has_garbage: short != variant })
    }

    pub fn row_names() -> impl Iterator<Item = String> {
        COLLECTORS.iter().map(|(short, ..)| format!("java-{short}[-garbage]"))
    }

    /// The value of `JAVA_OPTS`. The heap is touched at the start, so that no page fault is timed.
    pub fn options(self) -> String {
        let Self { flag, megabytes, has_garbage } = self;
        let heap = format!("-Xms{megabytes}m -Xmx{megabytes}m -XX:+AlwaysPreTouch");
        format!("{UNLOCK} {flag} {heap} -Dringway.garbage={has_garbage}")
    }

    /// Whether the JDK that `make` linked into `out` refuses it.
    pub fn is_missing(self, out: &Path) -> bool {
        let mut java = Command::new(out.join("runtime/bin/java"));
        let answer = java.args([UNLOCK, self.flag, "-version"]).output();
        answer.is_ok_and(|answer| !answer.status.success())
    }
}
