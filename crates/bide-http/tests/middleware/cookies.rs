use std::time::Duration;

use bide_http::testing::{Call, Host};
use bide_http::{Cookie, Response, SameSite, handler};

fn line(cookie: Cookie<'_>) -> String {
    let response = Response::text("").with_cookie(cookie);
    response.header("set-cookie").unwrap().to_owned()
}

#[test]
fn cookies_are_read_as_clients_send_them() {
    let host = Host::new(handler(|req| {
        let pairs: Vec<_> = req.cookies().map(|(k, v)| format!("{k}:{v}")).collect();
        Response::text(format!("{} {:?}", pairs.join(" "), req.cookie("a")))
    }));
    let call = Call::get("/")
        .header(
            "cookie",
            b"A=0; a=1;b = \"two\" ;; bare; =x; bad=\xff; c=YQ==",
        )
        .header("cookie", "a=2; d=50%; e=%ff; %5F_Host-f=a+b; g=");
    assert_eq!(
        host.fetch(call).text(),
        r#"A:0 a:1 b:two c:YQ== a:2 d:50% e:%ff %5F_Host-f:a+b g: Some("1")"#
    );
}

#[test]
fn any_text_comes_back_as_it_was_set() {
    let host = Host::new(handler(|req| Response::text(req.cookie("k").unwrap())));
    let all_ascii: String = ('\0'..='\x7f').collect();
    for text in ["x; Domain=other.example", "\"%41\"", " é ", &all_ascii] {
        let line = line(Cookie::new("k", text));
        let (pair, attributes) = line.split_once("; ").unwrap();
        assert_eq!(attributes, "Path=/; Secure; HttpOnly; SameSite=Lax");
        assert_eq!(
            host.fetch(Call::get("/").header("cookie", pair)).text(),
            text
        );
    }
}

#[test]
fn attributes_are_written_and_cannot_add_others() {
    let cookie = Cookie::new("k", "v")
        .path("/a;b")
        .domain("example.com")
        .max_age(Duration::from_millis(1))
        .secure(false)
        .http_only(false)
        .same_site(SameSite::Strict);
    assert_eq!(
        line(cookie),
        "k=v; Path=/a%3Bb; Domain=example.com; Max-Age=1; SameSite=Strict"
    );
    assert!(line(Cookie::removal("k")).starts_with("k=; Path=/; Max-Age=0;"));
}

#[test]
fn cookies_stand_side_by_side() {
    let response = Response::text("")
        .with_cookie(Cookie::new("a", "1"))
        .with_cookie(Cookie::new("b", &"x".repeat(4095)));
    assert_eq!(response.headers().get_all("set-cookie").count(), 2);
}

#[test]
fn a_cookie_that_browsers_would_drop_is_a_500_with_the_reason() {
    let plain = Cookie::new("k", "v");
    for (cookie, reason) in [
        (Cookie::new("a=b", ""), "its name"),
        (Cookie::new("", ""), "its name"),
        (Cookie::new("k", "x".repeat(4096).leak()), "4096"),
        (plain.path("admin"), "its path"),
        (plain.domain("example.com; Secure"), "its domain"),
        (plain.same_site(SameSite::None).secure(false), "SameSite"),
        (Cookie::new("__Secure-k", "").secure(false), "be secure"),
        (Cookie::new("__Host-k", "").path("/a"), "no domain"),
    ] {
        let host = Host::new(handler(move |_req| Response::text("").with_cookie(cookie)));
        let reply = host.get("/");
        assert_eq!(reply.status(), 500);
        assert_eq!(reply.header("set-cookie"), None);
        assert!(host.events().concat().contains(reason), "{reason}");
    }
}
