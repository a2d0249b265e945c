use std::thread;

use bide_rt::WaitError::{ClientClosed, DeadlinePassed};
use bide_rt::sync::{Lock, Semaphore};
use bide_rt::{sleep, with_deadline, yield_now};

use super::STACK;
use crate::host::{Host, Log, ms};

#[test]
fn a_lock_is_held_across_waits_and_passed_on_in_order() {
    let (host, lock) = (Host::new(STACK), Lock::new(Vec::new()));
    for number in 0..3 {
        let lock = lock.clone();
        host.start(move || {
            let mut entries = lock.lock().unwrap();
            entries.push(number);
            yield_now().unwrap();
            entries.push(number);
        });
    }
    assert!(lock.try_lock().is_none());
    host.settle();
    assert_eq!(*lock.try_lock().unwrap(), [0, 0, 1, 1, 2, 2]);
}

#[test]
fn a_panic_releases_the_lock_with_its_value() {
    let (host, lock) = (Host::new(STACK), Lock::new(0));
    let same = lock.clone();
    host.start(move || {
        let mut count = same.lock().unwrap();
        *count += 1;
        yield_now().unwrap();
        panic!("while holding");
    });
    let next = host.start(move || lock.lock().map(|count| *count));
    assert_eq!(host.finish(&next), Ok(1));
}

#[test]
fn a_lock_excludes_across_reactors() {
    let lock = Lock::new(0);
    let reactors = [lock.clone(), lock.clone()].map(|lock| {
        thread::spawn(move || {
            let host = Host::new(STACK);
            host.finish(&host.start(move || {
                for _ in 0..500 {
                    let mut count = lock.lock().unwrap();
                    let before = *count;
                    yield_now().unwrap();
                    *count = before + 1;
                }
            }));
        })
    });
    for reactor in reactors {
        reactor.join().unwrap();
    }
    assert_eq!(*lock.try_lock().unwrap(), 1000);
}

#[test]
fn a_semaphore_admits_as_many_as_it_has_permits_in_order() {
    let (host, semaphore, (admitted, log)) = (Host::new(STACK), Semaphore::new(2), Log::pair());
    for number in 0..5 {
        let (semaphore, log) = (semaphore.clone(), log.clone());
        host.start(move || {
            let _permit = semaphore.acquire().unwrap();
            log.push(number);
            sleep(ms(1))
        });
    }
    for expected in [&[0, 1][..], &[2, 3], &[4]] {
        assert_eq!(admitted.take(), expected);
        host.advance(ms(1));
    }
    assert_eq!(semaphore.available(), 2);
}

#[test]
fn a_permit_passes_over_those_who_left_and_cannot_be_snatched() {
    let (host, semaphore) = (Host::new(STACK), Semaphore::new(1));
    let permit = semaphore.try_acquire().unwrap();
    let [timed_out, closed, patient] = [1, 9, 9].map(|limit| {
        let semaphore = semaphore.clone();
        host.start(move || with_deadline(ms(limit), || semaphore.acquire()))
    });
    host.advance(ms(1));
    host.close(&closed);
    drop(permit);
    assert!(semaphore.try_acquire().is_none());
    assert_eq!(host.finish(&timed_out).unwrap_err(), DeadlinePassed);
    assert_eq!(host.finish(&closed).unwrap_err(), ClientClosed);

    let outlives_its_task = host.finish(&patient).unwrap();
    assert_eq!(semaphore.available(), 0);
    drop(outlives_its_task);
    assert_eq!(semaphore.available(), 1);
}

#[test]
fn permits_take_no_memory() {
    let unlimited = Semaphore::new(usize::MAX);
    let permit = unlimited.try_acquire();
    assert_eq!(unlimited.available(), usize::MAX - 1);
    drop(permit);
    assert_eq!(unlimited.available(), usize::MAX);
}
