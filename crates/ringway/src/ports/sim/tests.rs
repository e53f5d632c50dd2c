//! What the engines rely on, and users cannot see.

use crate::{Config, Context, Time};
use ringway_capture::Writer;
use ringway_core::{ClosedRing, Upcoming, Window, rss::queue_of_frame};
use ringway_sim::Source;
use std::time::{Duration, Instant};

#[test]
fn a_closed_ring_that_waits_for_another_queue_knows_a_time_before_which_nothing_comes() {
    let mut config = Config::default();
    config.queues = 2;
    let frames = super::generators(&config).into_iter().map(|mut it| it.peek().unwrap().to_vec());
    let frames = Vec::from_iter(frames.map(|frame| [frame, vec![0; 1400]].concat()));
    assert_eq!(queue_of_frame(&frames[1], &config), 1);
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = Writer::reserve(file.path()).unwrap();
    writer.start().unwrap();
    let at = |micros: u64| Time::from_nanos(1000 * micros);
    (1..=1000).for_each(|micros| writer.write(at(micros), &frames[0]).unwrap());
    writer.write(at(5), &frames[1]).unwrap();
    writer.finish(Instant::now() + Duration::from_secs(60)).unwrap();
    drop(writer);

    let context = Context::new().unwrap();
    let port = context.open(&format!("sim:rx={}", file.path().display()), &config).unwrap();
    port.wait_for_link(Duration::from_secs(60)).unwrap();
    let [(_first, mut busy), (_second, mut quiet)] = [0, 1].map(|queue| {
        let window = Window::new(context.pool(512, &config).unwrap());
        let (running, rx) = port.shared().start_closed_rx(queue, &window).unwrap();
        (running, ClosedRing::new(window, rx, Vec::new()))
    });
    let next = |ring: &mut ClosedRing| ring.upcoming(Duration::ZERO).unwrap();
    assert!(matches!(next(&mut quiet), Upcoming::At(time) if at(500) < time && time < at(1000)));
    assert_eq!(quiet.receive(32).unwrap(), 0);
    for micros in 1..=1000 {
        assert_eq!((next(&mut busy), busy.receive(32).unwrap()), (Upcoming::At(at(micros)), 1));
        busy.advance().unwrap();
    }
    assert_eq!((next(&mut busy), next(&mut quiet)), (Upcoming::Ended, Upcoming::At(at(1000))));
    assert_eq!((quiet.receive(32).unwrap(), quiet.window.timestamp), (1, Some(at(5))));
    assert_eq!(next(&mut quiet), Upcoming::Ended);
}
