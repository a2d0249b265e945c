use bide_http::testing::{Call, Host};
use bide_http::{Response, consume_whole, handler, waits};

fn form(body: &str) -> Call {
    Call::post("/")
        .header(
            "content-type",
            "application/x-www-form-urlencoded; charset=UTF-8",
        )
        .body(body)
}

fn shop() -> Host {
    Host::new(waits(|req| {
        let form = req.form_up_to(100)?;
        let item: String = form.require("item")?;
        let count: Option<u8> = form.parse("count")?;
        let extras: Vec<_> = form.get_all("extra").collect();
        Ok(Response::text(format!("{item} {count:?} {extras:?}")))
    }))
}

#[test]
fn fields_are_decoded_repeated_or_blank() {
    let reply = shop().fetch(form("item=caf%C3%A9+noir&count=&extra=a%26b&extra=c"));
    assert_eq!(reply.text(), r#"café noir None ["a&b", "c"]"#);
}

#[test]
fn a_bad_or_missing_field_is_a_400_that_names_it() {
    for (body, name) in [("item=tea&count=lots", "`count`"), ("count=1", "`item`")] {
        let reply = shop().fetch(form(body));
        assert_eq!(reply.status(), 400);
        assert!(reply.text().contains(name), "{reply:?}");
    }
}

#[test]
fn another_type_is_a_415_and_a_long_form_a_413() {
    let multipart = Call::post("/").header("content-type", "multipart/form-data; boundary=x");
    assert_eq!(shop().fetch(multipart.body("item=tea")).status(), 415);
    assert_eq!(shop().fetch(form(&"x".repeat(101))).status(), 413);
}

#[test]
fn a_consumer_parses_a_form_whose_debug_shows_no_values() {
    let host = Host::new(handler(|_req| {
        consume_whole(|req, body| Ok(Response::text(format!("{:?}", req.parse_form(body)?))))
    }));
    let reply = host.fetch(form("password=hunter2"));
    assert_eq!(reply.text(), r#"Form { names: ["password"], .. }"#);
}
