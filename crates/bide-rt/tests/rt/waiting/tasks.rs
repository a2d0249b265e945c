use bide_rt::WaitError::{Abandoned, Cancelled, ClientClosed, DeadlinePassed};
use bide_rt::embed::Settings;
use bide_rt::{JoinError, all, race, sleep, spawn, waiters, with_deadline};

use super::STACK;
use crate::host::{HOUR, Host, Log, ms, simulated};

#[test]
fn a_spawned_task_starts_later_and_outlives_its_request() {
    let (host, (steps, log)) = (Host::new(STACK), Log::pair());
    let task = host.start(move || {
        with_deadline(ms(1), || {
            let background = log.clone();
            spawn(move || {
                background.push("started");
                background.push(if sleep(ms(5)).is_ok() {
                    "slept"
                } else {
                    "failed"
                });
            });
            log.push("spawned");
            sleep(HOUR)
        })
    });
    host.close(&task);
    host.settle();
    host.advance(ms(5));
    assert_eq!(steps.take(), ["spawned", "started", "slept"]);
}

#[test]
fn a_failed_join_loses_nothing() {
    let host = Host::new(STACK);
    let task = host.start(|| {
        let handle = spawn(|| sleep(ms(5)).map_or(0, |()| 7));
        [
            with_deadline(ms(1), || handle.join()),
            handle.join(),
            handle.join(),
        ]
    });
    [0, 1, 4]
        .into_iter()
        .for_each(|step| host.advance(ms(step)));
    assert_eq!(
        task.result(),
        Some([
            Err(JoinError::Wait(DeadlinePassed)),
            Ok(7),
            Err(JoinError::AlreadyJoined)
        ])
    );
}

#[test]
fn a_spawned_panic_is_logged_and_joined_as_an_error() {
    let host = Host::new(STACK);
    let task = host.start(|| spawn::<()>(|| panic!("in the background")).join());
    assert_eq!(host.finish(&task), Err(JoinError::Panicked));
    assert_eq!(host.notices.take(), ["panicked: in the background"]);
}

#[test]
fn a_spawn_past_the_cap_is_logged_and_joined_as_an_error() {
    let host = Host::with(
        STACK,
        Settings {
            max_waiters: Some(1),
            ..simulated()
        },
    );
    assert_eq!(
        host.start(|| spawn(|| ()).join()).result(),
        Some(Err(JoinError::NotStarted))
    );
    assert_eq!(
        host.notices.take(),
        ["spawn-failed: the cap on waiters is reached"]
    );
}

#[test]
fn a_task_spawned_before_any_runtime_is_adopted() {
    let (kept, cancelled) = (spawn(|| sleep(ms(1))), spawn(|| sleep(ms(1))));
    cancelled.cancel();
    let host = Host::new(STACK);
    host.settle();
    host.advance(ms(1));
    assert_eq!(
        [kept.join(), cancelled.join()],
        [Ok(Ok(())), Ok(Err(Cancelled))]
    );
}

#[test]
fn a_spawn_goes_to_the_runtime_entered_last() {
    let (first, second) = (Host::new(STACK), Host::new(STACK));
    let guards = (first.runtime.enter(), second.runtime.enter());
    spawn(|| ());
    drop(guards.0);
    spawn(|| ());
    assert_eq!((first.runtime.tasks(), second.runtime.tasks()), (0, 2));
}

#[test]
fn all_runs_its_branches_at_once_and_keeps_their_order() {
    let host = Host::new(STACK);
    let task = host.start(|| all([3, 1, 2].map(|n| move || sleep(ms(n)).map(|()| n)).to_vec()));
    let mixed = host.start(|| all((|| sleep(ms(3)), || "two", || 3)));
    (0..4).for_each(|step| host.advance(ms(step.min(1))));
    assert_eq!(task.result(), Some(Ok(vec![Ok(3), Ok(1), Ok(2)])));
    assert_eq!(mixed.result(), Some(Ok((Ok(()), "two", 3))));
}

#[test]
fn no_branches_is_an_empty_all_and_an_abandoned_race() {
    let task = Host::new(STACK).start(|| (all(Vec::<fn()>::new()), race(Vec::<fn()>::new())));
    assert_eq!(
        task.result(),
        Some((Ok(Vec::new()), Err(JoinError::Wait(Abandoned))))
    );
}

#[test]
fn a_race_cancels_its_losers() {
    let (host, (losers, log)) = (Host::new(STACK), Log::pair());
    let task = host.start(move || {
        let slow = move || {
            log.push([sleep(HOUR), sleep(HOUR)]);
            "slow"
        };
        race((slow, || sleep(ms(1)).map_or("failed", |()| "fast")))
    });
    host.settle();
    host.advance(ms(1));
    assert_eq!(task.result(), Some(Ok("fast")));
    assert_eq!(losers.take(), [[Err(Cancelled); 2]]);
    assert_eq!(host.runtime.tasks(), 0);
}

#[test]
fn a_parents_close_cancels_its_branches_and_theirs() {
    let (host, (ends, log)) = (Host::new(STACK), Log::pair());
    let leaf = move || log.push(sleep(HOUR));
    let task = host.start(move || all((leaf.clone(), move || all((leaf.clone(), leaf)))));
    host.settle();
    host.close(&task);
    host.settle();
    assert_eq!(task.result(), Some(Err(JoinError::Wait(ClientClosed))));
    assert_eq!(ends.take(), [Err(Cancelled); 3]);
    assert_eq!(host.runtime.tasks(), 0);
    assert!(host.notices.take().is_empty());
}

#[test]
fn a_branch_that_panics_or_cannot_start_ends_the_rest() {
    let host = Host::with(
        STACK,
        Settings {
            max_waiters: Some(3),
            ..simulated()
        },
    );
    let task = host.start(|| all((|| sleep(HOUR), || -> u8 { panic!("in a branch") })));
    assert_eq!(host.finish(&task), Err(JoinError::Panicked));
    host.settle();
    let task = host.start(|| all(vec![|| sleep(HOUR); 9]));
    assert_eq!(host.finish(&task), Err(JoinError::NotStarted));
    host.settle();
    assert_eq!(
        host.notices.take(),
        [
            "panicked: in a branch",
            "spawn-failed: the cap on waiters is reached"
        ]
    );
    assert_eq!(host.runtime.tasks(), 0);
}

#[test]
fn waiters_are_listed_oldest_first_with_request_kind_and_age() {
    let host = Host::new(STACK);
    host.start(|| sleep(ms(3)).map(|()| race(vec![bide_rt::wait_for_drain])));
    spawn(|| sleep(HOUR));
    [0, 3, 4]
        .into_iter()
        .for_each(|step| host.advance(ms(step)));
    let listing: Vec<_> = host
        .start(waiters)
        .result()
        .unwrap()
        .iter()
        .map(ToString::to_string)
        .collect();
    assert_eq!(
        listing,
        [
            "background task: sleep for 7 ms",
            "GET /test: race for 4 ms",
            "GET /test: drain for 4 ms"
        ]
    );
}
