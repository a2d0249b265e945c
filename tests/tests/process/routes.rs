//! Each route of the reference server does what benchmarks and conformance suites rely on.

use bide_http::testing::Call;
use bide_tests::{Client, eventually};

use crate::reference;

#[test]
fn simple_routes_answer() {
    let server = reference("", &[]);
    let record = r#"[{"id":1,"name":"a","tags":["b"]}]"#;
    for (call, status, text) in [
        (Call::get("/plaintext"), 200, "Hello, World!"),
        (Call::get("/users/a%2Fb"), 200, "a/b"),
        (Call::get("/"), 200, "OK"),
        (Call::post("/").body("ping"), 200, "ping"),
        (
            Call::get("/echo").header("X-One", "1"),
            200,
            "X-One: 1\nhost: localhost\n",
        ),
        (
            Call::get("/cookie").header("cookie", "a=1; b=2"),
            200,
            "a=1\nb=2\n",
        ),
        (Call::get("/sleep/1"), 200, "Hello, World!"),
        (Call::get("/packed/sleep/1"), 200, "Hello, World!"),
        (Call::get("/blocking/1"), 200, "Hello, World!"),
        (Call::get("/wait?ms=1"), 504, "504 Gateway Timeout\n"),
        (Call::get("/resolve/127.0.0.1"), 200, "127.0.0.1\n"),
        (Call::get("/resolve/a%00b"), 502, "invalid-name"),
        (Call::post("/count").body("four"), 200, "4"),
        (
            Call::post("/json")
                .header("content-type", "application/json")
                .body(record),
            200,
            record,
        ),
        (Call::post("/refuse").body("x"), 401, "401 Unauthorized\n"),
        (Call::get("/stream/3"), 200, "xxx"),
        (
            Call::get("/header?v=a%0D%0Ab"),
            500,
            "500 Internal Server Error\n",
        ),
        (Call::get("/misuse"), 500, "500 Internal Server Error\n"),
    ] {
        let mut client = server.connect();
        client.send(&call);
        let reply = client.reply();
        assert_eq!(
            (reply.status().as_u16(), reply.text()),
            (status, text),
            "{call:?}"
        );
    }
    let mut client = server.connect();
    assert_eq!(client.get("/header?v=a+b").header("x-value"), Some("a b"));
    assert_eq!(client.get("/bytes/5000").body().len(), 5000);
    assert!(
        client
            .get("/resolve/localhost")
            .text()
            .lines()
            .any(|line| line == "127.0.0.1")
    );
    client.send(Call::post("/count?cap=3").body("four"));
    assert_eq!(client.reply().status(), 413);
}

#[test]
fn a_wake_answers_waits_holds_and_event_streams_and_shows_a_late_resume() {
    let server = reference("", &[]);
    let [mut waiting, mut held, mut events] = ["/wait", "/hold", "/events"].map(|target| {
        let mut client = server.connect();
        client.send(Call::get(target));
        client
    });
    let mut waker = server.connect();
    assert_eq!(waker.get("/wait?ms=20").status(), 504);
    eventually("all wait", || server.counter("waiting") == 3);
    waker.send(Call::post("/wake").body("news"));
    assert_eq!(waker.reply().text(), "woke them");
    assert_eq!([waiting.reply().text(), held.reply().text()], ["news"; 2]);
    events.peek_until(|reply| reply.text().contains("data: news\n\n"));
}

#[test]
fn a_panic_is_a_500_and_the_connection_goes_on() {
    let server = reference("", &[]);
    let mut client = server.connect();
    for target in ["/panic", "/awaiting/panic"] {
        assert_eq!(client.get(target).status(), 500);
        server.await_line(&format!("handler-failed GET {target}: panicked"));
    }
}

#[test]
fn flags_add_layers_compression_and_files() {
    let root = tempfile::tempdir().unwrap();
    std::fs::write(root.path().join("a.txt"), "a file").unwrap();
    let server = reference(
        "",
        &[
            "--layers",
            "--gzip",
            "--root",
            root.path().to_str().unwrap(),
        ],
    );
    let mut client: Client = server.connect();
    for target in ["/static/a.txt", "/sleep/1", "/missing"] {
        assert_eq!(client.get(target).header("x-layer"), Some("on"));
    }
    assert_eq!(client.get("/static/a.txt").text(), "a file");
    client.send(Call::get("/bytes/5000").header("accept-encoding", "gzip"));
    assert_eq!(client.reply().header("content-encoding"), Some("gzip"));
    assert_eq!(server.counter("written"), 5);
}
