use std::sync::mpsc;
use std::time::Duration;

use bide_http::testing::{Call, Host};

use super::*;

fn serve() -> (&'static Database, Host) {
    let db = forever(open(Connection::open_in_memory().unwrap()).unwrap());
    let host = Host::new(app(db, "sesame").unwrap());
    (db, host)
}

fn get(target: &str) -> Call {
    Call::get(target).header("authorization", "Bearer sesame")
}

fn post(json: &str) -> Call {
    Call::post("/api/notes")
        .header("authorization", "Bearer sesame")
        .header("content-type", "application/json")
        .body(json)
}

#[test]
fn notes_are_stored_read_and_searched() {
    let (_db, host) = serve();
    host.fetch(post(r#"{"text":"milk"}"#));
    let created = host.fetch(post(r#"{"text":"'; DROP TABLE notes"}"#));
    assert_eq!(created.status(), 201);
    let read = host.fetch(get(created.header("location").unwrap()));
    assert_eq!(read.text(), r#"{"id":2,"text":"'; DROP TABLE notes"}"#);

    let found = |target| host.fetch(get(target)).text().to_owned();
    assert_eq!(found("/api/notes?q=il"), r#"[{"id":1,"text":"milk"}]"#);
    assert_eq!(found("/api/notes?after=1"), format!("[{}]", read.text()));
}

#[test]
fn mistakes_get_their_own_statuses() {
    let (_db, host) = serve();
    assert_eq!(host.fetch(get("/api/notes/1")).status(), 404);
    assert_eq!(host.fetch(get("/api/notes/one")).status(), 400);
    assert_eq!(host.fetch(post(r#"{"txet":"milk"}"#)).status(), 400);
}

#[test]
fn the_api_needs_the_token_and_health_does_not() {
    let (_db, host) = serve();
    let wrong = Call::get("/api/notes").header("authorization", "Bearer barley");
    assert_eq!(host.fetch(wrong).status(), 401);
    assert_eq!(host.get("/api/notes").status(), 401);
    assert_eq!(host.get("/health").status(), 200);
}

#[test]
fn health_answers_while_a_query_runs() {
    const STUCK: Duration = Duration::from_secs(60);
    let (db, host) = serve();
    // SQLite calls this in the middle of a query, which then lasts until `release` is dropped.
    let (running, is_running) = mpsc::channel();
    let (release, released) = mpsc::channel::<()>();
    let pause = move || {
        let _ = running.send(());
        released.recv_timeout(STUCK) == Err(mpsc::RecvTimeoutError::Timeout)
    };
    db.try_lock()
        .unwrap()
        .progress_handler(1, Some(pause))
        .unwrap();

    host.await_blocking_jobs(false);
    let slow = host.connect();
    slow.send(get("/api/notes"));
    is_running.recv_timeout(STUCK).unwrap();
    assert_eq!(host.get("/health").text(), "ok\n");
    assert!(slow.try_reply().is_none());

    drop(release);
    host.await_blocking_jobs(true);
    assert_eq!(slow.reply().text(), "[]");
}
