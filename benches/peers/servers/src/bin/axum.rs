//! axum with tower-http's files and compression, and rustls.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;
use std::{fs, io, mem};

use axum::extract::ws::{WebSocket, WebSocketUpgrade};
use axum::extract::{DefaultBodyLimit, Path};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use bytes::Bytes;
use futures_util::stream;
use hyper_util::service::TowerToHyperService;
use servers::hyper_host::{self, BoxError};
use servers::{HELLO, Item, JSON_LIMIT, Options, TEXT};
use tokio::net::lookup_host;
use tokio::sync::{broadcast, oneshot};
use tokio::time::{sleep, timeout};
use tower_http::compression::CompressionLayer;
use tower_http::services::ServeDir;

static WAITERS: Mutex<Vec<oneshot::Sender<Bytes>>> = Mutex::new(Vec::new());
static EVENTS: LazyLock<broadcast::Sender<Event>> = LazyLock::new(|| broadcast::Sender::new(64));

fn main() -> Result<(), BoxError> {
    let options = Options::from_env();
    let json = post(async |items: Json<Vec<Item>>| items).layer(DefaultBodyLimit::max(JSON_LIMIT));
    let mut app = Router::new()
        .route("/plaintext", get(async || HELLO))
        .route("/users/{id}", get(async |Path(id): Path<String>| id))
        .route("/sleep/{ms}", get(nap))
        .route("/wait", get(wait))
        .route("/hold", get(wait))
        .route("/wake", post(wake))
        .route("/events", get(events))
        .route("/resolve/{host}", get(resolve))
        .route("/ws", get(upgrade))
        .route("/json", json);
    if let Some(root) = &options.root {
        let files = ServeDir::new(root).with_buf_chunk_size(256 << 10);
        app = app
            .route("/bytes/{len}", texts(&root.join("bytes"))?)
            .nest_service("/static", files);
    }
    if options.gzip {
        app = app.layer(CompressionLayer::new());
    }
    // `with_state` builds each handler's service now, and not for each request.
    hyper_host::serve(&options, TowerToHyperService::new(app.with_state::<()>(())))
}

async fn nap(Path(ms): Path<u64>) -> &'static str {
    sleep(Duration::from_millis(ms)).await;
    HELLO
}

async fn wait() -> Result<Bytes, StatusCode> {
    let (waiter, news) = oneshot::channel();
    WAITERS.lock().unwrap().push(waiter);
    match timeout(Duration::from_secs(60), news).await {
        Ok(Ok(news)) => Ok(news),
        _ => Err(StatusCode::GATEWAY_TIMEOUT),
    }
}

async fn wake(news: String) -> &'static str {
    // A send fails only when nobody is left to hear it.
    _ = EVENTS.send(Event::default().data(&news));
    let news = Bytes::from(news);
    for waiter in mem::take(&mut *WAITERS.lock().unwrap()) {
        _ = waiter.send(news.clone());
    }
    "woke them"
}

async fn events() -> impl IntoResponse {
    let events = stream::unfold(EVENTS.subscribe(), |mut events| async {
        let event = events.recv().await.ok()?;
        Some((Ok::<_, Infallible>(event), events))
    });
    Sse::new(events).keep_alive(KeepAlive::default())
}

async fn resolve(Path(host): Path<String>) -> Result<String, StatusCode> {
    let addresses = lookup_host((host, 0))
        .await
        .or(Err(StatusCode::BAD_GATEWAY))?;
    Ok(addresses
        .map(|address| format!("{}\n", address.ip()))
        .collect())
}

async fn upgrade(upgrade: WebSocketUpgrade) -> impl IntoResponse {
    // tungstenite clears its whole buffer for each read, and the default is 128 KiB.
    upgrade.read_buffer_size(16 << 10).on_upgrade(echo)
}

async fn echo(mut socket: WebSocket) {
    while let Some(Ok(message)) = socket.recv().await {
        if socket.send(message).await.is_err() {
            break;
        }
    }
}

/// Serves each file of `folder` from memory, under its length.
fn texts(folder: &std::path::Path) -> io::Result<MethodRouter> {
    let mut texts = HashMap::new();
    for entry in fs::read_dir(folder)? {
        let text: &[u8] = fs::read(entry?.path())?.leak();
        texts.insert(text.len(), text);
    }
    let texts: &'static _ = Box::leak(Box::new(texts));
    Ok(get(move |Path(len): Path<usize>| async move {
        let text = texts.get(&len).ok_or(StatusCode::NOT_FOUND);
        text.map(|text| ([(CONTENT_TYPE, TEXT)], *text))
    }))
}
