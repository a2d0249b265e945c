//! Content-Type by extension.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::Path;

/// The Content-Type for a file's name, by its extension in any letter case.
///
/// Text is declared as UTF-8, and what is unknown is `application/octet-stream`.
///
/// ```
/// use bide_http::files::media_type;
///
/// assert_eq!(media_type("app.MJS"), "text/javascript; charset=utf-8");
/// assert_eq!(media_type("pkg/app.wasm"), "application/wasm");
/// ```
#[must_use]
pub fn media_type(path: impl AsRef<Path>) -> Cow<'static, str> {
    let extension = path.as_ref().extension().and_then(OsStr::to_str);
    let extension = extension.unwrap_or_default().to_ascii_lowercase();
    let essence = of_todays_web(&extension)
        .or_else(|| mime_guess::from_ext(&extension).first_raw())
        .unwrap_or("application/octet-stream");
    if essence.starts_with("text/") {
        format!("{essence}; charset=utf-8").into()
    } else {
        essence.into()
    }
}

/// Where mime_guess has no type, or one that has been superseded.
fn of_todays_web(extension: &str) -> Option<&'static str> {
    Some(match extension {
        "cjs" | "mjs" => "text/javascript",
        "m3u8" => "application/vnd.apple.mpegurl",
        "m4a" => "audio/mp4",
        "m4s" => "video/iso.segment",
        "map" => "application/json",
        "otf" => "font/otf",
        "ts" => "video/mp2t",
        "woff" => "font/woff",
        // A charset here would overrule the one that the document declares.
        "xml" => "application/xml",
        "zst" => "application/zstd",
        _ => return None,
    })
}
