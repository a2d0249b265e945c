use std::time::Duration;

use bide_http::testing::{Call, Host, Reply};
use bide_http::{Handler, HostMux, Response, handler, sleep, waits};

use crate::support::{Log, Mortal, Via, matched, router, via};

fn says(text: &'static str) -> impl Handler {
    handler(move |_| Response::text(text))
}

/// A mux on which each host answers with the name that it was set under.
fn serve(names: &[&'static str]) -> (Host, HostMux) {
    let mux = HostMux::new();
    names
        .iter()
        .for_each(|name| mux.set(name, says(name)).unwrap());
    (Host::new(mux.clone()), mux)
}

fn ask(host: &Host, name: &str) -> Reply {
    host.fetch(Call::get("/").header("host", name))
}

#[test]
fn case_the_port_and_a_final_dot_do_not_count() {
    let (host, _) = serve(&["Example.com."]);
    for name in [
        "example.com",
        "EXAMPLE.COM",
        "example.com:8080",
        "example.com.",
        "example.com.:80",
        "example.com:",
    ] {
        assert_eq!(ask(&host, name).status(), 200, "{name}");
    }
}

#[test]
fn addresses_match_in_any_spelling() {
    let (host, _) = serve(&["::1", "[2001:DB8::1]", "127.0.0.1"]);
    assert_eq!(ask(&host, "[::1]").text(), "::1");
    assert_eq!(ask(&host, "[0:0::1]:8080").text(), "::1");
    assert_eq!(ask(&host, "[2001:db8::1]:1").text(), "[2001:DB8::1]");
    assert_eq!(ask(&host, "127.0.0.1:80").text(), "127.0.0.1");
    assert_eq!(ask(&host, "[::2]").status(), 421);
}

#[test]
fn an_exact_name_beats_a_wildcard_and_a_longer_wildcard_a_shorter() {
    let (host, _) = serve(&["*.example.com", "*.eu.example.com", "www.eu.example.com"]);
    assert_eq!(
        ask(&host, "www.eu.example.com").text(),
        "www.eu.example.com"
    );
    assert_eq!(ask(&host, "a.b.eu.example.com").text(), "*.eu.example.com");
    assert_eq!(ask(&host, "eu.example.com").text(), "*.example.com");
    let too_long = "a.".repeat(200) + "example.com";
    for name in [
        "example.com",
        ".example.com",
        "badexample.com",
        "a.example.com.org",
        &too_long,
    ] {
        assert_eq!(ask(&host, name).status(), 421, "{name}");
    }
}

#[test]
fn an_unknown_or_missing_host_goes_to_the_default_or_is_a_421() {
    let (host, mux) = serve(&["a"]);
    let statuses = || {
        let client = host.connect();
        client.send("GET / HTTP/1.0\r\n\r\n");
        [ask(&host, "b").status(), client.reply().status()]
    };
    assert_eq!(statuses(), [421, 421]);
    mux.set_default(says("default"));
    assert_eq!(statuses(), [200, 200]);
}

#[test]
fn the_host_of_an_absolute_target_wins() {
    let (host, _) = serve(&["a", "b"]);
    assert_eq!(
        host.fetch(Call::get("http://a/").header("host", "b"))
            .text(),
        "a"
    );
}

#[test]
fn a_bad_host_is_named_with_the_way_to_write_it() {
    for (name, advice) in [
        ("https://example.com", "no scheme"),
        ("example.com:8080", "ports are ignored"),
        ("[::1]:80", "ports are ignored"),
        ("*", "`set_default`"),
        ("a.*.com", "`*.example.com`"),
        ("münchen.de", "`xn--`"),
        (".example.com", "labels"),
        ("", "labels"),
    ] {
        let message = HostMux::new().set(name, matched).unwrap_err().to_string();
        assert!(
            message.contains(&format!("`{name}`")) && message.contains(advice),
            "{message}"
        );
    }
}

#[test]
fn each_hosts_router_runs_with_its_own_layers() {
    let (host, mux) = serve(&[]);
    for name in ["a", "b"] {
        mux.set(
            name,
            router(|app| _ = app.layer(Via(name)).get("/{id}", matched)),
        )
        .unwrap();
    }
    let reply = host.fetch(Call::get("/7").header("host", "b"));
    assert_eq!((reply.text(), via(&reply)), ("/{id} id=7", vec!["b"]));
    assert_eq!(via(&ask(&host, "a")), ["a"]);
}

#[test]
fn a_request_in_flight_keeps_the_router_that_it_began_with() {
    let (drops, (host, mux)) = (Log::new(), serve(&[]));
    let old = router(|app| {
        app.layer(Mortal("old", drops.clone())).layer(Via("old"));
        app.get(
            "/",
            waits(|_| Ok(sleep(Duration::from_secs(1)).map(|()| Response::text("old"))?)),
        );
    });
    mux.set("localhost", old).unwrap();
    let client = host.connect();
    client.send(Call::get("/"));

    mux.set("LOCALHOST", says("new")).unwrap();
    assert_eq!(host.get("/").text(), "new");
    assert!(drops.take().is_empty());

    host.advance(Duration::from_secs(1));
    let reply = client.reply();
    assert_eq!((reply.text(), via(&reply)), ("old", vec!["old"]));
    assert_eq!(drops.take(), ["old"]);
}

#[test]
fn a_handler_can_remove_its_own_host() {
    let (host, mux) = serve(&[]);
    let own = mux.clone();
    mux.set(
        "localhost",
        handler(move |_| Response::text(own.remove("localhost").to_string())),
    )
    .unwrap();
    assert_eq!(host.get("/").text(), "true");
    assert_eq!(host.get("/").status(), 421);
    assert!(!mux.remove("localhost"));
}
