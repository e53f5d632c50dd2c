use crate::harness::Folder;

#[test]
fn wrong_usage_is_status_2_and_names_the_mistake() {
    let folder = Folder::new();
    for (line, words) in [
        ("", "Usage"),
        ("froward sim sim", "forward"),
        ("forward sim", "pairs"),
        ("forward sim sim sim", "pairs"),
        ("forward sim eth0", "eth0"),
        ("forward sim sim:speed=3", "speed"),
        ("forward sim sim:mac=3", "mac=3"),
        ("forward sim sim --batch 0", "--batch"),
        ("forward sim sim --batch 257", "257"),
        ("forward sim sim --ring-size 100", "100"),
        ("forward sim sim --ring-size 18446744073709551615", "18446744073709551615"),
        ("forward sim sim --mtu 9001", "9001"),
        ("forward sim sim --engine warp", "pool"),
        ("forward sim sim --duration soon", "3s"),
        ("forward sim sim --count=-1", "-1"),
        ("forward sim sim --rate 1mpps", "--rate"),
        ("generate sim --rate 5", "1mpps"),
        ("generate sim --size 59", "60"),
        ("generate sim --size 1515", "--mtu 1501"),
        ("generate sim --size 9015 --mtu 9000", "9014"),
        ("generate sim --flows 0", "--flows"),
        ("generate sim --read a --size 100", "--size"),
        ("measure sim sim --loss 0.1", "0.1%"),
        ("measure sim sim --size 60,1515", "--mtu 1501"),
        ("measure sim sim --rate 0.5pps", "one frame"),
        ("measure sim sim --ip 192.0.2.1", "two"),
        ("measure sim sim --count 5", "--trial"),
        ("measure sim sim --interrupts", "poll"),
        ("disk sda", "not a PCI address"),
        ("disk sda --port 32", "--port"),
        ("disk sda --remove --json", "--remove"),
        ("capture sim", "--write"),
        ("capture sim --write - --json", "standard output"),
        ("capture sim --write stdout --json", "standard output"),
        ("generate sim:tx=/dev/stdout --json", "standard output"),
        ("forward sim sim:tx=- --json", "standard output"),
    ] {
        assert!(folder.run(line, 2).says(words).stdout.is_empty(), "{line}");
    }
    folder.run(&format!("forward {}", "sim ".repeat(66)), 2).says("64");
}

#[test]
fn every_example_in_the_help_runs() {
    let folder = Folder::with_input(&crate::harness::frames(10));
    for command in ["", "forward", "generate", "capture", "bridge", "police", "firewall", "nat"] {
        let help = String::from_utf8(folder.run(&format!("{command} --help"), 0).stdout).unwrap();
        let (_, examples) = help.split_once("Examples:").unwrap();
        let lines = examples.lines().filter_map(|line| line.trim().strip_prefix("ringway "));
        let lines: Vec<_> = lines.map(|line| line.split('|').next().unwrap()).collect();
        assert!(!lines.is_empty(), "{help}");
        for line in lines {
            // Nothing here may touch a device of the machine that runs the tests.
            assert!(line.split_whitespace().nth(1).unwrap().starts_with("sim"), "{line}");
            let limit = if line.contains("--count") { "" } else { "--count 10" };
            folder.run(&format!("{line} {limit}"), 0);
        }
    }
}

#[test]
fn the_manual_lists_every_flag_and_drop_cause() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/command-line.md");
    let (folder, manual) = (Folder::new(), std::fs::read_to_string(manual).unwrap());
    for command in "forward generate capture measure bridge police firewall nat".split(' ') {
        let help = String::from_utf8(folder.run(&format!("{command} -h"), 0).stdout).unwrap();
        let words = help.split(|c: char| !c.is_ascii_alphabetic() && c != '-');
        for flag in words.filter(|word| word.starts_with("--")) {
            assert!(manual.contains(flag), "{flag}");
        }
    }
    for cause in ringway_core::CAUSES {
        assert!(manual.contains(&format!("| `{cause}` |")), "{cause}");
    }
}
