//! What ends a poll.

use std::io::{self, Write};
use std::thread;
use std::time::Instant;

use bide_rt::embed::{Runtime, Settings};
use bide_rt::{sleep, yield_now};
use mio::net::UnixStream;
use mio::{Interest, Token};

use crate::host::{HOUR, Host, Stack, ms, simulated};

fn real() -> Runtime {
    Runtime::new(Settings::default(), |_| {}).unwrap()
}

#[test]
fn only_the_embedders_events_reach_it() {
    let runtime = real();
    let (mut near, mut far) = UnixStream::pair().unwrap();
    runtime
        .registry()
        .register(&mut near, Token(3), Interest::READABLE)
        .unwrap();
    far.write_all(b"x").unwrap();
    runtime.waker().wake();
    let mut tokens = Vec::new();
    runtime
        .poll(None, |event| tokens.push(event.token()))
        .unwrap();
    assert_eq!(tokens, [Token(3)]);
}

#[test]
fn every_wake_up_after_a_poll_ends_the_next() {
    let runtime = real();
    for _ in 0..100 {
        let waker = runtime.waker();
        let sender = thread::spawn(move || waker.wake());
        runtime.poll(None, |_| {}).unwrap();
        sender.join().unwrap();
    }
}

#[test]
fn a_burst_of_wake_ups_ends_one_poll() {
    let runtime = real();
    (0..1000).for_each(|_| runtime.waker().wake());
    runtime.poll(None, |_| {}).unwrap();
    let start = Instant::now();
    runtime.poll(Some(ms(20)), |_| {}).unwrap();
    assert!(start.elapsed() >= ms(20));
}

#[test]
fn a_wait_for_an_alarm_does_not_tick() {
    let runtime = real();
    runtime.set_alarm(runtime.after(HOUR), 0);
    runtime.poll(Some(ms(1)), |_| {}).unwrap();
    runtime.set_alarm(runtime.after(ms(150)), 1);
    let mut polls = 0;
    while runtime.pop_alarm().is_none() {
        runtime.poll(None, |_| {}).unwrap();
        polls += 1;
    }
    assert!(
        polls <= 3,
        "one poll for each level of the wheel, not {polls}"
    );
    assert!(runtime.now() >= 150);
}

#[test]
fn a_turn_runs_a_bounded_number_of_tasks() {
    let host = Host::new(Stack::Packed);
    let tasks: Vec<_> = (0..3000).map(|_| host.start(yield_now)).collect();
    host.turn();
    assert!(tasks[0].result().is_some() && tasks[2999].result().is_none());
    assert!(host.runtime.has_ready());
}

#[test]
fn block_on_moves_a_simulated_clock() {
    let runtime = Runtime::new(simulated(), |_| {}).unwrap();
    assert_eq!(runtime.block_on(|| sleep(HOUR)), Ok(()));
    assert_eq!(runtime.now(), 3_600_000);
}

#[test]
fn a_bad_setting_is_refused_by_name() {
    for (settings, name) in [
        (
            Settings {
                stack_bytes: 100,
                ..simulated()
            },
            "stack_bytes",
        ),
        (
            Settings {
                stack_bytes: usize::MAX,
                ..simulated()
            },
            "stack_bytes",
        ),
        (
            Settings {
                blocking_threads: 0,
                ..simulated()
            },
            "blocking_threads",
        ),
    ] {
        let error = Runtime::new(settings, |_| {}).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::InvalidInput);
        assert!(error.to_string().contains(name));
    }
}
