//! Ordinary traffic, in the sizes at which the kernel's buffers begin to matter.

use std::io::{self, Write};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use bide_http::testing::Call;
use bide_http::{Listener, Response, Server, handler};
use bide_tests::{Client, TestServer};

use crate::{app, pattern};

#[test]
fn thousands_of_pipelined_requests_are_answered_in_order() {
    let server = TestServer::new(app);
    let mut client = server.connect();
    let target = |n: usize| {
        if n.is_multiple_of(500) {
            "/sleep/1".to_owned()
        } else {
            format!("/{n}")
        }
    };
    let mut sender = client.stream.try_clone().unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            (0..5000).for_each(|n| sender.write_all(Call::get(&target(n)).as_ref()).unwrap())
        });
        for n in 0..5000 {
            assert_eq!(
                client.reply().text(),
                target(n).replace("/sleep/1", "slept")
            );
        }
    });
}

#[test]
fn a_body_larger_than_the_kernels_buffers_arrives_whole() {
    let server = TestServer::new(app);
    let mut client = server.connect();
    assert!(client.get("/bytes/20000000").body() == pattern(20_000_000));
    assert_eq!(client.get("/next").text(), "/next");
}

#[test]
fn a_large_upload_is_pulled_to_its_end() {
    let server = TestServer::new(app);
    let mut client = server.connect();
    client.send(Call::post("/count").body(pattern(20_000_000)));
    assert_eq!(client.reply().text(), "20000000");
    assert_eq!(client.get("/next").text(), "/next");
}

#[test]
fn a_head_sent_byte_by_byte_is_served() {
    let server = TestServer::new(app);
    let mut client = server.connect();
    Call::get("/slow")
        .as_ref()
        .iter()
        .for_each(|byte| client.send([*byte]));
    assert_eq!(client.reply().text(), "/slow");
}

#[test]
fn endless_downloads_uploads_and_pipelines_starve_nobody() {
    let server = TestServer::with_settings(Server::new().max_body_bytes(u64::MAX), 1, app);
    let [mut download, mut upload, pipeline] = [(); 3].map(|()| server.connect());
    download.send(Call::get("/endless"));
    upload.send(Call::post("/count").header("content-length", "1000000000000"));
    let requests = Call::get("/").as_ref().repeat(1000);
    let hogs = [&download.stream, &upload.stream, &pipeline.stream];
    thread::scope(|scope| {
        scope.spawn(|| io::copy(&mut &download.stream, &mut io::sink()));
        scope.spawn(|| io::copy(&mut io::repeat(b'x'), &mut &upload.stream));
        scope.spawn(|| io::copy(&mut &pipeline.stream, &mut io::sink()));
        scope.spawn(|| while (&pipeline.stream).write_all(&requests).is_ok() {});
        server.until("the hogs are at work", |counters| counters.requests > 2000);

        let mut modest = server.connect();
        let served = (0..20).filter(|_| {
            modest.send(Call::get("/modest"));
            modest.try_reply().is_ok()
        });
        let served = served.count();
        hogs.iter()
            .for_each(|hog| hog.shutdown(std::net::Shutdown::Both).unwrap());
        assert_eq!(served, 20);
    });
    [download, upload, pipeline]
        .into_iter()
        .for_each(Client::reset);
}

#[test]
fn a_pipeline_of_slow_requests_gives_way_after_a_few() {
    // Both have sent everything before the server starts, so the order depends on no timing.
    let listener = Listener::tcp("127.0.0.1:0").unwrap();
    let [mut hog, mut modest] =
        [(); 2].map(|()| Client::connect(listener.address().socket_addr().unwrap()));
    hog.send(Call::get("/slow").as_ref().repeat(50));
    modest.send(Call::get("/modest"));

    let (log, order) = mpsc::channel();
    let _server = TestServer::with_settings(Server::new().listen(listener), 1, move || {
        let log = log.clone();
        handler(move |req| {
            let _ = log.send(req.path().to_owned());
            thread::sleep(Duration::from_millis(1));
            Response::text("")
        })
    });
    assert!(order.iter().position(|path| path == "/modest") <= Some(8));
}
