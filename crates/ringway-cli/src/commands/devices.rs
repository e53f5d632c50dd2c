use clap::Args;
use ringway::Result;
use ringway_linux::host::{Device, Host};
use serde_json::{Value, json};

use crate::machine::{host, known, print};

/// The table's headings, and the JSON fields under them.
const COLUMNS: [(&str, &str); 8] = [
    ("ADDRESS", "address"),
    ("ID", "id"),
    ("DRIVER", "driver"),
    ("INTERFACES", "interfaces"),
    ("GROUP", "iommu_group"),
    ("NODE", "numa_node"),
    ("SUPPORTED", "supported"),
    ("NAME", "name"),
];

/// List the machine's network cards and SATA controllers, and whether Ringway can drive them
#[derive(Args)]
#[command(after_help = "Examples:\n  ringway devices\n  ringway devices --json")]
pub struct Arguments {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { json }: Arguments) -> Result<()> {
    let host = host();
    let cards: Vec<_> = host.controllers().iter().map(|card| describe(&host, card)).collect();
    if json {
        print(&format!("{}\n", json!({ "devices": cards })))
    } else if cards.is_empty() {
        print("There is no PCI network card. The port `sim` needs none.\n")
    } else {
        print(&table(&cards))
    }
}

fn describe(host: &Host, card: &Device) -> Value {
    let known = known(card);
    json!({
        "address": card.address.to_string(),
        "id": format!("{:04x}:{:04x}", card.vendor_id, card.device_id),
        "name": host.product_name(card).or(known.map(|known| known.name.to_owned())),
        "driver": card.driver,
        "interfaces": host.interfaces(card),
        "iommu_group": card.iommu_group,
        "numa_node": card.numa_node,
        "supported": known.is_some(),
        "untested": known.is_some_and(|known| known.needs_opt_in),
        "in_use": host.vital_use(card),
    })
}

fn table(cards: &[Value]) -> String {
    let mut rows = vec![COLUMNS.map(|(heading, _)| heading.to_owned())];
    rows.extend(cards.iter().map(|card| {
        COLUMNS.map(|(_, field)| match field {
            "supported" if card["untested"] == true => "untested".to_owned(),
            _ => cell(&card[field]),
        })
    }));
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let mut text = String::new();
    for row in &rows {
        let cells = row.iter().enumerate().map(|(i, cell)| format!("{cell:0$}  ", width(i)));
        text = text + cells.collect::<String>().trim_end() + "\n";
    }
    for card in cards.iter().filter(|card| !card["in_use"].is_null()) {
        text += &format!("{} {}.\n", cell(&card["address"]), cell(&card["in_use"]));
    }
    text
}

fn cell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        Value::Bool(flag) => if *flag { "yes" } else { "no" }.to_owned(),
        Value::Array(items) if !items.is_empty() => {
            items.iter().map(cell).collect::<Vec<_>>().join(",")
        }
        _ => "-".to_owned(),
    }
}
