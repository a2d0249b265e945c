//! What the tests share.

use std::cell::RefCell;
use std::rc::Rc;

use bide_http::testing::{Call, Host, Reply};
use bide_http::{Answer, Layer, Next, Request, Response, Router};

pub(crate) fn router(build: impl FnOnce(&mut Router)) -> bide_http::FrozenRouter {
    let mut app = Router::new();
    build(&mut app);
    app.freeze().unwrap()
}

pub(crate) fn serve(build: impl FnOnce(&mut Router)) -> Host {
    Host::new(router(build))
}

/// Serves [`matched`] on routes written as `GET /path`.
pub(crate) fn serve_routes(routes: &[&str]) -> Host {
    serve(|app| {
        for route in routes {
            let (method, pattern) = route.split_once(' ').unwrap();
            app.route(method.parse().unwrap(), pattern, matched);
        }
    })
}

pub(crate) fn fetch(host: &Host, method: &str, target: &str) -> Reply {
    host.fetch(Call::new(method.parse().unwrap(), target))
}

/// The matched pattern and its parameters, as `/users/{id} id=7`.
pub(crate) fn describe(req: &Request<'_>) -> String {
    let Some(route) = req.route() else {
        return "no route".into();
    };
    let params = route
        .captures()
        .iter()
        .map(|capture| format!(" {}={}", capture.name, req.param(&capture.name)));
    route.pattern().to_owned() + &params.collect::<String>()
}

pub(crate) fn matched(req: &Request<'_>) -> Response {
    Response::text(describe(req))
}

/// A layer that adds its name to the response's `x-via`.
pub(crate) struct Via(pub(crate) &'static str);

impl Layer for Via {
    fn call(&self, req: &Request<'_>, next: Next<'_>) -> Answer {
        let name = self.0;
        next.run(req).map(req, move |_, response| {
            response.append_header("x-via", name)
        })
    }
}

/// The [`Via`] layers that a reply has passed, from the innermost out.
pub(crate) fn via(reply: &Reply) -> Vec<&str> {
    reply
        .headers()
        .filter_map(|(name, value)| (name == "x-via").then_some(value))
        .collect()
}

/// A list that handlers add to and the test takes from.
pub(crate) struct Log<T = String>(Rc<RefCell<Vec<T>>>);

impl<T> Log<T> {
    pub(crate) fn new() -> Self {
        Self(Rc::default())
    }

    pub(crate) fn push(&self, item: impl Into<T>) {
        self.0.borrow_mut().push(item.into());
    }

    pub(crate) fn take(&self) -> Vec<T> {
        self.0.take()
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// A pass-through layer that logs its name when it is dropped.
pub(crate) struct Mortal(pub(crate) &'static str, pub(crate) Log);

impl Layer for Mortal {
    fn call(&self, req: &Request<'_>, next: Next<'_>) -> Answer {
        next.run(req)
    }
}

impl Drop for Mortal {
    fn drop(&mut self) {
        self.1.push(self.0);
    }
}
