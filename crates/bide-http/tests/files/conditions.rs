//! Validators and preconditions.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bide_http::Method;
use bide_http::files::EtagForm;
use bide_http::testing::{Call, Host};

use crate::{LARGE, Site, etag, get_with, second};

const MODIFIED: u64 = 784_111_777;
const EARLIER: &str = "Sun, 06 Nov 1994 08:49:36 GMT";
const THEN: &str = "Sun, 06 Nov 1994 08:49:37 GMT";
const LATER: &str = "Sun, 06 Nov 1994 08:49:38 GMT";

fn dated() -> (Site, Host, String) {
    let site = Site::new();
    site.write("a.txt", "0123456789");
    site.set_modified("a.txt", second(MODIFIED) + Duration::from_millis(700));
    let host = site.host();
    let tag = etag(&host, "/a.txt");
    (site, host, tag)
}

#[track_caller]
fn check(host: &Host, headers: &[(&str, &str)], status: u16) {
    let reply = get_with(host, "/a.txt", headers);
    assert_eq!(reply.status(), status, "{headers:?}");
}

#[test]
fn a_file_has_a_strong_etag_and_its_modification_time() {
    let (_site, host, tag) = dated();
    assert!(tag.starts_with('"') && tag.ends_with('"'), "{tag}");
    assert_eq!(host.get("/a.txt").header("last-modified"), Some(THEN));
}

#[test]
fn if_none_match_compares_weakly_over_every_list() {
    let (_site, host, tag) = dated();
    for list in [
        &tag,
        "*",
        &format!("W/{tag}"),
        &format!(r#""a,b", "c\",{tag}"#),
    ] {
        check(&host, &[("if-none-match", list)], 304);
    }
    check(
        &host,
        &[("if-none-match", "\"x\""), ("if-none-match", &tag)],
        304,
    );
    for list in ["\"x\"", "\"*\"", tag.trim_matches('"'), ""] {
        check(&host, &[("if-none-match", list)], 200);
    }
}

#[test]
fn if_match_compares_strongly() {
    let (_site, host, tag) = dated();
    check(&host, &[("if-match", "*")], 200);
    check(&host, &[("if-match", &format!("\"x\", {tag}"))], 200);
    check(&host, &[("if-match", &format!("W/{tag}"))], 412);
    check(&host, &[("if-match", "\"x\"")], 412);
}

#[test]
fn dates_are_compared_by_the_second_in_all_three_spellings() {
    let (_site, host, _) = dated();
    for then in [
        THEN,
        "Sunday, 06-Nov-94 08:49:37 GMT",
        "Sun Nov  6 08:49:37 1994",
        LATER,
    ] {
        let earlier = then.replace(":49:", ":48:");
        check(&host, &[("if-modified-since", then)], 304);
        check(&host, &[("if-modified-since", &earlier)], 200);
        check(&host, &[("if-unmodified-since", then)], 200);
        check(&host, &[("if-unmodified-since", &earlier)], 412);
    }
}

#[test]
fn a_date_that_is_malformed_or_repeated_is_ignored() {
    let (_site, host, _) = dated();
    check(&host, &[("if-modified-since", "tomorrow")], 200);
    check(
        &host,
        &[("if-unmodified-since", "Thu, 01 Jan 1925 00:00:00 GMT é")],
        200,
    );
    check(&host, &[("if-modified-since", THEN); 2], 200);
}

#[test]
fn conditions_apply_in_the_order_of_rfc_9110() {
    let (_site, host, tag) = dated();
    check(
        &host,
        &[("if-match", &tag), ("if-unmodified-since", EARLIER)],
        200,
    );
    check(
        &host,
        &[("if-none-match", "\"x\""), ("if-modified-since", THEN)],
        200,
    );
    check(
        &host,
        &[("if-none-match", &tag), ("if-modified-since", EARLIER)],
        304,
    );
    check(
        &host,
        &[("if-none-match", &tag), ("if-match", "\"x\"")],
        412,
    );
    check(
        &host,
        &[("if-none-match", &tag), ("if-unmodified-since", EARLIER)],
        412,
    );
    check(
        &host,
        &[("if-none-match", &tag), ("range", "bytes=99-")],
        304,
    );
}

#[test]
fn if_range_needs_a_strong_tag_or_the_exact_date() {
    let (_site, host, tag) = dated();
    let weak = format!("W/{tag}");
    let cases = [
        (&*tag, 206),
        (THEN, 206),
        (&weak, 200),
        ("\"x\"", 200),
        (LATER, 200),
        ("*", 200),
    ];
    for (validator, status) in cases {
        check(
            &host,
            &[("range", "bytes=1-"), ("if-range", validator)],
            status,
        );
    }
    check(&host, &[("range", "bytes=99-"), ("if-range", "\"x\"")], 200);
}

#[test]
fn a_304_has_the_validators_and_describes_no_body() {
    let (_site, host, tag) = dated();
    let reply = get_with(&host, "/a.txt", &[("if-none-match", &tag)]);
    assert_eq!(reply.header("etag"), Some(&*tag));
    assert_eq!(reply.header("content-type"), None);
    assert_eq!(reply.header("content-length"), None);
}

#[test]
fn the_etag_changes_when_a_file_is_replaced_by_one_of_the_same_size_and_time() {
    for length in [10, LARGE] {
        let site = Site::new();
        let host = site.host();
        let mut tags = [b'a', b'b'].map(|byte| {
            site.write("new", vec![byte; length]);
            site.set_modified("new", second(MODIFIED));
            site.rename("new", "a.txt");
            etag(&host, "/a.txt")
        });
        assert_ne!(tags[0], tags[1]);
        tags[0] = etag(&site.host(), "/a.txt");
        assert_eq!(tags[0], tags[1], "a restart keeps the tag");
    }
}

#[test]
fn replicas_agree_on_the_replicated_form() {
    let tag_of_copy = |modified| {
        let site = Site::new();
        site.write("a.txt", "same");
        site.set_modified("a.txt", modified);
        etag(
            &Host::new(site.files().etag_form(EtagForm::Replicated)),
            "/a.txt",
        )
    };
    let original = tag_of_copy(second(MODIFIED) + Duration::from_millis(700));
    assert_eq!(tag_of_copy(second(MODIFIED)), original);
    assert_ne!(tag_of_copy(second(MODIFIED + 1)), original);
}

#[test]
fn a_time_that_says_nothing_is_left_out_and_validates_nothing() {
    let (site, host, _) = dated();
    for time in [
        UNIX_EPOCH - Duration::from_secs(86_400),
        second(0),
        second(1),
    ] {
        site.set_modified("a.txt", time);
        let reply = get_with(&host, "/a.txt", &[("if-modified-since", THEN)]);
        assert_eq!(
            (reply.text(), reply.header("last-modified")),
            ("0123456789", None)
        );
    }
}

#[test]
fn a_time_in_the_future_becomes_the_present() {
    let (site, host, _) = dated();
    site.set_modified("a.txt", second(1 << 40));
    let reply = host.get("/a.txt");
    let stated = httpdate::parse_http_date(reply.header("last-modified").unwrap()).unwrap();
    assert!(stated <= SystemTime::now());
}

#[test]
fn conditions_count_only_where_the_answer_would_be_the_file() {
    let (site, host, tag) = dated();
    site.write("docs/index.html", "");
    for (method, target, name, value, status) in [
        (Method::GET, "/missing", "if-match", "\"x\"", 404),
        (Method::GET, "/docs", "if-none-match", "*", 301),
        (Method::POST, "/a.txt", "if-match", "\"x\"", 405),
        (Method::HEAD, "/a.txt", "if-none-match", &tag, 304),
    ] {
        let reply = host.fetch(Call::new(method, target).header(name, value));
        assert_eq!(reply.status(), status, "{target}");
    }
}

#[test]
fn a_repeated_date_and_an_if_range_with_no_range_are_ignored() {
    let (_site, host, _) = dated();
    check(&host, &[("if-unmodified-since", EARLIER); 2], 200);
    check(&host, &[("if-range", "\"x\"")], 200);
}
