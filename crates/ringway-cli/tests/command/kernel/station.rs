//! A port of the library with its queues running, and the checks that both kinds must pass.

use ringway::{Batch, Cause, Config, Context, Pool, Port, RxQueue, TxQueue};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::network::{PATIENCE, Raw};
use crate::harness::{self, wait_until};

pub struct Station {
    pub rx: RxQueue,
    pub tx: TxQueue,
    pub batch: Batch,
    pub pool: Pool,
    pub port: Port,
}

pub fn frame(number: usize, len: usize) -> Vec<u8> {
    harness::frame(0, number, len).1
}

impl Station {
    pub fn open(name: &str, change: impl FnOnce(&mut Config)) -> Self {
        let (context, mut config) = (Context::new().unwrap(), Config::default());
        change(&mut config);
        let port = context.open(name, &config).unwrap();
        port.wait_for_link(PATIENCE).unwrap();
        let mut pool = context.pool(256, &config).unwrap();
        let (rx, tx) = (port.rx_queue(0, &mut pool).unwrap(), port.tx_queue(0, &mut pool).unwrap());
        Self { rx, tx, batch: Batch::new(&pool, 256).unwrap(), pool, port }
    }

    /// Adds `frames` to the batch, and offers that once.
    pub fn offer(&mut self, frames: &[Vec<u8>]) -> ringway::Result<usize> {
        for frame in frames {
            self.batch.push(&mut self.pool, frame).unwrap().unwrap();
        }
        self.tx.send(&mut self.pool, &mut self.batch)
    }

    pub fn poll(&mut self) -> Vec<Vec<u8>> {
        self.rx.recv(&mut self.pool, &mut self.batch).unwrap();
        let frames = self.batch.iter().map(<[u8]>::to_vec).collect();
        self.batch.clear(&mut self.pool).unwrap();
        frames
    }

    /// At least `count` frames.
    pub fn receive(&mut self, count: usize) -> Vec<Vec<u8>> {
        let mut frames = Vec::new();
        wait_until("frames", || {
            frames.extend(self.poll());
            frames.len() >= count
        });
        frames
    }

    pub fn dropped(&self, cause: Cause) -> usize {
        self.port.counters().drops.get(cause) as usize
    }

    pub fn is_readable(&self, timeout: std::time::Duration) -> bool {
        let descriptor = self.rx.wakeup_fd().unwrap();
        let watched = &mut [PollFd::new(&descriptor, PollFlags::IN)];
        poll(watched, Some(&Timespec::try_from(timeout).unwrap())).unwrap() == 1
    }

    pub fn check_every_length(&mut self, far: &Raw) {
        for len in 14..=self.port.config().mtu + 14 {
            let (sent, mut padded) = (frame(len, len), frame(len, len));
            padded.resize(len.max(60), 0);
            far.send(&sent);
            assert_eq!(self.receive(1), [padded.clone()]);
            assert_eq!(self.offer(&[sent]).unwrap(), 1);
            assert_eq!(far.receive(), padded);
        }
        assert_eq!(self.port.counters().drops.total(), 0);
    }

    /// The port must have an MTU of 1,500 on an interface with more, and hold under 200 frames.
    pub fn check_drops(mut self, far: &Raw) {
        [1519, 1518, 2049].into_iter().for_each(|len| far.send(&frame(0, len)));
        far.send(&frame(1, 60));
        assert_eq!(self.receive(2), [frame(0, 1518), frame(1, 60)]);
        assert_eq!(self.dropped(Cause::TooLong), 2);

        // The program holds every buffer while more frames arrive than can wait.
        let mut held = Batch::new(&self.pool, 256).unwrap();
        while held.push(&mut self.pool, &[]).unwrap().is_some() {}
        let sent: Vec<_> = (0..200).map(|number| frame(number, 60)).collect();
        sent.iter().for_each(|frame| far.send(frame));
        assert_eq!(self.poll().len(), 0);
        drop(held);
        let mut arrived = Vec::new();
        wait_until("every frame to arrive or be counted", || {
            arrived.extend(self.poll());
            arrived.len() + self.dropped(Cause::Missed) == 200
        });
        assert!((1..200).contains(&arrived.len()) && sent.starts_with(&arrived));

        far.send(&sent[0]);
        assert!(self.is_readable(PATIENCE));
        drop(self.rx);
        let drops = self.port.counters().drops;
        assert_eq!(drops.get(Cause::Stopped), 1);
        assert_eq!(drops.total() as usize, 2 + 200 - arrived.len() + 1);
    }

    pub fn check_filter(&mut self, far: &Raw) {
        let to = |address: [u8; 6]| [&address, &frame(0, 60)[6..]].concat();
        let (old, new) = (self.port.mac(), "02:00:00:00:00:77".parse().unwrap());
        let all =
            [old.octets(), ringway::MacAddress::octets(new), [1, 0, 0x5e, 0, 0, 1], [0xff; 6]];
        let mut arrive = |change: &dyn Fn(&Port) -> ringway::Result<()>, expected: &[usize]| {
            change(&self.port).unwrap();
            all.into_iter().for_each(|address| far.send(&to(address)));
            let expected: Vec<_> = expected.iter().map(|&index| to(all[index])).collect();
            assert_eq!(self.receive(expected.len()), expected);
        };
        arrive(&|port| port.set_promiscuous(false), &[0, 2, 3]);
        arrive(&|port| port.set_mac(new), &[1, 2, 3]);
        arrive(&|port| port.set_promiscuous(true), &[0, 1, 2, 3]);
    }

    pub fn check_descriptor(&mut self, far: &Raw) {
        for number in 0..3 {
            assert!(self.rx.arm(&mut self.pool).unwrap() && !self.is_readable(Default::default()));
            far.send(&frame(number, 60));
            assert!(self.is_readable(PATIENCE) && !self.rx.arm(&mut self.pool).unwrap());
            assert_eq!(self.poll(), [frame(number, 60)]);
        }
    }
}
