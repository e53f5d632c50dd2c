//! The results, as JSON or as a table.

use ringway_bench::functions::Kind;

use crate::traffic::Shape;

/// Times are nanoseconds per packet. A speed-up is DPDK's time over this driver's, in one run.
#[derive(serde::Serialize)]
pub struct Row {
    pub name: String,
    /// Its speed-ups compare it with the first of these rows that is in the run.
    #[serde(skip)]
    pub rivals: Vec<String>,
    pub engine: Option<Kind>,
    /// How many flows a function's tables hold.
    pub flows: Option<usize>,
    pub memory_bytes: Option<usize>,
    pub batch: u16,
    pub queues: u16,
    pub traffic: Shape,
    #[serde(flatten)]
    pub executed: Executed,
    /// How many more instructions it takes than the same row with one queue, if that is in the run.
    pub percent_over_one_queue: Option<f64>,
    pub doorbells_per_packet: Option<f64>,
    pub ns_hot: f64,
    pub ns_cold: f64,
    pub ns_hot_median: f64,
    pub ns_cold_median: f64,
    /// Unlike the best block and the median, it includes a collector's rare pauses.
    pub ns_hot_mean: f64,
    #[serde(flatten)]
    pub speedups: Speedups,
    pub allocated_bytes_per_packet: Option<f64>,
    pub packets_verified: u64,
}

/// Callgrind's counts.
#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Executed {
    pub instructions_per_packet: Option<f64>,
    pub branches_per_packet: Option<f64>,
    pub loads_per_packet: Option<f64>,
    pub stores_per_packet: Option<f64>,
}

#[derive(Default, serde::Serialize)]
pub struct Speedups {
    /// The name of DPDK's row.
    speedup_over: Option<String>,
    speedup_hot: Option<f64>,
    speedup_cold: Option<f64>,
    speedup_hot_median: Option<f64>,
    speedup_cold_median: Option<f64>,
}

impl Row {
    pub fn title(&self) -> String {
        self.engine.map_or(self.name.clone(), |engine| format!("{} ({engine})", self.name))
    }

    fn times(&self) -> [f64; 4] {
        [self.ns_hot, self.ns_cold, self.ns_hot_median, self.ns_cold_median]
    }
}

/// Fills in the speed-ups of rows that were timed together, if DPDK is among them.
pub fn compare_with_dpdk(rows: &mut [Row]) {
    let times = Vec::from_iter(rows.iter().map(|row| (row.name.clone(), row.flows, row.times())));
    for row in rows {
        let in_run = |rival| {
            times
                .iter()
                .find(|(name, flows, _)| name == rival && (flows.is_none() || *flows == row.flows))
        };
        let Some((name, _, dpdk)) = row.rivals.iter().find_map(in_run) else { continue };
        let [speedup_hot, speedup_cold, speedup_hot_median, speedup_cold_median] =
            std::array::from_fn(|i| Some(rounded(dpdk[i] / row.times()[i], 3)));
        row.speedups = Speedups {
            speedup_over: Some(name.clone()),
            speedup_hot,
            speedup_cold,
            speedup_hot_median,
            speedup_cold_median,
        };
    }
}

/// Compares the instructions of rows that differ only in their queues.
pub fn compare_with_one_queue(rows: &mut [Row]) {
    let key = |row: &Row| (row.title(), row.flows, row.batch, row.traffic);
    let single = rows.iter().filter(|row| row.queues == 1);
    let single = Vec::from_iter(single.map(|row| (key(row), row.executed.instructions_per_packet)));
    for row in rows.iter_mut().filter(|row| row.queues > 1) {
        let base = single.iter().find(|(other, _)| *other == key(row)).and_then(|it| it.1);
        let both = row.executed.instructions_per_packet.zip(base);
        row.percent_over_one_queue = both.map(|(own, base)| rounded(100.0 * (own / base - 1.0), 1));
    }
}

pub fn rounded(value: f64, digits: i32) -> f64 {
    (value * 10f64.powi(digits)).round() / 10f64.powi(digits)
}

pub fn table(rows: &[Row]) -> String {
    let heading = [
        "name",
        "traffic",
        "batch",
        "queues",
        "instructions",
        "branches",
        "loads",
        "stores",
        "vs 1 queue",
        "doorbells",
        "B allocated",
        "ns hot",
        "ns cold",
        "vs DPDK hot",
        "vs DPDK cold",
        "flows",
        "MB",
    ];
    let lines: Vec<_> =
        [heading.map(String::from)].into_iter().chain(rows.iter().map(cells)).collect();
    let width = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0);
    let mut text = String::new();
    for line in &lines {
        text += &format!("{:1$}", line[0], width(0));
        for (column, cell) in line.iter().enumerate().skip(1) {
            text += &format!("  {cell:>0$}", width(column));
        }
        text += "\n";
    }
    text + "\nPer packet, best block (median). CPU cost on the model, not a card's rate."
}

fn cells(row: &Row) -> [String; 17] {
    let pair = |best: Option<f64>, median: Option<f64>| {
        best.zip(median).map_or("-".into(), |(best, median)| {
            let digits = if best < 0.2 { 3 } else { 2 };
            format!("{best:.digits$} ({median:.digits$})")
        })
    };
    let count = |count: Option<f64>| count.map_or("-".into(), |count| format!("{count:.1}"));
    [
        row.title(),
        row.traffic.to_string(),
        row.batch.to_string(),
        row.queues.to_string(),
        count(row.executed.instructions_per_packet),
        count(row.executed.branches_per_packet),
        count(row.executed.loads_per_packet),
        count(row.executed.stores_per_packet),
        row.percent_over_one_queue.map_or("-".into(), |percent| format!("{percent:+.1}%")),
        row.doorbells_per_packet.map_or("-".into(), |count| format!("{count:.3}")),
        row.allocated_bytes_per_packet.map_or("-".into(), |bytes| rounded(bytes, 3).to_string()),
        pair(Some(row.ns_hot), Some(row.ns_hot_median)),
        pair(Some(row.ns_cold), Some(row.ns_cold_median)),
        pair(row.speedups.speedup_hot, row.speedups.speedup_hot_median),
        pair(row.speedups.speedup_cold, row.speedups.speedup_cold_median),
        row.flows.map_or("-".into(), |flows| flows.to_string()),
        row.memory_bytes.map_or("-".into(), |bytes| format!("{:.1}", bytes as f64 / 1e6)),
    ]
}
