//! The Range header (RFC 9110, section 14).

use std::ops::Range;

use crate::files::Selection;

/// A request for more parts than this gets the whole instead.
const MAX_PARTS: usize = 16;

/// What `header` selects from `length` bytes. One that is malformed selects the whole.
pub(super) fn select(header: &[u8], length: u64) -> Selection {
    let Some(ranges) = satisfiable(header, length) else {
        return Selection::Whole;
    };
    let parts = merged(ranges);
    match parts.len() {
        0 => Selection::Unsatisfiable,
        // Content-Range has no way to name the suffix of nothing.
        1..=MAX_PARTS if length > 0 => Selection::Parts(parts),
        _ => Selection::Whole,
    }
}

/// The ranges that can be served, clamped to `length`. `None` if the header is malformed.
fn satisfiable(header: &[u8], length: u64) -> Option<Vec<Range<u64>>> {
    let (unit, set) = str::from_utf8(header).ok()?.split_once('=')?;
    let mut specs = set
        .split(',')
        .map(str::trim_ascii)
        .filter(|spec| !spec.is_empty())
        .peekable();
    if !unit.eq_ignore_ascii_case("bytes") || specs.peek().is_none() {
        return None;
    }
    let mut ranges = Vec::new();
    for spec in specs {
        ranges.extend(match spec.split_once('-')? {
            ("", suffix) => {
                let suffix = position(suffix)?;
                (suffix > 0).then(|| length.saturating_sub(suffix)..length)
            }
            (first, last) => {
                let first = position(first)?;
                let last = match last {
                    "" => u64::MAX,
                    last => position(last).filter(|&last| last >= first)?,
                };
                (first < length).then(|| first..last.min(length - 1) + 1)
            }
        });
    }
    Some(ranges)
}

/// A number too large to hold lies past the end of any file, as the largest does.
fn position(digits: &str) -> Option<u64> {
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| digits.parse().unwrap_or(u64::MAX))
}

/// Joins ranges that overlap or touch, so that no byte is sent twice, and keeps the client's order.
fn merged(ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    if ranges.len() < 2 {
        return ranges;
    }
    let mut ranked: Vec<_> = ranges.into_iter().enumerate().collect();
    ranked.sort_unstable_by_key(|(_, range)| range.start);
    ranked.dedup_by(|(rank, range), (kept_rank, kept)| {
        let joins = range.start <= kept.end;
        if joins {
            kept.end = kept.end.max(range.end);
            *kept_rank = (*kept_rank).min(*rank);
        }
        joins
    });
    ranked.sort_unstable_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, range)| range).collect()
}
