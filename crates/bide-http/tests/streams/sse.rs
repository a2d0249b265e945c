//! Event streams, read as the HTML standard has a browser read them.

use std::time::Duration;

use bide_http::sse::{self, Event, InvalidEvent, Sender};
use bide_http::sync::Topic;
use bide_http::testing::{Call, Client, Host};
use bide_http::{Bytes, Error, Method, handler, sleep, with_deadline};

const SECOND: Duration = Duration::from_secs(1);

fn listen(host: &Host) -> Client {
    let client = host.connect();
    client.send(Call::get("/"));
    client
}

fn streaming(
    write: impl Fn(&mut Sender<'_>) -> Result<(), Error> + Clone + 'static,
) -> (Host, Client) {
    let host = Host::new(handler(move |_| sse::stream(write.clone())));
    let client = listen(&host);
    (host, client)
}

fn following<T: Clone + Into<Event> + 'static>(capacity: usize) -> (Topic<T>, Host, Client) {
    let topic = Topic::new(capacity);
    let served = topic.clone();
    let host = Host::new(handler(move |_| sse::topic(&served)));
    let client = listen(&host);
    (topic, host, client)
}

fn text(client: &Client) -> String {
    client.peek_reply().unwrap().text().to_owned()
}

/// The data of each event that a browser would dispatch.
fn data(client: &Client) -> Vec<String> {
    let (mut events, mut data) = (Vec::new(), String::new());
    for line in text(client)
        .replace("\r\n", "\n")
        .split_terminator(['\r', '\n'])
    {
        match line.split_once(':').unwrap_or((line, "")) {
            _ if line.is_empty() && data.pop().is_some() => events.push(std::mem::take(&mut data)),
            ("data", value) => data.extend([value.strip_prefix(' ').unwrap_or(value), "\n"]),
            _ => {}
        }
    }
    events
}

#[test]
fn the_head_goes_out_before_any_event_and_forbids_buffering() {
    let (_topic, _host, client) = following::<String>(1);
    let reply = client.peek_reply().unwrap();
    assert_eq!(reply.status(), 200);
    assert_eq!(reply.header("content-type"), Some("text/event-stream"));
    assert_eq!(
        reply.header("cache-control"),
        Some("no-store, no-transform")
    );
    assert_eq!(reply.header("x-accel-buffering"), Some("no"));
    assert_eq!((reply.text(), reply.is_complete()), ("", false));
}

#[test]
fn an_event_carries_its_name_id_and_retry() {
    let (_host, client) = streaming(|events| {
        events.send(
            Event::new("hi")
                .with_name("greeting")?
                .with_id(7)?
                .with_retry(2 * SECOND),
        )
    });
    assert_eq!(
        client.reply().text(),
        "event: greeting\nid: 7\nretry: 2000\ndata: hi\n\n"
    );
}

#[test]
fn data_stays_data_whatever_its_line_breaks() {
    let (topic, host, client) = following::<String>(1);
    let pieces = ["", "\r", "\n", "\r\n", " ", ":", "id: 1", "é\0"];
    let mut expected = Vec::new();
    for n in 0..pieces.len().pow(3) {
        let sent = [n % 8, n / 8 % 8, n / 64]
            .map(|index| pieces[index])
            .concat();
        expected.push(sent.replace("\r\n", "\n").replace('\r', "\n"));
        topic.publish(sent);
        host.run();
    }
    assert_eq!(data(&client), expected);
    let is_data = |line: &str| line.is_empty() || line.starts_with("data: ");
    assert!(text(&client).split(['\r', '\n']).all(is_data));
}

#[test]
fn a_name_or_id_cannot_forge_a_field() {
    for forged in ["a\ndata: b", "a\rdata: b", "a\0"] {
        assert_eq!(
            Event::new("").with_name(forged).unwrap_err(),
            InvalidEvent::Name
        );
        assert_eq!(
            Event::new("").with_id(forged).unwrap_err(),
            InvalidEvent::Id
        );
    }
    assert_eq!(Event::new("").with_id(" 1").unwrap_err(), InvalidEvent::Id);
}

#[test]
fn bytes_that_are_not_utf8_are_replaced() {
    let (topic, _host, client) = following(1);
    topic.publish(Bytes::from_static(b"a\xff\nb"));
    assert_eq!(data(&client), ["a\u{fffd}\nb"]);
}

#[test]
fn the_last_event_id_reaches_the_handler() {
    let host = Host::new(handler(|req| {
        let seen = format!("{:?}", sse::last_event_id(req));
        sse::stream(|events| events.send(seen))
    }));
    let seen = |id| host.fetch(Call::get("/").header("Last-Event-ID", id));
    assert_eq!(seen("é 7").text(), "data: Some(\"é 7\")\n\n");
    assert_eq!(seen("").text(), "data: None\n\n");
    assert_eq!(host.get("/").text(), "data: None\n\n");
}

#[test]
fn a_heartbeat_follows_fifteen_silent_seconds() {
    let (topic, host, client) = following(1);
    host.advance(14 * SECOND);
    topic.publish("a");
    host.advance(14 * SECOND);
    assert_eq!(text(&client), "data: a\n\n");
    host.advance(16 * SECOND);
    assert_eq!(text(&client), "data: a\n\n:\n\n:\n\n");
    host.advance(3600 * SECOND);
    assert_eq!(client.closed(), None);
}

#[test]
fn a_sleep_sends_heartbeats_and_ends_on_time() {
    let (host, client) = streaming(|events| {
        events.set_heartbeat(2 * SECOND);
        events.sleep(5 * SECOND)?;
        events.send("awake")
    });
    host.advance(5 * SECOND - Duration::from_millis(1));
    assert_eq!(text(&client), ":\n\n:\n\n");
    host.advance(Duration::from_millis(1));
    assert_eq!(client.reply().text(), ":\n\n:\n\ndata: awake\n\n");
}

#[test]
fn the_callers_deadline_is_not_taken_for_a_heartbeat() {
    for limit in [10, 15, 20] {
        let (host, client) = streaming(move |events| {
            let error = with_deadline(limit * SECOND, || events.wait_for(&[])).unwrap_err();
            events.send(error.to_string())
        });
        host.advance(limit * SECOND);
        assert_eq!(data(&client), ["the deadline passed"]);
    }
}

#[test]
fn a_deadline_does_not_tear_an_event() {
    let large = "x".repeat(3 << 20);
    let sent = large.clone();
    let (host, client) = streaming(move |events| {
        with_deadline(SECOND, || events.send(&*sent)).unwrap_err();
        events.send("next")
    });
    host.advance(SECOND);
    assert!(data(&client) == [&large, "next"]);
    assert_eq!(host.events(), [""; 0]);
}

#[test]
fn deadlines_around_forward_lose_no_message() {
    let messages = Vec::from_iter((0..40).map(|n| n.to_string().repeat(50_000)));
    let topic = Topic::new(messages.len());
    let subscriber = topic.subscribe();
    for message in &messages {
        topic.publish(message.clone());
    }
    drop(topic);
    let (host, client) = streaming(move |events| {
        while with_deadline(SECOND, || events.forward(&subscriber)).is_err() {}
        Ok(())
    });
    host.advance(5 * SECOND);
    assert!(data(&client) == messages);
}

#[test]
fn a_closed_tab_frees_its_subscription_with_no_event_sent() {
    for close in [Client::half_close, Client::reset] {
        let (topic, host, client) = following::<String>(1);
        assert_eq!(topic.subscriber_count(), 1);
        close(&client);
        assert_eq!(topic.subscriber_count(), 0);
        assert_eq!(host.events(), [""; 0]);
    }
}

#[test]
fn a_head_request_keeps_no_subscription() {
    let (topic, host, _client) = following::<String>(1);
    assert_eq!(host.fetch(Call::new(Method::HEAD, "/")).status(), 200);
    assert_eq!(topic.subscriber_count(), 1);
}

#[test]
fn a_subscriber_that_lags_is_told_how_much_it_missed() {
    let (topic, _host, client) = following(2);
    for message in ["a", "b", "c", "d", "e"] {
        topic.publish(message);
    }
    assert_eq!(
        text(&client),
        "event: lagged\ndata: 3\n\ndata: d\n\ndata: e\n\n"
    );
}

#[test]
fn a_closed_topic_ends_the_stream_after_its_last_message() {
    let topic = Topic::new(1000);
    let subscriber = topic.subscribe();
    (0..1000).for_each(|n| _ = topic.publish(n.to_string()));
    drop(topic);
    let (_host, client) = streaming(move |events| events.forward(&subscriber));
    assert_eq!(
        data(&client),
        Vec::from_iter((0..1000).map(|n| n.to_string()))
    );
    assert!(client.reply().is_complete());
}

#[test]
fn a_drain_ends_the_stream_at_once_and_in_good_order() {
    let (topic, host, client) = following(1);
    topic.publish("farewell");
    host.drain();
    assert_eq!(client.reply().text(), "data: farewell\n\n");
    client.half_close();
    assert!(host.is_drained());
}

#[test]
fn a_stream_that_waits_elsewhere_learns_of_a_drain_when_it_sends() {
    let (host, client) = streaming(|events| {
        loop {
            sleep(SECOND)?;
            events.send("tick")?;
        }
    });
    host.drain();
    host.advance(SECOND);
    assert_eq!(client.reply().text(), "data: tick\n\n");
}

#[test]
fn a_stream_that_fails_does_not_look_complete() {
    let (host, client) = streaming(|_| Err(Error::other("no news")));
    assert!(!client.peek_reply().unwrap().is_complete());
    assert!(client.closed().is_some());
    assert!(host.events()[0].contains("no news"));
}
