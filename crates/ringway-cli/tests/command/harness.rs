//! Runs the binary in a folder of its own, and makes and reads pcap without the product's code.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::{
    fs::{CWD, Mode, mkfifoat},
    process::{Pid, Signal, kill_process},
};
use serde_json::Value;
use tempfile::TempDir;

/// Nanoseconds and bytes.
pub type Frame = (u64, Vec<u8>);

const SECOND: u64 = 1_000_000_000;

/// A frame of `length` bytes that differs for each `number`.
pub fn frame(nanos: u64, number: usize, length: usize) -> Frame {
    let header = [2, 0, 0, 0, 0, 9, 2, 0, 0, 0, 0, 8, 0x88, 0xb5];
    let payload = (number as u32).to_be_bytes().into_iter().cycle();
    (nanos, header.into_iter().chain(payload).take(length).collect())
}

/// Frames of many lengths, in runs that share a timestamp.
pub fn frames(count: usize) -> Vec<Frame> {
    let time = |number: usize| 1_700_000_000 * SECOND + (number.isqrt() as u64) * 1001;
    (0..count).map(|number| frame(time(number), number, 60 + number * 37 % 1455)).collect()
}

pub fn record((nanos, bytes): &Frame, original_len: usize) -> Vec<u8> {
    let header = [nanos / SECOND, nanos % SECOND, bytes.len() as u64, original_len as u64];
    [header.map(|word| (word as u32).to_le_bytes()).as_flattened(), bytes].concat()
}

/// The same bytes as the product writes for these frames.
pub fn pcap(frames: &[Frame]) -> Vec<u8> {
    let header = [0xa1b2_3c4d_u32, 0x0004_0002, 0, 0, 262_144, 1].map(u32::to_le_bytes).concat();
    header.into_iter().chain(frames.iter().flat_map(|frame| record(frame, frame.1.len()))).collect()
}

/// Panics unless `file` is a complete capture.
pub fn parse(file: &[u8]) -> Vec<Frame> {
    let mut rest = file.strip_prefix(&pcap(&[])[..]).expect("a pcap header");
    let mut frames = Vec::new();
    while !rest.is_empty() {
        let word = |at: usize| u64::from(u32::from_le_bytes(rest[at..at + 4].try_into().unwrap()));
        let end = 16 + word(8) as usize;
        frames.push((word(0) * SECOND + word(4), rest[16..end].to_vec()));
        rest = &rest[end..];
    }
    frames
}

#[track_caller]
pub fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !has_happened() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A folder with `frames` in `in.pcap`.
    pub fn with_input(frames: &[Frame]) -> Self {
        let folder = Self::new();
        folder.write("in.pcap", &pcap(frames));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn size(&self, name: &str) -> u64 {
        fs::metadata(self.path(name)).map_or(0, |metadata| metadata.len())
    }

    pub fn fifo(&self, name: &str) {
        mkfifoat(CWD, self.path(name), Mode::RWXU).unwrap();
    }

    /// Starts `ringway` with the words of `line`, after `adjust` has seen the command.
    pub fn start_with(
        &self,
        line: &str,
        adjust: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Running<'_> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ringway"));
        command.args(line.split_whitespace()).current_dir(self.0.path()).stdin(Stdio::null());
        command.stdout(File::create(self.path("stdout")).unwrap());
        command.stderr(File::create(self.path("stderr")).unwrap());
        Running { child: adjust(&mut command).spawn().unwrap(), folder: self, line: line.into() }
    }

    pub fn start(&self, line: &str) -> Running<'_> {
        self.start_with(line, |command| command)
    }

    #[track_caller]
    pub fn run(&self, line: &str, status: i32) -> Outcome {
        self.start(line).ends_with(status)
    }
}

pub struct Running<'a> {
    pub child: Child,
    folder: &'a Folder,
    line: String,
}

impl Running<'_> {
    pub fn stderr(&self) -> String {
        String::from_utf8(self.folder.read("stderr")).unwrap()
    }

    #[track_caller]
    pub fn wait_for(&mut self, words: &str) {
        wait_until(words, || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let stderr = self.stderr();
            assert!(!has_ended || stderr.contains(words), "no {words:?} in:\n{stderr}");
            stderr.contains(words)
        });
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn ends_with(mut self, status: i32) -> Outcome {
        wait_until(&self.line, || self.child.try_wait().unwrap().is_some());
        let (ended, stderr) = (self.child.wait().unwrap(), self.stderr());
        assert_eq!(ended.code(), Some(status), "ringway {}\n{stderr}", self.line);
        Outcome { stdout: self.folder.read("stdout"), stderr }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Outcome {
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.stderr.contains(words), "no {words:?} in:\n{}", self.stderr);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.stdout).unwrap()
    }

    pub fn port(&self, index: usize) -> Value {
        self.json()["ports"][index].take()
    }

    pub fn count(&self, index: usize, field: &str) -> usize {
        self.port(index)[field].as_u64().unwrap() as usize
    }
}

/// Each command as a copier from `input` to `output`.
pub fn copiers(input: &str, output: &str) -> [String; 3] {
    [
        format!("forward sim:rx={input} sim:tx={output}"),
        format!("generate sim:tx={output} --read {input}"),
        format!("capture sim:rx={input} --write {output}"),
    ]
}
