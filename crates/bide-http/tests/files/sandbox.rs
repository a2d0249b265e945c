//! Nothing outside the root is served.

use std::os::unix::net::UnixListener;
use std::process::Command;

use bide_http::testing::Host;

use crate::{Site, mounted};

/// Checks that no target can be told from a file that does not exist.
#[track_caller]
fn assert_refused(host: &Host, targets: &[&str]) {
    let seen = |target| {
        let reply = host.get(target);
        let headers: Vec<_> = reply
            .headers()
            .filter(|(name, _)| *name != "Date")
            .collect();
        format!("{} {headers:?} {:?}", reply.status(), reply.text())
    };
    let missing = seen("/missing");
    assert!(missing.starts_with("404"));
    for target in targets {
        assert_eq!(seen(target), missing, "{target}");
    }
    assert_eq!(host.events(), [""; 0]);
}

#[test]
fn no_spelling_of_a_path_leads_out() {
    let site = Site::new();
    site.write("sub/a.txt", "");
    site.write("back\\slash", "");
    let secret = site.path("../secret.txt");
    let absolute = secret.to_str().unwrap();
    for files in [site.files(), site.files().show_dotfiles()] {
        assert_refused(
            &Host::new(files),
            &[
                "/../secret.txt",
                "/sub/../../secret.txt",
                "/%2e%2E/secret.txt",
                "/..%2fsecret.txt",
                "/sub%2f..%2f..%2fsecret.txt",
                "/%252e%252e/secret.txt",
                "/%c0%ae%c0%ae/secret.txt",
                "/..%5csecret.txt",
                "/back%5Cslash",
                "/sub/a.txt%00",
                &format!("/{absolute}"),
                &format!("/{}", absolute.replace('/', "%2F")),
                &format!("/{}", "n".repeat(300)),
                &format!("/{}n", "n/".repeat(3000)),
            ],
        );
    }
}

#[test]
fn a_file_has_one_spelling() {
    let site = Site::new();
    site.write("sub/a.txt", "");
    let others = [
        "/sub//a.txt",
        "/./sub/a.txt",
        "/sub/../sub/a.txt",
        "/sub%2Fa.txt",
    ];
    assert_refused(&site.host(), &others);
}

#[test]
fn links_that_lead_out_or_nowhere_are_refused() {
    let site = Site::new();
    site.write("../public-too/index.html", "secret");
    site.link("relative", "../secret.txt");
    site.link("absolute", site.path("../secret.txt"));
    site.link("up", "..");
    site.link("sibling", "../public-too");
    site.link("index.html", "relative");
    site.link("dangling", "../nothing");
    site.link("circle", "circle");
    site.link("device", "/dev/zero");
    assert_refused(
        &site.host(),
        &[
            "/relative",
            "/absolute",
            "/up",
            "/up/secret.txt",
            "/sibling",
            "/sibling/",
            "/",
            "/dangling",
            "/circle",
            "/device",
        ],
    );
}

#[test]
fn links_that_stay_inside_work() {
    let site = Site::new();
    site.write("sub/a.txt", "inside");
    site.link("relative", "sub/a.txt");
    site.link("absolute", site.path("sub/a.txt"));
    site.link("folder", "sub");
    site.link("sub/back", "../relative");
    site.link("round", "../public/sub/a.txt");
    let host = site.host();
    for target in [
        "/relative",
        "/absolute",
        "/folder/a.txt",
        "/sub/back",
        "/round",
    ] {
        assert_eq!(host.get(target).text(), "inside", "{target}");
    }
}

#[test]
fn only_regular_files_are_served_and_a_pipe_blocks_nothing() {
    let site = Site::new();
    let made = Command::new("mkfifo").arg(site.path("pipe")).status();
    assert!(made.unwrap().success());
    let _socket = UnixListener::bind(site.path("socket")).unwrap();
    site.link("linked", site.path("pipe"));
    assert_refused(&site.host(), &["/pipe", "/pipe/", "/linked", "/socket"]);
}

#[test]
fn dotfiles_are_hidden_unless_shown_or_well_known() {
    let site = Site::new();
    for name in [
        ".env",
        ".git/config",
        "sub/.key",
        ".well-known/.key",
        ".well-known/security.txt",
    ] {
        site.write(name, name);
    }
    let hidden = [
        "/.env",
        "/%2Eenv",
        "/.git/config",
        "/sub/.key",
        "/.well-known/.key",
    ];
    assert_refused(&site.host(), &hidden);
    assert_eq!(site.host().get("/.well-known/security.txt").status(), 200);
    let shown = mounted("/", site.files().show_dotfiles());
    assert!(
        hidden
            .iter()
            .all(|target| shown.get(target).status() == 200)
    );
}

#[test]
fn settings_cannot_name_a_file_outside() {
    let site = Site::new();
    let files = site
        .files()
        .index("../secret.txt")
        .fallback(site.path("../secret.txt"));
    assert_refused(&Host::new(files), &["/", "/page"]);
}
