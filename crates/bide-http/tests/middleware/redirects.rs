use bide_http::Response;

#[test]
fn each_kind_has_its_status() {
    assert_eq!(Response::redirect("/").status(), 303);
    assert_eq!(Response::temporary_redirect("/").status(), 307);
    assert_eq!(Response::permanent_redirect("/").status(), 308);
}

#[test]
fn a_location_stays_one_uri() {
    for (given, sent) in [
        ("http://[::1]/a%20b?c=d&e#f", "http://[::1]/a%20b?c=d&e#f"),
        ("/a\r\nx: y", "/a%0D%0Ax:%20y"),
        ("/\\other.example", "/%5Cother.example"),
        ("/\t/other.example", "/%09/other.example"),
    ] {
        assert_eq!(Response::redirect(given).header("location"), Some(sent));
    }
}
