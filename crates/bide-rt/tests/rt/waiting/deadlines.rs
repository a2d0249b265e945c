use std::rc::Rc;
use std::time::Duration;

use bide_rt::WaitError::{CannotWait, DeadlinePassed};
use bide_rt::embed::Settings;
use bide_rt::{around_waits, now, sleep, wait, wait_remote, with_deadline};

use super::STACK;
use crate::host::{HOUR, Host, Log, Request, ms};

#[test]
fn a_sleep_is_never_early() {
    let host = Host::new(STACK);
    host.advance(Duration::from_micros(300));
    let task = host.start(|| {
        let start = now();
        sleep(ms(10)).map(|()| now() - start)
    });
    host.advance(Duration::from_micros(9_999));
    assert_eq!(task.result(), None);
    host.advance(Duration::from_micros(701));
    assert_eq!(task.result(), Some(Ok(Duration::from_micros(10_700))));
}

#[test]
fn a_sleep_is_never_early_by_the_real_clock() {
    let host = Host::with(STACK, Settings::default());
    let task = host.start(|| {
        [1, 700, 1_000, 2_500]
            .map(Duration::from_micros)
            .into_iter()
            .all(|duration| {
                let start = std::time::Instant::now();
                sleep(duration).is_ok() && start.elapsed() >= duration
            })
    });
    assert!(host.finish(&task));
}

#[test]
fn the_longest_durations_never_end() {
    let host = Host::new(STACK);
    let task = host.start(|| with_deadline(Duration::MAX, || sleep(Duration::MAX)));
    host.advance(Duration::MAX);
    assert_eq!(task.result(), None);
    assert_eq!(host.runtime.after(Duration::MAX), u64::MAX);
}

#[test]
fn a_deadline_fails_the_pending_wait_and_all_further_ones_inside() {
    let host = Host::new(STACK);
    let task = host.start(|| {
        let inside = with_deadline(ms(10), || {
            [sleep(ms(4)), sleep(HOUR), wait(|resume| resume.resume(()))]
        });
        (inside, sleep(ms(1)))
    });
    [4, 6, 1]
        .into_iter()
        .for_each(|step| host.advance(ms(step)));
    assert_eq!(
        task.result(),
        Some(([Ok(()), Err(DeadlinePassed), Err(DeadlinePassed)], Ok(())))
    );
    assert_eq!(host.runtime.next_timer(), None);
}

#[test]
fn a_deadline_passes_while_code_runs() {
    let task = Host::with(STACK, Settings::default()).start(|| {
        with_deadline(ms(1), || {
            std::thread::sleep(ms(2));
            wait(|resume| resume.resume(()))
        })
    });
    assert_eq!(task.result(), Some(Err(DeadlinePassed)));
}

#[test]
fn the_earliest_of_nested_deadlines_applies() {
    for (outer, inner, afterwards) in [(5, 50, Err(DeadlinePassed)), (50, 5, Ok(()))] {
        let host = Host::new(STACK);
        let task = host.start(move || {
            with_deadline(ms(outer), || {
                (
                    with_deadline(ms(inner), || sleep(HOUR)),
                    wait(|resume| resume.resume(())),
                )
            })
        });
        host.advance(ms(4));
        assert_eq!(task.result(), None);
        host.advance(ms(1));
        assert_eq!(task.result(), Some((Err(DeadlinePassed), afterwards)));
    }
}

#[test]
fn a_deadline_stays_with_its_own_task() {
    let host = Host::new(STACK);
    let limited = host.start(|| with_deadline(ms(5), || sleep(ms(1)).and(sleep(HOUR))));
    let free = host.start(|| sleep(ms(1)).and(sleep(ms(9))));
    host.advance(ms(1));
    host.advance(ms(9));
    assert_eq!(
        (limited.result(), free.result()),
        (Some(Err(DeadlinePassed)), Some(Ok(())))
    );
}

#[test]
fn the_owners_deadline_is_outermost() {
    let (host, request) = (Host::new(STACK), Rc::new(Request::default()));
    request.deadline.set(Some(host.runtime.after(ms(3))));
    let task = host
        .try_start(request, || with_deadline(HOUR, || sleep(ms(4))))
        .unwrap();
    host.advance(ms(3));
    assert_eq!(task.result(), Some(Err(DeadlinePassed)));
}

#[test]
fn a_value_that_came_first_beats_the_deadline() {
    let (host, (locals, local), (remotes, remote)) = (Host::new(STACK), Log::pair(), Log::pair());
    let tasks = [
        host.start(move || with_deadline(ms(1), || wait(|resume| local.push(resume)))),
        host.start(move || with_deadline(ms(1), || wait_remote(|resume| remote.push(resume)))),
    ];
    locals.pop().resume(7);
    remotes.pop().resume(7);
    host.advance(HOUR);
    assert_eq!(tasks.map(|task| task.result()), [Some(Ok(7)); 2]);
}

#[test]
fn hooks_leave_innermost_first_and_enter_outermost_first() {
    let (host, (calls, log)) = (Host::new(STACK), Log::pair());
    host.start(move || {
        let inner = || {
            around_waits(
                || log.push("enter inner"),
                || log.push("leave inner"),
                || sleep(ms(1)),
            )
        };
        around_waits(
            || log.push("enter outer"),
            || log.push("leave outer"),
            inner,
        )
        .and(sleep(ms(1)))
    });
    assert_eq!(calls.take(), ["leave inner", "leave outer"]);
    host.start(|| sleep(ms(1)));
    host.advance(ms(1));
    host.advance(ms(1));
    assert_eq!(calls.take(), ["enter outer", "enter inner"]);
    assert_eq!(host.runtime.tasks(), 0);
}

#[test]
fn hooks_cannot_wait_and_run_for_a_failed_wait_too() {
    let (host, (calls, log)) = (Host::new(STACK), Log::pair());
    let task = host.start(move || {
        let hook = || log.push(sleep(ms(1)));
        with_deadline(ms(0), || around_waits(hook, hook, || sleep(HOUR)))
    });
    assert_eq!(task.result(), Some(Err(DeadlinePassed)));
    assert_eq!(calls.take(), [Err(CannotWait); 2]);
}
