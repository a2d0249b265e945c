use std::collections::HashSet;

use bide_http::Response;
use bide_http::middleware::{RequestId, RequestIds};
use bide_http::testing::{Call, Host};

use crate::support::{WAYS, host};

fn telling(layer: RequestIds) -> Host {
    host(layer, |req| {
        Response::text(req.attached::<RequestId>().unwrap().as_str())
    })
}

fn is_fresh(id: &str) -> bool {
    id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[test]
fn every_request_gets_its_own_id_which_the_route_and_the_client_share() {
    let mut seen = HashSet::new();
    for host in [telling(RequestIds::new()), telling(RequestIds::new())] {
        for reply in WAYS.map(|path| host.get(path)) {
            assert_eq!(reply.header("x-request-id"), Some(reply.text()));
            assert!(is_fresh(reply.text()) && seen.insert(reply.text().to_owned()));
        }
    }
}

#[test]
fn an_incoming_id_is_kept_only_if_it_is_short_and_harmless() {
    let host = telling(RequestIds::new());
    let id_for = |sent: &str| {
        let reply = host.fetch(Call::get("/").header("x-request-id", sent));
        reply.text().to_owned()
    };
    for good in ["7", "Root=1-67891233-abc_d.e:f", &"z".repeat(64)] {
        assert_eq!(id_for(good), good);
    }
    for bad in [
        "",
        "a b",
        "a\"",
        "<b>",
        "..",
        "a/b",
        "-rf",
        "é",
        &"z".repeat(65),
    ] {
        assert!(is_fresh(&id_for(bad)), "{bad}");
    }
}

#[test]
fn the_header_can_be_renamed_and_incoming_ids_ignored() {
    let layer = RequestIds::new().header("X-Trace").unwrap();
    let reply = telling(layer.ignore_incoming()).fetch(Call::get("/").header("x-trace", "mine"));
    assert!(is_fresh(reply.header("x-trace").unwrap()));
    assert!(RequestIds::new().header("x trace").is_err());
}
