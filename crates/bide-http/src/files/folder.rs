//! A URL prefix mapped onto a folder.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::{fmt, io};

use super::cache::Cache;
use super::miss::Miss;
use super::origin::Patience;
use super::service::{ALWAYS_ASK, Service, with_cache_control};
use super::{EtagForm, OpenFile, Root, media_type};
use crate::{Answer, Error, Handler, Request, Response, StatusCode, accept_encoding};

/// The codings of precompressed siblings and their extensions, best first.
const SIBLINGS: [Sibling; 3] = [
    Sibling("br", "br"),
    Sibling("zstd", "zst"),
    Sibling("gzip", "gz"),
];

/// A handler that serves a folder, under the prefix that it is mounted at.
///
/// Needs the `static` feature, which is on by default.
///
/// It answers GET and HEAD with validators and ranges, serves `index.html` for a folder, and hides
/// dotfiles. Nothing outside the [`Root`] is served, and a changed file shows at once.
///
/// ```no_run
/// use bide_http::Server;
/// use bide_http::files::Files;
///
/// let site = Files::open("dist")?
///     .fallback("index.html")
///     .precompressed()
///     .cache_control(|path| path.starts_with("assets").then_some("max-age=31536000, immutable"));
/// Server::new().serve(site)?;
/// # Ok::<(), bide_http::Error>(())
/// ```
#[derive(Clone)]
pub struct Files(Rc<Folder>);

type CacheRule = dyn Fn(&Path) -> Option<&'static str>;

#[derive(Clone)]
struct Folder {
    root: Root,
    index: Option<PathBuf>,
    fallback: Option<PathBuf>,
    precompressed: bool,
    cache_control: Rc<CacheRule>,
    /// By extension. The last that matches counts.
    content_types: Vec<(String, Cow<'static, str>)>,
    etag_form: EtagForm,
    cache: Cache,
}

#[derive(Clone, Copy, PartialEq)]
struct Sibling(&'static str, &'static str);

impl Files {
    /// Serves the folder at `path`. It blocks, so call it at start-up.
    ///
    /// # Errors
    ///
    /// If the folder is missing, unreadable or not a folder. The message names it.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self(Rc::new(Folder {
            root: Root::open(path)?,
            index: Some("index.html".into()),
            fallback: None,
            precompressed: false,
            cache_control: Rc::new(|_| None),
            content_types: Vec::new(),
            etag_form: EtagForm::default(),
            cache: Cache::new(),
        })))
    }

    /// Names the file that stands for a folder, in place of `index.html`.
    #[must_use]
    pub fn index(self, name: impl AsRef<Path>) -> Self {
        self.with(|folder| folder.index = Some(below_root(name.as_ref())))
    }

    /// Answers a request for a folder with a 404.
    #[must_use]
    pub fn without_index(self) -> Self {
        self.with(|folder| folder.index = None)
    }

    /// Answers with the file at `path` below the root when a page is missing, as a single-page
    /// application needs.
    ///
    /// A request is for a page if its last segment has no extension, or it accepts `text/html` by
    /// name. So a missing script or image is still a 404.
    #[must_use]
    pub fn fallback(self, path: impl AsRef<Path>) -> Self {
        self.with(|folder| folder.fallback = Some(below_root(path.as_ref())))
    }

    /// Sends `NAME.br`, `NAME.zst` or `NAME.gz` for `NAME` to a client that accepts it. A sibling
    /// that is older than its original, or has none, is passed over.
    #[must_use]
    pub fn precompressed(self) -> Self {
        self.with(|folder| folder.precompressed = true)
    }

    /// Chooses each file's Cache-Control by its path below the root, such as `docs/index.html`.
    /// `None` leaves the default, `no-cache`, which has clients ask each time.
    #[must_use]
    pub fn cache_control(self, rule: impl Fn(&Path) -> Option<&'static str> + 'static) -> Self {
        self.with(|folder| folder.cache_control = Rc::new(rule))
    }

    /// Sets the whole Content-Type for an extension, in any letter case. The empty extension stands
    /// for names that have none.
    #[must_use]
    pub fn content_type(self, extension: &str, value: impl Into<Cow<'static, str>>) -> Self {
        let extension = extension.trim_start_matches('.').to_owned();
        self.with(|folder| folder.content_types.push((extension, value.into())))
    }

    /// Serves names that start with a dot. Of those, only `.well-known` is served otherwise.
    #[must_use]
    pub fn show_dotfiles(self) -> Self {
        self.with(|folder| folder.root = folder.root.clone().show_dotfiles())
    }

    /// Chooses what ETags are made from.
    #[must_use]
    pub fn etag_form(self, form: EtagForm) -> Self {
        self.with(|folder| folder.etag_form = form)
    }

    /// Bounds the memory that the cache of small files takes. The default is 32 MiB, and 0 turns
    /// the cache off.
    #[must_use]
    pub fn max_cache_bytes(self, bytes: usize) -> Self {
        self.with(|folder| folder.cache.max_bytes = bytes)
    }

    fn with(mut self, change: impl FnOnce(&mut Folder)) -> Self {
        let folder = Rc::make_mut(&mut self.0);
        folder.cache = folder.cache.emptied();
        change(folder);
        self
    }
}

impl Handler for Files {
    fn handle(&self, req: &Request<'_>) -> Answer {
        self.0.answer(req)
    }
}

impl Service for Folder {
    fn serve(&self, req: &Request<'_>, patience: Patience) -> Result<Response, Miss> {
        let (path, as_folder) = self.wanted(req).ok_or(Miss::Absent)?;
        match (self.look_up(req, path, as_folder, patience), &self.fallback) {
            (Err(Miss::Absent | Miss::Folder), Some(fallback)) => {
                self.fall_back(req, path, fallback, patience)
            }
            (outcome, _) => outcome,
        }
    }
}

impl Folder {
    /// The path below the root, and whether a slash follows it. `None` if a name is refused.
    fn wanted<'a>(&self, req: &Request<'a>) -> Option<(&'a Path, bool)> {
        let mut names = req.mounted_segments();
        let joined = names.remainder().unwrap_or_default();
        let mut as_folder = false;
        while let Some(name) = names.next() {
            as_folder = name.is_empty() && names.remainder().is_none();
            if !as_folder && !self.root.allows(name) {
                return None;
            }
        }
        let path = OsStr::from_bytes(joined.strip_suffix(b"/").unwrap_or(joined));
        (req.path().starts_with('/')).then_some((Path::new(path), as_folder))
    }

    fn look_up(
        &self,
        req: &Request<'_>,
        path: &Path,
        as_folder: bool,
        patience: Patience,
    ) -> Result<Response, Miss> {
        if !as_folder && !path.as_os_str().is_empty() {
            match self.send(req, path, patience) {
                Err(Miss::Folder) => {}
                outcome => return outcome,
            }
        }
        let index = path.join(self.index.as_ref().ok_or(Miss::Absent)?);
        if as_folder {
            return self.send(req, &index, patience);
        }
        // Only a folder that has an index shows that it exists.
        self.fetch(req, &index, patience)?;
        Ok(to_trailing_slash(req))
    }

    fn fall_back(
        &self,
        req: &Request<'_>,
        missing: &Path,
        fallback: &Path,
        patience: Patience,
    ) -> Result<Response, Miss> {
        if missing.extension().is_none() {
            return self.send(req, fallback, patience);
        }
        let mut accepted = req.headers().list("accept");
        let mut response = if accepted.any(|range| range.starts_with(b"text/html")) {
            self.send(req, fallback, patience)?
        } else {
            Error::from(Miss::Absent).into()
        };
        response.append_header("vary", "accept");
        Ok(response)
    }

    fn send(&self, req: &Request<'_>, path: &Path, patience: Patience) -> Result<Response, Miss> {
        let file = self.fetch(req, path, patience)?;
        let response = if self.precompressed {
            self.best_coding(req, path, &file, patience)?
                .with_header("vary", "accept-encoding")
        } else {
            file.respond(req)
        };
        Ok(with_cache_control(
            response,
            (self.cache_control)(path).unwrap_or(ALWAYS_ASK),
        ))
    }

    fn best_coding(
        &self,
        req: &Request<'_>,
        path: &Path,
        original: &OpenFile,
        patience: Patience,
    ) -> Result<Response, Miss> {
        let mut untried = SIBLINGS.map(Some);
        while let Some(&sibling) =
            accept_encoding::preferred(req.headers(), untried.iter().flatten())
        {
            let Sibling(coding, extension) = sibling;
            untried = untried.map(|other| other.filter(|&other| other != sibling));
            match self.fetch(req, &path.with_added_extension(extension), patience) {
                Ok(file) if !file.is_older_than(original) => {
                    return Ok(file.respond_as(req, original, coding));
                }
                Ok(_) | Err(Miss::Absent | Miss::Folder) => {}
                Err(miss) => return Err(miss),
            }
        }
        Ok(original.respond(req))
    }

    fn fetch(
        &self,
        req: &Request<'_>,
        path: &Path,
        patience: Patience,
    ) -> Result<Arc<OpenFile>, Miss> {
        let describe = |found| OpenFile::new(found, self.content_type(path), self.etag_form);
        (self.cache).fetch(
            &self.root.origin,
            path,
            req.arrived_by(),
            patience,
            describe,
        )
    }

    fn content_type(&self, path: &Path) -> Cow<'static, str> {
        let extension = path.extension().unwrap_or_default();
        let mut chosen = self.content_types.iter();
        chosen
            .rfind(|(known, _)| extension.eq_ignore_ascii_case(known))
            .map_or_else(|| media_type(path), |(_, value)| value.clone())
    }
}

impl OpenFile {
    fn is_older_than(&self, other: &Self) -> bool {
        self.representation().modified() < other.representation().modified()
    }

    /// Answers with this file as the `coding` of `original`.
    fn respond_as(&self, req: &Request<'_>, original: &Self, coding: &'static str) -> Response {
        let own = self.representation();
        let tag = own.etag().unwrap_or_default().trim_matches('"');
        own.clone()
            .with_etag(&format!("\"{tag}-{coding}\""))
            .with_content_type(original.representation().content_type().to_owned())
            .with_encoding(coding)
            .respond(req, self.content())
    }
}

impl AsRef<str> for Sibling {
    fn as_ref(&self) -> &str {
        self.0
    }
}

/// `/index.html` is a natural way to write a path below the root.
fn below_root(path: &Path) -> PathBuf {
    path.strip_prefix("/").unwrap_or(path).to_owned()
}

fn to_trailing_slash(req: &Request<'_>) -> Response {
    let path = req.path();
    // Two slashes at the start would name a host. Clients drop the dot, and keep the path.
    let anchor = if path.starts_with("//") { "/." } else { "" };
    let location = match req.query_string() {
        Some(query) => format!("{anchor}{path}/?{query}"),
        None => format!("{anchor}{path}/"),
    };
    Response::permanent_redirect(location).with_status(StatusCode::MOVED_PERMANENTLY)
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Files")
            .field("root", &self.0.root)
            .field("index", &self.0.index)
            .field("fallback", &self.0.fallback)
            .field("precompressed", &self.0.precompressed)
            .field("cache", &self.0.cache)
            .finish_non_exhaustive()
    }
}
