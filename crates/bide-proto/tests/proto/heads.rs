//! Requests that are served, and what their heads say.

use bide_proto::{Limits, Refusal};
use http::Version;

use crate::support::{Driver, GET, asking, every_way, post, served};

#[track_caller]
fn assert_parts(line: &str, host: &str, path: &str, query: Option<&str>) {
    let request = served(asking(line));
    assert_eq!(format!("{} {}", request.method, request.target), line);
    assert_eq!(request.host.as_deref(), Some(host));
    assert_eq!((&*request.path, request.query.as_deref()), (path, query));
}

#[test]
fn an_origin_target_splits_at_its_first_question_mark() {
    assert_parts("GET /", "a", "/", None);
    assert_parts("GET /x?", "a", "/x", Some(""));
    assert_parts("GET /x%20y?a=?b", "a", "/x%20y", Some("a=?b"));
    assert_parts(
        "GET //b/a-rather-long-path?q",
        "a",
        "//b/a-rather-long-path",
        Some("q"),
    );
}

#[test]
fn an_absolute_target_wins_over_host() {
    assert_parts("GET http://b:81/x?y", "b:81", "/x", Some("y"));
    assert_parts("GET HTTPS://B", "B", "/", None);
    assert_parts("GET http://[::1]:81?y/z", "[::1]:81", "/", Some("y/z"));
}

#[test]
fn options_may_ask_about_the_whole_server() {
    assert_parts("OPTIONS *", "a", "*", None);
}

#[test]
fn connect_names_a_host_and_has_no_path() {
    assert_parts("CONNECT b:443", "b:443", "", None);
    assert_parts("CONNECT [::1]:443", "[::1]:443", "", None);
}

#[test]
fn what_browsers_and_curl_leave_unescaped_is_served() {
    let query = r#"a[]={"b":1}|^`\<>&p=100%&n=Zoë"#;
    assert_parts(&format!("GET /[x]|é?{query}"), "a", "/[x]|é", Some(query));
}

#[test]
fn any_token_is_a_method_and_its_case_counts() {
    let standard = "GET HEAD POST PUT DELETE PATCH OPTIONS TRACE";
    let others = "get POSTS M-SEARCH UPDATEREDIRECTREF !#$%&'*+-.^_`|~09";
    for method in standard.split(' ').chain(others.split(' ')) {
        assert_eq!(served(asking(&format!("{method} /"))).method, method);
    }
}

#[test]
fn hosts_as_clients_write_them_are_served() {
    let hosts =
        "Example.COM. a_b:8080 127.0.0.1:65535 a: [::1] [::ffff:1.2.3.4]:80 %2Frun%2Fa.sock";
    for host in hosts.split(' ') {
        let request = served(format!("GET / HTTP/1.1\r\nhOsT:\t{host} \r\n\r\n"));
        assert_eq!(request.host.as_deref(), Some(host));
    }
}

#[test]
fn http_10_needs_no_host() {
    let request = served("GET / HTTP/1.0\r\n\r\n");
    assert_eq!((request.version, request.host), (Version::HTTP_10, None));
}

#[test]
fn a_higher_minor_version_is_served_as_http_11() {
    assert_eq!(
        served("GET / HTTP/1.2\r\nHost: a\r\n\r\n").version,
        Version::HTTP_11
    );
}

#[test]
fn values_are_trimmed_and_may_hold_any_text() {
    let request = served(b"GET / HTTP/1.0\r\nA: \tZo\xc3\xab\t\xff \r\nb:\r\nC: \r\nD:x:y\r\n\r\n");
    let expected: [(&str, &[u8]); 4] = [
        ("A", b"Zo\xc3\xab\t\xff"),
        ("b", b""),
        ("C", b""),
        ("D", b"x:y"),
    ];
    assert_eq!(
        request.headers,
        expected.map(|(name, value)| (name.into(), value.into()))
    );
}

#[test]
fn names_that_only_resemble_framing_headers_mean_nothing() {
    let request = served(post(
        "Content_Length: 5\r\nTransfer_Encoding: chunked\r\nHosts: b",
    ));
    assert_eq!(request.body_length, Some(0));
}

#[test]
fn blank_lines_before_a_request_are_skipped() {
    assert_eq!(served(format!("\r\n\r\n{GET}")).path, "/");
}

#[test]
fn pipelined_requests_come_in_order() {
    let input = [
        asking("GET /1"),
        post("Content-Length: 2") + "ab\r\n",
        asking("GET /3"),
    ]
    .concat();
    let seen = every_way(input, &Limits::default());
    let paths: Vec<_> = seen.requests.iter().map(|request| &*request.path).collect();
    assert_eq!((paths, seen.refusal), (vec!["/1", "/", "/3"], None));
}

#[test]
fn nothing_is_read_until_the_response_ends() {
    let mut driver = Driver::after(GET);
    assert!(driver.is_paused());
    driver.send_head(200, None);
    assert!(driver.is_paused());
    driver.end();
    assert!(driver.connection.is_idle() && !driver.is_paused());
}

#[test]
fn nothing_is_read_after_a_request_that_closes() {
    let seen = every_way(post("Connection: close") + GET, &Limits::default());
    assert_eq!((seen.requests.len(), seen.refusal), (1, None));
}

#[test]
fn exactly_the_limit_of_headers_is_served() {
    let with_headers = |count: usize| post(&vec!["A: b"; count - 1].join("\r\n"));
    for max_headers in [2, 100, 150] {
        let limits = Limits {
            max_headers,
            ..Limits::default()
        };
        let seen = every_way(with_headers(max_headers), &limits);
        assert_eq!(seen.requests[0].headers.len(), max_headers);
        let seen = every_way(with_headers(max_headers + 1), &limits);
        assert_eq!(seen.refusal, Some(Refusal::TooManyHeaders));
    }
}

#[test]
fn exactly_the_limit_of_head_bytes_is_served() {
    let of_size = |size: usize| post(&format!("A: {}", "b".repeat(size - post("A: ").len())));
    served(of_size(16 * 1024));
    let seen = every_way(of_size(16 * 1024 + 1), &Limits::default());
    assert_eq!(seen.refusal, Some(Refusal::HeadTooLarge));
}

#[test]
fn exactly_the_limit_of_target_bytes_is_served() {
    let of_size = |size: usize| asking(&format!("GET {}", "/".repeat(size)));
    served(of_size(8 * 1024));
    let seen = every_way(of_size(8 * 1024 + 1), &Limits::default());
    assert_eq!(seen.refusal, Some(Refusal::TargetTooLong));
}

#[test]
fn the_largest_limits_mean_none() {
    let limits = Limits {
        max_head_bytes: usize::MAX,
        max_target_bytes: usize::MAX,
        max_headers: usize::MAX,
        max_body_bytes: u64::MAX,
        ..Limits::default()
    };
    let seen = every_way(post(&format!("Content-Length: {}", u64::MAX)), &limits);
    assert_eq!(seen.requests[0].body_length, Some(u64::MAX));
}
