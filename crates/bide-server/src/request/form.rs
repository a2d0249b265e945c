//! The body of an HTML form.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::str::FromStr;

use bytes::Bytes;
use http::StatusCode;

use super::query::parse_named;
use crate::answer::consumer::DEFAULT_WHOLE_CAP;
use crate::{Error, Request};

impl Request<'_> {
    /// Waits for a form of at most 1 MiB. Call it in a thunk.
    ///
    /// ```
    /// use bide_http::{Response, waits};
    ///
    /// let order = waits(|req| {
    ///     let form = req.form()?;
    ///     let item: String = form.require("item")?;
    ///     let count: u32 = form.parse("count")?.unwrap_or(1);
    ///     Ok(Response::text(format!("{count} of {item}\n")))
    /// });
    /// ```
    ///
    /// # Errors
    ///
    /// A Content-Type other than `application/x-www-form-urlencoded` is a 415, and the body is not
    /// read. A [`BodyError`](crate::BodyError) keeps its own outcome.
    pub fn form(&self) -> Result<Form, Error> {
        self.form_up_to(DEFAULT_WHOLE_CAP)
    }

    /// [`form`](Self::form) with a cap of `max_bytes`, or the server's limit if that is lower.
    ///
    /// # Errors
    ///
    /// As for [`form`](Self::form).
    pub fn form_up_to(&self, max_bytes: u64) -> Result<Form, Error> {
        self.expect_form()?;
        Ok(Form(self.body().read_whole(max_bytes)?))
    }

    /// [`form`](Self::form) for a `body` that has been read, as by a consumer.
    ///
    /// # Errors
    ///
    /// The 415 of [`form`](Self::form).
    pub fn parse_form(&self, body: Bytes) -> Result<Form, Error> {
        self.expect_form()?;
        Ok(Form(body))
    }

    fn expect_form(&self) -> Result<(), Error> {
        self.expect_content("application/x-www-form-urlencoded", |subtype| {
            subtype.eq_ignore_ascii_case("x-www-form-urlencoded")
        })
    }
}

/// The fields of a submitted form. See [`Request::form`].
#[derive(Clone)]
pub struct Form(Bytes);

impl Form {
    /// The decoded names and values, in order.
    pub fn pairs(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        form_urlencoded::parse(&self.0)
    }

    /// The value of the first field called `name`.
    #[must_use]
    pub fn get(&self, name: &str) -> Option<Cow<'_, str>> {
        self.get_all(name).next()
    }

    /// The value of each field called `name`, as a group of checkboxes sends them.
    pub fn get_all<'f>(&'f self, name: &str) -> impl Iterator<Item = Cow<'f, str>> {
        self.pairs()
            .filter_map(move |(key, value)| (key == name).then_some(value))
    }

    /// The field called `name` as a `T`, unless it is absent or was left blank.
    ///
    /// # Errors
    ///
    /// A value that does not parse is a 400 that names the field.
    pub fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Error> {
        self.get(name)
            .filter(|value| !value.is_empty())
            .map(|value| parse_named("form field", name, &value))
            .transpose()
    }

    /// The field called `name` as a `T`.
    ///
    /// # Errors
    ///
    /// A value that is absent, is blank or does not parse is a 400 that names the field.
    pub fn require<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, Error> {
        self.parse(name)?.ok_or_else(|| {
            Error::new(
                StatusCode::BAD_REQUEST,
                format_args!("missing form field `{name}`"),
            )
        })
    }
}

/// Leaves out the values, which may be passwords.
impl fmt::Debug for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.pairs().map(|(name, _)| name).collect();
        f.debug_struct("Form")
            .field("names", &names)
            .finish_non_exhaustive()
    }
}
