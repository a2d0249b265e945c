//! Many waiters, and memory that comes back. Each test has a process to itself.
#![cfg(target_os = "linux")]

use std::fs;
use std::rc::Rc;

use bide_rt::embed::{Settings, StartError, at_waiter_cap};
use bide_rt::{Drain, WaitList, first_ready, sleep, spawn, with_deadline};

use crate::host::{HOUR, Host, Request, Stack, at_depth, ms, simulated};
use crate::processes::{alone, set_limit};

const MIB: usize = 1 << 20;

/// Resident anonymous memory and page tables.
pub(crate) fn memory() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let lines = status
        .lines()
        .filter(|line| line.starts_with("RssAnon") || line.starts_with("VmPTE"));
    lines
        .map(|line| {
            line.split_whitespace()
                .nth(1)
                .unwrap()
                .parse::<usize>()
                .unwrap()
                << 10
        })
        .sum()
}

fn has_guard_markers() -> bool {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let version: Vec<u32> = release
        .split('.')
        .take(2)
        .map(|part| part.parse().unwrap())
        .collect();
    version >= vec![6, 13] && !cfg!(bide_portable)
}

fn fifty_thousand_wait_at_once(stack: Stack) {
    let (host, list) = (Host::new(stack), WaitList::new());
    let mut tasks = Vec::new();
    for _ in 0..50_000 {
        let list = list.clone();
        match host.try_start(Rc::default(), move || with_deadline(HOUR, || list.wait())) {
            Ok(task) => tasks.push(task),
            // Each guard costs two mappings here, and the cap comes before the kernel's limit.
            Err(StartError::TooManyWaiters) if stack == Stack::Private && !has_guard_markers() => {
                assert!(at_waiter_cap());
                let owner = Rc::<Request>::default();
                assert!(host.runtime.start_past_cap(owner, || ()).is_ok());
                break;
            }
            Err(error) => panic!("{error:?} after {} tasks", tasks.len()),
        }
    }
    assert!(tasks.len() > 20_000);
    assert_eq!(list.wake_all(3), tasks.len());
    host.settle();
    assert!(tasks.iter().all(|task| task.result() == Some(Ok(3))));
}

#[test]
fn fifty_thousand_private_stacks_wait_at_once() {
    alone(|| fifty_thousand_wait_at_once(Stack::Private));
}

#[test]
fn fifty_thousand_packed_stacks_wait_at_once() {
    alone(|| fifty_thousand_wait_at_once(Stack::Packed));
}

#[test]
fn a_wait_that_lasts_gives_back_what_a_deep_call_dirtied() {
    alone(|| {
        let (host, before) = (Host::new(Stack::Private), memory());
        for _ in 0..200 {
            host.start(|| {
                at_depth(300, &mut || ());
                sleep(HOUR)
            });
        }
        assert!(memory() > before + 50 * MIB);
        (0..2).for_each(|_| host.advance(ms(300)));
        assert!(memory() < before + 6 * MIB);
    });
}

#[test]
fn a_loop_that_goes_idle_gives_back_a_bursts_stacks_and_then_rests() {
    alone(|| {
        let (host, before) = (Host::with(Stack::Private, Settings::default()), memory());
        let list = WaitList::new();
        for _ in 0..5_000 {
            let list = list.clone();
            host.start(move || at_depth(10, &mut || list.wait()));
        }
        assert!(memory() > before + 50 * MIB);
        list.wake_all(());
        host.until(|| (memory() < before + 4 * MIB).then_some(()));
        let rests = (0..100).any(|_| {
            let start = std::time::Instant::now();
            host.runtime.poll(Some(ms(400)), |_| {}).unwrap();
            start.elapsed() >= ms(400)
        });
        assert!(rests);
    });
}

#[test]
#[cfg(target_env = "gnu")]
fn the_heap_comes_back_after_a_burst_even_under_a_survivor() {
    alone(|| {
        let (host, before) = (Host::new(Stack::Packed), memory());
        (0..70_000).for_each(|_| drop(host.start(|| sleep(ms(1)))));
        host.start(|| sleep(HOUR));
        assert!(memory() > before + 25 * MIB);
        (0..4).for_each(|_| host.advance(ms(300)));
        assert!(memory() < before + 6 * MIB);
    });
}

#[test]
fn a_shallow_task_is_not_reported_as_deep() {
    alone(|| {
        let host = Host::new(Stack::Private);
        host.start(|| sleep(HOUR));
        (0..2).for_each(|_| host.runtime.advance(ms(300)));
        assert!(host.runtime.stats().deepest_stack <= 8 << 10);
    });
}

#[test]
fn a_source_that_is_never_ready_does_not_collect_handles() {
    alone(|| {
        let host = Host::new(Stack::Private);
        let task = host.start(|| {
            let before = memory();
            (0..100_000).for_each(|_| assert_eq!(first_ready(&[&Drain, &spawn(|| ())]), Ok(1)));
            memory().saturating_sub(before)
        });
        assert!(host.finish(&task) < 2 * MIB);
    });
}

#[test]
fn a_failed_stack_allocation_is_an_error_and_service_returns() {
    alone(|| {
        set_limit(libc::RLIMIT_AS as _, 4 << 30);
        let settings = Settings {
            stack_bytes: 16 << 20,
            max_waiters: Some(usize::MAX),
            ..simulated()
        };
        let host = Host::with(Stack::Private, settings);
        let refusal = (0..1000).find_map(|_| host.try_start(Rc::default(), || sleep(ms(1))).err());
        assert!(
            matches!(refusal, Some(StartError::NoStack(_))),
            "{refusal:?}"
        );
        host.advance(ms(1));
        assert_eq!(host.start(|| 1).result(), Some(1));
    });
}

#[test]
fn the_default_cap_follows_a_limit_on_address_space() {
    alone(|| {
        set_limit(libc::RLIMIT_AS as _, 4 << 30);
        let host = Host::new(Stack::Private);
        let refusal =
            (0..10_000).find_map(|_| host.try_start(Rc::default(), || sleep(ms(1))).err());
        assert!(
            matches!(refusal, Some(StartError::TooManyWaiters)),
            "{refusal:?}"
        );
    });
}
