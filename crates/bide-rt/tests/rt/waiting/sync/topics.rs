use std::sync::Barrier;
use std::{iter, thread};

use bide_rt::WaitError::ClientClosed;
use bide_rt::sync::TopicError::{Closed, Lagged, Wait};
use bide_rt::sync::{Topic, channel};
use bide_rt::{Ready, first_ready};

use super::STACK;
use crate::host::Host;

#[test]
fn a_subscriber_gets_what_is_published_after_it_came() {
    let topic = Topic::new(4);
    assert_eq!(topic.publish(0), 0);
    let subscriber = topic.subscribe();
    assert!(!subscriber.is_ready());
    assert_eq!(topic.publish(1), 1);
    let twin = subscriber.clone();
    for reader in [subscriber, twin] {
        assert_eq!([(); 2].map(|()| reader.try_recv()), [Ok(Some(1)), Ok(None)]);
    }
}

#[test]
fn a_slow_subscriber_is_told_how_many_it_missed_and_delays_nobody() {
    let (host, topic) = (Host::new(STACK), Topic::new(2));
    let (slow, quick) = (topic.subscribe(), topic.subscribe());
    let quick = host.start(move || [(); 5].map(|()| quick.recv().unwrap()));
    for number in 0..5 {
        topic.publish(number);
        host.settle();
    }
    assert_eq!(quick.result(), Some([0, 1, 2, 3, 4]));
    let slow = host.start(move || [(); 3].map(|()| slow.recv()));
    assert_eq!(slow.result(), Some([Err(Lagged(3)), Ok(3), Ok(4)]));
}

#[test]
fn the_count_falls_when_a_subscriber_leaves() {
    let (host, topic) = (Host::new(STACK), Topic::<()>::new(1));
    let (stayer, _publisher) = (topic.subscribe(), topic.clone());
    let leaver = stayer.clone();
    let task = host.start(move || leaver.recv());
    assert_eq!(topic.subscriber_count(), 2);
    host.close(&task);
    host.settle();
    assert_eq!(topic.subscriber_count(), 1);
}

#[test]
fn the_last_publisher_closes_the_topic_after_its_messages() {
    let (host, topic) = (Host::new(STACK), Topic::new(2));
    let (waiting, idle) = (topic.subscribe(), topic.subscribe());
    let task = host.start(move || [(); 2].map(|()| waiting.recv()));
    topic.clone().publish(1);
    host.settle();
    assert_eq!(task.result(), None);
    drop(topic);
    assert_eq!(host.finish(&task), [Ok(1), Err(Closed)]);
    assert_eq!(
        [(); 2].map(|()| idle.try_recv()),
        [Ok(Some(1)), Err(Closed)]
    );
}

#[test]
fn a_failed_wait_misses_no_message() {
    let (host, topic) = (Host::new(STACK), Topic::new(1));
    let subscriber = topic.subscribe();
    let task = host.start(move || [(); 2].map(|()| subscriber.recv()));
    host.close(&task);
    topic.publish(1);
    assert_eq!(host.finish(&task), [Err(Wait(ClientClosed)), Ok(1)]);
}

#[test]
fn a_subscriber_and_a_receiver_can_be_awaited_together() {
    let (host, topic, (sender, receiver)) = (Host::new(STACK), Topic::new(1), channel(1));
    let subscriber = topic.subscribe();
    let task = host.start(move || {
        [(); 3].map(|()| match first_ready(&[&subscriber, &receiver]) {
            Ok(0) => subscriber.try_recv().unwrap(),
            _ => receiver.try_recv().unwrap(),
        })
    });
    topic.publish(1);
    host.settle();
    sender.try_send(2).unwrap();
    host.settle();
    topic.publish(3);
    assert_eq!(host.finish(&task), [Some(1), Some(2), Some(3)]);
}

#[test]
fn one_poll_wakes_every_subscriber_on_a_loop() {
    let (host, topic) = (Host::new(STACK), Topic::new(1));
    let subscribers = iter::repeat_n(topic.subscribe(), 10_000);
    let tasks: Vec<_> = subscribers
        .map(|subscriber| host.start(move || subscriber.recv()))
        .collect();
    let reached = thread::scope(|scope| scope.spawn(|| topic.publish(7)).join());
    assert_eq!(reached.unwrap(), 10_000);
    host.turn();
    while host.runtime.run_ready() {}
    assert!(tasks.iter().all(|task| task.result() == Some(Ok(7))));
}

#[test]
fn every_reactor_gets_every_message_in_order() {
    let (topic, all_waiting) = (Topic::new(5000), Barrier::new(4));
    thread::scope(|scope| {
        for subscriber in iter::repeat_n(topic.subscribe(), 3) {
            scope.spawn(|| {
                let host = Host::new(STACK);
                let task = host.start(move || iter::from_fn(|| subscriber.recv().ok()).eq(0..5000));
                all_waiting.wait();
                assert!(host.finish(&task));
            });
        }
        all_waiting.wait();
        (0..5000).for_each(|number| assert_eq!(topic.publish(number), 3));
        drop(topic);
    });
}

#[test]
fn an_evicted_message_can_use_the_topic_as_it_drops() {
    struct Farewell(Option<Topic<Farewell>>);
    impl Drop for Farewell {
        fn drop(&mut self) {
            self.0.iter().for_each(|topic| drop(topic.subscribe()));
        }
    }
    let topic = Topic::new(1);
    topic.publish(Farewell(Some(topic.clone())));
    assert_eq!(topic.publish(Farewell(None)), 0);
}

#[test]
#[should_panic(expected = "capacity must be at least 1")]
fn a_topic_with_no_room_is_refused() {
    let _ = Topic::<()>::new(0);
}
