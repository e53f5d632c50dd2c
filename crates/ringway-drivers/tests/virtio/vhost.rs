//! The driver over a vhost-user socket.

use crate::rig::{assert_fails, config, frames};
use ringway_core::{Batch, Config, Device, ErrorKind::*, Result, Sender, new_pool};
use ringway_linux::vhost_user::{Rings, VhostUser};
use ringway_linux::{AddressSpace, Wakeup};
use ringway_sim::virtio::{Backend, feature::*};
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use tempfile::TempDir;

/// A back end whose messages a thread answers, until it is taken away.
struct Served {
    backend: Arc<Mutex<Option<Backend>>>,
    directory: TempDir,
    space: Arc<AddressSpace>,
}

impl Served {
    fn new(features: u64) -> Self {
        let directory = TempDir::new().unwrap();
        let backend = Backend::bind(&directory.path().join("sock"), features).unwrap();
        let backend = Arc::new(Mutex::new(Some(backend)));
        let weak = Arc::downgrade(&backend);
        std::thread::spawn(move || {
            while let Some(backend) = weak.upgrade() {
                backend.lock().unwrap().iter_mut().for_each(|backend| backend.answer().unwrap());
                std::thread::sleep(Duration::from_micros(200));
            }
        });
        Self { backend, directory, space: AddressSpace::new() }
    }

    fn open(&self, rings: Rings, config: &Config) -> Result<Box<dyn Device>> {
        let path = self.directory.path().join("sock");
        let transport = VhostUser::connect(&path, self.space.clone(), rings)?;
        ringway_drivers::open_virtio(Box::new(transport), config)
    }

    fn lock(&self) -> MutexGuard<'_, Option<Backend>> {
        self.backend.lock().unwrap()
    }

    fn with<T>(&self, action: impl FnOnce(&mut Backend) -> T) -> T {
        action(self.lock().as_mut().unwrap())
    }
}

#[test]
fn the_offer_decides_the_layout_unless_the_name_does() {
    let all = Served::new(VERSION_1 | RING_PACKED | ACCESS_PLATFORM | CTRL_VQ | CTRL_RX | 1 << 30);
    for (rings, packed) in
        [(Rings::Any, RING_PACKED), (Rings::Split, 0), (Rings::Packed, RING_PACKED)]
    {
        let _device = all.open(rings, &config(|_| ())).unwrap();
        assert_eq!(all.with(|it| it.features()), VERSION_1 | packed);
    }
    let plain = Served::new(VERSION_1);
    assert_eq!(
        plain.open(Rings::Any, &config(|_| ())).unwrap().model(),
        "vhost-user (split rings)"
    );
    assert_fails(plain.open(Rings::Packed, &config(|_| ())), Unsupported, "packed");
}

#[test]
fn a_back_end_sees_only_the_pools_in_use_however_many_come_and_go() {
    for features in [VERSION_1, VERSION_1 | RING_PACKED, 0] {
        let (served, config) = (Served::new(features), config(|it| it.interrupts = true));
        let mut device = served.open(Rings::Any, &config).unwrap();
        let pools = Vec::from_iter((0..10).map(|_| new_pool(&*served.space, 80, &config).unwrap()));
        for mut pool in pools {
            assert_eq!(served.with(|it| it.memory.regions()), 2);
            let mut rx = device.start_rx(0, &mut pool).unwrap();
            let mut tx = Sender::new(device.start_tx(0, &mut pool).unwrap(), &pool);
            assert_eq!(served.with(|it| it.memory.regions()), 3);

            let wakeup = Wakeup::of(&*device, 0).unwrap().unwrap();
            for is_armed in [false, true] {
                is_armed.then(|| device.arm_interrupt(0).unwrap());
                assert!(frames(5).iter().all(|frame| served.with(|it| it.receive(frame).unwrap())));
                assert_eq!(rustix::io::read(&wakeup, &mut [0; 8]).is_ok(), is_armed);
                let mut batch = Batch::new(&pool, 8).unwrap();
                rx.receive(&mut pool, &mut batch)
                    .and_then(|_| tx.send(&mut pool, &mut batch))
                    .unwrap();
                assert!(
                    std::iter::from_fn(|| served.with(|it| it.transmit().unwrap())).eq(frames(5))
                );
            }
            device.stop_rx(0).and_then(|()| device.stop_tx(0)).unwrap();
            drop((rx, tx));
            assert_eq!(pool.available(), 80);
        }
    }
}

#[test]
fn the_rings_of_several_queues_take_one_region_however_often_they_restart() {
    let (served, config) = (Served::new(VERSION_1 | MQ | 1 << 30), config(|it| it.queues = 8));
    let mut device = served.open(Rings::Any, &config).unwrap();
    assert_eq!(served.with(|it| it.features()), VERSION_1 | MQ | 1 << 30);
    let mut pools = Vec::from_iter((0..8).map(|_| new_pool(&*served.space, 80, &config).unwrap()));
    for sent in frames(6) {
        let start = |(pair, pool)| device.start_rx(pair, pool).unwrap();
        let mut rings = Vec::from_iter((0..7).zip(&mut pools).map(start));
        assert_eq!(served.with(|it| (it.memory.regions(), it.receive(&sent))), (8, Ok(true)));
        let mut batch = Batch::new(&pools[0], 8).unwrap();
        rings[0].receive(&mut pools[0], &mut batch).unwrap();
        assert!(batch.iter().eq([&sent[..]]));
        (0..7).for_each(|pair| device.stop_rx(pair).unwrap());
    }
    let started = (0..).zip(&mut pools).map(|(pair, pool)| device.start_rx(pair, pool));
    assert_fails(started.collect::<Result<Vec<_>>>(), Unsupported, "at most 7 cores");
    assert_fails(Served::new(VERSION_1 | MQ).open(Rings::Any, &config), Unsupported, "has 1 queue");
}

#[test]
fn a_back_end_that_dies_is_an_error_and_costs_no_buffer() {
    let (served, config) = (Served::new(VERSION_1), config(|it| it.interrupts = true));
    let mut device = served.open(Rings::Any, &config).unwrap();
    let mut pool = new_pool(&*served.space, 80, &config).unwrap();
    let rx = device.start_rx(0, &mut pool).unwrap();
    assert!(device.link().unwrap().is_up());
    *served.lock() = None;
    assert_fails(device.link(), DeviceGone, "hung up");
    assert_fails(device.arm_interrupt(0), DeviceGone, "hung up");
    assert_fails(device.stop_rx(0), DeviceGone, "hung up");
    drop(rx);
    assert_eq!(pool.available(), 80);
    assert_fails(served.open(Rings::Any, &config), Io, "start a vhost-user back end");
}

#[test]
fn a_back_end_that_is_silent_or_talks_nonsense_is_an_error() {
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let features = || words(&[1, 5, 8, 0, 1]);
    let scripts: [(Vec<u8>, _, _); 6] = [
        (vec![], Timeout, "did not answer"),
        (words(&[1, 5, 8, 0]), Timeout, "did not answer"),
        (b"HTTP/1.1 400 Bad Request".into(), DeviceFault, "the back end sent"),
        (words(&[1, 5, u32::MAX]), DeviceFault, "4294967295 bytes"),
        (words(&[2, 5, 8, 0, 1]), DeviceFault, "in place of reply 1"),
        ([(); 5].map(|()| -> Vec<u8> { features() }).concat(), DeviceFault, "answers no request"),
    ];
    for (script, kind, text) in scripts {
        let (front, mut back) = UnixStream::pair().unwrap();
        back.write_all(&script).unwrap();
        let patience = Duration::from_millis(100);
        let transport = VhostUser::over(front.into(), AddressSpace::new(), Rings::Any, patience);
        let opened = ringway_drivers::open_virtio(Box::new(transport.unwrap()), &config(|_| ()));
        assert_fails(opened.and_then(|mut device| device.link()), kind, text);
    }
}
