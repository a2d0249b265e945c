//! A body that is written out on the blocking pool.

use std::fs::{self, Permissions};
use std::io::BufWriter;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use bide_http::testing::{Call, Host};
use bide_http::{Response, waits, with_deadline};

use crate::support::*;

fn saving_as(path: &Path) -> Host {
    let path = path.to_owned();
    Host::new(waits(move |req| {
        let length = with_deadline(secs(5), || req.body().save_as(&path))?;
        Ok(Response::text(length.to_string()))
    }))
}

fn entries(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn a_body_of_any_length_is_saved_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    let host = saving_as(&path);
    for length in [700_001, 256 * 1024, 1, 0] {
        let reply = host.fetch(Call::post("/").body(pattern(length)));
        assert_eq!(reply.text(), length.to_string());
        assert!(fs::read(&path).unwrap() == pattern(length));
        assert_eq!(entries(folder.path()), 1);
    }
}

#[test]
fn an_upload_that_fails_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    fs::write(&path, "old").unwrap();
    let host = saving_as(&path);
    for leaves in [true, false] {
        let client = send(&host, upload(900_000));
        client.send(pattern(400_000));
        assert_eq!(entries(folder.path()), 2);
        if leaves {
            client.reset();
        } else {
            host.advance(secs(5));
            assert_eq!(client.reply().status(), 504);
        }
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(entries(folder.path()), 1);
    }
    assert!(host.events().is_empty());
}

#[test]
fn a_whole_body_is_saved_though_the_client_has_shut_its_side() {
    let folder = tempfile::tempdir().unwrap();
    let host = saving_as(&folder.path().join("file"));
    let client = host.connect();
    client.send_and_half_close(Call::post("/").body("whole"));
    assert_eq!(client.reply().text(), "5");
}

#[test]
fn a_private_file_stays_private() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    fs::write(&path, "old").unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o4600)).unwrap();
    let reply = saving_as(&path).fetch(Call::post("/").body("newer"));
    assert_eq!(reply.text(), "5");
    let mode = fs::metadata(&path).unwrap().permissions().mode();
    assert_eq!(mode & 0o7777, 0o600);
}

#[test]
fn a_path_that_cannot_be_saved_is_named_in_the_log() {
    let folder = tempfile::tempdir().unwrap();
    for path in [folder.path().join("absent/file"), folder.path().into()] {
        let host = saving_as(&path);
        assert_eq!(host.fetch(Call::post("/").body("x")).status(), 500);
        assert!(host.events()[0].contains(&format!("cannot save {}", path.display())));
    }
}

#[test]
fn a_writer_comes_back_flushed() {
    let host = Host::new(waits(|req| {
        let writer = req.body().copy_to(BufWriter::new(Vec::new()))?;
        Ok(Response::bytes(writer.get_ref().clone()))
    }));
    assert_eq!(host.fetch(Call::post("/").body("short")).text(), "short");
}
