use bide_http::testing::{Call, Client, Host};

use super::*;

fn poll(host: &Host) -> Client {
    let client = host.connect();
    client.send(Call::get("/wait"));
    client
}

fn wake(host: &Host) -> String {
    host.fetch(Call::post("/wake").body("news"))
        .text()
        .to_owned()
}

#[test]
fn a_wake_answers_every_poller_with_its_body() {
    let host = Host::new(app().freeze().unwrap());
    let pollers = [poll(&host), poll(&host)];
    assert_eq!(wake(&host), "woke 2\n");
    assert!(pollers.iter().all(|poller| poller.reply().text() == "news"));
}

#[test]
fn nothing_is_kept_of_a_poller_who_left_or_ran_out_of_time() {
    let host = Host::new(app().freeze().unwrap());
    let (leaver, patient) = (poll(&host), poll(&host));
    leaver.half_close();
    assert_eq!(
        (host.counters().waiting, host.counters().connections),
        (1, 1)
    );

    host.advance(Duration::from_secs(30));
    assert_eq!(patient.reply().status(), 504);
    assert_eq!(
        (wake(&host), host.events()),
        ("woke 0\n".to_owned(), vec![])
    );
}
