//! Routes that need no coroutine, and those that read a body.

use std::cell::RefCell;
use std::fmt::Write;

use bide_http::{
    Answer, Body, Bytes, Error, Method, Request, Response, Router, StatusCode, consume_up_to,
    consume_whole, handler, waits,
};
use serde::{Deserialize, Serialize};

/// The most that `/bytes/{n}` keeps in memory.
const MAX_TEXT_BYTES: usize = 1 << 30;

#[derive(Serialize, Deserialize)]
struct Record {
    id: u64,
    name: String,
    tags: Vec<String>,
}

pub(crate) fn hello() -> Response {
    Response::text("Hello, World!")
}

pub(crate) fn add_routes(app: &mut Router) {
    app.get("/plaintext", |_| hello());
    app.get("/users/{id}", |req| Response::text(req.param("id")));
    for method in [
        Method::GET,
        Method::POST,
        Method::PUT,
        Method::DELETE,
        Method::PATCH,
    ] {
        app.route(method, "/", echo_body);
    }
    for method in [Method::GET, Method::POST] {
        app.route(
            method.clone(),
            "/echo",
            handler(|_| consume_whole(|req, _| echo_headers(req))),
        );
        app.route(
            method,
            "/cookie",
            handler(|_| consume_whole(|req, _| echo_cookies(req))),
        );
    }
    app.post("/count", waits(count));
    app.post(
        "/json",
        waits(|req| Ok(Response::json(&req.json::<Vec<Record>>()?))),
    );
    app.post("/refuse", |_| {
        Response::status_page(StatusCode::UNAUTHORIZED).with_header("www-authenticate", "Bearer")
    });
    app.get("/stream/{n}", |req| Ok(stream(req.parse_param("n")?)));
    app.get("/header", |req| {
        let mut response = hello();
        response.try_append_header("x-value", &*req.query("v").unwrap_or_default())?;
        Ok(response)
    });
    app.get("/panic", |_| -> Response { panic!("this route panics") });

    let text = RefCell::new(Bytes::new());
    app.get("/bytes/{n}", move |req| {
        let length = req.parse_param("n")?;
        if length > MAX_TEXT_BYTES {
            return Err(Error::new(StatusCode::BAD_REQUEST, "at most 1 GiB"));
        }
        if text.borrow().len() < length {
            text.replace(prose(length).into());
        }
        Ok(Response::text("").with_body(text.borrow().slice(..length)))
    });
}

fn echo_body(req: &Request<'_>) -> Answer {
    let or_ok = |body: Bytes| {
        if body.is_empty() {
            Response::text("OK")
        } else {
            Response::bytes(body)
        }
    };
    if req.body_length() == Some(0) {
        return or_ok(Bytes::new()).into();
    }
    consume_up_to(u64::MAX, move |_, body| or_ok(body))
}

fn echo_headers(req: &Request<'_>) -> Response {
    let lines = req
        .headers()
        .iter()
        .flat_map(|(name, value)| [name.as_bytes(), b": ", value, b"\n"]);
    Response::text("").with_body(lines.collect::<Vec<_>>().concat())
}

fn echo_cookies(req: &Request<'_>) -> Response {
    Response::text(
        req.cookies()
            .map(|(name, value)| format!("{name}={value}\n"))
            .collect::<String>(),
    )
}

fn count(req: &Request<'_>) -> Result<Response, Error> {
    let mut body = req
        .body()
        .with_cap(req.parse_query("cap")?.unwrap_or(u64::MAX));
    let mut length = 0;
    while let Some(piece) = body.next_piece()? {
        length += piece.len();
    }
    Ok(Response::text(length.to_string()))
}

fn stream(mut left: usize) -> Response {
    static PIECE: [u8; 64 * 1024] = [b'x'; _];
    Response::bytes(Body::producer(move || {
        let length = left.min(PIECE.len());
        left -= length;
        Ok((length > 0).then(|| Bytes::from_static(&PIECE[..length])))
    }))
}

/// At least `length` bytes of text that compresses about as well as a log does.
fn prose(length: usize) -> String {
    const WORDS: [&str; 8] = [
        "request", "waits", "for", "the", "next", "answer", "from", "upstream",
    ];
    let mut text = String::with_capacity(length + 64);
    let mut state = 1_u32;
    while text.len() < length {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let word = |shift: u32| WORDS[(state >> shift) as usize % WORDS.len()];
        let _ = writeln!(
            text,
            "{} {} {} {}",
            word(29),
            word(26),
            word(23),
            (state >> 8) % 1000
        );
    }
    text
}
