//! A path gets the file that the operating system resolves it to if that lies under the root and
//! is not hidden, and otherwise a 404.
//!
//! Each file holds its own real path, so a reply shows where it came from.

#![no_main]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, str};

use bide_http::files::Files;
use bide_http::testing::Host;
use tempfile::TempDir;

/// Short names are ones that the fuzzer finds. The root is `r`.
const FILES: [&[u8]; 12] = [
    b"s",
    b"o/i",
    b"o/s",
    b"rr/s",
    b"r/a",
    b"r/i",
    b"r/d/a",
    b"r/d/i",
    b"r/e/\xff %",
    b"r/.h",
    b"r/b\\",
    b"r/.well-known/a",
];
const LINKS: [(&str, &str); 8] = [
    ("r/l", "a"),
    ("r/m", "d"),
    ("r/u", ".."),
    ("r/x", "../s"),
    ("r/y", "../rr"),
    ("r/c", "c"),
    ("r/d/p", ".."),
    ("r/e/i", "../../o/i"),
];

thread_local! {
    static SITE: (TempDir, PathBuf, Host) = site();
}

fn site() -> (TempDir, PathBuf, Host) {
    let folder = TempDir::new().unwrap();
    let top = folder.path().canonicalize().unwrap();
    for file in FILES.map(|name| top.join(OsStr::from_bytes(name))) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, file.as_os_str().as_bytes()).unwrap();
    }
    for (link, target) in LINKS {
        symlink(target, top.join(link)).unwrap();
    }
    symlink(top.join("r/d"), top.join("r/n")).unwrap();
    symlink(top.join("o"), top.join("r/z")).unwrap();
    let root = top.join("r");
    let host = Host::new(Files::open(&root).unwrap().index("i"));
    (folder, root, host)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(path) = str::from_utf8(input) else {
        return;
    };
    // Systems differ on how many links one lookup may follow.
    if !path.bytes().all(|byte| byte.is_ascii_graphic()) || path.matches('/').count() > 16 {
        return;
    }
    SITE.with(|(_, root, host)| {
        let reply = host.get(&format!("/{path}"));
        let (path, query) = path.split_at(path.find('?').unwrap_or(path.len()));
        let mut names: Vec<_> = path.split('/').map(decoded).collect();
        let as_folder = names.pop_if(|last| last.is_empty()).is_some();
        let file = resolved(root, &names).filter(|_| !as_folder);
        names.push(b"i".to_vec());
        match (reply.status().as_u16(), file, resolved(root, &names)) {
            // The parser refuses some characters before any file is looked for.
            (400, ..) => assert!(!host.events().is_empty()),
            (200, Some(file), _) => assert_eq!(reply.body(), file.as_os_str().as_bytes()),
            (200, None, Some(index)) if as_folder => {
                assert_eq!(reply.body(), index.as_os_str().as_bytes());
            }
            (301, None, Some(_)) if !as_folder => {
                let location = escaped(&format!("/{path}/{query}"));
                assert_eq!(reply.header("location"), Some(&*location));
            }
            (404, None, None) => assert_eq!(reply.text(), "404 Not Found\n"),
            unexpected => panic!("{unexpected:?}"),
        }
    });
});

fn resolved(root: &Path, names: &[Vec<u8>]) -> Option<PathBuf> {
    let mut path = root.to_owned();
    for name in names {
        let hidden = name.first()? == &b'.' && name != b".well-known";
        if hidden || name.iter().any(|byte| b"/\\\0".contains(byte)) {
            return None;
        }
        path.push(OsStr::from_bytes(name));
    }
    let real = path.canonicalize().ok()?;
    (real.starts_with(root) && real.is_file()).then_some(real)
}

/// Visible ASCII as a URI may hold it.
fn escaped(text: &str) -> String {
    let spell = |letter: char| match "\"<>\\^`{|}".contains(letter) {
        true => format!("%{:02X}", letter as u8),
        false => letter.to_string(),
    };
    text.chars().map(spell).collect()
}

fn decoded(segment: &str) -> Vec<u8> {
    let mut pieces = segment.split('%');
    let mut bytes = pieces.next().unwrap().as_bytes().to_vec();
    for piece in pieces {
        let digit = |at| piece.chars().nth(at)?.to_digit(16);
        match digit(0).zip(digit(1)) {
            Some((high, low)) => {
                bytes.extend(
                    [(high * 16 + low) as u8]
                        .iter()
                        .chain(&piece.as_bytes()[2..]),
                );
            }
            None => bytes.extend(b"%".iter().chain(piece.as_bytes())),
        }
    }
    bytes
}
