use std::cell::RefCell;
use std::env;
use std::io::{self, Write};
use std::process::Command;
use std::rc::Rc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use bide_http::middleware::{AccessLog, RequestIds, TrustedProxies};
use bide_http::testing::{Call, Host};
use bide_http::{Body, Error, Layered, Method, Response, sleep};

use crate::support::{WAYS, every_way, host, ok};

const SECOND: Duration = Duration::from_secs(1);

/// A log, and a function that takes its lines so far.
fn recorded() -> (AccessLog, impl Fn() -> Vec<String>) {
    let lines = Rc::new(RefCell::new(Vec::new()));
    let taken = lines.clone();
    let log = AccessLog::from_fn(move |access| lines.borrow_mut().push(access.to_string()));
    (log, move || taken.take())
}

#[test]
fn each_request_is_one_line_however_it_is_answered() {
    let (log, lines) = recorded();
    let host = host(log, ok);
    for path in WAYS {
        host.get(&format!("{path}?q"));
        assert_eq!(
            lines(),
            [format!("127.0.0.1 \"GET {path}?q\" 200 2 0.000ms")]
        );
    }
    host.fetch(Call::new(Method::HEAD, "/"));
    assert_eq!(lines(), ["127.0.0.1 \"HEAD /\" 200 0 0.000ms"]);
}

#[test]
fn the_duration_and_bytes_are_those_of_the_whole_response() {
    let (log, lines) = recorded();
    let host = host(log.without_query(), |req| {
        let fails = req.query("fail").is_some();
        Response::bytes(Body::writer(move |out| {
            out.write_all(b"abc")?;
            sleep(SECOND)?;
            if fails {
                Err(Error::other("broken"))
            } else {
                Ok(())
            }
        }))
    });
    for (target, ending) in [("/", ""), ("/?fail", " failed")] {
        let client = host.connect();
        client.send(Call::get(target));
        assert_eq!(lines(), [""; 0]);
        host.advance(SECOND);
        assert_eq!(
            lines(),
            [format!("127.0.0.1 \"GET /\" 200 3 1000.000ms{ending}")]
        );
    }
}

#[test]
fn a_client_who_left_is_logged() {
    let (log, lines) = recorded();
    let host = host(log, ok);
    let client = host.connect();
    client.send(Call::post("/consume").header("content-length", "1"));
    host.advance(SECOND);
    client.reset();
    assert_eq!(
        lines(),
        ["127.0.0.1 \"POST /consume\" - 0 1000.000ms client-closed"]
    );
}

#[cfg(feature = "router")]
#[test]
fn misses_and_panics_are_logged_with_their_pattern() {
    let seen = Rc::new(RefCell::new(Vec::new()));
    let (mut app, log) = (bide_http::Router::new(), seen.clone());
    app.layer(AccessLog::from_fn(move |access| {
        let status = access.status.unwrap();
        log.borrow_mut()
            .push(format!("{status} {:?}", access.pattern));
    }));
    app.get("/users/{id}", |_req| -> Response { panic!("broken") });
    let host = Host::new(app.freeze().unwrap());
    host.get("/nothing");
    host.get("/users/7");
    assert_eq!(
        seen.take(),
        [
            "404 Not Found None",
            "500 Internal Server Error Some(\"/users/{id}\")"
        ]
    );
}

#[test]
fn the_line_has_the_forwarded_client_and_the_id_even_from_behind_a_layer_that_waits() {
    for waits in [false, true] {
        let (log, lines) = recorded();
        let mut app = Layered::new(every_way(ok)).layer(log);
        if waits {
            app = app.wrap(|_req, next| next.awaiting(|req, next| next.pass(req)));
        }
        let proxies = TrustedProxies::x_forwarded(["127.0.0.1"]).unwrap();
        let host = Host::new(app.layer(proxies).layer(RequestIds::new()));
        let call = Call::get("/wait").header("x-forwarded-for", "192.0.2.1");
        host.fetch(call.header("x-request-id", "r1"));
        assert_eq!(lines(), ["192.0.2.1 \"GET /wait\" 200 2 0.000ms id=r1"]);
    }
}

#[test]
fn a_target_cannot_forge_or_flood_a_line() {
    let (log, lines) = recorded();
    let host = host(log, ok);
    host.get("/?%0A\"\\");
    assert_eq!(lines(), [r#"127.0.0.1 "GET /?%0A\"\\" 200 2 0.000ms"#]);
    host.get(&"/x".repeat(2000));
    let shown = "/x".repeat(512);
    assert_eq!(
        lines(),
        [format!("127.0.0.1 \"GET {shown}...\" 200 2 0.000ms")]
    );
}

/// Hands each write to the test, and then blocks until the test gives its outcome.
struct Gated(Sender<String>, Receiver<io::Result<()>>);

impl Write for Gated {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        self.0.send(String::from_utf8(buf.into()).unwrap()).unwrap();
        self.1.recv().unwrap_or(Ok(())).map(|()| buf.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_stuck_or_failing_writer_stalls_nothing_and_every_line_is_accounted_for() {
    let ((written, batches), (outcome, gate)) = (channel(), channel());
    let host = host(AccessLog::to(Gated(written, gate)), ok);
    host.get("/first");
    assert!(
        batches
            .recv()
            .unwrap()
            .contains("Z 127.0.0.1 \"GET /first\"")
    );
    let call = Call::get(&"/x".repeat(500));
    for _ in 0..5000 {
        assert_eq!(host.fetch(call.clone()).status(), 200);
    }
    outcome
        .send(Err(io::ErrorKind::StorageFull.into()))
        .unwrap();
    drop(outcome);
    let batch = batches.recv().unwrap();
    let (kept, notice) = batch.trim_end().rsplit_once('\n').unwrap();
    assert!(kept.len() < (4 << 20) + 2000);
    let lost = 5001 - kept.lines().count();
    assert!(
        notice.contains(&format!("dropped {lost} lines")),
        "{notice}"
    );
}

struct Printing;

impl log::Log for Printing {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        println!("{} {} {}", record.level(), record.target(), record.args());
    }

    fn flush(&self) {}
}

/// A logger is for a whole process, so this test runs itself in another.
#[test]
fn lines_go_to_the_logger_or_else_to_standard_error() {
    if env::var_os("ACCESS_LOG_CHILD").is_some() {
        let host = host(AccessLog::new(), ok);
        host.get("/before");
        log::set_logger(&Printing).unwrap();
        log::set_max_level(log::LevelFilter::Info);
        host.get("/after");
        return;
    }
    let child = Command::new(env::current_exe().unwrap())
        .args(["lines_go_to_the_logger", "--nocapture"])
        .env("ACCESS_LOG_CHILD", "1")
        .output()
        .unwrap();
    let [out, err] = [child.stdout, child.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(
        err.ends_with("Z 127.0.0.1 \"GET /before\" 200 2 0.000ms\n"),
        "{err}"
    );
    assert!(
        out.contains("INFO bide_http::access 127.0.0.1 \"GET /after\""),
        "{out}"
    );
}
