use std::hint::black_box;
use std::rc::Rc;

use bide_rt::embed::{Runtime, Settings, StartError, on_packed_stack};
use bide_rt::{WaitError, sleep, spawn, with_deadline, yield_now};

use super::STACK;
use crate::host::{HOUR, Host, Stack, at_depth, ms, simulated};

#[test]
fn frames_survive_other_tasks_and_sweeps() {
    let host = Host::new(STACK);
    let tasks: Vec<_> = (0..100)
        .map(|nth| {
            host.start(move || {
                for depth in [nth, 100 - nth, 0] {
                    at_depth(depth, &mut || sleep(ms(1_000))).unwrap();
                }
            })
        })
        .collect();
    (0..30).for_each(|_| host.advance(ms(100)));
    assert!(tasks.iter().all(|task| task.result().is_some()));
}

#[test]
fn the_counters_follow_stacks_and_return_to_zero() {
    let host = Host::new(STACK);
    host.start(|| at_depth(40, &mut || sleep(ms(1))));
    let stats = host.runtime.stats();
    assert_eq!(stats.waiters, 1);
    assert!(
        (40 << 10..80 << 10).contains(&stats.stack_bytes),
        "{stats:?}"
    );
    assert!(
        (40 << 10..=stats.stack_bytes).contains(&stats.deepest_stack),
        "{stats:?}"
    );
    host.advance(ms(1));
    let stats = host.runtime.stats();
    assert_eq!((stats.waiters, stats.stack_bytes), (0, 0));
}

#[test]
fn the_deepest_stack_includes_calls_that_did_not_wait() {
    let host = Host::new(STACK);
    host.start(|| at_depth(200, &mut || ()));
    (0..2).for_each(|_| host.runtime.advance(ms(300)));
    assert!(host.runtime.stats().deepest_stack >= 200 << 10);
}

#[test]
fn past_the_cap_a_task_is_refused_and_dropped() {
    let host = Host::with(
        STACK,
        Settings {
            max_waiters: Some(1),
            ..simulated()
        },
    );
    host.start(|| sleep(ms(1)));
    let captured = Rc::new(());
    let held = captured.clone();
    let refused = host.try_start(Rc::default(), move || drop(held));
    assert!(matches!(refused, Err(StartError::TooManyWaiters)));
    assert_eq!(Rc::strong_count(&captured), 1);
    host.advance(ms(1));
    assert_eq!(host.start(|| 1).result(), Some(1));
}

#[test]
fn an_embedder_can_start_a_task_past_the_cap() {
    let settings = Settings {
        max_waiters: Some(1),
        ..simulated()
    };
    let host = Host::with(STACK, settings);
    host.start(|| sleep(ms(1)));
    let owner = Rc::<crate::host::Request>::default();
    let started = host.runtime.start_past_cap(owner, || sleep(ms(1)).unwrap());
    assert!(started.is_ok());
    assert_eq!(host.runtime.tasks(), 2);
    host.advance(ms(1));
    assert_eq!(host.runtime.tasks(), 0);
}

#[test]
fn a_large_closure_starts() {
    let (host, table) = (Host::new(STACK), black_box([3_u8; 5000]));
    let task = host
        .start(move || yield_now().map(|()| table.iter().map(|&n| usize::from(n)).sum::<usize>()));
    assert_eq!(host.finish(&task), Ok(15_000));
}

#[test]
fn only_the_task_that_asked_is_packed() {
    let host = Host::new(STACK);
    let task = host.start(|| (spawn(on_packed_stack).join(), on_packed_stack()));
    assert!(!on_packed_stack());
    assert_eq!(host.finish(&task), (Ok(false), STACK == Stack::Packed));
}

#[test]
fn a_task_can_run_a_runtime_of_its_own() {
    let host = Host::new(STACK);
    let task = host.start(|| {
        with_deadline(ms(1), || {
            let inner = Runtime::new(simulated(), |_| {}).unwrap();
            (inner.block_on(|| sleep(HOUR)), sleep(HOUR))
        })
    });
    host.advance(ms(1));
    assert_eq!(
        task.result(),
        Some((Ok(()), Err(WaitError::DeadlinePassed)))
    );
}

#[test]
fn a_task_cannot_start_another_in_place() {
    let host = Rc::new(Host::new(STACK));
    let inner = host.clone();
    host.start(move || drop(inner.start(|| ())));
    assert_eq!(
        host.notices.take(),
        ["panicked: a runtime's tasks are run by its loop, not by one another"]
    );
}

#[test]
fn a_wait_from_a_foreign_stack_keeps_the_frames_beneath_it() {
    let host = Host::new(STACK);
    let task = host.start(|| {
        let mut foreign = corosensei::stack::DefaultStack::default();
        at_depth(20, &mut || {
            corosensei::on_stack(&mut foreign, || sleep(ms(900)))
        })
    });
    (0..3).for_each(|_| host.advance(ms(300)));
    assert_eq!(task.result(), Some(Ok(())));
}
