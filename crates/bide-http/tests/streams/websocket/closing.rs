use std::cell::RefCell;
use std::rc::Rc;

use bide_http::sleep;
use bide_http::websocket::SocketError;

use super::*;

#[test]
fn a_clients_close_is_answered_and_told_to_the_handler() {
    let told = Rc::new(RefCell::new(String::new()));
    let log = told.clone();
    let (host, client) = open(move |socket| {
        echo(socket)?;
        log.replace(format!(
            "{:?} {:?}",
            socket.send_text("late"),
            socket.client_close()
        ));
        Ok(())
    });
    client.send_and_half_close(
        [
            frame(TEXT, "last"),
            frame(CLOSE, close_payload(4000, "bye")),
        ]
        .concat(),
    );
    expect(&client, TEXT, "last");
    expect(&client, CLOSE, close_payload(4000, "bye"));
    assert_eq!(next_frame(&client), None);
    assert_eq!(*told.borrow(), r#"Err(Closed) Some((4000, "bye"))"#);
    assert_eq!(host.counters().connections, 0);
}

#[test]
fn a_close_with_no_code_is_answered_with_none() {
    let (_host, client) = open(echo);
    client.send(frame(CLOSE, ""));
    expect(&client, CLOSE, "");
    assert!(client.closed().is_some());
}

#[test]
fn a_handler_that_returns_closes_with_1000_and_waits_briefly_for_the_answer() {
    let (host, polite) = open(|_| Ok(()));
    let mute = connect(&host);
    assert_eq!((close_code(&polite), close_code(&mute)), (1000, 1000));
    polite.send(
        [
            frame(TEXT, "crossed"),
            frame(CLOSE, close_payload(1000, "")),
        ]
        .concat(),
    );
    assert!(polite.closed().is_some() && mute.closed().is_none());
    assert_eq!(next_frame(&polite), None);
    host.advance(2 * SECOND);
    assert!(mute.closed().is_some());
}

#[test]
fn a_handler_chooses_any_code_that_may_be_sent_and_a_long_reason_is_cut() {
    let (host, client) = open(|socket| {
        assert_eq!(socket.close(1006, ""), Err(SocketError::BadCloseCode(1006)));
        Ok(socket.close(4001, &"é".repeat(100))?)
    });
    expect(&client, CLOSE, close_payload(4001, &"é".repeat(61)));
    host.advance(2 * SECOND);
    assert_eq!(next_frame(&client), None);
}

#[test]
fn an_error_or_a_panic_closes_with_1011_and_is_logged() {
    for fail in [|| Error::other("secret"), || panic!("secret")] {
        let fail: fn() -> Error = fail;
        let (host, client) = open(move |_| Err(fail()));
        expect(&client, CLOSE, close_payload(1011, ""));
        host.advance(2 * SECOND);
        assert!(matches!(&host.events()[..], [event] if event.contains("secret")));
    }
}

#[test]
fn a_broken_rule_closes_with_its_code_and_is_not_logged() {
    let host = hosting(Acceptor::new(), echo);
    for (wire, code) in [
        (vec![TEXT, 1, b'x'], 1002),
        (frame(TEXT | 0x40, "reserved bit"), 1002),
        (frame(FIN | 3, "reserved opcode"), 1002),
        (frame(FIN, "continues nothing"), 1002),
        (
            [frame(1, "begun"), frame(TEXT, "begun again")].concat(),
            1002,
        ),
        (frame(PING & !FIN, ""), 1002),
        (frame(PING, [0; 126]), 1002),
        (frame(CLOSE, [3]), 1002),
        (frame(CLOSE, close_payload(1005, "")), 1002),
        (frame(TEXT, b"\xff"), 1007),
        (frame(1, b"\xff"), 1007),
        (frame(CLOSE, b"\x03\xe8\xff"), 1007),
    ] {
        let client = connect(&host);
        client.send([&wire[..], &frame(TEXT, "ignored")].concat());
        assert_eq!(close_code(&client), code, "{wire:x?}");
        assert_eq!(next_frame(&client), None);
        assert!(client.closed().is_some());
    }
    assert_eq!(host.events(), [""; 0]);
}

#[test]
fn a_client_that_vanishes_is_an_error_and_not_a_close() {
    for vanish in [Client::half_close, Client::reset] {
        let ends = Rc::new(RefCell::new(Vec::new()));
        let log = ends.clone();
        let (host, client) = open(move |socket| {
            echo(socket).inspect_err(|error| log.borrow_mut().push(error.to_string()))
        });
        client.send(&frame(TEXT, "cut short")[..9]);
        vanish(&client);
        assert_eq!(*ends.borrow(), ["the client closed the connection"]);
        assert_eq!(next_frame(&client), None);
        assert_eq!((host.counters().connections, host.events().len()), (0, 0));
    }
}

#[test]
fn a_silent_client_is_pinged_and_then_given_up() {
    let (host, alive) = open(echo);
    let dead = connect(&host);
    for _ in 0..2 {
        host.advance(29 * SECOND);
        assert_eq!((next_frame(&alive), dead.closed()), (None, None));
        host.advance(SECOND);
        expect(&alive, PING, "");
        alive.send(frame(PONG, ""));
    }
    expect(&dead, PING, "");
    assert_eq!(next_frame(&dead), None);
    assert!(dead.closed().is_some() && alive.closed().is_none());
    assert_eq!(host.events(), [""; 0]);
}

#[test]
fn a_client_is_not_blamed_for_a_handler_that_was_away() {
    let (host, client) = open(|socket| {
        bide_http::with_deadline(31 * SECOND, || socket.recv()).unwrap_err();
        sleep(100 * SECOND)?;
        echo(socket)
    });
    host.advance(40 * SECOND);
    expect(&client, PING, "");
    client.send([frame(PONG, ""), frame(TEXT, "here")].concat());
    host.advance(100 * SECOND);
    expect(&client, TEXT, "here");
}

#[test]
fn a_drain_closes_with_1001_after_the_handlers_last_word() {
    let (host, client) = open(|socket| {
        echo(socket)?;
        Ok(socket.send_text("farewell")?)
    });
    host.drain();
    expect(&client, TEXT, "farewell");
    assert_eq!(close_code(&client), 1001);
    client.send_and_half_close(frame(CLOSE, close_payload(1001, "")));
    assert!(host.is_drained());
}

#[test]
fn a_drain_first_delivers_the_messages_that_a_busy_handler_left_unread() {
    let (host, client) = open(|socket| {
        sleep(SECOND)?;
        let mut heard = Vec::new();
        while let Some(message) = socket.recv()? {
            heard.push(message);
        }
        Ok(socket.send_text(&heard.len().to_string())?)
    });
    for length in [1, 1, 200_000, 1] {
        client.send(frame(BINARY, vec![0; length]));
    }
    host.drain();
    host.advance(SECOND);
    expect(&client, TEXT, "4");
    assert_eq!(close_code(&client), 1001);
}

#[test]
fn a_handler_that_only_sends_learns_of_a_drain_too() {
    let (host, client) = open(|socket| {
        loop {
            socket.send_text("tick")?;
            sleep(SECOND)?;
        }
    });
    host.drain();
    host.advance(SECOND);
    expect(&client, TEXT, "tick");
    assert_eq!(close_code(&client), 1001);
}

#[test]
fn deferring_the_close_lets_a_handler_finish_with_every_message() {
    let (host, client) = open(|socket| {
        while let Some(message) = socket.recv()? {
            bide_http::defer_close(|| sleep(SECOND))?;
            socket.send(&message)?;
        }
        Ok(())
    });
    client.send_and_half_close([frame(TEXT, "a"), frame(TEXT, "b"), frame(CLOSE, "")].concat());
    host.advance(2 * SECOND);
    expect(&client, TEXT, "a");
    expect(&client, TEXT, "b");
    expect(&client, CLOSE, "");
}

#[test]
fn a_handler_that_waits_elsewhere_is_told_that_the_client_left() {
    let (host, client) = open(|_| Ok(sleep(Duration::MAX)?));
    client.send_and_half_close(frame(CLOSE, close_payload(1001, "")));
    assert_eq!((host.counters().connections, host.events().len()), (0, 0));
}

#[test]
fn a_client_that_leaves_in_mid_send_fails_that_send() {
    let (host, client) = open(|socket| {
        socket.recv()?;
        socket.send_binary(&vec![0; 3 << 20])?;
        Ok(sleep(Duration::MAX)?)
    });
    client.send(frame(TEXT, "go"));
    assert_eq!(host.counters().waiting, 1);
    client.reset();
    assert_eq!(host.counters().waiting, 0);
}
