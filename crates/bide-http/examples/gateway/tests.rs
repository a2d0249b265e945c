//! The gateway runs on the test host, whose clock stands still. The test itself plays the upstream.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Instant;

use bide_http::testing::{Call, Client, Host, Reply};

use super::*;

const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

struct Rig {
    host: Host,
    listener: TcpListener,
}

impl Rig {
    /// A gateway with one turn.
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let host = Host::new(app(listener.local_addr().unwrap().port(), 1).unwrap());
        Self { host, listener }
    }

    fn ask(&self, target: &str) -> Client {
        let client = self.host.connect();
        client.send(Call::get(target));
        client
    }

    /// Runs the gateway until `find` finds something.
    #[track_caller]
    fn until<T>(&self, mut find: impl FnMut() -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            self.host.run();
            if let Some(found) = find() {
                return found;
            }
            assert!(start.elapsed() < Duration::from_secs(60), "it never came");
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// Takes the gateway's request for `target`, and starts to answer it.
    fn answer(&self, target: &str, start: &str) -> TcpStream {
        let (mut stream, _) = self.until(|| self.listener.accept().ok());
        stream.set_nonblocking(true).unwrap();
        self.until(|| stream.peek(&mut [0]).ok());
        stream.set_nonblocking(false).unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        assert_eq!(head[0], format!("GET {target} HTTP/1.1"));
        stream.write_all(start.as_bytes()).unwrap();
        stream
    }

    fn until_body(&self, client: &Client, body: &str) -> Reply {
        self.until(|| client.peek_reply().filter(|reply| reply.text() == body))
    }
}

#[test]
fn each_piece_is_passed_on_before_the_next_exists() {
    let rig = Rig::new();
    let client = rig.ask("/a%20b?c=d");
    let mut upstream = rig.answer("/a%20b?c=d", &format!("{CHUNKED}3\r\none"));
    assert!(!rig.until_body(&client, "one").is_complete());
    upstream.write_all(b"\r\n3\r\ntwo\r\n0\r\n\r\n").unwrap();
    assert_eq!(rig.until(|| client.try_reply()).text(), "onetwo");
}

#[test]
fn the_status_type_and_length_are_passed_on() {
    let rig = Rig::new();
    let client = rig.ask("/");
    rig.answer("/", "HTTP/1.1 103 Hints\r\n\r\nHTTP/1.0 404 No\r\nContent-Type: a/b\r\nContent-Length: 2\r\n\r\nno");
    let reply = rig.until(|| client.try_reply());
    assert_eq!((reply.status().as_u16(), reply.text()), (404, "no"));
    assert_eq!(reply.header("content-type"), Some("a/b"));
    assert_eq!(reply.header("content-length"), Some("2"));
}

#[test]
fn a_body_that_is_cut_anywhere_never_looks_complete() {
    let rig = Rig::new();
    let sized = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n";
    for (head, body) in [(sized, "hello"), (CHUNKED, "2\r\nhe\r\n03\r\nllo\r\n0\r\n")] {
        for cut in 0..body.len() {
            let client = rig.ask("/");
            rig.answer("/", &format!("{head}{}", &body[..cut]));
            rig.until(|| client.closed());
            assert!(
                !client.peek_reply().unwrap().is_complete(),
                "{cut} of {body:?}"
            );
        }
    }
}

#[test]
fn a_head_that_is_cut_or_leaves_the_end_unclear_is_a_502() {
    let rig = Rig::new();
    let both = "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n";
    for start in [
        "",
        "HTTP/1.1 200 OK\r\nCont",
        "SSH-2.0\r\n\r\n",
        "HTTP/1.0 200 OK\r\n\r\nsome",
        both,
    ] {
        let client = rig.ask("/");
        rig.answer("/", start);
        assert_eq!(rig.until(|| client.try_reply()).status(), 502, "{start:?}");
    }
}

#[test]
fn a_silent_upstream_is_a_504_and_a_stalled_one_is_cut() {
    let rig = Rig::new();
    let client = rig.ask("/");
    let _silent = rig.answer("/", "");
    rig.host.advance(PATIENCE);
    assert_eq!(client.reply().status(), 504);

    let client = rig.ask("/");
    let _stalled = rig.answer("/", &format!("{CHUNKED}3\r\none"));
    rig.until_body(&client, "one");
    rig.host.advance(PATIENCE);
    assert!(client.closed().is_some() && client.try_reply().is_none());
}

#[test]
fn a_turn_lasts_until_the_body_ends_or_the_client_leaves() {
    let rig = Rig::new();
    let first = rig.ask("/first");
    let _upstream = rig.answer("/first", &format!("{CHUNKED}3\r\none"));
    rig.until_body(&first, "one");

    let second = rig.ask("/second");
    assert!(rig.listener.accept().is_err(), "the second went ahead");
    drop(first);
    rig.answer("/second", "HTTP/1.1 204 No Content\r\n\r\n");
    assert_eq!(rig.until(|| second.try_reply()).status(), 204);
}
