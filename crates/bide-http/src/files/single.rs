//! One path to one file.

use std::borrow::Cow;
use std::io;
use std::path::{self, Path, PathBuf};
use std::rc::Rc;

use super::cache::Cache;
use super::miss::Miss;
use super::origin::{Origin, Patience, cannot_serve, open_anywhere};
use super::service::{ALWAYS_ASK, Service, with_cache_control};
use super::{EtagForm, OpenFile, media_type};
use crate::{Answer, Handler, Request, Response};

/// A handler that answers with one file, whatever the request's path.
///
/// Needs the `file` feature, which is on by default.
///
/// The path is the program's own, so links in it may lead anywhere. Each request gets the file that
/// is there at the time, or a 404.
///
/// ```no_run
/// use bide_http::Server;
/// use bide_http::files::SingleFile;
///
/// Server::new().serve(SingleFile::open("maintenance.html")?.cache_control("no-store"))?;
/// # Ok::<(), bide_http::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct SingleFile(Rc<Single>);

#[derive(Debug, Clone)]
struct Single {
    origin: Origin,
    path: PathBuf,
    content_type: Cow<'static, str>,
    cache_control: Cow<'static, str>,
    etag_form: EtagForm,
    cache: Cache,
}

impl SingleFile {
    /// Checks that `path` is a regular file. It blocks, so call it at start-up.
    ///
    /// # Errors
    ///
    /// If it is missing, unreadable or not a regular file. The message names it.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let path = path::absolute(path).map_err(|error| cannot_serve(path, &error))?;
        let file = open_anywhere(&path).and_then(|file| {
            let is_regular = file.metadata()?.is_file();
            (is_regular.then_some(file)).ok_or_else(|| io::Error::other("not a regular file"))
        });
        Ok(Self(Rc::new(Single {
            origin: Origin::of(&file.map_err(|error| cannot_serve(&path, &error))?),
            content_type: media_type(&path),
            path,
            cache_control: ALWAYS_ASK.into(),
            etag_form: EtagForm::default(),
            cache: Cache::new(),
        })))
    }

    /// Sets the Content-Type, in place of the one that the extension gives.
    #[must_use]
    pub fn content_type(mut self, value: impl Into<Cow<'static, str>>) -> Self {
        self.settings().content_type = value.into();
        self
    }

    /// Sets the Cache-Control. The default is `no-cache`, which has clients ask each time.
    #[must_use]
    pub fn cache_control(mut self, value: impl Into<Cow<'static, str>>) -> Self {
        self.settings().cache_control = value.into();
        self
    }

    /// Chooses what the ETag is made from.
    #[must_use]
    pub fn etag_form(mut self, form: EtagForm) -> Self {
        self.settings().etag_form = form;
        self
    }

    fn settings(&mut self) -> &mut Single {
        let single = Rc::make_mut(&mut self.0);
        single.cache = single.cache.emptied();
        single
    }
}

impl Handler for SingleFile {
    fn handle(&self, req: &Request<'_>) -> Answer {
        self.0.answer(req)
    }
}

impl Service for Single {
    fn serve(&self, req: &Request<'_>, patience: Patience) -> Result<Response, Miss> {
        let describe = |found| OpenFile::new(found, self.content_type.clone(), self.etag_form);
        let file = (self.cache).fetch(
            &self.origin,
            &self.path,
            req.arrived_by(),
            patience,
            describe,
        )?;
        let response = file.respond(req);
        Ok(with_cache_control(response, &self.cache_control))
    }
}
