//! The request's query.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use http::StatusCode;

use crate::{Error, Request};

impl<'a> Request<'a> {
    /// What follows the `?` in the target, still encoded.
    #[must_use]
    pub fn query_string(&self) -> Option<&'a str> {
        self.head.query()
    }

    /// The query's names and values in order, decoded as a browser's form encodes them.
    pub fn query_pairs(&self) -> impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)> + use<'a> {
        form_urlencoded::parse(self.query_string().unwrap_or_default().as_bytes())
    }

    /// The decoded value of the first query parameter called `name`.
    #[must_use]
    pub fn query(&self, name: &str) -> Option<Cow<'a, str>> {
        self.query_pairs()
            .find_map(|(key, value)| (key == name).then_some(value))
    }

    /// The query parameter called `name` as a `T`, if it was sent.
    ///
    /// # Errors
    ///
    /// A value that does not parse is a 400 that names the parameter.
    pub fn parse_query<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Error> {
        self.query(name)
            .map(|value| parse_named("query parameter", name, &value))
            .transpose()
    }
}

pub(super) fn parse_named<T: FromStr<Err: Display>>(
    what: &str,
    name: &str,
    value: &str,
) -> Result<T, Error> {
    value.parse().map_err(|why| {
        Error::new(
            StatusCode::BAD_REQUEST,
            format_args!("bad {what} `{name}`: {why}"),
        )
    })
}
