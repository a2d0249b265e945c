//! Bide and hyper never both accept a request and disagree on its bounds.
//!
//! Either may refuse what the other accepts: that cannot smuggle a request past one of them.

#![no_main]

#[path = "../../crates/bide-proto/tests/proto/transcript.rs"]
mod transcript;

use std::cell::{Cell, RefCell};
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use bide_proto::Limits;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper::server::conn::http1;
use hyper::service::service_fn;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let ours = transcript::play(input, [], &Limits::default());
    if ours.requests.is_empty() {
        return;
    }
    let (theirs, hyper_stopped) = serve_with_hyper(input);
    assert!(
        hyper_stopped || theirs.len() >= ours.requests.len(),
        "hyper missed a request"
    );
    for (our, their) in ours.requests.iter().zip(&theirs) {
        assert_eq!(our.method, their.method);
        match (our.end, their.end) {
            (Some(_), Some(_)) => assert_eq!((our.end, &our.body), (their.end, &their.body)),
            (Some(_), None) => assert!(hyper_stopped, "hyper waits for more of an ended body"),
            (None, Some(_)) => assert!(ours.refusal.is_some(), "hyper ended a body early"),
            (None, None) => {}
        }
    }
});

#[derive(Default)]
struct Request {
    method: String,
    body: Vec<u8>,
    end: Option<usize>,
}

/// The requests that hyper saw, and whether it gave the connection up.
///
/// hyper gets one byte at a time and runs until it rests, so a request ends at the latest byte.
fn serve_with_hyper(input: &[u8]) -> (Vec<Request>, bool) {
    let (requests, arrived, byte) = (&RefCell::new(Vec::new()), &Cell::new(0), &Cell::new(None));
    let service = service_fn(|request: http::Request<Incoming>| async move {
        let method = request.method().to_string();
        requests.borrow_mut().push(Request {
            method,
            ..Request::default()
        });
        let body = request.into_body().collect().await?.to_bytes();
        if let Some(request) = requests.borrow_mut().last_mut() {
            (request.body, request.end) = (body.into(), Some(arrived.get()));
        }
        Ok::<_, hyper::Error>(http::Response::new(String::new()))
    });
    let mut connection = pin!(http1::Builder::new().serve_connection(Socket(byte), service));
    let woken = Arc::new(Woken::default());
    let waker = Waker::from(woken.clone());
    for &next in input {
        byte.set(Some(next));
        arrived.update(|count| count + 1);
        woken.wake_by_ref();
        while woken.0.swap(false, Relaxed) {
            if connection
                .as_mut()
                .poll(&mut Context::from_waker(&waker))
                .is_ready()
            {
                return (requests.take(), true);
            }
        }
        assert_eq!(byte.get(), None, "hyper rests with a byte unread");
    }
    (requests.take(), false)
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// Reads the byte in the cell, and discards what is written.
struct Socket<'a>(&'a Cell<Option<u8>>);

type Polled<T = ()> = Poll<io::Result<T>>;

impl Read for Socket<'_> {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context<'_>, mut buf: ReadBufCursor<'_>) -> Polled {
        let Some(byte) = self.0.take() else {
            return Poll::Pending;
        };
        buf.put_slice(&[byte]);
        Poll::Ready(Ok(()))
    }
}

impl Write for Socket<'_> {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, buf: &[u8]) -> Polled<usize> {
        Poll::Ready(Ok(buf.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Polled {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Polled {
        Poll::Ready(Ok(()))
    }
}
