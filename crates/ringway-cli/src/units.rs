//! Quantities as people type them: `3s`, `2.5gbit`, `500kpps`.

use std::time::Duration;

const SECOND: u64 = 1_000_000_000;
/// All of something, as a [`share`].
pub const WHOLE: u64 = 1_000_000_000;

/// How fast to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// Frames per 1,000 seconds, so that `0.5pps` is exact.
    Frames(u64),
    /// Bits per 1,000 seconds.
    Bits(u64),
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let units = [
        ("", SECOND),
        ("ns", 1),
        ("us", 1000),
        ("ms", 1_000_000),
        ("s", SECOND),
        ("m", 60 * SECOND),
        ("min", 60 * SECOND),
        ("h", 3600 * SECOND),
        ("d", 86_400 * SECOND),
    ];
    quantity(text, &units)
        .map(Duration::from_nanos)
        .map_err(|why| format!("{why}; give a time like 500ms, 3s, 1.5m or 2h"))
}

pub fn rate(text: &str) -> Result<Rate, String> {
    let prefixes = [("", 1000), ("k", 1_000_000), ("m", SECOND), ("g", 1000 * SECOND)];
    let text = text.to_ascii_lowercase();
    let rate = match (text.strip_suffix("pps"), text.strip_suffix("bit")) {
        (Some(number), _) => quantity(number, &prefixes).map(Rate::Frames),
        (_, Some(number)) => quantity(number, &prefixes).map(Rate::Bits),
        _ => Err("its unit must end in pps or bit"),
    };
    rate.map_err(|why| format!("{why}; give a rate like 500kpps, 1mpps, 100mbit or 2.5gbit"))
}

/// A percentage, in parts per billion.
pub fn share(text: &str) -> Result<u64, String> {
    let is_zero = matches!(text.trim_end_matches('%').trim_matches('0'), "" | ".");
    match quantity(text, &[("%", WHOLE / 100)]) {
        _ if is_zero && text.contains('0') => Ok(0),
        Ok(WHOLE..) => Err("it must be under 100%"),
        other => other,
    }
    .map_err(|why| format!("{why}; give a percentage like 0.1% or 2%"))
}

/// A decimal number times its unit's worth, without the rounding of floating point.
fn quantity(text: &str, units: &[(&str, u64)]) -> Result<u64, &'static str> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &text[..text.len() - unit.len()];
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return Err("it does not start with a positive number");
    }
    let (_, worth) = units.iter().find(|(name, _)| *name == unit).ok_or("its unit is unknown")?;
    let digits: u64 = [whole, fraction].concat().parse().map_err(|_| "it has too many digits")?;
    let divisor = 10u128.saturating_pow(fraction.len().try_into().unwrap_or(u32::MAX));
    match u64::try_from(u128::from(digits) * u128::from(*worth) / divisor) {
        Ok(0) => Err("it must be more than zero"),
        Ok(value) => Ok(value),
        Err(_) => Err("it is too large"),
    }
}

/// `value` to three or four figures, with a decimal prefix on `unit`.
pub fn scaled(value: f64, unit: &str) -> String {
    let prefixes = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    match prefixes.into_iter().find(|(worth, _)| value >= *worth) {
        Some((worth, prefix)) if value >= 100.0 * worth => {
            format!("{:.0} {prefix}{unit}", value / worth)
        }
        Some((worth, prefix)) => format!("{:.2} {prefix}{unit}", value / worth),
        None => format!("{value:.0} {unit}"),
    }
}

/// `count` with commas between its thousands.
pub fn grouped(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_exact() {
        assert_eq!(duration("300s"), Ok(Duration::from_secs(300)));
        assert_eq!(duration("1.5m"), Ok(Duration::from_secs(90)));
        assert_eq!(duration(".3"), Ok(Duration::from_millis(300)));
        assert_eq!(rate("14.88Mpps"), Ok(Rate::Frames(14_880_000_000)));
        assert_eq!(["0", "0.0%", "0.1%", "10%"].map(share), [0, 0, 1_000_000, 100_000_000].map(Ok));
        assert_eq!(rate("0.5pps"), Ok(Rate::Frames(500)));
        assert_eq!(rate("2.5gbit"), Ok(Rate::Bits(2_500_000_000_000)));
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", ".", "s", "-1s", "0s", "1.2.3s", "3 s", "1e3", "3é", "9999999999d"] {
            assert!(duration(text).is_err(), "{text}");
        }
        for text in ["", "%", "0.1", "100%", "-1%", "0.00000001%"] {
            assert!(share(text).is_err(), "{text}");
        }
        for text in ["1", "1m", "0pps", "1mbps", "1tbit", "pps", "99999999999999999999999pps"] {
            assert!(rate(text).is_err(), "{text}");
        }
    }

    #[test]
    fn numbers_are_printed_for_people() {
        assert_eq!([0, 999, 1_002_030].map(grouped), ["0", "999", "1,002,030"]);
        let rates = [12.0, 14_880_952.0, 512e3].map(|rate| scaled(rate, "pps"));
        assert_eq!(rates, ["12 pps", "14.88 Mpps", "512 kpps"]);
    }
}
