//! may_minihttp with one worker.

use std::io::{self, Read};
use std::os::fd::{BorrowedFd, RawFd};
use std::time::Duration;

use bytes::BufMut;
use may_minihttp::{HttpService, HttpServiceFactory, Request, Response};
use servers::{HELLO, Item, Options};
use socket2::SockRef;

fn main() -> io::Result<()> {
    // Left to itself, may moves its worker to a core of its own choice.
    may::config().set_workers(1).set_worker_pin(false);
    let server = Routes.start(Options::from_env().address())?;
    server.wait();
    Ok(())
}

struct Routes;

impl HttpServiceFactory for Routes {
    type Service = Self;

    /// The only place to turn off Nagle's delay, which stalls a batch answered in two writes.
    fn new_service(&self, id: usize) -> Self {
        // SAFETY: on Unix, `id` is the descriptor of a stream that the caller keeps open.
        let socket = unsafe { BorrowedFd::borrow_raw(id as RawFd) };
        SockRef::from(&socket)
            .set_tcp_nodelay(true)
            .expect("a TCP socket");
        Self
    }
}

impl HttpService for Routes {
    fn call(&mut self, request: Request, response: &mut Response) -> io::Result<()> {
        let path = request.path();
        if path == "/plaintext" {
            hello(response);
        } else if let Some(ms) = path.strip_prefix("/sleep/") {
            let ms = ms.parse().map_err(io::Error::other)?;
            may::coroutine::sleep(Duration::from_millis(ms));
            hello(response);
        } else if path == "/json" {
            let mut body = Vec::new();
            request.body().read_to_end(&mut body)?;
            let items: Vec<Item> = serde_json::from_slice(&body)?;
            response.header("Content-Type: application/json");
            serde_json::to_writer(response.body_mut().writer(), &items)?;
        } else {
            response.status_code(404, "Not Found");
        }
        Ok(())
    }
}

fn hello(response: &mut Response) {
    response
        .header("Content-Type: text/plain; charset=utf-8")
        .body(HELLO);
}
