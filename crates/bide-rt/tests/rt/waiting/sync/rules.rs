//! The rules of every wait, for each of these.

use std::error::Error;
use std::io;
use std::rc::Rc;

use bide_rt::WaitError::{self, CannotWait, ClientClosed, DeadlinePassed, Drained};
use bide_rt::sync::{Lock, Semaphore, Topic, channel};
use bide_rt::{first_ready, waiters, with_deadline};

use super::{STACK, wait_error_in};
use crate::host::{Host, ms};

type Stuck = Rc<dyn Fn() -> Option<WaitError>>;

/// Waits that nothing will satisfy. Each passes its error through `?`, as a handler does.
fn stuck_waits() -> Vec<(&'static str, Stuck)> {
    fn stuck<K: 'static>(
        kept: K,
        wait: fn(&K) -> Result<(), Box<dyn Error + Send + Sync>>,
    ) -> Stuck {
        Rc::new(move || wait_error_in(&*wait(&kept).unwrap_err()))
    }
    let lock = Lock::new(());
    let topic = || Topic::<()>::new(1);
    vec![
        ("send", stuck(channel(0), |ends| Ok(ends.0.send(())?))),
        ("recv", stuck(channel(1), |ends| Ok(ends.1.recv()?))),
        ("topic", stuck(topic(), |news| Ok(news.subscribe().recv()?))),
        (
            "semaphore",
            stuck(Semaphore::new(0), |none| Ok(none.acquire().map(drop)?)),
        ),
        (
            "lock",
            stuck((lock.try_lock(), lock), |(_, held)| {
                Ok(held.lock().map(drop)?)
            }),
        ),
        (
            "first-ready",
            stuck((topic(), channel::<()>(1)), |(news, ends)| {
                Ok(first_ready(&[&news.subscribe(), &ends.1]).map(drop)?)
            }),
        ),
    ]
}

#[test]
fn a_deadline_ends_each_wait() {
    for (kind, wait) in stuck_waits() {
        let host = Host::new(STACK);
        let task = host.start(move || with_deadline(ms(5), &*wait));
        host.advance(ms(4));
        assert_eq!(task.result(), None, "{kind}");
        host.advance(ms(1));
        assert_eq!(task.result(), Some(Some(DeadlinePassed)), "{kind}");
    }
}

#[test]
fn a_close_ends_each_wait_once_and_a_drain_ends_the_next() {
    for (kind, wait) in stuck_waits() {
        let host = Host::new(STACK);
        let task = host.start(move || [wait(), wait()]);
        host.close(&task);
        host.settle();
        assert_eq!(task.result(), None, "{kind}");
        host.runtime.end_waits();
        host.settle();
        let expected = [Some(ClientClosed), Some(Drained)];
        assert_eq!(task.result(), Some(expected), "{kind}");
    }
}

#[test]
fn each_wait_is_refused_off_a_coroutine() {
    for (kind, wait) in stuck_waits() {
        assert_eq!(wait(), Some(CannotWait), "{kind}");
    }
}

#[test]
fn each_wait_is_listed_by_its_kind() {
    for (kind, wait) in stuck_waits() {
        let host = Host::new(STACK);
        host.start(move || wait());
        let _entered = host.runtime.enter();
        assert_eq!(waiters()[0].kind, kind);
    }
}

#[test]
fn a_failed_wait_keeps_its_meaning_as_an_io_error() {
    let host = Host::new(STACK);
    let task = host.start(|| {
        let ((sender, receiver), topic) = (channel(0), Topic::<()>::new(1));
        with_deadline(ms(0), || -> [io::Error; 3] {
            [
                sender.send(Rc::new("not Send")).unwrap_err().into(),
                receiver.recv().unwrap_err().into(),
                topic.subscribe().recv().unwrap_err().into(),
            ]
        })
    });
    for error in host.finish(&task) {
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
        assert_eq!(wait_error_in(&error), Some(DeadlinePassed));
    }
}

#[test]
fn the_handles_cross_threads() {
    fn shared(_: impl Clone + Send + Sync) {}
    shared(channel::<String>(1));
    shared((Topic::<String>::new(1), Lock::new(0), Semaphore::new(1)));
    let (topic, semaphore) = (Topic::new(1), Semaphore::new(1));
    let (subscriber, permit) = (topic.subscribe(), semaphore.try_acquire());
    topic.publish(7);
    let moved = std::thread::spawn(move || (subscriber.try_recv(), permit.is_some()));
    assert_eq!(moved.join().unwrap(), (Ok(Some(7)), true));
    assert_eq!(semaphore.available(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn those_who_give_up_leave_nothing_behind() {
    use crate::memory::memory;

    crate::processes::alone(|| {
        for (kind, wait) in stuck_waits() {
            let host = Host::new(STACK);
            let task = host.start(move || while wait() == Some(ClientClosed) {});
            let before = memory();
            for _ in 0..30_000 {
                host.close(&task);
                host.runtime.run_ready();
            }
            assert_eq!(task.result(), None, "{kind}");
            assert!(memory() < before + (512 << 10), "{kind}");
        }
    });
}
