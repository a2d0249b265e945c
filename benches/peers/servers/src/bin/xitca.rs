//! xitca-web with one worker.

use std::io;
use std::time::Duration;

use servers::{HELLO, KEEP_ALIVE, Options};
use tokio::time::sleep;
use xitca_web::App;
use xitca_web::handler::handler_service;
use xitca_web::handler::path::PathRef;
use xitca_web::route::get;

fn main() -> io::Result<()> {
    App::new()
        .at("/plaintext", get(handler_service(async || HELLO)))
        .at("/sleep/{ms}", get(handler_service(nap)))
        .serve()
        .worker_threads(1)
        .keep_alive_timeout(KEEP_ALIVE)
        // Small answers are cheaper copied into one buffer.
        .disable_vectored_write()
        .listen(Options::from_env().listen()?)?
        .run()
        .wait()
}

async fn nap(PathRef(path): PathRef<'_>) -> io::Result<&'static str> {
    let ms = path.trim_start_matches("/sleep/").parse();
    sleep(Duration::from_millis(ms.map_err(io::Error::other)?)).await;
    Ok(HELLO)
}
