//! The `BIDE_HTTP_*` variables.

use bide_http::testing::Call;

use crate::reference;

#[test]
fn a_bad_value_fails_before_listening_and_names_its_variable() {
    for (variable, value) in [
        ("BIDE_HTTP_PORT", "80000"),
        ("BIDE_HTTP_HOST", "http://localhost:80"),
        ("BIDE_HTTP_MAX_BODY_BYTES", "lots"),
        ("BIDE_HTTP_IDLE_TIMEOUT", "30"),
        ("BIDE_HTTP_MAX_HEADERS", "0"),
        ("BIDE_HTTP_STACK_BYTES", "512"),
    ] {
        let mut server = reference(&format!("export {variable}={value}"), &[]);
        assert_eq!(server.exit_status().code(), Some(1));
        assert!(server.await_line(variable).contains(value));
        assert_eq!(server.lines("listening"), [""; 0]);
    }
}

#[test]
fn a_variable_sets_its_limit() {
    let server = reference("export BIDE_HTTP_MAX_BODY_BYTES=1KiB", &[]);
    for (length, status) in [(1024, 200), (1025, 413)] {
        let mut client = server.connect();
        client.send(Call::post("/count").body(vec![0; length]));
        assert_eq!(client.reply().status(), status);
    }
}

#[test]
fn a_misspelt_variable_is_reported() {
    let server = reference("export BIDE_HTTP_MAX_BODY=1", &[]);
    assert_eq!(
        server.await_line("setting-unknown"),
        "setting-unknown BIDE_HTTP_MAX_BODY"
    );
}
