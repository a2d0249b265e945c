//! Basic (RFC 7617) and Bearer (RFC 6750) authorization.

use std::fmt;
use std::rc::Rc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use subtle::ConstantTimeEq as _;

use super::InvalidSetting;
use crate::{Answer, Error, IntoAnswer, Layer, Next, Request, Response, StatusCode};

/// Lets in only the requests whose Authorization header a verifier approves.
///
/// The others get a 401 with a challenge, and an upload among them is never sent `100 Continue`.
/// The verifier runs on a coroutine, where it can wait, and can [attach](Request::attach) the user
/// to the request. Its error is treated as a handler's, so it can answer 403 too.
///
/// ```
/// use bide_http::blocking;
/// use bide_http::middleware::Auth;
///
/// struct User(String);
/// # fn find_owner(_token: &str) -> Option<User> { None }
///
/// let auth = Auth::bearer("api", |req, token| {
///     let token = token.to_owned();
///     let Some(user) = blocking(move || find_owner(&token))? else { return Ok(false) };
///     req.attach(user);
///     Ok(true)
/// });
/// ```
#[derive(Clone)]
#[must_use = "a layer does nothing until it is registered"]
pub struct Auth {
    scheme: Rc<Scheme<Verify>>,
    may_wait: bool,
}

type Verify = dyn Fn(&Request<'_>, &str) -> Result<bool, Error>;

struct Scheme<V: ?Sized> {
    name: &'static str,
    /// The challenges for a request without credentials, and for one with wrong ones.
    invitation: String,
    refusal: String,
    verify: V,
}

impl Auth {
    /// Basic authorization: `verify` is given the user's name and password.
    pub fn basic(
        realm: &str,
        verify: impl Fn(&Request<'_>, &str, &str) -> Result<bool, Error> + 'static,
    ) -> Self {
        let charset = r#", charset="UTF-8""#;
        Self::new("Basic", realm, [charset; 2], move |req, encoded| {
            let pair = decode_basic(encoded).unwrap_or_default();
            pair.split_once(':')
                .map_or(Ok(false), |(user, password)| verify(req, user, password))
        })
    }

    /// Bearer authorization: `verify` is given the token, which is never empty.
    pub fn bearer(
        realm: &str,
        verify: impl Fn(&Request<'_>, &str) -> Result<bool, Error> + 'static,
    ) -> Self {
        Self::new("Bearer", realm, ["", r#", error="invalid_token""#], verify)
    }

    /// Basic authorization for one user, compared in constant time and with no coroutine. A line
    /// break at the end of either, such as a file's last, is no part of it.
    ///
    /// # Errors
    ///
    /// If the password is empty, or no client could send the pair.
    pub fn basic_user(
        realm: &str,
        user: impl AsRef<str>,
        password: impl AsRef<str>,
    ) -> Result<Self, InvalidSetting> {
        let [user, password] =
            [user.as_ref(), password.as_ref()].map(|text| text.trim_end_matches(['\r', '\n']));
        if user.contains(|letter: char| letter == ':' || letter.is_control()) {
            let advice = "give one with no colon or control character";
            return Err(InvalidSetting::new("user name", user, advice));
        }
        let right = (user.to_owned(), secret("password", password)?);
        Ok(Self::basic(realm, move |_req, user, password| {
            // Both are always compared, so the time does not tell whether the name was right.
            Ok(constant_time_eq(user, &right.0) & constant_time_eq(password, &right.1))
        })
        .without_waits())
    }

    /// Bearer authorization for one token, compared in constant time and with no coroutine.
    /// Whitespace around it, such as a file's last newline, is no part of it.
    ///
    /// # Errors
    ///
    /// If the token is empty, as when its variable is not set, or has a control character.
    pub fn bearer_token(realm: &str, token: impl AsRef<str>) -> Result<Self, InvalidSetting> {
        let right = secret("token", token.as_ref().trim())?;
        Ok(Self::bearer(realm, move |_req, token| {
            Ok(constant_time_eq(token, &right))
        })
        .without_waits())
    }

    /// Runs the verifier on the loop, which saves a coroutine. It then cannot wait.
    pub fn without_waits(mut self) -> Self {
        self.may_wait = false;
        self
    }

    fn new(
        name: &'static str,
        realm: &str,
        parameters: [&str; 2],
        verify: impl Fn(&Request<'_>, &str) -> Result<bool, Error> + 'static,
    ) -> Self {
        let realm = realm
            .replace('\\', r"\\")
            .replace('"', r#"\""#)
            .replace(char::is_control, " ");
        let [invitation, refusal] =
            parameters.map(|parameter| format!("{name} realm=\"{realm}\"{parameter}"));
        Self {
            scheme: Rc::new(Scheme {
                name,
                invitation,
                refusal,
                verify,
            }),
            may_wait: true,
        }
    }
}

impl Layer for Auth {
    fn call(&self, req: &Request<'_>, next: Next<'_>) -> Answer {
        if self.may_wait && self.scheme.credentials(req).is_some() {
            let scheme = self.scheme.clone();
            next.awaiting(move |req, next| scheme.guard(req, || next.pass(req)))
        } else {
            self.scheme.guard(req, || next.run(req))
        }
    }
}

impl Scheme<Verify> {
    fn guard(&self, req: &Request<'_>, go_on: impl FnOnce() -> Answer) -> Answer {
        let Some(credentials) = self.credentials(req) else {
            return challenge(&self.invitation);
        };
        match (self.verify)(req, credentials) {
            Ok(true) => go_on(),
            Ok(false) => challenge(&self.refusal),
            // Every 401 must carry a challenge, the verifier's own included.
            Err(error) if error.status() == Some(StatusCode::UNAUTHORIZED) => Response::from(error)
                .with_header("www-authenticate", &self.refusal)
                .into(),
            Err(error) => error.into_answer(),
        }
    }

    /// What follows the scheme's name. With two headers there is none, since a proxy in front might
    /// have believed the other.
    fn credentials<'a>(&self, req: &Request<'a>) -> Option<&'a str> {
        let only = req.headers().get_only("authorization")?;
        let (name, credentials) = str::from_utf8(only).ok()?.split_once(' ')?;
        name.eq_ignore_ascii_case(self.name)
            .then(|| credentials.trim_ascii_start())
    }
}

impl fmt::Debug for Auth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Auth")
            .field("challenge", &self.scheme.invitation)
            .field("may_wait", &self.may_wait)
            .finish_non_exhaustive()
    }
}

/// A secret that a client can send. The error does not show it.
fn secret(what: &'static str, value: &str) -> Result<String, InvalidSetting> {
    if value.is_empty() {
        Err(InvalidSetting::new(
            what,
            "",
            "give a secret that is not empty",
        ))
    } else if value.contains(char::is_control) {
        let advice = "remove its line break or other control character";
        Err(InvalidSetting::new(what, "(hidden)", advice))
    } else {
        Ok(value.to_owned())
    }
}

fn challenge(challenge: &str) -> Answer {
    Response::status_page(StatusCode::UNAUTHORIZED)
        .with_header("www-authenticate", challenge)
        .into()
}

/// Some clients send Latin-1 whatever the challenge says. None may send a control character.
fn decode_basic(encoded: &str) -> Option<String> {
    let bytes = STANDARD_PAD_INDIFFERENT.decode(encoded).ok()?;
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|latin| latin.into_bytes().into_iter().map(char::from).collect());
    Some(text).filter(|text| !text.contains(char::is_control))
}

/// Whether `given` equals `secret`, in a time that depends on the length of `given` alone.
///
/// `==` stops at the first difference, which lets a client find a secret byte by byte.
///
/// ```
/// use bide_http::middleware::constant_time_eq;
///
/// assert!(constant_time_eq("sesame", "sesame"));
/// assert!(!constant_time_eq("ses", "sesame"));
/// ```
#[must_use]
pub fn constant_time_eq(given: impl AsRef<[u8]>, secret: impl AsRef<[u8]>) -> bool {
    let (given, secret) = (given.as_ref(), secret.as_ref());
    let same_length = given.len().ct_eq(&secret.len());
    // Slices of unequal length would be told apart at once, which would show the secret's length.
    let other = [given, secret][usize::from(same_length.unwrap_u8())];
    (given.ct_eq(other) & same_length).into()
}
