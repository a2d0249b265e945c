//! The timer wheel does what a sorted list would.

#![no_main]

use std::time::Duration;

use arbitrary::Arbitrary;
use bide_rt::embed::{Runtime, Settings};

#[derive(Arbitrary, Debug)]
enum Step {
    SetAhead(Distance),
    SetBehind(Distance),
    /// Any alarm ever set, even one that has been popped or cancelled.
    Cancel(u8),
    Advance(Distance),
    AdvanceToNext,
    Pop,
}

/// A number of ticks, as likely on one level of the wheel as on another.
#[derive(Arbitrary, Debug)]
struct Distance {
    digits: u16,
    shift: u8,
}

impl Distance {
    fn ticks(&self) -> u64 {
        u64::from(self.digits) << (self.shift % 64)
    }
}

libfuzzer_sys::fuzz_target!(|steps: Vec<Step>| {
    let settings = Settings {
        simulated: true,
        ..Settings::default()
    };
    let runtime = Runtime::new(settings, |_| {}).unwrap();
    let mut alarms = Vec::new();
    // Pairs of a tick and a token. An alarm that is set in the past queues behind those already due.
    let mut list: Vec<(u64, u64)> = Vec::new();

    for step in steps {
        let now = runtime.now();
        let mut set = |at: u64| {
            let token = alarms.len() as u64;
            alarms.push(runtime.set_alarm(at, token));
            list.push((at.max(now), token));
            list.sort_unstable();
        };
        match step {
            Step::SetAhead(by) => set(now.saturating_add(by.ticks())),
            Step::SetBehind(by) => set(now.saturating_sub(by.ticks())),
            Step::Cancel(nth) => {
                if let Some(&alarm) = alarms.get(usize::from(nth)) {
                    runtime.cancel_alarm(alarm);
                    list.retain(|&(_, token)| token != u64::from(nth));
                }
            }
            Step::Advance(by) => runtime.advance(Duration::from_millis(by.ticks())),
            Step::AdvanceToNext => {
                let next = runtime.next_timer().unwrap_or(now);
                runtime.advance(Duration::from_millis(next.saturating_sub(now)));
            }
            Step::Pop => {
                let is_due = list.first().is_some_and(|&(at, _)| at <= now);
                assert_eq!(runtime.pop_alarm(), is_due.then(|| list.remove(0).1));
            }
        }

        let (now, next) = (runtime.now(), runtime.next_timer());
        match list.first() {
            None => assert_eq!(next, None),
            Some(&(at, _)) if at <= now => assert!(next.unwrap() <= now),
            Some(&(at, _)) => assert!((now + 1..=at).contains(&next.unwrap())),
        }
    }

    let due = list.iter().take_while(|&&(at, _)| at <= runtime.now());
    let popped = std::iter::from_fn(|| runtime.pop_alarm());
    assert!(popped.eq(due.map(|&(_, token)| token)));
});
