//! Every stock layer at once, in the manual's order, round each kind of route.

use std::cell::RefCell;
use std::io::{self, BufRead, Write};
use std::rc::Rc;
use std::time::Duration;

use bide_http::files::Files;
use bide_http::middleware::*;
use bide_http::testing::{Call, Host};
use bide_http::{HostMux, Method, Response, Router, sleep, sse, waits, yield_now};
use flate2::read::GzDecoder;
use tempfile::TempDir;

const APP: &str = "https://app.example";
const TIMEOUT: Duration = Duration::from_secs(5);

struct Service {
    host: Host,
    /// The status, bytes and outcome of each request.
    log: Rc<RefCell<Vec<String>>>,
    _root: TempDir,
}

fn page() -> String {
    "a line of a page\n".repeat(20_000)
}

/// All of it is below `/in`, behind a verifier that waits.
fn service() -> Service {
    let root = TempDir::new().unwrap();
    std::fs::write(root.path().join("page.txt"), page()).unwrap();

    let mut inner = Router::new();
    inner.layer(Auth::bearer("api", |_req, token| {
        yield_now()?;
        Ok(token == "good")
    }));
    inner.mount("/files", Files::open(root.path()).unwrap());
    inner.post(
        "/echo",
        waits(|req| Ok(Response::bytes(req.body().read_whole(1000)?))),
    );
    inner.get(
        "/slow",
        waits(|_req| Ok(sleep(2 * TIMEOUT).map(|()| Response::text(""))?)),
    );
    inner.get("/events", |_req| {
        sse::stream(|events| {
            events.sleep(2 * TIMEOUT)?;
            events.send("late")?;
            events.sleep(Duration::MAX)
        })
    });
    inner.get("/line", |_req| {
        Response::upgrade("line", |mut stream| {
            let mut line = String::new();
            stream.read_line(&mut line)?;
            Ok(stream.write_all(line.as_bytes())?)
        })
    });

    let log = Rc::<RefCell<Vec<String>>>::default();
    let lines = log.clone();
    let mut app = Router::new();
    app.layer(AccessLog::from_fn(move |access| {
        let status = access.status.map_or(0, |status| status.as_u16());
        let line = format!("{status} {} {:?}", access.bytes_sent, access.outcome);
        lines.borrow_mut().push(line);
    }));
    app.layer(RequestIds::new());
    app.layer(Cors::origins([APP]).unwrap());
    app.layer(Compression::new());
    app.layer(Timeout::new(TIMEOUT));
    app.layer(BodyCap::new(10));
    app.mount("/in", inner.freeze().unwrap());
    let hosts = HostMux::new();
    hosts.set_default(app.freeze().unwrap());
    Service {
        host: Host::new(hosts),
        log,
        _root: root,
    }
}

fn call(method: Method, target: &str, token: &str) -> Call {
    Call::new(method, target)
        .header("origin", APP)
        .header("accept-encoding", "gzip")
        .header("authorization", format!("Bearer {token}"))
}

fn get(target: &str) -> Call {
    call(Method::GET, target, "good")
}

#[test]
fn pipelined_answers_of_every_kind_are_marked_and_logged_as_they_were_sent() {
    let Service { host, log, _root } = service();
    let file = "/in/files/page.txt";
    let calls = [
        (get(file), 200),
        (get(file).header("range", "bytes=0-99,200-299"), 206),
        (get(file).header("if-none-match", "*"), 304),
        (call(Method::GET, file, "bad"), 401),
        (call(Method::GET, "/in/nothing", "bad"), 401),
        (get("/in/files/nothing"), 404),
        (call(Method::PUT, file, "good").body("new"), 405),
        (call(Method::POST, "/in/echo", "bad").body("secret"), 401),
        (call(Method::POST, "/in/echo", "good").body("hello"), 200),
        (get("/in/line"), 400),
    ];
    let client = host.connect();
    let bytes: Vec<&[u8]> = calls.iter().map(|(call, _)| call.as_ref()).collect();
    client.send(bytes.concat());
    let sent = calls.map(|(_, status)| {
        let reply = client.reply();
        assert_eq!(reply.status(), status);
        assert_eq!(reply.header("access-control-allow-origin"), Some(APP));
        assert!(reply.header("x-request-id").is_some());
        format!("{status} {} Written", reply.body().len())
    });
    assert_eq!(log.take(), sent);
}

#[test]
fn a_compressed_file_outlasts_a_half_close_the_timeout_and_the_start_of_a_drain() {
    let Service { host, _root, .. } = service();
    let client = host.connect();
    client.set_window(10);
    client.send(get("/in/files/page.txt"));
    client.half_close();
    host.advance(2 * TIMEOUT);
    host.drain();
    let plain = io::read_to_string(GzDecoder::new(client.reply().body()));
    assert!(plain.unwrap() == page());
}

#[test]
fn only_an_upload_that_every_layer_admits_is_asked_for() {
    let Service { host, _root, .. } = service();
    for (token, length, status) in [("bad", "5", 401), ("good", "11", 413), ("good", "5", 100)] {
        let client = host.connect();
        let upload = call(Method::POST, "/in/echo", token).header("expect", "100-continue");
        client.send(upload.header("content-length", length));
        assert_eq!(client.read(12), format!("HTTP/1.1 {status}").as_bytes());
    }
}

#[test]
fn the_timeout_ends_a_wait_and_spares_an_event_stream() {
    let Service { host, _root, .. } = service();
    let [slow, events] = ["/in/slow", "/in/events"].map(|target| {
        let client = host.connect();
        client.send(get(target));
        client
    });
    host.advance(2 * TIMEOUT);
    let reply = slow.reply();
    assert_eq!(reply.status(), 504);
    assert_eq!(reply.header("access-control-allow-origin"), Some(APP));
    host.drain();
    assert_eq!(events.reply().text(), "data: late\n\n");
}

#[test]
fn an_upgraded_stream_keeps_its_early_bytes_and_is_free_of_the_timeout_and_the_cap() {
    let Service { host, _root, .. } = service();
    let client = host.connect();
    let opening = get("/in/line")
        .header("connection", "upgrade")
        .header("upgrade", "line");
    client.send([opening.as_ref(), b"more than ten bytes, "].concat());
    assert_eq!(client.reply().status(), 101);
    host.advance(2 * TIMEOUT);
    client.send("and late\n");
    assert_eq!(client.read_all(), b"more than ten bytes, and late\n");
}
