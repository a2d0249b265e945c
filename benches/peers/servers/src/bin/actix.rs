//! actix-web with one worker.

use std::io;
use std::time::Duration;

use actix_web::error::PayloadError;
use actix_web::web::{Json, JsonConfig, Path, Payload, get, post};
use actix_web::{App, HttpResponse, HttpServer, rt};
use futures_util::StreamExt;
use servers::{HELLO, Item, JSON_LIMIT, KEEP_ALIVE, Options, TEXT, filler};

fn main() -> io::Result<()> {
    let app = || {
        // Routes are tried in order, so those with a target come first.
        App::new()
            .route("/plaintext", get().to(async || HELLO))
            .route(
                "/users/{id}",
                get().to(async |id: Path<String>| id.into_inner()),
            )
            .route("/sleep/{ms}", get().to(nap))
            .route("/json", post().to(async |items: Json<Vec<Item>>| items))
            .route("/count", post().to(count))
            .route("/stream/{len}", get().to(stream))
            .app_data(JsonConfig::default().limit(JSON_LIMIT))
    };
    rt::System::new().block_on(async {
        HttpServer::new(app)
            .workers(1)
            .keep_alive(KEEP_ALIVE)
            .client_request_timeout(Duration::ZERO)
            .listen(Options::from_env().listen()?)?
            .run()
            .await
    })
}

async fn nap(ms: Path<u64>) -> &'static str {
    rt::time::sleep(Duration::from_millis(*ms)).await;
    HELLO
}

async fn count(mut body: Payload) -> Result<String, PayloadError> {
    let mut len = 0;
    while let Some(piece) = body.next().await {
        len += piece?.len();
    }
    Ok(len.to_string())
}

async fn stream(len: Path<usize>) -> HttpResponse {
    HttpResponse::Ok()
        .content_type(TEXT)
        .streaming(filler(*len))
}
