//! The cookies that a request brings.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use crate::Request;

impl<'a> Request<'a> {
    /// Each cookie's name and value, in order, over all the Cookie headers.
    ///
    /// A value loses any quotes around it and is percent-decoded, which undoes what
    /// [`Cookie`](crate::Cookie) does. A name is never decoded, so none can pose as a `__Host-` one.
    /// A cookie that has no name or is not UTF-8 is skipped, and does not hide the others.
    pub fn cookies(&self) -> impl Iterator<Item = (&'a str, Cow<'a, str>)> + use<'a> {
        self.cookies_as_sent()
            .map(|(name, value)| (name, decode(value)))
    }

    /// The value of the first [cookie](Self::cookies) called exactly `name`. Browsers put the one
    /// with the longest path first.
    #[must_use]
    pub fn cookie(&self, name: &str) -> Option<Cow<'a, str>> {
        self.cookies_as_sent()
            .find_map(|(key, value)| (key == name).then(|| decode(value)))
    }

    fn cookies_as_sent(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.headers()
            .get_all("cookie")
            .flat_map(|line| line.split(|&byte| byte == b';'))
            .filter_map(|pair| str::from_utf8(pair).ok()?.split_once('='))
            .map(|(name, value)| (name.trim_ascii(), value.trim_ascii()))
            .filter(|(name, _)| !name.is_empty())
    }
}

fn decode(value: &str) -> Cow<'_, str> {
    let value = value
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(value);
    // Other programs set cookies too, and their percent signs may be just that.
    percent_decode_str(value)
        .decode_utf8()
        .unwrap_or(value.into())
}
