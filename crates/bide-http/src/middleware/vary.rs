//! Telling caches what a response depends on.

use crate::Response;

/// Adds `name` to the response's Vary header, which stays one line since some caches read only one.
#[inline]
pub(super) fn vary_on(response: &mut Response, name: &str) {
    if response.headers().contains("vary") {
        merge(response, name);
    } else {
        response.append_header("vary", name);
    }
}

fn merge(response: &mut Response, name: &str) {
    let headers = response.headers();
    if !headers.has_token("vary", name) && !headers.has_token("vary", "*") {
        let names: Vec<_> = headers.list("vary").chain([name.as_bytes()]).collect();
        response.set_header("vary", names.join(&b", "[..]));
    }
}
