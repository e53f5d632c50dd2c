//! All the processes that a command starts, however they fork and detach.

use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

/// How long killed processes may take to go.
const DYING_TIME: Duration = Duration::from_secs(10);

struct Census {
    families: usize,
    /// Children that this process had before, such as the reader in `> >(tee log)`.
    strangers: Vec<Pid>,
}

fn census() -> MutexGuard<'static, Census> {
    static CENSUS: Mutex<Census> = Mutex::new(Census { families: 0, strangers: Vec::new() });
    CENSUS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A process group and all below it. Dropping it kills them.
///
/// An orphan that has left its group is nobody's, and goes with the last family.
pub struct Family {
    group: Pid,
    /// Members as of the last look, who stay members when their parents die.
    members: Vec<Pid>,
}

impl Family {
    /// Starts a command that makes a process group of its own.
    pub fn found(command: &mut Command) -> io::Result<(Self, Child)> {
        let mut census = census();
        if census.families == 0 {
            // Orphans then come to this process, and stay within reach.
            process::set_child_subreaper(Some(process::getpid()))?;
            census.strangers = below(|_| true).iter().map(|entry| entry.pid).collect();
        }
        let child = command.spawn()?;
        census.families += 1;
        let group = Pid::from_child(&child);
        Ok((Self { group, members: vec![group] }, child))
    }

    pub fn living(&self) -> Vec<Pid> {
        self.entries().iter().map(|entry| entry.pid).collect()
    }

    fn entries(&self) -> Vec<Entry> {
        below(|child| child.group == self.group || self.members.contains(&child.pid))
    }

    /// Signals each member once, and gives them.
    pub fn signal(&mut self, signal: Signal) -> Vec<Pid> {
        let all = self.entries();
        // A signal to the group also reaches a child that is being forked. A process that has
        // ended meanwhile makes these fail, which is as good.
        if all.iter().any(|entry| entry.group == self.group) {
            let _ = process::kill_process_group(self.group, signal);
        }
        for entry in all.iter().filter(|entry| entry.group != self.group) {
            let _ = process::kill_process(entry.pid, signal);
        }
        self.members = all.iter().map(|entry| entry.pid).collect();
        self.members.clone()
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        let deadline = Instant::now() + DYING_TIME;
        let mut census = census();
        census.families -= 1;
        while Instant::now() < deadline {
            if census.families == 0 {
                let ours = below(|child| !census.strangers.contains(&child.pid));
                self.members = ours.iter().map(|entry| entry.pid).collect();
            }
            if self.signal(Signal::KILL).is_empty() {
                return;
            }
            thread::sleep(Duration::from_millis(2));
            self.members.retain(|&pid| reap(pid).is_none());
        }
    }
}

/// The status of a child of this process, if it has ended.
pub fn reap(pid: Pid) -> Option<WaitStatus> {
    process::waitpid(Some(pid), WaitOptions::NOHANG).ok().flatten().map(|(_, status)| status)
}

struct Entry {
    pid: Pid,
    parent: Pid,
    group: Pid,
}

impl Entry {
    fn read(folder: fs::DirEntry) -> Option<Self> {
        let number = |text: &str| Pid::from_raw(text.parse().ok().filter(|&pid| pid > 0)?);
        let pid = number(folder.file_name().to_str()?)?;
        let stat = fs::read(folder.path().join("stat")).ok()?;
        // The name in brackets may hold anything. The state, the parent and the group follow it.
        let rest = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let mut fields = rest.split_whitespace().skip(1);
        Some(Self { pid, parent: number(fields.next()?)?, group: number(fields.next()?)? })
    }
}

/// The children of this process that are `chosen`, and all below them.
fn below(chosen: impl Fn(&Entry) -> bool) -> Vec<Entry> {
    let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
    let (mut rest, own): (Vec<_>, _) =
        (folders.filter_map(Entry::read).collect(), process::getpid());
    let mut found: Vec<_> = rest.extract_if(.., |it| it.parent == own && chosen(it)).collect();
    let mut visited = 0;
    while let Some(&Entry { pid, .. }) = found.get(visited) {
        found.extend(rest.extract_if(.., |it| it.parent == pid));
        visited += 1;
    }
    found
}
