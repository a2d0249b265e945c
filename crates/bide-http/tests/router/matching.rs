use bide_http::Response;
use bide_http::testing::Call;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{fetch, matched, serve, serve_routes};

#[test]
fn a_literal_beats_a_capture_which_beats_a_tail_in_any_order_of_adding() {
    let mut routes = ["GET /a/{*rest}", "GET /a/{one}", "GET /a/b"];
    for _ in 0..routes.len() {
        routes.rotate_left(1);
        let host = serve_routes(&routes);
        assert_eq!(host.get("/a/b").text(), "/a/b");
        assert_eq!(host.get("/a/c").text(), "/a/{one} one=c");
        assert_eq!(host.get("/a/b/c").text(), "/a/{*rest} rest=b/c");
    }
}

#[test]
fn a_dead_end_is_backed_out_of() {
    let host = serve_routes(&["GET /a/b/c", "GET /a/{x}/d", "GET /{y}/b/e"]);
    assert_eq!(host.get("/a/b/d").text(), "/a/{x}/d x=b");
    assert_eq!(host.get("/a/b/e").text(), "/{y}/b/e y=a");
}

#[test]
fn a_literal_without_the_method_yields_to_a_capture_with_it() {
    let host = serve_routes(&["GET /users/me", "DELETE /users/{id}"]);
    assert_eq!(
        fetch(&host, "DELETE", "/users/me").text(),
        "/users/{id} id=me"
    );
}

#[test]
fn a_capture_is_never_empty_and_a_tail_may_be() {
    let host = serve_routes(&["GET /users/{id}", "GET /files/{*path}"]);
    assert_eq!(host.get("/users/").status(), 404);
    assert_eq!(host.get("/files/").text(), "/files/{*path} path=");
    assert_eq!(host.get("/files/a/").text(), "/files/{*path} path=a/");
    assert_eq!(host.get("/files").status(), 404);
}

#[test]
fn a_final_slash_and_letter_case_count() {
    let host = serve_routes(&["GET /a", "GET /a/", "GET /b"]);
    assert_eq!(host.get("/a").text(), "/a");
    assert_eq!(host.get("/a/").text(), "/a/");
    assert_eq!(host.get("/b/").status(), 404);
    assert_eq!(host.get("/B").status(), 404);
}

#[test]
fn the_query_and_the_authority_play_no_part() {
    let host = serve_routes(&["GET /", "GET /a/{x}"]);
    assert_eq!(host.get("/a/1?y=/../%FF").text(), "/a/{x} x=1");
    assert_eq!(host.get("http://example.com/a/1").text(), "/a/{x} x=1");
    assert_eq!(host.get("http://example.com").text(), "/");
}

#[test]
fn each_segment_is_decoded_once_after_the_split() {
    let host = serve_routes(&["GET /users/{id}", "GET /users/a/b", "GET /files/{*path}"]);
    for (sent, id) in [
        ("a%2Fb", "a/b"),
        ("%2541", "%41"),
        ("a+b%20c", "a+b c"),
        ("100%", "100%"),
    ] {
        assert_eq!(
            host.get(&format!("/us%65rs/{sent}")).text(),
            format!("/users/{{id}} id={id}")
        );
    }
    assert_eq!(host.get("/users%2Fa").status(), 404);
    assert_eq!(
        host.get("/files/a%2Fb/c%20d").text(),
        "/files/{*path} path=a/b/c d"
    );
}

#[test]
fn literals_may_be_written_plain_or_encoded() {
    let host = serve_routes(&[
        "GET /café",
        "GET /a b",
        "GET /c%20d",
        "GET /%3Aid",
        "GET /v1/jobs:run",
    ]);
    for path in [
        "/caf%C3%A9",
        "/caf%c3%a9",
        "/café",
        "/a%20b",
        "/c%20d",
        "/:id",
        "/v1/jobs:run",
    ] {
        assert_eq!(host.get(path).status(), 200, "{path}");
    }
}

#[test]
fn siblings_that_differ_in_one_byte_are_told_apart() {
    let names = (1..40).flat_map(|length| {
        (0..=length).map(move |odd| {
            (0..length)
                .map(|at| if at == odd { 'b' } else { 'a' })
                .collect::<String>()
        })
    });
    let paths: Vec<_> = names.map(|name| format!("/{name}")).collect();
    let host = serve(|app| paths.iter().for_each(|path| _ = app.get(path, matched)));
    for path in &paths {
        assert_eq!(host.get(path).text(), path);
        assert_eq!(host.get(&format!("{path}%00")).status(), 404);
    }
}

#[test]
fn dot_segments_are_refused_however_they_are_spelled() {
    let host = serve_routes(&["GET /{*all}", "GET /users/{id}"]);
    for path in [
        "/..",
        "/./a",
        "/a/../b",
        "/a/%2e%2E/b",
        "/a/.%2e",
        "/users/..%2Fa",
        "/a%2F.%2Fb",
        "/a-long-way-in/b/c/..",
    ] {
        assert_eq!(host.get(path).status(), 404, "{path}");
    }
    for path in ["/.well-known/a", "/...", "/a../..b", "/users/%252e%252e"] {
        assert_eq!(host.get(path).status(), 200, "{path}");
    }
}

#[test]
fn a_doubled_slash_matches_only_inside_a_tail() {
    let host = serve_routes(&["GET /a/b", "GET /proxy/{*url}", "GET /{*all}"]);
    for path in ["//", "//a/b", "/a//b", "/proxy//etc/passwd"] {
        assert_eq!(host.get(path).status(), 404, "{path}");
    }
    assert_eq!(
        host.get("/proxy/http://a/").text(),
        "/proxy/{*url} url=http://a/"
    );
}

#[test]
fn a_tail_cannot_spell_another_routes_path_or_an_absolute_one() {
    let host = serve_routes(&["GET /files/{*path}", "GET /files/private/{*path}"]);
    for path in ["/files/private%2Fkey", "/files/%2Fetc/passwd"] {
        let reply = host.get(path);
        assert_eq!(reply.status(), 400);
        assert_eq!(
            reply.text(),
            "bad path parameter `path`: an encoded slash makes it ambiguous\n"
        );
    }
}

#[test]
fn a_capture_that_is_not_utf8_is_a_400_that_names_it() {
    let host = serve_routes(&["GET /{user}/{*path}"]);
    for (path, name) in [("/%FF/a", "user"), ("/a/b/%C3", "path")] {
        let reply = host.get(path);
        assert_eq!(reply.status(), 400);
        assert_eq!(
            reply.text(),
            format!("bad path parameter `{name}`: it is not UTF-8\n")
        );
    }
}

#[test]
fn a_bad_typed_value_is_a_400_that_names_it() {
    let host = serve(|app| {
        app.get("/add/{left}", |req| {
            let sum = req.parse_param::<i32>("left")? + req.parse_query("right")?.unwrap_or(0);
            Ok(Response::text(sum.to_string()))
        });
    });
    assert_eq!(host.get("/add/2?right=3").text(), "5");
    assert_eq!(host.get("/add/2").text(), "2");
    for (target, subject) in [
        ("/add/x", "path parameter `left`"),
        ("/add/2?right=x", "query parameter `right`"),
    ] {
        let reply = host.get(target);
        assert_eq!(reply.status(), 400);
        assert!(reply.text().contains(subject), "{reply:?}");
    }
}

#[test]
fn methods_may_name_one_capture_differently() {
    let host = serve_routes(&["GET /{id}", "PURGE /{key}"]);
    assert_eq!(host.get("/1").text(), "/{id} id=1");
    assert_eq!(fetch(&host, "PURGE", "/1").text(), "/{key} key=1");
    assert_eq!(fetch(&host, "purge", "/1").status(), 405);
}

#[test]
fn head_is_served_by_get_unless_it_has_a_route() {
    let host = serve(|app| {
        app.get("/a", |_| Response::text("four"))
            .get("/b", |_| Response::text("four"));
        app.head("/b", |_| Response::text("1"))
            .any("/a", |_| Response::text("any"));
    });
    let client = host.connect();
    client.send(Call::new(bide_http::Method::HEAD, "/a"));
    assert_eq!(client.reply_to_head().header("content-length"), Some("4"));
    assert_eq!(client.read_all(), b"");
    assert_eq!(
        fetch(&host, "HEAD", "/b").header("content-length"),
        Some("1")
    );
}

#[test]
fn any_takes_the_methods_that_have_no_route() {
    let host = serve(|app| {
        app.any("/", |_| Response::text("any"))
            .post("/", |_| Response::text("post"));
    });
    assert_eq!(fetch(&host, "POST", "/").text(), "post");
    assert_eq!(fetch(&host, "OPTIONS", "/").text(), "any");
    assert_eq!(fetch(&host, "A-RATHER-LONG-METHOD", "/").text(), "any");
}

#[test]
fn a_search_that_tries_every_branch_ends() {
    // Every mix of literal and capture, none of which ends as the path does.
    let host = serve(|app| {
        for mix in 0..4096 {
            let part = |at| {
                if mix >> at & 1 == 0 {
                    "/a".to_owned()
                } else {
                    format!("/{{c{at}}}")
                }
            };
            app.get(&((0..12).map(part).collect::<String>() + "/end"), matched);
        }
    });
    assert_eq!(host.get(&"/a".repeat(2000)).status(), 404);
    assert_eq!(
        host.get(&("/a".repeat(12) + "/end")).text(),
        "/a".repeat(12) + "/end"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_router_agrees_with_a_naive_matcher(script in vec(any::<u8>(), 200..500)) {
        crate::naive::compare(&script);
    }
}
