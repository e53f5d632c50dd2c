//! The counters that a driver prints, held against what crossed the wires.

use crate::output::printable;
use crate::rig::{PORTS, Rig};
use crate::verdict::{Requirement::Count, Step};
use serde_json::{Deserializer, Value};
use std::ops::RangeInclusive;

pub const UNCHECKED: &str = "the driver printed no counters, so none were checked";
const FORMAT: &str = "At the end, print one object on standard output: {\"ports\": [PORT, PORT]}, \
    each with rx_packets, rx_bytes, tx_packets, tx_bytes, forwarded and \"drops\": {CAUSE: N}.";

/// The drops that a scenario may bring about.
pub struct Drops {
    pub causes: &'static [&'static str],
    /// How many frames of port 0 may have been counted as one with the frame before them.
    pub merged: usize,
}

impl Drops {
    pub const NONE: Self = Self::under(&[]);
    pub const OVERFLOW: Self = Self::under(&["missed", "tx_full"]);

    pub const fn under(causes: &'static [&'static str]) -> Self {
        Self { causes, merged: 0 }
    }
}

impl Rig<'_> {
    /// Stops a driver whose frames have all been sent or dropped, and checks what it prints.
    pub fn check_counters(&mut self, drops: Drops) -> Step {
        let exit = self.interrupt()?;
        let text = self.driver.stdout.text();
        let Some(report) = last_report(&text) else {
            let was_asked = self.settings.command.iter().any(|word| word == "--json");
            if was_asked || text.contains("\"ports\"") {
                let did = format!("on SIGINT the driver {exit}, with no counters in valid JSON");
                return Count.broken(did, FORMAT);
            }
            self.note = Some(UNCHECKED);
            return Ok(());
        };
        PORTS.into_iter().try_for_each(|port| self.check_port(port, &report["ports"][port], &drops))
    }

    fn check_port(&self, port: usize, counters: &Value, drops: &Drops) -> Step {
        let (inward, outward) = (&self.lanes[port], &self.lanes[1 - port]);
        let check = |field: &str, truth: RangeInclusive<usize>, fix: &str| {
            let Some(count) = counters[field].as_u64() else {
                let did = format!("the driver printed no whole number as {field} of port {port}");
                return Count.broken(did, FORMAT);
            };
            if truth.contains(&(count as usize)) {
                return Ok(());
            }
            let truth = match truth.into_inner() {
                (least, most) if least == most => least.to_string(),
                (least, most) => format!("{least} to {most}"),
            };
            Count.broken(
                format!("the driver gave {field} of port {port} as {count}, not {truth}"),
                fix,
            )
        };
        let frames = "Count each frame once, from zero at each start.";
        let bytes = "Add up the frames' lengths without the CRC, which GORC and GOTC include.";
        check("rx_packets", inward.sent..=inward.arrived(), frames)?;
        check("rx_bytes", inward.sent_bytes..=inward.offered_bytes(), bytes)?;
        check("tx_packets", outward.sent..=outward.sent, frames)?;
        check("tx_bytes", outward.sent_bytes..=outward.sent_bytes, bytes)?;
        let forwarded = "Count a frame where it arrived, once the other port has taken it.";
        check("forwarded", inward.sent..=inward.sent, forwarded)?;
        self.check_drops(port, &counters["drops"], drops)
    }

    fn check_drops(&self, port: usize, printed: &Value, drops: &Drops) -> Step {
        let counts: Option<Vec<_>> = printed.as_object().and_then(|causes| {
            causes.iter().map(|(cause, count)| Some((cause.as_str(), count.as_u64()?))).collect()
        });
        let Some(counts) = counts else {
            let did = format!("the driver printed no object of numbers as drops of port {port}");
            return Count.broken(did, FORMAT);
        };
        let (arrived, sent) = (self.lanes[port].arrived(), self.lanes[port].sent);
        let counted = counts.iter().fold(0, |sum: usize, it| sum.saturating_add(it.1 as usize));
        let (lost, merged) = (arrived - sent, if port == 0 { drops.merged } else { 0 });
        if !(lost.saturating_sub(merged)..=lost).contains(&counted) {
            let did = format!(
                "of {arrived} frames that arrived at port {port} the driver sent {sent}, and counted \
                 {counted} drops, not {lost}"
            );
            let fix = "Count each frame that you drop, and add the card's own drops: MPC and QPRDC \
                as `missed`, ROC as `too_long`. These registers clear when read.";
            return Count.broken(did, fix);
        }
        match counts.iter().find(|(cause, count)| *count > 0 && !drops.causes.contains(cause)) {
            Some((cause, _)) => Count.broken(
                format!("the driver counted drops of port {port} as `{}`", printable(cause)),
                format!("Count these as `{}`.", drops.causes.join("` or `")),
            ),
            None => Ok(()),
        }
    }
}

/// The last JSON object that starts a line and has ports.
pub fn last_report(text: &str) -> Option<Value> {
    let line_starts = text.rmatch_indices('\n').map(|(at, _)| at + 1).chain([0]);
    let candidates = line_starts.map(|at| &text[at..]).filter(|rest| rest.starts_with('{'));
    candidates
        .filter_map(|rest| Deserializer::from_str(rest).into_iter::<Value>().next()?.ok())
        .find(|object| object.get("ports").is_some())
}

#[cfg(test)]
mod tests {
    use super::last_report;

    #[test]
    fn counters_are_found_among_other_output() {
        let text = "{\"ports\": 1}\nhello {\n{\n  \"ports\": [\n{\"a\": 2}]\n}\n{\"b\": 3}\n{bye";
        assert_eq!(last_report(text).unwrap()["ports"][0]["a"], 2);
        assert_eq!(last_report("{\"ports\": [\n"), None);
    }
}
