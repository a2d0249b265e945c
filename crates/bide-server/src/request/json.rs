//! A JSON body, as a typed value.

use http::StatusCode;
use serde::de::{Deserialize, DeserializeOwned};

use crate::answer::consumer::DEFAULT_WHOLE_CAP;
use crate::{Error, Request};

impl Request<'_> {
    /// Waits for a JSON body of at most 1 MiB, and gives it as a `T`. Call it in a thunk.
    ///
    /// Needs the `json` feature.
    ///
    /// ```
    /// use bide_http::{Response, waits};
    ///
    /// let sum = waits(|req| {
    ///     let numbers: Vec<f64> = req.json()?;
    ///     Ok(Response::json(&numbers.iter().sum::<f64>()))
    /// });
    /// ```
    ///
    /// # Errors
    ///
    /// A Content-Type other than `application/json` or `application/*+json` is a 415, and the body
    /// is not read. JSON that is malformed or is no `T` is a 400 that gives the line and column. A
    /// [`BodyError`](crate::BodyError) keeps its own outcome.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        self.json_up_to(DEFAULT_WHOLE_CAP)
    }

    /// [`json`](Self::json) with a cap of `max_bytes`, or the server's limit if that is lower.
    ///
    /// Needs the `json` feature.
    ///
    /// # Errors
    ///
    /// As for [`json`](Self::json).
    pub fn json_up_to<T: DeserializeOwned>(&self, max_bytes: u64) -> Result<T, Error> {
        self.expect_json()?;
        deserialize(&self.body().read_whole(max_bytes)?)
    }

    /// [`json`](Self::json) for a `body` that has been read, which `T` may borrow from. With a
    /// consumer it costs no coroutine.
    ///
    /// Needs the `json` feature.
    ///
    /// ```
    /// use bide_http::{Response, consume_whole, handler};
    ///
    /// let count = handler(|_req| {
    ///     consume_whole(|req, body| Ok(Response::json(&req.parse_json::<Vec<u32>>(&body)?.len())))
    /// });
    /// ```
    ///
    /// # Errors
    ///
    /// The 415 and the 400 of [`json`](Self::json).
    pub fn parse_json<'b, T: Deserialize<'b>>(&self, body: &'b [u8]) -> Result<T, Error> {
        self.expect_json()?;
        deserialize(body)
    }

    fn expect_json(&self) -> Result<(), Error> {
        self.expect_content("application/json", |subtype| {
            let suffix = subtype.rsplit('+').next();
            suffix.is_some_and(|suffix| suffix.eq_ignore_ascii_case("json"))
        })
    }
}

fn deserialize<'b, T: Deserialize<'b>>(body: &'b [u8]) -> Result<T, Error> {
    // Windows tools put a byte order mark in front, which RFC 8259 lets a parser skip.
    let body = body.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(body);
    serde_json::from_slice(body)
        .map_err(|why| Error::new(StatusCode::BAD_REQUEST, format_args!("bad JSON: {why}")))
}
