//! Plays input to a connection that answers each request at its end, and records what it saw.
//! The fuzz targets use this file too.

use std::time::UNIX_EPOCH;

use bide_proto::{Connection, Date, Event, FieldBuf, Fields, Head, Limits, Refusal, ResponseHead};
use http::{StatusCode, Version};

pub(crate) type FieldList = Vec<(String, Vec<u8>)>;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Transcript {
    pub(crate) requests: Vec<Request>,
    pub(crate) refusal: Option<Refusal>,
    /// The responses, a refusal's among them.
    pub(crate) output: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) target: String,
    pub(crate) path: String,
    pub(crate) query: Option<String>,
    pub(crate) host: Option<String>,
    pub(crate) version: Version,
    pub(crate) headers: FieldList,
    pub(crate) body_length: Option<u64>,
    pub(crate) expects_continue: bool,
    pub(crate) body: Vec<u8>,
    pub(crate) trailers: FieldList,
    /// The offset in the whole input at which the request ended, if it did.
    pub(crate) end: Option<usize>,
}

impl Request {
    fn new(head: &Head<'_>) -> Self {
        assert_eq!(head.method().as_str(), head.method_str());
        Self {
            method: head.method_str().into(),
            target: head.target().into(),
            path: head.path().into(),
            query: head.query().map(Into::into),
            host: head.host().map(Into::into),
            version: head.version(),
            headers: list(head.fields()),
            body_length: head.body_length(),
            expects_continue: head.expects_continue(),
            body: Vec::new(),
            trailers: Vec::new(),
            end: None,
        }
    }
}

/// Lists the fields, and checks that a lookup finds what iteration does.
pub(crate) fn list(fields: Fields<'_>) -> FieldList {
    for (name, _) in fields.iter() {
        let same = fields
            .iter()
            .filter(|(other, _)| other.eq_ignore_ascii_case(name));
        assert!(
            fields
                .get_all(&name.to_uppercase())
                .eq(same.map(|(_, value)| value))
        );
    }
    fields
        .iter()
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

/// Offers `input` in reads of these sizes, and then the rest of it in one.
pub(crate) fn play(
    input: &[u8],
    reads: impl IntoIterator<Item = usize>,
    limits: &Limits,
) -> Transcript {
    let (date, no_fields) = (Date::new(UNIX_EPOCH), FieldBuf::default());
    let mut reads = reads.into_iter();
    let mut seen = Transcript::default();
    let mut connection = Connection::new(0);
    let (mut consumed, mut arrived) = (0, 0_usize);
    while !connection.is_closing() {
        let status = match connection.receive(&input[consumed..arrived], 0, limits) {
            Ok((len, event)) => {
                consumed += len;
                match (event, seen.requests.last_mut()) {
                    (Event::NeedMore, _) if arrived == input.len() => break,
                    (Event::NeedMore, _) => {
                        assert!(arrived - consumed <= limits.max_head_bytes.max(1));
                        let read = reads.next().unwrap_or(usize::MAX);
                        arrived = arrived.saturating_add(read).min(input.len());
                    }
                    (Event::Head(head), _) => {
                        let request = Request::new(&head);
                        assert_eq!(request, Request::new(&head.to_owned().as_head()));
                        seen.requests.push(request);
                    }
                    (Event::Data(data @ [_, ..]), Some(request)) => request.body.extend(data),
                    (Event::End(trailers), Some(request)) => request.trailers = list(trailers),
                    (Event::Paused, Some(request)) => request.end = Some(consumed),
                    (event, _) => panic!("{event:?} is out of place"),
                }
                if !matches!(event, Event::Paused) {
                    continue;
                }
                StatusCode::OK
            }
            Err(refusal) => seen.refusal.insert(refusal).status(),
        };
        let head = ResponseHead::new(status, &no_fields);
        connection.send_whole(head, b"!", &date, 0, &mut seen.output);
        assert!(seen.refusal.is_none() || connection.is_closing());
    }
    seen
}
