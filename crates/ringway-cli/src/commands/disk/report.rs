//! What is counted, and how it is shown. The fields' and metrics' names are a promise.

use std::time::Duration;

use ringway_drivers::ahci::{Disk, Request};
use ringway_linux::{host::PciAddress, ublk::BlockDevice};
use serde_json::{Value, json};

use crate::{metrics::Page, supervisor::Supervisor};

/// Each counter's field, its metric and that one's help.
const COUNTERS: [(&str, &str, &str); 7] = [
    ("reads", "disk_reads", "Reads that succeeded."),
    ("read_bytes", "disk_read_bytes", "Their bytes."),
    ("writes", "disk_writes", "Writes that succeeded."),
    ("written_bytes", "disk_written_bytes", "Their bytes."),
    ("flushes", "disk_flushes", "Flushes that succeeded."),
    ("errors", "disk_errors", "Requests that ended with an I/O error."),
    ("faults", "disk_faults", "Errors and time-outs of the disk or its link."),
];

#[derive(Clone, Copy, Default)]
pub struct Counters {
    reads: u64,
    read_bytes: u64,
    writes: u64,
    written_bytes: u64,
    flushes: u64,
    pub errors: u64,
    pub faults: u64,
}

impl Counters {
    pub fn count_success(&mut self, request: Request) {
        match request {
            Request::Read { bytes, .. } => {
                self.reads += 1;
                self.read_bytes += u64::from(bytes);
            }
            Request::Write { bytes, .. } => {
                self.writes += 1;
                self.written_bytes += u64::from(bytes);
            }
            Request::Flush => self.flushes += 1,
        }
    }

    pub fn to_json(self) -> Value {
        let Self { reads, read_bytes, writes, written_bytes, flushes, errors, faults } = self;
        let values = [reads, read_bytes, writes, written_bytes, flushes, errors, faults];
        COUNTERS.iter().zip(values).map(|((field, ..), value)| (*field, value)).collect()
    }
}

/// What a driver says of itself.
pub fn state(device: &BlockDevice, disk: &Disk<'_>) -> Value {
    let identity = disk.identity();
    json!({
        "device": device.path().display().to_string(),
        "port": disk.port(),
        "model": identity.model,
        "serial": identity.serial,
        "bytes": identity.bytes(),
    })
}

pub fn greeting(state: &Value) -> String {
    let [device, model, serial] = ["device", "model", "serial"].map(|it| text(&state[it]));
    let (bytes, port) = (&state["bytes"], &state["port"]);
    format!("{device} is {model} (serial {serial}, {bytes} bytes) on port {port}")
}

/// The object that `--json` prints.
pub fn totals(supervisor: &Supervisor, disk: &Value, elapsed: Duration) -> Value {
    let (mut report, totals) = (disk.clone(), supervisor.totals());
    report["seconds"] = elapsed.as_secs_f64().into();
    for (field, ..) in COUNTERS {
        report[field] = totals[field].as_u64().unwrap_or(0).into();
    }
    report["restarts"] = supervisor.restarts().into();
    report
}

pub fn summary(report: &Value) -> String {
    let fields = COUNTERS.iter().map(|(field, ..)| *field).chain(["restarts"]);
    let counts = fields.map(|field| format!("{} {}", report[field], field.replace('_', " ")));
    format!("{}: {}\n", text(&report["device"]), counts.collect::<Vec<_>>().join(", "))
}

pub fn fill(page: &mut Page, supervisor: &Supervisor, address: PciAddress) {
    let (totals, labels) = (supervisor.totals(), [("name", &*address.to_string())]);
    for (field, metric, help) in COUNTERS {
        page.counter(metric, help, &labels, totals[field].as_u64().unwrap_or(0));
    }
    page.counter(
        "restarts",
        "Drivers that came up in place of another.",
        &[],
        supervisor.restarts(),
    );
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
