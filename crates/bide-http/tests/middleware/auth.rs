use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use bide_http::middleware::{Auth, constant_time_eq};
use bide_http::testing::{Call, Host};
use bide_http::{Error, Layered, Response, StatusCode, handler, hold, sleep, yield_now};

use crate::support::{WAYS, every_way, host, host_without_coroutines, ok};

fn with(path: &str, authorization: &str) -> Call {
    Call::post(path).header("authorization", authorization)
}

fn basic(pair: impl AsRef<[u8]>) -> String {
    format!("Basic {}", STANDARD.encode(pair))
}

/// Waits, and then lets in the token `good`.
fn waiting() -> Auth {
    Auth::bearer("api", |req, token| {
        yield_now()?;
        req.attach(token.to_uppercase());
        match token {
            "banned" => Err(Error::new(StatusCode::FORBIDDEN, "banned")),
            "old" => Err(Error::new(StatusCode::UNAUTHORIZED, "expired")),
            "broken" => Err(Error::other("the database is down")),
            _ => Ok(token == "good"),
        }
    })
}

#[test]
fn basic_lets_in_the_right_pair_as_clients_send_it() {
    let host = host(Auth::basic_user("site", "zoë", "a:bc").unwrap(), ok);
    let usual = basic("zoë:a:bc");
    let latin = basic(b"zo\xeb:a:bc");
    let unpadded = latin.trim_end_matches('=');
    for path in WAYS {
        for header in [&usual, &usual.replace("Basic", "bASIC "), &latin, unpadded] {
            assert_eq!(host.fetch(with(path, header)).status(), 200, "{header}");
        }
    }
}

#[test]
fn basic_challenges_everything_else() {
    let host = host(
        Auth::basic_user("a \"b\\\r\n", "me", "pw").unwrap(),
        |_| unreachable!(),
    );
    let wrong = ["me:p", "me:pww", "you:pw", "me", ":"].map(basic);
    let malformed = ["Basic", "Basic !!!", "Bearer bWU6cHc=", "BasicbWU6cHc="];
    let calls = wrong.iter().map(String::as_str).chain(malformed);
    let twice = with("/", &basic("me:pw")).header("authorization", basic("you:pw"));
    for call in calls.map(|h| with("/", h)).chain([Call::get("/"), twice]) {
        let reply = host.fetch(call);
        assert_eq!(reply.status(), 401);
        assert_eq!(
            reply.header("www-authenticate"),
            Some(r#"Basic realm="a \"b\\  ", charset="UTF-8""#)
        );
    }
}

#[test]
fn a_verifier_never_sees_a_control_character() {
    let host = host(Auth::basic("site", |_, _, _| Ok(true)), ok);
    assert_eq!(host.fetch(with("/", &basic("me:pw"))).status(), 200);
    assert_eq!(host.fetch(with("/", &basic("me\n:pw"))).status(), 401);
}

#[test]
fn a_verifier_waits_and_attaches_the_user() {
    let host = host(waiting(), |req| {
        Response::text(req.attached::<String>().unwrap())
    });
    for path in WAYS {
        assert_eq!(host.fetch(with(path, "Bearer good")).text(), "GOOD");
    }
}

#[test]
fn bearer_names_an_error_only_when_a_token_was_sent() {
    let host = host(waiting(), ok);
    let invalid = Some(r#"Bearer realm="api", error="invalid_token""#);
    for (header, status, challenge) in [
        ("Basic good", 401, Some(r#"Bearer realm="api""#)),
        ("Bearer bad", 401, invalid),
        ("Bearer old", 401, invalid),
        ("Bearer banned", 403, None),
        ("Bearer broken", 500, None),
    ] {
        let reply = host.fetch(with("/", header));
        assert_eq!(reply.status(), status);
        assert_eq!(reply.header("www-authenticate"), challenge);
        assert!(!reply.text().contains("database"));
    }
}

#[test]
fn a_secret_that_is_empty_or_cannot_be_sent_is_refused_and_not_shown() {
    for secret in ["", "\n", "ses\name"] {
        for made in [
            Auth::bearer_token("api", secret),
            Auth::basic_user("site", "me", secret),
        ] {
            assert!(!made.unwrap_err().to_string().contains("ses"));
        }
    }
    assert!(Auth::basic_user("site", "a:b", "pw").is_err());
}

#[test]
fn an_empty_token_lets_nobody_in() {
    let host = host(Auth::bearer("api", |_, _| Ok(true)), ok);
    assert_eq!(host.fetch(with("/", "Bearer  ")).status(), 401);
}

#[test]
fn only_an_approved_upload_is_asked_for() {
    for auth in [waiting(), Auth::bearer_token("api", "good\n").unwrap()] {
        let host = host(auth, ok);
        for (header, first_status) in [("Bearer bad", 401), ("None", 401), ("Bearer good", 100)] {
            let call = with("/consume", header).header("expect", "100-continue");
            let reply = host.fetch(call.header("content-length", "9"));
            assert_eq!(reply.status(), first_status);
        }
    }
}

#[test]
fn only_a_verifier_that_may_wait_takes_a_coroutine() {
    let status = |auth, header| {
        let host = host_without_coroutines(Layered::new(every_way(ok)).layer(auth));
        host.fetch(with("/", header)).status()
    };
    assert_eq!(
        status(Auth::bearer_token("", "good").unwrap(), "Bearer good"),
        200
    );
    assert_eq!(status(waiting(), "None"), 401);
    assert_eq!(status(waiting(), "Bearer good"), 503);
}

#[test]
fn the_coroutine_is_given_back_once_the_verifier_is_done() {
    let second = Duration::from_secs(1);
    let auth = Auth::bearer("api", move |_, _| Ok(sleep(second).map(|()| true)?));
    let holds = handler(|req| match req.path() {
        "/hold" => hold(|req, responder| req.attach(responder)),
        _ => ok(req).into(),
    });
    let app = Layered::new(holds).layer(auth);
    let host = Host::with_settings(bide_http::Server::new().max_waiters(1), app);
    let [held, next] = ["/hold", "/"].map(|path| {
        let client = host.connect();
        client.send(with(path, "Bearer good"));
        host.advance(second);
        client
    });
    assert!(held.try_reply().is_none());
    assert_eq!(next.reply().status(), 200);
}

#[test]
fn the_constant_time_comparison_is_equality() {
    let texts = ["", "a", "ab", "ac", "bb", "abab"];
    for given in texts {
        for secret in texts {
            assert_eq!(constant_time_eq(given, secret), given == secret);
        }
    }
}

#[test]
fn a_password_from_a_file_works_without_its_line_break_and_with_its_spaces() {
    let host = host(
        Auth::basic_user("staff", "ada", " sesame \r\n").unwrap(),
        ok,
    );
    assert_eq!(host.fetch(with("/", &basic("ada: sesame "))).status(), 200);
    assert_eq!(host.fetch(with("/", &basic("ada:sesame"))).status(), 401);
}
