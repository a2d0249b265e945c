//! Where events go when the program has neither an observer nor a logger.

use std::env;

use bide_http::{Error, Server, handler};
use bide_tests::{Client, Process};

/// Standard error is the whole process's, so this test runs itself in another.
#[test]
fn without_a_logger_only_trouble_goes_to_standard_error() {
    if env::var_os("LOGGING_CHILD").is_some() {
        let server = Server::new().port(0).bind().unwrap();
        let (address, handle) = (server.local_addr().unwrap(), server.handle());
        std::thread::spawn(move || {
            Client::connect(address).get("/broken");
            handle.drain();
        });
        return server
            .serve(handler(|_req| Error::other("one\ntwo")))
            .unwrap();
    }
    let program = env::current_exe().unwrap();
    let setup = "export LOGGING_CHILD=1; exec >/dev/null";
    let mut child = Process::start(program, setup, &["without_a_logger"]);
    assert!(child.exit_status().success());
    assert_eq!(
        child.lines(""),
        [r"bide: handler-failed GET /broken: one\ntwo"]
    );
}
