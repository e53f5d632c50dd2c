//! Inspection, checks and binding, on made-up machines.

mod machine;

use machine::{Machine, PORTS};
use ringway_core::{Error, ErrorKind, Platform, Result, Space, Width, error};
use ringway_linux::host::{Check, Host, PciAddress, Status, UserDriver};
use ringway_linux::{AddressSpace, PciBus};
use std::os::unix::fs::PermissionsExt;
use std::{fs, sync::Arc};

const OTHER: &str = "0000:04:00.0";

fn at(address: &str) -> PciAddress {
    address.parse().unwrap()
}

fn host(machine: &Machine) -> Host {
    Host::new(machine.root())
}

fn open(machine: &Machine, address: &str, space: Arc<AddressSpace>) -> Result<Arc<dyn Platform>> {
    PciBus::new(host(machine), space).open(at(address), |_| Ok(()))
}

fn vfio_refusal(machine: &Machine, address: &str) -> Error {
    open(machine, address, AddressSpace::new()).err().unwrap()
}

#[track_caller]
fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} are not all in: {text}");
}

/// Binding must fail for the reason given, having changed nothing.
#[track_caller]
fn assert_vital(machine: &Machine, address: &str, reason: &str) {
    let refusal = host(machine).bind(at(address), UserDriver::Vfio, false).unwrap_err();
    assert_says(refusal, &[address, reason, "--force"]);
    assert_eq!(machine.get(&format!("sys/bus/pci/devices/{address}/driver_override")), "(null)\n");
    assert_eq!(machine.get(&format!("sys/bus/pci/devices/{address}/driver/unbind")), "");
}

#[test]
fn addresses_have_one_spelling_and_cannot_name_other_paths() {
    assert_eq!(at("3:0A.1").to_string(), "0000:03:0a.1");
    assert_eq!(at("10000:e1:00.0").to_string(), "10000:e1:00.0");
    for wrong in
        ["", "03:00", "03:20.0", "03:00.8", "100:00.0", "+3:00.0", "../0:03:00.0", "0:0:0:0.0"]
    {
        assert!(wrong.parse::<PciAddress>().is_err(), "{wrong}");
    }
}

#[test]
fn network_and_sata_controllers_are_listed_with_what_the_kernel_knows() {
    let machine = Machine::new();
    machine.add_device("0000:00:1d.0", [0x8086, 0x2934, 0x0C_0300], Some(2), "uhci_hcd");
    machine.add_device("0000:00:1f.2", [0x8086, 0x2922, 0x01_0601], Some(3), "ahci");
    machine.add_device(OTHER, [0x1AF4, 0x154D, 0x02_0000], None, "virtio-pci");
    machine.put("usr/share/misc/pci.ids", "1af4  Red Hat\n8086  Intel\n# note\n\t154d  X520\n");
    let host = host(&machine);
    let [sata, first, _, other] = &host.controllers()[..] else { panic!("not four devices") };
    assert!(sata.is_sata() && !first.is_sata());
    assert_eq!((first.address, first.vendor_id, first.device_id), (at(PORTS[0]), 0x8086, 0x154D));
    assert_eq!(
        (first.driver.as_deref(), first.iommu_group, first.numa_node),
        (Some("ixgbe"), Some(14), Some(1))
    );
    assert_eq!(
        (host.interfaces(first), host.product_name(first)),
        (vec!["eth0".into()], Some("X520".into()))
    );
    assert_eq!((other.iommu_group, other.numa_node, host.product_name(other)), (None, None, None));
}

#[test]
fn opening_says_what_is_missing_and_changes_nothing() {
    let machine = Machine::new();
    machine.add_device(OTHER, [0x8086, 0x10FB, 0x02_0000], None, "ixgbe");
    assert_says(vfio_refusal(&machine, "09:00.0"), &["no PCI device 0000:09:00.0"]);
    assert_says(
        vfio_refusal(&machine, OTHER),
        &["not behind an IOMMU", "intel_iommu=on", "--sysfs"],
    );
    assert_says(
        vfio_refusal(&machine, PORTS[0]),
        &["bound to ixgbe", "sudo ringway bind 0000:03:00.0"],
    );
    assert_eq!(machine.get("sys/bus/pci/drivers/ixgbe/unbind"), "");

    let bus = PciBus::new(host(&machine), AddressSpace::new());
    let unknown = bus.open(at(PORTS[0]), |_| Err(error(ErrorKind::Unsupported, "unknown", "")));
    assert_eq!(unknown.err().unwrap().kind(), ErrorKind::Unsupported);
}

#[test]
fn a_kernel_driver_elsewhere_in_the_group_is_named() {
    let machine = Machine::new();
    machine.set_driver(PORTS[0], "vfio-pci");
    machine.add_device("0000:00:01.0", [0x8086, 0x1901, 0x06_0400], Some(14), "pcieport");
    machine.add_device(OTHER, [0x144D, 0xA808, 0x01_0802], Some(14), "nvme");
    let refusal = vfio_refusal(&machine, PORTS[0]);
    assert_says(&refusal, &["group 14", "0000:04:00.0 (driver nvme)", "ringway bind 0000:04:00.0"]);
    assert!(!refusal.reason().contains("pcieport"));

    // Now every check passes, and what fails is the first request to the made-up group file.
    machine.set_driver(OTHER, "vfio-pci");
    assert_says(vfio_refusal(&machine, PORTS[0]), &["ask VFIO about the group"]);
}

#[test]
fn a_group_that_belongs_to_someone_else_is_explained() {
    let machine = Machine::new();
    machine.set_driver(PORTS[0], "vfio-pci");
    for (path, mode) in [("", 0o755), ("dev/vfio/vfio", 0o666), ("dev/vfio/14", 0)] {
        fs::set_permissions(machine.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }
    std::thread::scope(|scope| {
        scope.spawn(|| {
            // Root may open anything, so this one thread stops being root. Others need not.
            let nobody = rustix::thread::Uid::from_raw(65534);
            let _ = rustix::thread::set_thread_res_uid(nobody, nobody, nobody);
            let expected = ["dev/vfio/14", "Permission denied", "bind 0000:03:00.0 --user"];
            assert_says(vfio_refusal(&machine, PORTS[0]), &expected);
        });
    });
}

#[test]
fn the_machines_checks_follow_its_state() {
    let machine = Machine::new();
    let check = |driver, name| -> Check {
        host(&machine).check_machine(driver).into_iter().find(|check| check.name == name).unwrap()
    };
    machine.limit_locked_memory("4194304");
    let locked = check(UserDriver::Vfio, "locked-memory");
    assert_says(locked.detail, &["67108864", "4194304"]);
    assert_says(locked.fix.unwrap(), &["prlimit"]);
    assert_eq!(check(UserDriver::Vfio, "huge-pages").status, Status::Warning);
    assert_eq!(check(UserDriver::Uio, "huge-pages").status, Status::Failed);
    assert_eq!(check(UserDriver::Uio, "root").status, Status::Failed);

    machine.put("proc/self/status", "CapEff:\t000001ffffffffff\n");
    machine.put("sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages", "64\n");
    for driver in [UserDriver::Vfio, UserDriver::Uio] {
        assert!(
            host(&machine).check_machine(driver).iter().all(|check| check.status == Status::Ok)
        );
    }

    fs::remove_dir_all(machine.path("sys/kernel/iommu_groups")).unwrap();
    fs::remove_dir_all(machine.path("sys/bus/pci/drivers/vfio-pci")).unwrap();
    assert_says(check(UserDriver::Vfio, "iommu").fix.unwrap(), &["intel_iommu=on"]);
    assert_eq!(check(UserDriver::Vfio, "module").fix.unwrap(), "sudo modprobe vfio-pci");
}

#[test]
fn a_card_moves_to_each_driver_and_back() {
    let machine = Machine::new();
    let (host, port) = (host(&machine), at(PORTS[0]));
    for driver in [UserDriver::Vfio, UserDriver::Uio] {
        machine.with_kernel(|| host.bind(port, driver, false)).unwrap();
        assert_eq!(host.device(port).unwrap().driver.as_deref(), Some(driver.name()));
    }
    assert_eq!(machine.with_kernel(|| host.unbind(port)).unwrap().as_deref(), Some("ixgbe"));

    // A card that has its own driver keeps it.
    assert_eq!(host.unbind(at(PORTS[1])).unwrap().as_deref(), Some("ixgbe"));
    assert_eq!(machine.get("sys/bus/pci/drivers/ixgbe/unbind"), "");
}

#[test]
fn a_failed_binding_is_undone() {
    let machine = Machine::new();
    let refusal = host(&machine).bind(at(PORTS[0]), UserDriver::Vfio, false).unwrap_err();
    assert_says(refusal, &["vfio-pci did not take"]);
    assert_eq!(machine.get("sys/bus/pci/devices/0000:03:00.0/driver_override"), "\n");
}

#[test]
fn a_card_is_not_taken_from_a_running_process() {
    let machine = Machine::new();
    machine.set_driver(PORTS[0], "vfio-pci");
    machine.put("proc/4242/comm", "testpmd\n");
    machine.link("proc/4242/fd/7", "dev/vfio/14");
    assert_says(host(&machine).unbind(at(PORTS[0])).unwrap_err(), &["4242", "testpmd"]);
    assert_eq!(machine.get("sys/bus/pci/drivers/vfio-pci/unbind"), "");
}

#[test]
fn the_card_with_the_default_route_is_bound_only_by_force() {
    let machine = Machine::new();
    machine.route_by_default_through("eth0");
    assert_vital(&machine, PORTS[0], "IPv4 default route");
    machine.with_kernel(|| host(&machine).bind(at(PORTS[1]), UserDriver::Vfio, false)).unwrap();
    machine.with_kernel(|| host(&machine).bind(at(PORTS[0]), UserDriver::Vfio, true)).unwrap();
}

#[test]
fn a_default_route_is_followed_through_a_vlan_a_bridge_and_a_bond() {
    let machine = Machine::new();
    for (upper, lower) in [("bond0", "eth1"), ("br0", "bond0"), ("br0.7", "br0")] {
        machine.add_node("net", &format!("virtual/net/{upper}"));
        machine.link(
            &format!("sys/class/net/{upper}/lower_{lower}"),
            &format!("sys/class/net/{lower}"),
        );
    }
    let route = |length, interface| {
        let any = "0".repeat(32);
        format!("{any} {length} {any} 00 {any} 00000400 00000001 00000000 00000003 {interface}\n")
    };
    machine.put("proc/net/ipv6_route", route("40", "eth0") + &route("00", "br0.7"));
    assert_vital(&machine, PORTS[1], "IPv6 default route (through br0.7)");
    assert_eq!(host(&machine).vital_use(&host(&machine).device(at(PORTS[0])).unwrap()), None);

    fs::remove_file(machine.path("proc/net/route")).unwrap();
    assert_vital(&machine, PORTS[0], "cannot be read");
}

#[test]
fn a_mounted_disk_is_found_under_lvm_and_behind_an_nvme_subsystem() {
    let machine = Machine::new();
    machine.add_device(OTHER, [0x144D, 0xA808, 0x01_0802], Some(20), "nvme");
    let (controller, subsystem) =
        (format!("pci0000:00/{OTHER}/nvme/nvme0"), "virtual/nvme-subsystem/0");
    machine.add_node("nvme", &controller);
    machine.add_node("block", &format!("{subsystem}/nvme0n1/nvme0n1p2"));
    machine.link(&format!("sys/devices/{subsystem}/nvme0"), &format!("sys/devices/{controller}"));
    machine.link(
        &format!("sys/devices/{subsystem}/nvme0n1/device"),
        &format!("sys/devices/{subsystem}"),
    );
    machine.put("sys/class/block/nvme0n1p2/partition", "2\n");
    machine.add_node("block", "virtual/block/dm-0");
    machine.link("sys/class/block/dm-0/slaves/nvme0n1p2", "sys/class/block/nvme0n1p2");
    machine.link("sys/dev/block/254:0", "sys/class/block/dm-0");
    assert_eq!(host(&machine).vital_use(&host(&machine).device(at(OTHER)).unwrap()), None);

    machine.put("proc/swaps", "Filename Type Size\n/dev/nvme0n1p2 partition 1024\n");
    assert_vital(&machine, OTHER, "swap space /dev/nvme0n1p2");
    machine.put("proc/self/mountinfo", "29 1 254:0 / /srv rw shared:1 - ext4 /dev/root rw\n");
    assert_vital(&machine, OTHER, "mounted on /srv");
    machine.put("proc/self/mountinfo", "29 1 0:33 / /home rw - btrfs /dev/nvme0n1p2 rw\n");
    assert_vital(&machine, OTHER, "mounted on /home");
}

#[test]
fn sysfs_mode_reaches_registers_by_width_and_admits_one_user() {
    let machine = Machine::new();
    let open = |address| open(&machine, address, AddressSpace::physical().unwrap());
    let file = |name: &str| format!("sys/bus/pci/devices/{OTHER}/{name}");
    machine.add_device(OTHER, [0x8086, 0x10FB, 0x02_0000], None, "uio_pci_generic");
    assert_says(open(OTHER).err().unwrap(), &["root", "sudo"]);
    machine.put("proc/self/status", "CapEff:\t000001ffffffffff\n");
    assert_says(open(PORTS[0]).err().unwrap(), &["IOMMU translates"]);

    machine.put(&file("uio/uio3/name"), "");
    machine.put("dev/uio3", "");
    machine.put(&file("config"), [0x86, 0x80, 0xFB, 0x10]);
    machine.put(
        &file("resource"),
        "0xfe000010 0xfe00001f 0x40200\n0x0 0x0 0x0\n0xc000 0xc003 0x40101\n",
    );
    machine.put(&file("resource0"), [b'.'; 32]);
    machine.put(&file("resource2"), "....");
    let card = open(OTHER).unwrap();
    assert_says(open(OTHER).err().unwrap(), &["already in use"]);

    assert_eq!(card.read(Space::Config, 2, Width::U16).unwrap(), 0x10FB);
    for (offset, width) in [(0, Width::U8), (4, Width::U16), (8, Width::U32)] {
        card.write(Space::Bar(0), offset, width, u32::from_le_bytes(*b"abcd")).unwrap();
    }
    card.write(Space::Bar(2), 2, Width::U8, b'p'.into()).unwrap();
    assert_eq!(machine.get(&file("resource0")), "................a...ab..abcd....");
    assert_eq!(machine.get(&file("resource2")), "..p.");
    assert_eq!(card.read(Space::Bar(0), 10, Width::U16).unwrap().to_le_bytes(), *b"cd\0\0");
    for (bar, offset) in [(0, 16), (0, 2), (1, 0), (2, 4), (9, 0)] {
        assert!(card.read(Space::Bar(bar), offset, Width::U32).is_err());
        assert!(card.map_doorbell(bar, offset).is_none());
    }
    assert!(card.map_doorbell(0, 12).is_some() && card.map_doorbell(2, 0).is_none());

    drop(card);
    open(OTHER).unwrap();
}
