use std::io::{Read, Write};
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;
use std::{env, process, thread};

use bide_http::middleware::{ClientInfo, TrustedProxies};
use bide_http::testing::Call;
use bide_http::{Layered, Listener, Request, Response, Server};

use crate::support::{WAYS, every_way, host};

const PROXIES: [&str; 3] = ["10.0.0.0/8", " fd00::1", "::ffff:192.168.0.0/112"];
const XFF: &str = "x-forwarded-for";

fn tell(req: &Request<'_>) -> Response {
    let client = ClientInfo::of(req);
    let ip = client.ip.map_or("-".into(), |ip| ip.to_string());
    Response::text(format!("{} {ip}", client.scheme()))
}

/// What routes of every kind make of a request that seems to come from `peer`.
fn seen(layer: &TrustedProxies, peer: &str, headers: &[(&str, &str)]) -> String {
    let host = host(layer.clone(), tell);
    let client = host.connect_from(SocketAddr::new(peer.parse().unwrap(), 9));
    let [first, others @ ..] = WAYS.map(|path| {
        let add = |call: Call, (name, value): &(&str, &str)| call.header(name, value);
        client.send(headers.iter().fold(Call::get(path), add));
        client.reply().text().to_owned()
    });
    assert!(others.iter().all(|other| *other == first));
    first
}

fn layers() -> [TrustedProxies; 2] {
    [
        TrustedProxies::x_forwarded(PROXIES).unwrap(),
        TrustedProxies::forwarded(PROXIES).unwrap(),
    ]
}

#[test]
fn only_a_named_proxy_is_believed_and_only_in_its_own_header() {
    let [x_forwarded, forwarded] = layers();
    let both = [
        (XFF, "192.0.2.1"),
        ("x-forwarded-proto", "https"),
        ("forwarded", "for=192.0.2.2"),
    ];
    for proxy in ["10.1.1.1", "::ffff:10.1.1.1", "fd00::1", "192.168.3.4"] {
        assert_eq!(seen(&x_forwarded, proxy, &both), "https 192.0.2.1");
        assert_eq!(seen(&forwarded, proxy, &both), "http 192.0.2.2");
    }
    for layer in layers() {
        assert_eq!(seen(&layer, "127.0.0.1", &both), "http 127.0.0.1");
    }
    assert_eq!(seen(&x_forwarded, "10.0.0.1", &both[2..]), "http 10.0.0.1");
    assert_eq!(seen(&forwarded, "10.0.0.1", &both[..2]), "http 10.0.0.1");
}

#[test]
fn x_forwarded_for_is_read_from_the_right_up_to_the_first_stranger() {
    let [layer, _] = layers();
    for (value, client) in [
        ("203.0.113.6, 192.0.2.1, 10.0.0.2", "192.0.2.1"),
        ("10.9.9.9, 192.0.2.1", "192.0.2.1"),
        ("\"203.0.113.6, 192.0.2.1", "192.0.2.1"),
        ("192.0.2.1:4711,,", "192.0.2.1"),
        ("::ffff:192.0.2.1", "192.0.2.1"),
        ("[2001:db8::1]:443", "2001:db8::1"),
        ("10.0.0.3, 10.0.0.2", "10.0.0.3"),
        ("203.0.113.6, unknown", "-"),
    ] {
        let seen = seen(&layer, "10.0.0.1", &[(XFF, value)]);
        assert_eq!(seen, format!("http {client}"), "{value}");
    }
    let lines = [
        (XFF, "203.0.113.6"),
        (XFF, "192.0.2.1"),
        (XFF, "10.0.0.2"),
        ("x-forwarded-proto", "https, http"),
    ];
    assert_eq!(seen(&layer, "10.0.0.1", &lines), "http 192.0.2.1");
}

#[test]
fn forwarded_is_read_from_the_right_whatever_its_quotes_hold() {
    let [_, layer] = layers();
    for (value, client) in [
        (
            "For=192.0.2.1;Proto=HTTPS, for=10.0.0.2;proto=http",
            "https 192.0.2.1",
        ),
        (
            r#"for="[2001:db8::1]:_port";proto="https""#,
            "https 2001:db8::1",
        ),
        (
            "for=203.0.113.6;proto=https, for=192.0.2.1",
            "http 192.0.2.1",
        ),
        (r#"for=203.0.113.6;x=", for=192.0.2.1"#, "http 192.0.2.1"),
        (
            r#"for=192.0.2.1;host="a,for=203.0.113.6;b""#,
            "http 192.0.2.1",
        ),
        (
            r#"for=192.0.2.1;x="\",for=203.0.113.6;\\""#,
            "http 192.0.2.1",
        ),
        ("for=192.0.2.1;host=a;for=203.0.113.6", "http -"),
        ("for=203.0.113.6, for=_hidden", "http -"),
        ("for=203.0.113.6, proto=https", "https -"),
    ] {
        let seen = seen(&layer, "10.0.0.1", &[("forwarded", value)]);
        assert_eq!(seen, client, "{value}");
    }
}

#[test]
fn a_proxy_on_a_unix_socket_is_believed_only_if_named() {
    for (proxy, expected) in [("unix", "http 192.0.2.1"), ("0.0.0.0/0", "http -")] {
        let path = env::temp_dir().join(format!("bide-proxy-{}.sock", process::id()));
        let server = Server::new()
            .listen(Listener::unix(&path).unwrap())
            .bind()
            .unwrap();
        let handle = server.handle();
        let serving = thread::spawn(move || {
            let layer = TrustedProxies::x_forwarded([proxy]).unwrap();
            server.serve(Layered::new(every_way(tell)).layer(layer))
        });
        let mut stream = UnixStream::connect(&path).unwrap();
        let call = Call::get("/").header(XFF, "192.0.2.1");
        let call = call.header("connection", "close");
        stream.write_all(call.as_ref()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        drop(stream);
        handle.drain();
        serving.join().unwrap().unwrap();
        assert!(reply.ends_with(expected), "{reply}");
    }
}

#[test]
fn a_bad_proxy_is_an_error_that_names_it() {
    for bad in ["localhost", "10.0.0.0/33", "10.0.0.1:80", "010.0.0.1", "*"] {
        let error = TrustedProxies::forwarded([bad]).unwrap_err().to_string();
        assert!(error.starts_with(&format!("bad proxy {bad:?}")), "{error}");
    }
}
