//! The server over real sockets, on threads of this process.

mod closing;
mod drain;
mod faults;
mod listeners;
mod loops;
#[cfg(feature = "tls")]
mod tls;
mod traffic;

use std::time::Duration;

use bide_http::{
    Answer, Body, Bytes, Handler, Request, Response, StatusCode, awaiting, handler, hold, sleep,
};

/// The routes that these tests share. A path ends in the number that its route needs.
fn app() -> impl Handler {
    handler(|req| -> Answer {
        match req.path().split('/').nth(1).unwrap_or_default() {
            "sleep" => awaiting(|req| {
                sleep(Duration::from_millis(number(req) as u64))?;
                Ok(Response::text("slept"))
            }),
            "count" => awaiting(|req| {
                Ok(Response::text(
                    std::io::copy(&mut req.body(), &mut std::io::sink())?.to_string(),
                ))
            }),
            "hold" => hold(|req, responder| req.attach(responder)),
            "bytes" => Response::bytes(pattern(number(req))).into(),
            "endless" => Response::bytes(Body::producer(|| {
                Ok(Some(Bytes::from_static(&[b'x'; 16 * 1024])))
            }))
            .into(),
            "refuse" => Response::status_page(StatusCode::UNAUTHORIZED).into(),
            _ => Response::text(req.path()).into(),
        }
    })
}

fn number(req: &Request<'_>) -> usize {
    req.path().rsplit('/').next().unwrap().parse().unwrap()
}

/// Bytes in which anything lost, repeated or out of order shows.
fn pattern(length: usize) -> Vec<u8> {
    let mut bytes = (0..=250).collect::<Vec<u8>>().repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes
}

/// A sleep that no test outlasts.
const FOR_EVER: &str = "/sleep/3600000";
