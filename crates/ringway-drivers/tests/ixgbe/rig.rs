//! A modelled card on a virtual clock, and the driver on it.

use ringway_core::{
    Barrier, Batch, Config, Device, DmaRegion, Platform, Pool, Receive, Result, Sender, Space,
    Time, Width, new_pool,
};
use ringway_linux::{AddressSpace, Attachment};
use ringway_sim::{CardConfig, Clock, Doorbells, Fault, FrameQueue, InProcess, Part, Rule};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

pub const OWN_ADDRESS: [u8; 6] = [2, 0, 0, 0, 0, 1];
pub const LINK_TIME: Duration = Duration::from_secs(10);

/// What the driver did to its platform, and what it is made to see.
#[derive(Default)]
pub struct Notes {
    pub writes: Vec<(Space, u32, u32)>,
    pub rings: Vec<Weak<DmaRegion>>,
    /// A register in BAR 0, and the bits that read as clear and as set whatever the model says.
    pub stuck_bits: Option<(u32, u32, u32)>,
}

pub struct Spy {
    pub model: Arc<InProcess>,
    notes: Mutex<Notes>,
}

impl Platform for Spy {
    fn read(&self, space: Space, offset: u32, width: Width) -> Result<u32> {
        let value = self.model.read(space, offset, width)?;
        Ok(match self.notes.lock().unwrap().stuck_bits {
            Some((at, clear, set)) if (space, offset) == (Space::Bar(0), at) => {
                value & !clear | set
            }
            _ => value,
        })
    }

    fn write(&self, space: Space, offset: u32, width: Width, value: u32) -> Result<()> {
        self.notes.lock().unwrap().writes.push((space, offset, value));
        self.model.write(space, offset, width, value)
    }

    fn map_doorbell(&self, bar: u8, offset: u32) -> Option<NonNull<u32>> {
        self.model.map_doorbell(bar, offset)
    }

    fn allocate(&self, bytes: usize) -> Result<Arc<DmaRegion>> {
        let region = self.model.allocate(bytes)?;
        self.notes.lock().unwrap().rings.push(Arc::downgrade(&region));
        Ok(region)
    }

    fn enable_interrupts(&self, vectors: u16) -> Result<Vec<i32>> {
        self.model.enable_interrupts(vectors)
    }

    fn now(&self) -> Time {
        self.model.now()
    }

    fn sleep(&self, duration: Duration) {
        self.model.sleep(duration);
    }

    fn observe_barrier(&self, barrier: Barrier) {
        self.model.observe_barrier(barrier);
    }
}

pub struct Rig {
    pub model: Arc<InProcess>,
    spy: Arc<Spy>,
    memory: Arc<AddressSpace>,
    _attachment: Attachment,
}

impl Rig {
    pub fn new(card: CardConfig) -> Self {
        Self::with_doorbells(card, Doorbells::Withheld)
    }

    pub fn of(part: Part, faults: &[Fault]) -> Self {
        Self::new(CardConfig { part, faults: faults.to_vec(), ..CardConfig::default() })
    }

    pub fn plain() -> Self {
        Self::new(CardConfig::default())
    }

    pub fn with_doorbells(card: CardConfig, doorbells: Doorbells) -> Self {
        let memory = AddressSpace::new();
        let model =
            Arc::new(InProcess::with_options(card, memory.clone(), doorbells, Clock::Virtual));
        let _attachment = memory.attach(model.clone()).unwrap();
        let spy = Arc::new(Spy { model: model.clone(), notes: Mutex::default() });
        Self { model, spy, memory, _attachment }
    }

    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        self.spy.notes.lock().unwrap()
    }

    pub fn open(&self, config: &Config) -> Result<Box<dyn Device>> {
        ringway_drivers::open(self.spy.clone(), config)
    }

    pub fn pool(&self, config: &Config) -> Pool {
        self.pool_of(4 * config.ring_size, config)
    }

    pub fn pool_of(&self, buffers: usize, config: &Config) -> Pool {
        new_pool(&*self.memory, buffers, config).unwrap()
    }

    /// Opens the card, starts queue 0 each way, and gives the link time to come.
    pub fn start(&self, config: &Config) -> Result<Port> {
        let mut device = self.open(config)?;
        let mut pool = self.pool(config);
        let rx = device.start_rx(0, &mut pool)?;
        let tx = Sender::new(device.start_tx(0, &mut pool)?, &pool);
        device.wait_for_link(LINK_TIME)?;
        let batch = Batch::new(&pool, 32)?;
        Ok(Port { device, rx, tx, batch, pool, model: self.model.clone() })
    }

    pub fn inject(&self, fault: Fault) {
        self.model.with_card(|card| card.inject(fault));
    }

    /// Sends all IPv4 frames to `queue` on a port that was opened with several.
    pub fn steer_to(&self, queue: u16) {
        let write = |at, value| self.model.write(Space::Bar(0), at, Width::U32, value).unwrap();
        (0..32).for_each(|index| write(0x0EB00 + 4 * index, u32::from(queue) * 0x0101_0101)); // RETA
    }

    /// Lets `frames` arrive whether or not the card has room.
    pub fn flood(&self, frames: impl IntoIterator<Item = Vec<u8>>) {
        let mut wire = FrameQueue { is_lossy: true, ..frames.into_iter().collect() };
        while self.model.step(&mut wire, &mut ringway_sim::Discard) {}
    }

    /// What `action` returns, and how long it took on the card's clock.
    pub fn timed<T>(&self, action: impl FnOnce() -> T) -> (T, Duration) {
        let start = self.model.now();
        (action(), self.model.now().since(start))
    }

    pub fn live_rings(&self) -> usize {
        self.notes().rings.iter().filter(|ring| ring.strong_count() > 0).count()
    }

    pub fn is_bus_master(&self) -> bool {
        self.model.read(Space::Config, 4, Width::U16).unwrap() & 1 << 2 != 0
    }

    /// Fails on any broken rule, except for warnings of the `excused` ones.
    #[track_caller]
    pub fn check_rules(&self, excused: &[Rule]) {
        let (config, mut broken) =
            self.model.with_card(|card| (card.config().clone(), card.take_violations()));
        broken.retain(|violation| violation.is_error() || !excused.contains(&violation.rule));
        let reports: Vec<_> = broken.iter().map(ToString::to_string).collect();
        assert!(reports.is_empty(), "{config:?}\n{}", reports.join("\n"));
    }
}

pub struct Port {
    pub device: Box<dyn Device>,
    pub rx: Box<dyn Receive>,
    pub tx: Sender,
    pub batch: Batch,
    pub pool: Pool,
    model: Arc<InProcess>,
}

impl Port {
    /// Sends back all that arrives of `frames`, and returns what left once nothing moves any more.
    pub fn echo(&mut self, frames: &[Vec<u8>]) -> Result<Vec<Vec<u8>>> {
        let mut arriving: FrameQueue = frames.iter().cloned().collect();
        let mut left = FrameQueue::default();
        for _ in 0..1_000_000 {
            let is_busy = self.model.step(&mut arriving, &mut left);
            let received = self.rx.receive(&mut self.pool, &mut self.batch)?;
            let sent = self.tx.send(&mut self.pool, &mut self.batch)?;
            if !is_busy && received + sent == 0 {
                return Ok(left.frames.into());
            }
        }
        panic!("the card never came to rest");
    }

    /// Takes one batch from the ring, and tells how many frames that was.
    pub fn take_batch(&mut self) -> usize {
        let count = self.rx.receive(&mut self.pool, &mut self.batch).unwrap();
        self.batch.clear(&mut self.pool).unwrap();
        count
    }
}

pub fn config(change: impl FnOnce(&mut Config)) -> Config {
    let mut config = Config::default();
    change(&mut config);
    config
}

/// A frame that starts like IPv4, and whose other bytes differ with `number`.
pub fn frame(to: [u8; 6], len: usize, number: usize) -> Vec<u8> {
    let header =
        [&to[..], &[2, 0, 0, 0, 0, 9], &[0x08, 0x00, 0x45], &number.to_le_bytes()].concat();
    header.into_iter().chain((number..).map(|byte| byte as u8)).take(len).collect()
}

/// Frames of mixed lengths for the card's own address.
pub fn traffic(count: usize) -> Vec<Vec<u8>> {
    (0..count).map(|number| frame(OWN_ADDRESS, 60 + number * 37 % 1455, number)).collect()
}
