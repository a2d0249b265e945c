//! The timer wheel, through alarms on a simulated clock.

use std::collections::BTreeSet;
use std::iter;

use bide_rt::embed::{Alarm, Runtime, TaskId};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::host::{ms, simulated};

fn runtime() -> Runtime {
    Runtime::new(simulated(), |_| {}).unwrap()
}

fn due(runtime: &Runtime) -> Vec<u64> {
    iter::from_fn(|| runtime.pop_alarm()).collect()
}

#[test]
fn handles_are_one_word() {
    assert_eq!(size_of::<Option<Alarm>>(), 8);
    assert_eq!(size_of::<Option<TaskId>>(), 8);
    assert_eq!(
        size_of::<Option<bide_rt::Resume<String>>>(),
        size_of::<usize>()
    );
}

#[test]
fn stepping_meets_each_alarm_on_its_tick_across_every_level_that_a_clock_reaches() {
    let runtime = runtime();
    let ticks: Vec<u64> = (1..=7)
        .flat_map(|level| [-1, 0, 1].map(|near| ((1_i64 << (6 * level)) + near) as u64))
        .collect();
    for &tick in ticks.iter().rev() {
        runtime.set_alarm(tick, tick);
    }
    let mut met = Vec::new();
    while let Some(next) = runtime.next_timer() {
        assert!(next > runtime.now());
        runtime.advance(ms(next - runtime.now()));
        met.extend(
            due(&runtime)
                .into_iter()
                .inspect(|&tick| assert_eq!(tick, runtime.now())),
        );
    }
    assert_eq!(met, ticks);
}

#[test]
fn alarms_of_one_tick_come_in_the_order_they_were_set() {
    let runtime = runtime();
    for token in 0..4 {
        runtime.set_alarm(5_000, token);
        runtime.advance(ms(1_660));
    }
    assert_eq!(due(&runtime), [0, 1, 2, 3]);
}

#[test]
fn a_stale_alarm_does_not_cancel_its_successor() {
    let runtime = runtime();
    let stale: Vec<_> = (0..5_000).map(|_| runtime.set_alarm(0, 1)).collect();
    assert_eq!(due(&runtime).len(), 5_000);
    runtime.set_alarm(0, 2);
    stale
        .into_iter()
        .for_each(|alarm| runtime.cancel_alarm(alarm));
    assert_eq!(due(&runtime), [2]);
}

#[derive(Clone, Debug)]
enum Step {
    Set(u64),
    Cancel(prop::sample::Index),
    Advance(u64),
}

/// Numbers of every magnitude below `2^bits`.
fn spread(bits: u32) -> impl Strategy<Value = u64> {
    (any::<u64>(), 64 - bits..64).prop_map(|(value, shift)| value >> shift)
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        3 => spread(30).prop_map(Step::Set),
        1 => spread(64).prop_map(Step::Set),
        1 => any::<prop::sample::Index>().prop_map(Step::Cancel),
        2 => spread(36).prop_map(Step::Advance),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_wheel_agrees_with_a_sorted_list(steps in prop::collection::vec(step(), 0..200)) {
        let (runtime, mut sorted, mut set) = (runtime(), BTreeSet::new(), Vec::new());
        for (token, step) in (0..).zip(steps) {
            match step {
                Step::Set(delay) => {
                    let at = runtime.now().saturating_add(delay);
                    set.push((runtime.set_alarm(at, token), (at, token)));
                    sorted.insert((at, token));
                }
                Step::Cancel(_) if set.is_empty() => {}
                Step::Cancel(index) => {
                    let (alarm, entry) = index.get(&set);
                    runtime.cancel_alarm(*alarm);
                    sorted.remove(entry);
                }
                Step::Advance(by) => runtime.advance(ms(by)),
            }
            let later = sorted.split_off(&(runtime.now() + 1, 0));
            let expected: Vec<_> = std::mem::replace(&mut sorted, later).iter().map(|&(_, token)| token).collect();
            prop_assert_eq!(due(&runtime), expected);
            match (runtime.next_timer(), sorted.first()) {
                (Some(next), Some(&(earliest, _))) => prop_assert!(runtime.now() < next && next <= earliest),
                (next, earliest) => prop_assert!(next.is_none() && earliest.is_none()),
            }
        }
    }
}
