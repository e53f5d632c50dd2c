//! The flags and JSON fields that scripts rely on, held equal to `api/command.txt`.

use std::{collections::BTreeSet, fs};

use serde_json::Value;

use crate::{harness::Folder, host::machine::Machine};

const LISTING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../api/command.txt");

/// Between them they print every field, but for those of `attach` and `disk`, which need a kernel.
const RUNS: [(&str, i32); 5] = [
    ("forward --json sim:gen sim --count 1", 0),
    ("measure --json sim:cable=x sim:cable=x --size 60 --rate 1pps --trial 1s --settle 100ms", 0),
    ("conform --json --only start-up -- false", 1),
    ("devices --json", 0),
    ("doctor --json 03:00.0", 1),
];

fn help(folder: &Folder, command: &str) -> String {
    String::from_utf8(folder.run(&format!("{command} -h"), 0).stdout).unwrap()
}

/// The usage line, and each flag with its value and default.
fn flags(help: &str) -> Vec<String> {
    let usage = help.lines().find_map(|line| line.strip_prefix("Usage: ")).unwrap();
    let flag = |entry: &str| {
        let name = entry.lines().next()?.split("  ").next()?;
        let default = entry.split("\n\n").next()?.split_once("[default: ");
        let default = default.and_then(|(_, rest)| rest.split(']').next());
        Some(format!("    --{name}{}", default.map_or(String::new(), |it| format!(" = {it}"))))
    };
    let options = help.split("\nExamples:").next().unwrap();
    let flags: BTreeSet<_> = options.split("\n      --").skip(1).filter_map(flag).collect();
    [usage.into()].into_iter().chain(flags).collect()
}

/// Adds the path of each field under `value`.
fn fields(path: &str, value: &Value, paths: &mut BTreeSet<String>) {
    match value {
        // Its keys are the causes that occurred.
        _ if path.ends_with(".drops") => drop(paths.insert(path.into())),
        Value::Object(object) => {
            object.iter().for_each(|(name, value)| fields(&format!("{path}.{name}"), value, paths));
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().for_each(|item| fields(&format!("{path}[]"), item, paths));
        }
        _ => drop(paths.insert(path.into())),
    }
}

#[test]
fn flags_and_json_fields_are_as_promised() {
    let (folder, machine) = (Folder::new(), Machine::new());
    let top = help(&folder, "");
    let commands = top.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = commands.map_while(|line| line.split_whitespace().next());
    let mut lines: Vec<_> = commands
        .filter(|&command| command != "help")
        .flat_map(|command| flags(&help(&folder, command)))
        .collect();
    for (line, status) in RUNS {
        let running = folder.start_with(line, |it| it.env("RINGWAY_ROOT", machine.root()));
        let mut paths = BTreeSet::new();
        fields("    ", &running.ends_with(status).json(), &mut paths);
        lines.push(format!("ringway {} --json", line.split(' ').next().unwrap()));
        lines.extend(paths);
    }
    lines.push("causes".into());
    lines.extend(ringway_core::CAUSES.iter().map(|cause| format!("    {cause}")));

    let found = lines.join("\n") + "\n";
    if std::env::var_os("RINGWAY_WRITE_API").is_some() {
        fs::write(LISTING, &found).unwrap();
    }
    let promised = fs::read_to_string(LISTING).unwrap();
    let change = promised.lines().zip(found.lines()).find(|(promised, found)| promised != found);
    let fix = "restore what was removed; to accept what was added, set RINGWAY_WRITE_API=1";
    assert!(promised == found, "the command has changed, first at {change:?}: {fix}");
}
