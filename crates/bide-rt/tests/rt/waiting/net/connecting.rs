use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use bide_rt::embed::Settings;
use bide_rt::net::connect;
use bide_rt::{ResolveError, WaitError, with_deadline};

use super::{STACK, listen, pair, wait_error_in};
use crate::host::{HOUR, Host, Started};

const OPEN: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// Starts to connect to a name that has these addresses.
fn dial(
    host: &Host,
    addresses: &[IpAddr],
    port: u16,
    limit: Duration,
) -> Started<io::Result<SocketAddr>> {
    let task = host.start(move || with_deadline(limit, || connect("db.test", port)?.peer_addr()));
    assert!(host.runtime.answer_lookup("db.test", Ok(addresses.into())));
    host.settle();
    task
}

#[test]
fn an_address_needs_no_lookup_and_gives_a_stream_with_no_delay() {
    let host = Host::new(STACK);
    let (near, far) = pair(&host);
    assert!(host.runtime.pending_lookups().is_empty());
    assert_eq!(near.local_addr().unwrap(), far.peer_addr().unwrap());
    assert_eq!(near.peer_addr().unwrap(), far.local_addr().unwrap());
    assert!(near.nodelay().unwrap());
}

#[test]
fn a_name_goes_through_the_systems_resolver() {
    let (host, (_listener, port)) = (Host::with(STACK, Settings::default()), listen());
    let task = host.start(move || connect("localhost", port)?.peer_addr());
    assert_eq!(host.finish(&task).unwrap().port(), port);
}

#[test]
fn a_refusal_names_the_host_and_port() {
    // A connected socket holds its port, and listens for nobody.
    let host = Host::new(STACK);
    let (near, _far) = pair(&host);
    let port = near.local_addr().unwrap().port();
    let error = host.finish(&dial(&host, &[OPEN], port, HOUR)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
    let start = format!("cannot connect to \"db.test\", port {port}: ");
    assert!(error.to_string().starts_with(&start), "{error}");
}

#[test]
fn a_failed_lookup_is_the_cause() {
    let host = Host::new(STACK);
    let task = host.start(|| connect("db.test", 1));
    let unknown = Err(ResolveError::NoName);
    host.runtime.answer_lookup("db.test", unknown);
    let error = host.finish(&task).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert!(error.to_string().contains("EAI_NONAME"), "{error}");

    let error = host.finish(&dial(&host, &[], 1, HOUR)).unwrap_err();
    assert!(error.to_string().contains("no address"), "{error}");
}

#[test]
fn connecting_is_refused_off_a_coroutine() {
    let (_listener, port) = listen();
    let error = connect("127.0.0.1", port).unwrap_err();
    assert_eq!(wait_error_in(&error), Some(WaitError::CannotWait));
}

/// Only Linux has all of 127/8 on loopback, and ignores a handshake when a backlog is full.
#[cfg(target_os = "linux")]
mod several_addresses {
    use std::net::{TcpListener, TcpStream};
    use std::os::fd::AsRawFd;

    use super::*;
    use crate::host::ms;

    const OTHER: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 2));

    /// Makes `OTHER` answer nothing at this port, for as long as the result lives.
    fn black_hole(host: &Host, port: u16) -> (TcpListener, TcpStream) {
        let listener = TcpListener::bind((OTHER, port)).unwrap();
        // SAFETY: the call takes no pointer.
        assert_eq!(unsafe { libc::listen(listener.as_raw_fd(), 0) }, 0);
        let filler = TcpStream::connect((OTHER, port)).unwrap();
        let queued = host.start(move || bide_rt::net::wait_readable(&listener).map(|()| listener));
        (host.finish(&queued).unwrap(), filler)
    }

    #[test]
    fn a_refusal_moves_on_at_once() {
        let (host, (_listener, port)) = (Host::new(STACK), listen());
        let task = dial(&host, &[OTHER, OPEN], port, HOUR);
        assert_eq!(host.finish(&task).unwrap().ip(), OPEN);
    }

    #[test]
    fn a_black_hole_gets_a_head_start_or_its_share_of_the_deadline() {
        for (limit, head_start) in [(HOUR, 250), (ms(100), 50)] {
            let (host, (_listener, port)) = (Host::new(STACK), listen());
            let _hole = black_hole(&host, port);
            let task = dial(&host, &[OTHER, OPEN], port, limit);
            host.advance(ms(head_start - 1));
            assert!(task.result().is_none());
            host.advance(ms(1));
            assert_eq!(host.finish(&task).unwrap().ip(), OPEN);
        }
    }

    #[test]
    fn a_slow_address_can_still_win_after_the_next_has_failed() {
        let host = Host::new(STACK);
        let (refuser, _far) = pair(&host);
        let port = refuser.local_addr().unwrap().port();
        let (slow, _filler) = black_hole(&host, port);
        let task = dial(&host, &[OTHER, OPEN], port, HOUR);
        host.advance(ms(250));
        assert!(task.result().is_none());
        slow.accept().unwrap();
        assert_eq!(host.finish(&task).unwrap().ip(), OTHER);
    }

    #[test]
    fn a_deadline_or_a_close_ends_the_attempt() {
        let (host, (_listener, port)) = (Host::new(STACK), listen());
        let _hole = black_hole(&host, port);
        let timed_out = dial(&host, &[OTHER], port, ms(900));
        let closed = dial(&host, &[OTHER, OPEN], port, HOUR);
        host.close(&closed);
        host.advance(ms(900));
        let [timed_out, closed] = [timed_out, closed].map(|task| host.finish(&task).unwrap_err());
        assert_eq!(timed_out.kind(), ErrorKind::TimedOut);
        assert_eq!(wait_error_in(&timed_out), Some(WaitError::DeadlinePassed));
        assert_eq!(wait_error_in(&closed), Some(WaitError::ClientClosed));
    }
}
