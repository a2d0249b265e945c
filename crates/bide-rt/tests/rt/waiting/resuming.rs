use std::cell::Cell;
use std::error::Error;
use std::rc::Rc;
use std::{io, thread};

use bide_rt::embed::{can_wait, without_waits};
use bide_rt::{Resume, WaitError, WaitList, sleep, wait, wait_remote, with_deadline, yield_now};

use super::STACK;
use crate::host::{HOUR, Host, Log, ms};

#[test]
fn the_first_value_wins_and_the_second_is_late() {
    let (host, (handles, keep)) = (Host::new(STACK), Log::pair());
    let task = host.start(move || wait(|resume| keep.push(resume)));
    let first: Resume<u8> = handles.pop();
    let second = first.clone();
    assert!(second.is_waiting());
    first.resume(1);
    assert!(!second.is_waiting());
    assert_eq!(second.try_resume(2), Err(2));
    assert!(host.notices.take().is_empty());
    second.resume(3);
    assert_eq!(task.result(), None, "a resume only queues the waiter");
    host.settle();
    assert_eq!(task.result(), Some(Ok(1)));
    assert_eq!(host.notices.take(), ["late-resume await"]);
}

#[test]
fn a_value_from_inside_register_needs_no_turn() {
    let host = Host::new(STACK);
    let task = host.start(|| {
        (
            wait(|resume| resume.resume(1)),
            wait_remote(|resume| resume.resume(2)),
        )
    });
    assert_eq!(task.result(), Some((Ok(1), Ok(2))));
}

#[test]
fn a_stale_handle_does_not_touch_the_next_wait() {
    let (host, (handles, keep)) = (Host::new(STACK), Log::pair());
    let task = host.start(move || {
        let first = with_deadline(ms(1), || wait::<()>(|resume| keep.push(resume)));
        (first, sleep(ms(5)))
    });
    host.advance(ms(1));
    handles.pop().resume(());
    host.advance(ms(4));
    assert_eq!(task.result(), None);
    host.advance(ms(1));
    assert_eq!(
        task.result(),
        Some((Err(WaitError::DeadlinePassed), Ok(())))
    );
    assert_eq!(host.notices.take(), ["late-resume await"]);
}

#[test]
fn dropping_every_handle_abandons_the_wait() {
    let (host, (handles, keep)) = (Host::new(STACK), Log::pair());
    let task = host.start(move || wait::<()>(|resume| keep.push(resume)));
    let last = handles.pop().clone();
    host.settle();
    assert_eq!(task.result(), None);
    drop(last);
    host.settle();
    assert_eq!(task.result(), Some(Err(WaitError::Abandoned)));
    assert_eq!(
        host.start(|| wait::<()>(drop)).result(),
        Some(Err(WaitError::Abandoned))
    );
}

#[test]
fn waits_fail_where_nothing_can_be_suspended() {
    assert_eq!(sleep(ms(1)), Err(WaitError::CannotWait));
    let task = Host::new(STACK).start(|| {
        let in_register = wait(|resume| resume.resume(sleep(ms(1)))).unwrap();
        (without_waits(|| sleep(ms(1))), in_register, can_wait())
    });
    assert_eq!(
        task.result(),
        Some((Err(WaitError::CannotWait), Err(WaitError::CannotWait), true))
    );
    assert!(!can_wait());
}

#[test]
fn a_destructor_run_by_a_panic_cannot_wait() {
    struct Flush(Log<Result<(), WaitError>>);
    impl Drop for Flush {
        fn drop(&mut self) {
            self.0.push(sleep(ms(1)));
        }
    }
    let (host, (flushes, log)) = (Host::new(STACK), Log::pair());
    host.start(move || {
        let _flush = Flush(log);
        yield_now().unwrap();
        panic!("boom {}", 7);
    });
    host.settle();
    assert_eq!(flushes.take(), [Err(WaitError::CannotWait)]);
    assert_eq!(host.notices.take(), ["panicked: boom 7"]);
    assert_eq!(host.runtime.tasks(), 0);
}

#[test]
fn a_panic_in_register_ends_its_wait() {
    let (host, (handles, keep)) = (Host::new(STACK), Log::pair());
    let task = host.start(move || {
        let caught = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            wait_remote::<()>(|resume| {
                keep.push(resume);
                panic!("in register");
            })
        }));
        (caught.is_err(), sleep(ms(1)))
    });
    assert_eq!(handles.pop().try_resume(()), Err(()));
    host.advance(ms(1));
    assert_eq!(task.result(), Some((true, Ok(()))));
}

#[test]
fn a_loop_over_instant_waits_lets_the_loop_turn() {
    let attempts: [fn(); 3] = [
        || assert!(wait(|resume| resume.resume(())).is_ok()),
        || assert!(wait::<()>(drop).is_err()),
        || assert!(with_deadline(ms(0), || sleep(HOUR)).is_err()),
    ];
    for attempt in attempts {
        let (host, stop) = (Host::new(STACK), Rc::new(Cell::new(false)));
        let stopped = stop.clone();
        let task = host.start(move || {
            while !stopped.get() {
                attempt();
            }
        });
        assert!(host.turn());
        stop.set(true);
        assert!(host.turn());
        assert_eq!(task.result(), Some(()));
    }
}

#[test]
fn a_yield_outlasts_the_turn_that_started_its_task() {
    let host = Host::new(STACK);
    let task = host.start(yield_now);
    host.runtime.run_ready();
    assert_eq!(task.result(), None);
    host.turn();
    assert_eq!(task.result(), Some(Ok(())));
}

#[test]
fn another_thread_can_resume_or_abandon() {
    let host = Host::new(STACK);
    let resumed =
        host.start(|| wait_remote(|resume| drop(thread::spawn(move || resume.resume(5)))));
    let abandoned =
        host.start(|| wait_remote::<u8>(|resume| drop(thread::spawn(move || drop(resume)))));
    assert_eq!(host.finish(&resumed), Ok(5));
    assert_eq!(host.finish(&abandoned), Err(WaitError::Abandoned));
}

#[test]
fn a_remote_value_is_either_delivered_or_handed_back() {
    let (host, (handles, keep)) = (Host::new(STACK), Log::pair());
    for round in 0..300 {
        let keep = keep.clone();
        let task =
            host.start(move || with_deadline(ms(1), || wait_remote(|resume| keep.push(resume))));
        let resume = handles.pop();
        let sender = thread::spawn(move || resume.try_resume(round));
        (0..round % 30).for_each(|_| thread::yield_now());
        host.runtime.advance(ms(1));
        let expected = sender
            .join()
            .unwrap()
            .map(|()| round)
            .map_err(|_| WaitError::DeadlinePassed);
        assert_eq!(host.finish(&task), expected);
    }
}

#[test]
fn a_late_remote_resume_is_logged_on_the_loop() {
    let (host, (handles, keep)) = (Host::new(STACK), Log::pair());
    host.start(move || with_deadline(ms(1), || wait_remote(|resume| keep.push(resume))));
    host.advance(ms(1));
    let resume = handles.pop();
    assert!(!resume.is_waiting());
    thread::spawn(move || resume.resume(())).join().unwrap();
    host.settle();
    assert_eq!(host.notices.take(), ["late-resume await"]);
}

#[test]
fn a_wait_list_wakes_in_order_and_forgets_leavers() {
    let (host, list) = (Host::new(STACK), WaitList::new());
    let tasks = [(); 5].map(|()| {
        let list = list.clone();
        host.start(move || list.wait())
    });
    host.close(&tasks[2]);
    host.settle();
    assert_eq!(list.len(), 4);
    host.close(&tasks[0]);
    assert_eq!(list.wake_one('a'), Ok(()));
    assert_eq!(list.wake_all('b'), 2);
    assert_eq!(list.wake_one('c'), Err('c'));
    host.settle();
    let gone = Err(WaitError::ClientClosed);
    assert_eq!(
        tasks.map(|task| task.result().unwrap()),
        [gone, Ok('a'), gone, Ok('b'), Ok('b')]
    );
    assert!(list.is_empty());
    assert!(host.notices.take().is_empty());
}

#[test]
fn an_error_keeps_its_meaning_through_io_error() {
    let task = Host::new(STACK).start(|| with_deadline(ms(0), || Ok::<_, io::Error>(sleep(HOUR)?)));
    let error = task.result().unwrap().unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    assert_eq!(
        error.source().unwrap().downcast_ref(),
        Some(&WaitError::DeadlinePassed)
    );
    assert_eq!(
        io::Error::from(WaitError::Cancelled).kind(),
        io::ErrorKind::Other
    );
}
