//! One run of a bench program: the harness's side of the protocol.

use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, ExitStatus, Stdio};

use anyhow::{Context, Result, bail, ensure};
use ringway_bench::MARK;
use ringway_sim::server::Messages;
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use tempfile::TempDir;

use crate::callgrind;
use crate::flows::Flows;
use crate::programs::Program;
use crate::rig::{Cache, Rig};
use crate::traffic::{Shape, Stream, Tape};

#[derive(Clone, Copy)]
pub struct Workload {
    pub traffic: Shape,
    pub batch: u16,
    pub queues: u16,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    Time,
    Doorbells,
    Instructions,
}

/// Sums over rounds.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub frames: u64,
    pub nanoseconds: u64,
    pub doorbells: u64,
    /// `None` if the program does not count them.
    pub allocated_bytes: Option<u64>,
}

impl Totals {
    pub fn per_frame(&self, amount: u64) -> f64 {
        amount as f64 / self.frames as f64
    }

    pub fn add(&mut self, other: Self) {
        self.frames += other.frames;
        self.nanoseconds = self.nanoseconds.saturating_add(other.nanoseconds);
        self.doorbells += other.doorbells;
        self.allocated_bytes =
            other.allocated_bytes.map(|new| new.saturating_add(self.allocated_bytes.unwrap_or(0)));
    }
}

pub struct Session {
    /// Says which run an error is about.
    title: String,
    pass: Pass,
    child: Child,
    requests: Option<ChildStdin>,
    replies: ChildStdout,
    rig: Rig,
    totals: Totals,
    directory: TempDir,
}

impl Session {
    /// Starts the program, and waits until its ports are up.
    pub fn start(program: &Program, workload: Workload, pass: Pass) -> Result<Self> {
        let Workload { traffic, batch, queues } = workload;
        let directory = TempDir::with_prefix("ringway-bench-")?;
        let [there, back] = program.function.map_or([None, None], |function| {
            let script = (function.entry.script)();
            Flows::both_ways(script, function.flows, traffic == Shape::Tcp).map(Some)
        });
        let flows = [there, back].into_iter().chain(std::iter::repeat_with(|| None));
        let ports = (0..program.vfs.unwrap_or(2)).zip(flows);
        let streams =
            ports.map(|(port, flows)| Stream::new(traffic, port, flows, queues)).collect();
        let rig = Rig::new(directory.path(), program, streams, pass != Pass::Doorbells)?;
        let tool =
            if pass == Pass::Instructions { callgrind::tool(directory.path()) } else { vec![] };
        let mut command = program.command(directory.path(), &tool);
        command.args(&rig.ports);
        if queues > 1 {
            command.args(["--queues", &queues.to_string()]);
        }
        command.args(["--batch", &batch.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().with_context(|| {
            format!("cannot start {}; install or build it", command.get_program().display())
        })?;
        let mut session = Self {
            title: format!(
                "{} ({traffic} traffic, batch {batch}, queues {queues})",
                program.title()
            ),
            pass,
            requests: child.stdin.take(),
            replies: child.stdout.take().expect("it is piped"),
            child,
            rig,
            totals: Totals::default(),
            directory,
        };
        session.titled(|session| session.ask(0))?;
        Ok(session)
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn rounds(&mut self, count: usize, cache: Cache) -> Result<Totals> {
        let mut totals = Totals::default();
        for _ in 0..count {
            let counts = Vec::from_iter(self.rig.streams.iter_mut().map(Stream::round_size));
            totals.add(self.titled(|session| session.round(&counts, cache))?);
        }
        self.totals.add(totals);
        Ok(totals)
    }

    /// Takes one frame of each of a function's flows through `input`, and none through the other.
    pub fn lap(&mut self, input: usize) -> Result<()> {
        self.titled(|session| {
            for count in session.rig.streams[input].lap() {
                let mut counts = vec![0; session.rig.streams.len()];
                counts[input] = count;
                let totals = session.round(&counts, Cache::Hot)?;
                session.totals.add(totals);
            }
            session.rig.collect(Cache::Hot, false)
        })
    }

    /// Runs so many rounds, and gives each port's traffic.
    pub fn record(&mut self, rounds: usize) -> Result<Vec<Tape>> {
        self.rig.streams.iter_mut().for_each(|stream| stream.tape = Some(Tape::default()));
        self.rounds(rounds, Cache::Hot)?;
        Ok(self.rig.streams.iter_mut().filter_map(|stream| stream.tape.take()).collect())
    }

    /// A round whose frames `play` delivers while the program runs, until its reply is readable.
    pub fn free_round(
        &mut self,
        frames: u64,
        play: impl FnOnce(&mut Rig, BorrowedFd<'_>) -> Result<()>,
    ) -> Result<()> {
        self.titled(|session| {
            let before = session.rig.messages();
            session.request(frames as i64);
            play(&mut session.rig, session.replies.as_fd())?;
            session.reply()?;
            session.doorbells_since(before).map(drop)
        })
    }

    pub fn share_out(&mut self) -> Result<()> {
        self.titled(|session| session.rig.streams.iter_mut().try_for_each(Stream::share_out))
    }

    /// Rounds without frames, which cost the program only the protocol and its clock.
    pub fn empty_rounds(&mut self, count: usize) -> Result<()> {
        self.titled(|session| (0..count).try_for_each(|_| session.ask(0).map(drop)))
    }

    pub fn mark(&mut self) -> Result<()> {
        self.titled(|session| session.ask(MARK).map(drop))
    }

    /// Checks the frames that are still late, and ends the program. Gives the sums of all rounds.
    pub fn finish(&mut self) -> Result<Totals> {
        self.titled(|session| {
            session.rig.collect(Cache::Hot, false)?;
            let status = session.wait()?;
            ensure!(status.success(), "it ended with {status}");
            Ok(session.totals)
        })
    }

    fn round(&mut self, counts: &[usize], cache: Cache) -> Result<Totals> {
        self.rig.deliver(counts, cache)?;
        let frames: usize = counts.iter().sum();
        let before = self.rig.messages();
        let [nanoseconds, allocated_bytes] = self.ask(frames as i64)?;
        self.rig.collect(cache, true)?;
        let doorbells = self.doorbells_since(before)?;
        Ok(Totals {
            frames: frames as u64,
            nanoseconds: nanoseconds
                .try_into()
                .context("it says that a round took negative time")?,
            doorbells,
            allocated_bytes: allocated_bytes.try_into().ok(),
        })
    }

    /// Counts a round's tail writes, and fails on any message that does not belong in it.
    fn doorbells_since(&mut self, before: Messages) -> Result<u64> {
        let after = self.rig.messages();
        let (doorbells, others) =
            (after.tail_writes - before.tail_writes, after.others - before.others);
        ensure!(others == 0, "it made {others} register accesses or other requests in a round");
        ensure!(
            doorbells == 0 || self.pass == Pass::Doorbells,
            "it sent {doorbells} tail writes in a round; map the doorbell region"
        );
        Ok(doorbells)
    }

    fn ask(&mut self, request: i64) -> Result<[i64; 2]> {
        self.request(request);
        self.reply()
    }

    fn request(&mut self, request: i64) {
        if let Some(requests) = &mut self.requests {
            // A program that is gone shows as a missing reply.
            let _ = requests.write_all(&request.to_le_bytes());
        }
    }

    fn reply(&mut self) -> Result<[i64; 2]> {
        let mut reply = [[0; 8]; 2];
        let mut rest = reply.as_flattened_mut();
        while !rest.is_empty() {
            self.rig.serve_until(self.replies.as_fd())?;
            match self.replies.read(rest)? {
                0 => bail!("it ended early, with {}", self.wait()?),
                count => rest = &mut rest[count..],
            }
        }
        Ok(reply.map(i64::from_le_bytes))
    }

    /// Closes the program's input, and serves its cards until it has ended.
    fn wait(&mut self) -> Result<ExitStatus> {
        self.requests = None;
        let process = pidfd_open(Pid::from_child(&self.child), PidfdFlags::empty())?;
        self.rig.serve_until(process.as_fd())?;
        Ok(self.child.wait()?)
    }

    fn titled<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        work(self).with_context(|| self.title.clone())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Both do nothing if the program has been waited for.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
