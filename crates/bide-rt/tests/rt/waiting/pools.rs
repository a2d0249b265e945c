use std::error::Error;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use bide_rt::WaitError::{CannotWait, ClientClosed, DeadlinePassed};
use bide_rt::embed::Settings;
use bide_rt::{BlockingError, ResolveError, blocking, resolve, waiters, with_deadline};

use super::STACK;
use crate::host::{Host, Started, ms, simulated};

fn ip(text: &str) -> IpAddr {
    text.parse().unwrap()
}

/// A host whose one blocking thread is busy until the sender is dropped.
fn busy_host(
    blocking_queue: usize,
) -> (Host, Started<Result<(), BlockingError>>, mpsc::Sender<()>) {
    let host = Host::with(
        STACK,
        Settings {
            blocking_threads: 1,
            blocking_queue,
            ..simulated()
        },
    );
    let ((release, released), (begin, begun)) = (mpsc::channel(), mpsc::channel());
    let task = host.start(|| {
        blocking(move || {
            begin.send(()).unwrap();
            released.recv().unwrap_err();
        })
    });
    begun.recv().unwrap();
    (host, task, release)
}

#[test]
fn a_blocking_panic_is_an_error_and_the_pool_goes_on() {
    let host = Host::with(
        STACK,
        Settings {
            blocking_threads: 1,
            ..simulated()
        },
    );
    let task = host.start(|| (blocking::<()>(|| panic!("in a job")), blocking(|| 7)));
    assert_eq!(host.finish(&task), (Err(BlockingError::Panicked), Ok(7)));
    assert_eq!(blocking(|| ()), Err(BlockingError::Wait(CannotWait)));
}

#[test]
fn blocking_jobs_run_side_by_side() {
    let (host, barrier) = (Host::new(STACK), Arc::new(std::sync::Barrier::new(4)));
    let tasks = [(); 4].map(|()| {
        let barrier = barrier.clone();
        host.start(|| blocking(move || barrier.wait().is_leader()))
    });
    assert_eq!(
        tasks
            .iter()
            .filter(|task| host.finish(task).unwrap())
            .count(),
        1
    );
}

#[test]
fn a_full_blocking_queue_makes_callers_wait_their_turn() {
    let (host, _, release) = busy_host(1);
    let (ran, order) = mpsc::channel();
    let tasks = [0, 1, 2, 3].map(|nth| {
        let ran = ran.clone();
        host.start(move || blocking(move || ran.send(nth).unwrap()))
    });
    let kinds: Vec<_> = host
        .start(waiters)
        .result()
        .unwrap()
        .iter()
        .map(|waiter| waiter.kind)
        .collect();
    assert_eq!(
        kinds,
        [
            "blocking",
            "blocking",
            "blocking-queue",
            "blocking-queue",
            "blocking-queue"
        ]
    );
    assert_eq!(host.runtime.blocking_jobs(), 2);
    host.close(&tasks[1]);
    drop(release);
    assert_eq!(host.finish(&tasks[3]), Ok(()));
    assert_eq!(order.try_iter().collect::<Vec<_>>(), [0, 2, 3]);
    host.until(|| (host.runtime.tasks() == 0).then_some(()));
    assert_eq!(host.runtime.blocking_jobs(), 0);
}

#[test]
fn an_abandoned_job_in_the_queue_is_dropped_at_once_and_never_runs() {
    let (host, _, _release) = busy_host(8);
    let ran = Arc::new(AtomicBool::new(false));
    let flag = ran.clone();
    let task = host.start(|| blocking(move || flag.store(true, Ordering::SeqCst)));
    host.close(&task);
    host.settle();
    assert_eq!(task.result(), Some(Err(BlockingError::Wait(ClientClosed))));
    assert!(
        !Arc::into_inner(ran)
            .expect("the job was dropped")
            .into_inner()
    );
    assert_eq!(host.notices.take(), ["late-resume blocking"]);
}

#[test]
fn an_abandoned_job_that_is_running_reports_late() {
    let (host, task, release) = busy_host(8);
    host.close(&task);
    host.settle();
    assert_eq!(host.runtime.blocking_jobs(), 0);
    drop(release);
    assert_eq!(
        host.until(|| host.notices.take().pop()),
        "late-resume blocking"
    );
}

#[test]
fn a_stuck_job_does_not_block_shutdown() {
    let (host, task, _release) = busy_host(8);
    drop(host);
    assert_eq!(
        task.result(),
        Some(Err(BlockingError::Wait(bide_rt::WaitError::Drained)))
    );
}

#[test]
fn the_system_resolver_finds_localhost() {
    let host = Host::with(STACK, Settings::default());
    let addresses = host.finish(&host.start(|| resolve("localhost"))).unwrap();
    assert!(addresses.contains(&ip("127.0.0.1")) && addresses.iter().all(IpAddr::is_loopback));
}

#[test]
fn invalid_names_and_addresses_need_no_lookup() {
    let host = Host::new(STACK);
    let lookup = |name: String| host.start(move || resolve(&name)).result();
    for name in [String::new(), ".".into(), "a\0b".into(), "a".repeat(254)] {
        assert_eq!(lookup(name).unwrap().unwrap_err().reason(), "invalid-name");
    }
    for (name, address) in [("127.0.0.1", "127.0.0.1"), ("::1", "::1"), ("[::1]", "::1")] {
        assert_eq!(lookup(name.into()), Some(Ok(vec![ip(address)])));
    }
    assert!(host.runtime.pending_lookups().is_empty());
    assert_eq!(
        lookup("a".repeat(253) + "."),
        None,
        "the longest name is looked up"
    );
}

#[test]
fn simulated_lookups_are_answered_oldest_first_without_repeats() {
    let host = Host::new(STACK);
    let tasks = ["a.test", "b.test", "a.test"].map(|name| host.start(move || resolve(name)));
    assert_eq!(
        host.runtime.pending_lookups(),
        ["a.test", "b.test", "a.test"]
    );
    let (v6, v4) = (ip("::1"), ip("127.0.0.1"));
    assert!(host.runtime.answer_lookup("a.test", Ok(vec![v6, v4, v6])));
    assert!(
        host.runtime
            .answer_lookup("b.test", Err(ResolveError::NoName))
    );
    assert!(!host.runtime.answer_lookup("b.test", Ok(Vec::new())));
    host.settle();
    assert_eq!(
        tasks.map(|task| task.result()),
        [
            Some(Ok(vec![v6, v4])),
            Some(Err(ResolveError::NoName)),
            None
        ]
    );
}

#[test]
fn an_abandoned_lookup_is_a_late_resume() {
    let host = Host::new(STACK);
    let task = host.start(|| with_deadline(ms(1), || resolve("slow.test")));
    host.advance(ms(1));
    let error = task.result().unwrap().unwrap_err();
    assert_eq!(
        error.source().unwrap().downcast_ref(),
        Some(&DeadlinePassed)
    );
    host.runtime.answer_lookup("slow.test", Ok(Vec::new()));
    assert_eq!(host.notices.take(), ["late-resume resolve"]);
}

#[test]
fn an_abandoned_system_lookup_is_a_late_resume_run_or_not() {
    let host = Host::with(
        STACK,
        Settings {
            resolver_threads: 1,
            ..Settings::default()
        },
    );
    let tasks: Vec<_> = (0..200)
        .map(|_| host.start(|| resolve("localhost")))
        .collect();
    tasks.iter().rev().for_each(|task| host.close(task));
    let abandoned = tasks
        .iter()
        .filter(|task| host.finish(task).is_err())
        .count();
    let mut notices = Vec::new();
    host.until(|| {
        notices.extend(host.notices.take());
        (notices.len() >= abandoned).then_some(())
    });
    assert_eq!(notices, vec!["late-resume resolve"; abandoned]);
}
