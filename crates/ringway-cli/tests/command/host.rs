//! `devices`, `doctor`, `bind` and `unbind`, on made-up machines only.

#[path = "../../../ringway-linux/tests/machine/mod.rs"]
pub mod machine;

use std::os::unix::fs::MetadataExt;

use machine::{Machine, PORTS};
use serde_json::json;

use crate::harness::{Folder, Outcome};

#[track_caller]
fn run(machine: &Machine, line: &str, status: i32) -> Outcome {
    Folder::new()
        .start_with(line, |command| command.env("RINGWAY_ROOT", machine.root()))
        .ends_with(status)
}

fn printed(outcome: Outcome) -> String {
    String::from_utf8(outcome.stdout).unwrap()
}

#[test]
fn devices_lists_each_card_and_whether_it_is_supported() {
    let machine = Machine::new();
    machine.add_device("0000:05:00.0", [0x10EC, 0x8168, 0x02_0000], None, "r8169");
    machine.route_by_default_through("eth1");
    let listed = run(&machine, "devices --json", 0).json()["devices"].take();
    let first = json!({
        "address": PORTS[0], "id": "8086:154d", "name": ringway_drivers::lookup(0x8086, 0x154D).unwrap().name,
        "driver": "ixgbe", "interfaces": ["eth0"], "iommu_group": 14, "numa_node": 1,
        "supported": true, "untested": false, "in_use": null,
    });
    assert_eq!((&listed[0], &listed[2]["supported"]), (&first, &json!(false)));

    let table = printed(run(&machine, "devices", 0));
    assert!(
        table.contains("0000:05:00.0  10ec:8168  r8169   -           -      -     no         -\n"),
        "{table}"
    );
    assert!(table.ends_with("0000:03:00.1 carries the IPv4 default route (through eth1).\n"));
}

#[test]
fn following_the_doctors_fixes_makes_a_card_ready_and_unbind_gives_it_back() {
    let machine = Machine::new();
    let advice = printed(run(&machine, "doctor 03:00.0", 1));
    assert!(
        advice.contains("fix: sudo prlimit")
            && advice.contains("fix: sudo ringway bind 0000:03:00.0 --user")
    );
    assert!(printed(run(&machine, "doctor", 1)).contains("no supported card is bound"));

    machine.limit_locked_memory("unlimited");
    // Only root can give a file away.
    let own = rustix::process::geteuid();
    let (user, id) = if own.is_root() {
        ("net".to_owned(), 1234)
    } else {
        (own.as_raw().to_string(), own.as_raw())
    };
    machine.with_kernel(|| run(&machine, &format!("bind 03:00.0 --user {user}"), 0));
    assert_eq!(machine.path("dev/vfio/14").metadata().unwrap().uid(), id);

    let report = run(&machine, "doctor --json", 0).json();
    let checks = report["checks"].as_array().unwrap();
    let unwell: Vec<_> =
        checks.iter().filter(|check| check["status"] != "ok").map(|check| &check["name"]).collect();
    assert_eq!((&report["ready"], unwell), (&json!(true), vec![&json!("huge-pages")]));
    assert_eq!(checks.last().unwrap()["device"], PORTS[0]);

    let back = machine.with_kernel(|| run(&machine, "unbind 03:00.0", 0));
    assert_eq!(printed(back), "0000:03:00.0 is bound to ixgbe\n");
}

#[test]
fn a_sata_controller_is_listed_with_its_disks_and_the_doctor_asks_for_ublk() {
    let machine = Machine::new();
    machine.add_device("0000:05:00.0", [0x1B21, 0x0612, 0x01_0601], Some(20), "ahci");
    machine.add_node("block", "pci0000:00/0000:05:00.0/ata1/block/sda");
    machine.add_node("block", "pci0000:00/0000:05:00.0/ata1/block/sda/sda1");
    machine.put("sys/class/block/sda1/partition", "1");
    let listed = run(&machine, "devices --json", 0).json()["devices"][2].take();
    let found = ["name", "interfaces", "supported"].map(|field| listed[field].clone());
    assert_eq!(found, [json!("AHCI controller"), json!(["sda"]), json!(true)]);

    let advice = |line| printed(run(&machine, line, 1));
    assert!(advice("doctor 05:00.0").contains("fix: sudo modprobe ublk_drv"));
    assert!(advice("doctor 05:00.0 --sysfs").contains("a disk needs interrupts"));
    assert!(!advice("doctor 03:00.0").contains("ublk"));
}

#[test]
fn bind_refuses_before_it_changes_anything() {
    let machine = Machine::new();
    machine.route_by_default_through("eth0");
    run(&machine, "bind 03:00.0", 1).says("default route").says("--force");
    run(&machine, "bind 03:00.1 --user nobody-here", 1).says("no user \"nobody-here\"");
    run(&machine, "bind 09:00.0", 1).says("no PCI device 0000:09:00.0");
    run(&machine, "bind eth1", 2).says("not a PCI address");
    assert_eq!(machine.get("sys/bus/pci/drivers/ixgbe/unbind"), "");

    let forced = machine.with_kernel(|| run(&machine, "bind 03:00.0 --force --sysfs", 0));
    assert_eq!(printed(forced), "0000:03:00.0 is bound to uio_pci_generic\n");
    assert!(printed(run(&machine, "doctor --sysfs", 1)).contains("an IOMMU translates"));
}
