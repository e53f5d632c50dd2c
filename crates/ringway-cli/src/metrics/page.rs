//! One reading of the counters, and its text. The names and labels are a promise.

use std::fmt;

use ringway::Counters;
use ringway_core::CAUSES;

use crate::report::PortReport;

type Field = fn(&Counters) -> u64;

const PORT_COUNTERS: [(&str, &str, Field); 7] = [
    ("rx_packets", "Frames that the port received.", |it| it.rx_packets),
    ("rx_bytes", "Their bytes, without the CRC.", |it| it.rx_bytes),
    ("tx_packets", "Frames that were handed to the port.", |it| it.tx_packets),
    ("tx_bytes", "Their bytes, without the CRC.", |it| it.tx_bytes),
    ("tx_unsent", "Frames that were handed to the port and never left.", |it| it.tx_unsent),
    ("forwarded", "Frames that arrived at the port and were sent on.", |it| it.forwarded),
    ("generated", "Replies to frames that arrived at the port.", |it| it.generated),
];

/// Samples, grouped by their metric as the format demands.
#[derive(Default)]
pub struct Page(Vec<Family>);

struct Family {
    name: &'static str,
    help: &'static str,
    is_counter: bool,
    /// Each one's labels as text, and its value.
    samples: Vec<(String, u64)>,
}

impl Page {
    /// Adds a sample of `ringway_NAME_total`.
    pub fn counter(
        &mut self,
        name: &'static str,
        help: &'static str,
        labels: &[(&str, &str)],
        value: u64,
    ) {
        self.family(name, help, true).samples.push((text_of(labels), value));
    }

    /// Adds a sample of `ringway_NAME`.
    pub fn gauge(
        &mut self,
        name: &'static str,
        help: &'static str,
        labels: &[(&str, &str)],
        value: u64,
    ) {
        self.family(name, help, false).samples.push((text_of(labels), value));
    }

    /// Adds everything about the port at position `index`.
    pub fn port(&mut self, index: usize, report: &PortReport, is_up: bool) {
        let labels @ [port, name] = [("port", &*index.to_string()), ("name", &*report.name)];
        self.gauge("link_up", "1 if the port has a link.", &labels, is_up.into());
        for (name, help, field) in PORT_COUNTERS {
            self.counter(name, help, &labels, field(&report.counters));
        }
        // Zeros too, or `rate` would miss a cause's first drops.
        for &cause in CAUSES {
            let help = "Frames that arrived at the port and were dropped.";
            let labels = [port, name, ("cause", cause.name())];
            self.counter("drops", help, &labels, report.counters.drops.get(cause));
        }
    }

    fn family(&mut self, name: &'static str, help: &'static str, is_counter: bool) -> &mut Family {
        let index = self.0.iter().position(|family| family.name == name).unwrap_or_else(|| {
            self.0.push(Family { name, help, is_counter, samples: Vec::new() });
            self.0.len() - 1
        });
        &mut self.0[index]
    }
}

fn text_of(labels: &[(&str, &str)]) -> String {
    let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let pairs = labels.iter().map(|(label, value)| format!("{label}=\"{}\"", escaped(value)));
    if labels.is_empty() {
        return String::new();
    }
    format!("{{{}}}", pairs.collect::<Vec<_>>().join(","))
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Family { name, help, is_counter, samples } in &self.0 {
            let (suffix, kind) = if *is_counter { ("_total", "counter") } else { ("", "gauge") };
            let name = format!("ringway_{name}{suffix}");
            writeln!(f, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
            for (labels, value) in samples {
                writeln!(f, "{name}{labels} {value}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_grouped_and_a_label_stays_text() {
        let mut page = Page::default();
        page.counter("a", "A.", &[("name", "x\"} 1\n\\")], 1);
        page.gauge("b", "B.", &[], 2);
        page.counter("a", "A.", &[("name", "y"), ("port", "0")], u64::MAX);
        let expected = r#"# HELP ringway_a_total A.
# TYPE ringway_a_total counter
ringway_a_total{name="x\"} 1\n\\"} 1
ringway_a_total{name="y",port="0"} 18446744073709551615
# HELP ringway_b B.
# TYPE ringway_b gauge
ringway_b 2
"#;
        assert_eq!(page.to_string(), expected);
    }
}
