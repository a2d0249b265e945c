//! Cross-origin resource sharing, by the Fetch standard.

use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use super::InvalidSetting;
use super::setting::header_name;
use super::vary::vary_on;
use crate::{Answer, Error, Layer, Method, Next, Request, Response, StatusCode, web_origin};

/// Lets scripts from other origins read this service's responses.
///
/// It answers preflights itself, and marks every other response, errors included. Register it
/// before [`Auth`](super::Auth), since a preflight has no credentials. An allowed origin may use any
/// method and request header, unless you list them.
///
/// Browsers enforce CORS by hiding the response. A simple request from another origin, such as a
/// form's POST, still reaches the route.
///
/// ```
/// use bide_http::Method;
/// use bide_http::middleware::Cors;
///
/// let cors = Cors::origins(["https://app.example.com", "http://localhost:5173"])?
///     .allow_credentials()?
///     .allow_methods([Method::PUT, Method::DELETE])
///     .expose_headers(["etag"])?;
/// # Ok::<(), bide_http::middleware::InvalidSetting>(())
/// ```
#[derive(Debug, Clone)]
#[must_use = "a layer does nothing until it is registered"]
pub struct Cors(Rc<Policy>);

#[derive(Debug, Clone)]
struct Policy {
    origins: Origins,
    credentials: bool,
    /// Each list is kept as its header's value. Without one, whatever is asked for is allowed.
    methods: Option<String>,
    headers: Option<String>,
    exposed: Option<String>,
    max_age: Duration,
}

#[derive(Clone)]
enum Origins {
    Any,
    Chosen(Rc<dyn Fn(&str) -> bool>),
}

impl Cors {
    /// Allows every origin, without credentials: for a public API.
    pub fn any_origin() -> Self {
        Self::new(Origins::Any)
    }

    /// Allows exactly these origins, each a scheme and a host, with or without a port.
    ///
    /// # Errors
    ///
    /// If one is not such an origin: it has a path or a wildcard, or is `null`.
    pub fn origins(origins: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, InvalidSetting> {
        let origins = origins
            .into_iter()
            .map(|origin| as_browsers_send_it(origin.as_ref()))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(Self::origins_where(move |origin| {
            origins.iter().any(|allowed| allowed == origin)
        }))
    }

    /// Allows the origins that `allows` approves. It is never asked about `null`, which any site
    /// can make itself.
    ///
    /// ```
    /// let cors = bide_http::middleware::Cors::origins_where(|origin| {
    ///     origin.starts_with("https://") && origin.ends_with(".example.com")
    /// });
    /// ```
    pub fn origins_where(allows: impl Fn(&str) -> bool + 'static) -> Self {
        Self::new(Origins::Chosen(Rc::new(allows)))
    }

    fn new(origins: Origins) -> Self {
        Self(Rc::new(Policy {
            origins,
            credentials: false,
            methods: None,
            headers: None,
            exposed: None,
            max_age: Duration::from_secs(600),
        }))
    }

    /// Lets the allowed origins act as the user, with the browser's cookies and saved passwords.
    ///
    /// # Errors
    ///
    /// After [`any_origin`](Self::any_origin).
    pub fn allow_credentials(mut self) -> Result<Self, InvalidSetting> {
        if matches!(self.0.origins, Origins::Any) {
            let advice = "to allow credentials, name the origins with `Cors::origins`";
            return Err(InvalidSetting::new("origin", "*", advice));
        }
        Rc::make_mut(&mut self.0).credentials = true;
        Ok(self)
    }

    /// Allows only these methods, beside GET, HEAD and POST, which browsers always allow.
    pub fn allow_methods(mut self, methods: impl IntoIterator<Item = Method>) -> Self {
        let methods: Vec<_> = methods.into_iter().map(|name| name.to_string()).collect();
        Rc::make_mut(&mut self.0).methods = Some(methods.join(", "));
        self
    }

    /// Allows only these request headers, beside the safelisted ones. JSON needs `content-type`.
    ///
    /// # Errors
    ///
    /// If one is no header's name.
    pub fn allow_headers(
        mut self,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, InvalidSetting> {
        Rc::make_mut(&mut self.0).headers = Some(header_list(names)?);
        Ok(self)
    }

    /// Lets scripts read these response headers, beside the safelisted ones.
    ///
    /// # Errors
    ///
    /// If one is no header's name.
    pub fn expose_headers(
        mut self,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, InvalidSetting> {
        Rc::make_mut(&mut self.0).exposed = Some(header_list(names)?);
        Ok(self)
    }

    /// How long a browser may remember a preflight's answer: 10 minutes unless set.
    pub fn max_age(mut self, max_age: Duration) -> Self {
        Rc::make_mut(&mut self.0).max_age = max_age;
        self
    }
}

impl Layer for Cors {
    fn call(&self, req: &Request<'_>, next: Next<'_>) -> Answer {
        if let Some(method) = req.header("access-control-request-method")
            && req.method() == Method::OPTIONS
            && req.headers().contains("origin")
        {
            return self.0.preflight(req, method).into();
        }
        let policy = self.0.clone();
        next.run(req).map(req, move |req, response| {
            let origin = policy.allowed_origin(req);
            policy.mark(response, origin);
            if let Some(exposed) = origin.and(policy.exposed.as_ref()) {
                response.append_header("access-control-expose-headers", exposed);
            }
        })
    }
}

impl Policy {
    /// The value of `Access-Control-Allow-Origin`, if the request earns one.
    fn allowed_origin<'a>(&self, req: &Request<'a>) -> Option<&'a str> {
        match &self.origins {
            // Sent even with no Origin, so that one cached response serves everyone.
            Origins::Any => Some("*"),
            Origins::Chosen(allows) => req
                .header("origin")
                .filter(|&origin| origin.contains("://") && allows(origin)),
        }
    }

    fn mark(&self, response: &mut Response, origin: Option<&str>) {
        if matches!(self.origins, Origins::Chosen(_)) {
            vary_on(response, "Origin");
        }
        let Some(origin) = origin else { return };
        response.set_header("access-control-allow-origin", origin);
        if self.credentials {
            response.set_header("access-control-allow-credentials", "true");
        } else {
            response.remove_header("access-control-allow-credentials");
        }
    }

    fn preflight(&self, req: &Request<'_>, method: &str) -> Response {
        let origin = self.allowed_origin(req);
        let mut response = match origin {
            Some(_) => self.permission(req, method),
            None => Error::new(StatusCode::FORBIDDEN, "this origin is not allowed").into(),
        };
        self.mark(&mut response, origin);
        response
    }

    /// What is asked for is repeated, since `*` covers neither Authorization nor any request with
    /// credentials.
    fn permission(&self, req: &Request<'_>, method: &str) -> Response {
        let methods = self.methods.as_deref().unwrap_or(method);
        let mut response = Response::new(StatusCode::NO_CONTENT)
            .with_header("access-control-allow-methods", methods)
            .with_header("access-control-max-age", self.max_age.as_secs().to_string())
            .with_header(
                "vary",
                "Access-Control-Request-Method, Access-Control-Request-Headers",
            );
        let mut allow = |names| response.append_header("access-control-allow-headers", names);
        let asked = req.headers().get_all("access-control-request-headers");
        match &self.headers {
            Some(listed) => allow(listed.as_bytes()),
            None => asked.for_each(allow),
        }
        response
    }
}

impl fmt::Debug for Origins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Any => "Any",
            Self::Chosen(_) => "Chosen",
        })
    }
}

fn header_list(names: impl IntoIterator<Item: AsRef<str>>) -> Result<String, InvalidSetting> {
    let names = names
        .into_iter()
        .map(|name| header_name(name.as_ref()))
        .collect::<Result<Vec<_>, _>>()?;
    Ok(names.join(", "))
}

fn as_browsers_send_it(typed: &str) -> Result<String, InvalidSetting> {
    web_origin::canonical(typed).ok_or_else(|| {
        let advice = if typed.contains('*') {
            "for a wildcard, use `Cors::any_origin` or `Cors::origins_where`"
        } else {
            "give a scheme and an ASCII host with no path, such as https://example.com"
        };
        InvalidSetting::new("origin", typed, advice)
    })
}
