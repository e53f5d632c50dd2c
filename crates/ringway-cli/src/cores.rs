//! The list of cores that `--cores` takes.

use ringway::Result;
use ringway_linux::cores::check_core;

use crate::options::wrong_usage;

/// As many as a port has queues.
const MAX_CORES: usize = 16;

/// Cores that this program may use, each once.
#[derive(Clone)]
pub struct Cores(pub Vec<usize>);

pub fn parse(text: &str) -> Result<Cores> {
    let cores = list(text)?;
    cores.iter().try_for_each(|&core| check_core(core)).map(|()| Cores(cores))
}

fn list(text: &str) -> Result<Vec<usize>> {
    let mut cores = Vec::new();
    for part in text.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let range = first.parse().ok().zip(last.parse().ok()).filter(|(first, last)| first <= last);
        let (first, last): (usize, usize) = range.ok_or_else(|| {
            let cause = format!("{part:?} is neither a core's number nor a rising range");
            wrong_usage(cause, "write the list like 0,2,4-7")
        })?;
        for core in first..=last {
            if cores.contains(&core) {
                let cause = format!("core {core} is named twice");
                return Err(wrong_usage(cause, "name it once, since a worker keeps its core busy"));
            }
            if cores.len() == MAX_CORES {
                let cause = format!("a port spreads frames over at most {MAX_CORES} cores");
                return Err(wrong_usage(cause, format!("name {MAX_CORES} or fewer")));
            }
            cores.push(core);
        }
    }
    Ok(cores)
}

#[cfg(test)]
mod tests {
    use super::list;

    #[test]
    fn a_list_has_numbers_and_ranges_and_no_core_twice() {
        assert_eq!(list("9,0,4-7,2-2").unwrap(), [9, 0, 4, 5, 6, 7, 2]);
        assert_eq!(list("0-15").unwrap().len(), 16);
        for (text, cause) in [
            ("", "neither"),
            ("1,", "neither"),
            ("3-1", "neither"),
            ("-1", "neither"),
            ("1-2-3", "neither"),
            ("0-3,2", "core 2 is named twice"),
            ("0-16", "at most 16"),
            ("0-18446744073709551615", "at most 16"),
        ] {
            assert!(list(text).unwrap_err().reason().contains(cause), "{text}");
        }
    }
}
