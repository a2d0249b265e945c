//! What the request says that its body is.

use http::StatusCode;

use crate::{Error, Request};

impl Request<'_> {
    /// Refuses a body unless it is of an `application/` type whose subtype `fits`, with no coding.
    pub(super) fn expect_content(
        &self,
        wanted: &str,
        fits: impl FnOnce(&str) -> bool,
    ) -> Result<(), Error> {
        let media_type = self
            .header("content-type")
            .and_then(|value| value.split(';').next()?.trim_ascii().split_once('/'));
        let refuse = |advice| Err(Error::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, advice));
        if !media_type.is_some_and(|(kind, subtype)| {
            kind.eq_ignore_ascii_case("application") && fits(subtype)
        }) {
            return refuse(format!("send the body with `Content-Type: {wanted}`"));
        }
        let mut codings = self.headers().list("content-encoding");
        if codings.any(|coding| !coding.eq_ignore_ascii_case(b"identity")) {
            return refuse("send the body with no Content-Encoding".into());
        }
        Ok(())
    }
}
