use std::rc::Rc;
use std::thread;
use std::time::Instant;

use bide_rt::WaitError::{CannotWait, ClientClosed, DeadlinePassed};
use bide_rt::embed::{Runtime, Settings};
use bide_rt::sync::{RecvError, SendError, channel};
use bide_rt::{Ready, first_ready, sleep, spawn, with_deadline};

use super::STACK;
use crate::host::{HOUR, Host, ms, simulated};

#[test]
fn waiting_senders_go_in_order_and_nobody_overtakes_them() {
    for capacity in [0, 1, 3] {
        let (host, (sender, receiver)) = (Host::new(STACK), channel(capacity));
        for number in 0..6 {
            let sender = sender.clone();
            host.start(move || sender.send(Rc::new(number)));
        }
        assert_eq!(receiver.len(), capacity);
        assert_eq!(receiver.try_recv(), Ok(Some(Rc::new(0))));
        let late = Rc::new(9);
        assert_eq!(sender.try_send(late.clone()), Err(SendError::Full(late)));
        let rest = host.start(move || [(); 5].map(|()| *receiver.recv().unwrap()));
        assert_eq!(host.finish(&rest), [1, 2, 3, 4, 5]);
    }
}

#[test]
fn waiting_receivers_are_served_in_order_and_nobody_overtakes_them() {
    let (host, (sender, receiver)) = (Host::new(STACK), channel(8));
    let tasks = [(); 3].map(|()| {
        let receiver = receiver.clone();
        host.start(move || receiver.recv())
    });
    (0..3).for_each(|number| sender.try_send(number).unwrap());
    assert_eq!(receiver.try_recv(), Ok(None));
    assert_eq!(tasks.map(|task| host.finish(&task)), [Ok(0), Ok(1), Ok(2)]);
}

#[test]
fn a_value_skips_a_receiver_whose_wait_has_just_failed() {
    let (host, (sender, receiver)) = (Host::new(STACK), channel(1));
    let same = receiver.clone();
    let leaver = host.start(move || same.recv());
    host.close(&leaver);
    sender.try_send("kept").unwrap();
    assert_eq!(host.finish(&leaver), Err(RecvError::Wait(ClientClosed)));
    assert_eq!(receiver.try_recv(), Ok(Some("kept")));
}

#[test]
fn a_value_handed_over_beats_a_later_close() {
    let (host, (sender, receiver)) = (Host::new(STACK), channel(1));
    let task = host.start(move || (receiver.recv(), sleep(HOUR)));
    sender.try_send("first").unwrap();
    host.close(&task);
    assert_eq!(host.finish(&task), (Ok("first"), Err(ClientClosed)));
}

#[test]
fn a_failed_send_hands_its_value_back_and_delivers_nothing() {
    let (host, (sender, receiver)) = (Host::new(STACK), channel(0));
    let other = sender.clone();
    let leaver = host.start(move || with_deadline(ms(1), || sender.send("late")));
    let stayer = host.start(move || other.send("on time"));
    host.runtime.advance(ms(1));
    assert_eq!(receiver.try_recv(), Ok(Some("on time")));
    assert!(!receiver.is_ready());
    let handed_back = Err(SendError::Wait("late", DeadlinePassed));
    assert_eq!(host.finish(&leaver), handed_back);
    assert_eq!(host.finish(&stayer), Ok(()));
}

#[test]
fn a_passed_deadline_takes_nothing_from_a_ready_channel() {
    let (host, (sender, receiver)) = (Host::new(STACK), channel(1));
    sender.try_send(1).unwrap();
    let task = host.start(move || [with_deadline(ms(0), || receiver.recv()), receiver.recv()]);
    assert_eq!(host.finish(&task), [Err(DeadlinePassed.into()), Ok(1)]);
}

#[test]
fn the_last_sender_closes_the_channel_after_its_values() {
    let (host, (sender, receiver)) = (Host::new(STACK), channel(2));
    let task = host.start(move || [(); 3].map(|()| receiver.recv()));
    sender.clone().try_send(1).unwrap();
    sender.try_send(2).unwrap();
    host.settle();
    assert_eq!(task.result(), None);
    drop(sender);
    assert_eq!(host.finish(&task), [Ok(1), Ok(2), Err(RecvError::Closed)]);
}

#[test]
fn the_last_receiver_fails_the_senders_and_drops_what_was_queued() {
    let (host, (sender, receiver)) = (Host::new(STACK), channel(1));
    let (reply, replies) = channel::<()>(1);
    sender.try_send(Some(reply)).unwrap();
    let (task_end, thread_end) = (sender.clone(), sender.clone());
    let task = host.start(move || task_end.send(None));
    let thread = thread::spawn(move || thread_end.send_blocking(None));
    drop(receiver);
    assert!(sender.is_closed());
    for sent in [
        host.finish(&task),
        thread.join().unwrap(),
        sender.try_send(None),
    ] {
        assert!(matches!(sent, Err(SendError::Closed(None))));
    }
    assert_eq!(replies.try_recv(), Err(RecvError::Closed));
}

#[test]
fn a_receiver_is_ready_for_a_value_or_the_end_and_gives_up_neither() {
    for capacity in [0, 1] {
        let (host, (sender, receiver)) = (Host::new(STACK), channel(capacity));
        let task = host.start(move || {
            let (_open, quiet) = channel::<()>(1);
            [(); 2].map(|()| (first_ready(&[&quiet, &receiver]), receiver.try_recv()))
        });
        host.start(move || sender.send(7));
        let expected = [(Ok(1), Ok(Some(7))), (Ok(1), Err(RecvError::Closed))];
        assert_eq!(host.finish(&task), expected);
    }
}

#[test]
fn a_channel_that_is_always_ready_shares_the_loop() {
    let (host, (sender, receiver)) = (Host::new(STACK), channel(1000));
    (0..1000).for_each(|number| sender.try_send(number).unwrap());
    let same = receiver.clone();
    host.start(move || while same.recv().is_ok() {});
    assert!((1..1000).contains(&receiver.len()));
}

#[test]
fn a_simulated_clock_stands_still_while_tasks_pass_values() {
    let runtime = Runtime::new(simulated(), |_| {}).unwrap();
    let received = runtime.block_on(|| {
        let (sender, receiver) = channel(0);
        spawn(move || sender.send(1));
        with_deadline(HOUR, || receiver.recv())
    });
    assert_eq!((received, runtime.now()), (Ok(1), 0));
}

#[test]
fn the_blocking_forms_never_block_a_loop() {
    let (host, (sender, receiver)) = (Host::new(STACK), channel(0));
    let _entered = host.runtime.enter();
    assert_eq!(sender.send_blocking(1), Err(SendError::Wait(1, CannotWait)));
    let task = host.start(move || receiver.recv_blocking());
    sender.try_send(2).unwrap();
    assert_eq!(host.finish(&task), Ok(2));
}

#[test]
fn a_burst_from_a_thread_ends_one_poll() {
    let (host, (sender, receiver)) = (Host::new(STACK), channel(100));
    let tasks = [(); 100].map(|()| {
        let receiver = receiver.clone();
        host.start(move || receiver.recv())
    });
    let burst = thread::spawn(move || (0..100).all(|number| sender.try_send(number).is_ok()));
    assert!(burst.join().unwrap());
    host.turn();
    assert!(
        tasks
            .iter()
            .map(|task| task.result())
            .eq((0..100).map(Ok).map(Some))
    );
    let start = Instant::now();
    host.runtime.poll(Some(ms(20)), |_| {}).unwrap();
    assert!(start.elapsed() >= ms(20));
}

#[test]
fn racing_threads_loops_and_deadlines_lose_and_repeat_nothing() {
    const EACH: usize = 2000;
    let (sender, receiver) = channel(2);
    // Some of these limits have passed before the wait begins, and some pass during it.
    let limit = |turn: usize| ms(turn as u64 % 3) / 100;
    let on_a_loop = |f: Box<dyn FnOnce() -> Vec<usize> + Send>| {
        thread::spawn(|| {
            let host = Host::with(STACK, Settings::default());
            host.finish(&host.start(f))
        })
    };
    let (thread_in, task_in, thread_out) = (sender.clone(), sender, receiver.clone());
    let workers = [
        thread::spawn(move || {
            (0..EACH).for_each(|number| thread_in.send_blocking(number).unwrap());
            Vec::new()
        }),
        on_a_loop(Box::new(move || {
            for number in EACH..2 * EACH {
                (number..)
                    .find(|&turn| with_deadline(limit(turn), || task_in.send(number)).is_ok());
            }
            Vec::new()
        })),
        thread::spawn(move || std::iter::from_fn(|| thread_out.recv_blocking().ok()).collect()),
        on_a_loop(Box::new(move || {
            (0..)
                .map(|turn| with_deadline(limit(turn), || receiver.recv()))
                .take_while(|received| *received != Err(RecvError::Closed))
                .flatten()
                .collect()
        })),
    ];
    let mut received = workers.map(|worker| worker.join().unwrap()).concat();
    received.sort_unstable();
    assert!(received.into_iter().eq(0..2 * EACH));
}
