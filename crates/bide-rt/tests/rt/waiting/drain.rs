use std::rc::Rc;

use bide_rt::WaitError::{Abandoned, Drained};
use bide_rt::{Drain, defer_close, first_ready, is_draining, sleep, spawn, wait_for_drain};

use super::STACK;
use crate::host::{HOUR, Host, Log, ms};

#[test]
fn the_start_of_a_drain_can_be_read_and_waited_for() {
    let host = Host::new(STACK);
    let early = host.start(|| (is_draining(), wait_for_drain(), is_draining()));
    let sleeper = host.start(|| sleep(ms(1)));
    host.runtime.begin_drain();
    host.advance(ms(1));
    assert_eq!(early.result(), Some((false, Ok(()), true)));
    assert_eq!(sleeper.result(), Some(Ok(())));
    assert_eq!(host.start(wait_for_drain).result(), Some(Ok(())));
}

#[test]
fn the_end_of_a_drain_fails_every_wait_from_then_on() {
    let host = Host::new(STACK);
    let task = host.start(|| [defer_close(|| sleep(HOUR)), sleep(HOUR)]);
    host.runtime.end_waits();
    host.settle();
    assert_eq!(task.result(), Some([Err(Drained); 2]));
    assert_eq!(host.start(|| sleep(HOUR)).result(), Some(Err(Drained)));
}

#[test]
fn ending_the_background_leaves_requests_waiting() {
    let host = Host::new(STACK);
    let request = host.start(|| sleep(ms(1)));
    let early = host.start(|| spawn(|| sleep(HOUR))).result().unwrap();
    host.settle();
    assert_eq!(
        (host.runtime.tasks(), host.runtime.background_tasks()),
        (2, 1)
    );
    host.runtime.end_background();
    let late = host.start(|| spawn(|| sleep(HOUR))).result().unwrap();
    host.advance(ms(1));
    assert_eq!([early.join(), late.join()], [Ok(Err(Drained)); 2]);
    assert_eq!(request.result(), Some(Ok(())));
    assert_eq!(host.runtime.background_tasks(), 0);
}

#[test]
fn a_dropped_runtime_ends_its_tasks_and_leaks_one_that_will_not_end() {
    let (host, (results, log)) = (Host::new(STACK), Log::pair());
    let local = Rc::new(());
    let held = local.clone();
    host.start(move || log.push(sleep(HOUR)));
    host.start(move || {
        let _held = held;
        while sleep(HOUR).is_err() {}
    });
    drop(host);
    assert_eq!(results.take(), [Err(Drained)]);
    assert_eq!(
        Rc::strong_count(&local),
        2,
        "the stubborn task was not unwound"
    );
}

#[test]
fn first_ready_names_the_source_and_consumes_nothing() {
    let host = Host::new(STACK);
    let task = host.start(|| {
        let (quick, slow) = (spawn(|| sleep(ms(1))), spawn(|| sleep(HOUR)));
        (
            first_ready(&[&Drain, &quick, &slow]),
            quick.join(),
            first_ready(&[&slow, &Drain]),
        )
    });
    host.settle();
    host.advance(ms(1));
    assert_eq!(task.result(), None);
    host.runtime.begin_drain();
    host.settle();
    assert_eq!(task.result(), Some((Ok(1), Ok(Ok(())), Ok(1))));
    assert_eq!(
        host.start(|| first_ready(&[])).result(),
        Some(Err(Abandoned))
    );
    assert!(host.notices.take().is_empty());
}

#[test]
fn first_ready_starves_no_source() {
    let host = Host::new(STACK);
    host.runtime.begin_drain();
    let task = host.start(|| {
        let mut picks = [0; 3];
        (0..300).for_each(|_| picks[first_ready(&[&Drain, &Drain, &Drain]).unwrap()] += 1);
        picks
    });
    assert!(host.finish(&task).iter().all(|&picks| picks > 50));
}
