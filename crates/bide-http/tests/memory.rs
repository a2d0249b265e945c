//! What requests allocate, counted on the thread that the test host runs on.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

use bide_http::testing::{Call, Client, Host};
use bide_http::{
    Answer, Body, BodyError, BodySegment, Bytes, Error, Refusal, Request, Response, WaitError,
    awaiting, awaiting_packed, consume_up_to, handler, hold, sleep,
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Usage {
    allocations: usize,
    allocated_bytes: usize,
    /// Allocated and not freed.
    kept_bytes: isize,
}

thread_local! {
    static USAGE: Cell<Usage> = const { Cell::new(Usage { allocations: 0, allocated_bytes: 0, kept_bytes: 0 }) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to the system's allocator unchanged, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let mut usage = USAGE.get();
        usage.allocations += 1;
        usage.allocated_bytes += layout.size();
        usage.kept_bytes += layout.size() as isize;
        USAGE.set(usage);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        let mut usage = USAGE.get();
        usage.kept_bytes -= layout.size() as isize;
        USAGE.set(usage);
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn usage_of(work: impl FnOnce()) -> Usage {
    USAGE.take();
    work();
    USAGE.take()
}

/// The usage of `work` once it has been done before, which has grown the server's pools and both
/// directions of the client's wire.
fn warm_usage_of(client: &Client, work: impl Fn()) -> Usage {
    for _ in 0..2 {
        work();
        assert!(client.read_all().starts_with(b"HTTP/1.1 "));
    }
    let usage = usage_of(work);
    assert!(client.read_all().starts_with(b"HTTP/1.1 "));
    usage
}

type Awaiting = fn(fn(&Request<'_>) -> Result<Response, Error>) -> Answer;

// SAFETY: no thunk in these tests shares a local with anything outside it.
const STACKS: [Awaiting; 2] = [awaiting, |thunk| unsafe { awaiting_packed(thunk) }];

#[test]
fn a_plain_request_allocates_nothing_even_in_a_pipeline() {
    let host = Host::new(handler(|req| {
        let response = Response::text(req.header("name").unwrap()).with_header("server", "bide");
        Answer::from(response).map(req, |_, response| response.set_header("x-layer", "on"))
    }));
    let client = host.connect();
    let call = Call::post("/path?query")
        .header("name", "world")
        .body("unread");
    for depth in [1, 16, 64] {
        let batch = call.as_ref().repeat(depth);
        assert_eq!(
            warm_usage_of(&client, || client.send(&batch)),
            Usage::default()
        );
    }
}

#[test]
fn wait_and_body_errors_cost_no_allocation_up_to_their_response() {
    let host = Host::new(handler(|req| -> Result<Response, Error> {
        assert_eq!(sleep(Duration::ZERO), Err(WaitError::CannotWait));
        assert_eq!(req.body().next_piece(), Err(BodyError::NotInThunk));
        match req.path() {
            "/wait" => Err(WaitError::DeadlinePassed)?,
            _ => Err(BodyError::BodyFailed(Refusal::BodyTooLarge))?,
        }
    }));
    let client = host.connect();
    for call in [Call::get("/wait"), Call::get("/body")] {
        assert_eq!(
            warm_usage_of(&client, || client.send(&call)),
            Usage::default()
        );
    }
}

#[test]
fn a_parked_request_gives_back_all_its_extra_memory_when_it_answers() {
    let nap = |req: &Request<'_>| {
        sleep(Duration::from_millis(5))?;
        Ok(Response::text(
            req.body().read_whole(1 << 20)?.len().to_string(),
        ))
    };
    let held = handler(|req| {
        req.limit_time(Duration::from_millis(5));
        hold(|req, responder| req.attach(responder))
    });
    let thunks = STACKS.map(|awaiting| Host::new(handler(move |_| awaiting(nap))));
    let call = Call::post("/")
        .header("padding", [b'x'; 5000])
        .body([0; 20_000]);
    let batch = call.as_ref().repeat(2);
    for host in thunks.into_iter().chain([Host::new(held)]) {
        let client = host.connect();
        let usage = warm_usage_of(&client, || {
            client.send(&batch);
            host.advance(Duration::from_millis(10));
        });
        assert!(
            usage.allocated_bytes > 5000 && usage.kept_bytes == 0,
            "{usage:?}"
        );
        assert_eq!(host.counters().stack_bytes, 0);
    }
}

#[test]
fn a_claimed_length_allocates_nothing() {
    let pull = |req: &Request<'_>| Ok(Response::bytes(req.body().read_whole(u64::MAX)?));
    let consumer = handler(|_| consume_up_to(u64::MAX, |_, body| Response::bytes(body)));
    let thunks = STACKS.map(|awaiting| Host::new(handler(move |_| awaiting(pull))));
    for host in thunks.into_iter().chain([Host::new(consumer)]) {
        host.get("/");
        for claim in [
            "content-length: 33554432\r\n\r\n",
            "transfer-encoding: chunked\r\n\r\n2000000\r\n",
        ] {
            let (client, start) = (
                host.connect(),
                format!("POST / HTTP/1.1\r\nhost: a\r\n{claim}one"),
            );
            let usage = usage_of(|| [&start, "two"].iter().for_each(|part| client.send(part)));
            assert!(usage.allocated_bytes < 16 << 10, "{usage:?}");
            assert_eq!(client.read_all(), b"");
        }
    }
}

#[test]
fn large_bytes_are_not_copied() {
    static LARGE: [u8; 1 << 20] = [7; 1 << 20];
    fn produced() -> Body {
        let mut piece = Some(Bytes::from_static(&LARGE));
        Body::producer(move || Ok(piece.take()))
    }
    let answers: [fn() -> Answer; 4] = [
        || Response::bytes(&LARGE[..]).into(),
        || Response::bytes(Body::segments([BodySegment::Bytes(LARGE[..].into())])).into(),
        || Response::bytes(produced()).into(),
        || awaiting(|_| Response::bytes(produced())),
    ];
    for answer in answers {
        let (client, call) = (
            Host::new(handler(move |_| answer())).connect(),
            Call::get("/"),
        );
        client.set_window(1000);
        let usage = usage_of(|| client.send(&call));
        assert!(usage.allocated_bytes < 16 << 10, "{usage:?}");
        assert_eq!(client.reply().body(), LARGE);
    }
}

#[test]
fn a_body_of_many_small_segments_is_not_copied_for_a_slow_client() {
    const SEGMENTS: usize = 4096;
    static PIECE: [u8; 4096] = [0; _];
    let host = Host::new(handler(|_| {
        let piece = BodySegment::Bytes(Bytes::from_static(&PIECE));
        Response::bytes(Body::segments(vec![piece; SEGMENTS]))
    }));
    let client = host.connect();
    client.set_window(1000);
    let usage = usage_of(|| {
        client.send(Call::get("/"));
        (0..100).for_each(|_| assert_eq!(client.read(1000).len(), 1000));
    });
    assert!(usage.allocated_bytes < 2 << 20, "{usage:?}");
    client.set_window(1 << 20);
    assert!(client.read_all().len() > SEGMENTS * PIECE.len() - 100 * 1000);
}
