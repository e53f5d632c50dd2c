use clap::Args;
use ringway::{ErrorKind, Result};
use ringway_core::error;
use ringway_linux::host::{Check, Device, Host, PciAddress, Status, UserDriver};
use serde_json::json;

use crate::machine::{Mode, host, known, print};

const EXAMPLES: &str = "\
Examples:
  ringway doctor
  ringway doctor 03:00.0

Run it as the user who will open the ports. It changes nothing.";

/// Check what the machine needs to drive a card, and print the command that mends each lack
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The card to check; without it, every supported card that is already bound
    #[arg(value_name = "PCI")]
    address: Option<String>,

    #[command(flatten)]
    mode: Mode,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// A check, and the card that it is about unless that is the whole machine.
type Finding = (Option<PciAddress>, Check);

pub fn run(Arguments { address, mode, json }: Arguments) -> Result<()> {
    let (host, driver) = (host(), mode.driver());
    let mut findings: Vec<Finding> =
        host.check_machine(driver).into_iter().map(|check| (None, check)).collect();
    let cards = match address {
        Some(address) => vec![host.device(address.parse()?)?],
        None => bound_cards(&host, driver).unwrap_or_else(|lack| {
            findings.push((None, Check::new("cards", Err(lack))));
            Vec::new()
        }),
    };
    for card in cards {
        let checks = [Check::new("supported", supported(&card))].into_iter();
        let for_disks = if card.is_sata() { host.check_disk(driver) } else { Vec::new() };
        let checks = checks.chain(host.check_device(&card, driver)).chain(for_disks);
        findings.extend(checks.map(|check| (Some(card.address), check)));
    }

    let failed = findings.iter().filter(|(_, check)| check.status == Status::Failed).count();
    print(&if json { to_json(&findings, failed == 0) } else { to_text(&findings) })?;
    if failed > 0 {
        let cause = format!("{failed} of {} checks failed", findings.len());
        return Err(error(
            ErrorKind::Host,
            cause,
            "follow their fixes from the top, and check again",
        ));
    }
    Ok(())
}

/// A card that is still with the kernel may be meant to stay there, so it is no fault.
fn bound_cards(host: &Host, driver: UserDriver) -> Result<Vec<Device>> {
    let cards = host.controllers().into_iter().filter(|card| supported(card).is_ok());
    let (bound, others): (Vec<_>, Vec<_>) = cards.partition(|card| driver.has(card));
    if !bound.is_empty() {
        return Ok(bound);
    }
    Err(if others.is_empty() {
        error(ErrorKind::Host, "there is no supported card", "use the port `sim`, which needs none")
    } else {
        let fix = format!("pick one from `ringway devices`, then: {}", driver.bind_command("PCI"));
        error(ErrorKind::Host, format!("no supported card is bound to {}", driver.name()), fix)
    })
}

fn supported(card: &Device) -> Result<String> {
    let Device { address, vendor_id, device_id, .. } = *card;
    let known = known(card).ok_or_else(|| {
        let cause = format!("no driver knows {address}, a {vendor_id:04x}:{device_id:04x}");
        error(ErrorKind::Unsupported, cause, "choose one that `ringway devices` lists as supported")
    })?;
    let caveat = if known.needs_opt_in { ", which needs --allow-untested" } else { "" };
    let article = if known.name.starts_with(['A', 'I']) { "an" } else { "a" };
    Ok(format!("{address} is {article} {}{caveat}", known.name))
}

fn word(status: Status) -> &'static str {
    match status {
        Status::Ok => "ok",
        Status::Warning => "warning",
        Status::Failed => "failed",
    }
}

fn to_text(findings: &[Finding]) -> String {
    let lines = findings.iter().map(|(_, Check { name, status, detail, fix })| {
        let fix = fix.as_ref().map(|fix| format!("{:24}fix: {fix}\n", "")).unwrap_or_default();
        format!("{:9}{name:15}{detail}\n{fix}", word(*status))
    });
    lines.collect()
}

fn to_json(findings: &[Finding], is_ready: bool) -> String {
    let checks = findings.iter().map(|(address, Check { name, status, detail, fix })| {
        let device = address.map(|address| address.to_string());
        json!({ "name": name, "device": device, "status": word(*status), "detail": detail, "fix": fix })
    });
    format!("{}\n", json!({ "ready": is_ready, "checks": checks.collect::<Vec<_>>() }))
}
