//! Several loops behind one port.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use bide_http::sync::Topic;
use bide_http::testing::Call;
use bide_http::{Error, Response, Server, waits};
use bide_tests::{Client, TestServer};

use crate::app;

#[test]
fn a_wake_reaches_waiters_on_every_loop() {
    let news = Topic::<&str>::new(4);
    let topic = news.clone();
    let mut server = TestServer::with_settings(Server::new(), 3, move || {
        let topic = topic.clone();
        waits(move |_| {
            Ok(Response::text(format!(
                "{} {:?}",
                topic.subscribe().recv()?,
                thread::current().id()
            )))
        })
    });
    let mut clients: Vec<Client> = (0..30).map(|_| server.connect()).collect();
    clients
        .iter_mut()
        .for_each(|client| client.send(Call::get("/")));
    server.until("the counters add up", |sum| {
        (sum.connections, sum.waiting, sum.requests) == (30, 30, 30)
    });

    news.publish("news");
    let replies: HashSet<String> = clients
        .iter_mut()
        .map(|client| client.reply().text().to_owned())
        .collect();
    assert_eq!(replies.len(), 3, "{replies:?}");
    assert!(replies.iter().all(|reply| reply.starts_with("news ")));

    server.stop();
    assert_eq!(server.handle.counters().connections, 0);
    assert_eq!(server.events("drain-finished").len(), 1);
}

#[test]
fn a_factory_that_fails_ends_every_loop_with_its_error() {
    let calls = AtomicUsize::new(0);
    let outcome =
        Server::new()
            .port(0)
            .serve_on(3, || match calls.fetch_add(1, Ordering::Relaxed) {
                1 => Err(Error::other("no database")),
                _ => Ok(app()),
            });
    assert_eq!(outcome.unwrap_err().to_string(), "no database");
}
