//! Routes, a mounted router and two layers, one of which waits.
//!
//! ```sh
//! curl -i localhost:8080/users/7
//! curl -i localhost:8080/files/a/b.txt
//! curl -i -X DELETE -H 'x-key: sesame' localhost:8080/admin/users/7
//! ```

use std::time::Duration;

use bide_http::{
    Error, FrozenRouter, Response, RouteError, Router, ServeError, Server, StatusCode, sleep,
};

fn main() -> Result<(), ServeError> {
    let mut app = Router::new();
    app.wrap(|req, next| {
        let route = req.route();
        req.on_done(move |done| {
            let pattern = route.as_ref().map_or("(no route)", |route| route.pattern());
            eprintln!("{pattern}: {:?}", done.status);
        });
        next.run(req)
    });
    app.get("/users/{id}", |req| {
        let id: u32 = req.parse_param("id")?;
        Ok(Response::text(format!("user {id}\n")))
    });
    app.get("/files/{*path}", |req| {
        Response::text(format!("file {}\n", req.param("path")))
    });
    app.mount("/admin", admin()?);

    let app = app.freeze()?;
    app.routes().for_each(|route| eprintln!("{route}"));
    Server::from_env()?
        .drain_on_signals()
        .on_event(|event| eprintln!("{event}"))
        .serve(app)
}

struct Operator(&'static str);

fn admin() -> Result<FrozenRouter, RouteError> {
    let mut admin = Router::new();
    admin.wrap(|_req, next| {
        next.awaiting(|req, next| {
            req.attach(look_up(req.header("x-key"))?);
            Ok(next.pass(req))
        })
    });
    admin.delete("/users/{id}", |req| {
        let Operator(name) = req.attached().expect("the layer attaches one");
        Response::text(format!("{name} deleted user {}\n", req.param("id")))
    });
    admin.freeze()
}

/// Stands for a call to a session store.
fn look_up(key: Option<&str>) -> Result<Operator, Error> {
    sleep(Duration::from_millis(5))?;
    match key {
        Some("sesame") => Ok(Operator("root")),
        _ => Err(Error::new(StatusCode::FORBIDDEN, "unknown key")),
    }
}
