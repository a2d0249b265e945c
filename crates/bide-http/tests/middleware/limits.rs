use std::time::Duration;

use bide_http::middleware::{BodyCap, Timeout};
use bide_http::testing::{Call, Host};
use bide_http::{Body, Layered, Response, awaiting, consume_whole, handler, hold, sleep, waits};

use crate::support::{WAYS, every_way, host, host_without_coroutines, ok};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_timeout_ends_a_wait_a_hold_and_a_consumer_with_a_504() {
    let stuck = handler(|req| match req.path() {
        "/wait" => awaiting(|req| Ok(sleep(60 * SECOND).map(|()| ok(req))?)),
        "/hold" => hold(|req, responder| req.attach(responder)),
        _ => consume_whole(|req, _body| ok(req)),
    });
    let host = Host::new(Layered::new(stuck).layer(Timeout::new(2 * SECOND)));
    for path in &WAYS[1..] {
        let client = host.connect();
        client.send(Call::post(path).header("content-length", "1"));
        host.advance(SECOND);
        assert!(client.try_reply().is_none(), "{path}");
        host.advance(SECOND);
        assert_eq!(client.reply().status(), 504, "{path}");
    }
}

#[test]
fn a_timeout_spares_a_response_that_has_begun() {
    let host = host(Timeout::new(SECOND), |_req| {
        Response::bytes(Body::writer(|out| {
            sleep(5 * SECOND)?;
            Ok(out.write_all(b"late")?)
        }))
    });
    for path in WAYS {
        let client = host.connect();
        client.send(Call::get(path));
        host.advance(5 * SECOND);
        assert_eq!(client.reply().text(), "late");
    }
}

#[test]
fn neither_limit_takes_a_coroutine() {
    let app = Layered::new(every_way(ok)).layer(Timeout::new(SECOND));
    let host = host_without_coroutines(app.layer(BodyCap::new(9)));
    let statuses = WAYS.map(|path| host.fetch(Call::post(path).body("x")).status());
    assert_eq!(statuses, [200, 503, 200, 200]);
}

#[test]
fn a_declared_body_over_the_cap_is_refused_before_it_is_sent() {
    let host = host(BodyCap::new(4), ok);
    for path in WAYS {
        assert_eq!(host.fetch(Call::post(path).body("four")).status(), 200);
        let call = Call::post(path).header("expect", "100-continue");
        assert_eq!(host.fetch(call.header("content-length", "5")).status(), 413);
    }
}

#[test]
fn a_chunked_body_fails_when_it_passes_the_cap() {
    let pulls = waits(|req| Ok(Response::bytes(req.body().read_whole(100)?)));
    let pulling = Host::new(Layered::new(pulls).layer(BodyCap::new(4)));
    for host in [pulling, host(BodyCap::new(4), ok)] {
        for (chunks, status) in [("4\r\nfour", 200), ("4\r\nfour\r\n1\r\n!", 413)] {
            let client = host.connect();
            client.send(Call::post("/consume").header("transfer-encoding", "chunked"));
            client.send(format!("{chunks}\r\n0\r\n\r\n"));
            assert_eq!(client.reply().status(), status);
        }
    }
}
