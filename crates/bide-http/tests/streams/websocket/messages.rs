use std::cell::Cell;
use std::rc::Rc;

use bide_http::sync::Topic;
use bide_http::websocket::{Arrival, Message, SocketError};
use bide_http::{WaitError, sleep, with_deadline};

use super::*;

#[test]
fn messages_of_every_length_form_are_echoed() {
    let (_host, client) = open(echo);
    for length in [0, 1, 125, 126, 505, 506, 512, 513, 65535, 65536, 1 << 20] {
        let payload = Vec::from_iter((0..length).map(|n| (n % 127) as u8));
        for kind in [TEXT, BINARY] {
            client.send(frame(kind, &payload));
            assert!(
                next_frame(&client) == Some((kind, payload.clone())),
                "{length}"
            );
        }
    }
}

#[test]
fn frames_right_behind_the_handshake_are_not_lost() {
    let client = hosting(Acceptor::new(), echo).connect();
    client.send([opening().as_ref(), &frame(TEXT, "early")].concat());
    assert_eq!(client.reply().status(), 101);
    expect(&client, TEXT, "early");
}

#[test]
fn fragments_and_pings_between_them_survive_any_split() {
    let long = "x".repeat(600);
    let wire = [
        frame(TEXT & !FIN, b"caf\xc3"),
        frame(PING, "there?"),
        frame(0, ""),
        frame(FIN, b"\xa9"),
        frame(PONG, "unasked"),
        frame(BINARY, &long),
        frame(TEXT, ""),
    ]
    .concat();
    let (_host, client) = open(echo);
    for step in (1..40).chain([511, 512, wire.len()]) {
        wire.chunks(step).for_each(|piece| client.send(piece));
        expect(&client, PONG, "there?");
        expect(&client, TEXT, "café");
        expect(&client, BINARY, &long);
        expect(&client, TEXT, "");
    }
}

#[test]
fn a_message_over_the_limit_closes_with_1009() {
    let host = hosting(Acceptor::new().max_message_bytes(10), echo);
    let in_fragments = [frame(BINARY & !FIN, [0; 6]), frame(FIN, [0; 5])].concat();
    let header_alone = [&[BINARY, 0xff][..], &[0x7f; 12]].concat();
    for wire in [frame(BINARY, [0; 11]), in_fragments, header_alone] {
        let client = connect(&host);
        client.send([frame(PING, [1; 125]), frame(BINARY, [0; 10]), wire].concat());
        expect(&client, PONG, [1; 125]);
        expect(&client, BINARY, [0; 10]);
        expect(
            &client,
            CLOSE,
            close_payload(1009, "a message is over 10 bytes"),
        );
        assert!(client.closed().is_some());
    }
    assert_eq!(host.events(), [""; 0]);
}

#[test]
fn the_default_limit_is_one_mebibyte() {
    let (_host, client) = open(echo);
    client.send(&frame(BINARY, vec![0; (1 << 20) + 1])[..14]);
    assert_eq!(close_code(&client), 1009);
}

#[test]
fn a_deadline_in_mid_frame_loses_nothing_received() {
    let deadlines = Rc::new(Cell::new(0));
    let counted = deadlines.clone();
    let (host, client) = open(move |socket| {
        loop {
            match with_deadline(SECOND, || socket.recv()) {
                Err(SocketError::Wait(WaitError::DeadlinePassed)) => counted.update(|n| n + 1),
                received => socket.send(&received?.unwrap())?,
            }
        }
    });
    let wire = [frame(TEXT & !FIN, "slow"), frame(FIN, "ly")].concat();
    for byte in &wire {
        host.advance(SECOND);
        client.send([*byte]);
    }
    expect(&client, TEXT, "slowly");
    assert_eq!(deadlines.get(), wire.len());
}

#[test]
fn a_deadline_in_mid_frame_tears_nothing_sent() {
    let large = vec![7; 3 << 20];
    let sent = large.clone();
    let (host, client) = open(move |socket| {
        socket.recv()?;
        let refused = with_deadline(SECOND, || {
            socket.send_binary(&sent)?;
            socket.send_text("never begun")
        });
        assert_eq!(refused, Err(SocketError::Wait(WaitError::DeadlinePassed)));
        Ok(socket.send_text("next")?)
    });
    client.send(frame(TEXT, "go"));
    host.advance(SECOND);
    assert!(next_frame(&client) == Some((BINARY, large)));
    expect(&client, TEXT, "next");
}

#[test]
fn one_wait_serves_the_client_and_a_topic_even_in_mid_frame() {
    let room = Topic::new(8);
    let host = hosting(Acceptor::new(), move |socket| {
        let news = room.subscribe();
        while let Some(arrival) = socket.recv_or(&[&news])? {
            match arrival {
                Arrival::Message(message) => _ = room.publish(message),
                Arrival::Ready(_) => socket.send(&news.recv()?)?,
            }
        }
        Ok(())
    });
    let (slow, quick) = (connect(&host), connect(&host));
    let wire = frame(TEXT, "second");
    slow.send(&wire[..8]);
    quick.send(frame(TEXT, "first"));
    expect(&slow, TEXT, "first");
    slow.send(&wire[8..]);
    expect(&quick, TEXT, "first");
    expect(&quick, TEXT, "second");
}

#[test]
fn a_source_that_is_always_ready_does_not_starve_the_client() {
    let topic = Topic::new(1);
    let busy = topic.subscribe();
    topic.publish(());
    let (host, client) = open(move |socket| {
        while socket.recv_or(&[&busy])? == Some(Arrival::Ready(0)) {
            sleep(SECOND)?;
        }
        Ok(socket.send(&Message::Text("heard".into()))?)
    });
    client.send(frame(TEXT, "stop"));
    host.advance(29 * SECOND);
    expect(&client, TEXT, "heard");
}

#[test]
fn a_client_that_does_not_read_is_not_read_from() {
    let (_host, client) = open(echo);
    client.set_window(1024);
    client.send(frame(PING, [0; 125]).repeat(10_000));
    assert!(client.unread_by_server() > 500_000);
}
