//! Reading fields, and building them safely.

use bide_proto::{FieldBuf, Fields, InvalidField, StaticField};

fn buf(fields: &[(&str, &str)]) -> FieldBuf {
    let mut buf = FieldBuf::default();
    for (name, value) in fields {
        buf.append(name, value.as_bytes()).unwrap();
    }
    buf
}

fn text(fields: Fields<'_>) -> String {
    let line = |(name, value): (&str, &[u8])| format!("{name}={};", value.escape_ascii());
    fields.iter().map(line).collect()
}

#[test]
fn a_lookup_matches_a_whole_name_in_any_case() {
    let buf = buf(&[("X-Ab", "1"), ("X-A", " 2\t"), ("x-a", "3")]);
    let fields = buf.as_fields();
    assert_eq!(fields.get_str("x-A"), Some("2"));
    assert!(fields.get_all("X-A").eq([b"2", b"3"]));
    assert!(!fields.contains("X-") && !fields.contains("Y-A") && !fields.contains(""));
}

#[test]
fn a_lookup_never_matches_part_of_a_value() {
    // The second name has the length and last letter of the one sought, to get past the filter.
    let buf = buf(&[("Host", "a:80"), ("Bazooka", "")]);
    assert_eq!(buf.as_fields().get("Host: a"), None);
}

#[test]
fn a_value_that_is_not_utf8_is_bytes_only() {
    let mut buf = FieldBuf::default();
    buf.append("A", b"\xff").unwrap();
    assert_eq!(buf.as_fields().get("a"), Some(&b"\xff"[..]));
    assert_eq!(buf.as_fields().get_str("a"), None);
}

#[test]
fn a_list_spans_lines_skips_empty_members_and_respects_quotes() {
    let buf = buf(&[
        ("A", r#", a ,, "b, \", c" ,"#),
        ("B", "x"),
        ("A", r#"d;q=1, "e, f"#),
    ]);
    let members: Vec<_> = buf
        .as_fields()
        .list("a")
        .map(String::from_utf8_lossy)
        .collect();
    assert_eq!(members, ["a", r#""b, \", c""#, "d;q=1", r#""e, f"#]);
    assert!(buf.as_fields().has_token("a", "A") && !buf.as_fields().has_token("a", "d"));
}

#[test]
fn owned_fields_outlive_their_source() {
    let owned = buf(&[("A", "b")]).as_fields().to_owned();
    assert_eq!(owned.as_fields().get_str("a"), Some("b"));
    assert!(!owned.as_fields().is_empty() && Fields::default().is_empty());
}

#[test]
fn set_replaces_and_remove_takes_every_field_of_a_name() {
    let mut buf = buf(&[("A", "1"), ("B", "2"), ("a", "3"), ("AA", "4"), ("b", "5")]);
    buf.set("A", b"6").unwrap();
    assert_eq!(text(buf.as_fields()), "B=2;AA=4;b=5;A=6;");
    assert!(buf.remove("b") && !buf.remove("b"));
    assert_eq!(text(buf.as_fields()), "AA=4;A=6;");
}

#[test]
fn a_field_that_is_unsafe_to_send_is_an_error_and_changes_nothing() {
    let reserved = [
        "Content-Length",
        "transfer-encoding",
        "CONNECTION",
        "Keep-Alive",
        "Date",
    ];
    let cases = (reserved
        .map(|name| (name, "1", InvalidField::Reserved))
        .into_iter())
    .chain(["", "A B", "A:", "A\r\nB", "Ä", "Date "].map(|name| (name, "1", InvalidField::Name)))
    .chain(["\r", "1\n", "1\r\nB: 2", "\0", "\x7f"].map(|value| ("A", value, InvalidField::Value)));
    let mut buf = buf(&[("A", "0")]);
    for (name, value, error) in cases {
        assert_eq!(buf.append(name, value.as_bytes()), Err(error));
        assert_eq!(buf.set(name, value.as_bytes()), Err(error));
        assert_eq!(text(buf.as_fields()), "A=0;");
    }
}

#[test]
fn static_and_extended_fields_are_like_any_others() {
    let mut fields = FieldBuf::default();
    fields.push_static(const { StaticField::new("Vary: accept\r\n") });
    fields.extend(&buf(&[("Age", "1")]));
    assert_eq!(fields.as_fields().get_str("age"), Some("1"));
    assert!(fields.remove("vary"));
    assert_eq!(text(fields.as_fields()), "Age=1;");
}

#[test]
fn a_static_field_must_be_exactly_one_safe_line() {
    for line in [
        "A: b",
        "A: b\n",
        "A\r\n",
        ": b\r\n",
        "A: b\r\nC: d\r\n",
        "Date: x\r\n",
    ] {
        assert!(
            std::panic::catch_unwind(|| StaticField::new(line)).is_err(),
            "{line:?}"
        );
    }
}

#[test]
fn clear_keeps_the_memory() {
    let mut buf = buf(&[("A", "b")]);
    let capacity = buf.capacity();
    buf.clear();
    assert!(buf.as_fields().is_empty() && capacity > 0 && buf.capacity() == capacity);
}
