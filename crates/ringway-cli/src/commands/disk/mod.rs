//! `ringway disk`: the supervisor's side.

mod driver;
mod label;
mod release;
mod report;

use std::time::{Duration, Instant};

use clap::Args;
use ringway::Result;
use ringway_linux::{
    host::{Host, PciAddress},
    ublk::{BlockDevice, Control},
};
use serde_json::{Value, json};

use crate::{
    console,
    machine::print,
    metrics::{Metrics, MetricsOption},
    notify::Service,
    options::wrong_usage,
    signals::is_interrupted,
    supervisor::{self, Event, HEARTBEAT, Supervisor},
    units,
};
use release::Release;

const EXAMPLES: &str = "\
Examples:
  sudo modprobe -a vfio-pci ublk_drv
  sudo ringway bind 03:00.0
  sudo ringway disk 03:00.0

It prints the block device's path. Ctrl-C removes the device, once it is no longer mounted.
If this command is killed, the device's requests wait: run it again, or with --remove.";

/// Serve a SATA disk as a block device, from a driver that is restarted if it crashes or hangs
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The AHCI controller, which `ringway bind` has taken from the kernel
    #[arg(value_name = "PCI")]
    address: String,

    /// The controller's port, if it has several disks
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..32))]
    port: Option<u8>,

    /// Stop after this long: 500ms, 3s, 2m, 1h
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    duration: Option<Duration>,

    /// Print the totals as one JSON object on standard output at the end
    #[arg(long)]
    json: bool,

    /// Only remove the block device that a killed command has left; its requests fail
    #[arg(long, conflicts_with_all = ["port", "duration", "json", "metrics"])]
    remove: bool,

    #[command(flatten)]
    supervision: supervisor::Options,

    #[command(flatten)]
    metrics: MetricsOption,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let (host, address) = (Host::new("/"), arguments.address.parse()?);
    if supervisor::is_driver() {
        return supervisor::serve(|lifeline, handover| {
            driver::drive(lifeline, address, arguments.port, &handover.setup)
        });
    }
    // The controller may be gone by now, and its block device not.
    if !arguments.remove && !host.device(address)?.is_sata() {
        let cause = format!("{address} is not a SATA controller");
        return Err(wrong_usage(cause, "choose one that `ringway devices` lists as that"));
    }
    host.ready_for_ublk()?;
    let control = Control::open()?;
    let mut command = Command { address, control, disk: None };
    if !arguments.remove {
        return command.serve(&arguments);
    }
    print(&match command.remove()? {
        Some(device) => format!("{} is removed\n", device.path().display()),
        None => format!("{address} has no block device\n"),
    })
}

struct Command {
    address: PciAddress,
    control: Control,
    /// What the first driver said of the disk, once it is served.
    disk: Option<Value>,
}

impl Command {
    fn serve(&mut self, arguments: &Arguments) -> Result<()> {
        // Reclaiming memory on behalf of these processes must not wait for the disk that they
        // serve. Drivers inherit this.
        let _ = rustix::process::configure_io_flusher_behavior(true);
        let metrics = arguments.metrics.serve()?;
        let is_inherited = self.device()?.is_some();
        let (mut supervisor, started) = (Supervisor::new(&arguments.supervision), Instant::now());
        let served = self.supervise(&mut supervisor, arguments, &metrics);
        let ended = served.and(supervisor.stop());

        // A mistake in the command that was to take a device over must not cost its users data.
        let removed = if self.disk.is_some() || !is_inherited {
            self.remove().map(drop)
        } else {
            self.warn()
        };
        if let Some(disk) = &self.disk {
            let report = report::totals(&supervisor, disk, started.elapsed());
            console::tell(&report::summary(&report));
            if arguments.json {
                print(&format!("{report}\n"))?;
            }
        }
        ended.and(removed)
    }

    fn supervise(
        &mut self,
        supervisor: &mut Supervisor,
        arguments: &Arguments,
        metrics: &Metrics,
    ) -> Result<()> {
        let mut in_service: Option<(Service, Release, Instant)> = None;
        let mut is_cache_suspect = false;
        loop {
            match supervisor.wait(HEARTBEAT)? {
                Event::Vacant => {
                    let is_restart = self.disk.is_some();
                    let setup =
                        json!({ "is_restart": is_restart, "is_cache_suspect": is_cache_suspect });
                    supervisor.start(&setup, &[])?;
                }
                Event::Beat => is_cache_suspect = *supervisor.state() == true,
                Event::Ready if self.disk.is_none() => {
                    let Some(device) = self.device()? else { return Ok(()) };
                    self.disk = Some(supervisor.state().clone());
                    // On a thread, since this one must stay free to restart the driver.
                    std::thread::spawn(move || device.shorten_time_out());
                    supervisor.status.note(&report::greeting(supervisor.state()));
                    if !arguments.json {
                        // No reason to take a device from its users: the note names it too.
                        let _ = print(&format!("{}\n", device.path().display()));
                    }
                    in_service = Some((Service::ready(), Release::of(&device), Instant::now()));
                }
                Event::Finished => return Ok(()),
                _ => {}
            }
            metrics.offer(|page| report::fill(page, supervisor, self.address));
            let Some((service, release, since)) = &mut in_service else {
                if is_interrupted() {
                    return Ok(());
                }
                continue;
            };
            service.is_alive();
            let is_over = arguments.duration.is_some_and(|time| since.elapsed() >= time);
            if (is_over || is_interrupted()) && release.is_done(&mut supervisor.status)? {
                return Ok(());
            }
        }
    }

    fn device(&mut self) -> Result<Option<BlockDevice>> {
        label::find(&mut self.control, self.address)
    }

    fn remove(&mut self) -> Result<Option<BlockDevice>> {
        let Some(device) = self.device()? else { return Ok(None) };
        self.control.remove(&device).map(|()| Some(device))
    }

    fn warn(&mut self) -> Result<()> {
        if let Some(device) = self.device()?.filter(BlockDevice::is_abandoned) {
            console::tell(&format!(
                "{} still waits for a driver; `ringway disk {} --remove` fails its requests\n",
                device.path().display(),
                self.address
            ));
        }
        Ok(())
    }
}
