use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use super::*;

thread_local! {
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.set(LIVE_BYTES.get() + layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get() - layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The heap that each of a crowd of sockets holds after `talk`. The test client's is included.
fn heap_a_socket(talk: impl Fn(&Client)) -> isize {
    const CROWD: isize = 32;
    let host = hosting(Acceptor::new(), echo);
    let join = |_| {
        let client = connect(&host);
        talk(&client);
        client
    };
    // The first pays for the buffers that the whole loop shares.
    let _first = join(0);
    let before = LIVE_BYTES.get();
    let _crowd = Vec::from_iter((0..CROWD).map(join));
    (LIVE_BYTES.get() - before) / CROWD
}

#[test]
fn an_idle_socket_holds_little() {
    let held = heap_a_socket(|client| {
        client.send(frame(TEXT, "hello"));
        expect(client, TEXT, "hello");
    });
    assert!(held < 4096, "{held}");
}

#[test]
fn memory_returns_after_a_large_message() {
    let wire = frame(BINARY, vec![0; 200_000]);
    // Small steps keep the test client's own buffers small.
    let held = heap_a_socket(|client| {
        client.set_window(1000);
        wire.chunks(1000).for_each(|piece| client.send(piece));
        let pieces = std::iter::repeat_with(|| client.read(1000).len());
        assert_eq!(
            pieces.take_while(|&length| length > 0).sum::<usize>(),
            10 + 200_000
        );
    });
    assert!(held < 8192, "{held}");
}

#[test]
fn a_claimed_length_takes_no_memory() {
    let wire = frame(BINARY, vec![0; 1_000_000]);
    let held = heap_a_socket(|client| client.send(&wire[..100]));
    assert!(held < 4096, "{held}");
}
