use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::rc::Rc;

use bide_http::testing::Host;
use bide_http::{Handler, HostMux, Layered, Response, handler};

use crate::support::{Via, fetch, router};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn dispatch_makes_no_allocation() {
    let users = router(|app| {
        app.layer(Via("users"))
            .get("/{id}", |req| Response::text(req.param("id")));
        app.get("/{id}/files/{*path}", |req| {
            Response::text(req.param("path"))
        });
    });
    let mux = HostMux::new();
    let app = router(|app| {
        app.layer(Via("a"))
            .layer(Via("b"))
            .get("/greedy", |_| Response::text(String::from("one")));
        app.mount("/users", users.clone())
            .mount("/hidden", Layered::new(users));
    });
    mux.set("localhost", app).unwrap();
    let made = Rc::new(Cell::new(0));
    let counted = made.clone();
    let host = Host::new(handler(move |req| {
        let before = ALLOCATIONS.get();
        let answer = mux.handle(req);
        counted.set(ALLOCATIONS.get() - before);
        answer
    }));
    for (method, target, status, allocations) in [
        ("GET", "/users/7", 200, 0),
        ("HEAD", "/users/caf%C3%A9", 200, 0),
        ("GET", "/users/7/files/a%20b/c.txt", 200, 0),
        ("GET", "/hidden/7", 200, 0),
        ("GET", "/nowhere", 404, 0),
        ("PUT", "/users/7", 405, 0),
        ("OPTIONS", "/users/7", 204, 0),
        ("GET", "/greedy", 200, 1),
    ] {
        // The first time grows the buffers that later requests reuse.
        fetch(&host, method, target);
        let reply = fetch(&host, method, target);
        assert_eq!(
            (reply.status().as_u16(), made.get()),
            (status, allocations),
            "{method} {target}"
        );
    }
}
