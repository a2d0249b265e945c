//! A typed value, as a JSON body.

use bide_proto::StaticField;
use serde::Serialize;

use crate::Response;

const JSON: StaticField = StaticField::new("content-type: application/json\r\n");

impl Response {
    /// A 200 with `value` as `application/json`. A short one costs no allocation.
    ///
    /// Needs the `json` feature.
    ///
    /// If the value cannot be written as JSON, such as a map whose keys are tuples, the response is
    /// never sent: it becomes a 500 and `handler-failed`.
    ///
    /// ```
    /// let response = bide_http::Response::json(&["one", "two"]);
    /// assert_eq!(response.body_bytes(), Some(&br#"["one","two"]"#[..]));
    /// ```
    pub fn json<T: Serialize + ?Sized>(value: &T) -> Self {
        let mut response = Self::copied(JSON, &[]);
        let outcome = serde_json::to_writer(&mut response.0.text, value);
        response.note(outcome);
        response
    }
}
