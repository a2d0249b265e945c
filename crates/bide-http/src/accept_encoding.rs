//! Choosing a content coding by `Accept-Encoding` (RFC 9110, section 12.5.3).

use crate::Fields;

/// The coding to answer in, among those `offered` in the server's order of preference.
///
/// The client's weights decide, and the server's order breaks ties. `None` means no coding: the
/// client accepts none of them, weighs `identity` higher, or sent no `Accept-Encoding`.
pub(crate) fn preferred<T: AsRef<str>>(
    headers: Fields<'_>,
    offered: impl IntoIterator<Item = T>,
) -> Option<T> {
    let (mut best, mut best_weight) = (None, 0.0);
    for coding in offered {
        let weight = weight_of(headers, coding.as_ref());
        if weight > best_weight {
            (best, best_weight) = (Some(coding), weight);
        }
    }
    best.filter(|_| best_weight == 1.0 || best_weight >= weight_of(headers, "identity"))
}

/// The weight of `coding` by its own entry, or else by `*`.
fn weight_of(headers: Fields<'_>, coding: &str) -> f32 {
    let mut by_wildcard = 0.0;
    for entry in headers.list("accept-encoding") {
        let mut parts = entry.split(|&byte| byte == b';').map(<[u8]>::trim_ascii);
        let name = parts.next().unwrap_or_default();
        if name.eq_ignore_ascii_case(coding.as_bytes())
            || (coding == "gzip" && name.eq_ignore_ascii_case(b"x-gzip"))
        {
            return parse_weight(parts.next());
        }
        if name == b"*" {
            by_wildcard = parse_weight(parts.next());
        }
    }
    by_wildcard
}

/// A weight that cannot be read counts as a refusal, since a body with no coding is always safe.
fn parse_weight(parameter: Option<&[u8]>) -> f32 {
    match parameter {
        None => 1.0,
        Some([b'q' | b'Q', b'=', number @ ..]) => str::from_utf8(number)
            .ok()
            .and_then(|number| number.parse().ok())
            .filter(|weight| (0.0..=1.0).contains(weight))
            .unwrap_or(0.0),
        Some(_) => 0.0,
    }
}

#[cfg(test)]
mod tests {
    use bide_proto::FieldBuf;

    use super::preferred;

    #[test]
    fn weights_decide_and_the_servers_order_breaks_ties() {
        let cases: &[(&[&str], Option<&str>)] = &[
            (&[], None),
            (&[""], None),
            (&["gzip, deflate, br"], Some("br")),
            (&["deflate", "GZIP"], Some("gzip")),
            (&["x-gzip"], Some("gzip")),
            (&["br;q=0.5, gzip ; Q=0.501"], Some("gzip")),
            (&["gzip;q=0"], None),
            (&["gzip;q=0.001"], Some("gzip")),
            (&["*"], Some("br")),
            (&["*, br;q=0.000"], Some("gzip")),
            (&["*;q=0"], None),
            (&["gzip;q=0.5, identity"], None),
            (&["gzip;q=0.5, identity;q=0.5"], Some("gzip")),
            (&["br;q=2, gzip;q=NaN"], None),
            (&["gzipped, brotli"], None),
        ];
        for (lines, expected) in cases {
            let mut headers = FieldBuf::default();
            for line in *lines {
                headers.append("accept-encoding", line.as_bytes()).unwrap();
            }
            let chosen = preferred(headers.as_fields(), ["br", "gzip"]);
            assert_eq!(chosen, *expected, "{lines:?}");
        }
    }
}
