//! FINs, resets and staged closes, as TCP really delivers them.

use bide_http::testing::Call;
use bide_http::{Body, Error, Response, Server, WaitError, handler, wait, waits};
use bide_tests::TestServer;

use crate::{FOR_EVER, app, pattern};

#[test]
fn requests_before_a_fin_are_answered() {
    let server = TestServer::new(app);
    let mut client = server.connect();
    client.send(
        [
            Call::get("/a").as_ref(),
            Call::post("/count").body(pattern(500_000)).as_ref(),
            Call::get("/b").as_ref(),
        ]
        .concat(),
    );
    client.half_close();
    for expected in ["/a", "500000", "/b"] {
        assert_eq!(client.reply().text(), expected);
    }
    assert_eq!(client.read_to_end().unwrap(), b"");
}

#[test]
fn an_early_401_reaches_a_client_that_is_still_sending() {
    let server =
        TestServer::with_settings(Server::new().linger_timeout(bide_tests::PATIENCE), 1, app);
    let mut client = server.connect();
    client.send(Call::post("/refuse").body(pattern(20_000_000)));
    let reply = client.reply();
    assert_eq!(
        (reply.status().as_u16(), reply.header("connection")),
        (401, Some("close"))
    );
}

#[test]
fn an_early_413_reaches_a_client_that_is_still_sending() {
    let settings = Server::new()
        .max_body_bytes(1000)
        .linger_timeout(bide_tests::PATIENCE);
    let server = TestServer::with_settings(settings, 1, app);
    let mut client = server.connect();
    client.send(Call::post("/count").body(pattern(20_000_000)));
    assert_eq!(client.reply().status(), 413);
    assert_eq!(server.events("request-refused body-too-large").len(), 1);
}

#[test]
fn a_client_that_leaves_ends_its_wait_even_behind_unread_bytes() {
    let server = TestServer::new(app);
    for target in [FOR_EVER, "/hold"] {
        let mut client = server.connect();
        client.send(Call::get(target));
        server.until("it waits", |counters| counters.waiting == 1);
        client.send(Call::get("/unread"));
        drop(client);
        server.until("nothing is left", |counters| {
            (counters.waiting, counters.connections) == (0, 0)
        });
    }
    assert_eq!(server.events("handler-failed"), [""; 0]);
}

#[test]
fn a_response_after_a_caught_close_reaches_a_client_that_only_shut_its_sending_side() {
    let server = TestServer::new(|| {
        waits(|req| match wait::<()>(|resume| req.attach(resume)) {
            Err(WaitError::ClientClosed) => Response::text("goodbye"),
            other => Response::text(format!("{other:?}")),
        })
    });
    let mut client = server.connect();
    client.send(Call::get("/"));
    client.half_close();
    assert_eq!(client.reply().text(), "goodbye");
}

#[test]
fn a_failed_body_that_the_close_would_end_is_reset() {
    let server = TestServer::new(|| {
        handler(|_| {
            let mut pieces = [Ok(Some("start".into())), Err(Error::other("broken"))].into_iter();
            Response::bytes(Body::producer(move || pieces.next().unwrap()))
        })
    });
    let mut client = server.connect();
    client.send("GET / HTTP/1.0\r\n\r\n");
    assert_eq!(
        client.read_to_end().unwrap_err().kind(),
        std::io::ErrorKind::ConnectionReset
    );
}
